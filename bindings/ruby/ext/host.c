/* host.c: exposes Ruby objects to the runtime through pk_host_ops.
 *
 * The runtime learns what a value can do from which slots are filled in. So there is one
 * pk_host_ops for each combination of abilities.
 *
 * Invariant: a wrapped object is marked and pinned, and a Buffer's String is locked or frozen. */
#include "binding.h"

enum { READS = 1, WRITES = 2, CALLS = 4, HAS_MEMORY = 8, COMBINATIONS = 16 };

typedef struct host {
    VALUE object;
    context *owner;
    VALUE held; /* a locked String, an open memory view, or nil */
    pk_memory memory;
    struct host *next, **link;
} host;

static pk_host_ops all_ops[COMBINATIONS];
/* A released host still has its String locked or its memory view open, until host_clean_up(). */
static host *live_hosts, *released_hosts;

static void list_add(host **list, host *self)
{
    self->next = *list;
    self->link = list;
    if (self->next)
        self->next->link = &self->next;
    *list = self;
}

static void list_remove(host *self)
{
    *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
}

static void mark_list(const host *self)
{
    for (; self; self = self->next) {
        rb_gc_mark(self->object);
        rb_gc_mark(self->held);
    }
}

static void mark_hosts(void *unused)
{
    (void)unused;
    mark_list(live_hosts);
    mark_list(released_hosts);
}

static bool holds_string(const host *list, VALUE string)
{
    while (list && list->held != string)
        list = list->next;
    return list != NULL;
}

static bool is_locked(VALUE string)
{
    return holds_string(live_hosts, string) || holds_string(released_hosts, string);
}

/* This must not call Ruby. It may run on polykern's stack, in the collector or after shutdown. */
static void host_release(void *data)
{
    host *self = data;
    list_remove(self);
    context_release(self->owner);
    if (NIL_P(self->held))
        free(self);
    else
        list_add(&released_hosts, self);
}

static void unlock_string(VALUE string)
{
    ENC_CODERANGE_CLEAR(string);
    if (!is_locked(string))
        rb_str_unlocktmp(string);
}

void host_clean_up(void)
{
    while (released_hosts) {
        host *self = released_hosts;
        VALUE held = self->held;
        released_hosts = self->next;
        if (released_hosts)
            released_hosts->link = &released_hosts;
        free(self);
        if (RB_TYPE_P(held, T_STRING))
            unlock_string(held);
        else
            memory_view_close(held);
    }
}

/* ---- Callbacks, which run on Ruby's stack ---- */

typedef struct {
    const host *host;
    pk_value *out;
    int64_t index;
    const char *name;
    const pk_value *args;
    size_t count;
} request;

static pk_status set_result(const request *req, VALUE result)
{
    *req->out = convert_in(req->host->owner, result);
    return PK_OK;
}

static VALUE argument(const request *req, size_t index)
{
    return convert_out(req->host->owner, pk_retain(req->args[index]));
}

static VALUE records(void)
{
    return rb_path2class("Polykern::HostRecord");
}

static pk_status ruby_length(void *data)
{
    const request *req = data;
    *req->out = pk_int(NUM2LONG(rb_funcall(req->host->object, rb_intern("size"), 0)));
    return PK_OK;
}

static pk_status ruby_get(void *data)
{
    const request *req = data;
    VALUE sequence = req->host->object;
    if (!RB_TYPE_P(sequence, T_ARRAY))
        return set_result(req, rb_funcall(sequence, rb_intern("[]"), 1, LONG2NUM(req->index)));
    if (req->index >= RARRAY_LEN(sequence))
        return pk_fail(PK_ERR_INDEX, "the index is beyond the end of the Ruby Array");
    return set_result(req, RARRAY_AREF(sequence, req->index));
}

static pk_status ruby_set(void *data)
{
    const request *req = data;
    rb_funcall(req->host->object, rb_intern("[]="), 2, LONG2NUM(req->index), argument(req, 0));
    return PK_OK;
}

static pk_status ruby_member(void *data)
{
    const request *req = data;
    VALUE object = req->host->object, name = rb_utf8_str_new_cstr(req->name);
    VALUE found = rb_funcall(records(), rb_intern("find"), 2, object, name);
    if (!NIL_P(found))
        return set_result(req, rb_ary_entry(found, 0));
    char message[256];
    snprintf(message, sizeof message, "this Ruby %.80s has no member '%.120s'",
             rb_obj_classname(object), req->name);
    return pk_fail(PK_ERR_NAME, message);
}

static VALUE make_list(void *out, const pk_value *items, size_t count)
{
    errors_check(pk_list(items, count, out));
    return Qnil;
}

static pk_status ruby_members(void *data)
{
    const request *req = data;
    VALUE names = rb_funcall(records(), rb_intern("names"), 1, req->host->object), storage = 0;
    long count = RARRAY_LEN(names);
    VALUE *items = ALLOCV_N(VALUE, storage, count + 1);
    for (long i = 0; i < count; i++)
        items[i] = RARRAY_AREF(names, i);
    convert_all(req->host->owner, items, (size_t)count, make_list, req->out);
    ALLOCV_END(storage);
    return PK_OK;
}

static pk_status ruby_call(void *data)
{
    const request *req = data;
    VALUE args = rb_ary_new_capa((long)req->count);
    for (size_t i = 0; i < req->count; i++)
        rb_ary_push(args, argument(req, i));
    return set_result(req, rb_apply(req->host->object, rb_intern("call"), args));
}

/* ---- The slots ---- */

static pk_status run_callback(pk_status (*function)(void *), request req)
{
    *req.out = pk_nil();
    return operation_call_ruby(function, &req);
}

static pk_status host_length(void *self, int64_t *out)
{
    pk_value length;
    pk_status status = run_callback(ruby_length, (request){self, &length});
    *out = length.as.i;
    return status;
}

static pk_status host_get(void *self, int64_t index, pk_value *out)
{
    return run_callback(ruby_get, (request){self, out, .index = index});
}

static pk_status host_set(void *self, int64_t index, pk_value item)
{
    return operation_call_ruby(ruby_set, &(request){self, .index = index, .args = &item});
}

static pk_status host_member(void *self, const char *name, pk_value *out)
{
    return run_callback(ruby_member, (request){self, out, .name = name});
}

static pk_status host_members(void *self, pk_value *out)
{
    return run_callback(ruby_members, (request){self, out});
}

static pk_status host_call(void *self, const pk_value *args, size_t count, pk_value *out)
{
    return run_callback(ruby_call, (request){self, out, .args = args, .count = count});
}

static pk_status host_memory(void *data, pk_memory *out)
{
    const pk_memory *memory = &((const host *)data)->memory;
    out->data = memory->data;
    out->type = memory->type;
    out->flags = memory->flags;
    out->rank = memory->rank;
    out->shape = memory->shape;
    out->strides = memory->strides;
    return PK_OK;
}

static const char *kind_name(unsigned abilities)
{
    if (abilities & HAS_MEMORY)
        return "Ruby buffer";
    if (abilities & READS)
        return abilities & WRITES ? "Ruby sequence" : "read-only Ruby sequence";
    return abilities & CALLS ? "Ruby callable" : "Ruby object";
}

void host_init(void)
{
    for (unsigned abilities = 0; abilities < COMBINATIONS; abilities++) {
        pk_host_ops *ops = &all_ops[abilities];
        *ops = (pk_host_ops){sizeof *ops, kind_name(abilities), host_release};
        ops->member = host_member;
        ops->members = host_members;
        if (abilities & READS) {
            ops->length = host_length;
            ops->get = host_get;
        }
        ops->set = abilities & WRITES ? host_set : NULL;
        ops->call = abilities & CALLS ? host_call : NULL;
        ops->memory = abilities & HAS_MEMORY ? host_memory : NULL;
    }
    /* This root has no write barrier, so Ruby marks it again at every collection. */
    static const rb_data_type_t root_type = {"polykern's host objects", {.dmark = mark_hosts}};
    rb_gc_register_mark_object(TypedData_Wrap_Struct(0, &root_type, &live_hosts));
}

/* ---- Wrapping ---- */

static bool responds(VALUE object, const char *method)
{
    return rb_respond_to(object, rb_intern(method));
}

static unsigned abilities_of(VALUE object)
{
    if (RB_TYPE_P(object, T_ARRAY))
        return OBJ_FROZEN(object) ? READS : READS | WRITES;
    unsigned abilities = responds(object, "call") ? CALLS : 0;
    if (RB_TYPE_P(object, T_HASH) || RB_TYPE_P(object, T_STRUCT) || !responds(object, "size") ||
        !responds(object, "[]"))
        return abilities;
    return abilities | READS | (responds(object, "[]=") && !OBJ_FROZEN(object) ? WRITES : 0);
}

/* Locks the String, because polykern may write its bytes while other threads run. */
static void lock_string(host *self, const buffer *bytes)
{
    bool is_writable = !OBJ_FROZEN(bytes->string);
    bool needs_lock = is_writable && !is_locked(bytes->string);
    if (needs_lock)
        rb_str_modify(bytes->string);
    self->memory = buffer_memory(bytes);
    if (needs_lock)
        rb_str_locktmp(bytes->string);
    self->held = is_writable ? bytes->string : Qnil;
}

pk_value host_wrap(context *owner, VALUE object)
{
    const buffer *bytes = buffer_unwrap(object);
    unsigned abilities = bytes ? HAS_MEMORY : abilities_of(object);
    host fields = {.object = object, .owner = owner, .held = Qnil};
    if (bytes)
        lock_string(&fields, bytes);
    else if (!RB_TYPE_P(object, T_ARRAY))
        fields.held = memory_view_open(object, &fields.memory);
    if (!NIL_P(fields.held))
        abilities |= HAS_MEMORY;
    host *self = malloc(sizeof *self);
    if (!self)
        rb_memerror();
    *self = fields;
    context_retain(owner);
    list_add(&live_hosts, self);
    pk_value value;
    pk_status status = pk_host(&all_ops[abilities], self, &value);
    if (status != PK_OK)
        host_release(self);
    errors_check(status);
    return value;
}

VALUE host_object(pk_value value)
{
    for (unsigned abilities = 0; abilities < COMBINATIONS; abilities++) {
        const host *self = pk_host_self(value, &all_ops[abilities]);
        if (self)
            return self->object;
    }
    return Qundef;
}
