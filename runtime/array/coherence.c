/* coherence.c: keeps a buffer's host and device copies coherent.
 *
 * Invariant: every byte is valid somewhere or is still zero. Validity is in program
 * order: it changes when a task is queued, and the scheduler sees to it that whoever
 * relies on it waits for that task.
 *
 *   state        to use it on the device   to use it on the host
 *   zero         clear it there            clear it there
 *   host only    upload                    -
 *   device only  -                         download
 *
 * A write then leaves only the writer's copy valid. */
#include "array/buffer.h"

#include <string.h>

enum { MAX_SPANS = 256, LONG_UPLOAD = 1 << 20, PIECES_AT_ONCE = 256 };

/* Gives the buffer its host or device block. May unlock. */
static pk_status ensure_block(buffer *b, pool *from, pool_block **slot)
{
    if (*slot)
        return PK_OK;
    pool_block *block = NULL;
    pk_status status = pool_acquire(from, b->size, &block);
    if (status == PK_ERR_MEMORY && b->store->kept_bytes)
        error_format("%s; %zu bytes are in arrays whose pointer was read, which stay until free()",
                     pk_last_error(), b->store->kept_bytes);
    TRY(status);
    status = buffer_check_alive(b);
    if (status != PK_OK || *slot) {
        pool_release(from, block);
        return status;
    }
    block->resource.subject = &b->subject;
    *slot = block;
    return PK_OK;
}

/* Pins the host memory of the bytes that must cross to `side`. May unlock. */
static pk_status pin_missing(buffer *b, byte_range range, unsigned side)
{
    const scheduler *s = b->store->sched;
    uint64_t unlocks = s->unlocks;
    byte_range stretch;
    unsigned valid;
    while (s->unlocks == unlocks &&
           validity_next_lacking(&b->validity, &range, side | VALID_ZERO, &stretch, &valid))
        TRY(pool_pin(&b->store->host, b->host, stretch));
    return PK_OK;
}

pk_status coherence_submit_transfer(buffer *b, byte_range piece, void *host, bool upload,
                                    transfer_cause cause, const sched_access *accesses,
                                    size_t access_count)
{
    sched_task task = {.operation = upload ? TASK_UPLOAD : TASK_DOWNLOAD,
                       .accesses = accesses,
                       .access_count = access_count,
                       .to = b->device->address + piece.begin,
                       .from = b->device->address + piece.begin,
                       .host = host,
                       .size = range_size(piece),
                       .cause = cause};
    /* A ring's transfers must not be held back: their ends are being watched. */
    task.is_reachable = b->host && host == block_host(b->host) + piece.begin &&
                        pool_is_reachable(&b->store->host, b->host);
    return sched_submit(b->store->sched, &task);
}

/* Long uploads share one link. Side by side they would all end late, so those that wait
 * for nothing else take turns, and the first one's kernel runs during the second. */
static bool takes_turns(buffer *b, byte_range stretch)
{
    scheduler *s = b->store->sched;
    return range_size(stretch) >= LONG_UPLOAD &&
           s->options->parent_stream_policy == PARENT_STREAM_DISJOINT &&
           sched_is_ready(s, (sched_access){&b->device->resource, stretch, true}, true) &&
           sched_is_ready(s, (sched_access){&b->host->resource, stretch, false}, true);
}

/* Queues as much of the stretch as the driver takes without blocking. Each piece claims the
 * bytes of those before it too, which keeps them on one stream with no events between. */
static pk_status submit_pieces(buffer *b, byte_range stretch, unsigned side, transfer_cause cause)
{
    bool upload = side == VALID_DEVICE, is_ordered = upload && takes_turns(b, stretch);
    byte_range rest = stretch;
    for (int i = 0; i < PIECES_AT_ONCE && range_size(rest); i++) {
        byte_range piece = pool_transfer_piece(b->host, rest), so_far = {stretch.begin, piece.end};
        sched_access accesses[] = {{&b->device->resource, so_far, upload},
                                   {&b->host->resource, so_far, !upload},
                                   {&b->store->upload_order, {0, 1}, true}};
        TRY(validity_reserve(&b->validity, 1));
        TRY(coherence_submit_transfer(b, piece, block_host(b->host) + piece.begin, upload, cause,
                                      accesses, is_ordered ? 3 : 2));
        validity_update(&b->validity, piece, VALID_ANY, side);
        rest.begin = piece.end;
    }
    return PK_OK;
}

static pk_status submit_zero(buffer *b, byte_range range)
{
    sched_access access = {&b->device->resource, range, true};
    sched_task task = {.operation = TASK_ZERO,
                       .accesses = &access,
                       .access_count = 1,
                       .to = b->device->address + range.begin,
                       .size = range_size(range)};
    return sched_submit(b->store->sched, &task);
}

pk_status coherence_fill(buffer *b, byte_range range, unsigned side, transfer_cause cause)
{
    scheduler *s = b->store->sched;
    uint64_t unlocks = s->unlocks;
    buffer_end_run(b); /* a run that another thread began must keep its room in the list */
    unsigned enough = side == VALID_HOST ? VALID_HOST | VALID_ZERO : VALID_DEVICE;
    TRY(pin_missing(b, range, side));
    byte_range piece;
    unsigned valid;
    while (s->unlocks == unlocks &&
           validity_next_lacking(&b->validity, &range, enough, &piece, &valid)) {
        TRY(sched_admit(s));
        if (s->unlocks != unlocks)
            break;
        if (valid & VALID_ZERO) {
            TRY(validity_reserve(&b->validity, 1));
            TRY(submit_zero(b, piece));
            validity_update(&b->validity, piece, VALID_ANY, side);
        } else {
            TRY(submit_pieces(b, piece, side, cause));
            range.begin = piece.begin;
        }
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
        validity_update(&b->validity, stretch, VALID_ANY, VALID_HOST);
    }
    return PK_OK;
}

static sched_access host_write(buffer *b, byte_range range)
{
    return (sched_access){&b->host->resource, range, true};
}

/* Brings an overlong validity list down to one span, without waiting for the device:
 * on the host if all is there and the host is the one using it, and else on the device.
 * Held bytes must keep their host copy, so a buffer with holds waits for its turn.
 * May unlock. */
static pk_status merge_spans(buffer *b)
{
    scheduler *s = b->store->sched;
    byte_range whole = buffer_whole(b);
    uint64_t unlocks = s->unlocks;
    buffer_close_windows(b);
    if (b->host && (!b->device || b->misses) &&
        validity_covers(&b->validity, whole, VALID_HOST | VALID_ZERO) &&
        sched_is_ready(s, host_write(b, whole), true)) {
        TRY(clear_host_zeros(b, whole));
        validity_update(&b->validity, whole, 0, VALID_HOST);
        return PK_OK;
    }
    if (s->faulted)
        return PK_OK;
    TRY(ensure_block(b, &b->store->device, &b->device));
    if (s->unlocks == unlocks)
        TRY(coherence_fill(b, whole, VALID_DEVICE, CAUSE_SCATTERED));
    if (s->unlocks != unlocks)
        return PK_OK;
    bool host_has_all = validity_covers(&b->validity, whole, VALID_HOST);
    validity_update(&b->validity, whole, host_has_all ? VALID_HOST : 0, VALID_DEVICE);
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
    TRY_UNTIL_STEADY(b->store->sched, begin_once(b, range, writes));
    return PK_OK;
}

pk_status coherence_prepare_device(buffer *b, byte_range range, pk_access access)
{
    const scheduler *s = b->store->sched;
    TRY(buffer_await_access(b, range, access & PK_WRITE));
    buffer_close_windows(b);
    b->habits.device_has_read |= access & PK_READ;
    uint64_t unlocks = s->unlocks;
    TRY(ensure_block(b, &b->store->device, &b->device));
    if (s->unlocks != unlocks || !(access & PK_READ) ||
        validity_covers(&b->validity, range, VALID_DEVICE))
        return PK_OK;
    return coherence_fill(b, range, VALID_DEVICE, CAUSE_NEEDED);
}

void coherence_note_device_write(buffer *b, byte_range range)
{
    validity_update(&b->validity, range, 0, VALID_DEVICE);
    ahead_note_write(b, range);
}

pk_status coherence_ensure_host(buffer *b)
{
    return ensure_block(b, &b->store->host, &b->host);
}

static pk_status prepare_host(buffer *b, const buffer_hold *hold)
{
    TRY(coherence_begin(b, hold->range, hold->access & PK_WRITE));
    return coherence_ensure_host(b);
}

/* With the hold in place no other thread can undo this work, however long it waits. */
static pk_status complete_host(buffer *b, const buffer_hold *hold)
{
    scheduler *s = b->store->sched;
    bool reads = hold->access & PK_READ, writes = hold->access & PK_WRITE;
    if (reads && hold->kind != HOLD_ELEMENT)
        ahead_note_read(b, hold->range);
    if (reads)
        TRY_UNTIL_STEADY(s, coherence_fill(b, hold->range, VALID_HOST, CAUSE_NEEDED));
    bool clears = reads && !validity_covers(&b->validity, hold->range, VALID_HOST);
    TRY(sched_wait(s, (sched_access){&b->host->resource, hold->range, writes || clears}));
    if (reads)
        TRY(sched_take_failure(s));
    buffer_end_run(b);
    if (clears)
        TRY(clear_host_zeros(b, hold->range));
    if (writes) {
        TRY(validity_reserve(&b->validity, 1));
        validity_update(&b->validity, hold->range, 0, VALID_HOST);
    }
    return PK_OK;
}

pk_status coherence_hold_host(buffer *b, buffer_hold *hold)
{
    TRY_UNTIL_STEADY(b->store->sched, prepare_host(b, hold));
    buffer_add_hold(b, hold);
    pk_status status = complete_host(b, hold);
    if (status != PK_OK)
        buffer_drop_hold(b, hold);
    return status;
}
