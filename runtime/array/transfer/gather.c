/* gather.c: finds the elements in any value that can be copied into an array.
 *
 * Sequences are read into memory first, because reading one calls the host, which
 * must not happen while an array is held or half written. Sequences of device arrays are read
 * into a new buffer, so that they stay on the device. */
#include "array/memory/buffer.h"
#include "array/transfer/kernel_copy.h"
#include "core/element.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_ITEMS (INT64_C(1) << 32)

static bool is_dense(pk_value value)
{
    return value_array(value) || value_has_memory(value);
}

static bool is_sequence(pk_value value)
{
    return pk_traits(value) & PK_SEQUENCE;
}

pk_status layout_of_dense(pk_value value, layout *out)
{
    if (value_array(value)) {
        layout_of_array(value_array(value), out);
        return PK_OK;
    }
    pk_memory memory;
    TRY(value_memory(value, &memory));
    return layout_of_memory(&memory, out);
}

static pk_status refuse_depth(void)
{
    return error_set(PK_ERR_VALUE, "sequences are nested more than %d deep", ARRAY_MAX_RANK);
}

static pk_status append_dense_shape(pk_value row, int64_t *shape, size_t *rank,
                                    array_context **device)
{
    layout dense;
    TRY(layout_of_dense(row, &dense));
    if (*rank + dense.rank > ARRAY_MAX_RANK)
        return refuse_depth();
    for (size_t i = 0; i < dense.rank; i++)
        shape[(*rank)++] = dense.shape[i];
    if (dense.buffer && kernel_copy_residence(&dense) >= RESIDES_ON_DEVICE)
        *device = dense.buffer->arrays;
    return PK_OK;
}

/* A range, or a few lists that share their rows, can stand for more items than could ever be
 * read. */
static pk_status check_item_count(const int64_t *shape, size_t levels)
{
    int64_t items = 1;
    for (size_t i = 0; i < levels; i++) {
        if (__builtin_mul_overflow(items, shape[i], &items) || items > MAX_ITEMS)
            return error_set(PK_ERR_VALUE, "a sequence has at most %" PRId64 " items in all",
                             MAX_ITEMS);
    }
    return PK_OK;
}

/* A nested sequence has the shape of its first elements. If those are in an array that the host
 * would have to download, *device becomes that array's context. */
static pk_status find_shape(pk_value value, int64_t limit, int64_t *shape, size_t *rank,
                            array_context **device)
{
    pk_status status = PK_OK;
    size_t itemized_levels = 0;
    value = pk_retain(value);
    for (*rank = 0; status == PK_OK && is_sequence(value) && !is_dense(value);) {
        pk_value first = pk_nil();
        itemized_levels++;
        if (*rank == ARRAY_MAX_RANK)
            status = refuse_depth();
        else if ((status = pk_length(value, &shape[*rank])) == PK_OK && shape[(*rank)++] > 0)
            status = pk_get(value, 0, &first);
        pk_release(value);
        value = first;
    }
    if (status == PK_OK && is_dense(value))
        status = append_dense_shape(value, shape, rank, device);
    pk_release(value);
    TRY(status);
    if (*rank == 1 && shape[0] > limit)
        shape[0] = limit;
    return check_item_count(shape, itemized_levels);
}

pk_status layout_check_sequence(pk_value value)
{
    int64_t shape[ARRAY_MAX_RANK];
    size_t rank;
    array_context *unused;
    return find_shape(value, INT64_MAX, shape, &rank, &unused);
}

static pk_status gather_dense(const layout *all, size_t depth, size_t at, pk_value value)
{
    layout part, from;
    size_t bytes = 0;
    TRY(layout_pack(&part, all->type, all->shape + depth, all->rank - depth, PK_ORDER_C, &bytes));
    part.buffer = all->buffer;
    part.offset = at;
    part.data = all->buffer ? NULL : all->data + at;
    TRY(layout_of_dense(value, &from));
    return layout_copy(&part, &from);
}

static pk_status gather_number(const layout *all, size_t at, pk_value value)
{
    if (!all->buffer)
        return element_store(all->type, value, all->data + at);
    char bytes[ELEMENT_MAX_SIZE];
    TRY(element_store(all->type, value, bytes));
    return buffer_write(all->buffer, at, pk_type_size(all->type), bytes);
}

/* Recursion is as deep as the rank. NOLINTNEXTLINE(misc-no-recursion) */
static pk_status gather(const layout *all, size_t depth, size_t at, pk_value value)
{
    if (is_dense(value))
        return gather_dense(all, depth, at, value);
    if (depth == all->rank)
        return gather_number(all, at, value);
    int64_t length = all->shape[depth];
    if (depth)
        TRY(pk_length(value, &length));
    if (length != all->shape[depth])
        return error_set(PK_ERR_VALUE,
                         "this row has %" PRId64 " elements, but the first has %" PRId64, length,
                         all->shape[depth]);
    for (int64_t i = 0; i < length; i++) {
        pk_value item;
        TRY(pk_get(value, i, &item));
        pk_status status = gather(all, depth + 1, at + (size_t)(i * all->strides[depth]), item);
        pk_release(item);
        if (status != PK_OK)
            return error_prefix(status, "element %" PRId64 ": ", i);
    }
    return PK_OK;
}

static pk_status allocate_buffer(layout *out, array_context *arrays, pk_type type,
                                 const int64_t *shape, size_t rank)
{
    pk_value packed;
    TRY(array_new_result(arrays, type, shape, rank, PK_ORDER_C, &packed));
    layout_of_array(value_array(packed), out);
    object_retain(&out->buffer->base);
    pk_release(packed);
    return PK_OK;
}

pk_status layout_of_value(pk_value value, const array *target, int64_t limit, layout *out,
                          bool *is_owned)
{
    *is_owned = false;
    if (is_dense(value))
        return layout_of_dense(value, out);
    int64_t shape[ARRAY_MAX_RANK];
    size_t rank = 0;
    array_context *device = NULL;
    TRY(find_shape(value, limit, shape, &rank, &device));
    TRY(array_belongs_to(target, device)
            ? allocate_buffer(out, device, target->type, shape, rank)
            : layout_allocate(out, target->type, shape, rank, PK_ORDER_C));
    pk_status status = gather(out, 0, 0, value);
    *is_owned = status == PK_OK;
    if (status != PK_OK)
        layout_free(out);
    return status;
}

void layout_free(const layout *l)
{
    free(l->data);
    if (l->buffer)
        object_release(&l->buffer->base);
}
