/* context.c: the Context class, and the closing of contexts at exit.
 *
 * Invariant: pk_close() invalidates the handle and may block. So it never runs while an operation
 * on the context is suspended, or inside the garbage collector. */
#include "binding.h"

#include <ruby/vm.h>

static context *open_contexts; /* every context that still has a handle */

context *context_retain(context *self)
{
    self->references++;
    return self;
}

void context_release(context *self)
{
    if (--self->references == 0 && !self->handle)
        free(self);
}

static void free_context(void *data)
{
    context_release(data);
}

static const rb_data_type_t context_type = {
    .wrap_struct_name = "Polykern::Context",
    .function = {.dfree = free_context},
    .flags = RUBY_TYPED_FREE_IMMEDIATELY | RUBY_TYPED_WB_PROTECTED,
};

static context *context_of(VALUE object)
{
    return rb_check_typeddata(object, &context_type);
}

static context *open_context_of(VALUE object)
{
    context *self = context_of(object);
    if (self->closed || !self->handle)
        errors_raise(PK_ERR_STATE, "the context is closed");
    return self;
}

/* ---- Closing ---- */

static pk_status run_synchronize(operation *op)
{
    return pk_synchronize(op->owner->handle);
}

/* Ignores PK_ERR_STATE: in a child of fork(), the queued work belongs to the parent. */
static pk_status run_wait(operation *op)
{
    pk_status status = run_synchronize(op);
    return status == PK_ERR_STATE ? PK_OK : status;
}

static pk_context *take_handle(context *self)
{
    context **link = &open_contexts;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    pk_context *handle = self->handle;
    self->handle = NULL;
    self->closed = true;
    return handle;
}

static pk_status run_close(operation *op)
{
    return pk_close(take_handle(op->owner));
}

/* The next three run when there is no caller to raise to. pk_finish() prints its own errors. */
static pk_status run_finish(operation *op)
{
    pk_finish(op->owner->handle);
    return PK_OK;
}

static pk_status run_discard(operation *op)
{
    pk_context *handle = take_handle(op->owner);
    pk_finish(handle);
    return pk_close(handle);
}

static VALUE run_and_warn(VALUE data)
{
    if (operation_try(DATA_OF(operation, data)) != PK_OK)
        rb_warn("polykern: %s", pk_last_error());
    return Qnil;
}

static VALUE release_context(VALUE data)
{
    context_release(DATA_OF(context, data));
    return Qnil;
}

static void run_on(context *self, pk_status (*run)(operation *))
{
    operation op = {.run = run, .owner = context_retain(self)};
    rb_ensure(run_and_warn, (VALUE)&op, release_context, (VALUE)self);
}

static context *first_to_close(void)
{
    context *self = open_contexts;
    while (self && (self->suspended || (!self->closed && self->references)))
        self = self->next;
    return self;
}

void context_sweep(void)
{
    for (context *self; (self = first_to_close());)
        run_on(self, run_discard);
}

static VALUE context_close(VALUE object)
{
    context *self = context_of(object);
    if (self->closed || !self->handle)
        return Qnil;
    self->closed = true;
    /* If operations are suspended, only wait for queued work; the last of them closes the context.
     * Waiting for them could deadlock, because one may belong to this thread. */
    operation op = {.run = self->suspended ? run_wait : run_close, .owner = self};
    pk_status status = operation_try(&op);
    VALUE failure = status == PK_OK ? Qnil : errors_last(status);
    host_clean_up();
    context_sweep();
    if (!NIL_P(failure))
        rb_exc_raise(failure);
    return Qnil;
}

static VALUE context_is_closed(VALUE object)
{
    return context_of(object)->closed ? Qtrue : Qfalse;
}

/* Other threads may change the list during a wait, so each round walks it again from the start. */
static VALUE finish_each(VALUE finished)
{
    for (size_t done = 0;; done++) {
        context *self = open_contexts;
        for (size_t i = 0; self && i < done; i++)
            self = self->next;
        if (!self)
            break;
        run_on(self, run_finish);
    }
    *DATA_OF(bool, finished) = true;
    return Qnil;
}

static VALUE stop_waiting_unless(VALUE finished)
{
    if (!*DATA_OF(bool, finished))
        operation_stop_waiting();
    return Qnil;
}

/* Waits for all queued work. It runs among the at_exit blocks, where Ctrl-C still works. It closes
 * nothing, because later blocks, finalizers and threads may still use their values. */
static void finish_all(VALUE unused)
{
    (void)unused;
    bool finished = false;
    rb_ensure(finish_each, (VALUE)&finished, stop_waiting_unless, (VALUE)&finished);
}

/* Runs after the Ruby VM has shut down. */
static void close_leftovers(ruby_vm_t *vm)
{
    (void)vm;
    while (open_contexts) {
        pk_status status = run_discard(&(operation){.owner = open_contexts});
        if (status != PK_OK && status != PK_ERR_INTERRUPTED)
            fprintf(stderr, "polykern: %s\n", pk_last_error());
    }
}

/* ---- Opening ---- */

static VALUE context_allocate(VALUE class)
{
    VALUE object = TypedData_Wrap_Struct(class, &context_type, NULL);
    context *self = calloc(1, sizeof *self);
    if (!self)
        rb_memerror();
    DATA_PTR(object) = context_retain(self);
    return object;
}

static pk_status run_open(operation *op)
{
    context *self = op->owner;
    pk_status status = pk_open(op->data, &operation_hooks, &self->handle);
    if (status != PK_OK)
        return status;
    self->next = open_contexts;
    open_contexts = self;
    return pk_options(self->handle, &op->result);
}

static VALUE open_with(void *data, const pk_value *settings, size_t count)
{
    VALUE storage = 0;
    const char **texts = ALLOCV_N(const char *, storage, count + 1);
    for (size_t i = 0; i < count; i++)
        texts[i] = pk_string_text(settings[i], NULL);
    texts[count] = NULL;
    VALUE options = operation_run(&(operation){.run = run_open, .owner = data, .data = texts});
    ALLOCV_END(storage);
    return options;
}

/* Takes "name=value" strings, and returns the resulting options. */
static VALUE context_start(int count, VALUE *settings, VALUE object)
{
    context *self = context_of(object);
    if (self->handle || self->closed)
        errors_raise(PK_ERR_STATE, "the context was opened already");
    for (int i = 0; i < count; i++)
        convert_text(settings[i], "an option");
    context_sweep();
    return convert_all(self, settings, (size_t)count, open_with, self);
}

/* ---- Methods ---- */

static pk_status run_eval(operation *op)
{
    return pk_eval(op->owner->handle, op->data, &op->result);
}

static VALUE context_eval(VALUE object, VALUE source)
{
    VALUE text = convert_text(source, "the source");
    operation op = {.run = run_eval, .owner = open_context_of(object), .data = RSTRING_PTR(text)};
    VALUE result = operation_run(&op);
    RB_GC_GUARD(text);
    return result;
}

static VALUE context_synchronize(VALUE object)
{
    return operation_run(&(operation){.run = run_synchronize, .owner = open_context_of(object)});
}

static pk_status run_stats(operation *op)
{
    return pk_stats(op->owner->handle, &op->result);
}

static VALUE context_counters(VALUE object)
{
    return operation_run(&(operation){.run = run_stats, .owner = open_context_of(object)});
}

void context_init(VALUE module)
{
    VALUE class = rb_define_class_under(module, "Context", rb_cObject);
    rb_define_alloc_func(class, context_allocate);
    rb_define_private_method(class, "start", context_start, -1);
    rb_define_private_method(class, "counters", context_counters, 0);
    rb_define_method(class, "eval", context_eval, 1);
    rb_define_method(class, "synchronize", context_synchronize, 0);
    rb_define_method(class, "close", context_close, 0);
    rb_define_method(class, "closed?", context_is_closed, 0);
    rb_set_end_proc(finish_all, Qnil);
    ruby_vm_at_exit(close_leftovers);
}
