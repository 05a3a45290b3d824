/* extents.h: the shapes of operands and results. */
#ifndef OPS_EXTENTS_H
#define OPS_EXTENTS_H

#include "ops/expression.h"

typedef struct {
    size_t rank;
    int64_t sizes[ARRAY_MAX_RANK];
} extents;

static inline void extents_of(const array *a, extents *out)
{
    out->rank = a->rank;
    memcpy(out->sizes, a->shape, a->rank * sizeof *a->shape);
}

/* Broadcasts `shape` with another shape, by NumPy's rule. */
pk_status extents_broadcast(extents *shape, const int64_t *other, size_t rank);

/* The order of a new result: F if some input has dimensions and all such inputs are in F order. */
pk_order order_of_result(const pk_value *inputs, size_t count);

#endif
