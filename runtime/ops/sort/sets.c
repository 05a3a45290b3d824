/* sets.c: unique elements and membership, composed from sorts. */
#include "ops/sort/rows.h"

#include "ops/index/index.h"

/* What comes with the values. */
enum { INDICES = 1, INVERSE = 2, COUNTS = 4 };

static const char *const fields[] = {[INDICES] = "values indices",
                                     [INVERSE] = "values inverse_indices",
                                     [INDICES | INVERSE] = "values indices inverse_indices",
                                     [COUNTS] = "values counts",
                                     [INDICES | COUNTS] = "values indices counts",
                                     [INVERSE | COUNTS] = "values inverse_indices counts",
                                     [INDICES | INVERSE | COUNTS] =
                                         "values indices inverse_indices counts"};

static int64_t length_of(op_call *c, pk_value x)
{
    return call_array(c, x)->shape[0];
}

/* x[positions], for positions that need no check. */
static pk_value pick(op_call *c, pk_value x, pk_value positions)
{
    return CALL(c, take, x, positions, NAMED(axis, pk_int(0)), NAMED(mode, call_string(c, "clip")));
}

/* `x` is a vector or a matrix. Its items are its elements or its rows. */
static void sort_items(op_call *c, pk_value x, pk_value *sorted, pk_value *order)
{
    const array *a = call_array(c, x);
    if (a->rank == 1) {
        rows_sort(c, x, false, sorted, order);
        return;
    }
    size_t count;
    pk_value *keys = call_arrays(c, CALL(c, flip, CALL(c, transpose, x), pk_int(0)), &count);
    pk_value found =
        count ? rows_sort_by(c, keys, count, false) : CALL(c, arange, pk_int(a->shape[0]));
    *sorted = pick(c, x, found);
    if (order)
        *order = found;
}

/* Whether each item differs from the one before it. One more flag, which is true, marks the end. */
static pk_value find_starts(op_call *c, pk_value sorted, bool merges_nan)
{
    int64_t length = length_of(c, sorted);
    pk_value starts = CALL(c, ones, pk_int(length + 1), call_type_name(c, PK_TYPE_BOOL));
    if (length < 2)
        return starts;
    pk_value a = call_slice(c, sorted, 0, 0, length - 1, 1),
             b = call_slice(c, sorted, 0, 1, length - 1, 1);
    pk_value into = call_slice(c, starts, 0, 1, length - 1, 1);
    if (call_array(c, sorted)->rank > 1)
        CALL(c, any, CALL(c, not_equal, a, b), pk_int(1), NAMED(out, into));
    else if (merges_nan)
        CALL(c, logical_and, CALL(c, not_equal, a, b), CALL(c, equal, a, a), into);
    else
        CALL(c, not_equal, a, b, into);
    return starts;
}

/* Stores the values, and after them what is `wanted`. Gives the number of results. */
static size_t find_unique(op_call *c, pk_value x, pk_value axis, int wanted, bool merges_nan,
                          pk_value results[4])
{
    const array *a = call_array(c, x);
    bool is_flat = axis.tag == PK_NIL || (call_axis(c, axis, a->rank) == 0 && a->rank == 1);
    pk_value items = is_flat ? rows_flat(c, x) : CALL(c, moveaxis, x, axis, pk_int(0));
    extents shape;
    extents_of(call_array(c, items), &shape);
    int64_t length = shape.sizes[0];
    if (!is_flat)
        items = CALL(c, reshape, items, pk_int(length),
                     pk_int(length ? (int64_t)a->element_count / length : 0));

    pk_value sorted, order = pk_nil();
    sort_items(c, items, &sorted, wanted & (INDICES | INVERSE) ? &order : NULL);
    pk_value starts = find_starts(c, sorted, merges_nan), bounds = CALL(c, flatnonzero, starts);
    int64_t count = shape.sizes[0] = call_ok(c) ? length_of(c, bounds) - 1 : 0;
    pk_value firsts = call_slice(c, bounds, 0, 0, count, 1), *next = results;
    *next++ = pick(c, sorted, firsts);
    if (!is_flat) {
        pk_value values = CALL(c, reshape, *results, call_integers(c, shape.sizes, shape.rank));
        *results = call_packed(c, CALL(c, moveaxis, values, pk_int(0), axis), a->type);
    }
    if (wanted & INDICES)
        *next++ = pick(c, order, firsts);
    if (wanted & INVERSE) {
        pk_value inverse =
            call_new_array(c, PK_TYPE_INT64, is_flat ? a->shape : &length, is_flat ? a->rank : 1);
        index_note_positions(c, order, length, true);
        /* The first item keeps its 0. */
        if (length > 1)
            CALL(c, put, inverse, call_slice(c, order, 0, 1, length - 1, 1),
                 CALL(c, cumsum, call_slice(c, starts, 0, 1, length - 1, 1)));
        *next++ = inverse;
    }
    if (wanted & COUNTS)
        *next++ = CALL(c, subtract, call_slice(c, bounds, 0, 1, count, 1), firsts);
    return (size_t)(next - results);
}

static pk_value unique_tuple(op_call *c, pk_value x, pk_value axis, int wanted, bool merges_nan)
{
    pk_value results[4];
    size_t count = find_unique(c, x, axis, wanted, merges_nan, results);
    return wanted ? call_tuple(c, fields[wanted], results, count) : results[0];
}

static pk_value standard_unique(op_call *c, const pk_value *args)
{
    return unique_tuple(c, args[0], pk_nil(), c->variant, false);
}

static pk_value unique(op_call *c, const pk_value *args)
{
    enum { X, RETURN_INDEX, RETURN_INVERSE, RETURN_COUNTS, AXIS, EQUAL_NAN };
    int wanted = call_flag(c, args[RETURN_INDEX], "return_index") ? INDICES : 0;
    wanted |= call_flag(c, args[RETURN_INVERSE], "return_inverse") ? INVERSE : 0;
    wanted |= call_flag(c, args[RETURN_COUNTS], "return_counts") ? COUNTS : 0;
    return unique_tuple(c, args[X], args[AXIS], wanted, call_flag(c, args[EQUAL_NAN], "equal_nan"));
}

static pk_value is_member(op_call *c, pk_value x, pk_value members, bool inverts)
{
    const array *a = call_array(c, x), *m = call_array(c, members);
    if (!m->element_count)
        return CALL(c, full, call_integers(c, a->shape, a->rank), pk_bool(inverts));
    /* Signed and unsigned integers may promote to floats. A cast finds the one candidate exactly.
     */
    bool are_integers = element_is_integer(a->type) && element_is_integer(m->type);
    bool casts = are_integers && !element_is_integer(element_promote(a->type, m->type));
    pk_value sorted = CALL(c, sort, members, pk_nil());
    pk_value nearest =
        pick(c, sorted, CALL(c, searchsorted, sorted, casts ? call_cast(c, x, m->type) : x));
    return call_named(c, inverts ? "not_equal" : "equal", VALUES(nearest, x));
}

static pk_value isin(op_call *c, const pk_value *args)
{
    enum { X, MEMBERS, ASSUME_UNIQUE, INVERT };
    return is_member(c, args[X], args[MEMBERS], call_flag(c, args[INVERT], "invert"));
}

static pk_value intersect(op_call *c, const pk_value *args)
{
    enum { FIRST, SECOND, ASSUME_UNIQUE, RETURN_INDICES };
    int wanted = call_flag(c, args[RETURN_INDICES], "return_indices") ? INDICES : 0;
    pk_type type = element_promote(value_array(args[FIRST])->type, value_array(args[SECOND])->type);
    pk_value first[4], second[4];
    find_unique(c, args[FIRST], pk_nil(), wanted, false, first);
    pk_value shared = CALL(c, flatnonzero, is_member(c, *first, args[SECOND], false));
    pk_value values = call_cast(c, pick(c, *first, shared), type);
    if (!wanted)
        return values;
    find_unique(c, args[SECOND], pk_nil(), wanted, false, second);
    return call_tuple(c, "values first_indices second_indices",
                      VALUES(values, pick(c, first[1], shared),
                             pick(c, second[1], CALL(c, searchsorted, *second, values))));
}

static pk_value unite(op_call *c, const pk_value *args)
{
    return CALL(c, unique, CALL(c, concat, call_list(c, args, 2), NAMED(axis, pk_nil())));
}

static pk_value subtract_set(op_call *c, const pk_value *args)
{
    enum { FIRST, SECOND, ASSUME_UNIQUE };
    bool is_unique = call_flag(c, args[ASSUME_UNIQUE], "assume_unique");
    pk_value x = is_unique ? rows_flat(c, args[FIRST]) : CALL(c, unique, args[FIRST]);
    return CALL(c, compress, is_member(c, x, args[SECOND], true), x);
}

const function_row set_functions[] = {
    {"unique_values", "@x", "gives the distinct elements, sorted", standard_unique},
    {"unique_counts", "@x", "gives the distinct elements, and how often each occurs",
     standard_unique, COUNTS},
    {"unique_inverse", "@x", "gives the distinct elements, and which of them each element is",
     standard_unique, INVERSE},
    {"unique_all", "@x",
     "gives the distinct elements, their first flat positions, the inverse and the counts",
     standard_unique, INDICES | INVERSE | COUNTS},
    {"unique",
     "@ar, return_index=false, return_inverse=false, return_counts=false, axis=nil, *, "
     "equal_nan=true, sorted=true",
     "gives the distinct elements, or the distinct slices along an axis", unique},
    {"isin", "@x1|element, @x2|test_elements, assume_unique=false, invert=false",
     "tells which elements occur in another array", isin},
    {"intersect1d", "@ar1, @ar2, assume_unique=false, return_indices=false",
     "gives the distinct elements that are in both arrays", intersect},
    {"union1d", "@ar1, @ar2", "gives the distinct elements that are in either array", unite},
    {"setdiff1d", "@ar1, @ar2, assume_unique=false",
     "gives the distinct elements that are only in the first array", subtract_set},
    {NULL},
};
