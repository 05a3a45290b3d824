/* module.c: starts the addon, dispatches calls from JavaScript, and cleans up when a thread
 * ends. */
#include "binding.h"

enum { FEW_ARGUMENTS = 24 };

enum { NEEDS_CONTEXT = 1, NEEDS_SELF = 2 };

typedef struct {
    const char *name;
    operation *body;
    unsigned needs;
    size_t min_args; /* not counting the handles of the context and of `self` */
} operation_row;

static const operation_row operations[] = {
    {"open", context_open},
    {"close", context_close},
    {"finishAll", context_finish_all},
    {"eval", context_eval, NEEDS_CONTEXT, 1},
    {"synchronize", context_synchronize, NEEDS_CONTEXT},
    {"stats", context_stats, NEEDS_CONTEXT},
    {"options", context_options, NEEDS_CONTEXT},
    {"complex", value_complex, 0, 2},
    {"list", value_list},
    {"record", value_record},
    {"call", value_call, NEEDS_SELF},
    {"invoke", value_invoke, NEEDS_SELF, 1},
    {"member", value_member, NEEDS_SELF, 1},
    {"members", value_members, NEEDS_SELF},
    {"length", value_length, NEEDS_SELF},
    {"get", value_get, NEEDS_SELF, 1},
    {"set", value_set, NEEDS_SELF, 2},
    {"index", value_index, NEEDS_SELF},
    {"describe", value_describe, NEEDS_SELF},
    {"read", value_read, NEEDS_SELF, 1},
    {"readLater", reader_read, NEEDS_CONTEXT | NEEDS_SELF, 1},
    {"snapshot", reader_snapshot, NEEDS_CONTEXT | NEEDS_SELF, 1},
};

enum { OPERATION_COUNT = sizeof operations / sizeof *operations };

typedef struct {
    binding *binding;
    const operation_row *row;
} entry;

typedef struct {
    binding binding;
    entry entries[OPERATION_COUNT];
} instance;

pk_status helper_call(binding *b, helper which, const napi_value *args, size_t count,
                      napi_value *out)
{
    napi_value function = NULL;
    TRY_JS(napi_get_reference_value(b->env, b->helpers[which], &function));
    if (napi_call_function(b->env, function, function, count, args, out) != napi_ok)
        return errors_from_node("JavaScript threw an exception");
    return PK_OK;
}

static pk_status perform(const entry *called, const napi_value *args, size_t count, napi_value *out)
{
    binding *b = called->binding;
    const operation_row *row = called->row;
    size_t handles = row->needs & NEEDS_SELF ? 2 : 1;
    if (count < handles + row->min_args)
        return errors_fail(PK_ERR_TYPE, "too few arguments");
    call c = {b, .args = args + handles, .count = count - handles, .out = out};
    if (row->needs & NEEDS_CONTEXT) {
        const slot *found = handle_slot(b, args[0]);
        if (!found || !(c.context = found->context))
            return errors_fail(PK_ERR_STATE, "the context is closed");
    }
    if (row->needs & NEEDS_SELF) {
        const slot *found = handle_slot(b, args[1]);
        if (!found)
            return errors_fail(PK_ERR_TYPE, "this is no polykern value");
        c.self = found->value;
    }
    napi_value outer_owner = b->owner;
    b->owner = args[0];
    b->depth++;
    pk_status status = row->body(&c);
    if (--b->depth == 0 && b->exposed)
        host_forget_exposed(b);
    b->owner = outer_owner;
    return status;
}

static napi_value dispatch(napi_env env, napi_callback_info info)
{
    napi_value few[FEW_ARGUMENTS], *args = few, result = NULL;
    size_t count = FEW_ARGUMENTS;
    void *data = NULL;
    if (napi_get_cb_info(env, info, &count, few, NULL, &data) != napi_ok)
        return NULL;
    if (count > FEW_ARGUMENTS && (args = calloc(count, sizeof(napi_value))))
        napi_get_cb_info(env, info, &count, args, NULL, NULL);
    const entry *called = data;
    pk_status status = args ? perform(called, args, count, &result) : errors_no_memory();
    if (args != few)
        free(args);
    if (status == PK_OK)
        return result;
    errors_throw(called->binding, status);
    return NULL;
}

/* Cleanup hooks run newest first. So this runs before the reader's thread-safe function is
 * destroyed, and before all finalizers. */
static void tear_down(void *data)
{
    binding *b = data;
    b->is_ending = true;
    reader_drain(b->reader, NULL);
    handle_release_all(b);
    for (size_t i = 0; i < HELPER_COUNT; i++)
        napi_delete_reference(b->env, b->helpers[i]);
}

/* Finalizers also run newest first, so this one runs last. */
static void free_instance(napi_env env, void *data, void *hint)
{
    (void)env, (void)hint;
    instance *self = data;
    reader_free(self->binding.reader);
    free(self->binding.slots);
    free(self);
}

static pk_status set_up(instance *self, napi_value helpers, napi_value *out)
{
    static const char *const helper_names[] = {
#define X(id, name) name,
        HELPERS(X)
#undef X
    };
    binding *b = &self->binding;
    napi_value function = NULL;
    for (size_t i = 0; i < HELPER_COUNT; i++) {
        TRY_JS(napi_get_named_property(b->env, helpers, helper_names[i], &function));
        TRY_JS(napi_create_reference(b->env, function, 1, &b->helpers[i]));
    }
    TRY(reader_open(b));
    TRY_JS(napi_add_env_cleanup_hook(b->env, tear_down, b));
    TRY_JS(napi_create_object(b->env, out));
    for (size_t i = 0; i < OPERATION_COUNT; i++) {
        self->entries[i] = (entry){b, &operations[i]};
        TRY_JS(napi_create_function(b->env, operations[i].name, NAPI_AUTO_LENGTH, dispatch,
                                    &self->entries[i], &function));
        TRY_JS(napi_set_named_property(b->env, *out, operations[i].name, function));
    }
    return PK_OK;
}

/* Takes the helpers, and returns the operations. Each call creates its own state, because test
 * runners reload a package while its addon stays cached. The state lasts as long as the thread. */
static napi_value start(napi_env env, napi_callback_info info)
{
    napi_value helpers = NULL, global = NULL, result = NULL;
    size_t count = 1;
    instance *self = calloc(1, sizeof *self);
    if (!self || napi_get_cb_info(env, info, &count, &helpers, NULL, NULL) != napi_ok ||
        napi_get_global(env, &global) != napi_ok ||
        napi_add_finalizer(env, global, self, free_instance, NULL, NULL) != napi_ok) {
        free(self);
        napi_throw_error(env, NULL, "polykern's addon could not start");
        return NULL;
    }
    self->binding.env = env;
    self->binding.thread = pthread_self();
    if (set_up(self, helpers, &result) != PK_OK)
        napi_throw_error(env, NULL, pk_last_error());
    return result;
}

NAPI_MODULE_INIT()
{
    napi_value function = NULL;
    if (napi_create_function(env, "start", NAPI_AUTO_LENGTH, start, NULL, &function) == napi_ok)
        napi_set_named_property(env, exports, "start", function);
    return exports;
}
