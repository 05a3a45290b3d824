/* shape.c: transpose and reshape, which give views where they can. */
#include "array/view.h"
#include "ops/arguments.h"
#include "ops/evaluate.h"
#include "ops/functions/call.h"

/* The numbers come as one sequence, by keyword, or as an argument each. */
static pk_value numbers_of(op_call *c, pk_value first, pk_value rest)
{
    size_t count;
    const pk_value *others = call_items(c, rest, &count);
    pk_value all[ARRAY_MAX_RANK] = {first};
    if (!count)
        return first;
    if (count >= ARRAY_MAX_RANK)
        return call_fail(c, PK_ERR_VALUE, "an array has at most %d dimensions", ARRAY_MAX_RANK);
    memcpy(all + 1, others, count * sizeof *all);
    return call_list(c, all, count + 1);
}

static pk_value permute(op_call *c, const array *a, pk_value order)
{
    extents axes;
    axes.rank = a->rank;
    for (size_t d = 0; d < a->rank; d++)
        axes.sizes[d] = (int64_t)(a->rank - 1 - d);
    uint64_t named;
    if (!ATTEMPT(c, arguments_axes(order, a->rank, &named, &axes)) || axes.rank != a->rank)
        return call_fail(c, PK_ERR_VALUE, "all %zu axes must be named, not %zu", a->rank,
                         axes.rank);
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    for (size_t d = 0; d < a->rank; d++) {
        shape[d] = a->shape[axes.sizes[d]];
        strides[d] = a->strides[axes.sizes[d]];
    }
    return call_view(c, a, 0, shape, strides, a->rank);
}

static pk_value transpose(op_call *c, const pk_value *args)
{
    return permute(c, value_array(args[0]), numbers_of(c, args[1], args[2]));
}

static pk_value reverse_axes(op_call *c, const pk_value *args)
{
    return permute(c, value_array(args[0]), pk_nil());
}

/* Works out the one size that may be -1. */
static pk_status complete_shape(const array *a, extents *shape)
{
    int64_t known = 1, count = (int64_t)a->element_count, *unknown = NULL;
    bool fits = true, is_empty = false;
    for (int64_t *size = shape->sizes; fits && size < shape->sizes + shape->rank; size++) {
        is_empty |= *size == 0;
        if (*size < 0 && !unknown)
            unknown = size;
        else if (*size)
            fits = *size > 0 && !__builtin_mul_overflow(known, *size, &known) && known >> 57 == 0;
    }
    if (!fits || (unknown ? is_empty || count % known : count != (is_empty ? 0 : known)))
        return view_refuse_shapes("shape %s cannot become %s", a->shape, a->rank, shape->sizes,
                                  shape->rank);
    if (unknown)
        *unknown = count / known;
    return PK_OK;
}

/* Finds the strides of a view with the new shape, from the last dimension back. The old dimensions
 * form runs of evenly spaced elements. False if a new dimension would span two runs. */
static bool find_strides(const array *a, const extents *shape, int64_t *strides)
{
    size_t old = a->rank;
    int64_t left = 1, stride = (int64_t)a->element_size;
    for (size_t d = shape->rank; d--;) {
        int64_t size = shape->sizes[d] > 0 ? shape->sizes[d] : 1;
        while (a->element_count && left % size) {
            if (!old--)
                return false;
            if (a->shape[old] > 1 && left == 1)
                stride = a->strides[old];
            else if (a->shape[old] > 1 && a->strides[old] != stride * left)
                return false;
            left *= a->shape[old];
        }
        strides[d] = stride;
        stride *= size;
        left /= size;
    }
    return true;
}

static pk_value reshape(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    extents shape;
    int64_t strides[ARRAY_MAX_RANK];
    pk_value sizes = numbers_of(c, args[1], args[2]);
    if (!ATTEMPT(c, arguments_sizes(sizes, "a size", -1, &shape)) ||
        !ATTEMPT(c, complete_shape(a, &shape)))
        return pk_nil();
    if (!find_strides(a, &shape, strides)) {
        a = call_array(c, call_packed(c, args[0], a->type));
        find_strides(a, &shape, strides);
    }
    return call_view(c, a, 0, shape.sizes, strides, shape.rank);
}

static pk_value copy(op_call *c, const pk_value *args)
{
    enum { A, OUT, ORDER };
    pk_order order = PK_ORDER_C;
    pk_value made = pk_nil();
    if (args[ORDER].tag != PK_NIL && args[OUT].tag != PK_NIL)
        return call_fail(c, PK_ERR_TYPE, "'out' has an order of its own, so leave out 'order'");
    if (args[ORDER].tag != PK_NIL)
        (void)ATTEMPT(c, array_read_order(args[ORDER], &order));
    return MAKE(c, made,
                evaluate_cast(c->ops, args[A], type_of_input(args[A]), args[OUT],
                              order == PK_ORDER_F ? RESULT_IN_F_ORDER : RESULT_IN_C_ORDER, &made));
}

const function_row shape_functions[] = {
    {"copy|.copy", "@a, out=nil, order='C'", "copies an array, by rows or by columns", copy},
    {"reshape|.reshape", "@a|x, shape, *sizes", "gives an array's elements in another shape",
     reshape},
    {"transpose|.transpose", "@a, axes=nil, *more", "gives a view with the axes in another order",
     transpose},
    {".T", NULL, "a view with the axes reversed", reverse_axes},
    {NULL},
};
