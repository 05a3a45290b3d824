/* launch.c: brings the arrays of a launch or a library call to its device, and queues it. */
#include "array/locate.h"
#include "array/room.h"

#include <stdlib.h>
#include <string.h>

enum { STACK_ACCESSES = 32 };

static bool is_empty(const array *a)
{
    return a->element_count == 0;
}

static pk_status check_store(const array_store *store, const array *a)
{
    if (a->buffer->store != store)
        return error_set(PK_ERR_STATE, "the array belongs to another context");
    return PK_OK;
}

pk_status array_check_usable(const array_store *store, const array *a)
{
    TRY(check_store(store, a));
    return buffer_check(a->buffer);
}

static pk_status check_use(const array_store *store, const array_use *use)
{
    TRY(check_store(store, use->array));
    return coherence_begin(use->array->buffer, use->array->range, use->writes);
}

/* A kernel may write only part of an array, so old contents are always brought. */
static pk_access access_of(const array_use *use)
{
    if (!use->writes)
        return PK_READ;
    return use->overwrites && use->array->is_contiguous ? PK_WRITE : PK_READ_WRITE;
}

/* The first escaped buffer, if the launch may reach those. */
static buffer *first_reachable(const array_store *store, const array_launch_request *request)
{
    return request->stays_in_arguments ? NULL : store->escaped_buffers;
}

static pk_status prepare_escaped(array_store *store, const array_launch_request *request)
{
    uint64_t unlocks = store->sched->unlocks;
    for (buffer *b = first_reachable(store, request); b; b = b->next) {
        /* One whose last reference is going must not be waited on; nor is it reachable. */
        if (!object_retain_if_alive(&b->base))
            continue;
        pk_status status = coherence_prepare_device(b, 0, buffer_whole(b), PK_READ_WRITE);
        buffer_release_with_lock(b);
        if (status != PK_OK)
            return error_prefix(status, "the kernel may reach an array whose pointer was taken: ");
        if (store->sched->unlocks != unlocks)
            return sched_check_open(store->sched);
    }
    return PK_OK;
}

static pk_status check_uses(const array_store *store, const array_launch_request *request,
                            size_t *culprit)
{
    for (*culprit = 0; *culprit < request->use_count; ++*culprit)
        TRY(check_use(store, &request->uses[*culprit]));
    return PK_OK;
}

/* The state of every array in a loop of launches: there is nothing to check or to bring. */
static bool is_resident(const array_store *store, const buffer *b, unsigned device)
{
    return b->store == store && b->replicas[device].block && !b->holds && !b->is_read_only &&
           b->habits.device_has_read && b->validity.count == 1 &&
           b->validity.spans->valid & valid_on(device) && !b->windows.readable.end &&
           !b->windows.writable.end && !b->windows.run_limit;
}

/* An address that may be stored must stay good for the whole array. */
static room_need need_of(const array_use *use)
{
    buffer *b = use->array->buffer;
    return (room_need){b, use->escapes ? buffer_whole(b) : use->array->range};
}

static pk_status make_room(array_store *store, const array_launch_request *request, unsigned device)
{
    room_need on_stack[STACK_ACCESSES], *needs = on_stack;
    if (request->use_count > STACK_ACCESSES &&
        !(needs = malloc(request->use_count * sizeof *needs)))
        return error_no_memory();
    size_t count = 0;
    bool are_met = true;
    for (const array_use *use = request->uses; use < request->uses + request->use_count; use++) {
        if (is_empty(use->array))
            continue;
        room_need need = needs[count++] = need_of(use);
        are_met &= replica_covers(&need.buffer->replicas[device], need.range);
    }
    pk_status status = are_met ? PK_OK : room_make(store, device, needs, count);
    if (needs != on_stack)
        free(needs);
    return status;
}

static pk_status bring_uses(array_store *store, const array_launch_request *request,
                            unsigned device)
{
    uint64_t unlocks = store->sched->unlocks;
    TRY(make_room(store, request, device));
    for (size_t i = 0; i < request->use_count && store->sched->unlocks == unlocks; i++) {
        const array *a = request->uses[i].array;
        if (!is_empty(a))
            TRY(coherence_prepare_device(a->buffer, device, a->range,
                                         access_of(&request->uses[i])));
    }
    return PK_OK;
}

static pk_status prepare_launch(array_store *store, const array_launch_request *request,
                                unsigned *device, size_t *culprit)
{
    if (*device && locate_is_fixed(store, request)) /* since the lock was free */
        *device = 0;
    bool all_resident = !store->sched->closed;
    for (size_t i = 0; all_resident && i < request->use_count; i++)
        all_resident = is_resident(store, request->uses[i].array->buffer, *device);
    if (!all_resident)
        TRY(check_uses(store, request, culprit));
    TRY(sched_admit(store->sched));
    if (!all_resident)
        TRY(bring_uses(store, request, *device));
    return prepare_escaped(store, request);
}

static backend_range range_of(const buffer *b, unsigned device, byte_range range)
{
    if (!range_size(range))
        return (backend_range){0};
    bool has_slack = range_size(range) == b->size && !b->is_module_variable && !b->is_imported;
    return (backend_range){replica_address(&b->replicas[device], range.begin), range_size(range),
                           has_slack ? POOL_SLACK : 0};
}

/* Submits the launch with the memory that it may use added to its arguments. */
static pk_status submit_with_reach(array_store *store, const array_launch_request *request,
                                   sched_task task)
{
    backend_launch launch = *task.launch;
    size_t start = (launch.args_size + (size_t)7) / 8 * 8;
    size_t most = request->use_count + (request->stays_in_arguments ? 0 : store->escaped_count);
    char *args = calloc(1, start + most * sizeof(backend_range) + sizeof(backend_reach));
    if (!args)
        return error_no_memory();
    memcpy(args, launch.args, launch.args_size);
    backend_range *ranges = (backend_range *)(args + start), *end = ranges;
    for (size_t i = 0; i < request->use_count; i++) {
        const array_use *use = &request->uses[i];
        if (!use->number)
            continue;
        *end = range_of(use->array->buffer, task.device, use->array->range);
        end->number = use->number;
        end->offset = (uint16_t)((const char *)use->address - (const char *)launch.args);
        memcpy(end->name, use->name, strnlen(use->name, sizeof end->name - 1));
        end++;
    }
    for (buffer *b = first_reachable(store, request); b; b = b->next)
        *end++ = range_of(b, 0, buffer_whole(b));
    *(backend_reach *)end = (backend_reach){(uint32_t)(end - ranges), request->stays_in_arguments};
    launch.args = args;
    launch.args_size = (uint32_t)((char *)end - args + sizeof(backend_reach));
    launch.has_reach = true;
    task.launch = &launch;
    pk_status status = sched_submit(store->sched, &task);
    free(args);
    return status;
}

static pk_status submit_launch(array_store *store, const array_launch_request *request,
                               unsigned device, sched_access *accesses)
{
    size_t count = 0;
    for (size_t i = 0; i < request->use_count; i++) {
        const array_use *use = &request->uses[i];
        const array *a = use->array;
        uint64_t address = 0;
        if (!is_empty(a)) {
            const replica *r = &a->buffer->replicas[device];
            address = replica_address(r, a->offset);
            accesses[count++] = replica_access(r, a->range, use->writes);
            if (use->writes && range_size(a->range) < a->buffer->size)
                TRY(validity_reserve(&a->buffer->validity, request->use_count));
        }
        if (use->address)
            memcpy(use->address, &address, sizeof address);
    }
    if (request->stream)
        accesses[count++] = (sched_access){request->stream, {0, 1}, true};
    if (request->prints)
        accesses[count++] = (sched_access){&store->output, {0, 1}, true};
    if (!request->stays_in_arguments)
        accesses[count++] =
            (sched_access){&store->unknown_memory, {0, 1}, !request->spares_unknown_memory};
    for (buffer *b = first_reachable(store, request); b; b = b->next)
        accesses[count++] = replica_access(b->replicas, buffer_whole(b), true);
    sched_task task = {.operation = request->call ? TASK_CALL : TASK_LAUNCH,
                       .device = device,
                       .accesses = accesses,
                       .access_count = count,
                       .kernel = request->kernel,
                       .launch = request->launch,
                       .call = request->call};
    backend_launch elsewhere;
    if (device) {
        elsewhere = *request->launch;
        elsewhere.function = request->kernel->functions[device];
        task.launch = &elsewhere;
    }
    bool needs_reach = !request->call && store->sched->backend->info.checks_accesses;
    TRY(needs_reach ? submit_with_reach(store, request, task) : sched_submit(store->sched, &task));
    if (store->sched->placement)
        locate_note_launch(store, request, device);
    store->use_count++;
    for (size_t i = 0; i < request->use_count; i++) {
        const array_use *use = &request->uses[i];
        buffer_note_device_use(use->array->buffer, device, use->array->range, use->writes);
    }
    for (buffer *b = first_reachable(store, request); b; b = b->next) {
        buffer_close_windows(b);
        buffer_note_device_use(b, 0, buffer_whole(b), true);
    }
    /* Only now: the loop above is for buffers that were made valid on the device whole. */
    for (size_t i = 0; i < request->use_count; i++) {
        if (request->uses[i].escapes && !is_empty(request->uses[i].array))
            buffer_mark_escaped(request->uses[i].array->buffer);
    }
    return PK_OK;
}

static pk_status launch(array_store *store, const array_launch_request *request, size_t *culprit)
{
    const uint32_t *grid = request->call ? NULL : request->launch->grid;
    if (grid && (!grid[0] || !grid[1] || !grid[2]))
        return check_uses(store, request, culprit);
    unsigned device = 0;
    if (store->sched->placement) {
        TRY_UNTIL_STEADY(store->sched, check_uses(store, request, culprit));
        device = locate_choose(store, request);
    }
    TRY_UNTIL_STEADY(store->sched, prepare_launch(store, request, &device, culprit));
    sched_access on_stack[STACK_ACCESSES], *accesses = on_stack;
    size_t most = request->use_count + 3 + (request->stays_in_arguments ? 0 : store->escaped_count);
    if (most > STACK_ACCESSES && !(accesses = malloc(most * sizeof *accesses)))
        return error_no_memory();
    pk_status status = submit_launch(store, request, device, accesses);
    if (accesses != on_stack)
        free(accesses);
    TRY(status);
    TRY(ahead_download(request));
    return sched_settle(store->sched);
}

pk_status array_launch(array_store *store, const array_launch_request *request, size_t *culprit)
{
    *culprit = request->use_count;
    TRY(sched_enter(store->sched));
    pk_status status = launch(store, request, culprit);
    sched_leave(store->sched);
    return status;
}

pk_status array_call(array_store *store, const array_call_request *call, size_t *culprit)
{
    array_use uses[ARRAY_CALL_MAX_USES + 1];
    array_launch_request request = {
        .kernel = call->kernel, .uses = uses, .stays_in_arguments = true, .call = &call->call};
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
        TRY(array_new(store, PK_TYPE_UINT8, &size, 1, PK_ORDER_C, &workspace));
        uses[request.use_count++] =
            (array_use){(array *)workspace.as.object, true, call->workspace, .overwrites = true};
    } else if (call->workspace) {
        memset(call->workspace, 0, sizeof(uint64_t));
    }
    pk_status status = array_launch(store, &request, culprit);
    if (*culprit > call->use_count)
        *culprit = call->use_count;
    pk_release(workspace);
    return status;
}
