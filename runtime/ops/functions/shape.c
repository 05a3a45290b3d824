/* shape.c: reshapes and broadcasts, which give views where they can. */
#include "ops/functions/shape.h"

#include "array/layout.h"
#include "array/view.h"
#include "ops/arguments.h"

static pk_value refuse_rank(op_call *c)
{
    return call_fail(c, PK_ERR_VALUE, "an array has at most %d dimensions", ARRAY_MAX_RANK);
}

void shape_add_axis(op_call *c, view_axes *axes, int64_t size, int64_t stride)
{
    if (axes->rank == ARRAY_MAX_RANK) {
        refuse_rank(c);
        return;
    }
    axes->shape[axes->rank] = size;
    axes->strides[axes->rank++] = stride;
}

pk_value shape_view(op_call *c, const array *base, int64_t offset, const view_axes *axes)
{
    layout packed;
    size_t bytes;
    (void)ATTEMPT(c, layout_pack(&packed, base->type, axes->shape, axes->rank, PK_ORDER_C, &bytes));
    return call_view(c, base, offset, axes->shape, axes->strides, axes->rank);
}

pk_value shape_raise(op_call *c, pk_value value, size_t rank)
{
    const array *a = call_array(c, value);
    view_axes axes = {0};
    if (a->rank >= rank)
        return call_ok(c) ? array_value(a) : pk_nil();
    for (size_t d = a->rank; d < rank; d++)
        shape_add_axis(c, &axes, 1, 0);
    for (size_t d = 0; d < a->rank; d++)
        shape_add_axis(c, &axes, a->shape[d], a->strides[d]);
    return shape_view(c, a, 0, &axes);
}

pk_value shape_along(op_call *c, pk_value vector, size_t axis, size_t rank)
{
    const array *a = call_array(c, vector);
    view_axes axes = {0};
    for (size_t d = 0; d < rank; d++)
        shape_add_axis(c, &axes, d == axis ? a->shape[0] : 1, d == axis ? a->strides[0] : 0);
    return shape_view(c, a, 0, &axes);
}

size_t shape_axis_or_flatten(op_call *c, pk_value *x, pk_value axis)
{
    if (axis.tag != PK_NIL)
        return call_axis(c, axis, call_array(c, *x)->rank);
    *x = CALL(c, reshape, *x, pk_int(-1));
    return 0;
}

pk_order shape_order(op_call *c, pk_value value, const array *like, pk_order otherwise)
{
    const char *letter = pk_string_text(value, NULL);
    if (like && letter && strlen(letter) == 1 && strchr("AaKk", *letter)) {
        if (like->is_contiguous && !view_is_packed_by_rows(like))
            return PK_ORDER_F;
        /* If both orders fit its strides, or neither does, "K" keeps the declared one. */
        bool is_undecided = like->is_in_order || !like->is_contiguous;
        return strchr("Kk", *letter) && is_undecided ? like->order : PK_ORDER_C;
    }
    if (value.tag != PK_NIL)
        (void)ATTEMPT(c, array_read_order(value, &otherwise));
    return otherwise;
}

/* ---- Reshaping ---- */

pk_value shape_numbers(op_call *c, pk_value first, pk_value rest)
{
    size_t count;
    const pk_value *others = call_items(c, rest, &count);
    if (!count)
        return first;
    if (count >= ARRAY_MAX_RANK)
        return refuse_rank(c);
    pk_value all[ARRAY_MAX_RANK];
    all[0] = first;
    memcpy(all + 1, others, count * sizeof *all);
    return call_list(c, all, count + 1);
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

static void reverse(int64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        int64_t first = numbers[i];
        numbers[i] = numbers[count - 1 - i];
        numbers[count - 1 - i] = first;
    }
}

static pk_value reshape(op_call *c, const pk_value *args)
{
    enum { X, SHAPE, SIZES, ORDER, COPY };
    const array *a = value_array(args[X]);
    extents shape;
    int64_t strides[ARRAY_MAX_RANK];
    pk_value sizes = shape_numbers(c, args[SHAPE], args[SIZES]);
    bool by_columns = shape_order(c, args[ORDER], a, PK_ORDER_C) == PK_ORDER_F;
    bool copies = call_flag(c, args[COPY], "copy");
    if (!ATTEMPT(c, arguments_sizes(sizes, "a size", -1, &shape)) ||
        !ATTEMPT(c, complete_shape(a, &shape)))
        return pk_nil();
    if (by_columns) {
        a = call_array(c, CALL(c, transpose, args[X]));
        reverse(shape.sizes, shape.rank);
    }
    if (copies || !find_strides(a, &shape, strides)) {
        if (!copies && args[COPY].tag != PK_NIL)
            return call_fail(c, PK_ERR_VALUE, "these strides need a copy, but 'copy' is false");
        a = call_array(c, CALL(c, copy, array_value(a)));
        find_strides(a, &shape, strides);
    }
    pk_value view = call_view(c, a, 0, shape.sizes, strides, shape.rank);
    return by_columns ? CALL(c, transpose, view) : view;
}

static pk_value ravel(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    const char *letter = pk_string_text(args[1], NULL);
    if (letter && (*letter | ' ') == 'k' && !a->is_contiguous && a->rank > 1)
        return call_fail(c, PK_ERR_VALUE, "the order \"K\" needs a contiguous array");
    bool by_columns = shape_order(c, args[1], a, PK_ORDER_C) == PK_ORDER_F;
    pk_value x = by_columns ? CALL(c, transpose, args[0]) : args[0];
    return CALL(c, reshape, c->variant ? CALL(c, copy, x) : call_packed(c, x, a->type), pk_int(-1));
}

/* ---- Broadcasting ---- */

static pk_value broadcast_to(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    extents shape;
    view_axes axes = {0};
    call_shape(c, args[1], &shape);
    bool fits = a->rank <= shape.rank;
    for (size_t back = shape.rank; back; back--) {
        int64_t size = shape.sizes[shape.rank - back];
        int64_t own = back <= a->rank ? a->shape[a->rank - back] : 1;
        fits &= own == size || own == 1;
        shape_add_axis(c, &axes, size, view_stride(a, back) * (int64_t)a->element_size);
    }
    if (!fits)
        (void)ATTEMPT(c, view_refuse_shapes("shape %s does not broadcast to %s", a->shape, a->rank,
                                            shape.sizes, shape.rank));
    return shape_view(c, a, 0, &axes);
}

static pk_value broadcast_shapes(op_call *c, const pk_value *args)
{
    size_t count;
    const pk_value *shapes = call_items(c, args[0], &count);
    extents all = {0}, one;
    for (size_t i = 0; i < count; i++) {
        call_shape(c, shapes[i], &one);
        (void)ATTEMPT(c, extents_broadcast(&all, one.sizes, one.rank));
    }
    return call_integers(c, all.sizes, all.rank);
}

static pk_value broadcast_arrays(op_call *c, const pk_value *args)
{
    size_t count;
    pk_value *arrays = call_arrays(c, args[0], &count);
    extents all = {0};
    for (size_t i = 0; i < count; i++) {
        const array *a = value_array(arrays[i]);
        (void)ATTEMPT(c, extents_broadcast(&all, a->shape, a->rank));
    }
    pk_value shape = call_integers(c, all.sizes, all.rank);
    for (size_t i = 0; i < count; i++)
        arrays[i] = CALL(c, broadcast_to, arrays[i], shape);
    return call_tuple(c, "", arrays, count);
}

/* ---- Measuring ---- */

static pk_value shape_of(op_call *c, const pk_value *args)
{
    return call_integers(c, value_array(args[0])->shape, value_array(args[0])->rank);
}

static pk_value rank_of(op_call *c, const pk_value *args)
{
    return pk_int((int64_t)call_array(c, args[0])->rank);
}

static pk_value size_of(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    if (args[1].tag == PK_NIL)
        return pk_int((int64_t)a->element_count);
    size_t axis = call_axis(c, args[1], a->rank);
    return call_ok(c) ? pk_int(a->shape[axis]) : pk_nil();
}

const function_row shape_functions[] = {
    {"reshape|.reshape", "@x|a, shape|newshape, *sizes, order='C', copy=nil",
     "gives an array's elements in another shape", reshape},
    {"ravel|.ravel", "@a, order='C'", "gives the elements as a contiguous vector", ravel},
    {".flatten", "@a, order='C'", "copies the elements to a vector", ravel, true},
    {"broadcast_to", "@x|array, shape", "gives a view that repeats elements to fill a shape",
     broadcast_to},
    {"broadcast_shapes", "*shapes", "gives the shape that shapes broadcast to", broadcast_shapes},
    {"broadcast_arrays", "*arrays", "gives views that all have one shape", broadcast_arrays},
    {"shape", "@a", "gives the size of each axis", shape_of},
    {"ndim", "@a", "gives the number of axes", rank_of},
    {"size", "@a, axis=nil", "gives the number of elements, in all or along an axis", size_of},
    {NULL},
};
