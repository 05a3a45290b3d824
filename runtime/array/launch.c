/* launch.c: moves the arrays of a launch or a library call to its device, and queues it. */
#include "array/escape.h"
#include "array/holders.h"
#include "array/interop/foreign_graph.h"
#include "array/locate.h"
#include "array/memory/evict.h"
#include "array/spoiled.h"
#include "array/tables.h"
#include "array/texture.h"
#include "schedule/bad_index.h"
#include "schedule/fence.h"
#include "schedule/refusal.h"

#include <stdlib.h>
#include <string.h>

enum { STACK_ACCESSES = 32 };

static bool is_empty(const array *a)
{
    return a->element_count == 0;
}

pk_status array_check_context(const array_context *arrays, const array *a)
{
    if (a->buffer->arrays != arrays)
        return error_set(PK_ERR_STATE, "the array belongs to another context");
    return PK_OK;
}

pk_status array_check_usable(const array_context *arrays, const array *a)
{
    TRY(array_check_context(arrays, a));
    return buffer_check(a->buffer);
}

static bool may_change(const array_use *use)
{
    return use->writes || (use->is_marked_const && !use->array->buffer->is_read_only);
}

/* A kernel may write only part of an array, so its old contents are needed too. */
static pk_access access_of(const array_use *use)
{
    if (!may_change(use))
        return PK_READ;
    return use->overwrites && use->array->is_contiguous ? PK_WRITE : PK_READ_WRITE;
}

/* The first escaped buffer, if the launch may reach those. */
static buffer *first_reachable(const array_context *arrays, const array_launch_request *request)
{
    return request->stays_in_arguments ? NULL : arrays->escaped_buffers;
}

/* Recordings, and the tracking of spoiled bytes, need an access for each array: none may be
 * grouped. */
static bool lists_all(const scheduler *s)
{
    return s->tracer || refusal_is_tracked(s);
}

static step_status prepare_reachable(buffer *b)
{
    TRY(buffer_begin_use(b, buffer_whole(b), USE_EXCLUSIVE));
    TRY(coherence_prepare_device(b, 0, buffer_whole(b), PK_READ_WRITE));
    return coherence_clear_slack(b, 0);
}

static step_status prepare_escaped(array_context *arrays)
{
    scheduler *s = arrays->sched;
    if (arrays->grouped_buffers)
        TRY(sched_flush(s)); /* A held launch may be refused, which changes lists_all(). */
    while (arrays->grouped_buffers && lists_all(s))
        escape_leave_group(arrays->grouped_buffers);
    for (buffer *b = arrays->escaped_buffers; b; b = b->next) {
        /* Skip a buffer whose last reference is being dropped: no kernel can reach it. */
        if (!object_retain_if_alive(&b->base))
            continue;
        step_status status = prepare_reachable(b), released = buffer_release_with_lock(b);
        if (step_outcome(status) != PK_OK)
            return error_prefix(status, "the kernel may reach an array whose pointer was taken: ");
        TRY(status);
        TRY(released);
    }
    return PK_OK;
}

static step_status begin_uses(const array_context *arrays, const array_launch_request *request,
                              size_t *culprit)
{
    for (*culprit = 0; *culprit < request->use_count; ++*culprit) {
        const array_use *use = &request->uses[*culprit];
        TRY(array_check_context(arrays, use->array));
        buffer *b = use->array->buffer;
        if (!request->is_pending)
            TRY(buffer_settle(b, may_change(use) || use->escapes));
        TRY(buffer_begin_settled_use(b, use->array->range, use_that(may_change(use))));
    }
    return PK_OK;
}

/* In a loop of launches every array is in this state, and needs no preparing. */
static bool is_resident(const buffer *b, unsigned device)
{
    return b->replicas[device].block && b->prefetch.device_has_read && b->validity.count == 1 &&
           b->validity.spans->valid & valid_on(device) && !b->windows.readable.end &&
           !b->windows.writable.end;
}

static step_status allocate_replicas(array_context *arrays, const array_launch_request *request,
                                     unsigned device)
{
    replica_need on_stack[STACK_ACCESSES], *needs = on_stack;
    if (request->use_count > STACK_ACCESSES &&
        !(needs = malloc(request->use_count * sizeof *needs)))
        return error_no_memory();
    size_t count = 0;
    bool are_met = true;
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++) {
        if (is_empty(use->array))
            continue;
        replica_need need = needs[count++] = evict_need_of(use);
        are_met &= replica_covers(&need.buffer->replicas[device], need.range);
    }
    step_status status = are_met ? PK_OK : evict_to_fit(arrays, device, needs, count);
    if (needs != on_stack)
        free(needs);
    return status;
}

static step_status prepare_uses(array_context *arrays, const array_launch_request *request,
                                unsigned device)
{
    const array_use *end = request->uses + request->use_count, *use = request->uses;
    while (use < end && is_resident(use->array->buffer, device))
        use++;
    if (use == end)
        return PK_OK;
    TRY(allocate_replicas(arrays, request, device));
    for (use = request->uses; use < end; use++) {
        const array *a = use->array;
        if (!is_empty(a))
            TRY(coherence_prepare_device(a->buffer, device, a->range,
                                         use->contents ? PK_WRITE : access_of(use)));
    }
    return PK_OK;
}

/* ---- What a device that checks accesses is told ---- */

static backend_range range_of(const buffer *b, unsigned device, byte_range range, bool writes)
{
    if (!range_size(range))
        return (backend_range){0};
    bool has_slack = range_size(range) == b->size && !b->is_module_variable && !b->is_imported;
    return (backend_range){replica_address(&b->replicas[device], range.begin), range_size(range),
                           .slack = has_slack ? POOL_SLACK : 0, .writes = writes};
}

static backend_range range_of_use(const array_launch_request *request, const array_use *use,
                                  unsigned device)
{
    backend_range range = range_of(use->array->buffer, device, use->array->range, use->writes);
    range.overwrites = access_of(use) == PK_WRITE;
    range.handle = use->encoder ? range.address : 0;
    range.is_variable = !request->call && !use->number;
    if (request->call || range.is_variable)
        return range;
    range.number = use->number;
    range.is_nested = use->is_nested;
    range.offset =
        use->is_in_table
            ? UINT16_MAX
            : (uint16_t)((const char *)use->address - (const char *)request->launch->args);
    memcpy(range.name, use->name, strnlen(use->name, sizeof range.name - 1));
    return range;
}

/* Submits the task with a list of the memory that it may use. In a launch, that list follows the
 * arguments. */
static pk_status submit_with_ranges(array_context *arrays, const array_launch_request *request,
                                    sched_task task)
{
    size_t start = task.call ? 0 : (task.launch->args_size + (size_t)7) / 8 * 8;
    size_t most = request->use_count + 1 + (request->stays_in_arguments ? 0 : arrays->listed_count);
    char *args = calloc(1, start + most * sizeof(backend_range) + sizeof(backend_reach));
    if (!args)
        return error_no_memory();
    backend_range *ranges = (backend_range *)(args + start), *end = ranges;
    for (size_t i = 0; i < request->use_count; i++)
        *end++ = range_of_use(request, &request->uses[i], task.device);
    for (size_t i = 0; i < request->texture_count; i++)
        ranges[request->textures[i].use - request->uses].handle = request->textures[i].handle;
    if (request->report_number) /* It is no output, so that a failure does not spoil it. */
        *end++ =
            (backend_range){(uintptr_t)arrays->sched->bad_index, sizeof(bad_index),
                            .number = request->report_number, .offset = request->report_offset};
    for (buffer *b = first_reachable(arrays, request); b; b = b->next)
        *end++ = range_of(b, 0, buffer_whole(b), true);
    backend_reach *reach = (backend_reach *)end;
    *reach = (backend_reach){(uint32_t)(end - ranges), request->stays_in_arguments};
    if (!request->stays_in_arguments && escape_uses_group(arrays)) {
        reach->others = &arrays->reach;
        reach->version = arrays->reach.version;
    }
    backend_launch launch;
    backend_call call;
    if (task.call) {
        call = (backend_call){task.call->body, task.call->data, task.call->size, ranges,
                              reach->range_count};
        task.call = &call;
    } else {
        launch = *task.launch;
        launch.args = memcpy(args, launch.args, launch.args_size);
        launch.args_size = (uint32_t)((char *)(reach + 1) - args);
        launch.has_reach = true;
        task.launch = &launch;
    }
    pk_status status = sched_submit(arrays->sched, &task);
    free(args);
    return status;
}

/* ---- Submitting ---- */

/* Adds the use's access, and stores the array's address among the arguments. */
static step_status add_use(const array_launch_request *request, const array_use *use,
                           unsigned device, sched_access **end)
{
    const array *a = use->array;
    uint64_t address = 0;
    if (!is_empty(a)) {
        const replica *r = &a->buffer->replicas[device];
        if (request->may_overrun && !r->has_own_slack)
            TRY(coherence_clear_slack(a->buffer, device));
        if (request->may_overrun && may_change(use))
            r->block->zeros_at = 0;
        if (may_change(use) && range_size(a->range) < a->buffer->size)
            TRY(coherence_reserve(a->buffer, request->use_count));
        address = replica_address(r, a->offset);
        sched_access *access = (*end)++;
        *access = replica_access(r, a->range, may_change(use));
        access->is_output = use->writes;
        access->overwrites = access_of(use) == PK_WRITE;
        access->is_marked_const = access->writes && !use->writes;
        access->is_early = use->is_early;
    }
    return use->is_in_table ? PK_OK : array_use_store(use, device, address);
}

/* The most that add_others() and add_foreign() add, besides those of escaped buffers, tensors
 * and textures. */
enum { OTHER_ACCESSES = 5 };

static void add_others(array_context *arrays, const array_launch_request *request,
                       sched_access **end)
{
    for (size_t i = 0; i < request->texture_count; i++)
        *(*end)++ = texture_view_access(&request->textures[i]);
    if (request->stream)
        *(*end)++ = (sched_access){request->stream, {0, 1}, true};
    if (request->prints)
        *(*end)++ = (sched_access){&arrays->output, {0, 1}, true};
    if (request->stays_in_arguments)
        return;
    *(*end)++ = (sched_access){&arrays->unknown_memory, {0, 1}, !request->spares_unknown_memory};
    if (escape_uses_group(arrays))
        *(*end)++ = (sched_access){&arrays->group, {0, 1}, true};
    for (buffer *b = arrays->escaped_buffers; b; b = b->next) {
        buffer_fixed_block(b)->zeros_at = 0;
        **end = replica_access(b->replicas, buffer_whole(b), true);
        (*end)++->is_output = true;
    }
}

/* Adds the foreign memory, and the streams that use it. */
static void add_foreign(scheduler *s, const array_launch_request *request, sched_access **end,
                        sched_task *task)
{
    if (request->reaches_foreign_memory)
        *(*end)++ = fence_access(s, FENCE_UNKNOWN_ADDRESSES);
    for (const array_tensor *t = request->tensors; t < request->tensors + request->tensor_count;
         t++) {
        **end = fence_access(s, t->addresses);
        (*end)++->is_output = t->writes;
    }
    task->foreign_streams = request->foreign_streams;
    task->foreign_count = (uint32_t)request->foreign_count;
    task->access_count = (size_t)(*end - task->accesses);
}

static void note_escapes(const array_context *arrays, const array_launch_request *request)
{
    /* An address may have gone into an array that the kernel reached through another. */
    bool may_go_unseen =
        !request->stays_in_arguments && request->hides_addresses && arrays->kept_bytes;
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++) {
        if (!use->escapes || is_empty(use->array))
            continue;
        buffer *b = use->array->buffer;
        escape_begin(b);
        b->is_stored |= b->is_in_graph;
        if (may_go_unseen)
            escape_keep(b);
    }
}

static void note_launch(array_context *arrays, const array_launch_request *request, unsigned device)
{
    if (arrays->sched->placement)
        locate_note_launch(arrays, request, device);
    arrays->use_count++;
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++)
        coherence_note_device_use(use->array->buffer, device, use->array->range, may_change(use));
    for (buffer *b = first_reachable(arrays, request); b; b = b->next) {
        buffer_close_windows(b);
        coherence_note_device_use(b, 0, buffer_whole(b), true);
    }
    if (!request->stays_in_arguments && escape_uses_group(arrays) && !lists_all(arrays->sched))
        escape_group_the_rest(arrays);
}

static step_status submit_launch(array_context *arrays, const array_launch_request *request,
                                 unsigned device, sched_access *accesses)
{
    sched_access *end = accesses;
    bool escapes = false, reads_holder = false;
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++) {
        TRY(add_use(request, use, device, &end));
        escapes |= use->escapes;
        reads_holder |= use->array->buffer->pointees != NULL;
    }
    add_others(arrays, request, &end);
    if (escapes || reads_holder)
        TRY(holders_note_launch(request));
    sched_task task = {.operation = request->call ? TASK_CALL : TASK_LAUNCH,
                       .device = device,
                       .is_urgent = request->is_urgent ||
                                    (!request->stays_in_arguments && escape_uses_group(arrays)),
                       .accesses = accesses,
                       .access_count = (size_t)(end - accesses),
                       .kernel = request->kernel,
                       .launch = request->launch,
                       .call = request->call};
    backend_launch elsewhere;
    if (device) {
        elsewhere = *request->launch;
        elsewhere.function = request->kernel->functions[device];
        task.launch = &elsewhere;
    }
    sched_ticket ticket = {0};
    if (request->foreign_count) {
        TRY(import_check_tensors(arrays, request));
        add_foreign(arrays->sched, request, &end, &task);
        task.ticket = &ticket;
    }
    TRY(arrays->sched->backend->info.checks_accesses ? submit_with_ranges(arrays, request, task)
                                                     : sched_submit(arrays->sched, &task));
    if (ticket.task)
        import_keep_tensors(arrays, request, ticket);
    if (request->texture_count)
        TRY(textures_store(arrays, request, device));
    note_launch(arrays, request, device);
    if (request->texture_count)
        textures_note_stored(request);
    /* This must follow note_launch(), which takes every escaped buffer to be valid on the
     * device. */
    if (escapes)
        note_escapes(arrays, request);
    for (size_t i = 0; (escapes || reads_holder) && i < request->use_count; i++)
        holders_keep_if_shared(request->uses[i].array->buffer);
    return PK_OK;
}

static step_status submit_prepared(array_context *arrays, const array_launch_request *request,
                                   unsigned device)
{
    sched_access on_stack[STACK_ACCESSES], *accesses = on_stack;
    size_t most = request->use_count + request->tensor_count + request->texture_count +
                  OTHER_ACCESSES + (request->stays_in_arguments ? 0 : arrays->listed_count);
    if (most > STACK_ACCESSES && !(accesses = malloc(most * sizeof *accesses)))
        return error_no_memory();
    pk_status status = submit_launch(arrays, request, device, accesses);
    if (accesses != on_stack)
        free(accesses);
    return status;
}

/* A library that ran out of memory halfway may have changed its outputs already. */
static bool can_repeat(const array_launch_request *request)
{
    for (size_t i = 0; request->call && i < request->use_count; i++) {
        if (access_of(&request->uses[i]) == PK_READ_WRITE)
            return false;
    }
    return true;
}

/* What a launch remembers from one round of its steps to the next. */
typedef struct {
    unsigned device, eviction_round;
    bool is_placed, has_left_memory, has_started_over, is_captured;
} launch_progress;

static step_status try_launch(array_context *arrays, const array_launch_request *request,
                              launch_progress *p, size_t *culprit)
{
    scheduler *s = arrays->sched;
    TRY(begin_uses(arrays, request, culprit));
    if (s->placement && !p->is_placed)
        p->device = locate_choose(arrays, request);
    else if (p->device && locate_is_fixed(arrays, request)) /* An array has escaped meanwhile. */
        p->device = 0;
    p->is_placed = true;
    TRY(request->is_pending ? sched_before_next_submit(s) : sched_before_submit(s));
    TRY(prepare_uses(arrays, request, p->device));
    if (!request->stays_in_arguments)
        TRY(prepare_escaped(arrays));
    if (request->texture_count) {
        TRY(textures_check_surfaces(request, p->device, culprit));
        TRY(textures_prepare(arrays, request, p->device, &p->has_started_over));
    }
    if (!can_repeat(request) && !p->has_left_memory) {
        p->has_left_memory = true;
        TRY(evict_for_library(arrays, request));
    }
    if (request->has_tables) /* last, since it needs every address and handle */
        TRY(tables_fill(request, p->device));
    pk_status status = submit_prepared(arrays, request, p->device);
    if (status == PK_ERR_STATE) {
        TRY(foreign_graph_add(arrays, request, culprit));
        p->is_captured = true;
        return PK_OK;
    }
    if (status == PK_ERR_MEMORY && can_repeat(request) &&
        sched_should_retry(s, &status, &p->eviction_round))
        return STEP_RETRY;
    return status;
}

/* Another library reads shared memory without checking for spoiled bytes, so a launch that spoils
 * any must raise. `marks` is the map's count from before the launch. */
static pk_status check_shared_outputs(array_context *arrays, const array_launch_request *request,
                                      uint64_t marks)
{
    if (arrays->sched->spoiled.marks == marks)
        return PK_OK;
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++) {
        buffer *b = use->array->buffer;
        if (use->writes && b->shares && !b->is_freed)
            TRY(spoiled_check_device(b, 0, use->array->range));
    }
    for (size_t i = 0; i < request->tensor_count; i++)
        TRY(spoil_check(&arrays->sched->spoiled, request->tensors[i].addresses));
    for (buffer *b = first_reachable(arrays, request); b; b = b->next) {
        if (b->shares)
            TRY(spoiled_check_device(b, 0, buffer_whole(b)));
    }
    return PK_OK;
}

static pk_status launch(array_context *arrays, const array_launch_request *request, size_t *culprit)
{
    scheduler *s = arrays->sched;
    const uint32_t *grid = request->call ? NULL : request->launch->grid;
    if (grid && (!grid[0] || !grid[1] || !grid[2])) {
        TRY_WITH_RETRY(s, begin_uses(arrays, request, culprit));
        return PK_OK;
    }
    if (request->tensor_count) {
        TRY(import_make_room(arrays));
        TRY(sched_check_open(s));
    }
    uint64_t marks = atomic_load_explicit(&s->spoiled.marks, memory_order_relaxed);
    launch_progress progress = {0};
    TRY_WITH_RETRY(s, try_launch(arrays, request, &progress, culprit));
    if (request->is_queued)
        *request->is_queued = true;
    if (progress.is_captured)
        return PK_OK;
    TRY(prefetch_download(request));
    TRY(sched_after_submit(s));
    if (arrays->holders.buffers)
        TRY(holders_collect_if_due(arrays));
    return (s->partners || request->tensor_count) && !spoil_is_empty(&s->spoiled)
               ? check_shared_outputs(arrays, request, marks)
               : PK_OK;
}

pk_status array_launch(array_context *arrays, const array_launch_request *request, size_t *culprit)
{
    *culprit = request->use_count;
    TRY(sched_lock_if_open(arrays->sched));
    pk_status status = launch(arrays, request, culprit);
    sched_unlock(arrays->sched);
    return status;
}

pk_status array_call(array_context *arrays, const array_call_request *call, size_t *culprit)
{
    array_use uses[ARRAY_CALL_MAX_USES + 1];
    array_launch_request request = {
        .kernel = call->kernel, .uses = uses, .stays_in_arguments = true, .call = &call->call};
    const pk_hooks *hooks = arrays->sched->hooks;
    request.is_urgent = hooks->others_may_synchronize && hooks->others_may_synchronize(hooks->user);
    size_t blamed = call->use_count;
    culprit = culprit ? culprit : &blamed;
    *culprit = call->use_count;
    if (call->use_count > ARRAY_CALL_MAX_USES)
        return error_set(PK_ERR_VALUE, "a call uses at most %d arrays", ARRAY_CALL_MAX_USES);
    for (; request.use_count < call->use_count; request.use_count++)
        uses[request.use_count] = call->uses[request.use_count];
    /* A block from the pool keeps its history, so no two calls can use it at once. */
    pk_value workspace = pk_nil();
    if (call->workspace_size) {
        int64_t size = (int64_t)call->workspace_size;
        TRY(array_new(arrays, PK_TYPE_UINT8, &size, 1, PK_ORDER_C, &workspace));
        uses[request.use_count++] =
            (array_use){(array *)workspace.as.object, true, call->workspace, .overwrites = true};
    } else if (call->workspace) {
        memset(call->workspace, 0, sizeof(uint64_t));
    }
    pk_status status = array_launch(arrays, &request, culprit);
    if (*culprit > call->use_count)
        *culprit = call->use_count;
    pk_release(workspace);
    return status;
}
