/* sched.c: opens and closes the scheduler, and runs calls that belong on no stream. */
#include "schedule/sched.h"

#include "core/hooks.h"
#include "schedule/bad_index.h"
#include "schedule/fence.h"
#include "schedule/replay/replay.h"
#include "schedule/stream.h"
#include "schedule/trace/trace.h"
#include "schedule/wait.h"

#include <stdlib.h>

#define FIRST_EVICTION ((size_t)128 << 20)

pk_status sched_open(scheduler *s, pk_object *owner, backend *device, const options *settings,
                     const pk_hooks *hooks)
{
    *s = (scheduler){.owner = owner,
                     .backend = device,
                     .devices = {device},
                     .device_count = 1,
                     .options = settings,
                     .hooks = hooks,
                     .streams = calloc(1, sizeof *s->streams)};
    if (!s->streams || !lock_init(&s->lock)) {
        free(s->streams);
        s->streams = NULL;
        return error_no_memory();
    }
    device->spoiled = &s->spoiled;
    replay_suspend(s, false);
    return PK_OK;
}

pk_status sched_close(scheduler *s)
{
    sched_lock(s);
    s->closed = true;
    sched_notify(s);
    sched_unlock(s);
    /* A signal handler that closes the context during a build would wait here for its own
     * thread. */
    if (hooks_are_watched(s->hooks))
        return error_set(PK_ERR_INTERRUPTED, "the context was closed during one of its builds");
    void *token = hooks_before_wait(s->hooks);
    sched_await_waiting_threads(s);
    replay_stop_alarm(s);
    hooks_after_wait(s->hooks, token);

    sched_lock(s);
    pk_status status = wait_all_to_close(s);
    s->has_drained = status != PK_ERR_INTERRUPTED;
    sched_unlock(s);
    if (status == PK_ERR_INTERRUPTED)
        return status;
    token = hooks_before_wait(s->hooks);
    if (status != PK_OK)
        error_pause();
    pk_status saved = trace_close(s);
    if (status != PK_OK)
        error_resume();
    stream_close_all(s);
    replay_close(s);
    bad_index_close(s);
    hooks_after_wait(s->hooks, token);
    return status == PK_OK ? saved : status;
}

void sched_destroy(scheduler *s)
{
    if (!s->streams)
        return;
    lock_destroy(&s->lock);
    fence_free_lasting_partners(s);
    sched_resource_free(&s->shared_memory);
    free(s->streams);
    free(s->placement);
    free(s->fault);
    spoil_free(&s->spoiled);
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
    void *token = sched_begin_wait(s);
    pk_status status = s->backend->ops->call(s->backend, NULL, call);
    sched_end_wait(s, token);
    return sched_note_status(s, status);
}

pk_status sched_call_now(scheduler *s, backend_body *body, void *data)
{
    TRY(sched_lock_if_open(s));
    pk_status status;
    unsigned round = 0;
    do
        status = call_once(s, &(backend_call){body, data});
    while (sched_should_retry(s, &status, &round));
    sched_unlock(s);
    return status;
}

void sched_inherit(scheduler *s, sched_resource *resource, const sched_resource *from)
{
    history_inherit(resource, from, s->streams->finished);
}
