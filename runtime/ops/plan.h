/* plan.h: how a kernel walks its arrays.
 *
 * The broadcast dimensions are sorted by stride and merged where they can be. Those that the
 * result keeps come first, then those that are reduced. Array 0 is the result. */
#ifndef OPS_PLAN_H
#define OPS_PLAN_H

#include "ops/expression.h"

enum { PLAN_BLOCK = 256, PLAN_MAX_ARRAYS = MAX_INPUTS + 1, PLAN_MAX_RANK = ARRAY_MAX_RANK + 1 };

typedef struct {
    size_t rank;
    int64_t sizes[ARRAY_MAX_RANK];
} extents;

/* All that generated code knows of the layouts. */
typedef struct {
    uint64_t repeated; /* a bit for each array whose last stride is 0 */
    uint16_t rank, kept_rank, array_count;
    uint16_t width; /* elements in each vector load, or "pack"; 1 allows any strides */
} layout_class;

typedef struct {
    layout_class class;
    const array *arrays[PLAN_MAX_ARRAYS];
    uint64_t kept, reduced; /* how many elements each group of dimensions has */
    int64_t shape[PLAN_MAX_RANK];
    int64_t strides[PLAN_MAX_ARRAYS][PLAN_MAX_RANK]; /* in elements */
} plan;

static inline bool plan_reduces(const layout_class *class)
{
    return class->kept_rank < class->rank;
}

/* How work is split among blocks. In a reduction, `1 << lane_bits` threads work on each result. */
typedef struct {
    uint32_t lane_bits;
    bool lanes_are_adjacent;
    uint64_t blocks;
    uint32_t parts; /* blocks for each result. Past 1, a second kernel merges them */
} spread;

/* Broadcasts `shape` with another shape, by NumPy's rule. */
pk_status plan_broadcast(extents *shape, const int64_t *other, size_t rank);

/* The order of a new result: F if some input has dimensions and all such inputs are in F order. */
pk_order plan_order(const pk_value *inputs, size_t count);

/* The caller has set `arrays` and their count. The inputs broadcast to `shape`. The result has
 * that shape, without the `axes` that the root reduces, or with 1 in their place. */
void plan_make(plan *, const extents *shape, uint64_t axes, operation root);

/* How many packs each thread loads before it uses the first. */
unsigned plan_unroll(const layout_class *);

/* These depend on the layouts alone, so that a sum is the same on every device. */
spread plan_spread(const plan *);
spread plan_spread_merge(const plan *, uint32_t parts);

#endif
