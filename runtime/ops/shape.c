/* shape.c: transpose and reshape, which give views where they can. */
#include "array/view.h"
#include "ops/arguments.h"
#include "ops/evaluate.h"

typedef pk_status rearrangement(ops *, pk_value source, pk_value how, pk_value *out);

/* The numbers come as one sequence, by keyword, or as an argument each. */
static pk_status rearrange(ops *o, rearrangement *apply, const char *keyword, const pk_value *args,
                           size_t count, pk_value *out)
{
    const char *const names[] = {"a", keyword, NULL};
    pk_value slots[COUNT_OF(names)], list = pk_nil(), source = pk_nil();
    if (count > 2 && args[count - 1].tag != PK_RECORD) {
        TRY(pk_list(args + 1, count - 1, &list));
        slots[0] = args[0];
        slots[1] = list;
    } else {
        TRY(arguments_bind(args, count, names, 1, slots));
    }
    pk_status status = arguments_array(o->arrays, slots[0], &source);
    if (status == PK_OK)
        status = apply(o, source, slots[1], out);
    pk_release(source);
    pk_release(list);
    return status;
}

static pk_status transpose(ops *o, pk_value source, pk_value order, pk_value *out)
{
    (void)o;
    const array *a = value_array(source);
    extents axes;
    axes.rank = a->rank;
    for (size_t d = 0; d < a->rank; d++)
        axes.sizes[d] = (int64_t)(a->rank - 1 - d);
    uint64_t named;
    TRY(arguments_axes(order, a->rank, &named, &axes));
    if (axes.rank != a->rank)
        return error_set(PK_ERR_VALUE, "all %zu axes must be named, not %zu", a->rank, axes.rank);
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    for (size_t d = 0; d < a->rank; d++) {
        shape[d] = a->shape[axes.sizes[d]];
        strides[d] = a->strides[axes.sizes[d]];
    }
    return view_new(a, shape, strides, a->rank, out);
}

pk_status ops_transpose(ops *o, const pk_value *args, size_t count, pk_value *out)
{
    return rearrange(o, transpose, "axes", args, count, out);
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

static pk_status reshape(ops *o, pk_value source, pk_value sizes, pk_value *out)
{
    const array *a = value_array(source);
    extents shape;
    int64_t strides[ARRAY_MAX_RANK];
    TRY(arguments_sizes(sizes, "a size", -1, &shape));
    TRY(complete_shape(a, &shape));
    if (find_strides(a, &shape, strides))
        return view_new(a, shape.sizes, strides, shape.rank, out);
    pk_value copy;
    TRY(evaluate_cast(o, source, a->type, pk_nil(), RESULT_IN_C_ORDER, &copy));
    find_strides(value_array(copy), &shape, strides);
    pk_status status = view_new(value_array(copy), shape.sizes, strides, shape.rank, out);
    pk_release(copy);
    return status;
}

pk_status ops_reshape(ops *o, const pk_value *args, size_t count, pk_value *out)
{
    return rearrange(o, reshape, "shape", args, count, out);
}
