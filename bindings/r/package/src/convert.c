/* convert.c: converts R objects to runtime values, and back.
 *
 * Numbers and strings are passed exactly. The runtime decides whether a number fits an element or a
 * parameter. */
#include "binding.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* R has no scalars, so a vector of length 1 counts as one, unless it has `dim` or is in I(). */
static bool is_scalar(SEXP vector)
{
    return XLENGTH(vector) == 1 && TYPEOF(vector) != RAWSXP && !Rf_isArray(vector) &&
           !Rf_inherits(vector, "AsIs");
}

/* The runtime's large integers and addresses reach R as doubles. So a whole double that is beyond
 * R's integer range, or is an address, is passed back as an integer. */
static pk_value number_in(SEXP vector)
{
    pk_value number = vector_element(vector_in(vector, false), 0);
    if (number.tag != PK_FLOAT)
        return number;
    double size = fabs(number.as.f);
    bool is_whole = size < (double)EXACT_LIMIT && size == floor(size);
    bool was_integer = is_whole && (size > INT_MAX || Rf_inherits(vector, "pk_address"));
    return was_integer ? pk_int((int64_t)number.as.f) : number;
}

static pk_value string_in(SEXP string)
{
    const char *text = text_in(string);
    pk_value result;
    return scope_result(pk_string(text, strlen(text), &result), &result);
}

static pk_value complex_in(SEXP vector)
{
    const Rcomplex *number = vector_in(vector, false).data;
    pk_value result;
    return scope_result(pk_complex(number->r, number->i, &result), &result);
}

static pk_value atomic_in(SEXP context, SEXP vector)
{
    if (TYPEOF(vector) == STRSXP && !Rf_inherits(vector, "pk_int64"))
        return is_scalar(vector) ? string_in(STRING_ELT(vector, 0)) : host_wrap(context, vector);
    if (!is_scalar(vector))
        return host_wrap_elements(context, vector, vector_in(vector, false), false);
    return TYPEOF(vector) == CPLXSXP ? complex_in(vector) : number_in(vector);
}

pk_value convert_in(SEXP context, SEXP object)
{
    if (object == R_NilValue)
        return pk_nil();
    if (Rf_isVectorAtomic(object))
        return atomic_in(context, object);
    /* The adapters of R/one_based.R are R code, so they are wrapped like any R function. */
    if (TYPEOF(object) == S4SXP ||
        (Rf_inherits(object, "pk_value") && !Rf_inherits(object, "pk_adapter")))
        return value_of(object);
    if (TYPEOF(object) != VECSXP && !Rf_isEnvironment(object) && !Rf_isFunction(object))
        scope_raise(PK_ERR_TYPE, "an R object of type %s cannot be passed to polykern",
                    Rf_type2char((SEXPTYPE)TYPEOF(object)));
    return host_wrap(context, object);
}

/* NOLINTBEGIN(misc-no-recursion): R_CheckStack() bounds it. */

static SEXP list_out(SEXP context, pk_value list)
{
    int64_t length = 0;
    scope_check(pk_length(list, &length));
    SEXP items = PROTECT(Rf_allocVector(VECSXP, length));
    for (int64_t i = 0; i < length; i++) {
        pk_value item;
        SET_VECTOR_ELT(items, i, convert_out(context, scope_result(pk_get(list, i, &item), &item)));
    }
    const char *fields = pk_tuple_fields(list);
    if (fields && *fields) {
        SEXP names = PROTECT(Rf_allocVector(STRSXP, length));
        for (int64_t i = 0; i < length; i++, fields += *fields == ' ') {
            size_t size = strcspn(fields, " ");
            SET_STRING_ELT(names, i, text_out(fields, size));
            fields += size;
        }
        Rf_setAttrib(items, R_NamesSymbol, names);
        UNPROTECT(1);
    }
    UNPROTECT(1);
    return items;
}

static SEXP record_out(SEXP context, pk_value record)
{
    pk_value item;
    SEXP items = PROTECT(list_out(context, scope_result(pk_members(record, &item), &item)));
    SEXP names = PROTECT(Rf_allocVector(STRSXP, XLENGTH(items)));
    for (R_xlen_t i = 0; i < XLENGTH(items); i++) {
        SET_STRING_ELT(names, i, STRING_ELT(VECTOR_ELT(items, i), 0));
        scope_result(pk_member(record, CHAR(STRING_ELT(names, i)), &item), &item);
        SET_VECTOR_ELT(items, i, convert_out(context, item));
    }
    Rf_setAttrib(items, R_NamesSymbol, names);
    UNPROTECT(2);
    return items;
}

SEXP convert_out(SEXP context, pk_value value)
{
    if (value.tag == PK_NIL)
        return R_NilValue;
    if (value.tag < PK_STRING)
        return vector_of_element(value, PK_TYPE_INT32);
    if (value.tag == PK_STRING) {
        size_t length = 0;
        const char *text = pk_string_text(value, &length);
        return Rf_ScalarString(text_out(text, length));
    }
    if (value.tag == PK_LIST || value.tag == PK_RECORD) {
        R_CheckStack();
        return value.tag == PK_LIST ? list_out(context, value) : record_out(context, value);
    }
    const double *parts = pk_complex_parts(value);
    if (parts)
        return Rf_ScalarComplex((Rcomplex){.r = parts[0], .i = parts[1]});
    SEXP original = host_object(value);
    return original ? original : value_wrap(context, value);
}

/* NOLINTEND(misc-no-recursion) */
