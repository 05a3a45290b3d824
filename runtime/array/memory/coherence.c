/* coherence.c: keeps a buffer's host copy and its replicas coherent.
 *
 * Invariant: every byte is valid somewhere or is still zero. Validity is in program
 * order: it changes when a task is queued, and the scheduler sees to it that whoever
 * relies on it waits for that task.
 *
 *   valid on         to use it on a device              to use it on the host
 *   none (zero)      clear it there                     clear it there
 *   the host         upload                             -
 *   another device   copy it over, or else relay it     download
 *
 * A write then leaves only the writer's copy valid. */
#include "array/escape.h"
#include "array/holders.h"
#include "array/memory/evict.h"
#include "array/spoiled.h"
#include "schedule/devices/topology.h"

#include <string.h>

enum { MAX_SPANS = 256, LONG_UPLOAD = 1 << 20, PIECES_AT_ONCE = 256 };

pk_status coherence_ensure_host(buffer *b)
{
    if (b->host)
        return PK_OK;
    pool_block *block = NULL;
    TRY(pool_acquire(&b->arrays->host, b->size, &block));
    pk_status status = buffer_check_alive(b);
    if (status != PK_OK || b->host) {
        pool_release(&b->arrays->host, block);
        return status;
    }
    block->resource.subject = &b->subject;
    b->host = block;
    return PK_OK;
}

pk_status coherence_submit_transfer(buffer *b, unsigned device, byte_range piece, void *host,
                                    bool upload, transfer_cause cause, const sched_access *accesses,
                                    size_t access_count)
{
    uint64_t address = replica_address(&b->replicas[device], piece.begin);
    sched_task task = {.operation = upload ? TASK_UPLOAD : TASK_DOWNLOAD,
                       .device = device,
                       .accesses = accesses,
                       .access_count = access_count,
                       .to = address,
                       .from = address,
                       .host = host,
                       .size = range_size(piece),
                       .cause = cause};
    /* A ring's transfers must not be held back: their ends are being watched. */
    task.is_reachable = b->host && host == block_host(b->host) + piece.begin &&
                        pool_is_reachable(&b->arrays->host, b->host);
    return sched_submit(b->arrays->sched, &task);
}

/* Long uploads share one link. Side by side they would all end late, so those that wait
 * for nothing else take turns, and the first one's kernel runs during the second. */
static bool takes_turns(buffer *b, const replica *r, byte_range stretch)
{
    scheduler *s = b->arrays->sched;
    return range_size(stretch) >= LONG_UPLOAD &&
           s->options->parent_stream_policy != PARENT_STREAM_SAME &&
           sched_is_ready(s, replica_access(r, stretch, true), true) &&
           sched_is_ready(s, (sched_access){&b->host->resource, stretch, false}, true);
}

/* Queues as much of the stretch as the driver takes without blocking, unless it must unlock. Each
 * piece claims the bytes of those before it too, which keeps them on one stream with no events
 * between. */
static pk_status submit_pieces(buffer *b, unsigned device, byte_range stretch, bool upload,
                               transfer_cause cause)
{
    const scheduler *s = b->arrays->sched;
    uint64_t unlocks = s->unlocks;
    TRY(coherence_ensure_host(b));
    TRY(pool_pin(&b->arrays->host, b->host, stretch));
    if (s->unlocks != unlocks)
        return PK_OK;
    replica *r = &b->replicas[device];
    bool is_ordered = upload && takes_turns(b, r, stretch);
    r->was_uploaded |= upload;
    byte_range rest = stretch;
    for (int i = 0; i < PIECES_AT_ONCE && range_size(rest); i++) {
        byte_range piece = pool_transfer_piece(b->host, rest), so_far = {stretch.begin, piece.end};
        sched_access accesses[] = {replica_access(r, so_far, upload),
                                   {&b->host->resource, so_far, !upload},
                                   {&b->arrays->devices[device].upload_order, {0, 1}, true}};
        TRY(validity_reserve(&b->validity, 1));
        TRY(coherence_submit_transfer(b, device, piece, block_host(b->host) + piece.begin, upload,
                                      cause, accesses, is_ordered ? 3 : 2));
        validity_update(&b->validity, piece, VALID_ANY, upload ? valid_on(device) : VALID_HOST);
        rest.begin = piece.end;
    }
    return PK_OK;
}

/* From a peer's replica, or with zeros if `source` is the device itself. */
static pk_status submit_on_device(buffer *b, unsigned device, unsigned source, byte_range range)
{
    replica *to = &b->replicas[device], *from = &b->replicas[source];
    bool clears_slack = source == device && !to->has_own_slack && range_covers(range, to->extent);
    byte_range written = {range.begin, range.end + (clears_slack ? POOL_SLACK : 0)};
    sched_access accesses[] = {replica_access(to, written, true),
                               replica_access(from, range, false)};
    sched_task task = {.operation = source == device ? TASK_ZERO : TASK_PEER_COPY,
                       .device = device,
                       .accesses = accesses,
                       .access_count = source == device ? 1 : 2,
                       .to = replica_address(to, range.begin),
                       .from = source == device ? 0 : replica_address(from, range.begin),
                       .size = range_size(written),
                       .source = source};
    TRY(validity_reserve(&b->validity, 1));
    TRY(sched_submit(b->arrays->sched, &task));
    validity_update(&b->validity, range, VALID_ANY, valid_on(device));
    if (clears_slack)
        replica_note_cleared_slack(to);
    return PK_OK;
}

/* The task claims the elements too. That puts it after an earlier owner's overruns, and before
 * every launch on this one. */
pk_status coherence_clear_slack(buffer *b, unsigned device)
{
    replica *r = &b->replicas[device];
    if (r->has_own_slack)
        return PK_OK;
    sched_access all = {&r->block->resource, {0, range_size(r->extent) + POOL_SLACK}, true};
    TRY(sched_submit(b->arrays->sched, &(sched_task){.operation = TASK_ZERO,
                                                     .device = device,
                                                     .accesses = &all,
                                                     .access_count = 1,
                                                     .to = replica_address(r, r->extent.end),
                                                     .size = POOL_SLACK}));
    replica_note_cleared_slack(r);
    return PK_OK;
}

/* Takes one step towards making the stretch valid on the device, over the fastest link. */
static pk_status bring(buffer *b, unsigned device, byte_range stretch, unsigned valid,
                       transfer_cause cause)
{
    const scheduler *s = b->arrays->sched;
    if (valid & VALID_ZERO)
        return submit_on_device(b, device, device, stretch);
    unsigned source = FROM_HOST;
    uint32_t rate = valid & VALID_HOST ? s->links[FROM_HOST][device] : 0;
    for (unsigned peer = 0; peer < s->device_count; peer++) {
        if (valid & valid_on(peer) && s->links[peer][device] > rate) {
            source = peer;
            rate = s->links[peer][device];
        }
    }
    if (source != FROM_HOST)
        return submit_on_device(b, device, source, stretch);
    if (valid & VALID_HOST)
        return submit_pieces(b, device, stretch, true, cause);
    return submit_pieces(b, first_device_of(valid), stretch, false, CAUSE_RELAYED);
}

pk_status coherence_fill(buffer *b, byte_range range, unsigned side, transfer_cause cause)
{
    scheduler *s = b->arrays->sched;
    uint64_t unlocks = s->unlocks;
    escape_ungroup(b);
    buffer_end_run(b); /* a run that another thread began must keep its room in the list */
    unsigned enough = side == VALID_HOST ? VALID_HOST | VALID_ZERO : side, valid;
    for (byte_range piece; s->unlocks == unlocks &&
                           validity_next_lacking(&b->validity, &range, enough, &piece, &valid);
         range.begin = piece.begin) {
        TRY(sched_admit(s));
        if (s->unlocks == unlocks)
            TRY(side == VALID_HOST ? submit_pieces(b, first_device_of(valid), piece, false, cause)
                                   : bring(b, first_device_of(side), piece, valid, cause));
    }
    return PK_OK;
}

/* No queued copy may be using the bytes that are still zero. */
static pk_status clear_host_zeros(buffer *b, byte_range range)
{
    byte_range stretch;
    unsigned valid;
    while (validity_next_lacking(&b->validity, &range, VALID_HOST, &stretch, &valid)) {
        TRY(validity_reserve(&b->validity, 1));
        if (!b->host->is_fresh)
            memset(block_host(b->host) + stretch.begin, 0, range_size(stretch));
        spoil_clear(spoiled_map(b), host_addresses(b, stretch));
        validity_update(&b->validity, stretch, VALID_ANY, VALID_HOST);
    }
    return PK_OK;
}

static sched_access host_write(buffer *b, byte_range range)
{
    return (sched_access){&b->host->resource, range, true};
}

/* Its block may have come from the pool with a transfer still under way. May unlock. */
static pk_status merge_on_host(buffer *b)
{
    scheduler *s = b->arrays->sched;
    byte_range whole = buffer_whole(b), rest = whole, zeros;
    uint64_t unlocks = s->unlocks;
    unsigned valid;
    TRY(coherence_ensure_host(b));
    if (s->unlocks == unlocks)
        TRY(coherence_fill(b, whole, VALID_HOST, CAUSE_SCATTERED));
    while (s->unlocks == unlocks &&
           validity_next_lacking(&b->validity, &rest, VALID_HOST, &zeros, &valid))
        TRY(sched_wait(s, host_write(b, zeros)));
    if (s->unlocks != unlocks)
        return PK_OK;
    TRY(clear_host_zeros(b, whole));
    validity_update(&b->validity, whole, 0, VALID_HOST);
    return PK_OK;
}

/* Brings an overlong validity list down to one span, without waiting for the device:
 * on the host if all is there and the host is the one using it, and else on a device that has
 * room for it all. Held bytes must keep their host copy, so a buffer with holds waits for its turn.
 * May unlock. */
static pk_status merge_spans(buffer *b)
{
    scheduler *s = b->arrays->sched;
    byte_range whole = buffer_whole(b);
    uint64_t unlocks = s->unlocks;
    unsigned device = 0;
    buffer_close_windows(b);
    bool has_device = buffer_find_device(b, whole, &device);
    if (b->host && (!has_device || b->misses) && !b->shares &&
        validity_covers(&b->validity, whole, VALID_HOST | VALID_ZERO) &&
        sched_is_ready(s, host_write(b, whole), true))
        return merge_on_host(b);
    if (s->faulted)
        return PK_OK;
    if (!has_device)
        return merge_on_host(b);
    TRY(coherence_fill(b, whole, valid_on(device), CAUSE_SCATTERED));
    if (s->unlocks != unlocks)
        return PK_OK;
    bool host_has_all = validity_covers(&b->validity, whole, VALID_HOST);
    validity_update(&b->validity, whole, host_has_all ? VALID_HOST : 0, valid_on(device));
    return PK_OK;
}

static pk_status begin_once(buffer *b, byte_range range, bool writes)
{
    TRY(buffer_await_access(b, range, writes));
    buffer_end_run(b);
    return b->validity.count > MAX_SPANS && !b->holds ? merge_spans(b) : PK_OK;
}

pk_status coherence_begin(buffer *b, byte_range range, bool writes)
{
    if (writes && b->is_read_only)
        return error_set(PK_ERR_VALUE,
                         "the array is read-only, as the tensor that it came from is");
    TRY_UNTIL_STEADY(b->arrays->sched, begin_once(b, range, writes));
    return PK_OK;
}

pk_status coherence_prepare_device(buffer *b, unsigned device, byte_range range, pk_access access)
{
    const scheduler *s = b->arrays->sched;
    TRY(buffer_await_access(b, range, access & PK_WRITE));
    buffer_close_windows(b);
    b->prefetch.device_has_read |= access & PK_READ;
    uint64_t unlocks = s->unlocks;
    TRY(evict_to_fit_one(b, device, range));
    if (s->unlocks != unlocks || !(access & PK_READ) ||
        validity_covers(&b->validity, range, valid_on(device)))
        return PK_OK;
    return coherence_fill(b, range, valid_on(device), CAUSE_NEEDED);
}

void coherence_note_device_write(buffer *b, unsigned device, byte_range range)
{
    validity_update(&b->validity, range, 0, valid_on(device));
    prefetch_note_write(b, range);
}

static pk_status prepare_host(buffer *b, const buffer_hold *hold)
{
    TRY(coherence_begin(b, hold->range, hold->access & PK_WRITE));
    return coherence_ensure_host(b);
}

/* With the hold in place no other thread can undo this work, however long it waits. */
static pk_status complete_host(buffer *b, const buffer_hold *hold)
{
    scheduler *s = b->arrays->sched;
    bool reads = hold->access & PK_READ, writes = hold->access & PK_WRITE;
    if (reads && hold->kind != HOLD_ELEMENT && !hold->is_for_writing)
        prefetch_note_read(b, hold->range);
    if (reads)
        TRY_UNTIL_STEADY(s, coherence_fill(b, hold->range, VALID_HOST, CAUSE_NEEDED));
    bool clears = reads && !validity_covers(&b->validity, hold->range, VALID_HOST);
    TRY(sched_wait(s, (sched_access){&b->host->resource, hold->range, writes || clears}));
    buffer_end_run(b);
    if (clears)
        TRY(clear_host_zeros(b, hold->range));
    if (reads)
        holders_note_host_read(b, hold->range);
    if (writes) {
        TRY(validity_reserve(&b->validity, 1));
        validity_update(&b->validity, hold->range, 0, VALID_HOST);
    }
    return PK_OK;
}

pk_status coherence_hold_host(buffer *b, buffer_hold *hold)
{
    TRY_UNTIL_STEADY(b->arrays->sched, prepare_host(b, hold));
    buffer_add_hold(b, hold);
    pk_status status = complete_host(b, hold);
    if (status != PK_OK)
        buffer_drop_hold(b, hold);
    return status;
}
