/* value.c: any runtime value as an R object, through the value protocol alone.
 *
 * A value is a handle: an external pointer that owns a reference and keeps its context alive.
 * R calls nothing but functions, so a callable is a closure that carries its handle. */
#include "binding.h"

#include <stdlib.h>

enum { STACK_ARGUMENTS = 32 };

static SEXP handle_symbol, value_class, array_class;

void value_init(void)
{
    handle_symbol = Rf_install("pk_handle");
    R_PreserveObject(value_class = Rf_mkString("pk_value"));
    R_PreserveObject(array_class = Rf_allocVector(STRSXP, 2));
    SET_STRING_ELT(array_class, 0, Rf_mkChar("pk_array"));
    SET_STRING_ELT(array_class, 1, STRING_ELT(value_class, 0));
}

static void finalize(SEXP handle)
{
    pk_value *value = R_ExternalPtrAddr(handle);
    R_ClearExternalPtr(handle);
    if (value)
        pk_release(*value);
    free(value);
}

SEXP value_wrap(SEXP context, pk_value value)
{
    SEXP handle = PROTECT(R_MakeExternalPtr(NULL, handle_symbol, context));
    R_RegisterCFinalizer(handle, finalize);
    pk_value *kept = malloc(sizeof *kept);
    if (!kept)
        scope_raise(PK_ERR_MEMORY, "out of host memory");
    *kept = pk_retain(value);
    R_SetExternalPtrAddr(handle, kept);
    SEXP object = handle;
    if (pk_traits(value) & PK_CALLABLE)
        object = package_call("callable", handle, NULL);
    else
        Rf_setAttrib(handle, R_ClassSymbol, value.tag == PK_ARRAY ? array_class : value_class);
    UNPROTECT(1);
    return object;
}

static SEXP handle_of(SEXP object)
{
    SEXP handle = TYPEOF(object) == CLOSXP ? Rf_getAttrib(object, handle_symbol) : object;
    if (TYPEOF(handle) != EXTPTRSXP || R_ExternalPtrTag(handle) != handle_symbol)
        scope_raise(PK_ERR_TYPE, "expected a polykern value, not an R object of type %s",
                    Rf_type2char((SEXPTYPE)TYPEOF(object)));
    return handle;
}

pk_value value_of(SEXP object)
{
    const pk_value *value = R_ExternalPtrAddr(handle_of(object));
    if (!value)
        scope_raise(PK_ERR_STATE,
                    "this polykern value was saved and restored, which none survives");
    return *value;
}

SEXP value_context(SEXP object)
{
    return R_ExternalPtrProtected(handle_of(object));
}

static SEXP result_out(SEXP object, pk_status status, const pk_value *result)
{
    scope_result(status, result);
    return convert_out(value_context(object), *result);
}

/* ---- Calls ---- */

/* A named list that is a keyword's value becomes a record. */
static pk_value keyword_in(SEXP context, SEXP object)
{
    SEXP names = TYPEOF(object) == VECSXP ? Rf_getAttrib(object, R_NamesSymbol) : R_NilValue;
    if (names == R_NilValue)
        return convert_in(context, object);
    size_t count = (size_t)XLENGTH(object);
    const char **texts = (const char **)R_alloc(count, sizeof *texts);
    pk_value *values = (pk_value *)R_alloc(count, sizeof *values), record;
    for (R_xlen_t i = 0; i < XLENGTH(object); i++) {
        texts[i] = text_in(STRING_ELT(names, i));
        values[i] = convert_in(context, VECTOR_ELT(object, i));
    }
    return scope_result(pk_record(texts, values, count, &record), &record);
}

static pk_value keywords_in(SEXP context, SEXP arguments, size_t count)
{
    const char **names = (const char **)R_alloc(count, sizeof *names);
    pk_value *values = (pk_value *)R_alloc(count, sizeof *values), record;
    for (size_t i = 0; i < count; arguments = CDR(arguments)) {
        if (TAG(arguments) == R_NilValue)
            continue;
        names[i] = text_in(PRINTNAME(TAG(arguments)));
        values[i++] = keyword_in(context, CAR(arguments));
    }
    return scope_result(pk_record(names, values, count, &record), &record);
}

/* `arguments` starts with the callee. A launch returns its callee, for which a symbol stands:
 * that saves making a second closure. */
SEXP value_call(SEXP arguments)
{
    pk_value callee = value_of(CAR(arguments)), on_stack[STACK_ARGUMENTS], result;
    SEXP context = value_context(CAR(arguments));
    size_t total = (size_t)Rf_length(CDR(arguments)), count = 0;
    pk_value *values =
        total <= STACK_ARGUMENTS ? on_stack : (pk_value *)R_alloc(total, sizeof *values);
    for (SEXP rest = CDR(arguments); rest != R_NilValue; rest = CDR(rest)) {
        if (TAG(rest) == R_NilValue)
            values[count++] = convert_in(context, CAR(rest));
    }
    if (count < total) {
        values[count] = keywords_in(context, CDR(arguments), total - count);
        count++;
    }
    scope_result(pk_call(callee, values, count, &result), &result);
    if (result.tag == callee.tag && result.as.object == callee.as.object)
        return handle_symbol;
    return convert_out(context, result);
}

/* ---- Members and items ---- */

SEXP value_member(SEXP object, SEXP name)
{
    pk_value result;
    const char *text = text_argument(name, "a member's name");
    return result_out(object, pk_member(value_of(object), text, &result), &result);
}

SEXP value_members(SEXP object)
{
    pk_value result;
    return result_out(object, pk_members(value_of(object), &result), &result);
}

SEXP value_describe(SEXP object)
{
    pk_value result;
    return result_out(object, pk_describe(value_of(object), &result), &result);
}

/* NULL for a value that is no sequence. */
SEXP value_length(SEXP object)
{
    if (!(pk_traits(value_of(object)) & PK_SEQUENCE))
        return R_NilValue;
    int64_t length = 0;
    scope_check(pk_length(value_of(object), &length));
    return Rf_ScalarReal((double)length);
}

/* The caller has checked that `position` is a number from 1 to 2^53. */
SEXP value_item(SEXP object, SEXP position)
{
    pk_value result;
    int64_t index = (int64_t)Rf_asReal(position) - 1;
    return result_out(object, pk_get(value_of(object), index, &result), &result);
}
