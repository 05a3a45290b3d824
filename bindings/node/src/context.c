/* context.c: the operations on a context, and its hooks.
 *
 * The threads of reader.c call the hooks too, and must not touch JavaScript. */
#include "binding.h"

#include <stdio.h>

/* ---- Hooks ---- */

static bool can_run_javascript(const binding *b)
{
    return pthread_equal(b->thread, pthread_self()) && !b->is_ending && b->depth;
}

/* Calls an empty JavaScript function. That fails once the thread has been told to stop: by Ctrl-C
 * in the REPL, by the timeout of a vm script, or by worker.terminate(). */
static bool interrupted(void *user)
{
    binding *b = user;
    napi_handle_scope scope = NULL;
    napi_value unused = NULL;
    if (!can_run_javascript(b) || napi_open_handle_scope(b->env, &scope) != napi_ok)
        return false;
    pk_status status = helper_call(b, HELPER_NOTHING, NULL, 0, &unused);
    napi_close_handle_scope(b->env, scope);
    return status != PK_OK;
}

static void collect(void *user)
{
    if (can_run_javascript(user))
        handle_collect(user);
}

static pk_status print(void *user, const char *text, size_t length)
{
    binding *b = user;
    napi_value string = NULL, unused = NULL;
    TRY_JS(napi_create_string_utf8(b->env, text, length, &string));
    TRY(helper_call(b, HELPER_PRINT, &string, 1, &unused));
    return host_check_exposed(b);
}

/* ---- Opening and closing ---- */

/* Takes "name=value" strings. */
pk_status context_open(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    pk_hooks hooks = {.size = sizeof hooks,
                      .user = b,
                      .interrupted = interrupted,
                      .collect = collect,
                      .print = print};
    pk_context *context = NULL;
    char **settings = calloc(count + 1, sizeof *settings);
    if (!settings)
        return errors_no_memory();
    pk_status status = PK_OK;
    for (size_t i = 0; status == PK_OK && i < count; i++)
        status = convert_text(b, args[i], "an option holds a NUL character", &settings[i]);
    if (status == PK_OK)
        status = pk_open((const char *const *)settings, &hooks, &context);
    while (count)
        free(settings[--count]);
    free(settings);
    return status == PK_OK ? handle_new(b, pk_nil(), context, out) : status;
}

pk_status context_of_owner(binding *b, pk_context **out)
{
    const slot *found = handle_slot(b, b->owner);
    *out = found ? found->context : NULL;
    return *out ? PK_OK : errors_fail(PK_ERR_STATE, "the context is closed");
}

/* Pending reads finish first, so their promises still resolve. */
pk_status context_close(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)args, (void)count, (void)out;
    pk_context *context = NULL;
    if (context_of_owner(b, &context) != PK_OK)
        return PK_OK;
    handle_slot(b, b->owner)->context = NULL;
    reader_drain(b->reader, context);
    return pk_close(context);
}

void context_finalize(binding *b, pk_context *context)
{
    reader_drain(b->reader, context);
    pk_finish(context);
    pk_status status = pk_close(context);
    if (status != PK_OK && status != PK_ERR_INTERRUPTED)
        fprintf(stderr, "polykern: %s\n", pk_last_error());
}

/* Runs on the 'exit' event, because process.exit() skips the hook that closes contexts. It only
 * waits for queued work, since later exit listeners may still use their values. */
pk_status context_finish_all(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)args, (void)count, (void)out;
    reader_drain(b->reader, NULL);
    for (size_t i = 0; i < b->slot_count; i++) {
        if (b->slots[i].context)
            pk_finish(b->slots[i].context);
    }
    return PK_OK;
}

/* ---- Operations ---- */

pk_status context_eval(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)count;
    pk_context *context = NULL;
    char *source = NULL;
    pk_value result;
    TRY(context_of_owner(b, &context));
    TRY(convert_text(b, args[0], "the source must be a string with no NUL character", &source));
    pk_status status = pk_eval(context, source, &result);
    free(source);
    return status == PK_OK ? convert_out(b, result, out) : status;
}

pk_status context_synchronize(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)args, (void)count, (void)out;
    pk_context *context = NULL;
    TRY(context_of_owner(b, &context));
    return pk_synchronize(context);
}

static pk_status query(binding *b, pk_status (*function)(pk_context *, pk_value *), napi_value *out)
{
    pk_context *context = NULL;
    pk_value result;
    TRY(context_of_owner(b, &context));
    TRY(function(context, &result));
    return convert_out(b, result, out);
}

pk_status context_stats(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)args, (void)count;
    return query(b, pk_stats, out);
}

pk_status context_options(binding *b, const napi_value *args, size_t count, napi_value *out)
{
    (void)args, (void)count;
    return query(b, pk_options, out);
}
