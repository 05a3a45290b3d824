/* copy.c: bulk copies into, out of and between buffers.
 *
 * Every value is checked before the first is written, and the host's memory is
 * free again when a copy returns. */
#include "array/spoiled.h"
#include "array/transfer/direct_transfer.h"
#include "array/transfer/kernel_copy.h"
#include "array/transfer/staging.h"
#include "core/element.h"
#include "core/hooks.h"

#include <stdlib.h>
#include <string.h>

/* A copy of this many elements frees the context's lock, and the host's (such as Python's GIL). */
enum { LONG_COPY = 1 << 14 };

/* Downloading this many bytes between a view's elements costs more than a kernel that packs them.
 */
enum { WIDE_GAPS = 1 << 20 };

pk_status layout_allocate(layout *out, pk_type type, const int64_t *shape, size_t rank,
                          pk_order order)
{
    size_t bytes = 0;
    TRY(layout_pack(out, type, shape, rank, order, &bytes));
    out->data = malloc(bytes ? bytes : 1);
    return out->data ? PK_OK : error_no_memory();
}

/* Copies between a buffer's host copy and `host`. Needs the lock. */
static pk_status copy_held(const layout *inside, const layout *host, pk_access access)
{
    buffer *b = inside->buffer;
    scheduler *s = b->arrays->sched;
    buffer_hold hold = {.range = layout_range(inside), .access = access, .kind = HOLD_COPY};
    TRY(coherence_hold_host(b, &hold));
    layout held = *inside;
    held.data = block_host(b->host) + inside->offset;
    bool is_long = layout_count(inside) >= LONG_COPY;
    buffer_trace_host(b, hold.range, access == PK_READ ? PK_READ : PK_WRITE);
    trace_interval copying =
        is_long ? trace_begin(s, HOST_COPIES, &b->subject) : (trace_interval){0};
    bool inward = access & PK_WRITE;
    if (inward)
        spoiled_clear(inside);
    pk_status status = inward ? PK_OK : spoiled_check(inside);
    void *token = is_long ? sched_begin_wait(s) : NULL;
    if (status == PK_OK && !inward)
        status = layout_check_values(host->type, &held);
    if (status == PK_OK && is_long && layout_is_contiguous(inside))
        staging_copy_in_place(inside, held.data, host, inward);
    else if (status == PK_OK)
        layout_copy_values(inward ? &held : host, inward ? host : &held);
    if (is_long)
        sched_end_wait(s, token);
    trace_end(s, &copying);
    buffer_drop_hold(b, &hold);
    return inward ? prefetch_upload(b, hold.range) : status;
}

static pk_status copy_through_host(const layout *inside, const layout *host, pk_access access)
{
    scheduler *s = inside->buffer->arrays->sched;
    TRY(sched_lock_if_open(s));
    pk_status status = copy_held(inside, host, access);
    sched_unlock(s);
    return status;
}

static pk_status check_values(const pk_hooks *hooks, pk_type type, const layout *from)
{
    if (type == from->type || layout_count(from) < LONG_COPY)
        return layout_check_values(type, from);
    void *token = hooks_before_wait(hooks);
    pk_status status = layout_check_values(type, from);
    hooks_after_wait(hooks, token);
    return status;
}

/* kernel_copy.c calls back, but only with a contiguous array. NOLINTBEGIN(misc-no-recursion) */

static pk_status copy_in(const layout *to, const layout *from)
{
    TRY(check_values(to->buffer->arrays->sched->hooks, to->type, from));
    byte_range range = layout_range(to);
    bool is_contiguous = layout_is_contiguous(to), done = false;
    if (is_contiguous && range_size(range) <= BACKEND_WRITE_MAX) {
        char bytes[BACKEND_WRITE_MAX];
        layout small = *to;
        small.data = bytes;
        layout_copy_values(&small, from);
        return buffer_write(to->buffer, range.begin, range_size(range), bytes);
    }
    if ((!is_contiguous || layout_is_broadcast(from)) &&
        kernel_copy_residence(to) != RESIDES_ON_HOST)
        TRY(kernel_copy_in(to, from, &done));
    if (!done && is_contiguous)
        TRY(direct_transfer_write(to, from, &done));
    /* The gaps of a strided view belong to other elements, and must be kept. */
    return done ? PK_OK : copy_through_host(to, from, is_contiguous ? PK_WRITE : PK_READ_WRITE);
}

static bool has_wide_gaps(const layout *l)
{
    return range_size(layout_range(l)) >= layout_count(l) * pk_type_size(l->type) + WIDE_GAPS;
}

static pk_status copy_out(const layout *to, const layout *from)
{
    bool done = false;
    if (layout_is_contiguous(from) && element_always_converts(to->type, from->type))
        TRY(direct_transfer_read(to, from, &done));
    else if (has_wide_gaps(from) && kernel_copy_residence(from) >= RESIDES_ON_DEVICE)
        TRY(kernel_copy_out(to, from, &done));
    return done ? PK_OK : copy_through_host(from, to, PK_READ);
}

/* A plain copy needs no compiler, but only a kernel can be fused with pending operations. */
static pk_status copy_on_device(const layout *to, const layout *from, bool *done)
{
    residence source = kernel_copy_residence(from);
    bool is_pending = source == RESIDES_PENDING || kernel_copy_residence(to) == RESIDES_PENDING;
    if (is_pending && source != RESIDES_ON_HOST)
        TRY(kernel_copy_between(to, from, done));
    if (!*done && layout_same_bytes(to, from))
        TRY(buffer_copy_on_device(to->buffer, to->offset, from->buffer, layout_range(from), done));
    if (!*done && !is_pending && source != RESIDES_ON_HOST)
        TRY(kernel_copy_between(to, from, done));
    return PK_OK;
}

static pk_status copy_between(const layout *to, const layout *from)
{
    bool done = false;
    /* Python ends `x[a:b] += 1` by assigning the view to itself. */
    if (to->buffer == from->buffer && to->offset == from->offset && to->type == from->type &&
        memcmp(to->strides, from->strides, to->rank * sizeof *to->strides) == 0)
        return buffer_check(to->buffer);
    TRY(copy_on_device(to, from, &done));
    if (done)
        return PK_OK;
    /* A snapshot makes overlap harmless, and needs only one hold at a time. */
    layout distinct, snapshot;
    layout_undo_broadcast(from, &distinct);
    TRY(layout_allocate(&snapshot, to->type, distinct.shape, to->rank, layout_order(to)));
    pk_status status = copy_out(&snapshot, &distinct);
    if (status == PK_OK)
        status = layout_broadcast(&snapshot, to);
    if (status == PK_OK)
        status = copy_in(to, &snapshot);
    free(snapshot.data);
    return status;
}

pk_status layout_copy(const layout *to, const layout *from)
{
    if (!layout_same_shape(to, from))
        return layout_shape_error(to, from);
    if (to->is_read_only)
        return error_set(PK_ERR_VALUE, "cannot copy into memory that is read-only");
    if (layout_count(to) == 0) {
        if (to->buffer)
            TRY(buffer_check(to->buffer));
        return from->buffer ? buffer_check(from->buffer) : PK_OK;
    }
    if (to->buffer) {
        TRY(layout_check_distinct(to));
        return from->buffer ? copy_between(to, from) : copy_in(to, from);
    }
    if (from->buffer)
        return copy_out(to, from);
    TRY(layout_check_values(to->type, from));
    layout_copy_values(to, from);
    return PK_OK;
}

/* NOLINTEND(misc-no-recursion) */

pk_status pk_array_write(pk_value value, const pk_memory *from)
{
    array *a = NULL;
    layout inside, host;
    TRY(array_argument(value, __func__, &a));
    TRY(layout_of_memory(from, &host));
    layout_of_array(a, &inside);
    return layout_copy(&inside, &host);
}

pk_status pk_array_read(pk_value value, const pk_memory *to)
{
    array *a = NULL;
    layout inside, host;
    TRY(array_argument(value, __func__, &a));
    TRY(layout_of_memory(to, &host));
    layout_of_array(a, &inside);
    return layout_copy(&host, &inside);
}
