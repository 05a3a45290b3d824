/* layout.c: arithmetic on shapes and strides. It touches no element. */
#include "array/layout.h"

#include "core/element_type.h"
#include "core/sized.h"

#include <inttypes.h>

/* Far more than any machine has, and small enough that sums of sizes cannot wrap. */
#define MAX_BYTES (INT64_C(1) << 60)

void layout_of_array(const array *a, layout *out)
{
    out->buffer = a->buffer;
    out->offset = a->offset;
    out->data = NULL;
    out->type = a->type;
    out->order = a->order;
    out->is_swapped = out->is_read_only = false;
    out->rank = a->rank;
    for (size_t d = 0; d < a->rank; d++) {
        out->shape[d] = a->shape[d];
        out->strides[d] = a->strides[d];
    }
}

/* The dimension that varies `nth` fastest. */
static size_t fastest(size_t nth, size_t rank, pk_order order)
{
    return order == PK_ORDER_F ? nth : rank - 1 - nth;
}

static pk_status too_large(pk_type type, const int64_t *shape, size_t rank)
{
    text shown = {0};
    layout_describe_shape(shape, rank, &shown);
    error_format("%s%s is too large: its size in bytes overflows", pk_type_name(type),
                 text_string(&shown));
    text_free(&shown);
    return PK_ERR_VALUE;
}

pk_status layout_pack(layout *l, pk_type type, const int64_t *shape, size_t rank, pk_order order,
                      size_t *bytes)
{
    if (!pk_type_size(type))
        return error_set(PK_ERR_VALUE, "%d is no element type", (int)type);
    if (rank > ARRAY_MAX_RANK)
        return error_set(PK_ERR_VALUE, "%zu dimensions are too many; the limit is %d", rank,
                         ARRAY_MAX_RANK);
    if (rank && !shape)
        return error_set(PK_ERR_VALUE, "the shape is NULL");
    l->buffer = NULL;
    l->offset = 0;
    l->data = NULL;
    l->type = type;
    l->order = order;
    l->is_swapped = l->is_read_only = false;
    l->rank = rank;
    int64_t stride = element_types[type].size;
    bool is_empty = false;
    for (size_t nth = 0; nth < rank; nth++) {
        size_t d = fastest(nth, rank, order);
        if (shape[d] < 0)
            return error_set(PK_ERR_VALUE, "a dimension cannot be negative, but one is %" PRId64,
                             shape[d]);
        l->shape[d] = shape[d];
        l->strides[d] = stride;
        if (shape[d] == 0)
            is_empty = true;
        else if (__builtin_mul_overflow(stride, shape[d], &stride) || stride > MAX_BYTES)
            return too_large(type, shape, rank);
    }
    *bytes = is_empty ? 0 : (size_t)stride;
    return PK_OK;
}

pk_status layout_of_memory(const pk_memory *given, layout *out)
{
    pk_memory memory;
    size_t bytes = 0;
    TRY(sized_read(&memory, sizeof memory, given, SIZE_THROUGH(pk_memory, strides), "pk_memory"));
    TRY(layout_pack(out, memory.type, memory.shape, memory.rank, PK_ORDER_C, &bytes));
    if (bytes && !memory.data)
        return error_set(PK_ERR_VALUE, "the host memory is NULL");
    if (memory.strides)
        memcpy(out->strides, memory.strides, memory.rank * sizeof *out->strides);
    out->data = memory.data;
    out->order = memory.flags & PK_MEMORY_BY_COLUMNS ? PK_ORDER_F : PK_ORDER_C;
    out->is_swapped = memory.flags & PK_MEMORY_SWAPPED && pk_type_size(memory.type) > 1;
    out->is_read_only = memory.flags & PK_MEMORY_READ_ONLY;
    return PK_OK;
}

size_t layout_count(const layout *l)
{
    size_t count = 1;
    for (size_t d = 0; d < l->rank; d++)
        count *= (size_t)l->shape[d];
    return count;
}

bool layout_is_packed(const layout *l, pk_order order)
{
    int64_t stride = element_types[l->type].size;
    for (size_t nth = 0; nth < l->rank; nth++) {
        size_t d = fastest(nth, l->rank, order);
        if (l->shape[d] != 1 && l->strides[d] != stride)
            return layout_count(l) == 0;
        stride *= l->shape[d];
    }
    return true;
}

bool layout_is_contiguous(const layout *l)
{
    return layout_is_packed(l, PK_ORDER_C) || layout_is_packed(l, PK_ORDER_F);
}

bool layout_is_in_order(const layout *l)
{
    return layout_is_packed(l, l->order);
}

pk_status layout_check_in_order(const layout *l)
{
    if (layout_is_in_order(l))
        return PK_OK;
    if (l->rank == 1)
        return error_set(PK_ERR_VALUE,
                         "needs contiguous memory, and this view is strided: pass a copy of it");
    bool is_transposed = l->order == PK_ORDER_C && layout_is_contiguous(l);
    return error_set(PK_ERR_VALUE,
                     "needs contiguous %s. To be read by rows, pass a copy in C order: a.copy(). "
                     "To be read by columns, declare that: polykern's copy(a, order=\"F\")",
                     is_transposed ? "rows, and this array is transposed or in Fortran order"
                                   : "memory, and this view is strided");
}

bool layout_same_shape(const layout *a, const layout *b)
{
    return a->rank == b->rank && memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0;
}

bool layout_same_bytes(const layout *a, const layout *b)
{
    return a->type == b->type && a->is_swapped == b->is_swapped &&
           ((layout_is_packed(a, PK_ORDER_C) && layout_is_packed(b, PK_ORDER_C)) ||
            (layout_is_packed(a, PK_ORDER_F) && layout_is_packed(b, PK_ORDER_F)));
}

pk_order layout_order(const layout *l)
{
    if (l->rank < 2 || layout_is_packed(l, PK_ORDER_C))
        return PK_ORDER_C;
    bool first_is_faster = imaxabs(l->strides[0]) < imaxabs(l->strides[l->rank - 1]);
    return first_is_faster || layout_is_packed(l, PK_ORDER_F) ? PK_ORDER_F : PK_ORDER_C;
}

byte_range layout_range(const layout *l)
{
    if (layout_count(l) == 0)
        return (byte_range){0};
    byte_range range = {l->offset, l->offset + element_types[l->type].size};
    for (size_t d = 0; d < l->rank; d++) {
        int64_t reach = (l->shape[d] - 1) * l->strides[d];
        if (reach < 0)
            range.begin -= (size_t)-reach;
        else
            range.end += (size_t)reach;
    }
    return range;
}

void layout_unflatten(layout *l, const layout *like, pk_order order)
{
    int64_t stride = l->strides[0];
    l->rank = like->rank;
    for (size_t nth = 0; nth < like->rank; nth++) {
        size_t d = fastest(nth, like->rank, order);
        l->shape[d] = like->shape[d];
        l->strides[d] = stride;
        stride *= like->shape[d];
    }
}

pk_status layout_broadcast(layout *from, const layout *to)
{
    if (layout_same_shape(from, to))
        return PK_OK;
    int64_t strides[ARRAY_MAX_RANK];
    memset(strides, 0, to->rank * sizeof *strides);
    for (size_t back = 1; back <= from->rank; back++) {
        size_t d = from->rank - back;
        if (from->shape[d] == 1)
            continue;
        if (back > to->rank || from->shape[d] != to->shape[to->rank - back])
            return layout_shape_error(to, from);
        strides[to->rank - back] = from->strides[d];
    }
    from->rank = to->rank;
    memcpy(from->shape, to->shape, to->rank * sizeof *to->shape);
    memcpy(from->strides, strides, to->rank * sizeof *strides);
    return PK_OK;
}

bool layout_is_broadcast(const layout *l)
{
    for (size_t d = 0; d < l->rank; d++) {
        if (l->shape[d] > 1 && !l->strides[d])
            return true;
    }
    return false;
}

void layout_undo_broadcast(const layout *l, layout *out)
{
    memcpy(out, l, offsetof(layout, shape));
    for (size_t d = 0; d < l->rank; d++) {
        out->shape[d] = l->strides[d] ? l->shape[d] : 1;
        out->strides[d] = l->strides[d];
    }
}

/* Elements are distinct if each stride steps past all that the shorter strides reach. */
pk_status layout_check_distinct(const layout *l)
{
    for (size_t d = 0; d < l->rank; d++) {
        int64_t step = imaxabs(l->strides[d]), reach = 0;
        for (size_t other = 0; other < l->rank; other++) {
            if (other != d && imaxabs(l->strides[other]) <= step)
                reach += (l->shape[other] - 1) * imaxabs(l->strides[other]);
        }
        if (l->shape[d] > 1 && step <= reach && layout_count(l))
            return error_set(PK_ERR_VALUE,
                             "the target's elements share their memory; write to a copy of it");
    }
    return PK_OK;
}

void layout_describe_shape(const int64_t *shape, size_t rank, text *out)
{
    for (size_t d = 0; d < rank; d++)
        text_format(out, "[%" PRId64 "]", shape[d]);
    if (!rank)
        text_add(out, "[]");
}

pk_status layout_shape_error(const layout *to, const layout *from)
{
    text message = {0};
    text_add(&message, "cannot copy elements of shape ");
    layout_describe_shape(from->shape, from->rank, &message);
    text_add(&message, " into shape ");
    layout_describe_shape(to->shape, to->rank, &message);
    error_format("%s", text_string(&message));
    text_free(&message);
    return PK_ERR_VALUE;
}
