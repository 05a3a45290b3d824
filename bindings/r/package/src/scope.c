/* scope.c: makes R's longjmp safe for the runtime's statuses and reference counts.
 *
 * Invariant: no jump crosses a stack frame of the runtime. A jump that starts in a callback is
 * suspended. No R code runs until the runtime has returned and scope_check() has resumed it. */
#include "binding.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The values of all open scopes, outermost first. R has one thread, so this needs no lock. */
static pk_value *owned;
static size_t owned_count, owned_capacity;

static SEXP suspended_jump;
static bool is_suspended;

void scope_init(void)
{
    suspended_jump = R_MakeUnwindCont();
    R_PreserveObject(suspended_jump);
}

SEXP package_call(const char *name, SEXP first, SEXP second)
{
    static SEXP namespace;
    PROTECT(first);
    PROTECT(second ? second : R_NilValue);
    if (!namespace) {
        SEXP found = R_FindNamespace(PROTECT(Rf_mkString("polykern")));
        R_PreserveObject(found);
        namespace = found;
        UNPROTECT(1);
    }
    SEXP function = Rf_install(name);
    SEXP call = PROTECT(second ? Rf_lang3(function, first, second) : Rf_lang2(function, first));
    SEXP result = Rf_eval(call, namespace);
    UNPROTECT(3);
    return result;
}

/* ---- Errors ---- */

__attribute__((noreturn)) static void raise_text(pk_status status, const char *message)
{
    SEXP text = PROTECT(Rf_ScalarString(text_out(message, strlen(message))));
    package_call("raise_status", Rf_ScalarInteger((int)status), text);
    Rf_error("polykern could not raise its error");
}

void scope_raise(pk_status status, const char *format, ...)
{
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    raise_text(status, message);
}

void scope_check(pk_status status)
{
    if (is_suspended) {
        is_suspended = false;
        R_ContinueUnwind(suspended_jump);
    }
    if (status != PK_OK)
        raise_text(status, pk_last_error());
}

/* ---- Ownership ---- */

pk_value scope_own(pk_value value)
{
    if (value.tag < PK_STRING)
        return value;
    if (owned_count == owned_capacity) {
        size_t capacity = owned_capacity ? 2 * owned_capacity : 64;
        pk_value *grown = realloc(owned, capacity * sizeof *grown);
        if (!grown) {
            pk_release(value);
            scope_check(pk_fail(PK_ERR_MEMORY, "out of host memory"));
            return pk_nil();
        }
        owned = grown;
        owned_capacity = capacity;
    }
    return owned[owned_count++] = value;
}

pk_value scope_result(pk_status status, const pk_value *result)
{
    scope_own(*result);
    scope_check(status);
    return *result;
}

static void release_down_to(void *mark)
{
    while (owned_count > *(size_t *)mark)
        pk_release(owned[--owned_count]);
}

SEXP scope_run(SEXP (*body)(void *), void *data)
{
    size_t mark = owned_count;
    return R_ExecWithCleanup(body, data, release_down_to, &mark);
}

/* ---- Callbacks ---- */

static void land_on_jump(void *landing, Rboolean is_jump)
{
    if (is_jump)
        longjmp(*(jmp_buf *)landing, 1);
}

pk_status scope_guard(SEXP (*body)(void *), void *data)
{
    size_t mark = owned_count;
    const void *scratch = vmaxget();
    jmp_buf landing;
    if (!is_suspended) {
        if (setjmp(landing))
            is_suspended = true;
        else
            R_UnwindProtect(body, data, land_on_jump, &landing, suspended_jump);
    }
    release_down_to(&mark);
    vmaxset(scratch);
    return is_suspended ? pk_fail(PK_ERR_HOST, "R left a callback early") : PK_OK;
}
