/* host.c: lends Ruby objects to the runtime, through pk_host_ops.
 *
 * The runtime tells what a value can do from the slots that are filled in, so
 * there is one pk_host_ops for each combination of abilities.
 *
 * Invariant: a lent object is marked and pinned, and a lent String that could change is locked. */
#include "binding.h"

enum { READS = 1, WRITES = 2, CALLS = 4, HAS_MEMORY = 8, COMBINATIONS = 16 };

typedef struct loan {
    VALUE object;
    context *owner;
    VALUE held; /* a locked String, an open memory view, or nil */
    pk_memory memory;
    struct loan *next, **link;
} loan;

static pk_host_ops all_ops[COMBINATIONS];
static loan *lent, *returned; /* the latter are over, but still hold their memory */

static void join(loan **list, loan *self)
{
    self->next = *list;
    self->link = list;
    if (self->next)
        self->next->link = &self->next;
    *list = self;
}

static void leave(loan *self)
{
    *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
}

static void mark_list(const loan *self)
{
    for (; self; self = self->next) {
        rb_gc_mark(self->object);
        rb_gc_mark(self->held);
    }
}

static void mark_loans(void *unused)
{
    (void)unused;
    mark_list(lent);
    mark_list(returned);
}

static bool locks(const loan *list, VALUE string)
{
    while (list && list->held != string)
        list = list->next;
    return list != NULL;
}

static bool is_locked(VALUE string)
{
    return locks(lent, string) || locks(returned, string);
}

/* May run on polykern's stack, in the collector or after Ruby has gone, so it leaves Ruby alone. */
static void host_release(void *data)
{
    loan *self = data;
    leave(self);
    context_release(self->owner);
    if (NIL_P(self->held))
        free(self);
    else
        join(&returned, self);
}

static void take_back_string(VALUE string)
{
    ENC_CODERANGE_CLEAR(string);
    if (!is_locked(string))
        rb_str_unlocktmp(string);
}

void host_take_back(void)
{
    while (returned) {
        loan *self = returned;
        VALUE held = self->held;
        returned = self->next;
        if (returned)
            returned->link = &returned;
        free(self);
        if (RB_TYPE_P(held, T_STRING))
            take_back_string(held);
        else
            memory_view_close(held);
    }
}

/* ---- What the slots do in Ruby ---- */

typedef struct {
    const loan *loan;
    pk_value *out;
    int64_t index;
    const char *name;
    const pk_value *args;
    size_t count;
} question;

static pk_status answer(const question *q, VALUE result)
{
    *q->out = convert_in(q->loan->owner, result);
    return PK_OK;
}

static VALUE argument(const question *q, size_t index)
{
    return convert_out(q->loan->owner, pk_retain(q->args[index]));
}

static VALUE records(void)
{
    return rb_path2class("Polykern::HostRecord");
}

static pk_status ruby_length(void *data)
{
    const question *q = data;
    *q->out = pk_int(NUM2LONG(rb_funcall(q->loan->object, rb_intern("size"), 0)));
    return PK_OK;
}

static pk_status ruby_get(void *data)
{
    const question *q = data;
    VALUE sequence = q->loan->object;
    if (!RB_TYPE_P(sequence, T_ARRAY))
        return answer(q, rb_funcall(sequence, rb_intern("[]"), 1, LONG2NUM(q->index)));
    if (q->index >= RARRAY_LEN(sequence))
        return pk_fail(PK_ERR_INDEX, "the index is beyond the end of the Ruby Array");
    return answer(q, RARRAY_AREF(sequence, q->index));
}

static pk_status ruby_set(void *data)
{
    const question *q = data;
    rb_funcall(q->loan->object, rb_intern("[]="), 2, LONG2NUM(q->index), argument(q, 0));
    return PK_OK;
}

static pk_status ruby_member(void *data)
{
    const question *q = data;
    VALUE object = q->loan->object, name = rb_utf8_str_new_cstr(q->name);
    VALUE found = rb_funcall(records(), rb_intern("find"), 2, object, name);
    if (!NIL_P(found))
        return answer(q, rb_ary_entry(found, 0));
    char message[256];
    snprintf(message, sizeof message, "this Ruby %.80s has no member '%.120s'",
             rb_obj_classname(object), q->name);
    return pk_fail(PK_ERR_NAME, message);
}

static VALUE make_list(void *out, const pk_value *items, size_t count)
{
    errors_check(pk_list(items, count, out));
    return Qnil;
}

static pk_status ruby_members(void *data)
{
    const question *q = data;
    VALUE names = rb_funcall(records(), rb_intern("names"), 1, q->loan->object), storage = 0;
    long count = RARRAY_LEN(names);
    VALUE *items = ALLOCV_N(VALUE, storage, count + 1);
    for (long i = 0; i < count; i++)
        items[i] = RARRAY_AREF(names, i);
    convert_all(q->loan->owner, items, (size_t)count, make_list, q->out);
    ALLOCV_END(storage);
    return PK_OK;
}

static pk_status ruby_call(void *data)
{
    const question *q = data;
    VALUE args = rb_ary_new_capa((long)q->count);
    for (size_t i = 0; i < q->count; i++)
        rb_ary_push(args, argument(q, i));
    return answer(q, rb_apply(q->loan->object, rb_intern("call"), args));
}

/* ---- The slots ---- */

static pk_status ask(pk_status (*function)(void *), question q)
{
    *q.out = pk_nil();
    return operation_call_ruby(function, &q);
}

static pk_status host_length(void *self, int64_t *out)
{
    pk_value length;
    pk_status status = ask(ruby_length, (question){self, &length});
    *out = length.as.i;
    return status;
}

static pk_status host_get(void *self, int64_t index, pk_value *out)
{
    return ask(ruby_get, (question){self, out, .index = index});
}

static pk_status host_set(void *self, int64_t index, pk_value item)
{
    return operation_call_ruby(ruby_set, &(question){self, .index = index, .args = &item});
}

static pk_status host_member(void *self, const char *name, pk_value *out)
{
    return ask(ruby_member, (question){self, out, .name = name});
}

static pk_status host_members(void *self, pk_value *out)
{
    return ask(ruby_members, (question){self, out});
}

static pk_status host_call(void *self, const pk_value *args, size_t count, pk_value *out)
{
    return ask(ruby_call, (question){self, out, .args = args, .count = count});
}

static pk_status host_memory(void *data, pk_memory *out)
{
    const pk_memory *memory = &((const loan *)data)->memory;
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
    /* With no write barrier, it is marked again at every collection. */
    static const rb_data_type_t root_type = {"polykern's loans", {.dmark = mark_loans}};
    rb_gc_register_mark_object(TypedData_Wrap_Struct(0, &root_type, &lent));
}

/* ---- Lending ---- */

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

/* polykern may write to the bytes, and does so while other threads run. */
static void lend_string(loan *self, const buffer *bytes)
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

pk_value host_lend(context *owner, VALUE object)
{
    const buffer *bytes = buffer_unwrap(object);
    unsigned abilities = bytes ? HAS_MEMORY : abilities_of(object);
    loan terms = {.object = object, .owner = owner, .held = Qnil};
    if (bytes)
        lend_string(&terms, bytes);
    else if (!RB_TYPE_P(object, T_ARRAY))
        terms.held = memory_view_open(object, &terms.memory);
    if (!NIL_P(terms.held))
        abilities |= HAS_MEMORY;
    loan *self = malloc(sizeof *self);
    if (!self)
        rb_memerror();
    *self = terms;
    context_retain(owner);
    join(&lent, self);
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
        const loan *self = pk_host_self(value, &all_ops[abilities]);
        if (self)
            return self->object;
    }
    return Qundef;
}
