/* enqueue.c: puts a task on a stream, behind the tasks that it depends on.
 *
 * An event can only be recorded at the end of a stream. If a second task is queued behind one that
 * has no event, whoever needs the first must wait for both. So a task gets an event when another is
 * queued behind it, unless nothing could need the first without the second. */
#include "schedule/enqueue.h"

#include "schedule/refusal.h"
#include "schedule/stream.h"
#include "schedule/trace/trace.h"

#include <string.h>

enum {
    CHECK_INTERVAL = 32, /* tasks between two polls of a stream */
    /* The driver blocks, uninterruptibly, at about 1,000 queued launches and events. */
    MAX_BACKLOG = 12 * CHECK_INTERVAL,
    GRAPH_WEIGHT = 4 /* how many tasks a graph counts as */
};

/* Whether everything that could depend on the stream's last task must also follow `task`. */
static bool supersedes_tail(const stream *st, const sched_task *task)
{
    if (st->tail_count > STREAM_TAIL_ACCESSES)
        return false;
    for (size_t i = 0; i < st->tail_count; i++) {
        const sched_access *old = &st->tail[i];
        bool covered = false;
        for (size_t j = 0; !covered && j < task->access_count; j++) {
            const sched_access *next = &task->accesses[j];
            covered = next->resource == old->resource && range_covers(next->range, old->range) &&
                      ((next->writes && !next->is_marked_const) || !old->writes);
        }
        if (!covered)
            return false;
    }
    return true;
}

static pk_status check_progress(scheduler *s, unsigned index)
{
    stream_set *set = s->streams;
    stream *st = &set->streams[index];
    marker *unused = NULL;
    TRY(stream_marker(s, index, st->submitted, &unused));
    uint64_t earlier = st->checked;
    st->checked = st->submitted;
    bool done = false;
    TRY(stream_poll(s, index, earlier, &done));
    if (st->submitted - set->finished[index] >= MAX_BACKLOG)
        set->congested |= 1U << index;
    return PK_OK;
}

static pk_status mark_tail_if_useful(scheduler *s, unsigned index, const sched_task *next)
{
    const stream *st = &s->streams->streams[index];
    if (st->submitted == s->streams->finished[index])
        return PK_OK;
    if (st->submitted - st->checked >= CHECK_INTERVAL)
        return check_progress(s, index);
    /* A later marker on a foreign queue waits for that library's work in any case. */
    if ((st->unmarked && next->foreign) || supersedes_tail(st, next))
        return PK_OK;
    marker *unused = NULL;
    return stream_marker(s, index, st->submitted, &unused);
}

static pk_status enqueue(const scheduler *s, backend_queue *queue, const sched_task *task)
{
    backend *device = s->devices[task->device];
    const backend_ops *ops = device->ops;
    switch (task->operation) {
    case TASK_LAUNCH:
        return ops->launch(device, queue, task->launch);
    case TASK_CALL:
        return ops->call(device, queue, task->call);
    case TASK_UPLOAD:
        return ops->upload(device, queue, task->to, task->host, task->size);
    case TASK_DOWNLOAD:
        return ops->download(device, queue, task->host, task->from, task->size);
    case TASK_PEER_COPY:
        if (s->devices[task->source] != device)
            return ops->copy_from_peer(device, queue, task->to, s->devices[task->source],
                                       task->from, task->size);
        /* fall through */
    case TASK_COPY:
        return ops->copy(device, queue, task->to, task->from, task->size);
    case TASK_WRITE:
        return ops->write(device, queue, task->to, task->host, task->size);
    case TASK_GRAPH:
        return ops->graph_launch(device, queue, task->graph, task->is_timed);
    case TASK_FENCE:
        return ops->fence ? ops->fence(device, queue, task->foreign_stream, task->direction)
                          : PK_OK;
    case TASK_ZERO:
        break;
    }
    return ops->zero(device, queue, task->to, task->size);
}

__attribute__((cold)) static pk_status enqueue_watched(scheduler *s, unsigned index,
                                                       backend_queue *queue, const sched_task *task)
{
    stream *st = &s->streams->streams[index];
    trace_before_task(s, queue, task);
    pk_status status = enqueue(s, queue, task);
    /* Stamps fill the driver's queue too. */
    st->submitted += trace_after_task(s, index, queue, status == PK_OK ? task : NULL);
    return status;
}

static void note_launch(scheduler *s, sched_kernel *kernel, unsigned index, uint64_t number)
{
    if (!kernel->listed) {
        kernel->listed = true;
        kernel->next = s->kernels;
        s->kernels = kernel;
    }
    kernel->last_launch[index] = number;
}

static void note_accepted(const sched_task *task)
{
    sched_kernel *kernel = task->kernel;
    uint64_t shape = task_shape_key(task);
    if (kernel->accepted_shape != shape)
        kernel->accepted_on = 0;
    kernel->accepted_shape = shape;
    kernel->accepted_on |= (uint8_t)(1U << task->device);
}

static void note_task(scheduler *s, unsigned index, const sched_task *task)
{
    stream *st = &s->streams->streams[index];
    bool is_graph = task->operation == TASK_GRAPH;
    uint64_t number = st->submitted += is_graph ? GRAPH_WEIGHT : 1;
    st->tail_count = task->access_count;
    for (size_t i = 0; i < task->access_count; i++) {
        history_add(task->accesses[i], index, number, is_graph || task->operation == TASK_LAUNCH,
                    s->streams->finished);
        if (!task_is_awaited(task))
            task->accesses[i].resource->was_replayed = is_graph;
        if (i < STREAM_TAIL_ACCESSES)
            st->tail[i] = task->accesses[i];
    }
    if (task->operation == TASK_LAUNCH || (task->operation == TASK_CALL && task->kernel))
        note_launch(s, task->kernel, index, number);
    if (task->operation == TASK_LAUNCH)
        note_accepted(task);
    if (refusal_is_tracked(s))
        refusal_note_task(s, task);
    for (size_t i = 0; is_graph && i < task->member_count; i++) {
        if (task->members[i]) {
            note_launch(s, task->members[i], index, number);
            s->counters.replayed++;
        }
    }
}

/* An event costs a sixth as much as a launch. But a late one also waits for the other library's
 * later work, which must not hold up our own arrays. */
static bool can_stay_unmarked(const scheduler *s, const sched_task *task)
{
    bool can = task->foreign->is_lasting;
    for (size_t i = 0; can && i < task->access_count; i++)
        can = task->accesses[i].resource == &s->shared_memory;
    return can;
}

pk_status enqueue_task(scheduler *s, const sched_task *task)
{
    if (refusal_is_tracked(s) && refusal_skips(s, task))
        return PK_OK;
    unsigned hazards = HAZARDS_REAL;
    if (task->operation == TASK_LAUNCH && s->options->dependency_policy == DEPENDENCY_NO_CONST)
        hazards |= HAZARD_READ_AFTER_READ;
    task_set needs;
    task_set_clear(&needs);
    for (size_t i = 0; i < task->access_count; i++) {
        TRY(history_reserve(task->accesses[i].resource, task->access_count));
        history_collect(task->accesses[i], hazards, s->streams->finished, &needs);
    }
    unsigned index = 0;
    if (!task->foreign || !stream_find_foreign(s, task->foreign, &index))
        TRY(stream_choose(s, task->device, &needs, &index));
    TRY(mark_tail_if_useful(s, index, task));
    stream *st = &s->streams->streams[index];
    backend_queue *queue = task->foreign ? task->foreign->queue : st->queue;
    uint64_t foreign_id = task->foreign ? task->foreign->id : 0;
    if (st->foreign_id != foreign_id)
        TRY(stream_change_queue(s, index, queue));
    /* If the task fails, forget its waits: stream_retire() assumes that a task follows each. */
    uint64_t followed[SCHED_MAX_STREAMS];
    bool crosses = (needs.streams & ~(1U << index)) != 0;
    if (crosses)
        memcpy(followed, st->follows, sizeof followed);
    pk_status status = crosses ? stream_follow(s, index, queue, &needs) : PK_OK;
    if (status == PK_OK && task->foreign)
        status = stream_reserve_marker(s, task->device);
    bool is_ready = status == PK_OK;
    if (is_ready)
        status = s->tracer ? enqueue_watched(s, index, queue, task) : enqueue(s, queue, task);
    if (status != PK_OK) {
        if (crosses)
            memcpy(st->follows, followed, sizeof followed);
        return is_ready ? refusal_record(s, task, status) : status;
    }
    st->foreign_id = foreign_id;
    st->unmarked = task->foreign && can_stay_unmarked(s, task) ? queue : NULL;
    note_task(s, index, task);
    if (task->foreign_count)
        *task->ticket = (sched_ticket){st->submitted, index};
    return task->foreign && !st->unmarked ? sched_require(s, stream_mark_tail(s, st, queue))
                                          : PK_OK;
}
