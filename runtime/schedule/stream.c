/* stream.c: tracks the progress of streams through events, and picks a stream for a task.
 *
 * Invariant: a stream's markers are in task order, and none is known finished. */
#include "schedule/stream.h"

#include "core/clock.h"

#include <stdlib.h>

/* Up to this many, a new stream is cheaper than asking which ones are idle. */
enum { FREELY_CREATED_STREAMS = 8 };
#define IDLE_SEARCH_INTERVAL (100 * MICROSECONDS)

/* ---- Markers ---- */

static pk_status take_spare_marker(scheduler *s, marker **out)
{
    marker *m = s->streams->spare;
    if (m) {
        s->streams->spare = m->newer;
    } else {
        if (!(m = malloc(sizeof *m)))
            return error_no_memory();
        pk_status status = s->backend->ops->event_create(s->backend, &m->event);
        if (status != PK_OK) {
            free(m);
            return status;
        }
    }
    m->users = 1;
    *out = m;
    return PK_OK;
}

void stream_drop_marker(scheduler *s, marker *m)
{
    if (--m->users)
        return;
    m->newer = s->streams->spare;
    s->streams->spare = m;
}

static pk_status mark_tail(scheduler *s, stream *st)
{
    marker *m = NULL;
    TRY(take_spare_marker(s, &m));
    pk_status status = s->backend->ops->event_record(s->backend, m->event, st->queue);
    if (status != PK_OK) {
        stream_drop_marker(s, m);
        return status;
    }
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
        TRY(mark_tail(s, st));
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
    /* A drained stream proves that all it waited for has ended too. */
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
    TRY(s->backend->ops->event_wait(s->backend, m->event, 0, done));
    if (*done)
        stream_retire(s, index, m->task);
    return PK_OK;
}

pk_status stream_follow(scheduler *s, unsigned index, const task_set *needs)
{
    stream *st = &s->streams->streams[index];
    for (uint32_t left = needs->streams & ~(1U << index); left;) {
        unsigned other = take_stream(&left);
        uint64_t task = needs->task[other];
        if (task <= st->follows[other] || task <= s->streams->finished[other])
            continue;
        marker *m = NULL;
        TRY(stream_marker(s, other, task, &m));
        TRY(s->backend->ops->queue_wait(s->backend, st->queue, m->event));
        st->follows[other] = m->task;
    }
    return PK_OK;
}

/* ---- Choosing ---- */

static pk_status create_stream(scheduler *s, unsigned *index)
{
    stream_set *set = s->streams;
    TRY(s->backend->ops->queue_create(s->backend, &set->streams[set->count].queue));
    *index = set->count++;
    s->counters.streams++;
    return PK_OK;
}

static bool find_idle(const stream_set *set, unsigned *index)
{
    for (*index = 0; *index < set->count; ++*index) {
        if (set->finished[*index] == set->streams[*index].submitted)
            return true;
    }
    return false;
}

static pk_status poll_for_idle(scheduler *s, unsigned *index, bool *found)
{
    stream_set *set = s->streams;
    *found = false;
    if (set->count < FREELY_CREATED_STREAMS ||
        clock_now_ns() - set->all_busy_at < IDLE_SEARCH_INTERVAL)
        return PK_OK;
    for (unsigned i = 0; i < set->count; i++) {
        bool done;
        TRY(stream_poll(s, i, set->streams[i].submitted, &done));
    }
    *found = find_idle(set, index);
    if (!*found)
        set->all_busy_at = clock_now_ns();
    return PK_OK;
}

/* A stream on which, if possible, nothing is in the task's way. */
static pk_status choose_unrelated(scheduler *s, unsigned *index)
{
    stream_set *set = s->streams;
    if (s->options->new_stream_policy == NEW_STREAM_REUSE) {
        bool found = find_idle(set, index);
        if (!found)
            TRY(poll_for_idle(s, index, &found));
        if (found)
            return PK_OK;
    }
    if (set->count < SCHED_MAX_STREAMS)
        return create_stream(s, index);
    *index = set->rotation++ % SCHED_MAX_STREAMS;
    return PK_OK;
}

pk_status stream_choose(scheduler *s, const task_set *needs, unsigned *index)
{
    const stream_set *set = s->streams;
    if (s->options->execution == EXECUTION_SYNC) {
        *index = 0;
        return set->count ? PK_OK : create_stream(s, index);
    }
    if (needs->streams && s->options->parent_stream_policy == PARENT_STREAM_SAME) {
        *index = needs->first;
        return PK_OK;
    }
    /* Behind a parent that ends its stream, the task waits for nothing extra. */
    for (uint32_t left = needs->streams; left;) {
        *index = take_stream(&left);
        if (needs->task[*index] == set->streams[*index].submitted)
            return PK_OK;
    }
    return choose_unrelated(s, index);
}

void stream_close_all(scheduler *s)
{
    stream_set *set = s->streams;
    for (unsigned i = 0; i < set->count; i++) {
        s->backend->ops->queue_destroy(s->backend, set->streams[i].queue);
        drop_markers_through(s, &set->streams[i], UINT64_MAX);
    }
    while (set->spare) {
        marker *m = set->spare;
        set->spare = m->newer;
        s->backend->ops->event_destroy(s->backend, m->event);
        free(m);
    }
}
