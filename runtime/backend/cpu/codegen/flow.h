/* flow.h: puts a function's basic blocks in the order that makes lanes reconverge.
 *
 * Invariant: a block comes after every block that leads to it, back edges aside, and a loop is
 * contiguous. All of a loop's back edges go through a latch that is added at its end. So lanes
 * start each iteration together, and the lanes that have left the loop wait after it. */
#ifndef CPU_CODEGEN_FLOW_H
#define CPU_CODEGEN_FLOW_H

#include "backend/cpu/abi.h"
#include "ptx/ir.h"

typedef struct flow_block {
    const ir_block *ir;        /* NULL for a latch */
    struct flow_block *header; /* of a latch: where it jumps */
    struct flow_block *latch;  /* of a loop's header */
    u32 poll_cost;             /* of a latch: not 0 if the loop may wait for another thread */
    u32 point, end_point;      /* the translator fills in its first point, and the next block's */

    /* The rest is private to flow.c. */
    u32 size, cursor;          /* of a header: its loop's length in `order`, and next free index */
    u32 defined_for, live_for; /* the list of mentions that flow_horizon was last given */
    struct flow_block *pending;
} flow_block;

typedef struct {
    const ir_function *function;
    flow_block *blocks; /* one for each of the function's, in their order; then the latches */
    flow_block **order; /* it starts at the block after the IR's empty entry */
    u32 order_count;
} flow_graph;

/* The graph must be freed even after a failure. */
pk_status flow_build(const ir_function *, flow_graph *);
void flow_free(flow_graph *);

static inline flow_block *flow_exit(const flow_graph *g)
{
    return &g->blocks[g->function->block_count - 1];
}

static inline const ir_instruction *flow_instructions(const flow_block *b)
{
    return b->ir ? b->ir->first : NULL;
}

/* NULL if the operand is not one of the function's labels. */
flow_block *flow_labelled(const flow_graph *, const ptx_operand *);

/* Where a jump between two blocks really goes: to the latch, if it is a back edge. */
const flow_block *flow_jump(const flow_block *from, const flow_block *to);

/* A block that uses a register. The mentions of one register form a list within an array. */
typedef struct {
    flow_block *block;
    u32 previous; /* an index, plus 1; or 0 */
    u32 step;
    bool defines; /* the block overwrites the register before any read of it */
} flow_mention;

/* The point from which no lane needs the register's value. `last` is the index of its last mention,
 * plus 1. */
u32 flow_horizon(const flow_graph *, const flow_mention *all, u32 last);

/* Whether an operand is one of the special registers that tell the time. */
bool flow_reads_clock(const ir_instruction *);

#endif
