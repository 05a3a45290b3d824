/* int64.c: converts integers that no R number can hold. The class pk_int64 stores them as strings
 * of digits. R refuses arithmetic on strings, so nothing rounds them by accident. */
#include "binding.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pk_value parse(SEXP string)
{
    if (string == NA_STRING)
        scope_raise(PK_ERR_VALUE, "a 64-bit integer cannot be NA");
    const char *text = CHAR(string);
    bool is_negative = text[0] == '-';
    char *end = NULL;
    errno = 0;
    pk_value number =
        is_negative ? pk_int(strtoll(text, &end, 10)) : pk_uint(strtoull(text, &end, 10));
    if (!isdigit((unsigned char)text[is_negative]) || *end || errno)
        scope_raise(PK_ERR_VALUE, "'%.40s' is not an integer from -2^63 to 2^64 - 1", text);
    return number;
}

static SEXP format_integer(pk_value number)
{
    char text[24];
    if (number.tag == PK_UINT)
        snprintf(text, sizeof text, "%" PRIu64, number.as.u);
    else
        snprintf(text, sizeof text, "%" PRId64, number.as.i);
    return Rf_mkChar(text);
}

static SEXP new_digits(R_xlen_t count)
{
    SEXP digits = PROTECT(Rf_allocVector(STRSXP, count));
    Rf_setAttrib(digits, R_ClassSymbol, PROTECT(Rf_mkString("pk_int64")));
    UNPROTECT(2);
    return digits;
}

SEXP int64_canonical(SEXP digits)
{
    SEXP result = PROTECT(new_digits(XLENGTH(digits)));
    for (R_xlen_t i = 0; i < XLENGTH(digits); i++)
        SET_STRING_ELT(result, i, format_integer(parse(STRING_ELT(digits, i))));
    UNPROTECT(1);
    return result;
}

vector_elements int64_in(SEXP digits)
{
    SEXP storage = PROTECT(Rf_allocVector(REALSXP, XLENGTH(digits)));
    bool has_negative = false, has_huge = false;
    for (R_xlen_t i = 0; i < XLENGTH(digits); i++) {
        pk_value number = parse(STRING_ELT(digits, i));
        has_huge |= number.tag == PK_UINT;
        has_negative |= number.tag == PK_INT && number.as.i < 0;
        memcpy(REAL(storage) + i, &number.as, sizeof(double));
    }
    if (has_negative && has_huge)
        scope_raise(PK_ERR_VALUE, "no element type holds both negative integers and 2^63 or more");
    UNPROTECT(1);
    return (vector_elements){storage, REAL(storage), has_huge ? PK_TYPE_UINT64 : PK_TYPE_INT64};
}

static bool is_exact(pk_value number)
{
    return number.tag == PK_INT && number.as.i > -EXACT_LIMIT && number.as.i < EXACT_LIMIT;
}

SEXP int64_out(SEXP bits, pk_type type)
{
    double *numbers = REAL(bits);
    vector_elements elements = {bits, numbers, type};
    R_xlen_t count = XLENGTH(bits), exact = 0;
    while (exact < count && is_exact(vector_element(elements, exact)))
        exact++;
    if (exact == count) {
        for (R_xlen_t i = 0; i < count; i++)
            numbers[i] = (double)vector_element(elements, i).as.i;
        return bits;
    }
    PROTECT(bits);
    SEXP digits = PROTECT(new_digits(count));
    for (R_xlen_t i = 0; i < count; i++)
        SET_STRING_ELT(digits, i, format_integer(vector_element(elements, i)));
    UNPROTECT(2);
    return digits;
}
