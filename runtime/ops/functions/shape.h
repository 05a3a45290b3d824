/* shape.h: what the functions that make and rearrange arrays have in common. */
#ifndef OPS_FUNCTIONS_SHAPE_H
#define OPS_FUNCTIONS_SHAPE_H

#include "ops/functions/call.h"

/* The axes of a view that is being built. Start with `rank` at 0. */
typedef struct {
    size_t rank;
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
} view_axes;

/* Fails beyond the greatest rank. */
void shape_add_axis(op_call *, view_axes *, int64_t size, int64_t stride);

/* As call_view(), but it refuses more elements than an array can have. */
pk_value shape_view(op_call *, const array *base, int64_t offset, const view_axes *);

/* A view with `rank` axes at least. Axes of size 1 are added at the front. */
pk_value shape_raise(op_call *, pk_value, size_t rank);

/* A view of a vector that lies along one of `rank` axes. */
pk_value shape_along(op_call *, pk_value vector, size_t axis, size_t rank);

/* Numbers that come as one sequence in `first`, or as an argument each. */
pk_value shape_numbers(op_call *, pk_value first, pk_value rest);

/* Reads an axis of *x. For nil, it flattens *x and gives 0. */
size_t shape_axis_or_flatten(op_call *, pk_value *x, pk_value axis);

/* Reads "C" or "F". "A" and "K" give the order in which `like` is stored, if that is not NULL. */
pk_order shape_order(op_call *, pk_value, const array *like, pk_order otherwise);

#endif
