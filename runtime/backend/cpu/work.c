/* work.c: makes and frees the items of a queue. */
#include "backend/cpu/work.h"

#include "core/error.h"

#include <stdlib.h>
#include <string.h>

pk_status work_of_bytes(work_kind kind, void *to, const void *from, size_t size, bool copies_source,
                        queue_work **out)
{
    queue_work *work = *out = malloc(sizeof *work + (copies_source ? size : 0));
    if (!work)
        return error_no_memory();
    *work = (queue_work){.kind = kind, .bytes = {to, from, size}};
    if (copies_source)
        work->bytes.from = memcpy(work->payload, from, size);
    return PK_OK;
}

/* The launch's own size of a cluster, if it has one, comes before the kernel's. */
static void set_clusters(grid_run *run, const uint8_t given[3])
{
    const ptx_launch_rules *rules = run->kernel->rules;
    for (int axis = 0; axis < 3; axis++) {
        u32 size = given[axis] ? given[axis] : rules->cluster[axis];
        run->has_clusters |= size > 0;
        size = size ? size : 1;
        run->cluster_size[axis] = (u8)size;
        if (rules->grid_counts_clusters) {
            run->grid_size[axis] *= size;
            run->block_count *= size;
        }
    }
}

pk_status work_of_launch(const backend_launch *call, queue_work **out)
{
    cpu_kernel *kernel = (cpu_kernel *)call->function;
    if (call->args_size < kernel->args_size)
        return error_set(PK_ERR_VALUE, "kernel '%s' takes %zu bytes of arguments, not %u",
                         kernel->name, kernel->args_size, call->args_size);
    queue_work *work = *out = malloc(sizeof *work + call->args_size);
    if (!work)
        return error_no_memory();
    work->next = NULL;
    work->kind = WORK_LAUNCH;
    work->launch = (grid_run){
        .kernel = kernel,
        .grid_size = {call->grid[0], call->grid[1], call->grid[2]},
        .block_size = {call->block[0], call->block[1], call->block[2]},
        .dynamic_shared_size = call->shared_bytes,
        .is_cooperative = call->is_cooperative,
        .args = work->payload,
        .outcome.thread = pthread_self(),
        .block_count = (u64)call->grid[0] * call->grid[1] * call->grid[2],
    };
    set_clusters(&work->launch, call->cluster);
    if (call->args_size)
        memcpy(work->payload, call->args, call->args_size);
    if (call->has_reach && call->args_size >= sizeof(backend_reach)) {
        const backend_reach *reach = (void *)(work->payload + call->args_size - sizeof *reach);
        work->launch.outcome.reach = *reach;
        work->launch.outcome.ranges = (const backend_range *)reach - reach->range_count;
    }
    return PK_OK;
}

pk_status work_of_call(const backend_call *call, queue_work **out)
{
    size_t start = cpu_align(call->size, _Alignof(backend_range));
    queue_work *work = *out =
        malloc(sizeof *work + start + call->range_count * sizeof *call->ranges);
    if (!work)
        return error_no_memory();
    backend_range *ranges = (backend_range *)(work->payload + start);
    *work = (queue_work){
        .kind = WORK_CALL,
        .call = {call->body,
                 {.ranges = ranges, .reach = {call->range_count}, .thread = pthread_self()}}};
    memcpy(work->payload, call->data, call->size);
    for (uint32_t i = 0; i < call->range_count; i++)
        ranges[i] = call->ranges[i];
    return PK_OK;
}

pk_status work_of_stopwatch(work_kind kind, stopwatch *watch, queue_work **out)
{
    if (!(*out = malloc(sizeof **out)))
        return error_no_memory();
    **out = (queue_work){.kind = kind, .watch = watch};
    watch->users++;
    return PK_OK;
}

stopwatch *stopwatch_new(void)
{
    stopwatch *watch = calloc(1, sizeof *watch);
    if (watch)
        watch->users = 1;
    return watch;
}

void stopwatch_release(stopwatch *watch)
{
    if (--watch->users == 0)
        free(watch);
}

void work_free(queue_work *work)
{
    if (work->kind == WORK_START || work->kind == WORK_STOP)
        stopwatch_release(work->watch);
    if (work->kind == WORK_LAUNCH)
        free(work->launch.failure);
    free(work);
}
