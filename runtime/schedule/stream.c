/* stream.c: tracks the progress of streams through events, and picks a stream for a task.
 *
 * Invariant: a stream's markers are in task order, and none of them is known to have finished. */
#include "schedule/stream.h"

#include "core/os/clock.h"

#include <stdlib.h>

/* Up to this many, a new stream is cheaper than asking which ones are idle. */
enum { FREELY_CREATED_STREAMS = 8 };
#define IDLE_SEARCH_INTERVAL (100 * MICROSECONDS)

/* ---- Markers ---- */

pk_status stream_reserve_marker(scheduler *s, unsigned device)
{
    if (s->streams->spare[device])
        return PK_OK;
    marker *m = malloc(sizeof *m);
    if (!m)
        return error_no_memory();
    *m = (marker){.device = device};
    pk_status status = s->backend->ops->event_create(s->devices[device], &m->event);
    if (status == PK_OK)
        s->streams->spare[device] = m;
    else
        free(m);
    return status;
}

void stream_drop_marker(scheduler *s, marker *m)
{
    if (--m->users)
        return;
    m->newer = s->streams->spare[m->device];
    s->streams->spare[m->device] = m;
}

pk_status stream_mark_tail(scheduler *s, stream *st, backend_queue *queue)
{
    TRY(stream_reserve_marker(s, st->device));
    marker *m = s->streams->spare[st->device];
    TRY(s->backend->ops->event_record(s->devices[st->device], m->event, queue));
    s->streams->spare[st->device] = m->newer;
    m->users = 1;
    s->counters.events++;
    m->task = st->submitted;
    m->older = st->newest;
    m->newer = NULL;
    *(st->newest ? &st->newest->newer : &st->oldest) = m;
    st->newest = m;
    return PK_OK;
}

pk_status stream_marker(scheduler *s, unsigned index, uint64_t task, marker **out)
{
    stream *st = &s->streams->streams[index];
    if (!st->newest || st->newest->task < task)
        TRY(stream_mark_tail(s, st, st->unmarked ? st->unmarked : st->queue));
    marker *m = st->newest;
    while (m->older && m->older->task >= task)
        m = m->older;
    *out = m;
    return PK_OK;
}

static void drop_markers_through(scheduler *s, stream *st, uint64_t task)
{
    while (st->oldest && st->oldest->task <= task) {
        marker *m = st->oldest;
        st->oldest = m->newer;
        stream_drop_marker(s, m);
    }
    if (st->oldest)
        st->oldest->older = NULL;
    else
        st->newest = NULL;
}

static void advance(scheduler *s, unsigned index, uint64_t task)
{
    if (task <= s->streams->finished[index])
        return;
    s->streams->finished[index] = task;
    drop_markers_through(s, &s->streams->streams[index], task);
}

void stream_retire(scheduler *s, unsigned index, uint64_t task)
{
    const stream *st = &s->streams->streams[index];
    advance(s, index, task);
    if (task < st->submitted)
        return;
    /* A stream that has drained proves that everything it waited for has ended too. */
    for (unsigned other = 0; other < s->streams->count; other++)
        advance(s, other, st->follows[other]);
}

pk_status stream_poll(scheduler *s, unsigned index, uint64_t task, bool *done)
{
    *done = task <= s->streams->finished[index];
    if (*done)
        return PK_OK;
    marker *m = NULL;
    TRY(stream_marker(s, index, task, &m));
    TRY(s->backend->ops->event_wait(s->devices[m->device], m->event, 0, done));
    if (*done)
        stream_retire(s, index, m->task);
    return PK_OK;
}

pk_status stream_follow(scheduler *s, unsigned index, backend_queue *queue, const task_set *needs)
{
    stream *st = &s->streams->streams[index];
    for (uint32_t left = needs->streams & ~(1U << index); left;) {
        unsigned other = take_stream(&left);
        uint64_t task = needs->task[other];
        if (task <= st->follows[other] || task <= s->streams->finished[other])
            continue;
        marker *m = NULL;
        TRY(stream_marker(s, other, task, &m));
        TRY(s->backend->ops->queue_wait(s->devices[st->device], queue, m->event));
        st->follows[other] = m->task;
    }
    return PK_OK;
}

pk_status stream_change_queue(scheduler *s, unsigned index, backend_queue *queue)
{
    const stream *st = &s->streams->streams[index];
    if (st->submitted == s->streams->finished[index])
        return PK_OK;
    marker *m = NULL;
    TRY(stream_marker(s, index, st->submitted, &m));
    return s->backend->ops->queue_wait(s->devices[st->device], queue, m->event);
}

/* ---- Choosing ---- */

bool stream_find_foreign(const scheduler *s, const backend_foreign *foreign, unsigned *index)
{
    for (*index = 0; *index < s->streams->count; ++*index) {
        if (s->streams->streams[*index].foreign_id == foreign->id)
            return true;
    }
    return false;
}

static unsigned count_on(const stream_set *set, unsigned device)
{
    return (unsigned)__builtin_popcount(set->of_device[device]);
}

static pk_status create_stream(scheduler *s, unsigned device, unsigned *index)
{
    stream_set *set = s->streams;
    TRY(s->backend->ops->queue_create(s->devices[device], &set->streams[set->count].queue));
    *index = set->count++;
    set->streams[*index].device = device;
    set->of_device[device] |= 1U << *index;
    s->counters.streams++;
    return PK_OK;
}

static bool find_idle(const stream_set *set, unsigned device, unsigned *index)
{
    for (uint32_t left = set->of_device[device]; left;) {
        *index = take_stream(&left);
        if (set->finished[*index] == set->streams[*index].submitted)
            return true;
    }
    return false;
}

pk_status stream_poll_device(scheduler *s, unsigned device)
{
    for (uint32_t left = s->streams->of_device[device]; left;) {
        unsigned index = take_stream(&left);
        bool done;
        TRY(stream_poll(s, index, s->streams->streams[index].submitted, &done));
    }
    return PK_OK;
}

static pk_status poll_for_idle(scheduler *s, unsigned device, unsigned *index, bool *found)
{
    stream_set *set = s->streams;
    *found = false;
    if (clock_now_ns() - set->all_busy_at < IDLE_SEARCH_INTERVAL)
        return PK_OK;
    TRY(stream_poll_device(s, device));
    *found = find_idle(set, device, index);
    if (!*found)
        set->all_busy_at = clock_now_ns();
    return PK_OK;
}

/* Chooses an idle or a new stream, if there can be one. */
static pk_status choose_unrelated(scheduler *s, unsigned device, unsigned *index)
{
    stream_set *set = s->streams;
    unsigned count = count_on(set, device);
    bool has_all = (count + 1) * s->device_count > SCHED_MAX_STREAMS;
    if (s->options->new_stream_policy == NEW_STREAM_REUSE) {
        bool found = find_idle(set, device, index);
        if (!found && (has_all || count >= FREELY_CREATED_STREAMS))
            TRY(poll_for_idle(s, device, index, &found));
        if (found)
            return PK_OK;
    }
    pk_status status = has_all ? PK_ERR_MEMORY : create_stream(s, device, index);
    if (status != PK_ERR_MEMORY) /* If the device is too full for a new stream, share an old one. */
        return status;
    uint32_t left = set->of_device[device];
    for (unsigned turn = set->rotations[device]++ % count; turn; turn--)
        take_stream(&left);
    *index = take_stream(&left);
    return PK_OK;
}

pk_status stream_choose(scheduler *s, unsigned device, const task_set *needs, unsigned *index)
{
    const stream_set *set = s->streams;
    uint32_t own = set->of_device[device], parents = needs->streams & own;
    if (!own)
        return create_stream(s, device, index);
    if (s->options->execution == EXECUTION_SYNC) {
        *index = take_stream(&own);
        return PK_OK;
    }
    if (parents && s->options->parent_stream_policy == PARENT_STREAM_SAME) {
        *index = parents >> needs->first & 1 ? needs->first : take_stream(&parents);
        return PK_OK;
    }
    /* If a parent is last on its stream, queuing behind it adds no wait. */
    while (parents) {
        *index = take_stream(&parents);
        if (needs->task[*index] == set->streams[*index].submitted)
            return PK_OK;
    }
    return choose_unrelated(s, device, index);
}

void stream_close_all(scheduler *s)
{
    stream_set *set = s->streams;
    for (unsigned i = 0; i < set->count; i++) {
        s->backend->ops->queue_destroy(stream_backend(s, i), set->streams[i].queue);
        drop_markers_through(s, &set->streams[i], UINT64_MAX);
    }
    for (unsigned device = 0; device < s->device_count; device++) {
        for (marker *m; (m = set->spare[device]); free(m)) {
            set->spare[device] = m->newer;
            s->backend->ops->event_destroy(s->devices[device], m->event);
        }
    }
}
