/* builder.h: one attempt to add a node to a draft, as draft.c and draft_linear.c share it. */
#ifndef OPS_CODEGEN_BUILDER_H
#define OPS_CODEGEN_BUILDER_H

#include "ops/codegen/draft.h"

/* After a refusal, the functions that take a builder return quickly, with no result. */
typedef struct {
    draft *draft;
    draft_verdict verdict;
    uint32_t repeats; /* of the current step, by the loops around it */
    bool is_related;  /* the node shares a value or a buffer with what the draft had before */
    size_t old_slots, old_memo;
} builder;

static inline uint16_t builder_refuse(builder *b, draft_verdict why)
{
    if (why > b->verdict)
        b->verdict = why;
    return 0;
}

uint16_t builder_add_step(builder *, step);

/* The slot of an array that the kernel does not walk: any thread may reach any of its elements.
 * Gives NO_SLOT after a refusal. */
uint8_t builder_add_whole(builder *, const array *, bool writes);

/* ---- draft_linear.c ---- */

/* Gives the step of an OP_linear. `axes` has the draft's axis for each of the node's dimensions. */
uint16_t builder_add_product(builder *, const op_node *, const uint8_t *axes);

/* Makes the kernel compute an OP_rms_norm before all else. */
void builder_add_norm(builder *, const op_node *, bool is_stored);

#endif
