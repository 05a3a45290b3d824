/* queue.c: runs queued work in order.
 *
 * A launch that fails spoils only its own outputs, so the queue carries on. */
#include "backend/cpu/queue.h"

#include "core/error.h"
#include "core/os/clock.h"
#include "core/os/thread.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PENDING = 1 << 15 }; /* more than the scheduler ever queues, even in graphs */
#define FOREVER UINT64_MAX
/* How long an idle queue polls before it sleeps, so that small launches avoid a wake-up each. */
#define POLL_TIME (20 * MICROSECONDS)

struct cpu_queue {
    cpu_queue *next;
    queue_set *set;
    pthread_t thread;
    pthread_cond_t work, progress;
    queue_work *first, *last;
    _Atomic u64 submitted;
    u64 completed;
    u64 first_awaited; /* the lowest `completed` that any thread is waiting for */
    bool in_use, closing;
};

/* Returns false if the deadline passes first. Call it with the lock held. */
static bool wait_for(queue_mark mark, u64 deadline)
{
    cpu_queue *q = mark.queue;
    struct timespec until = clock_timespec(deadline);
    while (q && q->completed < mark.count) {
        if (deadline != FOREVER && clock_now_ns() >= deadline)
            return false;
        if (mark.count < q->first_awaited)
            q->first_awaited = mark.count;
        if (deadline == FOREVER)
            pthread_cond_wait(&q->progress, &q->set->lock);
        else
            pthread_cond_timedwait(&q->progress, &q->set->lock, &until);
    }
    return true;
}

static void run_call(const queue_set *set, queue_work *work)
{
    task_outcome *outcome = &work->call.outcome;
    outcome->map = set->device->spoiled;
    bool has_failed =
        outcome_begin(outcome, false) && work->call.body(work->payload, NULL) != PK_OK;
    outcome_end(outcome, has_failed, pk_last_error(), true, (byte_range){0});
}

static void run_launch(queue_set *set, grid_run *run, block_scratch *scratch)
{
    run->is_strict = set->options->check == CHECK_STRICT;
    run->heap = &set->heap;
    run->interrupts.started_ns = clock_now_ns();
    run->outcome.map = set->device->spoiled;
    if (outcome_begin(&run->outcome, true))
        thread_pool_run(&set->pool, run, scratch);
    bool spoils = run->has_failed || run->outcome.inherited;
    outcome_end(&run->outcome, run->has_failed, run->failure,
                spoils && bounds_may_write_elsewhere(run),
                spoils ? heap_addresses(run->heap) : (byte_range){0});
    if (run->has_failed && interrupt_is_due(&run->interrupts))
        interrupt_cancel_the_rest(&run->interrupts);
}

static void perform(queue_set *set, queue_work *work, block_scratch *scratch)
{
    switch (work->kind) {
    case WORK_COPY:
        memcpy(work->bytes.to, work->bytes.from, work->bytes.size);
        spoil_copy(set->device->spoiled, (uintptr_t)work->bytes.to, (uintptr_t)work->bytes.from,
                   work->bytes.size);
        break;
    case WORK_ZERO:
        memset(work->bytes.to, 0, work->bytes.size);
        spoil_clear(set->device->spoiled, range_at((uintptr_t)work->bytes.to, work->bytes.size));
        break;
    case WORK_LAUNCH:
        run_launch(set, &work->launch, scratch);
        break;
    case WORK_CALL:
        run_call(set, work);
        break;
    case WORK_START:
        work->watch->started = clock_now_ns();
        break;
    case WORK_STOP:
        work->watch->elapsed = (clock_now_ns() - work->watch->started) | 1;
        break;
    case WORK_WAIT:
        pthread_mutex_lock(&set->lock);
        wait_for(work->awaited, FOREVER);
        pthread_mutex_unlock(&set->lock);
        break;
    }
}

/* Waits for the next item. Returns NULL when the queue is closed and empty. Call it with the lock
 * held. */
static queue_work *take_work(cpu_queue *q)
{
    if (!q->first) {
        u64 seen = q->submitted, until = clock_now_ns() + POLL_TIME;
        pthread_mutex_unlock(&q->set->lock);
        while (q->submitted == seen && clock_now_ns() < until)
            sched_yield();
        pthread_mutex_lock(&q->set->lock);
    }
    while (!q->first && !q->closing)
        pthread_cond_wait(&q->work, &q->set->lock);
    queue_work *work = q->first;
    if (work)
        q->first = work->next;
    return work;
}

static void *run_queue(void *data)
{
    cpu_queue *q = data;
    queue_set *set = q->set;
    block_scratch scratch = {0};
    pthread_setname_np(pthread_self(), "polykern-queue");
    pthread_mutex_lock(&set->lock);
    for (queue_work *work; (work = take_work(q));) {
        pthread_mutex_unlock(&set->lock);
        perform(set, work, &scratch);
        work_free(work);
        pthread_mutex_lock(&set->lock);
        if (++q->completed >= q->first_awaited) {
            q->first_awaited = FOREVER;
            pthread_cond_broadcast(&q->progress);
        }
    }
    pthread_mutex_unlock(&set->lock);
    block_scratch_free(&scratch);
    return NULL;
}

/* Reuses a closed queue, or allocates one. Call it with the lock held. */
static cpu_queue *unused_queue(queue_set *set)
{
    cpu_queue *q = set->queues;
    while (q && q->in_use)
        q = q->next;
    if (q || !(q = malloc(sizeof *q)))
        return q;
    *q = (cpu_queue){.next = set->queues,
                     .set = set,
                     .work = PTHREAD_COND_INITIALIZER,
                     .first_awaited = FOREVER};
    thread_condition_init(&q->progress);
    return set->queues = q;
}

pk_status queue_open(queue_set *set, cpu_queue **out)
{
    pthread_mutex_lock(&set->lock);
    cpu_queue *q = unused_queue(set);
    int error = q ? thread_start(&q->thread, run_queue, q) : ENOMEM;
    if (!error)
        q->in_use = true;
    pthread_mutex_unlock(&set->lock);
    *out = error ? NULL : q;
    if (error)
        return error_set(PK_ERR_MEMORY, "cannot start a thread for a queue: %s", strerror(error));
    return PK_OK;
}

void queue_close(cpu_queue *q)
{
    pthread_mutex_lock(&q->set->lock);
    q->closing = true;
    pthread_cond_signal(&q->work);
    pthread_mutex_unlock(&q->set->lock);
    pthread_join(q->thread, NULL);
    pthread_mutex_lock(&q->set->lock);
    q->in_use = q->closing = false;
    pthread_mutex_unlock(&q->set->lock);
}

pk_status queue_submit(cpu_queue *q, queue_work *work)
{
    pthread_mutex_lock(&q->set->lock);
    if (q->submitted - q->completed >= MAX_PENDING)
        wait_for((queue_mark){q, q->completed + MAX_PENDING / 16}, FOREVER);
    *(q->first ? &q->last->next : &q->first) = work;
    for (; work; work = work->next) {
        if (work->kind == WORK_LAUNCH)
            work->launch.interrupts =
                (interrupt_watch){&q->set->interrupts, q->set->interrupts.epoch};
        q->last = work;
        q->submitted++;
    }
    pthread_cond_signal(&q->work);
    pthread_mutex_unlock(&q->set->lock);
    return PK_OK;
}

pk_status queue_record(cpu_queue *q, queue_mark *out)
{
    pthread_mutex_lock(&q->set->lock);
    *out = (queue_mark){q, q->submitted};
    pthread_mutex_unlock(&q->set->lock);
    return PK_OK;
}

queue_mark queue_read_mark(queue_set *set, const queue_mark *mark)
{
    pthread_mutex_lock(&set->lock);
    queue_mark copy = *mark;
    pthread_mutex_unlock(&set->lock);
    return copy;
}

pk_status queue_await(queue_set *set, const queue_mark *mark, u64 timeout_ns, bool *reached)
{
    u64 deadline = timeout_ns > INT64_MAX ? FOREVER : timeout_ns ? clock_now_ns() + timeout_ns : 0;
    pthread_mutex_lock(&set->lock);
    *reached = wait_for(*mark, deadline);
    pthread_mutex_unlock(&set->lock);
    return PK_OK;
}

void queue_set_init(queue_set *set, const backend *device, const options *settings)
{
    *set = (queue_set){.lock = PTHREAD_MUTEX_INITIALIZER, .device = device, .options = settings};
    set->heap = HEAP_EMPTY;
    thread_pool_init(&set->pool);
}

void queue_set_destroy(queue_set *set)
{
    thread_pool_destroy(&set->pool);
    heap_destroy(&set->heap);
    for (cpu_queue *q = set->queues, *next; q; q = next) {
        next = q->next;
        pthread_cond_destroy(&q->work);
        pthread_cond_destroy(&q->progress);
        free(q);
    }
    pthread_mutex_destroy(&set->lock);
}
