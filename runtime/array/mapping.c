/* mapping.c: lends the host copy of an array to the host.
 *
 * A mapping is a hold, until it is unmapped, and a user of the host block, until it
 * is released. So the memory stays addressable even past free() and pk_close(). */
#include "array/share.h"

#include <stdlib.h>

typedef struct {
    pk_object base;
    array *array;
    pool_block *block; /* NULL for an empty array */
    buffer_hold hold;
    bool is_mapped;
} mapping;

static void unmap(mapping *m)
{
    if (m->is_mapped)
        buffer_drop_hold(m->array->buffer, &m->hold);
    m->is_mapped = false;
}

static void mapping_destroy(pk_object *object)
{
    mapping *m = (mapping *)object;
    array_store *store = m->array->buffer->store;
    if (sched_is_inherited(store->sched))
        return;
    sched_enter_to_release(store->sched);
    bool was_written = m->is_mapped && m->hold.access & PK_WRITE;
    unmap(m);
    if (was_written && m->array->buffer->shares)
        (void)share_publish(m->array->buffer, m->hold.range);
    pool_release(&store->host, m->block);
    sched_leave(store->sched);
    object_release(&m->array->base);
    free(m);
}

static const object_class mapping_class = {.name = "mapping", .destroy = mapping_destroy};

static pk_status map(mapping *m, pk_access access)
{
    const array *a = m->array;
    if (!a->element_count)
        return buffer_check_alive(a->buffer);
    /* The gaps of a strided view belong to other elements, and must be kept. */
    if (!a->is_contiguous && access == PK_WRITE)
        access = PK_READ_WRITE;
    m->hold = (buffer_hold){.range = a->range, .access = access, .kind = HOLD_MAPPING};
    TRY(coherence_hold_host(a->buffer, &m->hold));
    buffer_trace_host(a->buffer, a->range, access);
    m->is_mapped = true;
    m->block = a->buffer->host;
    m->block->users++;
    return PK_OK;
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
    scheduler *s = a->buffer->store->sched;
    pk_status status = sched_enter(s);
    if (status == PK_OK) {
        status = map(m, access);
        sched_leave(s);
    }
    if (status == PK_OK) {
        memory->data = m->block ? (void *)(block_host(m->block) + a->offset) : &no_elements;
        memory->flags = access == PK_READ ? PK_MEMORY_READ_ONLY : 0;
    }
    return value_keep_if(status, out);
}

pk_status pk_array_unmap(pk_value value)
{
    mapping *m = value_as(value, &mapping_class);
    if (!m)
        return error_set(PK_ERR_TYPE, "pk_array_unmap needs a mapping, not a value of type %s",
                         value_kind(value));
    scheduler *s = m->array->buffer->store->sched;
    if (sched_is_inherited(s))
        return PK_OK;
    sched_enter_to_release(s);
    bool was_written = m->is_mapped && m->hold.access & PK_WRITE;
    unmap(m);
    pk_status status = was_written ? ahead_upload(m->array->buffer, m->hold.range) : PK_OK;
    sched_leave(s);
    return status;
}
