/* gather.c: finds the elements in any value that can be copied into an array.
 *
 * Sequences are read into memory first, because reading one calls the host, which
 * must not happen while an array is held or half written. */
#include "array/layout.h"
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

static pk_status append_dense_shape(pk_value row, int64_t *shape, size_t *rank)
{
    layout dense;
    TRY(layout_of_dense(row, &dense));
    if (*rank + dense.rank > ARRAY_MAX_RANK)
        return refuse_depth();
    for (size_t i = 0; i < dense.rank; i++)
        shape[(*rank)++] = dense.shape[i];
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

/* A nested sequence has the shape of its first elements. */
static pk_status find_shape(pk_value value, int64_t limit, int64_t *shape, size_t *rank)
{
    pk_status status = PK_OK;
    size_t itemized_levels = 0;
    value = pk_retain(value);
    for (*rank = 0; status == PK_OK && is_sequence(value);) {
        pk_value first = pk_nil();
        itemized_levels += !is_dense(value);
        if (*rank == ARRAY_MAX_RANK)
            status = refuse_depth();
        else if ((status = pk_length(value, &shape[*rank])) == PK_OK && shape[(*rank)++] > 0)
            status = pk_get(value, 0, &first);
        pk_release(value);
        value = first;
    }
    if (status == PK_OK && is_dense(value))
        status = append_dense_shape(value, shape, rank);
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
    return find_shape(value, INT64_MAX, shape, &rank);
}

static pk_status gather_dense(const layout *all, size_t depth, char *at, pk_value value)
{
    layout part, from;
    size_t bytes = 0;
    TRY(layout_pack(&part, all->type, all->shape + depth, all->rank - depth, PK_ORDER_C, &bytes));
    part.data = at;
    TRY(layout_of_dense(value, &from));
    return layout_copy(&part, &from);
}

/* Recursion is as deep as the rank. NOLINTNEXTLINE(misc-no-recursion) */
static pk_status gather(const layout *all, size_t depth, char *at, pk_value value)
{
    if (is_dense(value))
        return gather_dense(all, depth, at, value);
    if (depth == all->rank)
        return element_store(all->type, value, at);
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
        pk_status status = gather(all, depth + 1, at + i * all->strides[depth], item);
        pk_release(item);
        if (status != PK_OK)
            return error_prefix(status, "element %" PRId64 ": ", i);
    }
    return PK_OK;
}

pk_status layout_of_value(pk_value value, pk_type type, int64_t limit, layout *out, void **owned)
{
    *owned = NULL;
    if (is_dense(value))
        return layout_of_dense(value, out);
    int64_t shape[ARRAY_MAX_RANK];
    size_t rank = 0;
    TRY(find_shape(value, limit, shape, &rank));
    TRY(layout_allocate(out, type, shape, rank, PK_ORDER_C));
    pk_status status = gather(out, 0, out->data, value);
    if (status == PK_OK)
        *owned = out->data;
    else
        free(out->data);
    return status;
}
