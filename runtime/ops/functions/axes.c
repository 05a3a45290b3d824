/* axes.c: views that reorder, reverse, add or remove axes. */
#include "ops/arguments.h"
#include "ops/functions/shape.h"

#include <inttypes.h>

/* `order` has one of the array's axes for each axis of the view. */
static pk_value permute(op_call *c, const array *a, const int64_t *order)
{
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    for (size_t d = 0; call_ok(c) && d < a->rank; d++) {
        shape[d] = a->shape[order[d]];
        strides[d] = a->strides[order[d]];
    }
    return call_view(c, a, 0, shape, strides, a->rank);
}

static pk_value transpose(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    bool is_property = c->variant;
    pk_value order = is_property ? pk_nil() : shape_numbers(c, args[1], args[2]);
    extents axes;
    axes.rank = a->rank;
    for (size_t d = 0; d < a->rank; d++)
        axes.sizes[d] = (int64_t)(a->rank - 1 - d);
    uint64_t named;
    if (!ATTEMPT(c, arguments_axes(order, a->rank, &named, &axes)) || axes.rank != a->rank)
        return call_fail(c, PK_ERR_VALUE, "all %zu axes must be named, not %zu", a->rank,
                         axes.rank);
    return permute(c, a, axes.sizes);
}

static pk_value swapaxes(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    size_t first = call_axis(c, args[1], a->rank), second = call_axis(c, args[2], a->rank);
    int64_t order[ARRAY_MAX_RANK];
    for (size_t d = 0; d < a->rank; d++)
        order[d] = (int64_t)(d == first ? second : d == second ? first : d);
    return permute(c, a, order);
}

static pk_value matrix_transpose(op_call *c, const pk_value *args)
{
    if (value_array(args[0])->rank < 2)
        return call_fail(c, PK_ERR_VALUE, "the array must have at least 2 dimensions");
    return swapaxes(c, (pk_value[]){args[0], pk_int(-2), pk_int(-1)});
}

static pk_value moveaxis(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    extents from, to;
    uint64_t moved, taken;
    if (!ATTEMPT(c, arguments_axes(args[1], a->rank, &moved, &from)) ||
        !ATTEMPT(c, arguments_axes(args[2], a->rank, &taken, &to)) || from.rank != to.rank)
        return call_fail(c, PK_ERR_VALUE, "'source' and 'destination' must name as many axes");
    int64_t order[ARRAY_MAX_RANK] = {0};
    for (size_t i = 0; i < from.rank; i++)
        order[to.sizes[i]] = from.sizes[i];
    for (size_t d = 0; d < a->rank; d++) {
        if (!(taken >> d & 1)) {
            order[d] = __builtin_ctzll(~moved);
            moved |= UINT64_C(1) << order[d];
        }
    }
    return permute(c, a, order);
}

/* The variant is 0, or one more than the only axis. */
static pk_value flip(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    uint64_t axes = 0;
    (void)ATTEMPT(
        c, arguments_axes(c->variant ? pk_int(c->variant - 1) : args[1], a->rank, &axes, NULL));
    int64_t offset = 0, strides[ARRAY_MAX_RANK];
    for (size_t d = 0; d < a->rank; d++) {
        bool is_flipped = axes >> d & 1 && a->element_count;
        strides[d] = is_flipped ? -a->strides[d] : a->strides[d];
        offset += is_flipped ? (a->shape[d] - 1) * a->strides[d] : 0;
    }
    return call_view(c, a, offset, a->shape, strides, a->rank);
}

static pk_value rot90(op_call *c, const pk_value *args)
{
    uint64_t named, turns = (uint64_t)call_integer(c, args[1], "k", INT64_MIN, INT64_MAX) % 4;
    pk_value plane = args[2].tag == PK_NIL ? call_integers(c, (int64_t[]){0, 1}, 2) : args[2];
    extents axes;
    if (!ATTEMPT(c, arguments_axes(plane, value_array(args[0])->rank, &named, &axes)) ||
        axes.rank != 2)
        return call_fail(c, PK_ERR_VALUE, "'axes' must name two axes");
    pk_value flipped = call_integers(c, axes.sizes + (turns == 1), turns == 3 ? 1 : turns);
    pk_value x = CALL(c, flip, args[0], flipped);
    return turns % 2 ? CALL(c, swapaxes, x, pk_int(axes.sizes[0]), pk_int(axes.sizes[1])) : x;
}

static pk_value expand_dims(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    extents given;
    uint64_t added = 0;
    if (!ATTEMPT(c, arguments_sizes(args[1], "an axis", INT64_MIN, &given)))
        return pk_nil();
    size_t rank = a->rank + given.rank;
    if (rank > ARRAY_MAX_RANK)
        return call_fail(c, PK_ERR_VALUE, "an array has at most %d dimensions", ARRAY_MAX_RANK);
    if (arguments_axes(args[1], rank, &added, NULL) != PK_OK)
        c->status = PK_ERR_INDEX; /* as the standard asks */
    view_axes axes = {0};
    for (size_t d = 0, old = 0; call_ok(c) && d < rank; d++) {
        bool is_new = added >> d & 1;
        shape_add_axis(c, &axes, is_new ? 1 : a->shape[old], is_new ? 0 : a->strides[old]);
        old += !is_new;
    }
    return shape_view(c, a, 0, &axes);
}

static pk_value squeeze(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    uint64_t named = 0;
    view_axes axes = {0};
    (void)ATTEMPT(c, arguments_axes(args[1], a->rank, &named, NULL));
    for (size_t d = 0; d < a->rank; d++) {
        if (named >> d & 1 && a->shape[d] != 1 && args[1].tag != PK_NIL)
            return call_fail(c, PK_ERR_VALUE, "axis %zu has the size %" PRId64 ", not 1", d,
                             a->shape[d]);
        if (!(named >> d & 1) || a->shape[d] != 1)
            shape_add_axis(c, &axes, a->shape[d], a->strides[d]);
    }
    return shape_view(c, a, 0, &axes);
}

static pk_value at_least(op_call *c, const pk_value *args)
{
    size_t count, rank = (size_t)c->variant;
    pk_value *arrays = call_arrays(c, args[0], &count);
    for (size_t i = 0; i < count; i++) {
        arrays[i] = shape_raise(c, arrays[i], rank < 2 ? rank : 2);
        if (call_array(c, arrays[i])->rank < rank)
            arrays[i] = CALL(c, expand_dims, arrays[i], pk_int(2));
    }
    return count == 1 ? arrays[0] : call_tuple(c, "", arrays, count);
}

const function_row axes_functions[] = {
    {"transpose|permute_dims|.transpose", "@x|a, axes=nil, *more",
     "gives a view with the axes in another order", transpose},
    {".T", NULL, "a view with the axes reversed", transpose, true},
    {"swapaxes|.swapaxes", "@a, axis1, axis2", "gives a view with two axes swapped", swapaxes},
    {"matrix_transpose|linalg.matrix_transpose", "@x",
     "gives a view with the last two axes swapped", matrix_transpose},
    {".mT", NULL, "a view with the last two axes swapped", matrix_transpose},
    {"moveaxis", "@x|a, source, destination", "gives a view with axes in new places", moveaxis},
    {"flip", "@x|m, axis=nil", "gives a view that is reversed along axes", flip},
    {"flipud", "@m", "gives a view with the rows reversed", flip, 1},
    {"fliplr", "@m", "gives a view with the columns reversed", flip, 2},
    {"rot90", "@m, k=1, axes=nil", "gives a view that is turned left by right angles", rot90},
    {"expand_dims", "@x|a, axis=0", "gives a view with new axes of size 1", expand_dims},
    {"squeeze|.squeeze", "@x|a, axis=nil", "gives a view without axes of size 1", squeeze},
    {"atleast_1d", "*arrays", "gives each array at least one axis", at_least, 1},
    {"atleast_2d", "*arrays", "gives each array at least two axes", at_least, 2},
    {"atleast_3d", "*arrays", "gives each array at least three axes", at_least, 3},
    {NULL},
};
