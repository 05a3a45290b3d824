/* pool.h: host and device memory, kept for reuse.
 *
 * A block keeps its access history while it lies in the pool. So its next owner is
 * ordered after the last one's work like any other task, and releasing never waits.
 * Every function needs the context's lock, unless it says otherwise. */
#ifndef ARRAY_MEMORY_POOL_H
#define ARRAY_MEMORY_POOL_H

#include "schedule/replay/alarm.h"
#include "schedule/sched.h"

enum { POOL_BINS = 64 * 8 };

/* Spare bytes after each block. GrCUDA programs overrun their arrays a little. */
enum { POOL_SLACK = 512 };

typedef struct pool_region pool_region;

typedef struct pool_block {
    sched_resource resource;
    pool_region *region;
    struct pool_block *next;
    size_t size;
    uint64_t address; /* a backend_ptr, or a host address */
    uint64_t released_at;
    size_t zeros_at;          /* the offset of POOL_SLACK bytes that are known to be zero, or 0 */
    backend_texture *texture; /* if it has one, it has no address */
    unsigned users;
    bool is_fresh; /* host memory that was all zeros when its owner got it */
    bool is_ring;  /* used by staging.c; slow to pin again, so it is cached for longer */
} pool_block;

/* Released blocks of about one size. Those of replayed loops come first, then the oldest. */
typedef struct {
    pool_block *first, *last;
    size_t bytes;
    /* How long its blocks stay cached. It is 0 until a block that was given back is needed
     * again. */
    uint64_t keep_time;
    uint64_t given_back_after; /* when the last block that was given back had been released */
    size_t given_back_size;
} pool_bin;

/* The bytes that a context's pools have handed out, which the host's collector cannot see. */
typedef struct {
    size_t held;
    size_t least_held;   /* since the last collection */
    uint64_t pause_ends; /* until this time, a GPU's pool would rather grow than collect again */
} pool_pressure;

typedef struct {
    scheduler *sched;
    pool_pressure *pressure;
    backend *device; /* for a host pool, the device that pins */
    bool on_host;
    bool is_pinning, is_closed;
    size_t cached_bytes, cache_limit, physical_bytes, slab_size;
    /* The size of all blocks, cached or not, without their slack; and its limit, or SIZE_MAX. */
    size_t charged, limit;
    size_t unlocked_threads; /* threads that have unlocked to create or destroy a region */
    uint64_t releases;
    alarm_clock *alarm; /* set while too much is cached */
    pool_region *regions;
    pool_region *slab; /* where small blocks are being cut from */
    pool_bin bins[POOL_BINS];
} pool;

static inline char *block_host(const pool_block *block)
{
    return (char *)(uintptr_t)block->address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline size_t pool_capacity(const pool *p)
{
    return p->limit < p->physical_bytes ? p->limit : p->physical_bytes;
}

/* On the host if `device` is NULL. */
void pool_open(pool *, scheduler *, pool_pressure *, backend *device);

/* Call after sched_close(), without the lock. Host blocks that still have users stay addressable
 * until they are released. */
void pool_close(pool *);

/* Gives a host block with one user, and slack after `bytes`. *out is set with STEP_RETRY too. It
 * may run pk_hooks.collect. */
step_status pool_acquire(pool *, size_t bytes, pool_block **out);

/* The next three are the parts of pool_acquire(). evict.c combines them with evictions. */

/* Like pool_acquire(), but it never waits for the device. It takes a busy block instead of growing
 * only if `depth` blocks of that size are cached; 0 means 2. With a `shape`, it gives a texture. */
step_status pool_take(pool *, size_t bytes, const texture_shape *shape, size_t depth,
                      pool_block **out);

/* Gives back cached blocks until `bytes` might fit, and waits for them if it must. May unlock. */
pk_status pool_reclaim(pool *, size_t bytes);

/* Unlocks, and asks the host to collect its garbage. */
pk_status pool_collect(pool *);

/* After pool_take() has failed: about how much must be given back. */
size_t pool_shortfall(const pool *, size_t bytes);

/* Whether pool_take() would settle for this block, if it could get no other. */
bool pool_would_fit(const pool *, const pool_block *, size_t bytes);

/* Drops one user. Accepts NULL. */
void pool_release(pool *, pool_block *);

/* Gives back idle blocks until at most `keep` bytes are cached. May unlock. */
void pool_trim(pool *, size_t keep);

/* Like pool_trim() down to a small bound, but it keeps blocks that a loop comes back for. A pool
 * also does this by itself, to blocks that have been idle for a second. May unlock. */
void pool_shrink(pool *);

/* Whether the address is in memory that the pool has, in use or not. */
bool pool_contains(const pool *, uint64_t address);

/* Pins part of a host block, for transfers. */
step_status pool_pin(pool *, pool_block *, byte_range);

/* Whether kernels can use a host block's memory, from now on. */
bool pool_is_reachable(const pool *, const pool_block *);

/* The leading part of a host block's `range` that one transfer may cover. */
byte_range pool_transfer_piece(const pool_block *, byte_range range);

#endif
