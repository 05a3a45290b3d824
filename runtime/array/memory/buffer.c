/* buffer.c: creates and frees buffers, and the context's state that they share. */
#include "array/memory/buffer.h"

#include "array/escape.h"
#include "array/holders.h"
#include "array/memory/evict.h"
#include "array/texture.h"
#include "core/hooks.h"
#include "core/linked_list.h"

#include <stdlib.h>
#include <string.h>

void buffer_move_to(buffer *b, buffer **list)
{
    LINKED_LIST_REMOVE(b);
    LINKED_LIST_ADD(list, b);
}

/* ---- Memory ---- */

void buffer_add_replica(buffer *b, unsigned device, pool_block *block, byte_range extent)
{
    replica *r = &b->replicas[device];
    *r = (replica){block, extent, b, .last_use = b->arrays->use_count};
    block->resource.subject = &b->subject;
    block->resource.origin = extent.begin;
    if (block->zeros_at != range_size(extent))
        block->zeros_at = 0;
    r->has_own_slack = block->zeros_at || !block->region || extent.end < b->size;
    if (block->region)
        replica_list(r, &b->arrays->devices[device].lru);
}

void buffer_drop_replica(buffer *b, unsigned device)
{
    replica *r = &b->replicas[device];
    if (!r->block)
        return;
    replica_unlist(r);
    if (r->textures)
        textures_drop(b, device);
    r->block->resource.subject = NULL;
    if (b->is_module_variable) {
        sched_forget(b->arrays->sched, &r->block->resource);
        free(r->block);
    } else if (b->is_imported) {
        import_release(b->arrays, r->block);
    } else {
        pool_release(&b->arrays->devices[device].pool, r->block);
    }
    r->block = NULL;
}

bool buffer_find_device(const buffer *b, byte_range range, unsigned *device)
{
    const replica *latest = NULL;
    for (unsigned i = 0; i < (buffer_is_fixed(b) ? 1 : b->arrays->sched->device_count); i++) {
        const replica *r = &b->replicas[i];
        if (!replica_covers(r, range))
            continue;
        bool has_all = validity_covers(&b->validity, range, valid_on(i) | VALID_ZERO);
        if (has_all || !latest || r->last_use > latest->last_use) {
            latest = r;
            *device = i;
        }
        if (has_all)
            break;
    }
    return latest != NULL;
}

void buffer_release_memory(buffer *b)
{
    if (b->is_freed)
        return;
    atomic_store_explicit(&b->is_freed, true, memory_order_release);
    b->windows = (host_windows){0};
    escape_forget(b);
    LINKED_LIST_REMOVE(b);
    if (b->host)
        b->host->resource.subject = NULL;
    pool_release(&b->arrays->host, b->host);
    b->host = NULL;
    for (unsigned i = 0; i < b->arrays->sched->device_count; i++)
        buffer_drop_replica(b, i);
}

/* ---- The context ---- */

pk_status array_context_open(scheduler *s, array_context **out)
{
    array_context *arrays = calloc(1, sizeof *arrays + s->device_count * sizeof *arrays->devices);
    if (!arrays)
        return error_no_memory();
    arrays->sched = s;
    s->free_memory = evict_for_driver;
    s->memory_owner = arrays;
    arrays->output_subject = (sched_subject){++arrays->subject_count, "printf"};
    arrays->unknown_subject = (sched_subject){++arrays->subject_count, "memory behind pointers"};
    arrays->output.subject = &arrays->output_subject;
    arrays->unknown_memory.subject = &arrays->unknown_subject;
    arrays->texture_copies[false].name = "store surface";
    arrays->texture_copies[true].name = "fill texture";
    pool_open(&arrays->host, s, &arrays->pressure, NULL);
    for (unsigned i = 0; i < s->device_count; i++) {
        device_memory *device = &arrays->devices[i];
        pool_open(&device->pool, s, &arrays->pressure, s->devices[i]);
        device->lru.older = device->lru.newer = &device->lru;
    }
    copy_threads_init(&arrays->copy_threads);
    *out = arrays;
    return PK_OK;
}

void array_context_trim(array_context *arrays)
{
    holders_collect(arrays);
    import_reap(arrays);
    /* Each of these may unlock, and another thread or a DLPack deleter may close the context. */
    for (unsigned i = 0; i < arrays->sched->device_count && !arrays->sched->closed; i++)
        pool_shrink(&arrays->devices[i].pool);
    if (!arrays->sched->closed)
        pool_shrink(&arrays->host);
}

void array_context_empty_pools(array_context *arrays)
{
    array_context_trim(arrays);
    for (unsigned i = 0; i < arrays->sched->device_count && !arrays->sched->closed; i++)
        pool_trim(&arrays->devices[i].pool, 0);
    if (!arrays->sched->closed)
        pool_trim(&arrays->host, 0);
}

static void close_device(device_memory *self)
{
    backend *device = self->pool.device;
    if (self->direct.queue)
        device->ops->queue_destroy(device, self->direct.queue);
    if (self->direct.event)
        device->ops->event_destroy(device, self->direct.event);
    pool_close(&self->pool);
}

void array_context_close(array_context *arrays)
{
    if (!arrays)
        return;
    scheduler *s = arrays->sched;
    sched_lock(s);
    while (arrays->private_buffers)
        buffer_release_memory(arrays->private_buffers);
    while (arrays->grouped_buffers)
        escape_leave_group(arrays->grouped_buffers);
    buffer *kept = NULL;
    for (buffer *b; (b = arrays->escaped_buffers);) {
        buffer_release_memory(b);
        if (b->is_kept) {
            b->next = kept;
            kept = b;
        }
    }
    sched_unlock(s);
    for (buffer *b; (b = kept);) {
        kept = b->next;
        object_release(&b->base);
    }
    sched_lock(s);
    holders_collect(arrays);
    sched_unlock(s);
    void *token = hooks_before_wait(s->hooks);
    copy_threads_close(&arrays->copy_threads);
    for (unsigned i = 0; i < s->device_count; i++)
        close_device(&arrays->devices[i]);
    pool_close(&arrays->host);
    hooks_after_wait(s->hooks, token);
    sched_lock(s);
    import_reap(arrays);
    sched_unlock(s);
}

void array_context_destroy(array_context *arrays)
{
    if (!arrays)
        return;
    sched_resource_free(&arrays->output);
    sched_resource_free(&arrays->unknown_memory);
    sched_resource_free(&arrays->group);
    import_set_free(&arrays->imports);
    reach_forget_before(&arrays->reach, UINT64_MAX);
    spares_free(&arrays->spare_buffers);
    free(arrays);
}

/* ---- Buffers ---- */

/* Drops an unstored result that no operation reads. May unlock. */
static void discard_producer(buffer *b)
{
    if (b->pending.producer && !b->pending.writes && !pending_has_reads(&b->pending))
        b->arrays->pending.discard(b->arrays->pending.user, b->pending.producer);
}

static void recycle(buffer *b)
{
    validity_free(&b->validity);
    spares_put(&b->arrays->spare_buffers, b);
}

static void buffer_destroy(pk_object *object)
{
    buffer *b = (buffer *)object;
    scheduler *s = b->arrays->sched;
    if (sched_is_inherited(s))
        return; /* The lock may have been held at the fork, and the memory is the parent's. */
    sched_lock(s);
    discard_producer(b);
    buffer_release_memory(b);
    if (b->is_imported)
        import_reap_idle(b->arrays);
    recycle(b);
    sched_unlock(s);
    object_release(s->owner);
}

void pending_release(buffer *b)
{
    scheduler *s = b->arrays->sched;
    if (object_release_unless_last(&b->base))
        return;
    if (b->pending.producer || b->is_imported || s->closed) {
        (void)buffer_release_with_lock(b);
        return;
    }
    /* This is the end of most temporaries. An open context holds a reference to itself. */
    buffer_release_memory(b);
    recycle(b);
    object_release_unless_last(s->owner);
}

static const object_class buffer_class = {.name = "buffer", .destroy = buffer_destroy};

static pk_status create(array_context *arrays, size_t size, backend_ptr adopted, buffer **out)
{
    size_t bytes = sizeof(buffer) + arrays->sched->device_count * sizeof(replica);
    buffer *b = spares_take(&arrays->spare_buffers, bytes);
    if (!b)
        return error_no_memory();
    memset(b, 0, bytes);
    b->base.class = &buffer_class;
    atomic_init(&b->base.references, 1);
    validity_init(&b->validity, size);
    b->arrays = arrays;
    if (adopted) {
        pool_block *block = malloc(sizeof *block);
        if (!block) {
            free(b);
            return error_no_memory();
        }
        *block = (pool_block){.resource.address = adopted, .size = size, .address = adopted};
        buffer_add_replica(b, 0, block, (byte_range){0, size});
        b->is_module_variable = true;
        coherence_note(b, (byte_range){0, size}, WRITTEN_ON, VALID_DEVICE_0);
    }
    object_retain(arrays->sched->owner);
    arrays->created_bytes += size;
    b->size = size;
    b->subject.number = ++arrays->subject_count;
    LINKED_LIST_ADD(&arrays->private_buffers, b);
    *out = b;
    return PK_OK;
}

pk_status buffer_new(array_context *arrays, size_t size, backend_ptr adopted, buffer **out)
{
    TRY(sched_lock_if_open(arrays->sched));
    pk_status status = create(arrays, size, adopted, out);
    sched_unlock(arrays->sched);
    return status;
}

static pk_status free_when_unused(buffer *b)
{
    /* Running the pending operations now would keep them from fusing with later ones. */
    if (buffer_is_pending(b) && pending_admit(b)) {
        b->pending.is_disowned = true;
        discard_producer(b);
        pending_end_use(b);
        return PK_OK;
    }
    TRY_WITH_RETRY(b->arrays->sched, buffer_begin_use(b, buffer_whole(b), USE_EXCLUSIVE));
    buffer_release_memory(b);
    return PK_OK;
}

pk_status buffer_free(buffer *b)
{
    scheduler *s = b->arrays->sched;
    TRY(sched_lock_if_open(s));
    pk_status status = free_when_unused(b);
    bool was_kept = status == PK_OK && b->is_kept;
    if (b->is_imported)
        import_reap(b->arrays);
    sched_unlock(s);
    if (was_kept)
        object_release(&b->base);
    return status;
}

bool array_variable_is_idle(const array *a)
{
    buffer *b = a->buffer;
    escape_ungroup(b);
    sched_access all = {&buffer_fixed_block(b)->resource, {0, SIZE_MAX}, true};
    return a->base.references == 1 && b->base.references == 1U + b->is_in_graph &&
           !(b->is_in_graph && b->is_stored) && sched_is_ready(b->arrays->sched, all, true);
}

void array_end_variable(pk_value value)
{
    const array *a = value_array(value);
    if (!a)
        return;
    buffer *b = a->buffer;
    scheduler *s = b->arrays->sched;
    sched_lock(s);
    if (!s->closed) {
        spoil_clear(&s->spoiled, range_at(buffer_fixed_block(b)->address, b->size));
        buffer_release_memory(b);
    }
    sched_unlock(s);
    pk_release(value);
}

step_status buffer_release_with_lock(buffer *b)
{
    scheduler *s = b->arrays->sched;
    if (object_release_unless_last(&b->base))
        return PK_OK;
    sched_unlock(s);
    object_release(&b->base);
    sched_lock(s);
    return STEP_RETRY;
}

pk_status buffer_check(const buffer *b)
{
    TRY(sched_check_usable(b->arrays->sched));
    return buffer_check_owned(b);
}
