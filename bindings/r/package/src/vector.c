/* vector.c: describes R's atomic vectors as host memory, and reads arrays into R vectors.
 *
 * R encodes an integer NA as the lowest int32, and a double NA as one particular NaN. The runtime
 * has no NA. So an NA must never be passed as a number, and a number must never be read as NA. */
#include "binding.h"

#include <limits.h>
#include <string.h>

enum { SCAN_BLOCK = 1024, NA_LOW_WORD = 1954 };

/* The inner loop has a fixed length and no early exit, so that the compiler vectorises it. */
static bool has_word(const void *data, size_t count, int32_t wanted)
{
    const int32_t __attribute__((may_alias)) *words = data;
    int found = 0;
    for (; !found && count >= SCAN_BLOCK; count -= SCAN_BLOCK, words += SCAN_BLOCK) {
        for (size_t i = 0; i < SCAN_BLOCK; i++)
            found |= -(words[i] == wanted);
    }
    for (size_t i = 0; !found && i < count; i++)
        found = words[i] == wanted;
    return found;
}

static bool doubles_have_na(const double *numbers, size_t count)
{
    if (!has_word(numbers, 2 * count, NA_LOW_WORD))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (ISNAN(numbers[i]) && R_IsNA(numbers[i]))
            return true;
    }
    return false;
}

bool vector_has_na(SEXP vector)
{
    size_t count = (size_t)XLENGTH(vector);
    if (TYPEOF(vector) == REALSXP)
        return doubles_have_na(REAL_RO(vector), count);
    if (TYPEOF(vector) == CPLXSXP)
        return doubles_have_na(DATAPTR_RO(vector), 2 * count);
    return TYPEOF(vector) != RAWSXP && has_word(DATAPTR_RO(vector), count, NA_INTEGER);
}

static vector_elements in_place(SEXP vector, pk_type type)
{
    return (vector_elements){vector, (void *)DATAPTR_RO(vector), type};
}

static vector_elements logicals_in(SEXP vector)
{
    const int *truths = LOGICAL_RO(vector);
    R_xlen_t count = XLENGTH(vector);
    SEXP storage = Rf_allocVector(RAWSXP, count);
    Rbyte *bytes = RAW(storage);
    for (R_xlen_t i = 0; i < count; i++)
        bytes[i] = truths[i] != 0;
    return in_place(storage, PK_TYPE_BOOL);
}

/* The bit64 package stores an int64 in a double's bits, and uses INT64_MIN for NA. */
static vector_elements integer64_in(SEXP vector)
{
    vector_elements elements = in_place(vector, PK_TYPE_INT64);
    for (R_xlen_t i = 0, count = XLENGTH(vector); i < count; i++) {
        if (vector_element(elements, i).as.i == INT64_MIN)
            scope_raise(PK_ERR_VALUE, "a 64-bit integer cannot be NA");
    }
    return elements;
}

vector_elements vector_in(SEXP vector, bool keeps_na)
{
    int type = TYPEOF(vector);
    if (type == STRSXP && Rf_inherits(vector, "pk_int64"))
        return int64_in(vector);
    if (type == REALSXP && Rf_inherits(vector, "integer64"))
        return integer64_in(vector);
    if (type == RAWSXP)
        return in_place(vector, PK_TYPE_UINT8);
    if (type == CPLXSXP) {
        if (vector_has_na(vector))
            scope_raise(PK_ERR_VALUE, "NA cannot be passed as a complex number");
        return in_place(vector, PK_TYPE_COMPLEX128);
    }
    if ((type != REALSXP && type != INTSXP && type != LGLSXP) || Rf_isFactor(vector))
        scope_raise(PK_ERR_TYPE, "elements must be numbers, logicals or raw bytes, not of type %s",
                    Rf_isFactor(vector) ? "factor" : Rf_type2char((SEXPTYPE)type));
    if (!(keeps_na && type == REALSXP) && vector_has_na(vector)) {
        if (!keeps_na)
            scope_raise(PK_ERR_VALUE, "NA can only be stored in an array of float64");
        return in_place(Rf_coerceVector(vector, REALSXP), PK_TYPE_FLOAT64);
    }
    if (type == LGLSXP)
        return logicals_in(vector);
    return in_place(vector, type == REALSXP ? PK_TYPE_FLOAT64 : PK_TYPE_INT32);
}

pk_value vector_element(vector_elements elements, R_xlen_t index)
{
    uint64_t bits;
    switch (elements.type) {
    case PK_TYPE_BOOL:
        return pk_bool(((const Rbyte *)elements.data)[index]);
    case PK_TYPE_UINT8:
        return pk_int(((const Rbyte *)elements.data)[index]);
    case PK_TYPE_INT32:
        return pk_int(((const int *)elements.data)[index]);
    case PK_TYPE_FLOAT64:
        return pk_float(((const double *)elements.data)[index]);
    case PK_TYPE_COMPLEX128:
        return pk_typed_number(elements.type, (const Rcomplex *)elements.data + index);
    default:
        memcpy(&bits, (const double *)elements.data + index, sizeof bits);
        return elements.type == PK_TYPE_UINT64 ? pk_uint(bits) : pk_int((int64_t)bits);
    }
}

pk_memory vector_memory(vector_elements elements, size_t rank, const int64_t *shape,
                        int64_t *strides)
{
    for (size_t d = 0; d < rank; d++)
        strides[d] = d ? strides[d - 1] * shape[d - 1] : (int64_t)pk_type_size(elements.type);
    return (pk_memory){.size = sizeof(pk_memory),
                       .data = elements.data,
                       .type = elements.type,
                       .flags = PK_MEMORY_BY_COLUMNS,
                       .rank = rank,
                       .shape = shape,
                       .strides = strides};
}

/* ---- Out of arrays ---- */

static SEXPTYPE storage_for(pk_type type)
{
    switch (type) {
    case PK_TYPE_BOOL:
        return LGLSXP;
    case PK_TYPE_INT8:
    case PK_TYPE_UINT8:
    case PK_TYPE_INT16:
    case PK_TYPE_UINT16:
    case PK_TYPE_INT32:
        return INTSXP;
    case PK_TYPE_COMPLEX64:
    case PK_TYPE_COMPLEX128:
        return CPLXSXP;
    default:
        return REALSXP;
    }
}

static SEXP read_as(pk_value array, SEXPTYPE storage, pk_type type)
{
    pk_memory layout = array_layout(array);
    int64_t strides[MAX_RANK];
    SEXP vector = PROTECT(Rf_allocVector(storage, array_count(&layout)));
    pk_memory to = vector_memory(in_place(vector, type), layout.rank, layout.shape, strides);
    scope_check(pk_array_read(array, &to));
    UNPROTECT(1);
    return vector;
}

SEXP vector_read(pk_value array)
{
    pk_type type = array_layout(array).type;
    if (type == PK_TYPE_INT64 || type == PK_TYPE_UINT64)
        return int64_out(read_as(array, REALSXP, type), type);
    if (storage_for(type) == CPLXSXP)
        return read_as(array, CPLXSXP, PK_TYPE_COMPLEX128);
    if (storage_for(type) != REALSXP) {
        SEXP vector = read_as(array, storage_for(type), PK_TYPE_INT32);
        if (type != PK_TYPE_INT32 || !vector_has_na(vector))
            return vector;
    }
    return read_as(array, REALSXP, PK_TYPE_FLOAT64);
}

SEXP vector_of_element(pk_value number, pk_type type)
{
    if (number.tag == PK_FLOAT)
        return Rf_ScalarReal(number.as.f);
    if (number.tag == PK_BOOL)
        return Rf_ScalarLogical(number.as.i != 0);
    bool fits = number.tag == PK_INT && number.as.i > INT_MIN && number.as.i <= INT_MAX;
    if (fits && storage_for(type) == INTSXP)
        return Rf_ScalarInteger((int)number.as.i);
    SEXP bits = Rf_allocVector(REALSXP, 1);
    memcpy(REAL(bits), &number.as, sizeof(double));
    return int64_out(bits, number.tag == PK_UINT ? PK_TYPE_UINT64 : PK_TYPE_INT64);
}
