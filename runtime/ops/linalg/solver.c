/* solver.c: schedules the routines of routines.c.
 *
 * On the CPU a routine is an ordinary call. cuSOLVER may wait for its stream, and computes on the
 * host too, so it must not run under the context's lock. It has a stream of its own instead. One
 * empty task makes that stream wait for the arrays, and a second makes their later users wait for
 * the stream. Between the two the arrays are pinned. Neither task is held for replay. */
#include "ops/linalg/routines.h"

#include "array/launch.h"

#include <stdlib.h>

struct solver_state {
    pthread_mutex_t mutex; /* guards the handles; taken only with the context's lock free */
    backend_queue *stream;
    void *handles[HANDLES];
};

typedef struct {
    op_call *c;
    const solver_job *job;
    int64_t count;
    scheduler *scheduler;
    solver_state *state; /* NULL on the CPU */
    routine_call call;
    pk_value arrays[ARRAY_PARAMETERS];
    array_use uses[ARRAY_PARAMETERS];
    size_t use_count;
    backend_fence direction;
    pk_status outcome;
} solver_task;

static int64_t count_matrices(const solver_job *job)
{
    const array *a = value_array(job->a);
    return a && a->element_count ? (int64_t)a->element_count / job->m / job->n : 0;
}

bool solver_is_batched(const op_call *c, const solver_job *job)
{
    return !c->ops->kernels->device.is_host_memory && routine_is_batched(job, count_matrices(job));
}

/* ---- Opening and closing ---- */

static pk_status find_state(ops *o, solver_state **out)
{
    if (!atomic_load(&o->solver)) {
        solver_state *state = calloc(1, sizeof *state), *none = NULL;
        if (!state)
            return error_no_memory();
        state->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        if (!atomic_compare_exchange_strong(&o->solver, &none, state))
            free(state);
    }
    *out = atomic_load(&o->solver);
    return PK_OK;
}

static pk_status prepare(void *data, void *stream)
{
    (void)stream;
    solver_task *t = data;
    solver_state *state = t->state;
    backend *device = t->scheduler->backend;
    if (!state)
        return routine_prepare(t->job, t->count, NULL, &t->call);
    pthread_mutex_lock(&state->mutex);
    pk_status status = state->stream ? PK_OK : device->ops->queue_create(device, &state->stream);
    if (status == PK_OK)
        status = routine_open_handles(state->handles, state->stream);
    if (status == PK_OK)
        status = routine_prepare(t->job, t->count, state->handles, &t->call);
    pthread_mutex_unlock(&state->mutex);
    return status;
}

static pk_status close_handles(void *handles, void *stream)
{
    (void)stream;
    routine_close_handles((void **)handles);
    return PK_OK;
}

void solver_close(ops *o)
{
    solver_state *state = atomic_load(&o->solver);
    backend *device = o->kernels->scheduler->backend;
    if (!state || !state->stream)
        return;
    device->ops->call(device, NULL, &(backend_call){close_handles, (void *)state->handles});
    device->ops->queue_destroy(device, state->stream);
    state->stream = NULL;
}

void solver_destroy(ops *o)
{
    free(atomic_load(&o->solver));
}

/* ---- Running ---- */

static pk_status queue(solver_task *t, backend_call call)
{
    return array_call(t->c->ops->arrays, &(array_call_request){call, t->uses, t->use_count}, NULL);
}

static pk_status run_on_cpu(void *call, void *stream)
{
    (void)stream;
    return routine_run(call);
}

static pk_status fence(void *data, void *stream)
{
    const solver_task *t = data;
    backend *device = t->scheduler->backend;
    return device->ops->fence(device, stream, t->state->stream, t->direction);
}

/* This also stores the arrays' addresses among the arguments. */
static pk_status queue_fence(solver_task *t, backend_fence direction)
{
    t->direction = direction;
    return queue(t, (backend_call){fence, t, sizeof *t});
}

/* A routine that works in place cannot be tried again, so sched_call_now() sees no failure. */
static pk_status run_on_gpu(void *data, void *stream)
{
    (void)stream;
    solver_task *t = data;
    pthread_mutex_lock(&t->state->mutex);
    t->outcome = routine_run(&t->call);
    pthread_mutex_unlock(&t->state->mutex);
    return PK_OK;
}

static pk_status synchronize(void *data, void *stream)
{
    (void)stream;
    backend *device = data;
    return device->ops->synchronize(device);
}

static pk_status fill_table(solver_task *t, routine_parameter table, routine_parameter matrices)
{
    int64_t first = (int64_t)t->call.arguments[matrices], step = (int64_t)t->call.strides[matrices];
    if (t->arrays[table].tag != PK_NIL)
        call_store(
            t->c, t->arrays[table],
            CALL(t->c, arange, pk_int(first), pk_int(first + t->count * step), pk_int(step)));
    return t->c->status;
}

static pk_status run_pinned(void *data)
{
    solver_task *t = data;
    TRY(queue_fence(t, FENCE_LEAD));
    if (routine_takes(&t->call, A_TABLE)) {
        TRY(fill_table(t, A_TABLE, A));
        TRY(fill_table(t, B_TABLE, B));
        TRY(queue_fence(t, FENCE_LEAD));
    }
    TRY(sched_call_now(t->scheduler, run_on_gpu, t));
    pk_status status = queue_fence(t, FENCE_FOLLOW);
    if (status != PK_OK) /* The arrays' memory is about to be reused. */
        sched_call_now(t->scheduler, synchronize, t->scheduler->backend);
    return status == PK_OK ? t->outcome : status;
}

static void add_arrays(solver_task *t)
{
    int64_t work_bytes = (int64_t)t->call.work_bytes;
    for (routine_parameter p = A_TABLE; p <= B_TABLE; p++) {
        if (routine_takes(&t->call, p))
            t->arrays[p] = call_new_array(t->c, PK_TYPE_INT64, &t->count, 1);
    }
    if (work_bytes)
        t->arrays[WORK] = call_new_array(t->c, PK_TYPE_UINT8, &work_bytes, 1);
    for (routine_parameter p = A; p <= WORK; p++) {
        array *a = value_array(t->arrays[p]);
        if (a)
            t->uses[t->use_count++] =
                (array_use){a, true, &t->call.arguments[p], .overwrites = p == WORK};
        if (a && p <= INFO)
            t->call.strides[p] = a->element_count / (size_t)t->count * a->element_size;
    }
}

pk_value solver_run(op_call *c, const solver_job *job)
{
    if (!call_ok(c))
        return pk_nil();
    const array *a = value_array(job->a);
    pk_value info = call_new_array(c, PK_TYPE_INT32, a->shape, a->rank - 2);
    solver_task t = {
        c, job, count_matrices(job), c->ops->kernels->scheduler,
        .arrays = {[A] = job->a, job->b, job->pivots, job->values, job->u, job->v, info}};
    if (!t.count || (job->routine == SOLVER_GETRS && !job->k))
        return info;
    int64_t widest = job->k > job->n ? job->k : job->n;
    if (widest > INT32_MAX / job->m || t.count > INT32_MAX)
        return call_fail(
            c, PK_ERR_VALUE,
            "the libraries take fewer than 2^31 matrices, of fewer than 2^31 elements each");
    if (!c->ops->kernels->device.is_host_memory)
        (void)ATTEMPT(c, find_state(c->ops, &t.state));
    if (ATTEMPT(c, sched_call_now(t.scheduler, prepare, &t)))
        add_arrays(&t);
    (void)ATTEMPT(c, t.state
                         ? array_while_pinned(c->ops->arrays, t.uses, t.use_count, run_pinned, &t)
                         : queue(&t, (backend_call){run_on_cpu, &t.call, sizeof t.call}));
    return info;
}
