/* pending.c: the array layer's side of operations that have not run yet. */
#include "array/memory/buffer.h"

void pending_set_hooks(array_context *arrays, pending_hooks hooks)
{
    arrays->pending = hooks;
}

pending_state *pending_of(buffer *b)
{
    return &b->pending;
}

size_t pending_buffer_bytes(const buffer *b)
{
    return b->size;
}

bool pending_admit(buffer *b)
{
    if (b->is_freed || b->pending.is_disowned || b->holds || b->shares || b->is_imported ||
        buffer_is_fixed(b) || b->is_in_graph || b->is_table)
        return false;
    /* A thread that kept adding operations would make another wait at the gate for ever. */
    if (b->pending.waiters)
        return false;
    if (b->windows.readable.end || b->windows.writable.end)
        buffer_close_windows(b);
    return true;
}

void pending_end_use(buffer *b)
{
    if (b->pending.is_disowned && !buffer_is_pending(b))
        buffer_release_memory(b);
}

bool pending_has_room(array_context *arrays, size_t bytes)
{
    const pool *p = &arrays->devices[0].pool;
    bytes += arrays->kept_bytes;
    if (bytes > pool_capacity(p))
        return false;
    if (bytes <= p->charged || bytes <= arrays->room_seen || !p->device->ops->free_bytes)
        return true;
    /* Other libraries may hold the rest. Asking is slow, so an answer serves up to twice the size.
     */
    size_t left = p->device->ops->free_bytes(p->device);
    arrays->room_seen = left >= 2 * bytes - p->charged ? 2 * bytes : p->charged + left;
    return bytes <= arrays->room_seen;
}

size_t pending_device_bytes(const array_context *arrays)
{
    size_t least = SIZE_MAX;
    for (unsigned i = 0; i < arrays->sched->device_count; i++) {
        size_t own = pool_capacity(&arrays->devices[i].pool);
        least = own < least ? own : least;
    }
    return least;
}
