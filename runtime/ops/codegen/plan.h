/* plan.h: how a kernel walks its space.
 *
 * The dimensions are sorted by stride, and merged where every slot allows it. */
#ifndef OPS_CODEGEN_PLAN_H
#define OPS_CODEGEN_PLAN_H

#include "ops/codegen/draft.h"

/* Every parameter takes whole 8-byte words. */
enum { PLAN_MAX_WORDS = 4096 / sizeof(uint64_t), PLAN_HEAD_WORDS = 5, PLAN_MAX_RANK = 65 };

/* The most words that a kernel's parameters can take. */
static inline size_t plan_words(size_t slots, size_t numbers, size_t rank)
{
    return 1 + slots + numbers + PLAN_HEAD_WORDS + 2 * rank + slots * (rank + FORM_MAX_LOOPS) +
           (sizeof(linear_shape) + 7) / 8;
}

typedef struct {
    int64_t shape[PLAN_MAX_RANK];
    uint8_t axes[PLAN_MAX_RANK]; /* whose strides each dimension has; NO_DIMENSION for zeros */
    uint64_t kept, reduced;      /* how many elements each group of dimensions has */
    uint64_t blocks;
    uint32_t lane_bits, parts; /* see reduction_order */
    bool lanes_are_adjacent;
} plan;

/* `axes` has the draft's axis for each of the node's dimensions, and `rank` is the draft's. */
void plan_reduction(const op_node *, const uint8_t *axes, size_t rank, reduction_order *out);
bool plan_same_order(const reduction_order *, const reduction_order *, size_t rank);

/* Also completes the draft's form. */
void plan_make(draft *, plan *out);

/* Turns the plan of a reduction with several parts into that of the kernel which merges them. */
void plan_merge(plan *);

/* Writes the Geometry of walk.cuh. */
void plan_write_geometry(const draft *, const plan *, void *to);

#endif
