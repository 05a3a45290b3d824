/* array.c: reports an array's layout, and copies in bulk between arrays and R vectors. */
#include "binding.h"

pk_memory array_layout(pk_value array)
{
    pk_memory layout = {.size = sizeof layout};
    scope_check(pk_array_layout(array, &layout));
    if (layout.rank > MAX_RANK)
        scope_raise(PK_ERR_UNSUPPORTED, "R takes arrays of up to %d dimensions", MAX_RANK);
    return layout;
}

R_xlen_t array_count(const pk_memory *layout)
{
    uint64_t count = 1; /* Only an empty array's product can overflow, and it still ends up 0. */
    for (size_t d = 0; d < layout->rank; d++)
        count *= (uint64_t)layout->shape[d];
    return (R_xlen_t)count;
}

SEXP array_shape(SEXP object)
{
    pk_memory layout = array_layout(value_of(object));
    SEXP shape = Rf_allocVector(REALSXP, (R_xlen_t)layout.rank);
    for (size_t d = 0; d < layout.rank; d++)
        REAL(shape)[d] = (double)layout.shape[d];
    return shape;
}

SEXP array_type(SEXP object)
{
    return Rf_mkString(pk_type_name(array_layout(value_of(object)).type));
}

SEXP array_read(SEXP object)
{
    return vector_read(value_of(object));
}

void array_assign(SEXP context, pk_value array, SEXP source)
{
    /* Leave out data frames: pk_assign() would take their columns for rows. */
    if (TYPEOF(source) == S4SXP || TYPEOF(source) == EXTPTRSXP ||
        (TYPEOF(source) == VECSXP && !Rf_isObject(source))) {
        scope_check(pk_assign(array, convert_in(context, source)));
        return;
    }
    pk_memory layout = array_layout(array);
    vector_elements elements = vector_in(source, layout.type == PK_TYPE_FLOAT64);
    PROTECT(elements.storage);
    if (XLENGTH(source) == array_count(&layout)) {
        int64_t strides[MAX_RANK];
        pk_memory from = vector_memory(elements, layout.rank, layout.shape, strides);
        scope_check(pk_array_write(array, &from));
    } else if (XLENGTH(source) == 1) {
        scope_check(pk_assign(array, scope_own(vector_element(elements, 0))));
    } else {
        scope_raise(PK_ERR_VALUE, "the replacement has another length than its target");
    }
    UNPROTECT(1);
}

SEXP array_write(SEXP object, SEXP source)
{
    array_assign(value_context(object), value_of(object), source);
    return R_NilValue;
}

static void call_copy(SEXP object, const char *name, pk_value other, SEXP count)
{
    pk_value args[] = {other, convert_in(value_context(object), count)}, method, result;
    scope_result(pk_member(value_of(object), name, &method), &method);
    scope_result(pk_call(method, args, count == R_NilValue ? 1 : 2, &result), &result);
}

/* Even a vector of length 1 is passed as a vector. The runtime would take a scalar integer for an
 * address. */
SEXP array_copy_from(SEXP object, SEXP source, SEXP count)
{
    SEXP context = value_context(object);
    bool keeps_na = array_layout(value_of(object)).type == PK_TYPE_FLOAT64;
    pk_value other = Rf_isVectorAtomic(source) && !Rf_inherits(source, "pk_address")
                         ? host_wrap_elements(context, source, vector_in(source, keeps_na), false)
                         : convert_in(context, source);
    call_copy(object, "copyFrom", other, count);
    return R_NilValue;
}

/* Uses the writable accessors, which make R unshare the data behind an ALTREP wrapper. */
static vector_elements writable_elements(SEXP vector, pk_type from)
{
    if (TYPEOF(vector) == REALSXP) {
        bool is_integer64 = Rf_inherits(vector, "integer64");
        return (vector_elements){vector, REAL(vector),
                                 is_integer64 ? PK_TYPE_INT64 : PK_TYPE_FLOAT64};
    }
    if (TYPEOF(vector) == CPLXSXP)
        return (vector_elements){vector, COMPLEX(vector), PK_TYPE_COMPLEX128};
    if (TYPEOF(vector) == RAWSXP)
        return (vector_elements){vector, RAW(vector), PK_TYPE_UINT8};
    if (TYPEOF(vector) == INTSXP && !Rf_isFactor(vector))
        return (vector_elements){vector, INTEGER(vector), PK_TYPE_INT32};
    if (TYPEOF(vector) == LGLSXP && from == PK_TYPE_BOOL)
        return (vector_elements){vector, LOGICAL(vector), PK_TYPE_INT32};
    scope_raise(PK_ERR_TYPE, "copyTo cannot store %s in an R vector of type %s", pk_type_name(from),
                Rf_isFactor(vector) ? "factor" : Rf_type2char((SEXPTYPE)TYPEOF(vector)));
}

static void fill(SEXP object, SEXP vector, SEXP count)
{
    vector_elements elements = writable_elements(vector, array_layout(value_of(object)).type);
    call_copy(object, "copyTo", host_wrap_elements(value_context(object), vector, elements, true),
              count);
}

static SEXP fill_or_widen(SEXP object, SEXP vector, SEXP count)
{
    fill(object, vector, count);
    if (TYPEOF(vector) != INTSXP || !vector_has_na(vector))
        return vector;
    /* An NA here may really be the lowest int32, which R can hold only as a double. */
    SEXP doubles = PROTECT(Rf_coerceVector(vector, REALSXP));
    fill(object, doubles, count);
    bool differs = false;
    for (R_xlen_t i = 0; !differs && i < XLENGTH(vector); i++)
        differs = INTEGER(vector)[i] == NA_INTEGER && !ISNAN(REAL(doubles)[i]);
    UNPROTECT(1);
    return differs ? doubles : vector;
}

/* Copies the array into a variable of `frame`. It writes in place unless the vector is shared. */
SEXP array_copy_to(SEXP object, SEXP variable, SEXP frame, SEXP count)
{
    SEXP found = PROTECT(Rf_eval(variable, frame));
    SEXP vector = PROTECT(MAYBE_SHARED(found) ? Rf_shallow_duplicate(found) : found);
    Rf_defineVar(variable, PROTECT(fill_or_widen(object, vector, count)), frame);
    UNPROTECT(3);
    return R_NilValue;
}
