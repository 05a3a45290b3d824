/* flow.c: nests the IR's reverse postorder in its loops.
 *
 * An irreducible loop still has a latch on every cycle, so its warp yields. Its lanes may just
 * reconverge later. */
#include "backend/cpu/codegen/flow.h"

#include <stdlib.h>
#include <string.h>

bool flow_reads_clock(const ir_instruction *in)
{
    for (const ptx_operand *o = in->operands; o; o = o->next)
        if (o->kind == PTX_NAME && !o->symbol &&
            (strncmp(o->name, "%clock", 6) == 0 || strncmp(o->name, "%globaltimer", 12) == 0))
            return true;
    return false;
}

static u32 poll_cost(const ir_instruction *in)
{
    switch (in->op->operation) {
    case OP_ATOM:
        return in->op->modifiers & (MOD_CAS | MOD_EXCH) ? POLL_COST_LOCK : POLL_COST_WATCH;
    case OP_NANOSLEEP:
    case OP_MBARRIER:
        return POLL_COST_LOCK;
    case OP_CALL:
    case OP_MEMBAR:
    case OP_FENCE:
        return POLL_COST_WATCH;
    default:
        return flow_reads_clock(in) || (in->op->operation == OP_LD && in->op->ordering)
                   ? POLL_COST_WATCH
                   : 0;
    }
}

static flow_block *block_of(const flow_graph *g, const ir_block *b)
{
    return b ? &g->blocks[b - g->function->blocks] : NULL;
}

flow_block *flow_labelled(const flow_graph *g, const ptx_operand *o)
{
    return block_of(g, ir_labelled(g->function, o));
}

const flow_block *flow_jump(const flow_block *from, const flow_block *to)
{
    return ir_is_back_edge(from->ir, to->ir) ? to->latch : to;
}

/* The header of the innermost loop around the block, other than the loop that it heads; or NULL. */
static flow_block *enclosing_header(const flow_graph *g, const ir_block *b)
{
    const ir_loop *loop = ir_is_header(b) ? b->loop->parent : b->loop;
    return loop ? block_of(g, loop->header) : NULL;
}

static u32 larger(u32 a, u32 b)
{
    return a > b ? a : b;
}

/* Adds the latches, and sums the size and poll cost of each loop. In postorder, the members of a
 * loop come before its header. */
static void measure_loops(flow_graph *g)
{
    const ir_function *f = g->function;
    for (u32 i = f->reachable_count; i-- > 0;) {
        flow_block *b = block_of(g, f->order[i]), *outer = enclosing_header(g, f->order[i]);
        b->ir = f->order[i];
        for (const ir_instruction *in = b->ir->first; in; in = in->next)
            b->poll_cost = larger(b->poll_cost, poll_cost(in));
        if (ir_is_header(b->ir)) {
            b->latch = b + f->block_count;
            *b->latch = (flow_block){.header = b, .poll_cost = b->poll_cost};
        }
        b->size += b->latch ? 2 : 1;
        if (outer) {
            outer->size += b->size;
            outer->poll_cost = larger(outer->poll_cost, b->poll_cost);
        }
    }
}

pk_status flow_build(const ir_function *f, flow_graph *g)
{
    *g = (flow_graph){f, calloc(f->block_count, 2 * sizeof(flow_block)),
                      calloc(f->block_count, 2 * sizeof(flow_block *))};
    if (!g->blocks || !g->order)
        return error_no_memory();
    if (f->stray_branch)
        return error_set(PK_ERR_COMPILE, "PTX line %d: the branch has no such label",
                         f->stray_branch->parsed->line);
    measure_loops(g);
    for (u32 i = 1; i < f->reachable_count; i++) {
        flow_block *b = block_of(g, f->order[i]), *outer = enclosing_header(g, f->order[i]);
        u32 *cursor = outer ? &outer->cursor : &g->order_count;
        g->order[*cursor] = b;
        b->cursor = *cursor + 1;
        *cursor += b->size;
        if (b->latch)
            g->order[*cursor - 1] = b->latch;
    }
    return PK_OK;
}

static u32 later(u32 point, const flow_block *b)
{
    return b ? larger(point, b->end_point) : point;
}

/* Walks back from each read to the blocks that define the register. */
u32 flow_horizon(const flow_graph *g, const flow_mention *all, u32 last)
{
    u32 horizon = 0;
    flow_block *pending = NULL;
    for (u32 i = last; i; i = all[i - 1].previous) {
        flow_block *b = all[i - 1].block;
        horizon = later(horizon, b);
        if (all[i - 1].defines) {
            b->defined_for = last;
        } else {
            b->live_for = last;
            b->pending = pending;
            pending = b;
        }
    }
    while (pending) {
        const flow_block *b = pending;
        pending = b->pending;
        horizon = later(horizon, b->latch);
        for (const ir_edge *edge = b->ir->predecessors; edge; edge = edge->next_predecessor) {
            flow_block *from = block_of(g, edge->from);
            horizon = later(horizon, from);
            if (from->defined_for == last || from->live_for == last)
                continue;
            from->live_for = last;
            from->pending = pending;
            pending = from;
        }
    }
    return horizon;
}

void flow_free(flow_graph *g)
{
    free(g->blocks);
    free(g->order);
}
