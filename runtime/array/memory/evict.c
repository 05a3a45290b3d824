/* evict.c: gives buffers their replicas, and evicts the least recently used when a device is full.
 *
 * An eviction waits for nothing. It queues a download of the bytes that only that device has, and
 * puts the block in the pool, which orders the next owner behind the download.
 *
 * A buffer that does not fit whole gets a *window*: a replica of just the bytes that are needed.
 *
 * Invariant: one thread at a time evicts, so two launches cannot evict each other's arguments for
 * ever. A thread gives up that role before it waits for another. */
#include "array/memory/evict.h"

#include "array/holders.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    /* This many busy blocks may gather before one is reused, so that the transfers of the next
     * window overlap those of the last. */
    WINDOW_DEPTH = 6,
    LEAST_GARBAGE = 32 << 20,
    LIBRARY_RESERVE = 256 << 20
};

typedef struct eviction_demand {
    array_context *arrays;
    unsigned device;
    pool *pool;
    const replica_need *needs;
    size_t count;
    pthread_t thread;
    bool takes_windows; /* the needs' whole buffers do not fit together */
    bool has_collected, has_started_over;
    bool must_wait; /* for another thread */
    bool has_unlocked;
} demand;

/* The loops here check everything again by themselves, so only the final status says "retry". */
static pk_status note_step(demand *m, step_status status)
{
    m->has_unlocked |= status != PK_OK;
    return step_outcome(status);
}

bool evict_is_unneeded(const array_context *arrays, unsigned device, size_t bytes)
{
    const pool *p = &arrays->devices[device].pool;
    size_t used = p->charged > p->cached_bytes ? p->charged - p->cached_bytes : 0;
    return used + bytes <= p->limit && used + bytes < p->physical_bytes - p->physical_bytes / 8;
}

/* ---- What is needed ---- */

static bool is_needed(const demand *m, const buffer *b, size_t before)
{
    for (size_t i = 0; i < before; i++) {
        if (m->needs[i].buffer == b)
            return true;
    }
    return false;
}

static byte_range window_of(const demand *m, const buffer *b)
{
    byte_range hull = {SIZE_MAX, 0};
    for (size_t i = 0; i < m->count; i++) {
        if (m->needs[i].buffer == b)
            hull = range_hull(hull, m->needs[i].range);
    }
    hull.begin -= hull.begin % BACKEND_ALIGNMENT;
    return hull;
}

/* The size of the needed buffers, or of their windows. Only memory from the pool counts. */
static size_t total_bytes(const demand *m, bool are_whole, size_t *buffer_count)
{
    size_t total = 0;
    *buffer_count = 0;
    for (size_t i = 0; i < m->count; i++) {
        const buffer *b = m->needs[i].buffer;
        if (is_needed(m, b, i) || b->is_imported || b->is_module_variable)
            continue;
        size_t size = are_whole || b->is_escaped ? b->size : range_size(window_of(m, b));
        total = size < SIZE_MAX / 2 - total ? total + size : SIZE_MAX / 2;
        ++*buffer_count;
    }
    return total;
}

static pk_status refuse(const demand *m)
{
    size_t buffers = 0, bytes = total_bytes(m, false, &buffers), capacity = pool_capacity(m->pool);
    error_format("out of device memory: %s %zu bytes%s, and %s %zu",
                 buffers == 1 ? "an array needs" : "the arrays need", bytes,
                 buffers == 1 ? "" : " at once",
                 capacity == m->pool->limit ? "memory_limit is" : "the device has", capacity);
    if (m->arrays->kept_bytes && m->device == 0)
        error_format("%s; %zu bytes are in arrays whose pointer was read or may be anywhere, "
                     "which stay until free()",
                     pk_last_error(), m->arrays->kept_bytes);
    else if (m->arrays->holders.buffers && m->device == 0)
        error_format("%s; arrays whose address a kernel has stored stay while another array may "
                     "hold it, or until free()",
                     pk_last_error());
    else if (bytes <= capacity)
        error_format("%s; the rest is in use, and cannot be evicted", pk_last_error());
    return PK_ERR_MEMORY;
}

/* ---- Evicting ---- */

/* The next stretch of *rest that only this device has. */
static bool next_unsaved(const buffer *b, unsigned device, byte_range *rest, byte_range *stretch)
{
    unsigned valid = 0;
    return validity_next_lacking(&b->validity, rest, VALID_ANY & ~valid_on(device), stretch,
                                 &valid);
}

/* Whether a hold prevents eviction. A mapping whose bytes have arrived uses only the host copy.
 * Other holds may use the replica, or be about to write bytes that a download would overwrite. */
static bool is_obstacle(range_node *node, void *data)
{
    const buffer_hold *hold = (buffer_hold *)node;
    const replica *r = data;
    byte_range rest = hold->range, unsaved;
    return hold->kind != HOLD_MAPPING ||
           next_unsaved(r->owner, (unsigned)(r - r->owner->replicas), &rest, &unsaved);
}

static const buffer_hold *obstacle_to_eviction(buffer *b, unsigned device)
{
    return (buffer_hold *)range_tree_find(b->holds, buffer_whole(b), is_obstacle,
                                          &b->replicas[device]);
}

/* Linux overcommits memory and then kills the process, so a successful mmap proves nothing. */
static bool host_can_hold(const buffer *b, unsigned device)
{
    const pool *host = &b->arrays->host;
    byte_range rest = buffer_whole(b), unsaved;
    return b->host || !next_unsaved(b, device, &rest, &unsaved) ||
           host->charged + b->size < host->physical_bytes + host->cached_bytes;
}

static step_status save_and_drop(buffer *b, unsigned device)
{
    buffer_close_windows(b);
    for (byte_range rest = buffer_whole(b), unsaved; next_unsaved(b, device, &rest, &unsaved);)
        TRY(coherence_fill(b, unsaved, VALID_HOST, CAUSE_EVICTED));
    coherence_note(b, buffer_whole(b), DROPPED_FROM, valid_on(device));
    b->arrays->sched->counters.bytes_evicted += range_size(b->replicas[device].extent);
    buffer_drop_replica(b, device);
    return PK_OK;
}

/* If this has to unlock, the replica may still be there. */
static pk_status evict(demand *m, buffer *b)
{
    /* A buffer whose last reference is being dropped has nothing to save. */
    if (!object_retain_if_alive(&b->base)) {
        buffer_drop_replica(b, m->device);
        return PK_OK;
    }
    pk_status status = note_step(m, save_and_drop(b, m->device));
    if (b->is_freed) /* by another thread, which is as good as evicting it */
        status = PK_OK;
    note_step(m, buffer_release_with_lock(b));
    return status == PK_OK ? sched_check_open(m->arrays->sched) : status;
}

/* Chooses the least recently used replica. Among the arguments of one launch, it prefers one whose
 * block would fit `bytes`. *is_transient says that waiting may help: another thread's hold protects
 * some replicas, and this thread holds none. */
static replica *choose_victim(const demand *m, size_t bytes, bool *is_transient)
{
    replica *head = &m->arrays->devices[m->device].lru, *oldest = NULL;
    bool holds_some = false;
    *is_transient = false;
    /* On the CPU, the host copy would need the very memory that has run out. */
    if (m->arrays->sched->backend->info.is_host_memory && m->pool->limit == SIZE_MAX)
        return NULL;
    for (replica *r = head->newer; r != head; r = r->newer) {
        if (oldest && r->last_use != oldest->last_use)
            break;
        const buffer_hold *hold = obstacle_to_eviction(r->owner, m->device);
        holds_some |= hold && pthread_equal(hold->thread, m->thread);
        *is_transient = (*is_transient || hold) && !holds_some;
        if (hold || is_needed(m, r->owner, m->count) || !host_can_hold(r->owner, m->device))
            continue;
        if (pool_would_fit(m->pool, r->block, bytes))
            return r;
        oldest = oldest ? oldest : r;
    }
    return oldest;
}

/* Evicts until the pool has a block for `bytes`, or `wanted_in_pool` in all. */
static pk_status evict_some(demand *m, size_t bytes, size_t wanted_in_pool, bool *found)
{
    *found = false;
    for (replica *r; (r = choose_victim(m, bytes, &m->must_wait));) {
        bool fits = pool_would_fit(m->pool, r->block, bytes);
        uint64_t releases = m->pool->releases;
        *found = true;
        m->must_wait = false;
        TRY(evict(m, r->owner));
        if ((fits && m->pool->releases != releases) || m->pool->cached_bytes >= wanted_in_pool)
            break;
    }
    m->must_wait &= !*found;
    return PK_OK;
}

/* ---- Acquiring ---- */

/* Collecting is slow, so a program whose live arrays overflow the device collects only seldom. */
static bool garbage_is_likely(const demand *m)
{
    const array_context *arrays = m->arrays;
    size_t made = arrays->created_bytes - arrays->created_at_collection;
    return !arrays->created_at_collection ||
           (made >= LEAST_GARBAGE && made >= pool_capacity(m->pool) / 2);
}

static pk_status collect(demand *m)
{
    m->has_collected = true;
    m->arrays->created_at_collection = m->arrays->created_bytes;
    TRY(pool_collect(m->pool));
    TRY(holders_collect_fully(m->arrays));
    return sched_check_open(m->arrays->sched);
}

/* Tries one way to free memory, or returns PK_ERR_MEMORY if none is left. *stuck counts the cached
 * bytes that the pool could not give back, since they share slabs with live blocks. */
static pk_status free_some(demand *m, size_t bytes, size_t *stuck)
{
    pool *p = m->pool;
    size_t wanted = 2 * *stuck + pool_shortfall(p, bytes);
    bool found = false;
    if (!m->has_collected && p->cached_bytes < wanted && garbage_is_likely(m))
        return collect(m);
    if (p->cached_bytes < wanted)
        TRY(evict_some(m, bytes, wanted, &found));
    if (found)
        return PK_OK;
    if (p->cached_bytes > *stuck) {
        uint64_t releases = p->releases;
        TRY(pool_reclaim(p, bytes));
        /* Blocks that other threads released meanwhile have not been tried, so they are not
         * stuck. */
        if (!m->has_started_over || p->releases == releases)
            *stuck = p->cached_bytes;
        return PK_OK;
    }
    if (!m->has_collected)
        return collect(m);
    m->must_wait |= p->unlocked_threads > 0;
    return m->must_wait ? PK_OK : refuse(m);
}

/* Another thread's demand that is evicting. A finalizer or a signal handler on the evicting thread
 * itself must not wait for it. */
static const demand *other_evicting(const demand *m)
{
    const demand *evicting = m->arrays->evicting;
    return evicting && !pthread_equal(evicting->thread, m->thread) ? evicting : NULL;
}

/* *out stays NULL if the demand must wait. */
static pk_status acquire(demand *m, size_t bytes, const texture_shape *shape, size_t depth,
                         pool_block **out)
{
    array_context *arrays = m->arrays;
    for (size_t stuck = 0;;) {
        /* A demand's last attempt gets the device to itself, or it could fail because of what other
         * threads take meanwhile. */
        const demand *other = other_evicting(m);
        if (other && other->has_started_over && other->device == m->device) {
            m->must_wait = true;
            return PK_OK;
        }
        pk_status status = note_step(m, pool_take(m->pool, bytes, shape, depth, out));
        if (status != PK_ERR_MEMORY)
            return status;
        *out = NULL;
        m->must_wait |= other_evicting(m) != NULL;
        if (m->must_wait)
            return PK_OK;
        if (!arrays->evicting)
            arrays->evicting = m;
        TRY(free_some(m, bytes, &stuck));
        TRY(sched_check_open(arrays->sched));
    }
}

/* Evicts the replica of a buffer that the demand needs. If *is_gone is false, try again, unless the
 * demand must wait. */
static pk_status vacate(demand *m, buffer *b, bool *is_gone)
{
    const buffer_hold *hold = obstacle_to_eviction(b, m->device);
    if (hold)
        TRY(buffer_check_foreign_hold(hold));
    m->must_wait = hold != NULL;
    if (!hold)
        TRY(evict(m, b));
    *is_gone = !b->replicas[m->device].block;
    return PK_OK;
}

static pk_status place(demand *m, buffer *b)
{
    replica *r = &b->replicas[m->device];
    bool is_gone = !r->block;
    if (!is_gone)
        TRY(vacate(m, b, &is_gone));
    if (!is_gone)
        return PK_OK;
    b->is_oversized |= m->has_started_over;
    byte_range extent = m->takes_windows || b->is_oversized ? window_of(m, b) : buffer_whole(b);
    pool_block *block = NULL;
    TRY(acquire(m, range_size(extent), NULL, range_size(extent) < b->size ? WINDOW_DEPTH : 0,
                &block));
    if (block && !b->is_freed && !r->block)
        buffer_add_replica(b, m->device, block, extent);
    else
        pool_release(m->pool, block);
    return PK_OK;
}

static pk_status meet(demand *m)
{
    for (size_t i = 0, met = 0; met < m->count && !m->must_wait; i = (i + 1) % m->count) {
        buffer *b = m->needs[i].buffer;
        TRY(buffer_check_alive(b));
        met++;
        if (!replica_covers(&b->replicas[m->device], m->needs[i].range)) {
            met = 0;
            TRY(place(m, b));
        }
    }
    return PK_OK;
}

/* The last attempt evicts the demand's own replicas too. They may be larger than it needs, or keep
 * slabs from being given back. */
static pk_status start_over(demand *m)
{
    m->has_started_over = m->takes_windows = m->has_unlocked = true;
    for (size_t i = 0; i < m->count && !m->must_wait; i++) {
        buffer *b = m->needs[i].buffer;
        bool is_gone = false;
        while (!is_gone && b->replicas[m->device].newer && !obstacle_to_eviction(b, m->device))
            TRY(vacate(m, b, &is_gone));
    }
    TRY(pool_reclaim(m->pool, SIZE_MAX));
    return meet(m);
}

static step_status finish(demand *m, pk_status status)
{
    array_context *arrays = m->arrays;
    if (arrays->evicting == m) {
        arrays->evicting = NULL;
        sched_notify(arrays->sched);
    }
    TRY(status);
    if (m->must_wait)
        return step_retry_after(sched_await_change(arrays->sched));
    return m->has_unlocked ? STEP_RETRY : PK_OK;
}

step_status evict_to_fit(array_context *arrays, unsigned device, const replica_need *needs,
                         size_t count)
{
    demand m = {arrays, device, &arrays->devices[device].pool, needs, count, pthread_self()};
    size_t buffers = 0;
    m.takes_windows = total_bytes(&m, true, &buffers) > pool_capacity(m.pool);
    if (m.takes_windows && total_bytes(&m, false, &buffers) > pool_capacity(m.pool))
        return refuse(&m);
    pk_status status = meet(&m);
    if (status == PK_ERR_MEMORY)
        status = start_over(&m);
    return finish(&m, status);
}

step_status evict_for_texture(array_context *arrays, unsigned device,
                              const array_launch_request *request, const texture_shape *shape,
                              bool *has_started_over, pool_block **out)
{
    replica_need *needs = malloc(request->use_count * sizeof *needs);
    if (!needs)
        return error_no_memory();
    demand m = {arrays, device, &arrays->devices[device].pool, needs, 0, pthread_self()};
    for (size_t i = 0; i < request->use_count; i++) {
        if (request->uses[i].array->element_count)
            needs[m.count++] = evict_need_of(&request->uses[i]);
    }
    /* A texture is slow to make, so a busy one will do. */
    pk_status status = acquire(&m, texture_bytes(shape), shape, 1, out);
    m.must_wait &= !*out;
    if (status == PK_ERR_MEMORY && !*has_started_over) {
        *has_started_over = true;
        status = start_over(&m);
    } else if (status == PK_ERR_MEMORY) {
        error_format("%s; a texture needs %zu bytes more, for its own copy", pk_last_error(),
                     texture_bytes(shape));
    }
    status = finish(&m, status);
    free(needs);
    return status;
}

/* ---- Memory for the driver itself: code, local variables and libraries ---- */

static pk_status free_on_device(array_context *arrays, unsigned device, size_t bytes,
                                bool *has_freed)
{
    demand m = {arrays, device, &arrays->devices[device].pool, .thread = pthread_self()};
    size_t charged = m.pool->charged;
    TRY(pool_reclaim(m.pool, SIZE_MAX));
    if (m.pool->charged + bytes > charged && garbage_is_likely(&m))
        TRY(collect(&m));
    size_t stuck = m.pool->cached_bytes;
    for (bool found = true;
         found && m.pool->charged + stuck + bytes > charged + m.pool->cached_bytes;) {
        TRY(evict_some(&m, 0, m.pool->cached_bytes + 1, &found));
        *has_freed |= found;
    }
    TRY(pool_reclaim(m.pool, SIZE_MAX));
    *has_freed |= m.pool->charged < charged;
    return PK_OK;
}

pk_status evict_for_driver(void *owner, size_t bytes, bool *has_freed)
{
    array_context *arrays = owner;
    for (unsigned device = 0; device < arrays->sched->device_count; device++)
        TRY(free_on_device(arrays, device, bytes, has_freed));
    return PK_OK;
}

step_status evict_for_library(array_context *arrays, const array_launch_request *request)
{
    backend *device = arrays->sched->backend;
    const pool *p = &arrays->devices[0].pool;
    if (!device->ops->free_bytes || arrays->charged_at_library_call == p->charged)
        return PK_OK;
    bool has_freed = false, is_short = device->ops->free_bytes(device) < LIBRARY_RESERVE;
    if (is_short) {
        for (size_t i = 0; i < request->use_count; i++)
            buffer_touch(request->uses[i].array->buffer, 0);
        TRY(free_on_device(arrays, 0, LIBRARY_RESERVE, &has_freed));
    }
    arrays->charged_at_library_call = p->charged;
    return is_short ? STEP_RETRY : PK_OK;
}
