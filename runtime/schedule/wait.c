/* wait.c: makes the host wait for just the tasks that an access conflicts with. It waits with the
 * lock free, in slices short enough to notice Ctrl-C. */
#include "schedule/wait.h"

#include "core/hooks.h"
#include "core/os/clock.h"
#include "schedule/bad_index.h"
#include "schedule/devices/placement.h"
#include "schedule/fence.h"
#include "schedule/replay/replay.h"
#include "schedule/stream.h"
#include "schedule/trace/trace.h"

#include <unistd.h>

#define WAIT_SLICE (50 * MILLISECONDS)

/* A host that is too far ahead waits until only this many tasks are left on the stream. */
enum { BACKLOG_AFTER_PAUSE = 256, MAX_BACKLOG_IN_SERIES = 576 };

pk_status sched_raise_interrupt(scheduler *s)
{
    if (!s->has_drained && s->backend->ops->note_interrupt)
        s->backend->ops->note_interrupt(s->backend);
    return error_set(PK_ERR_INTERRUPTED, "interrupted");
}

pk_status wait_check_interrupt(scheduler *s)
{
    /* A plain unlock: a signal handler in the host may close this context, and closing would wait
     * for sched_end_wait(). */
    sched_unlock(s);
    bool interrupted = hooks_interrupted(s->hooks);
    sched_lock(s);
    return interrupted ? sched_raise_interrupt(s) : PK_OK;
}

static pk_status wait_once(scheduler *s, unsigned index, uint64_t task, uint64_t timeout_ns,
                           bool *done)
{
    marker *m = NULL;
    TRY(stream_marker(s, index, task, &m));
    m->users++;
    void *token = sched_begin_wait(s);
    pk_status status =
        s->backend->ops->event_wait(s->devices[m->device], m->event, timeout_ns, done);
    sched_end_wait(s, token);
    if (status == PK_OK && *done)
        stream_retire(s, index, m->task);
    stream_drop_marker(s, m);
    return status;
}

static pk_status wait_one_slice(scheduler *s, unsigned index, uint64_t task)
{
    bool done = false;
    TRY(wait_once(s, index, task, WAIT_SLICE, &done));
    return done ? PK_OK : wait_check_interrupt(s);
}

pk_status wait_briefly_for_all(scheduler *s, uint64_t timeout_ns, bool *done)
{
    *done = true;
    for (unsigned i = 0; *done && i < s->streams->count; i++) {
        uint64_t last = s->streams->streams[i].submitted;
        if (s->streams->finished[i] < last)
            TRY(sched_note_status(s, wait_once(s, i, last, timeout_ns, done)));
        TRY(sched_check_open(s));
    }
    return PK_OK;
}

static pk_status wait_for_each(scheduler *s, const task_set *needs, bool closing)
{
    for (uint32_t left = needs->streams; left;) {
        unsigned index = take_stream(&left);
        while (s->streams->finished[index] < needs->task[index]) {
            TRY(sched_check_fault(s));
            TRY(sched_note_status(s, wait_one_slice(s, index, needs->task[index])));
            if (!closing)
                TRY(sched_check_open(s));
        }
    }
    replay_note_progress(s);
    if (s->placement)
        placement_note_wait(s);
    return PK_OK;
}

static pk_status wait_for(scheduler *s, const task_set *needs, bool closing, host_activity why,
                          const sched_subject *subject)
{
    bool is_traced = false;
    for (uint32_t left = s->tracer ? needs->streams : 0; left && !is_traced;) {
        unsigned index = take_stream(&left);
        is_traced = s->streams->finished[index] < needs->task[index];
    }
    if (!is_traced)
        return wait_for_each(s, needs, closing);
    trace_interval interval = trace_begin(s, why, subject);
    pk_status status = wait_for_each(s, needs, closing);
    trace_end(s, &interval);
    return status;
}

static void collect(scheduler *s, sched_access access, task_set *needs)
{
    sched_assert_locked(s);
    task_set_clear(needs);
    history_collect(access, HAZARDS_REAL, s->streams->finished, needs);
}

pk_status sched_wait(scheduler *s, sched_access access)
{
    if (access.resource->is_shared)
        TRY(fence_bytes(s, access, FENCE_FOLLOW));
    task_set needs;
    collect(s, access, &needs);
    if (!needs.streams && !replay_conflicts(s, access))
        return PK_OK;
    TRY(sched_flush(s));
    collect(s, access, &needs);
    return wait_for(s, &needs, false, HOST_AWAITS_ARRAY, access.resource->subject);
}

pk_status sched_wait_for(scheduler *s, sched_ticket ticket)
{
    task_set needs = {.streams = 1U << ticket.stream};
    needs.task[ticket.stream] = ticket.task;
    return wait_for(s, &needs, false, HOST_AWAITS_BACKLOG, NULL);
}

bool sched_has_ended(const scheduler *s, sched_ticket ticket)
{
    return ticket.task <= s->streams->finished[ticket.stream];
}

step_status sched_wait_step(scheduler *s, sched_access access)
{
    assert(!access.resource->is_shared);
    return sched_is_ready(s, access, false) ? PK_OK : step_retry_after(sched_wait(s, access));
}

static pk_status wait_all(scheduler *s, bool closing)
{
    TRY(sched_check_fault(s));
    TRY(sched_flush(s));
    task_set needs = {0};
    for (unsigned i = 0; i < s->streams->count; i++) {
        needs.streams |= 1U << i;
        needs.task[i] = s->streams->streams[i].submitted;
    }
    TRY(wait_for(s, &needs, closing, HOST_AWAITS_ALL, NULL));
    if (!s->backend->ops->flush_output || s->flushed_launches == s->counters.launches)
        return PK_OK;
    s->flushed_launches = s->counters.launches;
    void *token = sched_begin_wait(s);
    s->backend->ops->flush_output(s->backend);
    sched_end_wait(s, token);
    return PK_OK;
}

pk_status sched_drain(scheduler *s)
{
    return wait_all(s, false);
}

pk_status sched_raise_unseen(scheduler *s)
{
    if (s->spoiled.unseen)
        TRY(spoil_raise_unseen(&s->spoiled, gettid() == getpid()));
    return bad_index_raise(s);
}

pk_status sched_wait_all(scheduler *s)
{
    TRY(sched_run_pending(s));
    TRY(sched_drain(s));
    return sched_raise_unseen(s);
}

pk_status wait_all_to_close(scheduler *s)
{
    if (s->faulted)
        return s->fault_was_seen ? PK_OK : sched_check_fault(s);
    TRY(wait_all(s, true));
    TRY(spoil_raise_unseen(&s->spoiled, true));
    return bad_index_raise(s);
}

pk_status sched_after_submit(scheduler *s)
{
    if (s->options->execution != EXECUTION_SYNC)
        return s->partners ? fence_wait_on_host(s) : PK_OK;
    TRY(sched_drain(s));
    TRY(spoil_raise_unseen(&s->spoiled, false));
    return bad_index_raise(s);
}

step_status sched_before_submit(scheduler *s)
{
    TRY(sched_check_fault(s));
    TRY(replay_set_up(s));
    stream_set *set = s->streams;
    if (!set->congested)
        return PK_OK;
    task_set needs = {.streams = set->congested};
    for (uint32_t left = needs.streams; left;) {
        unsigned index = take_stream(&left);
        needs.task[index] = set->streams[index].submitted - BACKLOG_AFTER_PAUSE;
    }
    TRY(wait_for(s, &needs, false, HOST_AWAITS_BACKLOG, NULL));
    set->congested &= ~needs.streams;
    return STEP_RETRY;
}

step_status sched_before_next_submit(scheduler *s)
{
    const stream_set *set = s->streams;
    for (uint32_t left = set->congested; left;) {
        unsigned index = take_stream(&left);
        if (set->streams[index].submitted - set->finished[index] >= MAX_BACKLOG_IN_SERIES)
            return sched_before_submit(s);
    }
    TRY(sched_check_fault(s));
    return replay_set_up(s);
}

bool sched_is_ready(scheduler *s, sched_access access, bool poll)
{
    if (replay_conflicts(s, access))
        return false;
    task_set needs;
    collect(s, access, &needs);
    for (uint32_t left = needs.streams; left;) {
        unsigned index = take_stream(&left);
        bool done = false;
        /* A failure here is left for the next submission or wait to report. */
        if (!poll || s->faulted || stream_poll(s, index, needs.task[index], &done) != PK_OK ||
            !done)
            return false;
    }
    return true;
}

void sched_catch_up(scheduler *s)
{
    const uint64_t *finished = s->streams->finished;
    for (unsigned i = 0; i < s->streams->count && !s->faulted; i++) {
        /* A binary search for the first task that has not ended. */
        for (uint64_t busy = s->streams->streams[i].submitted + 1; finished[i] + 1 < busy;) {
            uint64_t task = (finished[i] + busy) / 2;
            bool done = false;
            if (stream_poll(s, i, task, &done) != PK_OK)
                return; /* The next submission or wait reports that. */
            if (!done)
                busy = task;
        }
    }
}

bool sched_is_idle(scheduler *s)
{
    for (unsigned i = 0; i < s->streams->count; i++) {
        bool done = false;
        if (s->faulted || stream_poll(s, i, s->streams->streams[i].submitted, &done) != PK_OK ||
            !done)
            return false;
    }
    return true;
}

bool sched_forget_kernel(scheduler *s, sched_kernel *kernel)
{
    if (kernel->is_captured)
        return false;
    if (!kernel->listed) /* It was never launched, since a first launch is not held. */
        return true;
    if (s->faulted || sched_flush(s) != PK_OK)
        return false;
    for (unsigned i = 0; i < s->streams->count; i++) {
        bool done = false;
        if (stream_poll(s, i, kernel->last_launch[i], &done) != PK_OK || !done)
            return false;
    }
    replay_forget_kernel(s, kernel);
    sched_kernel **link = &s->kernels;
    while (*link != kernel)
        link = &(*link)->next;
    *link = kernel->next;
    kernel->listed = false;
    kernel->accepted_on = 0;
    return true;
}

byte_range sched_widen(scheduler *s, sched_access access, byte_range within)
{
    return history_widen(access, s->streams->finished, replay_widen(s, access, within));
}
