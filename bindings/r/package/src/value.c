/* value.c: wraps a runtime value as an R object.
 *
 * A value is held by a handle: an external pointer that owns a reference and keeps its context
 * alive. R can call only functions, so a callable value is a closure with a handle as an attribute.
 * An array is an S4 object with that attribute. It cannot be a bare handle, because R changes an
 * external pointer's attributes in place. */
#include "binding.h"

#include <limits.h>
#include <stdlib.h>

enum { STACK_ARGUMENTS = 32 };

static SEXP handle_symbol, builtin_symbol, value_class, array_class, function_class;

void value_init(void)
{
    handle_symbol = Rf_install("pk_handle");
    builtin_symbol = Rf_install("pk_builtin");
    R_PreserveObject(value_class = Rf_mkString("pk_value"));
    R_PreserveObject(array_class = Rf_allocVector(STRSXP, 2));
    SET_STRING_ELT(array_class, 0, Rf_mkChar("pk_array"));
    SET_STRING_ELT(array_class, 1, STRING_ELT(value_class, 0));
    R_PreserveObject(function_class = Rf_allocVector(STRSXP, 2));
    SET_STRING_ELT(function_class, 0, STRING_ELT(value_class, 0));
    SET_STRING_ELT(function_class, 1, Rf_mkChar("function"));
}

/* What a handle points to. */
typedef struct {
    pk_value value;
    pk_value pointers; /* for a host function: which parameters are pointers, then the result */
    bool knows_pointers;
} held_value;

static void finalize(SEXP handle)
{
    held_value *held = R_ExternalPtrAddr(handle);
    R_ClearExternalPtr(handle);
    if (held) {
        pk_release(held->pointers);
        pk_release(held->value);
    }
    free(held);
}

static SEXP attach_handle(SEXP object, SEXP handle, SEXP class)
{
    Rf_setAttrib(PROTECT(object), handle_symbol, handle);
    Rf_setAttrib(object, R_ClassSymbol, class);
    UNPROTECT(1);
    return object;
}

/* Sets `dim`, for the functions that copy their argument's attributes to their result. */
static SEXP wrap_array(SEXP handle, pk_value array)
{
    SEXP object = PROTECT(attach_handle(Rf_allocS4Object(), handle, array_class));
    pk_memory layout = array_layout(array);
    if (layout.rank > 1) {
        SEXP dim = PROTECT(Rf_allocVector(INTSXP, (R_xlen_t)layout.rank));
        for (size_t d = 0; d < layout.rank; d++)
            INTEGER(dim)[d] = layout.shape[d] <= INT_MAX ? (int)layout.shape[d] : NA_INTEGER;
        R_do_slot_assign(object, R_DimSymbol, dim);
        UNPROTECT(1);
    }
    UNPROTECT(1);
    return object;
}

SEXP value_wrap(SEXP context, pk_value value)
{
    SEXP handle = PROTECT(R_MakeExternalPtr(NULL, handle_symbol, context));
    R_RegisterCFinalizer(handle, finalize);
    held_value *held = calloc(1, sizeof *held);
    if (!held)
        scope_raise(PK_ERR_MEMORY, "out of host memory");
    held->value = pk_retain(value);
    R_SetExternalPtrAddr(handle, held);
    SEXP object = handle;
    if (value.tag == PK_ARRAY)
        object = wrap_array(handle, value);
    else if (pk_traits(value) & PK_CALLABLE)
        object = attach_handle(package_call("callable", handle, NULL), handle, function_class);
    else
        Rf_setAttrib(handle, R_ClassSymbol, value_class);
    UNPROTECT(1);
    return object;
}

static SEXP attached_handle(SEXP object)
{
    return TYPEOF(object) == S4SXP || TYPEOF(object) == CLOSXP ? Rf_getAttrib(object, handle_symbol)
                                                               : object;
}

static SEXP handle_of(SEXP object)
{
    SEXP handle = attached_handle(object);
    if (TYPEOF(handle) != EXTPTRSXP && Rf_getAttrib(object, builtin_symbol) != R_NilValue)
        handle = attached_handle(
            package_call("resolve_builtin", Rf_getAttrib(object, builtin_symbol), NULL));
    if (TYPEOF(handle) != EXTPTRSXP || R_ExternalPtrTag(handle) != handle_symbol)
        scope_raise(PK_ERR_TYPE, "expected a polykern value, not an R object of type %s",
                    Rf_type2char((SEXPTYPE)TYPEOF(object)));
    return handle;
}

static held_value *held_by(SEXP object)
{
    held_value *held = R_ExternalPtrAddr(handle_of(object));
    if (!held)
        scope_raise(PK_ERR_STATE,
                    "this polykern value was saved and restored, which none survives");
    return held;
}

pk_value value_of(SEXP object)
{
    return held_by(object)->value;
}

SEXP value_context(SEXP object)
{
    return R_ExternalPtrProtected(handle_of(object));
}

SEXP value_is_same(SEXP object, SEXP other)
{
    return Rf_ScalarLogical(value_of(object).as.object == value_of(other).as.object);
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

/* Whether a host function's parameter is a pointer. The index after the last means its result. */
static bool is_pointer(held_value *callee, size_t index)
{
    if (!callee->knows_pointers)
        pk_member(callee->value, "_pointers", &callee->pointers);
    callee->knows_pointers = true;
    pk_value answer;
    return callee->pointers.tag == PK_LIST &&
           pk_get(callee->pointers, (int64_t)index, &answer) == PK_OK && answer.as.i;
}

/* For a pointer parameter, a vector of length 1 stays a vector. The runtime would take a scalar for
 * an address. */
static pk_value argument_in(SEXP context, held_value *callee, size_t index, SEXP object)
{
    pk_value value = convert_in(context, object);
    bool is_number = value.tag > PK_NIL && value.tag < PK_STRING;
    if (is_number && !Rf_inherits(object, "pk_address") && is_pointer(callee, index))
        return host_wrap_elements(context, object, vector_in(object, false), false);
    return value;
}

/* `arguments` starts with the callee. A launch returns its callee. In that case this returns a
 * symbol, to avoid making a second closure. */
SEXP value_call(SEXP arguments)
{
    held_value *held = held_by(CAR(arguments));
    pk_value callee = held->value, on_stack[STACK_ARGUMENTS], result;
    SEXP context = value_context(CAR(arguments));
    size_t total = (size_t)Rf_length(CDR(arguments)), count = 0;
    pk_value *values =
        total <= STACK_ARGUMENTS ? on_stack : (pk_value *)R_alloc(total, sizeof *values);
    for (SEXP rest = CDR(arguments); rest != R_NilValue; rest = CDR(rest)) {
        if (TAG(rest) == R_NilValue) {
            values[count] = argument_in(context, held, count, CAR(rest));
            count++;
        }
    }
    if (count < total) {
        values[count] = keywords_in(context, CDR(arguments), total - count);
        count++;
    }
    scope_result(pk_call(callee, values, count, &result), &result);
    if (result.tag == callee.tag && result.as.object == callee.as.object)
        return handle_symbol;
    if ((result.tag == PK_INT || result.tag == PK_UINT) && is_pointer(held, count))
        return package_call("pk_address", convert_out(context, result), NULL);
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

/* Returns R's NULL if the value is not a sequence. */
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
