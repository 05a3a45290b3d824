/* evict.h: gives buffers their device memory, and evicts others to get it. Private to
 * runtime/array. Every function needs the context's lock. */
#ifndef ARRAY_MEMORY_EVICT_H
#define ARRAY_MEMORY_EVICT_H

#include "array/memory/buffer.h"

typedef struct {
    buffer *buffer; /* the caller keeps it alive */
    byte_range range;
} replica_need;

/* An address that the kernel may store must stay valid for the whole buffer. */
static inline replica_need evict_need_of(const array_use *use)
{
    buffer *b = use->array->buffer;
    return (replica_need){b, use->escapes ? buffer_whole(b) : use->array->range};
}

/* Gives every need a replica that covers it, all at once. Fails with PK_ERR_MEMORY only if they
 * cannot fit together. */
step_status evict_to_fit(array_context *, unsigned device, const replica_need *, size_t count);

/* The same for one. */
static inline step_status evict_to_fit_one(buffer *b, unsigned device, byte_range range)
{
    return replica_covers(&b->replicas[device], range)
               ? PK_OK
               : evict_to_fit(b->arrays, device, &(replica_need){b, range}, 1);
}

/* Gives a texture, beside the replicas of the request's arrays. *out may stay NULL with STEP_RETRY.
 * If memory is short, it shrinks those replicas, unless *has_started_over says that it did. */
step_status evict_for_texture(array_context *, unsigned device, const array_launch_request *,
                              const texture_shape *, bool *has_started_over, pool_block **out);

/* This is `scheduler.free_memory`. It gives each device's idle memory back to the driver, and
 * evicts if that is less than `bytes`. */
pk_status evict_for_driver(void *owner, size_t bytes, bool *has_freed);

/* Evicts, if it must and can, so that a library has some memory to load its code in. */
step_status evict_for_library(array_context *, const array_launch_request *);

/* Whether this many more bytes would probably fit without an eviction. */
bool evict_is_unneeded(const array_context *, unsigned device, size_t bytes);

#endif
