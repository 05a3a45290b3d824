/* flow.h: a function's basic blocks, in the order that makes lanes reconverge.
 *
 * Invariant: a block comes after every block that leads to it, and a loop is
 * contiguous. Its back edges all go through an added latch at its end, so lanes
 * start each iteration together and those that have left wait after it. */
#ifndef CPU_CODEGEN_FLOW_H
#define CPU_CODEGEN_FLOW_H

#include "backend/cpu/abi.h"
#include "parser/ptx.h"
#include "polykern.h"

typedef struct flow_block {
    const ptx_instruction *first, *end;
    struct flow_block *following; /* in the source; NULL for the exit, which is empty */
    struct flow_block *header;    /* of a latch: where it jumps */
    struct flow_block *latch;     /* of a loop's header */
    u32 poll_cost;                /* of a latch: not 0 if the loop may wait for another thread */
    u32 point, end_point; /* for the translator to fill in: its first, and the next block's */

    /* The rest is flow.c's own. */
    struct flow_edge *successors, *predecessors, *unvisited;
    struct flow_block *parent, *loop, *seen_by;
    u32 entered, left; /* times in the depth-first search; 0 if it cannot be reached */
    u32 size, cursor;
    u32 defined_for, live_for; /* the mentions that flow_horizon was last given */
    struct flow_block *pending;
} flow_block;

typedef struct {
    flow_block **order; /* the first is the entry */
    u32 order_count;
    flow_block *exit;

    flow_block *blocks, **labelled;
    struct flow_edge *edges;
    size_t first_label, label_span;
    u32 block_count;
} flow_graph;

/* The graph must be freed even after a failure. */
pk_status flow_build(const ptx_symbol *function, flow_graph *);
void flow_free(flow_graph *);

/* NULL if the operand is not one of the function's labels. */
flow_block *flow_labelled(const flow_graph *, const ptx_operand *);

/* The labels that a brx.idx chooses from, or NULL. */
const ptx_operand *flow_branch_table(const flow_graph *, const ptx_instruction *);

/* Where a jump between two blocks goes first: the latch, if it is a back edge. */
const flow_block *flow_jump(const flow_block *from, const flow_block *to);

/* A block that names a register. Those of one register make a list. */
typedef struct {
    flow_block *block;
    u32 previous; /* an index, plus 1; or 0 */
    u32 step;
    bool defines; /* the block overwrites the register before any read of it */
} flow_mention;

/* The point from which on no lane has a use for the register's value. `last` is as `previous`. */
u32 flow_horizon(const flow_mention *all, u32 last);

/* Whether it is the last instruction of its block. */
bool flow_is_jump(const ptx_instruction *);

/* Whether an operand is one of the special registers that tell the time. */
bool flow_reads_clock(const ptx_instruction *);

#endif
