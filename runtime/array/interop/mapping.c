/* mapping.c: lets the host address an array's host copy.
 *
 * A mapping has a hold until it is unmapped, and uses its block until it is released. So the memory
 * stays addressable even after free() and pk_close().
 *
 * Invariant: once a mapping is unmapped, writes through it cannot reach the array. If the host may
 * still write, the mapping keeps its block and the array moves to a new one. */
#include "array/interop/share.h"
#include "array/spoiled.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    pk_object base;
    array *array;
    pool_block *block; /* NULL for an empty array */
    size_t origin;     /* where in the buffer the block starts */
    buffer_hold hold;
    bool is_mapped;
} mapping;

static char *mapped_bytes(const mapping *m)
{
    return block_host(m->block) + m->hold.range.begin - m->origin;
}

/* ---- Unmapping ---- */

static bool is_copying(range_node *hold, void *unused)
{
    (void)unused;
    return ((buffer_hold *)hold)->kind != HOLD_MAPPING;
}

static sched_access all_of(pool_block *block)
{
    return (sched_access){&block->resource, {0, SIZE_MAX}, true};
}

/* Gives a host block that no transfer uses any more. Release *out whatever this returns. */
static pk_status acquire_idle_block(array_context *arrays, size_t size, pool_block **out)
{
    TRY(step_outcome(pool_acquire(&arrays->host, size, out)));
    return sched_wait(arrays->sched, all_of(*out));
}

/* Waits until no transfer and no other thread uses the host block. */
static step_status await_host_block(buffer *b)
{
    TRY(buffer_check_alive(b));
    const range_node *copy = range_tree_find(b->holds, buffer_whole(b), is_copying, NULL);
    if (!copy)
        return sched_wait_step(b->arrays->sched, all_of(b->host));
    TRY(buffer_check_foreign_hold((const buffer_hold *)copy));
    return step_retry_after(sched_await_change(b->arrays->sched));
}

static bool is_writing(const mapping *m)
{
    return m->is_mapped && m->hold.access & PK_WRITE && !m->array->buffer->is_freed;
}

static bool is_write(range_node *hold, void *unused)
{
    (void)unused;
    return ((buffer_hold *)hold)->kind == HOLD_MAPPING &&
           is_writing((mapping *)((char *)hold - offsetof(mapping, hold)));
}

/* Other mappings stay in the old block. The bytes of those that write are copied when they end,
 * since another thread may be writing them now. */
static void copy_unless_mapped_for_writing(buffer *b, const pool_block *old, byte_range rest)
{
    while (rest.begin < rest.end) {
        const range_node *mapped = range_tree_find(b->holds, rest, is_write, NULL);
        size_t end = mapped ? mapped->range.begin : rest.end;
        if (end > rest.begin)
            memcpy(block_host(b->host) + rest.begin, block_host(old) + rest.begin,
                   end - rest.begin);
        rest.begin = mapped ? mapped->range.end : rest.end;
    }
}

/* Moves the host copy to a new block. Release *block whatever this returns. */
static pk_status move_host_copy(buffer *b, pool_block **block)
{
    scheduler *s = b->arrays->sched;
    TRY(acquire_idle_block(b->arrays, b->size, block));
    TRY_WITH_RETRY(s, await_host_block(b));
    buffer_close_windows(b);
    pool_block *old = b->host;
    b->host = *block;
    *block = old;
    b->host->resource.subject = &b->subject;
    b->host->is_fresh = false;
    old->resource.subject = NULL;
    for (byte_range same = {0}; same.end < b->size;) {
        if (!(validity_at(&b->validity, same.end, &same) & VALID_HOST))
            continue;
        copy_unless_mapped_for_writing(b, old, same);
        spoil_copy(&s->spoiled, b->host->address + same.begin, old->address + same.begin,
                   range_size(same));
    }
    b->was_left_mapped = true;
    return PK_OK;
}

/* May unlock. */
static pk_status leave_block_to_mapping(const mapping *m)
{
    buffer *b = m->array->buffer;
    if (!is_writing(m) || m->block != b->host || b->arrays->sched->closed)
        return PK_OK;
    pool_block *block = NULL;
    pk_status status = move_host_copy(b, &block);
    pool_release(&b->arrays->host, block);
    return status;
}

/* Returns whether the mapping could write. */
static bool unmap(mapping *m)
{
    buffer *b = m->array->buffer;
    bool was_writing = is_writing(m);
    if (was_writing && m->block != b->host)
        memcpy(block_host(b->host) + m->hold.range.begin, mapped_bytes(m),
               range_size(m->hold.range));
    if (was_writing && m->hold.is_for_writing)
        spoiled_clear_written(b, m->hold.range, m->array->element_size);
    if (m->is_mapped)
        buffer_drop_hold(b, &m->hold);
    m->is_mapped = false;
    return was_writing;
}

static void mapping_destroy(pk_object *object)
{
    mapping *m = (mapping *)object;
    array_context *arrays = m->array->buffer->arrays;
    if (sched_is_inherited(arrays->sched))
        return;
    sched_lock(arrays->sched);
    if (unmap(m) && m->array->buffer->shares)
        (void)share_publish(m->array->buffer, m->hold.range);
    pool_release(&arrays->host, m->block);
    sched_unlock(arrays->sched);
    object_release(&m->array->base);
    free(m);
}

static const object_class mapping_class = {.name = "mapping", .destroy = mapping_destroy};

static pk_status end(pk_value value, bool may_be_written, const char *function)
{
    mapping *m = value_as(value, &mapping_class);
    if (!m)
        return error_set(PK_ERR_TYPE, "%s needs a mapping, not a value of type %s", function,
                         value_kind(value));
    buffer *b = m->array->buffer;
    if (sched_is_inherited(b->arrays->sched))
        return PK_OK;
    sched_lock(b->arrays->sched);
    pk_status status = may_be_written ? leave_block_to_mapping(m) : PK_OK;
    if (unmap(m) && (status == PK_OK || b->shares)) {
        pk_status sent = prefetch_upload(b, m->hold.range);
        status = status == PK_OK ? sent : status;
    }
    sched_unlock(b->arrays->sched);
    return status;
}

pk_status pk_array_unmap(pk_value value)
{
    return end(value, true, __func__);
}

pk_status pk_array_unmap_in_place(pk_value value)
{
    return end(value, false, __func__);
}

/* ---- Mapping ---- */

/* Maps a copy of just these bytes. Moving the whole array after each small mapping would take
 * quadratic time. May unlock. */
static pk_status map_a_copy(mapping *m)
{
    buffer *b = m->array->buffer;
    TRY(acquire_idle_block(b->arrays, range_size(m->hold.range), &m->block));
    TRY(buffer_check_alive(b));
    m->origin = m->hold.range.begin;
    memcpy(mapped_bytes(m), block_host(b->host) + m->origin, range_size(m->hold.range));
    return PK_OK;
}

static pk_status expose(mapping *m, pk_access access)
{
    buffer *b = m->array->buffer;
    layout elements;
    layout_of_array(m->array, &elements);
    TRY(buffer_check_alive(b));
    if (access == PK_WRITE)
        spoiled_fill_with_pattern(b, m->hold.range, m->array->element_size);
    else
        TRY(spoiled_check(&elements));
    if (access & PK_WRITE && b->was_left_mapped && range_size(m->hold.range) <= b->size / 2)
        return map_a_copy(m);
    m->block = b->host;
    m->block->users++;
    return PK_OK;
}

/* Old contents are always fetched, since nothing tells which elements will be written. */
static pk_status map(mapping *m, pk_access access)
{
    const array *a = m->array;
    if (!a->element_count)
        return buffer_check_alive(a->buffer);
    m->hold = (buffer_hold){.range = a->range,
                            .access = access | PK_READ,
                            .kind = HOLD_MAPPING,
                            .is_for_writing = access == PK_WRITE};
    TRY(coherence_hold_host(a->buffer, &m->hold));
    pk_status status = expose(m, access);
    m->is_mapped = status == PK_OK;
    if (m->is_mapped)
        buffer_trace_host(a->buffer, a->range, a->is_contiguous ? access : m->hold.access);
    else
        buffer_drop_hold(a->buffer, &m->hold);
    return status;
}

pk_status pk_array_map(pk_value value, pk_access access, pk_memory *memory, pk_value *out)
{
    static max_align_t no_elements; /* hosts take NULL data for a failure */
    array *a = NULL;
    *out = pk_nil();
    TRY(array_argument(value, __func__, &a));
    if (access != PK_READ && access != PK_WRITE && access != PK_READ_WRITE)
        return error_set(PK_ERR_VALUE, "%d is no pk_access", (int)access);
    TRY(array_export(a, memory));
    mapping *m = object_new(&mapping_class, sizeof *m);
    if (!m)
        return PK_ERR_MEMORY;
    object_retain(&a->base);
    m->array = a;
    *out = value_of(PK_OBJECT, m);
    scheduler *s = a->buffer->arrays->sched;
    pk_status status = sched_lock_if_open(s);
    if (status == PK_OK) {
        status = map(m, access);
        sched_unlock(s);
    }
    if (status == PK_OK) {
        memory->data =
            m->block ? (void *)(block_host(m->block) + a->offset - m->origin) : &no_elements;
        memory->flags = access == PK_READ ? PK_MEMORY_READ_ONLY : 0;
    }
    return value_keep_if(status, out);
}
