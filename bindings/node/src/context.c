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
pk_status context_open(const call *c)
{
    pk_hooks hooks = {.size = sizeof hooks,
                      .user = c->b,
                      .interrupted = interrupted,
                      .collect = collect,
                      .print = print};
    pk_context *context = NULL;
    char **settings = calloc(c->count + 1, sizeof *settings);
    if (!settings)
        return errors_no_memory();
    pk_status status = PK_OK;
    for (size_t i = 0; status == PK_OK && i < c->count; i++)
        status = convert_text(c->b, c->args[i], "an option holds a NUL character", &settings[i]);
    if (status == PK_OK)
        status = pk_open((const char *const *)settings, &hooks, &context);
    for (size_t i = 0; i < c->count; i++)
        free(settings[i]);
    free(settings);
    return status == PK_OK ? handle_new(c->b, pk_nil(), context, c->out) : status;
}

/* Pending reads finish first, so their promises still resolve. */
pk_status context_close(const call *c)
{
    slot *found = handle_slot(c->b, c->b->owner);
    pk_context *context = found ? found->context : NULL;
    if (!context)
        return PK_OK;
    found->context = NULL;
    reader_drain(c->b->reader, context);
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
pk_status context_finish_all(const call *c)
{
    reader_drain(c->b->reader, NULL);
    for (size_t i = 0; i < c->b->slot_count; i++) {
        if (c->b->slots[i].context)
            pk_finish(c->b->slots[i].context);
    }
    return PK_OK;
}

/* ---- Operations ---- */

pk_status context_eval(const call *c)
{
    char *source = NULL;
    pk_value result;
    TRY(convert_text(c->b, c->args[0], "the source must be a string with no NUL character",
                     &source));
    pk_status status = pk_eval(c->context, source, &result);
    free(source);
    return convert_result(c, status, &result);
}

pk_status context_synchronize(const call *c)
{
    return pk_synchronize(c->context);
}

pk_status context_stats(const call *c)
{
    pk_value result;
    return convert_result(c, pk_stats(c->context, &result), &result);
}

pk_status context_options(const call *c)
{
    pk_value result;
    return convert_result(c, pk_options(c->context, &result), &result);
}
