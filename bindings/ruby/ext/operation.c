/* operation.c: runs each call into polykern as a coroutine, on a stack of its own.
 *
 * Ruby can release the GVL only around a function call, and it raises by longjmp. So a hook or
 * callback cannot do either directly. It suspends the coroutine and leaves a request. The Ruby
 * thread, back on its own stack, then resumes polykern without the GVL, or runs Ruby code.
 *
 * A call that neither waits nor calls back keeps the GVL, and costs two stack switches. The
 * coroutine also gives compilers a full-size stack, which a Fiber does not have.
 *
 * Invariant: Ruby never runs on a coroutine's stack, and every coroutine runs to completion. */
#include "binding.h"
#include "stack.h"

#include <ruby/thread.h>

typedef enum { WANTS_NOTHING, WANTS_UNLOCK, WANTS_RUBY, FINISHED } request;

typedef struct coroutine {
    stack_point polykern, ruby;
    operation *op;
    request request;
    pk_status (*function)(void *); /* `function` and `data` are for WANTS_RUBY */
    void *data;
    pk_status status; /* of `function`; when FINISHED, of the operation */
    bool unwinding;   /* an exception, throw or kill waits for the operation to finish */
    struct coroutine *next_idle;
} coroutine;

static coroutine *idle;
static bool stopped_waiting;

/* NULL whenever Ruby code runs, so a callback may switch Fibers. */
static _Thread_local coroutine *running;

/* ---- On polykern's stack ---- */

static void suspend(coroutine *self, request wanted)
{
    self->request = wanted;
    stack_switch(&self->polykern, self->ruby);
}

static void run_operations(void)
{
    for (coroutine *self = running;;) {
        self->status = self->op->run(self->op);
        self->request = FINISHED;
        stack_switch(&self->polykern, self->ruby);
    }
}

pk_status operation_call_ruby(pk_status (*function)(void *), void *data)
{
    coroutine *self = running;
    if (!self)
        return pk_fail(PK_ERR_STATE,
                       "Ruby can be called only from the thread that called polykern");
    if (!self->unwinding) {
        self->function = function;
        self->data = data;
        suspend(self, WANTS_RUBY);
    }
    return self->unwinding ? pk_fail(PK_ERR_HOST, "Ruby raised an exception") : self->status;
}

/* ---- On Ruby's stack ---- */

static void *resume(void *data)
{
    coroutine *self = data;
    running = self;
    stack_switch(&self->ruby, self->polykern);
    running = NULL;
    return self;
}

static VALUE serve_requests(VALUE data)
{
    coroutine *self = DATA_OF(coroutine, data);
    while (self->request != FINISHED) {
        if (self->request == WANTS_UNLOCK) {
            /* This refuses to run while an interrupt is pending. It needs no unblocking function,
             * because a wait in polykern returns every 50 ms. */
            if (!rb_thread_call_without_gvl2(resume, self, NULL, NULL))
                rb_thread_check_ints();
            continue;
        }
        if (self->request == WANTS_RUBY && !self->unwinding)
            self->status = self->function(self->data);
        resume(self);
    }
    return Qnil;
}

static pk_status recycle(coroutine *self)
{
    self->next_idle = idle;
    idle = self;
    return self->status;
}

/* The `ensure` of serve_requests(). If an exception is leaving serve_requests(), this first runs
 * the coroutine to completion. */
static VALUE finish_operation(VALUE data)
{
    coroutine *self = DATA_OF(coroutine, data);
    if (self->request != FINISHED) {
        self->unwinding = true;
        return rb_ensure(serve_requests, data, finish_operation, data);
    }
    context *owner = self->op->owner;
    owner->suspended--;
    if (!self->unwinding)
        return Qnil;
    pk_release(self->op->result);
    recycle(self);
    host_clean_up();
    if (owner->closed)
        context_sweep();
    return Qnil;
}

static coroutine *take_coroutine(void)
{
    coroutine *self = idle;
    if (self) {
        idle = self->next_idle;
        return self;
    }
    self = ZALLOC(coroutine);
    self->polykern = stack_new(run_operations);
    if (self->polykern)
        return self;
    xfree(self);
    errors_raise(PK_ERR_MEMORY, "there is no memory for a stack");
}

pk_status operation_try(operation *op)
{
    coroutine *self = take_coroutine();
    self->op = op;
    self->unwinding = false;
    resume(self);
    if (self->request != FINISHED) {
        op->owner->suspended++;
        rb_ensure(serve_requests, (VALUE)self, finish_operation, (VALUE)self);
    }
    return recycle(self);
}

/* If the context was closed during operations, the last one to finish calls pk_close(). */
static VALUE finish_on_closed(operation *op, pk_status status)
{
    VALUE outcome = status == PK_OK ? convert_out(op->owner, op->result) : errors_last(status);
    context_sweep();
    if (status != PK_OK)
        rb_exc_raise(outcome);
    return outcome;
}

VALUE operation_run(operation *op)
{
    context *owner = op->owner;
    if (owner->closed && owner->handle)
        errors_raise(PK_ERR_STATE, "the context is closed");
    pk_status status = operation_try(op);
    if (owner->closed)
        return finish_on_closed(op, status);
    errors_check(status);
    return convert_out(owner, op->result);
}

/* ---- Hooks. Outside an operation, as in a finalizer, they do not call Ruby. ---- */

static void *before_wait(void *user)
{
    (void)user;
    coroutine *self = running;
    if (self)
        suspend(self, WANTS_UNLOCK);
    return self;
}

static void after_wait(void *user, void *token)
{
    (void)user;
    if (token)
        suspend(token, WANTS_NOTHING);
}

static pk_status check_interrupts(void *unused)
{
    (void)unused;
    rb_thread_check_ints();
    return PK_OK;
}

void operation_stop_waiting(void)
{
    stopped_waiting = true;
}

static bool interrupted(void *user)
{
    return running ? operation_call_ruby(check_interrupts, user) != PK_OK : stopped_waiting;
}

static pk_status collect_garbage(void *unused)
{
    (void)unused;
    rb_funcall(rb_mGC, rb_intern("start"), 0);
    context_sweep();
    return PK_OK;
}

static void collect(void *user)
{
    if (running)
        operation_call_ruby(collect_garbage, user);
}

typedef struct {
    const char *text;
    size_t length;
} output;

static pk_status write_output(void *data)
{
    const output *line = data;
    rb_io_write(rb_stdout, rb_utf8_str_new(line->text, (long)line->length));
    return PK_OK;
}

static pk_status print(void *user, const char *text, size_t length)
{
    (void)user;
    return operation_call_ruby(write_output, &(output){text, length});
}

const pk_hooks operation_hooks = {
    .size = sizeof(pk_hooks),
    .before_wait = before_wait,
    .after_wait = after_wait,
    .interrupted = interrupted,
    .collect = collect,
    .print = print,
};
