/* selection.c: joins several index arrays into one, and gathers what that picks. */
#include "array/view.h"
#include "core/element.h"
#include "ops/index/kernels.h"

#include <inttypes.h>

const array *selection_read_index(op_call *c, pk_value given)
{
    const array *a = call_array(c, given);
    if (!call_ok(c) || element_is_integer_or_bool(a->type))
        return a;
    if (given.tag == PK_ARRAY || value_has_memory(given)) {
        call_fail(c, PK_ERR_INDEX, "an index array must hold integers or booleans, not %s",
                  pk_type_name(a->type));
        return a;
    }
    pk_value whole = call_new_array(c, PK_TYPE_INT64, a->shape, a->rank);
    if (call_ok(c) && !ATTEMPT(c, pk_assign(whole, given)))
        c->status = error_prefix(c->status, "an index: ");
    return call_array(c, whole);
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a ? imaxabs(a) : 1;
}

/* Two indices become one, which counts from the lowest offset that they can reach. */
static void add(op_call *c, selection *s, pk_value value, int64_t length, int64_t stride,
                bool is_distinct)
{
    const array *index = call_array(c, value);
    if (s->index) {
        int64_t step = common_divisor(s->stride, stride), a = s->stride / step, b = stride / step;
        int64_t reach_a = a * (s->length - 1), reach_b = b * (length - 1);
        int64_t lowest = (a < 0 ? reach_a : 0) + (b < 0 ? reach_b : 0);
        const array *joined = call_array(
            c,
            FORMULA(
                c,
                "(int64(i) + (int64(i) < 0) * m) * a + (int64(j) + (int64(j) < 0) * n) * b - low",
                array_value(s->index), pk_int(s->length), pk_int(a), value, pk_int(length),
                pk_int(b), pk_int(lowest)));
        is_distinct = (is_distinct && index->element_count == joined->element_count) ||
                      (s->is_distinct && s->index->element_count == joined->element_count);
        index = joined;
        s->start += lowest * step;
        length = imaxabs(reach_a) + imaxabs(reach_b) + 1;
        stride = step;
    }
    s->index = index;
    s->length = length;
    s->stride = stride;
    s->is_distinct = is_distinct;
}

void selection_add(op_call *c, selection *s, pk_value index, bool is_distinct)
{
    size_t axis = s->axis + s->axes++;
    add(c, s, index, s->view->shape[axis], s->view->strides[axis], is_distinct);
}

void selection_unravel(op_call *c, pk_value flat, const int64_t *shape, size_t rank, pk_value *out)
{
    int64_t size = 1;
    for (size_t d = rank; d--; size *= shape[d]) {
        out[d] = size == 1 && d ? flat : CALL(c, floor_divide, flat, pk_int(size));
        if (d)
            out[d] = CALL(c, remainder, out[d], pk_int(shape[d]));
    }
}

void selection_add_flat(op_call *c, selection *s, size_t axes, pk_value index, bool is_distinct)
{
    const int64_t *shape = s->view->shape + s->axis + s->axes;
    const int64_t *strides = s->view->strides + s->axis + s->axes;
    int64_t length = 1, stride = 0;
    bool is_even = true;
    for (size_t d = axes; d--; length *= shape[d]) {
        stride = length == 1 ? strides[d] : stride;
        is_even &= shape[d] == 1 || strides[d] == stride * length;
    }
    if (is_even || !length) {
        s->axes += axes;
        add(c, s, index, length, stride, is_distinct);
        return;
    }
    pk_value parts[ARRAY_MAX_RANK];
    size_t count = call_array(c, index)->element_count;
    index = s->clips
                ? CALL(c, clip, call_cast(c, index, PK_TYPE_INT64), pk_int(0), pk_int(length - 1))
                : CALL(c, remainder, call_cast(c, index, PK_TYPE_INT64), pk_int(length));
    selection_unravel(c, index, shape, axes, parts);
    for (size_t d = 0; d < axes; d++)
        selection_add(c, s, parts[d], false);
    s->is_distinct |= is_distinct && s->index->element_count == count;
}

void selection_shape(op_call *c, const selection *s, extents *out)
{
    const array *view = s->view, *index = s->index;
    out->rank = call_ok(c) ? view->rank - s->axes + index->rank : 0;
    if (out->rank > ARRAY_MAX_RANK) {
        call_fail(c, PK_ERR_INDEX, "the result would have %zu dimensions; the limit is %d",
                  out->rank, ARRAY_MAX_RANK);
        out->rank = 0;
    }
    for (size_t d = 0; d < out->rank; d++) {
        out->sizes[d] = d < s->axis                 ? view->shape[d]
                        : d < s->axis + index->rank ? index->shape[d - s->axis]
                                                    : view->shape[d - index->rank + s->axes];
    }
}

pk_value selection_gather(op_call *c, const selection *s)
{
    extents shape;
    selection_shape(c, s, &shape);
    pk_value result = call_new_array(c, s->view->type, shape.sizes, shape.rank);
    const array *out = call_array(c, result);
    walk w;
    if (out->element_count)
        kernels_walk(c, &(walk_launch){GATHER, s->view, s->index, out}, &w,
                     walk_selection(s, out, &w));
    return result;
}
