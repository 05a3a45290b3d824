/* reader.c: implements read(), which does not block the event loop.
 *
 * A read has two steps. It queues a copy of the array (a snapshot), in program order. Then another
 * thread waits for that copy and reads it. We start our own threads, because a few slow kernels
 * would fill libuv's pool and stall the program's file and DNS calls. */
#include "binding.h"

#include <string.h>

enum { MAX_THREADS = 16 };

typedef struct job {
    struct job *next;
    bool is_taken;
    pk_context *context;
    pk_value array;
    pk_memory to;
    napi_ref owner, destination;
    napi_deferred promise;
    pk_status status;
    char *message;
} job;

struct reader {
    napi_threadsafe_function settle;
    size_t unsettled; /* used only by the JavaScript thread */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    job *unfinished, **end; /* oldest first */
    size_t threads;
};

/* ---- Snapshots ---- */

static bool is_packed(const pk_memory *layout, pk_order order)
{
    int64_t stride = (int64_t)pk_type_size(layout->type);
    for (size_t i = 0; i < layout->rank; i++) {
        size_t d = order == PK_ORDER_F ? i : layout->rank - 1 - i;
        if (layout->shape[d] > 1 && layout->strides[d] != stride)
            return false;
        stride *= layout->shape[d];
    }
    return true;
}

/* Takes a boolean that allows blocking. Only a contiguous array can be copied without blocking. For
 * any other array, this returns undefined unless blocking is allowed. */
pk_status reader_snapshot(const call *c)
{
    pk_value copy;
    pk_memory layout = {.size = sizeof layout};
    bool may_wait = false;
    TRY_JS(napi_get_value_bool(c->b->env, c->args[0], &may_wait));
    TRY(pk_array_layout(c->self, &layout));
    pk_order order = is_packed(&layout, PK_ORDER_C) ? PK_ORDER_C : PK_ORDER_F;
    if (!may_wait && !is_packed(&layout, order))
        return PK_OK;
    TRY(pk_array_new(c->context, layout.type, layout.shape, layout.rank, order, &copy));
    pk_status status = pk_assign(copy, c->self);
    if (status == PK_OK)
        return convert_out(c->b, copy, c->out);
    pk_release(copy);
    return status;
}

/* ---- The threads ---- */

static job *first_untaken(const reader *r)
{
    job *j = r->unfinished;
    while (j && j->is_taken)
        j = j->next;
    return j;
}

static void remove_job(reader *r, const job *j)
{
    job **link = &r->unfinished;
    while (*link != j)
        link = &(*link)->next;
    if (!(*link = j->next))
        r->end = link;
}

static void *work(void *data)
{
    reader *r = data;
    pthread_mutex_lock(&r->lock);
    for (job *j; (j = first_untaken(r));) {
        j->is_taken = true;
        pthread_mutex_unlock(&r->lock);
        if ((j->status = pk_array_read(j->array, &j->to)) != PK_OK)
            j->message = strdup(pk_last_error());
        pk_release(j->array);
        pthread_mutex_lock(&r->lock);
        remove_job(r, j);
        napi_call_threadsafe_function(r->settle, j, napi_tsfn_nonblocking);
        pthread_cond_broadcast(&r->changed);
    }
    r->threads--;
    pthread_cond_broadcast(&r->changed);
    pthread_mutex_unlock(&r->lock);
    return NULL;
}

static pk_status enqueue(reader *r, job *j)
{
    pthread_t thread;
    pthread_mutex_lock(&r->lock);
    if (r->threads < MAX_THREADS && pthread_create(&thread, NULL, work, r) == 0) {
        pthread_detach(thread);
        r->threads++;
    }
    bool has_thread = r->threads > 0;
    if (has_thread) {
        *r->end = j;
        r->end = &j->next;
    }
    pthread_mutex_unlock(&r->lock);
    return has_thread ? PK_OK : errors_fail(PK_ERR_MEMORY, "no thread could be started");
}

static bool is_busy(const reader *r, const pk_context *context)
{
    const job *j = r->unfinished;
    while (j && j->context != context)
        j = j->next;
    return context ? j != NULL : r->threads > 0;
}

void reader_drain(reader *r, const pk_context *context)
{
    pthread_mutex_lock(&r->lock);
    while (is_busy(r, context))
        pthread_cond_wait(&r->changed, &r->lock);
    pthread_mutex_unlock(&r->lock);
}

/* ---- The promises ---- */

/* `env` is NULL during teardown, when nothing can be waiting for the promise. */
static void settle(napi_env env, napi_value unused, void *context, void *data)
{
    (void)unused;
    binding *b = context;
    job *j = data;
    napi_value result = NULL;
    if (env) {
        if (j->status == PK_OK && napi_get_undefined(env, &result) == napi_ok)
            napi_resolve_deferred(env, j->promise, result);
        else if (errors_create(b, j->status, j->message ? j->message : "", &result) == PK_OK)
            napi_reject_deferred(env, j->promise, result);
        napi_delete_reference(env, j->owner);
        napi_delete_reference(env, j->destination);
        if (--b->reader->unsettled == 0)
            napi_unref_threadsafe_function(env, b->reader->settle);
    }
    free(j->message);
    free(j);
}

static pk_status prepare(const call *c, job *j)
{
    TRY(value_destination(c, &j->to));
    TRY_JS(napi_create_reference(c->b->env, c->b->owner, 1, &j->owner));
    TRY_JS(napi_create_reference(c->b->env, c->args[0], 1, &j->destination));
    TRY_JS(napi_create_promise(c->b->env, &j->promise, c->out));
    return PK_OK;
}

/* Like value_read(), but returns a promise. Until that settles, nothing may write the array, and
 * user code must have no access to the typed array. */
pk_status reader_read(const call *c)
{
    job *j = malloc(sizeof *j);
    if (!j)
        return errors_no_memory();
    *j = (job){.context = c->context, .array = pk_retain(c->self)};
    pk_status status = prepare(c, j);
    if (status == PK_OK)
        status = enqueue(c->b->reader, j);
    if (status != PK_OK) {
        pk_release(j->array);
        napi_delete_reference(c->b->env, j->owner);
        napi_delete_reference(c->b->env, j->destination);
        free(j);
    } else if (c->b->reader->unsettled++ == 0) {
        napi_ref_threadsafe_function(c->b->env, c->b->reader->settle);
    }
    return status;
}

pk_status reader_open(binding *b)
{
    napi_value name = NULL;
    reader *r = b->reader = calloc(1, sizeof *r);
    if (!r)
        return errors_no_memory();
    pthread_mutex_init(&r->lock, NULL);
    pthread_cond_init(&r->changed, NULL);
    r->end = &r->unfinished;
    TRY_JS(napi_create_string_utf8(b->env, "polykern.read", NAPI_AUTO_LENGTH, &name));
    TRY_JS(napi_create_threadsafe_function(b->env, NULL, NULL, name, 0, 1, NULL, NULL, b, settle,
                                           &r->settle));
    TRY_JS(napi_unref_threadsafe_function(b->env, r->settle));
    return PK_OK;
}

void reader_free(reader *r)
{
    if (!r)
        return;
    pthread_cond_destroy(&r->changed);
    pthread_mutex_destroy(&r->lock);
    free(r);
}
