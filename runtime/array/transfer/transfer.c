/* transfer.c: copyFrom and copyTo, which pair an array's elements with another value's.
 *
 * Equal shapes pair by index. Otherwise one side is flattened, as under GrCUDA. An array is
 * flattened in its declared order. */
#include "array/layout.h"
#include "array/memory/buffer.h"
#include "core/element.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    bool into_array;
    bool count_given;
    int64_t count;
    layout own, other;
} transfer;

static bool can_flatten(const layout *l, pk_order order)
{
    return l->rank == 1 || layout_is_packed(l, order);
}

static void flatten(layout *l, int64_t count)
{
    if (l->rank != 1)
        l->strides[0] = (int64_t)pk_type_size(l->type);
    l->rank = 1;
    l->shape[0] = count;
}

static pk_status shape_error(const transfer *t)
{
    return t->into_array ? layout_shape_error(&t->own, &t->other)
                         : layout_shape_error(&t->other, &t->own);
}

/* Gives both sides one shape, of `count` elements. */
static pk_status pair(transfer *t)
{
    layout *own = &t->own, *other = &t->other;
    bool all_own = (size_t)t->count == layout_count(own);
    if (all_own && layout_same_shape(own, other))
        return PK_OK;
    if (!t->count_given && own->rank > 1 && other->rank > 1)
        return shape_error(t);
    if (layout_count(other) < (size_t)t->count)
        return error_set(PK_ERR_VALUE, "cannot copy %" PRId64 " elements: the %s has only %zu",
                         t->count, t->into_array ? "source" : "destination", layout_count(other));
    /* Raw bytes would be taken as numbers, one for each element. */
    if (!t->count_given && !other->buffer && other->type == PK_TYPE_UINT8 &&
        pk_type_size(own->type) > 1 && layout_count(other) > (size_t)t->count)
        return error_set(PK_ERR_VALUE,
                         "cannot copy between %" PRId64
                         " elements of %s and %zu single bytes: view the bytes as %s first",
                         t->count, pk_type_name(own->type), layout_count(other),
                         pk_type_name(own->type));
    pk_order order = (own->rank == 1 ? other : own)->order;
    if (all_own && other->rank == 1) {
        layout_unflatten(other, own, order);
        return PK_OK;
    }
    if (!can_flatten(own, order))
        return error_set(PK_ERR_VALUE, "a strided or transposed view of several dimensions is "
                                       "copied whole, and with something flat or of its own shape");
    flatten(own, t->count);
    if ((size_t)t->count == layout_count(other))
        layout_unflatten(own, other, order);
    else if (can_flatten(other, order))
        flatten(other, t->count);
    else
        return shape_error(t);
    return PK_OK;
}

static pk_status pair_and_copy(transfer *t)
{
    TRY(pair(t));
    return t->into_array ? layout_copy(&t->own, &t->other) : layout_copy(&t->other, &t->own);
}

static pk_status transfer_address(transfer *t, pk_value given)
{
    size_t bytes = 0;
    if (!t->count_given)
        t->count = t->count < t->own.shape[0] ? t->count : t->own.shape[0];
    TRY(layout_pack(&t->other, t->own.type, &t->count, 1, PK_ORDER_C, &bytes));
    TRY(layout_place_at(&t->other, t->own.buffer->arrays, given, bytes));
    buffer *found = t->other.buffer;
    pk_status status = pair_and_copy(t);
    if (found)
        object_release(&found->base);
    return status;
}

static pk_status copy_to_sequence(transfer *t, pk_value sequence)
{
    int64_t length = 0;
    TRY(pk_length(sequence, &length));
    if (length > t->count)
        length = t->count;
    TRY(layout_allocate(&t->other, t->own.type, &length, 1, PK_ORDER_C));
    char *elements = t->other.data;
    size_t size = pk_type_size(t->own.type);
    pk_status status = pair_and_copy(t);
    for (int64_t i = 0; status == PK_OK && i < length; i++) {
        pk_value element = element_load(t->own.type, elements + (size_t)i * size);
        status = element.tag == PK_NIL ? PK_ERR_MEMORY : pk_set(sequence, i, element);
        pk_release(element);
    }
    free(elements);
    return status;
}

static pk_status run(array *a, bool into_array, const pk_value *args, size_t count);

/* NOLINTBEGIN(misc-no-recursion): as deep as the rank. */

/* A sequence that has a sequence for each row is filled row by row. Any other is filled flat. */
static pk_status copy_to_nested(transfer *t, array *a, pk_value sequence)
{
    int64_t length = 0;
    TRY(pk_length(sequence, &length));
    if (a->rank <= 1 || t->count_given || length != a->shape[0])
        return copy_to_sequence(t, sequence);
    for (int64_t i = 0; i < length; i++) {
        pk_value target, row = pk_nil();
        TRY(pk_get(sequence, i, &target));
        if (i == 0 && !value_is_handle(target))
            return copy_to_sequence(t, sequence);
        pk_status status =
            value_is_handle(target)
                ? pk_get(value_of(PK_ARRAY, a), i, &row)
                : error_set(PK_ERR_TYPE, "a value of type %s is no row", value_kind(target));
        if (status == PK_OK)
            status = run(value_array(row), false, &target, 1);
        pk_release(row);
        pk_release(target);
        if (status != PK_OK)
            return error_prefix(status, "row %" PRId64 ": ", i);
    }
    return PK_OK;
}

static pk_status run(array *a, bool into_array, const pk_value *args, size_t count)
{
    transfer t; /* Not initialised: zeroing its layouts would take as long as a small copy. */
    t.into_array = into_array;
    t.count_given = count > 1;
    pk_value other = args[0];
    t.count = (int64_t)a->element_count;
    layout_of_array(a, &t.own);
    if (!a->rank)
        flatten(&t.own, 1);
    if (t.count_given)
        TRY(element_integer(args[1], "the number of elements", 0, t.count, &t.count));
    if (other.tag == PK_INT || other.tag == PK_UINT)
        return transfer_address(&t, other);
    bool is_dense = value_array(other) || value_has_memory(other);
    if (!is_dense && !(pk_traits(other) & PK_SEQUENCE))
        return error_set(PK_ERR_TYPE,
                         "%s needs an array, a buffer, a sequence or an address, not a value of "
                         "type %s",
                         into_array ? "copyFrom" : "copyTo", value_kind(other));
    if (!is_dense && !into_array)
        return copy_to_nested(&t, a, other);
    bool is_owned = false;
    TRY(layout_of_value(other, a, t.count, &t.other, &is_owned));
    pk_status status = pair_and_copy(&t);
    if (is_owned)
        layout_free(&t.other);
    return status;
}

/* NOLINTEND(misc-no-recursion) */

pk_status array_copy_from(array *a, pk_value source)
{
    return run(a, true, &source, 1);
}

pk_status transfer_copy_from(pk_object *self, const pk_value *args, size_t count, pk_value *out)
{
    (void)out;
    return run((array *)self, true, args, count);
}

pk_status transfer_copy_to(pk_object *self, const pk_value *args, size_t count, pk_value *out)
{
    (void)out;
    return run((array *)self, false, args, count);
}
