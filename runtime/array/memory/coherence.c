/* coherence.c: keeps a buffer's host copy and its replicas coherent.
 *
 * Invariant: every byte is valid somewhere or is still zero. Validity follows program order:
 * it changes when a task is queued, not when the task ends. The scheduler makes whoever relies on
 * the new state wait for that task.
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
#include "schedule/bad_index.h"
#include "schedule/devices/topology.h"

#include <string.h>

enum { PIECES_AT_ONCE = 256 };

/* ---- Validity ---- */

pk_status coherence_reserve(buffer *b, size_t changes)
{
    buffer_end_run(b); /* Another thread may have begun one, which has reserved the same room. */
    return validity_reserve(&b->validity, changes);
}

void coherence_note(buffer *b, byte_range range, validity_change change, unsigned sides)
{
    sched_assert_locked(b->arrays->sched);
    assert(!b->windows.run_limit);
    assert(change != DROPPED_FROM || validity_covers(&b->validity, range, VALID_ANY & ~sides));
    if (change == WRITTEN_ON)
        b->stamp = 0;
    if (change == DROPPED_FROM)
        validity_update(&b->validity, range, ~sides, 0);
    else
        validity_update(&b->validity, range, change == COPIED_TO ? VALID_ANY : 0, sides);
}

void coherence_note_device_use(buffer *b, unsigned device, byte_range range, bool writes)
{
    if (writes) {
        coherence_note(b, range, WRITTEN_ON, valid_on(device));
        prefetch_note_write(b, range);
    }
    buffer_touch(b, device);
    b->small_writes = b->misses = 0;
    b->last_fetch = (byte_range){0};
}

/* ---- Transfers ---- */

step_status coherence_ensure_host(buffer *b)
{
    if (b->host)
        return PK_OK;
    pool_block *block = NULL;
    step_status status = pool_acquire(&b->arrays->host, b->size, &block);
    TRY(step_outcome(status));
    if (b->host || buffer_check_alive(b) != PK_OK) {
        pool_release(&b->arrays->host, block);
        return step_retry_after(buffer_check_alive(b));
    }
    block->resource.subject = &b->subject;
    b->host = block;
    return status;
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
    /* Replay may hold back only transfers of the host copy. staging.c polls for its ring's. */
    task.is_reachable = b->host && host == block_host(b->host) + piece.begin &&
                        pool_is_reachable(&b->arrays->host, b->host);
    return sched_submit(b->arrays->sched, &task);
}

/* Queues the start of the stretch: as many pieces as the driver takes without blocking. Each piece
 * also claims the bytes of the earlier ones, which keeps all on one stream with no events. */
static step_status submit_pieces(buffer *b, unsigned device, byte_range stretch, bool upload,
                                 transfer_cause cause)
{
    TRY(coherence_ensure_host(b));
    TRY(pool_pin(&b->arrays->host, b->host, stretch));
    replica *r = &b->replicas[device];
    r->was_uploaded |= upload;
    byte_range rest = stretch;
    for (int i = 0; i < PIECES_AT_ONCE && range_size(rest); i++) {
        byte_range piece = pool_transfer_piece(b->host, rest), so_far = {stretch.begin, piece.end};
        sched_access accesses[] = {replica_access(r, so_far, upload),
                                   {&b->host->resource, so_far, !upload}};
        TRY(coherence_reserve(b, 1));
        TRY(coherence_submit_transfer(b, device, piece, block_host(b->host) + piece.begin, upload,
                                      cause, accesses, COUNT_OF(accesses)));
        coherence_note(b, piece, COPIED_TO, upload ? valid_on(device) : VALID_HOST);
        rest.begin = piece.end;
    }
    return PK_OK;
}

/* Copies the range from the replica on `source`, or clears it if that is the device itself. */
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
    TRY(coherence_reserve(b, 1));
    TRY(sched_submit(b->arrays->sched, &task));
    coherence_note(b, range, COPIED_TO, valid_on(device));
    if (clears_slack)
        replica_note_cleared_slack(to);
    return PK_OK;
}

/* The task claims the elements as well as the slack. That orders it after any overrun by the
 * block's last owner, and before every launch on this buffer. */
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

/* Queues a transfer towards the device, over the fastest link. With no link, that is a download,
 * and the next call uploads. */
static step_status transfer_to_device(buffer *b, unsigned device, byte_range stretch,
                                      unsigned valid, transfer_cause cause)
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

step_status coherence_fill(buffer *b, byte_range range, unsigned side, transfer_cause cause)
{
    escape_ungroup(b);
    buffer_end_run(b);
    unsigned enough = side == VALID_HOST ? VALID_HOST | VALID_ZERO : side, valid;
    for (byte_range piece; validity_next_lacking(&b->validity, &range, enough, &piece, &valid);
         range.begin = piece.begin) {
        TRY(sched_before_submit(b->arrays->sched));
        TRY(side == VALID_HOST ? submit_pieces(b, first_device_of(valid), piece, false, cause)
                               : transfer_to_device(b, first_device_of(side), piece, valid, cause));
    }
    return PK_OK;
}

/* The caller has waited for any queued transfer that uses these bytes. */
static pk_status clear_host_zeros(buffer *b, byte_range range)
{
    byte_range stretch;
    unsigned valid;
    while (validity_next_lacking(&b->validity, &range, VALID_HOST, &stretch, &valid)) {
        TRY(coherence_reserve(b, 1));
        if (!b->host->is_fresh)
            memset(block_host(b->host) + stretch.begin, 0, range_size(stretch));
        spoil_clear(spoiled_map(b), host_addresses(b, stretch));
        coherence_note(b, stretch, COPIED_TO, VALID_HOST);
    }
    return PK_OK;
}

static sched_access host_write(buffer *b, byte_range range)
{
    return (sched_access){&b->host->resource, range, true};
}

/* ---- Merging spans ---- */

static step_status merge_on_host(buffer *b)
{
    byte_range whole = buffer_whole(b), rest = whole, zeros;
    unsigned valid;
    TRY(coherence_ensure_host(b));
    TRY(coherence_fill(b, whole, VALID_HOST, CAUSE_SCATTERED));
    /* A block from the pool may still have a transfer of its last owner under way. */
    while (validity_next_lacking(&b->validity, &rest, VALID_HOST, &zeros, &valid))
        TRY(sched_wait_step(b->arrays->sched, host_write(b, zeros)));
    TRY(clear_host_zeros(b, whole));
    coherence_note(b, whole, WRITTEN_ON, VALID_HOST);
    return PK_OK;
}

/* It avoids waiting for the device. So it takes the host only if that has all the bytes and is the
 * side that uses them, or if no replica covers the buffer. */
step_status coherence_merge_spans(buffer *b)
{
    scheduler *s = b->arrays->sched;
    byte_range whole = buffer_whole(b);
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
    unsigned host = validity_covers(&b->validity, whole, VALID_HOST) ? VALID_HOST : 0;
    coherence_note(b, whole, WRITTEN_ON, valid_on(device) | host);
    return PK_OK;
}

/* ---- Preparing a side for a use ---- */

step_status coherence_prepare_device(buffer *b, unsigned device, byte_range range, pk_access access)
{
    assert(!b->is_freed && !b->is_grouped && !b->windows.run_limit); /* as the gate leaves it */
    buffer_close_windows(b);
    b->prefetch.device_has_read |= access & PK_READ;
    TRY(evict_to_fit_one(b, device, range));
    if (!(access & PK_READ) || validity_covers(&b->validity, range, valid_on(device)))
        return PK_OK;
    return coherence_fill(b, range, valid_on(device), CAUSE_NEEDED);
}

static step_status prepare_host(buffer *b, const buffer_hold *hold)
{
    TRY(buffer_begin_use(b, hold->range, use_that(hold->access & PK_WRITE)));
    return coherence_ensure_host(b);
}

/* The hold keeps other threads from undoing this work, however long it waits. */
static pk_status fetch_held(buffer *b, const buffer_hold *hold)
{
    scheduler *s = b->arrays->sched;
    bool reads = hold->access & PK_READ, writes = hold->access & PK_WRITE;
    if (reads && hold->kind != HOLD_ELEMENT && !hold->is_for_writing)
        prefetch_note_read(b, hold->range);
    if (reads)
        TRY_WITH_RETRY(s, coherence_fill(b, hold->range, VALID_HOST, CAUSE_NEEDED));
    bool clears = reads && !validity_covers(&b->validity, hold->range, VALID_HOST);
    TRY(sched_wait(s, (sched_access){&b->host->resource, hold->range, writes || clears}));
    if (!writes || hold->kind == HOLD_MAPPING)
        TRY(bad_index_raise(s));
    buffer_end_run(b);
    if (clears)
        TRY(clear_host_zeros(b, hold->range));
    if (reads)
        holders_note_host_read(b, hold->range);
    if (writes) {
        TRY(coherence_reserve(b, 1));
        coherence_note(b, hold->range, WRITTEN_ON, VALID_HOST);
    }
    return PK_OK;
}

pk_status coherence_hold_host(buffer *b, buffer_hold *hold)
{
    TRY_WITH_RETRY(b->arrays->sched, prepare_host(b, hold));
    buffer_add_hold(b, hold);
    pk_status status = fetch_held(b, hold);
    if (status != PK_OK)
        buffer_drop_hold(b, hold);
    return status;
}
