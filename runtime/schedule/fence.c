/* fence.c: puts each task on shared memory between two fences.
 *
 * A fence is a task that counts as writing the shared bytes twice: in their own resource, and by
 * address in `shared_memory`. The second orders two imports of the same memory, which are separate
 * resources and may have different streams. */
#include "schedule/fence.h"

#include "schedule/enqueue.h"

#include <stdlib.h>
#include <string.h>

enum { STACK_ACCESSES = 8 };

void fence_add_partner(scheduler *s, sched_partner *partner, byte_range addresses, void *stream)
{
    partner->stream = stream;
    range_tree_add(&s->partners, &partner->addresses, addresses);
}

void fence_remove_partner(scheduler *s, sched_partner *partner)
{
    range_tree_remove(&s->partners, &partner->addresses);
}

/* Gives the fence two accesses for each shared one of `uses`. The second of each pair is by
 * address. */
static void claim(scheduler *s, const sched_access *uses, size_t count, sched_access *pairs,
                  sched_task *fence)
{
    *fence = (sched_task){.operation = TASK_FENCE, .accesses = pairs};
    for (const sched_access *use = uses; use < uses + count; use++) {
        if (!use->resource->is_shared)
            continue;
        byte_range addresses = access_addresses(*use);
        pairs[fence->access_count++] = (sched_access){use->resource, use->range, true};
        pairs[fence->access_count++] = (sched_access){&s->shared_memory, addresses, true};
    }
}

typedef struct {
    const sched_partner *last, *best;
} partner_search;

static bool consider_partner(range_node *node, void *data)
{
    partner_search *search = data;
    const sched_partner *p = (sched_partner *)node;
    if ((!search->last || (uintptr_t)p->stream > (uintptr_t)search->last->stream) &&
        (!search->best || (uintptr_t)p->stream < (uintptr_t)search->best->stream))
        search->best = p;
    return false;
}

/* Steps through the fence's partners, one for each stream. Start with NULL for `last`. */
static const sched_partner *next_partner(const scheduler *s, const sched_task *fence,
                                         const sched_partner *last)
{
    partner_search search = {last};
    for (size_t i = 1; i < fence->access_count; i += 2)
        range_tree_find(s->partners, fence->accesses[i].range, consider_partner, &search);
    return search.best;
}

static pk_status fence_each_stream(scheduler *s, sched_task *fence, backend_fence direction)
{
    fence->direction = direction;
    for (const sched_partner *p = NULL; (p = next_partner(s, fence, p));) {
        fence->foreign_stream = p->stream;
        TRY(sched_note_status(s, enqueue_task(s, fence)));
    }
    return PK_OK;
}

pk_status fence_bytes(scheduler *s, sched_access access, backend_fence direction)
{
    sched_access pair[2];
    sched_task fence;
    TRY(sched_check_fault(s));
    TRY(sched_flush(s));
    claim(s, &access, 1, pair, &fence);
    return fence_each_stream(s, &fence, direction);
}

bool fence_is_needed(const sched_task *task)
{
    for (size_t i = 0; i < task->access_count; i++) {
        if (task->accesses[i].resource->is_shared)
            return true;
    }
    return false;
}

/* If the fence after a task fails, the task cannot be taken back and the partner would race with
 * it. So that counts as a fault. */
static pk_status require_lead(scheduler *s, pk_status status)
{
    if (status == PK_OK || s->faulted)
        return status;
    s->faulted = true;
    s->fault = strdup(pk_last_error());
    return sched_check_fault(s);
}

pk_status fence_stream(scheduler *s, sched_resource *resource, void *stream,
                       backend_fence direction)
{
    sched_task fence = {.operation = TASK_FENCE,
                        .accesses = &(sched_access){resource, {0, 1}, true},
                        .access_count = 1,
                        .foreign_stream = stream,
                        .direction = direction};
    TRY(sched_check_fault(s));
    TRY(sched_flush(s));
    pk_status status = sched_note_status(s, enqueue_task(s, &fence));
    return direction == FENCE_LEAD ? require_lead(s, status) : status;
}

static pk_status submit_between(scheduler *s, const sched_task *task, sched_task *fence)
{
    TRY(sched_flush(s));
    TRY(fence_each_stream(s, fence, FENCE_FOLLOW));
    TRY(sched_note_status(s, enqueue_task(s, task)));
    return require_lead(s, fence_each_stream(s, fence, FENCE_LEAD));
}

pk_status fence_submit(scheduler *s, const sched_task *task)
{
    sched_access on_stack[2 * STACK_ACCESSES], *pairs = on_stack;
    if (task->access_count > STACK_ACCESSES &&
        !(pairs = malloc(2 * task->access_count * sizeof *pairs)))
        return error_no_memory();
    sched_task fence;
    claim(s, task->accesses, task->access_count, pairs, &fence);
    pk_status status = submit_between(s, task, &fence);
    if (pairs != on_stack)
        free(pairs);
    return status;
}

pk_status fence_wait_on_host(scheduler *s)
{
    if (s->backend->ops->fence)
        return PK_OK;
    return sched_wait(s, (sched_access){&s->shared_memory, {0, SIZE_MAX}, true});
}
