/* kernel_copy.c: hands strided, broadcast and converting copies to the context's view_assigner.
 *
 * Invariant: no buffer of the caller's passes the gate here. That would launch its pending
 * operations, with which the copy could have been fused. */
#include "array/transfer/kernel_copy.h"

#include "array/memory/buffer.h"
#include "core/element.h"

residence kernel_copy_residence(const layout *l)
{
    const buffer *b = l->buffer;
    scheduler *s = b->arrays->sched;
    if (!b->arrays->assign || sched_is_inherited(s))
        return RESIDES_ON_HOST;
    byte_range range = layout_range(l);
    residence where = RESIDES_ON_HOST;
    sched_lock(s);
    /* A kernel counts as reading the gaps too, so spoiled bytes there would spread. */
    if (s->faulted || !spoil_is_empty(&s->spoiled))
        where = RESIDES_ON_HOST;
    else if (buffer_is_pending(b))
        where = RESIDES_PENDING;
    else if (!validity_covers(&b->validity, range, VALID_HOST | VALID_ZERO))
        where = RESIDES_ON_DEVICE;
    else if (validity_touches(&b->validity, range, VALID_ANY & ~(VALID_HOST | VALID_ZERO)))
        where = RESIDES_ON_BOTH;
    sched_unlock(s);
    return where;
}

/* A kernel loads whole elements, which an address that the user computed may not allow. */
static bool is_aligned(const layout *l)
{
    return l->offset % pk_type_size(l->type) == 0;
}

/* An imported tensor may repeat one element along a dimension. */
static bool can_be_target(const layout *l)
{
    return is_aligned(l) && !layout_is_broadcast(l);
}

static pk_status view_of(const layout *l, pk_value *out)
{
    layout view;
    layout_undo_broadcast(l, &view);
    return array_from_layout(&view, true, out);
}

/* The host's route may work without a compiler, and when the device is full. */
static pk_status leave_to_host(pk_status status, bool *done)
{
    *done &= status == PK_OK;
    bool host_may_work = status == PK_ERR_MEMORY || status == PK_ERR_DRIVER ||
                         status == PK_ERR_COMPILE || status == PK_ERR_UNSUPPORTED;
    return host_may_work ? PK_OK : status;
}

static pk_status assign(const layout *to, pk_value source, bool *done)
{
    const array_context *arrays = to->buffer->arrays;
    pk_value target = pk_nil();
    TRY(view_of(to, &target));
    pk_status status = arrays->assign(arrays->assign_user, target, source, done);
    pk_release(target);
    return status;
}

pk_status kernel_copy_between(const layout *to, const layout *from, bool *done)
{
    *done = false;
    if (to->buffer->arrays != from->buffer->arrays || !can_be_target(to) || !is_aligned(from))
        return PK_OK;
    pk_value source = pk_nil();
    pk_status status = view_of(from, &source);
    if (status == PK_OK)
        status = assign(to, source, done);
    pk_release(source);
    return leave_to_host(status, done);
}

/* Makes a packed array with the type and order of `inside`, and the shape of `outside`. */
static pk_status new_packed(const layout *inside, const layout *outside, layout *packed,
                            pk_value *owner)
{
    TRY(array_new_result(inside->buffer->arrays, inside->type, outside->shape, outside->rank,
                         layout_order(inside), owner));
    layout_of_array(value_array(*owner), packed);
    return PK_OK;
}

/* One value is an argument of the kernel, and needs no transfer. */
static pk_status fill(const layout *to, const layout *one, bool *done)
{
    char bytes[ELEMENT_MAX_SIZE];
    layout element;
    layout_undo_broadcast(one, &element);
    element.type = to->type;
    element.is_swapped = false;
    element.data = bytes;
    layout_copy_values(&element, one);
    pk_value number = pk_typed_number(to->type, bytes);
    pk_status status = number.tag == PK_NIL ? PK_ERR_MEMORY : assign(to, number, done);
    pk_release(number);
    return status;
}

/* The packed array is new, so copying it calls no kernel. NOLINTBEGIN(misc-no-recursion) */

pk_status kernel_copy_in(const layout *to, const layout *from, bool *done)
{
    layout distinct, packed;
    pk_value owner = pk_nil();
    *done = false;
    if (!can_be_target(to))
        return PK_OK;
    layout_undo_broadcast(from, &distinct);
    if (layout_count(&distinct) == 1)
        return leave_to_host(fill(to, &distinct, done), done);
    pk_status status = new_packed(to, &distinct, &packed, &owner);
    if (status == PK_OK)
        status = layout_copy(&packed, &distinct);
    if (status == PK_OK)
        status = kernel_copy_between(to, &packed, done);
    pk_release(owner);
    return leave_to_host(status, done);
}

pk_status kernel_copy_out(const layout *to, const layout *from, bool *done)
{
    layout packed;
    pk_value owner = pk_nil();
    *done = false;
    pk_status status = new_packed(from, from, &packed, &owner);
    if (status == PK_OK)
        status = kernel_copy_between(&packed, from, done);
    if (status == PK_OK && *done)
        status = layout_copy(to, &packed);
    pk_release(owner);
    return leave_to_host(status, done);
}

/* NOLINTEND(misc-no-recursion) */
