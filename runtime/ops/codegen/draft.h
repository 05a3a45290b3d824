/* draft.h: collects operations into one kernel, for as long as they can share it.
 *
 * The kernel walks one *space*: the dimensions of its first operation, without those of size 1.
 * Each operation that is added stores its result. What it reads from an operation that does not,
 * the kernel computes in place. */
#ifndef OPS_CODEGEN_DRAFT_H
#define OPS_CODEGEN_DRAFT_H

#include "ops/codegen/form.h"
#include "ops/node.h"

/* A slot has a stride for each depth of loop, and then for each dimension of the space. */
enum { DRAFT_AXES = FORM_MAX_LOOPS + ARRAY_MAX_RANK, DRAFT_MEMO = 128, NO_STEP = 0xffff };

/* The order in which a long reduction takes its terms. It depends only on the shape and on how that
 * operation's own inputs are stored, so it is the same whether or not they are fused. */
typedef struct {
    uint8_t dimensions[ARRAY_MAX_RANK]; /* of the space: the kept ones, then the reduced ones */
    uint8_t kept_rank;
    uint8_t width;
    bool by_rows; /* adjacent threads work on one result */
    uint64_t kept, reduced;
    /* `1 << lane_bits` threads work on each result, in each of `parts` blocks. With several parts,
     * a second kernel merges them. */
    uint32_t lane_bits, parts;
} reduction_order;

/* LinearShape of linear.cuh. A group of 4-bit weights has `32 << group_bits`. */
typedef struct {
    uint32_t tokens, rows, terms, group_bits;
    float epsilon;
} linear_shape;

/* What a kernel has done with a slot so far. */
typedef struct {
    uint16_t value; /* the step that has the current element, or NO_STEP */
    uint8_t phase;  /* of that step */
    bool is_loaded; /* before it is written */
    bool is_written, is_reduced;
    bool is_displaced; /* threads read each other's elements */
    bool is_early;     /* see array_use */
} slot_use;

/* What draft_add() puts back if an operation does not fit. */
typedef struct {
    uint16_t step_count, memo_count, memo_start;
    uint8_t slot_count, number_count, reduction_count, phase, depth;
    uint32_t work;    /* steps, with loops unrolled */
    uint64_t bytes;   /* of all slots */
    uint64_t members; /* a bit for the `index` of each node that it computes */
    bool has_loops;
    linear_form linear;
} draft_counts;

typedef struct {
    size_t max_bytes; /* the owner sets this once */
    bool is_alone;    /* it has one node, which it takes whatever the limits */
    size_t rank;
    int64_t sizes[ARRAY_MAX_RANK];
    uint64_t count;
    reduction_order order; /* if counts.reduction_count is not 0 */
    linear_shape linear;   /* these two, if draft_is_linear() */
    const array *linear_input;
    draft_counts counts;
    slot_use uses[FORM_MAX_SLOTS];
    const array *arrays[FORM_MAX_SLOTS]; /* borrowed from the nodes; NULL for an index */
    const buffer *buffers[FORM_MAX_SLOTS];
    int64_t strides[FORM_MAX_SLOTS][DRAFT_AXES];
    uint64_t numbers[FORM_MAX_NUMBERS];
    struct {
        const op_node *node;
        uint64_t axes;
        uint16_t value;
    } memo[DRAFT_MEMO];
    kernel_form form; /* has the steps; plan_make() fills in the rest */
} draft;

void draft_clear(draft *);

static inline bool draft_is_linear(const draft *d)
{
    return form_is_linear(&d->counts.linear);
}

typedef enum {
    DRAFT_FITS,
    DRAFT_IS_UNRELATED, /* it would fit, but shares no value or buffer with the draft */
    DRAFT_NEEDS_PHASE,  /* draft_add() starts one, and never returns this */
    DRAFT_NEEDS_KERNEL
} draft_verdict;

/* Adds a node, and the unstored nodes that it reads. Unless it fits, the draft stays unchanged. */
draft_verdict draft_add(draft *, const op_node *, bool may_be_unrelated);

bool draft_uses(const draft *, const buffer *);

/* Makes a draft of this node alone, which loads all its inputs. */
void draft_alone(draft *, const op_node *);

#endif
