/* pool.c: cuts blocks from regions, and keeps released blocks in bins by size.
 *
 * A region is one allocation from the system or the driver. Small blocks share one, called a slab.
 * A texture is a block with a region of its own, and is reused only for the same shape.
 *
 * Host regions are our own mappings, pinned a granule at a time as transfers reach them. So reading
 * one element of a huge array pins little, and a mapped array's memory can outlive the device. */
#include "array/memory/pool.h"

#include "core/hooks.h"
#include "core/os/clock.h"
#include "core/os/machine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MIB ((size_t)1 << 20)
#define SLAB_SIZE (2 * MIB)
#define PIN_GRANULE (8 * MIB)
#define MAX_BUSY_BYTES (64 * MIB)
#define MIN_GROWTH (512 * MIB) /* between two collections of garbage */
#define IDLE_BYTES (64 * MIB)  /* what a pool may always keep */
#define IDLE_TIME (1 * SECONDS)
#define LONGEST_ROUND (30 * SECONDS) /* a slower loop does not keep its blocks */

enum { PAUSE_AFTER_COLLECTION = 4 }; /* as a multiple of the time that it took */
enum {
    CANDIDATES = 8,
    SORTED_BLOCKS = 32,
    BLOCKS_IN_SLAB = 8 /* at least */,
    SLABS_IN_CAPACITY = 64
};

typedef enum { UNPINNED, PINNED, PIN_REFUSED } pin_state;

struct pool_region {
    pool_region *previous, *next;
    uint64_t address;
    size_t size, used;
    backend_texture *texture; /* in place of the address and the size */
    size_t users;             /* its blocks, plus the pool while it is the current slab */
    size_t owned;             /* its blocks that are in no bin */
    unsigned char pins[];     /* a pin_state for each granule of a host region */
};

static size_t round_up(size_t size, size_t step)
{
    return (size + step - 1) / step * step;
}

static unsigned log2_floor(size_t size)
{
    return 63U - (unsigned)__builtin_clzll(size);
}

/* Rounds up to one of eight sizes in each doubling, and wastes no more than a slab. Under a memory
 * limit it only aligns, so that arrays which add up to the limit still fit. */
static size_t block_size_for(const pool *p, size_t bytes)
{
    size_t step = (size_t)1 << (log2_floor(bytes + POOL_SLACK) - 3);
    if (step < BACKEND_ALIGNMENT || p->limit != SIZE_MAX)
        step = BACKEND_ALIGNMENT;
    return round_up(bytes + POOL_SLACK, step < SLAB_SIZE ? step : SLAB_SIZE);
}

static pool_bin *bin_for(pool *p, size_t size)
{
    unsigned octave = log2_floor(size);
    return &p->bins[(size_t)octave * 8 + (size >> (octave - 3) & 7)];
}

void pool_open(pool *p, scheduler *s, pool_pressure *pressure, backend *device)
{
    p->sched = s;
    p->pressure = pressure;
    p->device = device ? device : s->backend;
    p->on_host = !device;
    p->physical_bytes = device ? device->info.memory_bytes : machine_memory_bytes();
    p->cache_limit = p->physical_bytes / 16;
    p->limit = device && s->options->memory_limit ? s->options->memory_limit : SIZE_MAX;
    for (p->slab_size = SLAB_SIZE; p->slab_size > pool_capacity(p) / SLABS_IN_CAPACITY;)
        p->slab_size /= 2;
}

/* ---- Regions. Making and destroying one is done without the lock. ---- */

static size_t granule_count(const pool *p, size_t size)
{
    return p->on_host ? (size + PIN_GRANULE - 1) / PIN_GRANULE : 0;
}

static char *region_host(const pool_region *region)
{
    return (char *)(uintptr_t)region->address; /* NOLINT(performance-no-int-to-ptr) */
}

static pk_status region_map(pool_region *region)
{
    void *host =
        mmap(NULL, region->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (host == MAP_FAILED)
        return error_no_memory();
    madvise(host, region->size, MADV_HUGEPAGE); /* a hint: it speeds up first touch and pinning */
    region->address = (uintptr_t)host;
    return PK_OK;
}

static pk_status region_make(const pool *p, size_t size, const texture_shape *shape,
                             pool_region **out)
{
    pool_region *region = calloc(1, sizeof *region + granule_count(p, size));
    if (!region)
        return error_no_memory();
    region->size = shape ? 0 : size;
    pk_status status = shape        ? texture_create(p->device, shape, &region->texture)
                       : p->on_host ? region_map(region)
                                    : p->device->ops->alloc(p->device, size, &region->address);
    if (status == PK_OK)
        *out = region;
    else
        free(region);
    return status;
}

static void region_unpin(const pool *p, pool_region *region)
{
    backend *device = p->device;
    for (size_t i = 0; i < granule_count(p, region->size); i++) {
        if (region->pins[i] == PINNED)
            device->ops->unpin(device, region_host(region) + i * PIN_GRANULE);
        region->pins[i] = UNPINNED;
    }
}

static void regions_destroy(const pool *p, pool_region *unused)
{
    while (unused) {
        pool_region *region = unused;
        unused = region->next;
        spoil_clear(&p->sched->spoiled, range_at(region->address, region->size));
        if (p->on_host) {
            region_unpin(p, region);
            munmap(region_host(region), region->size);
        } else if (region->texture) {
            texture_destroy(p->device, region->texture);
        } else {
            p->device->ops->free(p->device, region->address);
        }
        free(region);
    }
}

static void region_link(pool *p, pool_region *region)
{
    region->next = p->regions;
    if (p->regions)
        p->regions->previous = region;
    p->regions = region;
}

/* Drops one user. A region with none left moves to the list *unused. */
static void region_release(pool *p, pool_region *region, pool_region **unused)
{
    if (!region || --region->users)
        return;
    *(region->previous ? &region->previous->next : &p->regions) = region->next;
    if (region->next)
        region->next->previous = region->previous;
    region->next = *unused;
    *unused = region;
}

static void *begin_region_call(pool *p)
{
    p->unlocked_threads++;
    return sched_begin_wait(p->sched);
}

static void end_region_call(pool *p, void *token)
{
    sched_end_wait(p->sched, token);
    p->unlocked_threads--;
    sched_notify(p->sched);
}

static void destroy_unlocked(pool *p, pool_region *unused)
{
    if (!unused)
        return;
    void *token = begin_region_call(p);
    regions_destroy(p, unused);
    end_region_call(p, token);
}

bool pool_contains(const pool *p, uint64_t address)
{
    const pool_region *region = p->regions;
    while (region && address - region->address >= region->size)
        region = region->next;
    return region != NULL;
}

/* ---- Blocks ---- */

static void block_destroy(pool *p, pool_block *block, pool_region **unused)
{
    block->region->owned--;
    p->charged -= block->size - POOL_SLACK;
    region_release(p, block->region, unused);
    sched_resource_free(&block->resource);
    free(block);
}

/* A replayed loop takes its own device block back even if that is busy: its kernels are short, and
 * its graph then needs no patch. A busy host block would make the host wait for the last round. */
static bool is_looping(const pool *p, const pool_block *block)
{
    return !p->on_host && sched_is_looping(&block->resource);
}

static bool is_idle(const pool *p, pool_block *block, bool poll)
{
    return sched_is_ready(p->sched, (sched_access){&block->resource, {0, SIZE_MAX}, true}, poll);
}

/* Removes the block that follows `previous`, or else the first. */
static pool_block *bin_take(pool *p, pool_bin *bin, pool_block *previous)
{
    pool_block **link = previous ? &previous->next : &bin->first;
    pool_block *block = *link;
    *link = block->next;
    if (bin->last == block)
        bin->last = previous;
    bin->bytes -= block->size;
    p->cached_bytes -= block->size;
    block->users = 1;
    block->is_ring = false;
    block->region->owned++;
    return block;
}

static bool has_shape(const pool_block *block, const texture_shape *shape)
{
    if (!shape || !block->texture)
        return !shape && !block->texture;
    return memcmp(&block->texture->shape, shape, sizeof *shape) == 0;
}

/* Prefers an idle block, since a busy one makes its new owner wait for unrelated work. A busy one
 * is taken only if `depth` fitting blocks are cached and, for a depth above 1, they add up to many
 * bytes. */
static pool_block *take_cached(pool *p, pool_bin *bin, size_t size, const texture_shape *shape,
                               size_t depth)
{
    pool_block *previous = NULL, *before_oldest = NULL;
    size_t fitting = 0;
    for (pool_block *b = bin->first; b && fitting < CANDIDATES; previous = b, b = b->next) {
        if (b->size < size || !has_shape(b, shape))
            continue;
        if (fitting++ == 0)
            before_oldest = previous;
        if (is_looping(p, b) || is_idle(p, b, fitting == 1))
            return bin_take(p, bin, previous);
    }
    bool has_enough = depth == 1 || bin->bytes >= MAX_BUSY_BYTES || bin->bytes >= p->cache_limit;
    return has_enough && fitting >= depth ? bin_take(p, bin, before_oldest) : NULL;
}

/* The blocks of replayed loops are sorted by address. Which block a round gets then depends only on
 * which are in use, and not on the order of earlier releases. So addresses soon repeat. */
static pool_block **place_in_bin(const pool *p, pool_bin *bin, const pool_block *block)
{
    if (bin->last && !is_looping(p, block))
        return &bin->last->next;
    pool_block **link = &bin->first;
    for (int i = 0; i < SORTED_BLOCKS && *link && is_looping(p, *link); i++) {
        if ((*link)->address > block->address)
            break;
        link = &(*link)->next;
    }
    return link;
}

static void watch_if_over_bound(pool *);

void pool_release(pool *p, pool_block *block)
{
    sched_assert_locked(p->sched);
    if (!block || --block->users)
        return;
    p->pressure->held -= block->size;
    if (p->pressure->least_held > p->pressure->held)
        p->pressure->least_held = p->pressure->held;
    if (p->is_closed) {
        /* Only host blocks get here, and they are unpinned already. */
        pool_region *unused = NULL;
        block_destroy(p, block, &unused);
        regions_destroy(p, unused);
        return;
    }
    pool_bin *bin = bin_for(p, block->size);
    block->region->owned--;
    block->is_fresh = false;
    pool_block **link = place_in_bin(p, bin, block);
    block->next = *link;
    *link = block;
    if (!block->next)
        bin->last = block;
    bin->bytes += block->size;
    p->cached_bytes += block->size;
    p->releases++;
    block->released_at = clock_now_ns();
    watch_if_over_bound(p);
}

/* ---- Giving memory back ---- */

typedef enum { TRIM_ANY, TRIM_UNWANTED, TRIM_LONG_IDLE } trim_choice;

static bool may_give_back(const pool *p, const pool_bin *bin, pool_block *block, trim_choice choice)
{
    uint64_t keep_time = choice == TRIM_ANY ? 0 : bin->keep_time;
    if (!keep_time && (choice == TRIM_LONG_IDLE || (choice == TRIM_UNWANTED && block->is_ring)))
        keep_time = IDLE_TIME;
    /* Part of a slab cannot be given back, so such a block is worth more in its bin. */
    return !block->region->owned &&
           (!keep_time || clock_now_ns() - block->released_at >= keep_time) &&
           is_idle(p, block, true);
}

/* Destroys cached blocks until `keep` bytes are left. Returns the regions that this left unused. */
static pool_region *take_surplus(pool *p, size_t keep, trim_choice choice)
{
    pool_region *unused = NULL;
    for (size_t i = POOL_BINS; p->cached_bytes > keep && i-- > 0;) {
        pool_bin *bin = &p->bins[i];
        pool_block *previous = NULL, *block;
        while (p->cached_bytes > keep && (block = previous ? previous->next : bin->first)) {
            if (!may_give_back(p, bin, block, choice)) {
                /* Blocks that a loop keeps must not push out those of other sizes. */
                keep += choice == TRIM_ANY ? 0 : block->size;
                previous = block;
                continue;
            }
            bin->given_back_after = block->released_at;
            bin->given_back_size = block->size;
            block_destroy(p, bin_take(p, bin, previous), &unused);
            bin->keep_time = bin->first ? bin->keep_time : 0;
        }
    }
    if (p->slab && p->slab->users == 1) {
        region_release(p, p->slab, &unused);
        p->slab = NULL;
    }
    return unused;
}

void pool_trim(pool *p, size_t keep)
{
    destroy_unlocked(p, take_surplus(p, keep, TRIM_ANY));
}

static size_t idle_bound(const pool *p)
{
    return p->cache_limit < IDLE_BYTES ? p->cache_limit : IDLE_BYTES;
}

void pool_shrink(pool *p)
{
    destroy_unlocked(p, take_surplus(p, idle_bound(p), TRIM_UNWANTED));
}

/* Called when the bin must grow. If a block that was given back would have served, the bin keeps
 * its blocks for longer from now on. */
static void learn_keep_time(pool_bin *bin, size_t size)
{
    uint64_t gap =
        bin->given_back_size >= size ? clock_now_ns() - bin->given_back_after : UINT64_MAX;
    if (gap < LONGEST_ROUND)
        bin->keep_time = 2 * gap > IDLE_TIME ? 2 * gap : IDLE_TIME;
    bin->given_back_size = 0;
}

static void shrink_when_idle(void *data)
{
    pool *p = data;
    scheduler *s = p->sched;
    sched_lock(s);
    alarm_clear(p->alarm);
    /* A GPU frees memory only once it is idle, and may hold up launches until then. */
    bool is_good_time = !s->closed && (p->device->info.is_host_memory || sched_is_idle(s));
    pool_region *unused = is_good_time ? take_surplus(p, idle_bound(p), TRIM_LONG_IDLE) : NULL;
    if (unused) {
        p->unlocked_threads++;
        sched_begin_own_wait(s);
        regions_destroy(p, unused);
        sched_end_own_wait(s);
        p->unlocked_threads--;
        sched_notify(s);
    }
    watch_if_over_bound(p);
    sched_unlock(s);
}

static void watch_if_over_bound(pool *p)
{
    if (p->cached_bytes <= IDLE_BYTES || p->sched->closed || p->sched->faulted)
        return;
    if (!p->alarm)
        p->alarm = alarm_open(IDLE_TIME / 2, shrink_when_idle, p);
    if (p->alarm && !alarm_is_set(p->alarm))
        alarm_set(p->alarm);
}

/* ---- Acquiring ---- */

static pk_status add_region(pool *p, size_t size, const texture_shape *shape, pool_region **out)
{
    pool_trim(p, p->cache_limit);
    TRY(sched_check_open(p->sched));
    void *token = begin_region_call(p);
    pk_status status = region_make(p, size, shape, out);
    end_region_call(p, token);
    if (status == PK_OK)
        region_link(p, *out);
    return status;
}

static step_status take_new(pool *p, size_t size, const texture_shape *shape, pool_block **out)
{
    size_t charge = size - POOL_SLACK;
    pool_block *block = charge <= p->limit - p->charged ? calloc(1, sizeof *block) : NULL;
    if (!block)
        return error_no_memory();
    p->charged += charge;
    bool is_small = !shape && size <= p->slab_size / BLOCKS_IN_SLAB;
    pool_region *region = p->slab, *unused = NULL;
    bool grows = !is_small || !region || region->size - region->used < size;
    if (grows) {
        pk_status status = add_region(p, is_small ? p->slab_size : size, shape, &region);
        if (status != PK_OK) {
            p->charged -= charge;
            free(block);
            return status;
        }
        if (is_small) {
            region_release(p, p->slab, &unused);
            p->slab = region;
            region->users++;
        }
    }
    *block = (pool_block){.resource.address = region->address + region->used,
                          .region = region,
                          .size = size,
                          .address = region->address + region->used,
                          .texture = region->texture,
                          .users = 1,
                          .is_fresh = p->on_host};
    region->used += size;
    region->owned++;
    region->users++;
    *out = block;
    destroy_unlocked(p, unused);
    return grows ? STEP_RETRY : PK_OK;
}

/* The largest block that is accepted when memory is short. A slab that cannot be given back may
 * hold only much larger blocks than are needed. */
static size_t loosest_fit(const pool *p, size_t size)
{
    size_t in_slab = p->slab_size / BLOCKS_IN_SLAB;
    return size + size / 2 > in_slab ? size + size / 2 : in_slab;
}

bool pool_would_fit(const pool *p, const pool_block *block, size_t bytes)
{
    size_t size = block_size_for(p, bytes);
    return size <= block->size && block->size <= loosest_fit(p, size);
}

/* How much the pools may grow before the host collects. It is a share of what they hold, so a
 * program that keeps its arrays collects ever more rarely. */
static size_t allowed_growth(const pool *p)
{
    size_t least = p->physical_bytes / 8 < MIN_GROWTH ? p->physical_bytes / 8 : MIN_GROWTH;
    return p->pressure->least_held / 2 > least ? p->pressure->least_held / 2 : least;
}

pk_status pool_collect(pool *p)
{
    scheduler *s = p->sched;
    if (!hooks_can_collect(s->hooks))
        return PK_OK;
    p->pressure->least_held = p->pressure->held;
    sched_unlock(s);
    uint64_t start = clock_now_ns();
    s->hooks->collect(s->hooks->user);
    uint64_t end = clock_now_ns();
    sched_lock(s);
    p->pressure->pause_ends = end + PAUSE_AFTER_COLLECTION * (end - start);
    return sched_check_open(s);
}

/* A GPU can make garbage in far less time than the host needs to collect it. So its pool pauses
 * between collections, while the garbage takes less than a quarter of the device. */
static bool postpones_collection(const pool *p, size_t growth)
{
    return !p->on_host && !p->device->info.is_host_memory && growth < pool_capacity(p) / 4 &&
           clock_now_ns() < p->pressure->pause_ends;
}

static step_status take_any(pool *p, size_t size, const texture_shape *shape, size_t depth,
                            pool_block **out)
{
    pool_bin *bin = bin_for(p, size);
    if ((*out = take_cached(p, bin, size, shape, depth)))
        return PK_OK;
    /* Only a pool that would have to grow collects, so a loop that frees its arrays never does. */
    size_t growth = p->pressure->held - p->pressure->least_held, allowed = allowed_growth(p);
    bool collects = hooks_can_collect(p->sched->hooks) && growth >= allowed;
    if (collects && postpones_collection(p, growth)) {
        learn_keep_time(bin, size);
        step_status status = take_new(p, size, shape, out);
        if (status != PK_ERR_MEMORY)
            return status;
    }
    if (collects) {
        /* Otherwise garbage of ever new sizes would pile up in the bins. A loop that has outrun
         * the collector keeps its blocks, since freeing one waits for the device. */
        pool_trim(p, growth < 2 * allowed ? 0 : p->cache_limit);
        TRY(pool_collect(p));
        if ((*out = take_cached(p, bin, size, shape, depth)))
            return STEP_RETRY;
    }
    learn_keep_time(bin, size);
    step_status status = take_new(p, size, shape, out);
    for (; status == PK_ERR_MEMORY && bin <= bin_for(p, loosest_fit(p, size)); bin++) {
        if ((*out = take_cached(p, bin, size, shape, 1)))
            return STEP_RETRY;
    }
    return collects ? step_retry_after(status) : status;
}

step_status pool_take(pool *p, size_t bytes, const texture_shape *shape, size_t depth,
                      pool_block **out)
{
    sched_assert_locked(p->sched);
    step_status status = take_any(p, block_size_for(p, bytes), shape, depth ? depth : 2, out);
    if (step_outcome(status) == PK_OK)
        p->pressure->held += (*out)->size;
    return sched_note_status(p->sched, status);
}

size_t pool_shortfall(const pool *p, size_t bytes)
{
    size_t charge = block_size_for(p, bytes) - POOL_SLACK, left = p->limit - p->charged;
    return charge > left ? charge - left : charge + !charge;
}

pk_status pool_reclaim(pool *p, size_t bytes)
{
    size_t cached = p->cached_bytes, wanted = bytes < SIZE_MAX ? pool_shortfall(p, bytes) : bytes;
    pool_trim(p, 0);
    TRY(sched_check_open(p->sched));
    if (!p->cached_bytes || (cached > p->cached_bytes && cached - p->cached_bytes >= wanted))
        return PK_OK;
    TRY(sched_drain(p->sched));
    pool_trim(p, 0);
    return sched_check_open(p->sched);
}

static step_status take_or_reclaim(pool *p, size_t bytes, pool_block **out)
{
    step_status status = pool_take(p, bytes, NULL, 0, out);
    if (status != PK_ERR_MEMORY || !p->cached_bytes)
        return status;
    TRY(pool_reclaim(p, SIZE_MAX));
    return step_retry_after(pool_take(p, bytes, NULL, 0, out));
}

step_status pool_acquire(pool *p, size_t bytes, pool_block **out)
{
    step_status status = take_or_reclaim(p, bytes, out);
    if (status == PK_ERR_MEMORY && hooks_can_collect(p->sched->hooks)) {
        TRY(pool_collect(p));
        status = step_retry_after(take_or_reclaim(p, bytes, out));
    }
    if (status == PK_ERR_MEMORY)
        return error_set(status, "out of host memory: an array needs %zu bytes", bytes);
    return status;
}

void pool_close(pool *p)
{
    pool_region *unused = NULL;
    alarm_close(p->alarm); /* The scheduler is closed, so nothing opens or sets it any more. */
    /* Until `is_closed` is set, other threads can only add to the bins, so this list does not
     * change. */
    for (pool_region *region = p->regions; region; region = region->next)
        region_unpin(p, region);
    sched_lock(p->sched);
    p->is_closed = true;
    for (size_t i = 0; i < POOL_BINS; i++) {
        while (p->bins[i].first)
            block_destroy(p, bin_take(p, &p->bins[i], NULL), &unused);
    }
    region_release(p, p->slab, &unused);
    sched_unlock(p->sched);
    regions_destroy(p, unused);
}

/* ---- Pinning ---- */

static size_t offset_in_region(const pool_block *block, size_t offset)
{
    return (size_t)(block->address - block->region->address) + offset;
}

byte_range pool_transfer_piece(const pool_block *block, byte_range range)
{
    size_t rest = PIN_GRANULE - offset_in_region(block, range.begin) % PIN_GRANULE;
    return range_intersect(range, (byte_range){range.begin, range.begin + rest});
}

/* A region of several granules does not count: native_call.c may unpin it for a moment. */
bool pool_is_reachable(const pool *p, const pool_block *block)
{
    const backend *device = p->device;
    const pool_region *region = block->region;
    return device->info.reaches_host_memory &&
           (!device->ops->pin || (region->size <= PIN_GRANULE && region->pins[0] == PINNED));
}

static void pin_granule(pool *p, pool_block *block, size_t granule)
{
    backend *device = p->device;
    pool_region *region = block->region;
    size_t offset = granule * PIN_GRANULE, rest = region->size - offset;
    p->is_pinning = true;
    void *token = sched_begin_wait(p->sched);
    pk_status status = device->ops->pin(device, region_host(region) + offset,
                                        rest < PIN_GRANULE ? rest : PIN_GRANULE);
    sched_end_wait(p->sched, token);
    /* Transfers work without pinning too, only slower. */
    region->pins[granule] = status == PK_OK ? PINNED : PIN_REFUSED;
    p->is_pinning = false;
    sched_notify(p->sched);
}

step_status pool_pin(pool *p, pool_block *block, byte_range range)
{
    if (!p->device->ops->pin)
        return PK_OK;
    size_t granule = offset_in_region(block, range.begin) / PIN_GRANULE;
    size_t last = offset_in_region(block, range.end - 1) / PIN_GRANULE;
    step_status status = PK_OK;
    block->users++; /* Its array may be freed meanwhile. */
    while (step_outcome(status) == PK_OK && granule <= last) {
        if (block->region->pins[granule] != UNPINNED)
            granule++;
        else if (p->is_pinning)
            status = step_retry_after(sched_await_change(p->sched));
        else if ((status = step_retry_after(sched_check_open(p->sched))) == STEP_RETRY)
            pin_granule(p, block, granule);
    }
    pool_release(p, block);
    return status;
}
