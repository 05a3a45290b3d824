/* fence.c: orders each task on shared memory with the streams of its partners.
 *
 * The task itself goes on one of those streams. For each other stream, it runs between two fences.
 *
 * Such tasks and their fences count as writing the shared bytes by address, in `shared_memory`.
 * That orders two imports of the same memory, which are separate resources and may have different
 * streams. */
#include "schedule/fence.h"

#include "schedule/enqueue.h"

#include <stdlib.h>
#include <string.h>

enum { STACK_ACCESSES = 16 };

/* ---- Partners ---- */

void fence_add_partner(scheduler *s, sched_partner *partner, byte_range addresses, void *stream)
{
    partner->stream = stream;
    range_tree_add(&s->partners, &partner->addresses, addresses);
}

void fence_remove_partner(scheduler *s, sched_partner *partner)
{
    range_tree_remove(&s->partners, &partner->addresses);
}

pk_status fence_add_lasting_partner(scheduler *s, byte_range addresses)
{
    sched_partner *partner = malloc(sizeof *partner);
    if (!partner)
        return error_no_memory();
    fence_add_partner(s, partner, addresses, NULL);
    return PK_OK;
}

void fence_free_lasting_partners(scheduler *s)
{
    for (sched_partner *partner; (partner = (sched_partner *)s->partners); free(partner))
        fence_remove_partner(s, partner);
}

/* ---- The streams of a task, in the order of their ranks ---- */

/* The legacy default stream has two handles, 0 and 1. No stream has rank 0. */
static uintptr_t rank_of(const void *stream)
{
    return stream ? (uintptr_t)stream : 1;
}

typedef struct {
    uintptr_t after, rank; /* `rank` is the lowest above `after`, or 0 */
    void *stream;
    bool has_more;
} stream_search;

static void consider_stream(stream_search *search, void *stream)
{
    uintptr_t rank = rank_of(stream);
    if (rank <= search->after || rank == search->rank)
        return;
    search->has_more |= search->rank != 0;
    if (!search->rank || rank < search->rank) {
        search->rank = rank;
        search->stream = stream;
    }
}

static bool consider_partner(range_node *node, void *search)
{
    consider_stream(search, ((sched_partner *)node)->stream);
    return false;
}

static stream_search next_stream(const scheduler *s, const sched_task *task, uintptr_t after)
{
    stream_search search = {after};
    for (size_t i = 0; i < task->foreign_count; i++)
        consider_stream(&search, task->foreign_streams[i]);
    for (size_t i = 0; s->partners && i < task->access_count; i++) {
        if (task->accesses[i].resource == &s->shared_memory)
            range_tree_find(s->partners, task->accesses[i].range, consider_partner, &search);
    }
    return search;
}

/* ---- Fences ---- */

/* Queues a fence with the task's accesses from `first` on, for each of its streams above `after`.
 */
static pk_status fence_each_stream(scheduler *s, const sched_task *task, size_t first,
                                   uintptr_t after, backend_fence direction)
{
    sched_task fence = {.operation = TASK_FENCE,
                        .accesses = task->accesses + first,
                        .access_count = task->access_count - first,
                        .direction = direction};
    for (stream_search next = {.rank = after}; (next = next_stream(s, task, next.rank)).rank;) {
        fence.foreign_stream = next.stream;
        TRY(sched_note_status(s, enqueue_task(s, &fence)));
    }
    return PK_OK;
}

pk_status fence_bytes(scheduler *s, sched_access access, backend_fence direction)
{
    sched_access both[] = {{access.resource, access.range, true},
                           fence_access(s, access_addresses(access))};
    TRY(sched_check_fault(s));
    TRY(sched_flush(s));
    return fence_each_stream(s, &(sched_task){.accesses = both, .access_count = 2}, 0, 0,
                             direction);
}

pk_status fence_wait_on_host(scheduler *s)
{
    if (s->backend->ops->fence)
        return PK_OK;
    return sched_wait(s, (sched_access){&s->shared_memory, {0, SIZE_MAX}, true});
}

/* ---- Tasks ---- */

bool fence_is_needed(const sched_task *task)
{
    for (size_t i = 0; i < task->access_count; i++) {
        if (task->accesses[i].resource->is_shared)
            return true;
    }
    return false;
}

/* The task's accesses by address are its last. */
static pk_status submit_between(scheduler *s, sched_task task)
{
    TRY(sched_flush(s));
    stream_search home = next_stream(s, &task, 0);
    backend_foreign theirs = {0};
    if (home.rank && task.device == 0 && s->backend->ops->foreign_queue)
        TRY(sched_note_status(s, s->backend->ops->foreign_queue(s->backend, home.stream, &theirs)));
    /* During a capture the stream is left to its fence, which refuses it. */
    task.foreign = theirs.queue && !theirs.is_capturing ? &theirs : NULL;
    if (task.foreign && !home.has_more)
        return sched_note_status(s, enqueue_task(s, &task));
    size_t first = task.access_count;
    while (first && task.accesses[first - 1].resource == &s->shared_memory)
        first--;
    uintptr_t skipped = task.foreign ? home.rank : 0;
    TRY(fence_each_stream(s, &task, first, skipped, FENCE_FOLLOW));
    TRY(sched_note_status(s, enqueue_task(s, &task)));
    return sched_require(s, fence_each_stream(s, &task, first, skipped, FENCE_LEAD));
}

pk_status fence_submit(scheduler *s, const sched_task *given)
{
    if (!s->partners)
        return submit_between(s, *given);
    sched_access on_stack[2 * STACK_ACCESSES], *accesses = on_stack;
    size_t count = given->access_count;
    if (count > STACK_ACCESSES && !(accesses = malloc(2 * count * sizeof *accesses)))
        return error_no_memory();
    sched_task task = *given;
    task.accesses = memcpy(accesses, given->accesses, count * sizeof *accesses);
    for (size_t i = 0; i < count; i++) {
        if (accesses[i].resource->is_shared)
            accesses[task.access_count++] = fence_access(s, access_addresses(accesses[i]));
    }
    pk_status status = submit_between(s, task);
    if (accesses != on_stack)
        free(accesses);
    return status;
}
