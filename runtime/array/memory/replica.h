/* replica.h: a buffer's copy on one device. Private to runtime/array.
 *
 * It covers the whole buffer, unless that does not fit: see evict.c. */
#ifndef ARRAY_MEMORY_REPLICA_H
#define ARRAY_MEMORY_REPLICA_H

#include "array/array.h"
#include "array/memory/pool.h"
#include "schedule/devices/placement.h"

typedef struct replica {
    pool_block *block; /* NULL until it is needed, and after an eviction */
    byte_range extent; /* of the buffer; it starts at a multiple of BACKEND_ALIGNMENT */
    buffer *owner;
    struct cached_texture *textures; /* see array/texture.h */
    /* Its neighbours in its device's LRU ring. NULL if it cannot be evicted. */
    struct replica *older, *newer;
    uint64_t last_use; /* equal for all the arguments of one launch */
    /* For placement: the last launch that wrote it, and the last that had it uploaded. */
    byte_range written;
    placement_ticket writer, uploader;
    bool was_uploaded;  /* for the launch that is being prepared */
    bool has_own_slack; /* its slack holds no bytes of an earlier owner */
} replica;

static inline bool replica_covers(const replica *r, byte_range range)
{
    return r->block && range_covers(r->extent, range);
}

static inline void replica_note_cleared_slack(replica *r)
{
    r->has_own_slack = true;
    r->block->zeros_at = range_size(r->extent);
}

/* These take offsets in the buffer. */

static inline uint64_t replica_address(const replica *r, size_t offset)
{
    return r->block->address + offset - r->extent.begin;
}

static inline sched_access replica_access(const replica *r, byte_range range, bool writes)
{
    size_t origin = r->extent.begin;
    return (sched_access){&r->block->resource, {range.begin - origin, range.end - origin}, writes};
}

/* See sched_widen(), for a read. */
static inline byte_range replica_widen(scheduler *s, const replica *r, byte_range range,
                                       byte_range within)
{
    byte_range wide =
        sched_widen(s, replica_access(r, range, false), replica_access(r, within, false).range);
    return (byte_range){wide.begin + r->extent.begin, wide.end + r->extent.begin};
}

static inline void replica_unlist(replica *r)
{
    if (!r->newer)
        return;
    r->newer->older = r->older;
    r->older->newer = r->newer;
    r->older = r->newer = NULL;
}

/* Makes it the newest in the ring that `head` begins. */
static inline void replica_list(replica *r, replica *head)
{
    replica_unlist(r);
    r->older = head->older;
    r->newer = head;
    head->older = r->older->newer = r;
}

#endif
