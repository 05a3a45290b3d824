/* direct_transfer.c: moves bytes straight between the user's memory and a replica.
 *
 * Invariant: a large upload is never queued behind a kernel. So it ends in bounded time, and its
 * ring delays no other copy. If kernels still use the old contents, the upload goes to spare device
 * memory, and a copy on the device follows the kernels. */
#include "array/transfer/direct_transfer.h"

#include "array/memory/evict.h"
#include "array/spoiled.h"
#include "array/transfer/staging.h"
#include "core/os/clock.h"
#include "schedule/bad_index.h"

/* Below this size it is cheaper to use the host copy, whose one transfer can be prefetched. */
enum { DIRECT_TRANSFER_MIN = 2 << 20 };

typedef enum { DECLINED, DEVICE_BUSY, COPIED } outcome;

typedef struct {
    const layout *inside, *host;
    bool inward;
    bool at_any_size;
    bool may_wait; /* for kernels that use the old contents */
    unsigned device;
    outcome outcome;
} direct_transfer;

static bool is_large(byte_range range)
{
    return range_size(range) >= DIRECT_TRANSFER_MIN;
}

static const replica *replica_of(const direct_transfer *c)
{
    return &c->inside->buffer->replicas[c->device];
}

/* ---- Without a ring ---- */

static direct_queue *direct_of(const direct_transfer *c)
{
    return &c->inside->buffer->arrays->devices[c->device].direct;
}

/* The user's memory must outlast this transfer, even if the call is interrupted or the context
 * closes. So it runs on a queue of its own, and this waits for it, without the lock. */
static pk_status transfer_pinned(const direct_transfer *c, byte_range range)
{
    backend *device = c->inside->buffer->arrays->sched->devices[c->device];
    const backend_ops *ops = device->ops;
    direct_queue *direct = direct_of(c);
    backend_ptr address = replica_address(replica_of(c), range.begin);
    if (!direct->queue)
        TRY(ops->queue_create(device, &direct->queue));
    if (!direct->event)
        TRY(ops->event_create(device, &direct->event));
    TRY(c->inward
            ? ops->upload(device, direct->queue, address, c->host->data, range_size(range))
            : ops->download(device, direct->queue, c->host->data, address, range_size(range)));
    TRY(ops->event_record(device, direct->event, direct->queue));
    for (bool done = false; !done;)
        TRY(ops->event_wait(device, direct->event, SECONDS, &done));
    return PK_OK;
}

static bool can_transfer_pinned(const direct_transfer *c, byte_range range)
{
    backend *device = c->inside->buffer->arrays->sched->devices[c->device];
    return is_large(range) && device->ops->is_pinned && !direct_of(c)->is_taken &&
           layout_same_bytes(c->inside, c->host) &&
           device->ops->is_pinned(device, c->host->data, range_size(range));
}

/* The caller has waited for the tasks that conflict with this copy. */
static pk_status copy_directly(const direct_transfer *c, byte_range range)
{
    buffer *b = c->inside->buffer;
    scheduler *s = b->arrays->sched;
    bool in_place = s->backend->info.is_host_memory;
    pk_status status = PK_OK;
    direct_of(c)->is_taken = !in_place;
    trace_interval copying = trace_begin(s, HOST_COPIES, &b->subject);
    const replica *r = replica_of(c);
    void *token = sched_begin_wait(s);
    if (in_place)
        staging_copy_in_place(c->inside, block_host(r->block) + (range.begin - r->extent.begin),
                              c->host, c->inward);
    else
        status = transfer_pinned(c, range);
    sched_end_wait(s, token);
    trace_end(s, &copying);
    direct_of(c)->is_taken = false;
    TRY(sched_note_status(s, status));
    trace_direct_transfer(s, &copying, c->inward, range_size(range));
    *(c->inward ? &s->counters.bytes_uploaded : &s->counters.bytes_downloaded) += range_size(range);
    if (!c->inward)
        return PK_OK;
    spoil_clear(spoiled_map(b), access_addresses(replica_access(r, range, true)));
    TRY(coherence_reserve(b, 1));
    coherence_note(b, range, WRITTEN_ON, valid_on(c->device));
    return PK_OK;
}

/* ---- One attempt, with the lock ---- */

static bool suits_write(direct_transfer *c, byte_range range)
{
    buffer *b = c->inside->buffer;
    scheduler *s = b->arrays->sched;
    c->device = 0;
    bool is_there = buffer_find_device(b, range, &c->device);
    if (!is_large(range) && !c->at_any_size)
        return is_there && b->host &&
               !sched_is_ready(s, (sched_access){&b->host->resource, range, true}, true);
    /* With several devices, only a launch will tell which one needs the bytes. */
    if (s->device_count > 1)
        return buffer_is_fixed(b);
    /* An array that only the host has used stays there. So does one that would cause an
     * eviction. */
    return is_there ||
           (!b->host && !b->replicas[0].block && evict_is_unneeded(b->arrays, 0, b->size));
}

static bool suits_read(const buffer *b, byte_range range, unsigned *device)
{
    return !b->pointees && buffer_find_device(b, range, device) &&
           validity_covers(&b->validity, range, valid_on(*device) | VALID_ZERO) &&
           !validity_covers(&b->validity, range, VALID_HOST | VALID_ZERO);
}

/* On the CPU, the user's memory may be another library's view of these very bytes. */
static bool overlaps_itself(const direct_transfer *c, byte_range range)
{
    const buffer *b = c->inside->buffer;
    if (!b->shares || !b->arrays->sched->backend->info.is_host_memory)
        return false;
    layout host = *c->host;
    host.offset = (uintptr_t)host.data; /* so that layout_range() gives addresses */
    uint64_t start = buffer_fixed_block(b)->address;
    return range_overlaps(layout_range(&host),
                          (byte_range){start + range.begin, start + range.end});
}

static step_status prepare(direct_transfer *c, byte_range range, bool *suits)
{
    buffer *b = c->inside->buffer;
    scheduler *s = b->arrays->sched;
    TRY(buffer_begin_use(b, range, use_that(c->inward)));
    *suits = !s->faulted && !overlaps_itself(c, range) &&
             (c->inward ? suits_write(c, range) : suits_read(b, range, &c->device));
    if (!*suits)
        return PK_OK;
    TRY(sched_before_submit(s));
    return coherence_prepare_device(b, c->device, range, c->inward ? PK_WRITE : PK_READ);
}

static pk_status copy_held(direct_transfer *c, byte_range range)
{
    buffer *b = c->inside->buffer;
    scheduler *s = b->arrays->sched;
    sched_access access = replica_access(replica_of(c), range, c->inward);
    if (c->inward && is_large(range) && !c->may_wait && !sched_is_ready(s, access, true)) {
        c->outcome = DEVICE_BUSY;
        return PK_OK;
    }
    bool in_place = (is_large(range) || c->at_any_size) && s->backend->info.is_host_memory;
    bool is_pinned = can_transfer_pinned(c, range);
    if (in_place || is_pinned || (c->inward && is_large(range)))
        TRY(sched_wait(s, access));
    if (!c->inward) {
        TRY(sched_flush(s)); /* A held launch may yet be refused. */
        TRY(spoiled_check_device(b, c->device, range));
    }
    if (in_place || (is_pinned && !direct_of(c)->is_taken))
        TRY(copy_directly(c, range));
    else
        TRY(staging_transfer(c->inside, c->device, c->host, c->inward));
    c->outcome = COPIED;
    return PK_OK;
}

static pk_status attempt_locked(direct_transfer *c)
{
    buffer *b = c->inside->buffer;
    scheduler *s = b->arrays->sched;
    buffer_hold hold = {.range = layout_range(c->inside),
                        .access = c->inward ? PK_WRITE : PK_READ,
                        .kind = HOLD_COPY};
    bool suits = false;
    TRY_WITH_RETRY(s, prepare(c, hold.range, &suits));
    if (!suits)
        return PK_OK;
    b->arrays->use_count++;
    buffer_touch(b, c->device);
    buffer_add_hold(b, &hold);
    pk_status status = copy_held(c, hold.range);
    buffer_drop_hold(b, &hold);
    TRY(status);
    if (c->outcome == COPIED)
        buffer_trace_host(b, hold.range, hold.access);
    return c->inward ? sched_after_submit(s) : bad_index_raise(s);
}

static pk_status attempt(direct_transfer *c)
{
    scheduler *s = c->inside->buffer->arrays->sched;
    c->outcome = DECLINED;
    TRY(sched_lock_if_open(s));
    pk_status status = attempt_locked(c);
    sched_unlock(s);
    return status == PK_ERR_MEMORY ? PK_OK : status; /* The host copy may still fit. */
}

/* ---- Choosing ---- */

static pk_status write_through_spare(const layout *to, const layout *from, bool *done)
{
    array_context *arrays = to->buffer->arrays;
    size_t size = range_size(layout_range(to));
    if (size > arrays->devices[0].pool.cache_limit)
        return PK_OK;
    layout spare = *to;
    spare.offset = 0;
    TRY(buffer_new(arrays, size, 0, &spare.buffer));
    direct_transfer c = {.inside = &spare, .host = from, .inward = true};
    pk_status status = attempt(&c);
    if (status == PK_OK && c.outcome == COPIED)
        status =
            buffer_copy_on_device(to->buffer, to->offset, spare.buffer, layout_range(&spare), done);
    object_release(&spare.buffer->base);
    return status;
}

pk_status direct_transfer_write(const layout *to, const layout *from, bool *done)
{
    direct_transfer c = {.inside = to, .host = from, .inward = true};
    TRY(attempt(&c));
    *done = c.outcome == COPIED;
    if (c.outcome != DEVICE_BUSY)
        return PK_OK;
    TRY(write_through_spare(to, from, done));
    if (*done)
        return PK_OK;
    c.may_wait = true;
    TRY(attempt(&c));
    *done = c.outcome == COPIED;
    return PK_OK;
}

pk_status direct_transfer_read(const layout *to, const layout *from, bool *done)
{
    direct_transfer c = {.inside = from, .host = to};
    if (is_large(layout_range(from)))
        TRY(attempt(&c));
    *done = c.outcome == COPIED;
    return PK_OK;
}

pk_status array_upload(const array *a, size_t offset, const void *bytes, size_t size)
{
    layout from, to;
    TRY(layout_pack(&from, PK_TYPE_UINT8, &(int64_t){(int64_t)size}, 1, PK_ORDER_C, &size));
    to = from;
    from.data = (char *)bytes;
    to.buffer = a->buffer;
    to.offset = a->offset + offset;
    direct_transfer c = {
        .inside = &to, .host = &from, .inward = true, .at_any_size = true, .may_wait = true};
    TRY(attempt(&c));
    return c.outcome == COPIED ? PK_OK : layout_copy(&to, &from);
}
