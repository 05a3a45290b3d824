/* native_call.c: holds arrays for native code, for the length of one call.
 *
 * Invariant: the holds of one call never conflict with each other. They are taken in the order of
 * their buffers' addresses, so that two calls cannot deadlock. */
#include "array/interop/native_call.h"

#include "array/escape.h"
#include "array/holders.h"
#include "array/interop/share.h"
#include "array/memory/evict.h"
#include "array/spoiled.h"
#include "core/hooks.h"

#include <stdlib.h>

typedef struct {
    buffer *buffer; /* retained; NULL if the pointer is not into an array */
    size_t offset, pointer;
    bool on_device, is_held;
    bool is_merged; /* an earlier claim's hold covers it */
    buffer_hold hold;
    pool_block *host; /* retained, since a function that calls back can close the context */
} claim;

static bool writes(const claim *c)
{
    return c->hold.access & PK_WRITE;
}

/* ---- From pointers to claims, without the lock ---- */

static pk_status locate(array_context *arrays, const native_pointer *pointer, claim *c)
{
    const array *a = pointer->array;
    c->on_device = pointer->on_device;
    c->hold = (buffer_hold){.access = pointer->writes ? PK_READ_WRITE : PK_READ, .kind = HOLD_COPY};
    if (!a) {
        TRY(escape_find_address(arrays, *pointer->address, &c->buffer, &c->offset));
        if (c->buffer)
            c->hold.range = buffer_whole(c->buffer);
        return PK_OK;
    }
    if (a->buffer->arrays != arrays)
        return error_set(PK_ERR_STATE, "the array belongs to another context");
    *pointer->address = 0;
    if (a->element_count) {
        object_retain(&a->buffer->base);
        c->buffer = a->buffer;
        c->offset = a->offset;
        c->hold.range = a->range;
    }
    return buffer_check(a->buffer);
}

static int compare_claims(const void *left, const void *right)
{
    const claim *a = left, *b = right;
    if (a->buffer != b->buffer)
        return (uintptr_t)a->buffer < (uintptr_t)b->buffer ? -1 : 1;
    if (a->on_device != b->on_device)
        return a->on_device ? 1 : -1;
    return (a->hold.range.begin > b->hold.range.begin) -
           (a->hold.range.begin < b->hold.range.begin);
}

/* The claims are sorted. Those that overlap on one side share a single hold. */
static void merge(claim *claims, size_t count)
{
    claim *first = NULL;
    for (claim *c = claims; c < claims + count; c++) {
        c->is_merged = first && first->buffer == c->buffer && first->on_device == c->on_device &&
                       range_overlaps(first->hold.range, c->hold.range);
        if (!c->is_merged) {
            first = c;
            continue;
        }
        first->hold.access |= c->hold.access;
        if (first->hold.range.end < c->hold.range.end)
            first->hold.range.end = c->hold.range.end;
    }
}

static pk_status make_claims(array_context *arrays, const native_call *request, claim *claims,
                             size_t *culprit)
{
    size_t count = request->pointer_count;
    for (*culprit = 0; *culprit < count; ++*culprit) {
        claims[*culprit].pointer = *culprit;
        TRY(locate(arrays, &request->pointers[*culprit], &claims[*culprit]));
    }
    qsort(claims, count, sizeof *claims, compare_claims);
    merge(claims, count);
    return PK_OK;
}

/* A write to one copy would not show in the other. */
static pk_status check_sides(const claim *claims, const claim *c)
{
    for (const claim *other = claims; c->buffer && c->on_device && other < c; other++) {
        if (other->buffer == c->buffer && !other->on_device && (writes(c) || writes(other)) &&
            range_overlaps(other->hold.range, c->hold.range))
            return error_set(PK_ERR_VALUE, "the same elements are passed as a pointer and as a "
                                           "device pointer, so both must be `in`");
    }
    return PK_OK;
}

/* ---- Pinning ----
 *
 * The pool pins a granule at a time, and the driver refuses a copy that spans two
 * pinned ranges. So the block's granules are joined into one range. It lasts until
 * the pool unpins the first granule, which it does only along with all the others. */

/* Without the lock. A block that spans granules is a region of its own. */
static pk_status join_granules(backend *device, const pool_block *block)
{
    char *host = block_host(block);
    size_t granule = range_size(pool_transfer_piece(block, (byte_range){0, block->size}));
    for (size_t at = 0; at < block->size; at += granule) {
        if (!device->ops->is_pinned(device, host + at, 1))
            return error_set(PK_ERR_MEMORY, "the driver would not pin the array's host memory");
    }
    for (size_t at = 0; at < block->size; at += granule)
        device->ops->unpin(device, host + at);
    pk_status status = device->ops->pin(device, host, block->size);
    error_pause();
    /* Restore the separate granules. */
    for (size_t at = 0; status != PK_OK && at < block->size; at += granule)
        device->ops->pin(device, host + at,
                         block->size - at < granule ? block->size - at : granule);
    error_resume();
    return status;
}

static pk_status join_unless_joined(pool *host, pool_block *block)
{
    scheduler *s = host->sched;
    TRY(sched_wait(s, (sched_access){&block->resource, {0, block->size}, true}));
    while (host->is_pinning)
        TRY(sched_await_change(s));
    if (s->backend->ops->is_pinned(s->backend, block_host(block), block->size))
        return PK_OK;
    host->is_pinning = true;
    void *token = sched_begin_wait(s);
    pk_status status = join_granules(s->backend, block);
    sched_end_wait(s, token);
    host->is_pinning = false;
    return sched_note_status(s, status);
}

static pk_status pin_whole(buffer *b)
{
    backend *device = b->arrays->sched->backend;
    pool_block *block = b->host;
    TRY(step_outcome(pool_pin(&b->arrays->host, block, (byte_range){0, block->size})));
    TRY(buffer_check_alive(b));
    if (device->ops->is_pinned(device, block_host(block), block->size))
        return PK_OK;
    /* No transfer may start while the memory is unpinned. */
    buffer_hold all = {.range = buffer_whole(b), .access = PK_READ_WRITE, .kind = HOLD_COPY};
    buffer_add_hold(b, &all);
    pk_status status = join_unless_joined(&b->arrays->host, block);
    buffer_drop_hold(b, &all);
    return status;
}

/* ---- Holds ---- */

static pk_status hold_host(claim *c, bool uses_device)
{
    buffer *b = c->buffer;
    TRY(coherence_hold_host(b, &c->hold));
    c->is_held = true;
    TRY(buffer_check_alive(b));
    TRY(spoil_check(spoiled_map(b), host_addresses(b, c->hold.range)));
    c->host = b->host;
    c->host->users++;
    return uses_device && b->arrays->sched->backend->ops->is_pinned ? pin_whole(b) : PK_OK;
}

static step_status prepare_device(const claim *c)
{
    TRY(buffer_begin_use(c->buffer, c->hold.range, use_that(writes(c))));
    TRY(sched_before_submit(c->buffer->arrays->sched));
    /* The replica must be whole, since this hold would keep a window from moving to the next
     * claim. */
    TRY(evict_to_fit_one(c->buffer, 0, buffer_whole(c->buffer)));
    return coherence_prepare_device(c->buffer, 0, c->hold.range, c->hold.access);
}

static pk_status hold_device(claim *c)
{
    buffer *b = c->buffer;
    scheduler *s = b->arrays->sched;
    TRY_WITH_RETRY(s, prepare_device(c));
    buffer_add_hold(b, &c->hold);
    c->is_held = true;
    TRY(sched_wait(s, replica_access(b->replicas, c->hold.range, writes(c))));
    TRY(buffer_check_alive(b));
    TRY(spoiled_check_device(b, 0, c->hold.range));
    holders_keep_pointees(b);
    b->replicas[0].block->zeros_at = 0;
    if (writes(c)) {
        TRY(coherence_reserve(b, 1));
        coherence_note_device_use(b, 0, c->hold.range, true);
    }
    return PK_OK;
}

static pk_status take(const native_call *request, claim *c)
{
    if (!c->is_merged)
        TRY(c->on_device ? hold_device(c) : hold_host(c, request->uses_device));
    TRY(buffer_check_alive(c->buffer));
    if (!c->is_merged)
        buffer_trace_host(c->buffer, c->hold.range, c->hold.access);
    const pool_block *block = c->on_device ? c->buffer->replicas[0].block : c->buffer->host;
    *request->pointers[c->pointer].address = block->address + c->offset;
    return PK_OK;
}

static pk_status take_all(const native_call *request, claim *claims, size_t *culprit)
{
    for (claim *c = claims; c < claims + request->pointer_count; c++) {
        *culprit = c->pointer;
        TRY(check_sides(claims, c));
        if (c->buffer)
            TRY(take(request, c));
    }
    *culprit = request->pointer_count;
    return PK_OK;
}

/* ---- The call ---- */

/* This cannot be interrupted: the holds must outlast the work that the function queued. */
static pk_status synchronize(backend *device)
{
    return device->ops->synchronize ? device->ops->synchronize(device) : PK_OK;
}

static pk_status run_as_wait(scheduler *s, const native_call *request)
{
    void *token = sched_begin_wait(s);
    request->run(request->user);
    pk_status status = request->uses_device ? synchronize(s->backend) : PK_OK;
    sched_end_wait(s, token);
    return sched_note_status(s, status);
}

static pk_status run_as_host(scheduler *s, const native_call *request)
{
    sched_unlock(s);
    request->run(request->user);
    /* The function may have ignored the failure of a wait or of a callback. */
    bool interrupted = hooks_interrupted(s->hooks);
    sched_lock(s);
    if (request->uses_device && !s->closed) {
        void *token = sched_begin_wait(s);
        pk_status status = synchronize(s->backend);
        sched_end_wait(s, token);
        TRY(sched_note_status(s, status));
    }
    return interrupted ? sched_raise_interrupt(s) : PK_OK;
}

/* Nothing has checked that a library's function really only reads an `in` pointer. So only the copy
 * that it was given stays valid. */
static void distrust_other_copies(const claim *c)
{
    buffer *b = c->buffer;
    if (b->is_freed || b->shares || range_tree_find(b->holds, c->hold.range, NULL, NULL))
        return;
    buffer_close_windows(b);
    if (coherence_reserve(b, 1) == PK_OK)
        coherence_note(b, c->hold.range, WRITTEN_ON, c->on_device ? VALID_DEVICE_0 : VALID_HOST);
}

static pk_status hold_and_run(array_context *arrays, const native_call *request, claim *claims,
                              size_t *culprit)
{
    scheduler *s = arrays->sched;
    TRY(make_claims(arrays, request, claims, culprit));
    TRY(sched_lock_if_open(s));
    pk_status status = take_all(request, claims, culprit);
    if (status == PK_OK)
        status = request->calls_back ? run_as_host(s, request) : run_as_wait(s, request);
    for (claim *c = claims; c < claims + request->pointer_count; c++) {
        if (c->is_held)
            buffer_drop_hold(c->buffer, &c->hold);
        if (c->is_held && status == PK_OK && request->uses_device && !writes(c))
            distrust_other_copies(c);
        pool_release(&arrays->host, c->host);
    }
    for (const claim *c = claims; c < claims + request->pointer_count; c++) {
        if (!c->is_held || !writes(c) || !c->buffer->shares)
            continue;
        pk_status sent = share_publish(c->buffer, c->hold.range);
        status = status == PK_OK ? sent : status;
    }
    if (status == PK_OK && request->uses_device && !s->closed)
        status = sched_drain(s);
    sched_unlock(s);
    return status;
}

pk_status native_call_run(array_context *arrays, const native_call *request, size_t *culprit)
{
    *culprit = request->pointer_count;
    claim *claims = calloc(request->pointer_count + 1, sizeof *claims);
    if (!claims)
        return error_no_memory();
    pk_status status = hold_and_run(arrays, request, claims, culprit);
    for (size_t i = 0; i < request->pointer_count; i++)
        object_release(claims[i].buffer ? &claims[i].buffer->base : NULL);
    free(claims);
    return status;
}
