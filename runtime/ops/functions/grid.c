/* grid.c: arrays of coordinates, and functions that are evaluated over them. */
#include "ops/functions/shape.h"

/* Lays each vector along an axis of its own. With `swaps`, the first two trade axes. */
static pk_value make_grid(op_call *c, pk_value *vectors, size_t count, bool swaps, bool is_sparse,
                          bool copies)
{
    for (size_t i = 0; i < count; i++) {
        size_t axis = swaps && count > 1 && i < 2 ? 1 - i : i;
        vectors[i] = shape_along(c, CALL(c, reshape, vectors[i], pk_int(-1)), axis, count);
    }
    if (!is_sparse)
        vectors = call_arrays(c, call_named(c, "broadcast_arrays", vectors, count), &count);
    for (size_t i = 0; copies && i < count; i++)
        vectors[i] = CALL(c, copy, vectors[i]);
    return call_tuple(c, "", vectors, count);
}

static pk_value meshgrid(op_call *c, const pk_value *args)
{
    size_t count;
    pk_value *vectors = call_arrays(c, args[0], &count);
    bool swaps = call_choice(c, args[1], "indexing", "xy|ij") == 0;
    bool is_sparse = call_flag(c, args[2], "sparse");
    return make_grid(c, vectors, count, swaps, is_sparse, call_flag(c, args[3], "copy"));
}

static pk_value open_mesh(op_call *c, const pk_value *args)
{
    size_t count;
    pk_value *vectors = call_arrays(c, args[0], &count);
    for (size_t i = 0; i < count; i++) {
        const array *a = value_array(vectors[i]);
        if (a->rank != 1)
            return call_fail(c, PK_ERR_VALUE, "each array must have 1 dimension, not %zu", a->rank);
        if (a->type == PK_TYPE_BOOL)
            vectors[i] = CALL(c, flatnonzero, vectors[i]);
        else if (!a->element_count)
            vectors[i] = call_new_array(c, PK_TYPE_INT64, a->shape, 1);
    }
    return make_grid(c, vectors, count, false, true, false);
}

static pk_value coordinates(op_call *c, const extents *shape, pk_type type, bool is_sparse,
                            bool copies)
{
    pk_value ranges[ARRAY_MAX_RANK], name = call_type_name(c, type);
    for (size_t d = 0; d < shape->rank; d++)
        ranges[d] = CALL(c, arange, pk_int(shape->sizes[d]), NAMED(dtype, name));
    return make_grid(c, ranges, shape->rank, false, is_sparse, copies);
}

static pk_value indices(op_call *c, const pk_value *args)
{
    extents shape;
    call_shape(c, args[0], &shape);
    pk_type type = call_type(c, args[1], PK_TYPE_INT64);
    bool is_sparse = call_flag(c, args[2], "sparse");
    pk_value grid = coordinates(c, &shape, type, is_sparse, false);
    if (is_sparse)
        return grid;
    return shape.rank ? CALL(c, stack, grid) : call_new_array(c, type, &(int64_t){0}, 1);
}

static pk_value fromfunction(op_call *c, const pk_value *args)
{
    extents shape;
    size_t count;
    call_shape(c, args[1], &shape);
    pk_value grid = coordinates(c, &shape, call_type(c, args[2], PK_TYPE_FLOAT64), false, true);
    const pk_value *arrays = call_items(c, grid, &count);
    pk_value made = pk_nil();
    return MAKE(c, made, value_call(args[0], arrays, count, &made));
}

static pk_value apply_along_axis(op_call *c, const pk_value *args)
{
    enum { FUNCTION, AXIS, X, MORE };
    size_t axis = call_axis(c, args[AXIS], value_array(args[X])->rank), more;
    const array *a = call_array(c, CALL(c, moveaxis, args[X], args[AXIS], pk_int(-1)));
    const pk_value *others = call_items(c, args[MORE], &more);
    size_t outer = a->rank - 1;
    int64_t table[] = {1, a->shape[outer]};
    for (size_t d = 0; d < outer; d++)
        table[0] *= a->shape[d];
    if (!table[0])
        return call_fail(c, PK_ERR_VALUE, "there is no row to call the function on");

    size_t count;
    pk_value rows = CALL(c, reshape, array_value(a), call_integers(c, table, 2)), made = pk_nil();
    pk_value *results = call_arrays(c, rows, &count), *given = call_room(c, 1 + more);
    for (size_t i = 0; call_ok(c) && i < count; i++) {
        for (size_t j = 0; j <= more; j++)
            given[j] = j ? others[j - 1] : results[i];
        results[i] = MAKE(c, made, value_call(args[FUNCTION], given, 1 + more, &made));
    }
    /* The axes of one result take the place of `axis`. */
    const array *all = call_array(c, call_list(c, results, count));
    view_axes axes = {0};
    int64_t stride = all->strides[0] * table[0];
    for (size_t d = 0; call_ok(c) && d <= outer; d++) {
        for (size_t inner = 1; d == axis && inner < all->rank; inner++)
            shape_add_axis(c, &axes, all->shape[inner], all->strides[inner]);
        if (d < outer)
            shape_add_axis(c, &axes, a->shape[d], stride /= a->shape[d]);
    }
    return shape_view(c, all, 0, &axes);
}

static pk_value vander(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    if (a->rank != 1)
        return call_fail(c, PK_ERR_VALUE, "the array must have 1 dimension, not %zu", a->rank);
    int64_t columns =
        args[1].tag == PK_NIL ? a->shape[0] : call_integer(c, args[1], "N", 0, INT64_MAX);
    pk_value column =
        shape_along(c, call_cast(c, args[0], element_promote(a->type, PK_TYPE_INT64)), 0, 2);
    pk_value factors = FORMULA(c, "where(j == 0, 1, x)", CALL(c, arange, pk_int(columns)), column);
    pk_value powers = CALL(c, cumprod, factors, pk_int(1));
    return call_flag(c, args[2], "increasing") ? powers : CALL(c, copy, CALL(c, fliplr, powers));
}

static pk_value select_first(op_call *c, const pk_value *args)
{
    size_t count, choice_count;
    const pk_value *conditions = call_arrays(c, args[0], &count);
    const pk_value *choices = call_items(c, args[1], &choice_count);
    if (!count || count != choice_count)
        return call_fail(c, PK_ERR_VALUE,
                         "there must be one or more conditions, and as many choices");
    /* Two numbers would give a 64-bit type, so the default starts in the result's type. */
    pk_value result = args[2], type = result;
    for (size_t i = 0; i < count; i++) {
        if (!value_is_scalar(choices[i]))
            type = CALL(c, result_type, type, array_value(call_array(c, choices[i])));
    }
    if (type.tag == PK_STRING)
        result = CALL(c, asarray, result, type);
    while (count--) {
        if (value_array(conditions[count])->type != PK_TYPE_BOOL)
            return call_fail(c, PK_ERR_TYPE, "condition %zu is not boolean", count);
        result = CALL(c, where, conditions[count], choices[count], result);
    }
    return result;
}

const function_row grid_functions[] = {
    {"meshgrid", "*arrays, indexing='xy', sparse=false, copy=true",
     "makes a grid of coordinates from vectors", meshgrid},
    {"ix_", "*vectors", "shapes vectors so that they index every combination", open_mesh},
    {"indices", "dimensions, dtype=nil, sparse=false",
     "gives the positions of every element of a shape", indices},
    {"fromfunction", "function, shape, *, dtype=nil",
     "calls a function with arrays of coordinates, which count from 0", fromfunction},
    {"apply_along_axis", "func1d, axis, @arr, *args", "calls a function on each row along an axis",
     apply_along_axis},
    {"vander", "@x, N=nil, increasing=false", "makes a matrix of a vector's powers", vander},
    {"select", "condlist, choicelist, default=0",
     "takes each element from the first choice whose condition holds", select_first},
    {NULL},
};
