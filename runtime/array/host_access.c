/* host_access.c: reads and writes of single elements.
 *
 * A miss opens a window on the host copy, and accesses inside it cost a lock and a
 * comparison. Windows start small, so that y[0] moves little, and grow as misses
 * mount, so that a loop never pays for each element. */
#include "array/interop/share.h"
#include "array/spoiled.h"

#include <string.h>

enum {
    FIRST_WINDOW = 4096,
    MAX_WINDOW = 8 << 20,
    MISSES_PER_DOUBLING = 16,
    /* Between two uses on the device, this many writes travel as tasks. */
    SMALL_WRITES = 8,
    /* After this many scattered writes, fetching their surroundings is cheaper. */
    SCATTERED_WRITES = 64
};

/* The aligned stretch around `range` that is worth handling with it. */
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

/* Widens `range`, inside its stretch of one validity, as far as adds no waiting. */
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

/* The part of `within`, around a range just used, that no copy, hold or spoiled byte stands in the
 * way of. */
static byte_range unhindered(buffer *b, byte_range range, byte_range within, bool writes)
{
    within = buffer_avoid_holds(b, range, within, writes);
    within =
        sched_widen(b->arrays->sched, (sched_access){&b->host->resource, range, writes}, within);
    return spoiled_avoid(b, range, within);
}

/* Every host copy of an element goes through here, to get a fixed-size move. */
static inline void move(void *to, const void *from, size_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, size);
}

/* ---- Reads ---- */

/* NOLINTBEGIN(misc-no-recursion): an access starts over once, when the host block is made.
 * That frees the lock, and a window chosen before could by then reach into another's mapping. */

static pk_status read_after_miss(buffer *b, byte_range range, void *to)
{
    TRY(coherence_begin(b, range, false));
    if (b->shares)
        return share_read(b, range, to);
    byte_range stretch;
    unsigned valid = validity_at(&b->validity, range.begin, &stretch);
    if (valid & VALID_ZERO && range_covers(stretch, range)) {
        memset(to, 0, range_size(range));
        return PK_OK;
    }
    if (!b->host) {
        TRY(coherence_ensure_host(b));
        return read_after_miss(b, range, to);
    }
    buffer_hold hold = {.range = range, .access = PK_READ, .kind = HOLD_ELEMENT};
    if (!(valid & VALID_HOST))
        hold.range = choose_window(b, range, stretch, valid, false);
    TRY(coherence_hold_host(b, &hold));
    move(to, block_host(b->host) + range.begin, range_size(range));
    buffer_drop_hold(b, &hold);
    TRY(spoil_check(spoiled_map(b), host_addresses(b, range)));
    /* It was exported while the lock was free, or each read must be searched for addresses. */
    if (b->shares || b->pointees)
        return PK_OK;
    validity_at(&b->validity, range.begin, &stretch);
    b->windows.readable = unhindered(b, range, range_hull(stretch, range), false);
    return PK_OK;
}

pk_status buffer_read(buffer *b, size_t offset, size_t size, void *to)
{
    scheduler *s = b->arrays->sched;
    byte_range range = {offset, offset + size};
    pk_status status = PK_OK;
    TRY(sched_enter(s));
    if (range_covers(b->windows.readable, range) || range_covers(b->windows.writable, range))
        move(to, block_host(b->host) + offset, size);
    else
        status = read_after_miss(b, range, to);
    if (status == PK_OK)
        buffer_trace_host(b, range, PK_READ);
    sched_leave(s);
    return status;
}

/* ---- Writes ---- */

static bool host_is_free(buffer *b, byte_range range)
{
    return b->host &&
           sched_is_ready(b->arrays->sched, (sched_access){&b->host->resource, range, true}, true);
}

static pk_status prepare_write_task(buffer *b, unsigned *device, byte_range range)
{
    TRY(sched_admit(b->arrays->sched));
    *device = buffer_is_fixed(b) ? 0 : *device; /* it may have escaped while the lock was free */
    return coherence_prepare_device(b, *device, range, PK_WRITE);
}

/* Queues the write in order, so that the host need not wait for anything. */
static pk_status write_as_task(buffer *b, unsigned device, byte_range range, const void *from)
{
    scheduler *s = b->arrays->sched;
    TRY_UNTIL_STEADY(s, prepare_write_task(b, &device, range));
    TRY(validity_reserve(&b->validity, 1));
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
    /* Where it can, the host copy takes the value too, and reading it back is free. */
    bool mirrored = !b->shares && host_is_free(b, range);
    if (mirrored) {
        memcpy(block_host(b->host) + range.begin, bytes, range_size(range));
        spoil_clear(spoiled_map(b), host_addresses(b, range));
    }
    validity_update(&b->validity, range, 0, valid_on(device) | (mirrored ? VALID_HOST : 0));
    return sched_settle(s);
}

static bool goes_as_task(buffer *b, byte_range range, unsigned valid, unsigned *device)
{
    if (b->arrays->sched->faulted || b->small_writes >= SMALL_WRITES ||
        !buffer_find_device(b, range, device))
        return false;
    return valid & valid_on(*device) || (b->host && !host_is_free(b, range));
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
    buffer_end_run(b); /* another thread may have begun one while this one waited */
    byte_range stretch, idle = unhindered(b, range, buffer_whole(b), true);
    validity_at(&b->validity, range.begin, &stretch);
    b->windows.writable = range_intersect(stretch, idle);
    if (validity_reserve(&b->validity, 1) == PK_OK)
        b->windows.run_limit = idle.end;
}

static pk_status write_after_miss(buffer *b, byte_range range, const void *from)
{
    TRY(coherence_begin(b, range, true));
    byte_range stretch;
    unsigned valid = validity_at(&b->validity, range.begin, &stretch);
    unsigned device = 0;
    if (b->shares || goes_as_task(b, range, valid, &device))
        return write_as_task(b, device, range, from);
    if (!b->host) {
        TRY(coherence_ensure_host(b));
        return write_after_miss(b, range, from);
    }
    buffer_hold hold = {.range = range, .access = PK_WRITE, .kind = HOLD_ELEMENT};
    if (valid != VALID_HOST && can_take_surroundings(b, range, valid))
        hold.range = choose_window(b, range, stretch, valid, true);
    if (range_size(hold.range) > range_size(range))
        hold.access = PK_READ_WRITE;
    TRY(coherence_hold_host(b, &hold));
    move(block_host(b->host) + range.begin, from, range_size(range));
    spoil_clear(spoiled_map(b), host_addresses(b, range));
    buffer_drop_hold(b, &hold);
    if (b->shares) /* exported while the lock was free */
        return share_publish(b, hold.range);
    if (!b->pointees)
        open_write_window(b, range);
    return PK_OK;
}

/* NOLINTEND(misc-no-recursion) */

pk_status buffer_write(buffer *b, size_t offset, size_t size, const void *from)
{
    scheduler *s = b->arrays->sched;
    host_windows *windows = &b->windows;
    byte_range range = {offset, offset + size};
    pk_status status = PK_OK;
    TRY(sched_enter(s));
    if (offset == windows->writable.end && range.end <= windows->run_limit)
        windows->writable.end = range.end;
    if (range_covers(windows->writable, range))
        move(block_host(b->host) + offset, from, size);
    else
        status = write_after_miss(b, range, from);
    if (status == PK_OK)
        buffer_trace_host(b, range, PK_WRITE);
    sched_leave(s);
    return status;
}
