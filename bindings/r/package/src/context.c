/* context.c: opens and closes contexts, and implements their hooks.
 *
 * A context is an external pointer, whose address is NULL once it is closed. There are no wait
 * hooks, because R has no global lock to release. */
#include "binding.h"

typedef struct {
    const char *text;
    size_t length;
} output;

/* ---- Hooks ---- */

static SEXP check_interrupt_in_r(void *unused)
{
    (void)unused;
    R_CheckUserInterrupt();
    return R_NilValue;
}

static bool interrupted(void *user)
{
    return scope_guard(check_interrupt_in_r, user) != PK_OK;
}

static SEXP collect_in_r(void *unused)
{
    (void)unused;
    R_gc();
    return R_NilValue;
}

static void collect(void *user)
{
    scope_guard(collect_in_r, user);
}

static SEXP print_in_r(void *data)
{
    const output *printed = data;
    text_print(printed->text, printed->length);
    return R_NilValue;
}

static pk_status print(void *user, const char *text, size_t length)
{
    (void)user;
    return scope_guard(print_in_r, &(output){text, length});
}

/* Takes 16 bits from each draw, which is all that R's generators guarantee. */
static SEXP seed_in_r(void *data)
{
    uint64_t *seed = data;
    GetRNGstate();
    for (int i = 0; i < 4; i++)
        *seed = *seed << 16 | (uint64_t)(unif_rand() * 65536);
    PutRNGstate();
    return R_NilValue;
}

static pk_status random_seed(void *user, uint64_t *out)
{
    (void)user;
    *out = 0;
    return scope_guard(seed_in_r, out);
}

static const pk_hooks hooks = {.size = sizeof hooks,
                               .interrupted = interrupted,
                               .collect = collect,
                               .print = print,
                               .random_seed = random_seed};

/* ---- Opening and closing ---- */

static pk_context *address_of(SEXP context)
{
    if (TYPEOF(context) != EXTPTRSXP || R_ExternalPtrTag(context) != Rf_install("pk_context"))
        scope_raise(PK_ERR_TYPE, "`context` must come from pk_context()");
    return R_ExternalPtrAddr(context);
}

pk_context *context_of(SEXP context)
{
    pk_context *handle = address_of(context);
    if (!handle)
        scope_raise(PK_ERR_STATE, "the context is closed");
    return handle;
}

static pk_status close_handle(SEXP context)
{
    pk_context *handle = address_of(context);
    R_ClearExternalPtr(context);
    return pk_close(handle);
}

SEXP context_close(SEXP context)
{
    scope_check(close_handle(context));
    return R_NilValue;
}

/* Prints any unreported fault, because a finalizer has no caller to raise it to. */
static void finalize(SEXP context)
{
    if (address_of(context))
        pk_finish(address_of(context));
    pk_status status = close_handle(context);
    scope_check(PK_OK);
    if (status != PK_OK)
        REprintf("polykern: %s\n", pk_last_error());
}

SEXP context_open(SEXP settings)
{
    R_xlen_t count = XLENGTH(settings);
    const char **texts = (const char **)R_alloc((size_t)count + 1, sizeof *texts);
    for (R_xlen_t i = 0; i < count; i++)
        texts[i] = text_in(STRING_ELT(settings, i));
    texts[count] = NULL;
    SEXP context = PROTECT(R_MakeExternalPtr(NULL, Rf_install("pk_context"), R_NilValue));
    Rf_setAttrib(context, R_ClassSymbol, PROTECT(Rf_mkString("pk_context")));
    R_RegisterCFinalizerEx(context, finalize, TRUE);
    pk_context *handle = NULL;
    pk_status status = pk_open(texts, &hooks, &handle);
    R_SetExternalPtrAddr(context, handle);
    scope_check(status);
    UNPROTECT(2);
    return context;
}

/* ---- Methods ---- */

SEXP context_eval(SEXP context, SEXP source)
{
    const char *text = text_argument(source, "the source");
    pk_value result;
    return convert_out(context, scope_result(pk_eval(context_of(context), text, &result), &result));
}

SEXP context_synchronize(SEXP context)
{
    scope_check(pk_synchronize(context_of(context)));
    return R_NilValue;
}

SEXP context_stats(SEXP context)
{
    pk_value result;
    return convert_out(context, scope_result(pk_stats(context_of(context), &result), &result));
}

SEXP context_options(SEXP context)
{
    pk_value result;
    return convert_out(context, scope_result(pk_options(context_of(context), &result), &result));
}

SEXP context_builtins(SEXP unused)
{
    (void)unused;
    pk_value result;
    return convert_out(R_NilValue, scope_result(pk_builtins(&result), &result));
}
