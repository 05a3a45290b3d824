/* host.c: exposes JavaScript objects to the runtime through pk_host_ops.
 *
 * Node-API cannot pin a buffer, so a typed array's address is fetched at each use. A callback can
 * still detach or shrink the array while a call holds that address. We check for that after every
 * callback and fail it, which ends the call before it touches the memory again. */
#include "binding.h"

#include <stdio.h>

struct host {
    binding *binding;
    napi_ref object;
    /* For a typed array, the address and length that the runtime was last given. */
    void *data;
    int64_t length;
    host *next, **link; /* in binding.exposed, unless `link` is NULL */
};

/* ---- Memory ---- */

static void unlink_exposed(host *self)
{
    if (!self->link)
        return;
    *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
    self->link = NULL;
}

void host_forget_exposed(binding *b)
{
    for (; b->exposed; b->exposed = b->exposed->next)
        b->exposed->link = NULL;
}

pk_status host_check_exposed(binding *b)
{
    for (const host *self = b->exposed; self; self = self->next) {
        napi_value array = NULL;
        size_t length = 0;
        void *data = NULL;
        TRY_JS(napi_get_reference_value(b->env, self->object, &array));
        TRY_JS(napi_get_typedarray_info(b->env, array, NULL, &length, &data, NULL, NULL));
        if (self->length && (data != self->data || (int64_t)length < self->length))
            return errors_fail(PK_ERR_STATE,
                               "a typed array was detached or shrunk while a call was using it");
    }
    return PK_OK;
}

static pk_status element_type(napi_typedarray_type kind, pk_type *out)
{
    /* Float16Array comes last, and older headers have no name for it. */
    static const pk_type types[] = {PK_TYPE_INT8,   PK_TYPE_UINT8,   PK_TYPE_UINT8,
                                    PK_TYPE_INT16,  PK_TYPE_UINT16,  PK_TYPE_INT32,
                                    PK_TYPE_UINT32, PK_TYPE_FLOAT32, PK_TYPE_FLOAT64,
                                    PK_TYPE_INT64,  PK_TYPE_UINT64,  PK_TYPE_FLOAT16};
    if ((size_t)kind >= sizeof types / sizeof *types)
        return errors_fail(PK_ERR_UNSUPPORTED, "Node-API does not know this kind of typed array");
    *out = types[kind];
    return PK_OK;
}

pk_status host_describe(binding *b, napi_value array, pk_memory *out, int64_t *length)
{
    static max_align_t no_elements;
    napi_typedarray_type kind = (napi_typedarray_type)-1; /* Unknown kinds do not set it. */
    napi_value buffer = NULL;
    size_t count = 0;
    bool is_detached = false;
    TRY_JS(napi_get_typedarray_info(b->env, array, &kind, &count, &out->data, &buffer, NULL));
    TRY_JS(napi_is_detached_arraybuffer(b->env, buffer, &is_detached));
    if (is_detached)
        return errors_fail(PK_ERR_STATE, "the typed array's buffer is detached");
    if (!count)
        out->data = &no_elements;
    *length = (int64_t)count;
    out->flags = 0;
    out->rank = 1;
    out->shape = length;
    out->strides = NULL;
    return element_type(kind, &out->type);
}

/* ---- Callbacks ---- */

/* The arguments and results of whichever slot was called. */
typedef struct {
    int64_t index;
    const char *name;
    const pk_value *args;
    size_t count;
    pk_value *value;
    int64_t *length;
    pk_memory *memory;
} request;

typedef pk_status step(host *self, napi_value object, const request *);

static pk_status run_in_scope(host *self, step *body, const request *r)
{
    napi_value object = NULL;
    TRY_JS(napi_get_reference_value(self->binding->env, self->object, &object));
    pk_status status = body(self, object, r);
    /* Check after a missing member too, because the runtime may carry on. */
    if (status == PK_OK || status == PK_ERR_NAME)
        TRY(host_check_exposed(self->binding));
    return status;
}

static pk_status run(host *self, step *body, request r)
{
    napi_env env = self->binding->env;
    napi_handle_scope scope = NULL;
    if (r.value)
        *r.value = pk_nil();
    TRY_JS(napi_open_handle_scope(env, &scope));
    pk_status status = run_in_scope(self, body, &r);
    napi_close_handle_scope(env, scope);
    if (status != PK_OK && r.value) {
        pk_release(*r.value);
        *r.value = pk_nil();
    }
    return status;
}

static pk_status call_helper(binding *b, helper which, const napi_value *args, size_t count,
                             pk_value *out)
{
    napi_value result = NULL;
    TRY(helper_call(b, which, args, count, &result));
    return convert_in(b, result, out);
}

static pk_status read_length(host *self, napi_value object, const request *r)
{
    napi_value length = NULL;
    TRY_JS(napi_get_named_property(self->binding->env, object, "length", &length));
    TRY_JS(napi_get_value_int64(self->binding->env, length, r->length));
    return PK_OK;
}

static pk_status read_item(host *self, napi_value object, const request *r)
{
    napi_value args[2] = {object};
    TRY_JS(napi_create_int64(self->binding->env, r->index, &args[1]));
    return call_helper(self->binding, HELPER_GET, args, 2, r->value);
}

static pk_status write_item(host *self, napi_value object, const request *r)
{
    napi_value args[3] = {object}, unused = NULL;
    TRY_JS(napi_create_int64(self->binding->env, r->index, &args[1]));
    TRY(convert_out(self->binding, pk_retain(r->args[0]), &args[2]));
    return helper_call(self->binding, HELPER_SET, args, 3, &unused);
}

static pk_status read_member(host *self, napi_value object, const request *r)
{
    napi_value args[2] = {object};
    pk_value has = pk_nil();
    TRY_JS(napi_create_string_utf8(self->binding->env, r->name, NAPI_AUTO_LENGTH, &args[1]));
    TRY(call_helper(self->binding, HELPER_HAS, args, 2, &has));
    if (has.as.i)
        return call_helper(self->binding, HELPER_GET, args, 2, r->value);
    char message[256];
    snprintf(message, sizeof message, "this JavaScript object has no property '%.200s'", r->name);
    return errors_fail(PK_ERR_NAME, message);
}

static pk_status read_names(host *self, napi_value object, const request *r)
{
    return call_helper(self->binding, HELPER_KEYS, &object, 1, r->value);
}

static pk_status call_function(host *self, napi_value object, const request *r)
{
    pk_value list;
    napi_value args[2] = {object};
    TRY(pk_list(r->args, r->count, &list));
    TRY(convert_out(self->binding, list, &args[1]));
    return call_helper(self->binding, HELPER_CALL, args, 2, r->value);
}

static pk_status expose(host *self, napi_value object, const request *r)
{
    binding *b = self->binding;
    TRY(host_describe(b, object, r->memory, &self->length));
    self->data = r->memory->data;
    unlink_exposed(self);
    self->link = &b->exposed;
    if ((self->next = b->exposed))
        self->next->link = &self->next;
    b->exposed = self;
    return PK_OK;
}

/* ---- The slots ---- */

static void host_release(void *data)
{
    host *self = data;
    unlink_exposed(self);
    if (self->object)
        napi_delete_reference(self->binding->env, self->object);
    free(self);
}

static pk_status host_length(void *self, int64_t *out)
{
    return run(self, read_length, (request){.length = out});
}

static pk_status host_get(void *self, int64_t index, pk_value *out)
{
    return run(self, read_item, (request){.index = index, .value = out});
}

static pk_status host_set(void *self, int64_t index, pk_value item)
{
    return run(self, write_item, (request){.index = index, .args = &item});
}

static pk_status host_member(void *self, const char *name, pk_value *out)
{
    return run(self, read_member, (request){.name = name, .value = out});
}

static pk_status host_members(void *self, pk_value *out)
{
    return run(self, read_names, (request){.value = out});
}

static pk_status host_call(void *self, const pk_value *args, size_t count, pk_value *out)
{
    return run(self, call_function, (request){.args = args, .count = count, .value = out});
}

static pk_status host_memory(void *self, pk_memory *out)
{
    return run(self, expose, (request){.memory = out});
}

#define COMMON_SLOTS .size = sizeof(pk_host_ops), .release = host_release, .member = host_member
#define OBJECT_SLOTS COMMON_SLOTS, .members = host_members
#define SEQUENCE_SLOTS COMMON_SLOTS, .length = host_length, .get = host_get, .set = host_set

typedef enum { OBJECT, FUNCTION, ARRAY, TYPED_ARRAY, KIND_COUNT } host_kind;

static const pk_host_ops all_ops[KIND_COUNT] = {
    [OBJECT] = {OBJECT_SLOTS, .kind = "JavaScript object"},
    [FUNCTION] = {OBJECT_SLOTS, .kind = "JavaScript function", .call = host_call},
    [ARRAY] = {SEQUENCE_SLOTS, .kind = "JavaScript array"},
    [TYPED_ARRAY] = {SEQUENCE_SLOTS, .kind = "JavaScript typed array", .memory = host_memory},
};

pk_status host_wrap(binding *b, napi_value object, napi_valuetype type, pk_value *out)
{
    bool is_array = false, is_typed = false;
    TRY_JS(napi_is_array(b->env, object, &is_array));
    TRY_JS(napi_is_typedarray(b->env, object, &is_typed));
    host_kind kind = type == napi_function ? FUNCTION : OBJECT;
    if (is_array || is_typed)
        kind = is_array ? ARRAY : TYPED_ARRAY;
    host *self = calloc(1, sizeof *self);
    if (!self)
        return errors_no_memory();
    self->binding = b;
    pk_status status = napi_create_reference(b->env, object, 1, &self->object) == napi_ok
                           ? pk_host(&all_ops[kind], self, out)
                           : errors_no_memory();
    if (status != PK_OK)
        host_release(self);
    return status; /* NOLINT(clang-analyzer-unix.Malloc): the value owns `self` */
}

pk_status host_object(binding *b, pk_value value, napi_value *out)
{
    *out = NULL;
    for (int kind = 0; kind < KIND_COUNT; kind++) {
        const host *self = pk_host_self(value, &all_ops[kind]);
        if (self)
            TRY_JS(napi_get_reference_value(b->env, self->object, out));
    }
    return PK_OK;
}
