/* host_access.c: reads and writes single elements.
 *
 * An access outside the buffer's host windows is a *miss*, and opens a window. An access inside one
 * costs a lock and a comparison. Windows start small, so that y[0] moves few bytes. They grow with
 * the number of misses, so that a loop does not pay a transfer for each element. */
#include "array/interop/share.h"
#include "array/spoiled.h"
#include "core/element.h"

#include <string.h>

enum {
    FIRST_WINDOW = 4096,
    MAX_WINDOW = 8 << 20,
    MISSES_PER_DOUBLING = 16,
    /* Between two uses on the device, this many writes are queued as tasks. */
    SMALL_WRITES = 8,
    /* After this many scattered writes, it is cheaper to fetch the bytes around them. */
    SCATTERED_WRITES = 64
};

/* The aligned stretch around `range` that is worth fetching with it. */
static byte_range window_around(buffer *b, byte_range range)
{
    size_t limit = b->size / 64 > MAX_WINDOW ? b->size / 64 : MAX_WINDOW;
    size_t size = FIRST_WINDOW;
    for (unsigned n = b->misses++ / MISSES_PER_DOUBLING; n && size < limit; n--)
        size *= 2;
    bool sequential = range.begin == b->last_fetch.end || range.end == b->last_fetch.begin;
    while (sequential && size < 4 * range_size(b->last_fetch) && size < MAX_WINDOW)
        size *= 2;
    size_t begin = range.begin & ~(size - 1);
    return range_hull(range, (byte_range){begin, begin + size});
}

static bool is_only_on_devices(unsigned valid)
{
    return !(valid & (VALID_HOST | VALID_ZERO));
}

/* Widens `range` inside `stretch`, which has one validity, as far as it can without adding a
 * wait. */
static byte_range choose_window(buffer *b, byte_range range, byte_range stretch, unsigned valid,
                                bool writes)
{
    scheduler *s = b->arrays->sched;
    if (!range_covers(stretch, range))
        return range;
    byte_range window = range_intersect(window_around(b, range), stretch);
    window = buffer_avoid_holds(b, range, window, writes);
    if (is_only_on_devices(valid))
        window = replica_widen(s, &b->replicas[first_device_of(valid)], range, window);
    if (b->host)
        window = sched_widen(s, (sched_access){&b->host->resource, range, writes}, window);
    b->last_fetch = window;
    return window;
}

/* Widens a range that was just used inside `within`, up to the nearest transfer, hold or spoiled
 * byte. */
static byte_range widen_to_obstacle(buffer *b, byte_range range, byte_range within, bool writes)
{
    within = buffer_avoid_holds(b, range, within, writes);
    within =
        sched_widen(b->arrays->sched, (sched_access){&b->host->resource, range, writes}, within);
    return spoiled_avoid(b, range, within);
}

/* ---- Reads ---- */

/* Bytes that were never written need no host block to be read. */
static step_status prepare_read(buffer *b, byte_range range, bool *is_zero)
{
    TRY(buffer_begin_use(b, range, USE_READ));
    *is_zero = !b->shares && validity_covers(&b->validity, range, VALID_ZERO);
    return *is_zero ? PK_OK : coherence_ensure_host(b);
}

static pk_status read_after_miss(buffer *b, byte_range range, void *to)
{
    bool is_zero = false;
    TRY_WITH_RETRY(b->arrays->sched, prepare_read(b, range, &is_zero));
    if (is_zero) {
        memset(to, 0, range_size(range));
        return PK_OK;
    }
    byte_range stretch;
    unsigned valid = validity_at(&b->validity, range.begin, &stretch);
    buffer_hold hold = {.range = range, .access = PK_READ, .kind = HOLD_ELEMENT};
    if (!(valid & VALID_HOST) && !b->shares)
        hold.range = choose_window(b, range, stretch, valid, false);
    TRY(coherence_hold_host(b, &hold));
    element_move(to, block_host(b->host) + range.begin, range_size(range));
    buffer_drop_hold(b, &hold);
    TRY(spoil_check(spoiled_map(b), host_addresses(b, range)));
    /* Another library may write a shared buffer, and every read of a holder must be searched for
     * addresses. So neither gets a window. */
    if (b->shares || b->pointees)
        return PK_OK;
    validity_at(&b->validity, range.begin, &stretch);
    b->windows.readable = widen_to_obstacle(b, range, range_hull(stretch, range), false);
    return PK_OK;
}

pk_status buffer_read(buffer *b, size_t offset, size_t size, void *to)
{
    scheduler *s = b->arrays->sched;
    byte_range range = {offset, offset + size};
    pk_status status = PK_OK;
    TRY(sched_lock_if_open(s));
    if (range_covers(b->windows.readable, range) || range_covers(b->windows.writable, range))
        element_move(to, block_host(b->host) + offset, size);
    else
        status = read_after_miss(b, range, to);
    if (status == PK_OK)
        buffer_trace_host(b, range, PK_READ);
    sched_unlock(s);
    return status;
}

/* ---- Writes ---- */

static bool host_is_free(buffer *b, byte_range range)
{
    return b->host &&
           sched_is_ready(b->arrays->sched, (sched_access){&b->host->resource, range, true}, true);
}

/* Queues the write in order, so that the host need not wait for anything. */
static pk_status write_as_task(buffer *b, unsigned device, byte_range range, const void *from)
{
    scheduler *s = b->arrays->sched;
    TRY(coherence_reserve(b, 1));
    unsigned char bytes[BACKEND_WRITE_MAX];
    memcpy(bytes, from, range_size(range));
    sched_access access = replica_access(&b->replicas[device], range, true);
    sched_task task = {.operation = TASK_WRITE,
                       .device = device,
                       .accesses = &access,
                       .access_count = 1,
                       .to = replica_address(&b->replicas[device], range.begin),
                       .host = bytes,
                       .size = range_size(range)};
    TRY(sched_submit(s, &task));
    b->small_writes++;
    /* If no transfer uses the host copy, it takes the value too. Reading it back then needs no
     * download. */
    bool mirrored = !b->shares && host_is_free(b, range);
    if (mirrored) {
        memcpy(block_host(b->host) + range.begin, bytes, range_size(range));
        spoil_clear(spoiled_map(b), host_addresses(b, range));
    }
    coherence_note(b, range, WRITTEN_ON, valid_on(device) | (mirrored ? VALID_HOST : 0));
    return sched_after_submit(s);
}

static bool goes_as_task(buffer *b, byte_range range, unsigned *device)
{
    if (b->arrays->sched->faulted || b->small_writes >= SMALL_WRITES ||
        !buffer_find_device(b, range, device))
        return false;
    byte_range stretch;
    return validity_at(&b->validity, range.begin, &stretch) & valid_on(*device) ||
           (b->host && !host_is_free(b, range));
}

/* Whether the host can take the bytes around `range` without waiting for a kernel. */
static bool can_take_surroundings(buffer *b, byte_range range, unsigned valid)
{
    if (!is_only_on_devices(valid))
        return true;
    scheduler *s = b->arrays->sched;
    if (b->misses >= SCATTERED_WRITES && !s->faulted &&
        sched_is_ready(s, replica_access(&b->replicas[first_device_of(valid)], range, false), true))
        return true;
    b->misses++;
    return false;
}

static void open_write_window(buffer *b, byte_range range)
{
    buffer_end_run(b); /* Another thread may have begun a run while this one waited. */
    byte_range stretch, idle = widen_to_obstacle(b, range, buffer_whole(b), true);
    validity_at(&b->validity, range.begin, &stretch);
    b->windows.writable = range_intersect(stretch, idle);
    if (coherence_reserve(b, 1) == PK_OK)
        b->windows.run_limit = idle.end;
}

static step_status prepare_write(buffer *b, byte_range range, bool *is_task, unsigned *device)
{
    TRY(buffer_begin_use(b, range, USE_WRITE));
    *device = 0;
    *is_task = b->shares || goes_as_task(b, range, device);
    if (!*is_task)
        return coherence_ensure_host(b);
    TRY(sched_before_submit(b->arrays->sched));
    return coherence_prepare_device(b, *device, range, PK_WRITE);
}

static pk_status write_after_miss(buffer *b, byte_range range, const void *from)
{
    bool is_task = false;
    unsigned device = 0;
    TRY_WITH_RETRY(b->arrays->sched, prepare_write(b, range, &is_task, &device));
    if (is_task)
        return write_as_task(b, device, range, from);
    byte_range stretch;
    unsigned valid = validity_at(&b->validity, range.begin, &stretch);
    buffer_hold hold = {.range = range, .access = PK_WRITE, .kind = HOLD_ELEMENT};
    if (valid != VALID_HOST && can_take_surroundings(b, range, valid))
        hold.range = choose_window(b, range, stretch, valid, true);
    if (range_size(hold.range) > range_size(range))
        hold.access = PK_READ_WRITE;
    TRY(coherence_hold_host(b, &hold));
    element_move(block_host(b->host) + range.begin, from, range_size(range));
    spoil_clear(spoiled_map(b), host_addresses(b, range));
    buffer_drop_hold(b, &hold);
    if (b->shares) /* It was exported while the lock was free. */
        return share_publish(b, hold.range);
    if (!b->pointees)
        open_write_window(b, range);
    return PK_OK;
}

pk_status buffer_write(buffer *b, size_t offset, size_t size, const void *from)
{
    scheduler *s = b->arrays->sched;
    host_windows *windows = &b->windows;
    byte_range range = {offset, offset + size};
    pk_status status = PK_OK;
    TRY(sched_lock_if_open(s));
    if (offset == windows->writable.end && range.end <= windows->run_limit)
        windows->writable.end = range.end;
    if (range_covers(windows->writable, range))
        element_move(block_host(b->host) + offset, from, size);
    else
        status = write_after_miss(b, range, from);
    if (status == PK_OK)
        buffer_trace_host(b, range, PK_WRITE);
    sched_unlock(s);
    return status;
}
