/* share.c: exports device memory to other libraries, and imports theirs.
 *
 * Invariant: while a buffer is shared, all of it is valid on the device. Its host copy is valid
 * only where the host has a hold. The scheduler orders every task on it with its partners.
 *
 * Each import is a buffer of its own, even if that memory is here already. Such aliases have no
 * host copy that could go stale, so the scheduler's ordering by address is enough. */
#include "array/interop/share.h"

#include "array/escape.h"
#include "array/holders.h"
#include "array/spoiled.h"

/* ---- Imports ---- */

static pk_status adopt(buffer *b, const share_offer *offer)
{
    TRY(import_make_room(b->arrays));
    TRY(buffer_check_alive(b));
    import *added = NULL;
    TRY(import_new(b->arrays, range_at(offer->addresses.end - b->size, b->size),
                   offer->addresses.begin, &added));
    added->release = offer->release;
    added->owner = offer->owner;
    fence_add_partner(b->arrays->sched, &added->partner, offer->addresses, offer->stream);
    buffer_add_replica(b, 0, &added->block, buffer_whole(b));
    b->is_imported = true;
    b->is_read_only = offer->is_read_only;
    b->shares = 1;
    b->prefetch.device_has_read = true; /* so that a launch finds nothing to prepare */
    coherence_note(b, buffer_whole(b), WRITTEN_ON, VALID_DEVICE_0);
    escape_begin(b);
    return PK_OK;
}

pk_status share_import(array_context *arrays, const share_offer *offer, layout *l, pk_value *out)
{
    /* Every buffer starts at an aligned address, so that an offset is as aligned as its address. */
    uint64_t start = offer->addresses.begin / BACKEND_ALIGNMENT * BACKEND_ALIGNMENT;
    TRY(buffer_new(arrays, offer->addresses.end - start, 0, &l->buffer));
    l->offset -= start;
    pk_status status = array_from_layout(l, false, out);
    if (status == PK_OK && (status = sched_lock_if_open(arrays->sched)) == PK_OK) {
        status = adopt(l->buffer, offer);
        sched_unlock(arrays->sched);
    }
    object_release(&l->buffer->base);
    return value_keep_if(status, out);
}

/* ---- Exports ---- */

static void withdraw(share_export *export)
{
    buffer *b = export->buffer;
    fence_remove_partner(b->arrays->sched, &export->partner);
    b->arrays->export_count--;
    if (--b->shares == 0)
        export->block->resource.is_shared = false;
    escape_end_if_unneeded(b);
    if (b->is_imported)
        import_release(b->arrays, export->block);
    else
        pool_release(&b->arrays->devices[0].pool, export->block);
}

static sched_access exported_bytes(const share_export *export)
{
    byte_range addresses = export->partner.addresses.range;
    uint64_t start = export->block->address;
    return (sched_access){
        &export->block->resource, {addresses.begin - start, addresses.end - start}, true};
}

static step_status prepare_export(buffer *b)
{
    TRY(buffer_begin_use(b, buffer_whole(b), USE_EXCLUSIVE));
    TRY(sched_before_submit(b->arrays->sched));
    return coherence_prepare_device(b, 0, buffer_whole(b), PK_READ_WRITE);
}

static pk_status begin_export(buffer *b, byte_range range, void *stream, share_export *export)
{
    scheduler *s = b->arrays->sched;
    import_reap(b->arrays);
    TRY_WITH_RETRY(s, prepare_export(b));
    pool_block *block = buffer_fixed_block(b);
    uint64_t start = block->address;
    *export = (share_export){.buffer = b, .block = block};
    fence_add_partner(s, &export->partner, (byte_range){start + range.begin, start + range.end},
                      stream);
    block->resource.is_shared = true;
    block->users++;
    b->shares++;
    b->arrays->export_count++;
    coherence_note(b, buffer_whole(b), WRITTEN_ON, VALID_DEVICE_0);
    escape_begin(b);
    /* The new partner must see the work of the others too. */
    pk_status status = fence_bytes(s, exported_bytes(export), FENCE_FOLLOW);
    if (status == PK_OK)
        status = fence_bytes(s, exported_bytes(export), FENCE_LEAD);
    if (status == PK_OK)
        status = sched_after_submit(s);
    if (status == PK_OK)
        status = spoil_check(&s->spoiled, export->partner.addresses.range);
    if (status != PK_OK) {
        withdraw(export);
        return status;
    }
    holders_keep_if_shared(b);
    object_retain(&b->base);
    return PK_OK;
}

pk_status share_begin_export(buffer *b, byte_range range, void *stream, share_export *out)
{
    if (b->is_module_variable)
        return error_set(PK_ERR_UNSUPPORTED, "a module's variable cannot be shared; copy it first");
    TRY(sched_lock_if_open(b->arrays->sched));
    pk_status status = begin_export(b, range, stream, out);
    sched_unlock(b->arrays->sched);
    return status;
}

void share_end_export(share_export *export)
{
    scheduler *s = export->buffer->arrays->sched;
    if (sched_is_inherited(s))
        return;
    sched_lock(s);
    /* The partner may have released the memory with work still queued, which the next use must
     * follow. */
    error_pause();
    if (!s->closed)
        (void)fence_bytes(s, exported_bytes(export), FENCE_FOLLOW);
    error_resume();
    withdraw(export);
    sched_unlock(s);
    object_release(&export->buffer->base);
}

step_status share_variable(buffer *b)
{
    if (b->shares)
        return PK_OK;
    scheduler *s = b->arrays->sched;
    TRY(prepare_export(b));
    pool_block *block = buffer_fixed_block(b);
    TRY(sched_wait_step(s, (sched_access){&block->resource, buffer_whole(b), true}));
    TRY(fence_add_lasting_partner(s, range_at(block->address, b->size)));
    block->resource.is_shared = true;
    b->shares = 1;
    coherence_note(b, buffer_whole(b), WRITTEN_ON, VALID_DEVICE_0);
    return PK_OK;
}

bool array_context_has_exports(array_context *arrays)
{
    if (!arrays)
        return false;
    sched_lock(arrays->sched);
    bool has_exports = arrays->export_count > 0;
    sched_unlock(arrays->sched);
    return has_exports;
}

/* ---- The host copy ---- */

bool share_aliases(const buffer *b, byte_range range, const buffer *other, byte_range in_other)
{
    if (!b->shares || !other->shares || b->is_freed || other->is_freed)
        return false;
    uint64_t start = buffer_fixed_block(b)->address,
             other_start = buffer_fixed_block(other)->address;
    return range_overlaps((byte_range){start + range.begin, start + range.end},
                          (byte_range){other_start + in_other.begin, other_start + in_other.end});
}

/* The bytes from `at` on that are either all held or all free. */
static byte_range stretch_by_holds(const buffer *b, size_t at, bool *is_held)
{
    byte_range stretch = {at, b->size};
    const range_node *hold = range_tree_find(b->holds, stretch, NULL, NULL);
    *is_held = hold && hold->range.begin <= at;
    if (hold)
        stretch.end = *is_held ? hold->range.end : hold->range.begin;
    return stretch;
}

void share_distrust_host(buffer *b)
{
    for (size_t at = 0; at < b->size;) {
        bool is_held = false;
        byte_range same, stretch = stretch_by_holds(b, at, &is_held);
        unsigned valid = validity_at(&b->validity, at, &same);
        stretch = range_intersect(stretch, same);
        if (!is_held && valid == (VALID_DEVICE_0 | VALID_HOST)) {
            /* If memory is short, change the whole span, which does not grow the list. */
            bool has_room = coherence_reserve(b, 1) == PK_OK;
            coherence_note(b, has_room ? stretch : same, DROPPED_FROM, VALID_HOST);
        }
        at = stretch.end;
    }
}

static step_status upload_written(buffer *b, byte_range range)
{
    TRY(buffer_begin_use(b, range, USE_READ));
    return coherence_prepare_device(b, 0, range, PK_READ);
}

pk_status share_publish(buffer *b, byte_range range)
{
    scheduler *s = b->arrays->sched;
    if (s->closed || b->is_freed)
        return PK_OK;
    TRY_WITH_RETRY(s, upload_written(b, range));
    share_distrust_host(b);
    return sched_after_submit(s);
}
