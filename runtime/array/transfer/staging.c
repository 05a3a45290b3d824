/* staging.c: a ring of pinned chunks between the user's memory and the device.
 *
 * The copy threads move bytes between the user's memory and the ring. Only the calling thread
 * queues the transfers and polls for their ends. The ring is a block of the host's pool, which
 * orders its next use after these transfers.
 *
 * Invariant: copy threads run only while the caller is inside sched_begin_wait(), so closing waits
 * for them. */
#include "array/transfer/staging.h"

#include "core/os/clock.h"

enum {
    /* Powers of two, so that no chunk spans two pinned ranges. */
    MIN_CHUNK = 64 << 10,
    MAX_CHUNK = 2 << 20,
    JOINED_TRANSFER = 1 << 20, /* smaller chunks that are ready share one transfer */
    RING_SLOTS = 24,
    CHUNKS_WANTED = 16,
    CHUNKS_FOR_HELP = 4,
    /* With this many helpers, the caller stops copying and only keeps them supplied. */
    ENOUGH_HELPERS = 4,
    DOWNLOADS_PER_STEP = 8
};

/* After this long with nothing to do, the caller stops polling and waits. */
#define POLL_TIME (1 * MILLISECONDS)

typedef struct {
    const layout *inside, *host;
    bool inward;
    byte_range range;
    char *memory; /* chunk i is at place i % slot_count */
    size_t chunk_size, chunk_count, slot_count;
    copy_job job;
    /* Only with a ring: */
    unsigned device;
    pool_block *ring;
    atomic_size_t copied[RING_SLOTS]; /* for each slot, 1 + the last chunk that was copied there */
    /* chunks queued on the device, offered to threads, and copied */
    size_t queued, offered, retired;
} chunked_copy;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static size_t power_of_two_from(size_t least)
{
    size_t size = 1;
    while (size < least)
        size *= 2;
    return size;
}

/* ---- Chunks ---- */

static byte_range chunk_in_buffer(const chunked_copy *c, size_t chunk)
{
    size_t begin = c->range.begin + chunk * c->chunk_size;
    return (byte_range){begin, smaller(begin + c->chunk_size, c->range.end)};
}

static byte_range chunk_in_memory(const chunked_copy *c, size_t chunk)
{
    size_t begin = chunk % c->slot_count * c->chunk_size;
    return (byte_range){begin, begin + range_size(chunk_in_buffer(c, chunk))};
}

static void copy_chunk(void *data, size_t chunk)
{
    chunked_copy *c = data;
    byte_range place = chunk_in_memory(c, chunk);
    size_t element = pk_type_size(c->inside->type);
    layout_part part = {.data = c->memory + place.begin,
                        .first = chunk * c->chunk_size / element,
                        .count = range_size(place) / element};
    layout_copy_part(c->inside, part, c->host, c->inward);
    if (c->ring)
        c->copied[chunk % c->slot_count] = chunk + 1;
}

static void divide(chunked_copy *c)
{
    c->range = layout_range(c->inside);
    size_t size = range_size(c->range), share = power_of_two_from(size / CHUNKS_WANTED);
    c->chunk_size = share < MIN_CHUNK ? MIN_CHUNK : smaller(share, MAX_CHUNK);
    c->slot_count = c->chunk_count = (size + c->chunk_size - 1) / c->chunk_size;
    c->job.run = copy_chunk;
    c->job.data = c;
    c->job.most_helpers = c->chunk_count < CHUNKS_FOR_HELP ? 0 : c->chunk_count - 1;
}

void staging_copy_in_place(const layout *inside, char *memory, const layout *host, bool inward)
{
    copy_threads *helpers = &inside->buffer->arrays->copy_threads;
    chunked_copy c = {.inside = inside, .host = host, .inward = inward};
    c.memory = memory;
    divide(&c);
    copy_threads_begin(helpers, &c.job);
    copy_threads_offer(helpers, &c.job, c.chunk_count);
    while (copy_threads_run_one(&c.job))
        continue;
    copy_threads_end(helpers, &c.job);
}

/* ---- The ring. These need the lock. ---- */

static scheduler *sched_of(const chunked_copy *c)
{
    return c->inside->buffer->arrays->sched;
}

/* The access of the copy threads to a chunk's slot. */
static sched_access slot_access(const chunked_copy *c, size_t chunk)
{
    return (sched_access){&c->ring->resource, chunk_in_memory(c, chunk), c->inward};
}

/* Queues one transfer, of the next chunk and maybe more of those below `limit`. */
static pk_status queue_chunks(chunked_copy *c, size_t limit)
{
    buffer *b = c->inside->buffer;
    size_t first = c->queued, last = first;
    while (last + 1 < limit && chunk_in_memory(c, last + 1).begin % JOINED_TRANSFER)
        last++;
    byte_range piece = range_hull(chunk_in_buffer(c, first), chunk_in_buffer(c, last));
    byte_range place = range_hull(chunk_in_memory(c, first), chunk_in_memory(c, last));
    /* Every transfer claims to write a byte past the ring, which keeps them on one stream. */
    sched_access accesses[] = {replica_access(&b->replicas[c->device], piece, c->inward),
                               {&c->ring->resource, place, !c->inward},
                               {&c->ring->resource, {c->ring->size, c->ring->size + 1}, true}};
    if (c->inward)
        spoil_clear(&sched_of(c)->spoiled, access_addresses(accesses[1]));
    TRY(coherence_reserve(b, 1));
    TRY(coherence_submit_transfer(b, c->device, piece, c->memory + place.begin, c->inward,
                                  CAUSE_BULK_COPY, accesses, COUNT_OF(accesses)));
    if (c->inward)
        coherence_note(b, piece, WRITTEN_ON, valid_on(c->device));
    /* Polling now records an event right behind the transfer, so that its end can be seen. */
    if (!c->inward || first + c->slot_count < c->chunk_count)
        sched_is_ready(sched_of(c), slot_access(c, first), true);
    c->queued = last + 1;
    return PK_OK;
}

/* Does what can be done without waiting. */
static pk_status advance(chunked_copy *c)
{
    TRY(sched_check_open(sched_of(c)));
    while (c->retired < c->offered && c->copied[c->retired % c->slot_count] == c->retired + 1)
        c->retired++;
    size_t with_slot = smaller(c->retired + c->slot_count, c->chunk_count);
    size_t to_queue = c->inward ? c->retired : smaller(with_slot, c->queued + DOWNLOADS_PER_STEP);
    while (c->queued < to_queue)
        TRY(queue_chunks(c, to_queue));
    while (c->offered < (c->inward ? with_slot : c->queued) &&
           sched_is_ready(sched_of(c), slot_access(c, c->offered), true))
        c->offered++;
    return PK_OK;
}

/* Called without the lock. Runs until the copy is over, or only the device can make progress. */
static pk_status run_while_busy(chunked_copy *c, copy_threads *helpers)
{
    for (uint64_t busy_at = clock_now_ns();;) {
        size_t progress = c->queued + c->offered + c->retired;
        sched_lock(sched_of(c));
        pk_status status = advance(c);
        sched_unlock(sched_of(c));
        if (status != PK_OK || c->retired == c->chunk_count)
            return status;
        copy_threads_offer(helpers, &c->job, c->offered);
        bool joins_in = c->job.helpers < ENOUGH_HELPERS || c->offered == c->chunk_count;
        if (progress != c->queued + c->offered + c->retired ||
            (joins_in && copy_threads_run_one(&c->job)))
            busy_at = clock_now_ns();
        else if (c->retired == c->offered && clock_now_ns() - busy_at > POLL_TIME)
            return PK_OK;
        else
            spin_pause();
    }
}

static pk_status run_ring(chunked_copy *c)
{
    scheduler *s = sched_of(c);
    copy_threads *helpers = &c->inside->buffer->arrays->copy_threads;
    bool was_interrupted = false;
    for (;;) {
        TRY(sched_check_open(s));
        trace_interval copying = trace_begin(s, HOST_COPIES, &c->inside->buffer->subject);
        void *token = sched_begin_wait(s);
        copy_threads_begin(helpers, &c->job);
        pk_status status = run_while_busy(c, helpers);
        copy_threads_end(helpers, &c->job);
        sched_end_wait(s, token);
        trace_end(s, &copying);
        TRY(status);
        if (c->retired == c->chunk_count)
            return was_interrupted ? error_set(PK_ERR_INTERRUPTED, "interrupted") : PK_OK;
        status = sched_wait(s, slot_access(c, c->offered));
        /* Stopping now would leave the array half written. */
        if (status == PK_ERR_INTERRUPTED && c->inward && c->queued)
            was_interrupted = true;
        else
            TRY(status);
    }
}

pk_status staging_transfer(const layout *inside, unsigned device, const layout *host, bool inward)
{
    pool *pinned = &inside->buffer->arrays->host;
    chunked_copy c = {.inside = inside, .host = host, .inward = inward, .device = device};
    divide(&c);
    c.slot_count = smaller(c.chunk_count, RING_SLOTS);
    /* Rings come in few sizes, so that they are reused. */
    size_t size = smaller(power_of_two_from(range_size(c.range)), RING_SLOTS * c.chunk_size);
    pk_status status = step_outcome(pool_acquire(pinned, size, &c.ring));
    if (status == PK_OK)
        status = step_outcome(pool_pin(pinned, c.ring, (byte_range){0, size}));
    if (status == PK_OK) {
        c.ring->is_ring = true;
        c.memory = block_host(c.ring);
        c.ring->resource.subject = &inside->buffer->subject;
        status = run_ring(&c);
        c.ring->resource.subject = NULL;
    }
    pool_release(pinned, c.ring);
    return status;
}
