/* index.c: the loops and fast paths behind `[` and `[<-`. The rules are in R/subscripts.R.
 *
 * A position counts from 1 through all elements, in column-major order. An index counts from 0. */
#include "binding.h"

enum { INTERRUPT_INTERVAL = 1 << 16 };

static bool is_plain_numbers(SEXP vector)
{
    return (TYPEOF(vector) == INTSXP || TYPEOF(vector) == REALSXP) && !Rf_isObject(vector);
}

/* Converts positions[i] to an index. Returns -1 if it is NA or lies outside `extent`. */
static int64_t index_at(SEXP positions, R_xlen_t i, int64_t extent)
{
    double position =
        TYPEOF(positions) == INTSXP ? INTEGER_ELT(positions, i) : REAL_ELT(positions, i);
    return position >= 1 && position < (double)extent + 1 ? (int64_t)position - 1 : -1;
}

static int64_t single_index(SEXP position, int64_t extent)
{
    return is_plain_numbers(position) && XLENGTH(position) == 1 ? index_at(position, 0, extent)
                                                                : -1;
}

static void unravel(const pk_memory *layout, int64_t index, int64_t *indices)
{
    for (size_t d = 0; d + 1 < layout->rank; d++) {
        indices[d] = index % layout->shape[d];
        index /= layout->shape[d];
    }
    indices[layout->rank - 1] = index;
}

/* ---- Writing in place or to a copy ---- */

/* Whether an assignment evaluated in `caller` writes the array itself, and not a copy. */
static bool writes_in_place(SEXP object, SEXP caller)
{
    SEXP top = Rf_topenv(R_NilValue, caller);
    return TYPEOF(object) == S4SXP &&
           (top == R_GlobalEnv || Rf_asLogical(package_call("writes_in_place", top, NULL)));
}

SEXP index_writes(SEXP object, SEXP caller)
{
    return Rf_ScalarLogical(writes_in_place(object, caller));
}

/* ---- One element ---- */

/* Finds one element's indices. If `column` is NULL, `row` is a position in the whole array. */
static bool locate(const pk_memory *layout, SEXP row, SEXP column, int64_t *indices)
{
    if (column) {
        return layout->rank == 2 && (indices[0] = single_index(row, layout->shape[0])) >= 0 &&
               (indices[1] = single_index(column, layout->shape[1])) >= 0;
    }
    int64_t index = single_index(row, array_count(layout));
    if (index >= 0)
        unravel(layout, index, indices);
    return index >= 0;
}

/* The fast path for reading. Returns R's NULL unless plain numbers select one real element. */
static SEXP get(SEXP object, SEXP row, SEXP column)
{
    if (TYPEOF(object) != S4SXP)
        return R_NilValue;
    pk_value array = value_of(object), element;
    pk_memory layout = array_layout(array);
    int64_t indices[MAX_RANK];
    if (pk_type_kind(layout.type) == PK_KIND_COMPLEX || !locate(&layout, row, column, indices))
        return R_NilValue;
    scope_check(pk_array_get(array, indices, layout.rank, &element));
    return vector_of_element(element, layout.type);
}

/* The fast path for writing. It does nothing and returns FALSE unless plain numbers select one
 * element, `item` is one real element, and the caller may write in place. */
static SEXP set(SEXP object, SEXP row, SEXP column, SEXP item, SEXP caller)
{
    if (!writes_in_place(object, caller))
        return Rf_ScalarLogical(FALSE);
    pk_value array = value_of(object);
    pk_memory layout = array_layout(array);
    int64_t indices[MAX_RANK];
    if (!Rf_isVectorAtomic(item) || TYPEOF(item) == CPLXSXP || XLENGTH(item) != 1 ||
        !locate(&layout, row, column, indices))
        return Rf_ScalarLogical(FALSE);
    pk_value element = vector_element(vector_in(item, layout.type == PK_TYPE_FLOAT64), 0);
    scope_check(pk_array_set(array, indices, layout.rank, element));
    return Rf_ScalarLogical(TRUE);
}

SEXP index_get(SEXP object, SEXP position)
{
    return get(object, position, NULL);
}

SEXP index_get_cell(SEXP object, SEXP row, SEXP column)
{
    return get(object, row, column);
}

SEXP index_set(SEXP object, SEXP position, SEXP item, SEXP caller)
{
    return set(object, position, NULL, item, caller);
}

SEXP index_set_cell(SEXP object, SEXP row, SEXP column, SEXP item, SEXP caller)
{
    return set(object, row, column, item, caller);
}

/* ---- Evenly spaced elements ---- */

/* Whether the positions are within `extent`, distinct and evenly spaced. This does not expand a
 * compact sequence such as 1:n. */
static bool find_range(SEXP positions, int64_t extent, pk_range *range)
{
    if (!is_plain_numbers(positions))
        return false;
    R_xlen_t count = XLENGTH(positions);
    int64_t first = count ? index_at(positions, 0, extent) : 0;
    int64_t step = count > 1 ? index_at(positions, 1, extent) - first : 1;
    for (R_xlen_t i = 0; i < count; i++) {
        int64_t index = index_at(positions, i, extent);
        if (index < 0 || step == 0 || index != first + i * step)
            return false;
    }
    *range = (pk_range){first, count, step};
    return true;
}

/* Returns c(first index, count, step), or R's NULL if the positions are not a range. */
SEXP index_range(SEXP positions, SEXP extent)
{
    pk_range range;
    if (!find_range(positions, (int64_t)Rf_asReal(extent), &range))
        return R_NilValue;
    SEXP numbers = Rf_allocVector(REALSXP, 3);
    REAL(numbers)[0] = (double)range.start;
    REAL(numbers)[1] = (double)range.count;
    REAL(numbers)[2] = (double)range.step;
    return numbers;
}

/* Returns the view x[a:b] of a one-dimensional array, or R's NULL in any other case. */
SEXP index_span(SEXP object, SEXP positions)
{
    pk_value array = value_of(object), view;
    pk_memory layout = array_layout(array);
    pk_range range;
    if (layout.rank != 1 || !find_range(positions, layout.shape[0], &range))
        return R_NilValue;
    scope_result(pk_slice(array, &range, 1, &view), &view);
    return convert_out(value_context(object), view);
}

/* `ranges` holds a first index, a count and a step for each dimension. */
SEXP index_slice(SEXP object, SEXP ranges)
{
    pk_value array = value_of(object), view;
    pk_range parts[MAX_RANK];
    size_t rank = array_layout(array).rank;
    if ((size_t)XLENGTH(ranges) != 3 * rank)
        scope_raise(PK_ERR_INDEX, "incorrect number of dimensions");
    const double *numbers = REAL_RO(ranges);
    for (size_t d = 0; d < rank; d++, numbers += 3)
        parts[d] = (pk_range){(int64_t)numbers[0], (int64_t)numbers[1], (int64_t)numbers[2]};
    scope_result(pk_slice(array, parts, rank, &view), &view);
    return convert_out(value_context(object), view);
}

/* ---- Scattered elements ---- */

/* Scattered elements are staged in a contiguous array of the same type. So they are converted as in
 * a bulk copy, and an invalid one is found before any is stored. */
static pk_value new_packed(SEXP object, SEXP positions)
{
    int64_t count = XLENGTH(positions);
    pk_type type = array_layout(value_of(object)).type;
    pk_value packed;
    pk_context *context = context_of(value_context(object));
    return scope_result(pk_array_new(context, type, &count, 1, PK_ORDER_C, &packed), &packed);
}

static void move_element(pk_value from, const int64_t *source, size_t from_rank, pk_value to,
                         const int64_t *target, size_t to_rank)
{
    pk_value element;
    scope_check(pk_array_get(from, source, from_rank, &element));
    pk_status status = pk_array_set(to, target, to_rank, element);
    pk_release(element);
    scope_check(status);
}

static void move_elements(pk_value array, SEXP positions, pk_value packed, bool into_array)
{
    pk_memory layout = array_layout(array);
    int64_t extent = array_count(&layout), indices[MAX_RANK];
    for (int64_t i = 0, count = XLENGTH(positions); i < count; i++) {
        unravel(&layout, index_at(positions, i, extent), indices);
        if (into_array)
            move_element(packed, &i, 1, array, indices, layout.rank);
        else
            move_element(array, indices, layout.rank, packed, &i, 1);
        if (!into_array && (i + 1) % INTERRUPT_INTERVAL == 0)
            R_CheckUserInterrupt();
    }
}

SEXP index_gather(SEXP object, SEXP positions)
{
    pk_value packed = new_packed(object, positions);
    move_elements(value_of(object), positions, packed, false);
    return vector_read(packed);
}

SEXP index_scatter(SEXP object, SEXP positions, SEXP source)
{
    pk_value packed = new_packed(object, positions);
    array_assign(value_context(object), packed, source);
    move_elements(value_of(object), positions, packed, true);
    return R_NilValue;
}
