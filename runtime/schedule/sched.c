/* sched.c: the scheduler's life, and the context's one lock.
 *
 * Invariant: the lock is never held during a wait for the device or a call into
 * the host, so a finalizer on any thread can always take it. */
#include "schedule/sched.h"

#include "core/hooks.h"
#include "core/os/clock.h"
#include "core/os/thread.h"
#include "schedule/replay/replay.h"
#include "schedule/stream.h"
#include "schedule/trace/trace.h"
#include "schedule/wait.h"

#include <stdlib.h>

#define CHANGE_SLICE (50 * MILLISECONDS)
#define FIRST_EVICTION ((size_t)128 << 20)

static pthread_once_t fork_once = PTHREAD_ONCE_INIT;
static int fork_handler_error;
/* Changed only in a new child, while it has one thread. */
static unsigned fork_generation;

static void count_fork(void)
{
    fork_generation++;
}

static void watch_forks(void)
{
    fork_handler_error = pthread_atfork(NULL, NULL, count_fork);
}

pk_status sched_open(scheduler *s, pk_object *owner, backend *device, const options *settings,
                     const pk_hooks *hooks)
{
    pthread_once(&fork_once, watch_forks);
    stream_set *streams = fork_handler_error ? NULL : calloc(1, sizeof *streams);
    if (!streams)
        return error_no_memory();
    *s = (scheduler){.owner = owner,
                     .backend = device,
                     .devices = {device},
                     .device_count = 1,
                     .options = settings,
                     .hooks = hooks,
                     .fork_generation = fork_generation,
                     .streams = streams};
    device->spoiled = &s->spoiled;
    replay_suspend(s, false);
    pthread_mutex_init(&s->lock, NULL);
    thread_condition_init(&s->changed);
    return PK_OK;
}

static void wait_until_none_away(scheduler *s)
{
    void *token = hooks_before_wait(s->hooks);
    pthread_mutex_lock(&s->lock);
    while (s->away)
        pthread_cond_wait(&s->changed, &s->lock);
    pthread_mutex_unlock(&s->lock);
    replay_stop_alarm(s);
    hooks_after_wait(s->hooks, token);
}

pk_status sched_close(scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    s->closed = true;
    sched_announce(s);
    pthread_mutex_unlock(&s->lock);
    /* A signal handler that runs during a build would wait here for itself. */
    if (hooks_are_watched(s->hooks))
        return error_set(PK_ERR_INTERRUPTED, "the context was closed during one of its builds");
    wait_until_none_away(s);

    pthread_mutex_lock(&s->lock);
    pk_status status = wait_all_to_close(s);
    s->has_drained = status != PK_ERR_INTERRUPTED;
    pthread_mutex_unlock(&s->lock);
    if (status == PK_ERR_INTERRUPTED)
        return status;
    void *token = hooks_before_wait(s->hooks);
    if (status != PK_OK)
        error_pause();
    pk_status saved = trace_close(s);
    if (status != PK_OK)
        error_resume();
    stream_close_all(s);
    replay_close(s);
    hooks_after_wait(s->hooks, token);
    return status == PK_OK ? saved : status;
}

void sched_destroy(scheduler *s)
{
    if (!s->streams)
        return;
    pthread_cond_destroy(&s->changed);
    pthread_mutex_destroy(&s->lock);
    sched_resource_free(&s->shared_memory);
    free(s->streams);
    free(s->placement);
    free(s->fault);
    spoil_free(&s->spoiled);
}

bool sched_is_inherited(const scheduler *s)
{
    return s->fork_generation != fork_generation;
}

pk_status sched_check_open(const scheduler *s)
{
    return s->closed ? error_set(PK_ERR_STATE, "the context is closed") : PK_OK;
}

pk_status sched_enter(scheduler *s)
{
    if (sched_is_inherited(s))
        return error_set(PK_ERR_STATE,
                         "this context was opened before fork(), and cannot be used in the child; "
                         "fork before the first use, or spawn a new process");
    pthread_mutex_lock(&s->lock);
    if (!s->closed)
        return PK_OK;
    pk_status status = sched_check_open(s);
    pthread_mutex_unlock(&s->lock);
    return status;
}

void sched_enter_to_release(scheduler *s)
{
    pthread_mutex_lock(&s->lock);
}

void sched_leave(scheduler *s)
{
    pthread_mutex_unlock(&s->lock);
}

void sched_step_out_silently(scheduler *s)
{
    s->away++;
    s->unlocks++;
    pthread_mutex_unlock(&s->lock);
}

void sched_step_in_silently(scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    if (--s->away == 0 && s->closed)
        pthread_cond_broadcast(&s->changed);
}

void *sched_step_out(scheduler *s)
{
    sched_step_out_silently(s);
    return hooks_before_wait(s->hooks);
}

void sched_step_in(scheduler *s, void *token)
{
    hooks_after_wait(s->hooks, token);
    sched_step_in_silently(s);
}

bool sched_should_retry(scheduler *s, pk_status *status, unsigned *round)
{
    const backend_info *device = &s->backend->info;
    size_t bytes = FIRST_EVICTION << *round;
    /* On the CPU, an evicted array would need the very memory that has run out. */
    if (*status != PK_ERR_MEMORY || s->closed || device->is_host_memory ||
        (*round && bytes / 2 > device->memory_bytes))
        return false;
    ++*round;
    bool has_freed = false;
    pk_status freeing = s->free_memory(s->memory_owner, bytes, &has_freed);
    if (freeing != PK_OK)
        *status = freeing;
    return freeing == PK_OK && has_freed;
}

static pk_status call_once(scheduler *s, const backend_call *call)
{
    TRY(sched_check_fault(s));
    void *token = sched_step_out(s);
    pk_status status = s->backend->ops->call(s->backend, NULL, call);
    sched_step_in(s, token);
    return sched_note_status(s, status);
}

pk_status sched_call_now(scheduler *s, backend_body *body, void *data)
{
    TRY(sched_enter(s));
    pk_status status;
    unsigned round = 0;
    do
        status = call_once(s, &(backend_call){body, data});
    while (sched_should_retry(s, &status, &round));
    sched_leave(s);
    return status;
}

void sched_inherit(scheduler *s, sched_resource *resource, const sched_resource *from)
{
    history_inherit(resource, from, s->streams->finished);
}

void sched_announce(scheduler *s)
{
    s->announcements++;
    pthread_cond_broadcast(&s->changed);
}

pk_status sched_await_change(scheduler *s)
{
    TRY(sched_check_open(s));
    uint64_t seen = s->announcements;
    struct timespec deadline = clock_timespec(clock_now_ns() + CHANGE_SLICE);
    void *token = sched_step_out(s);
    pthread_mutex_lock(&s->lock);
    bool timed_out =
        s->announcements == seen && pthread_cond_timedwait(&s->changed, &s->lock, &deadline) != 0;
    pthread_mutex_unlock(&s->lock);
    sched_step_in(s, token);
    if (timed_out)
        TRY(wait_check_interrupt(s));
    return sched_check_open(s);
}
