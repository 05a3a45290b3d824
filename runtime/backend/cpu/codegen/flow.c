/* flow.c: finds loops by depth-first search, and nests reverse postorder in them.
 *
 * A loop with several entries still gets a latch on every cycle, so its warp
 * yields; its lanes may just reconverge later. Nothing here recurses. */
#include "backend/cpu/codegen/flow.h"

#include "backend/cpu/codegen/opcode.h"
#include "core/error.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_EDGES = 1 << 22 };

typedef struct flow_edge {
    flow_block *from, *to;
    struct flow_edge *next_successor, *next_predecessor;
} flow_edge;

static bool leaves_function(const ptx_instruction *in)
{
    return opcode_is(in->opcode, "ret") || opcode_is(in->opcode, "exit") ||
           opcode_is(in->opcode, "trap");
}

bool flow_is_jump(const ptx_instruction *in)
{
    return opcode_is(in->opcode, "bra") || opcode_is(in->opcode, "brx") || leaves_function(in);
}

bool flow_reads_clock(const ptx_instruction *in)
{
    for (const ptx_operand *o = in->operands; o; o = o->next)
        if (o->kind == PTX_NAME && !o->symbol &&
            (strncmp(o->name, "%clock", 6) == 0 || strncmp(o->name, "%globaltimer", 12) == 0))
            return true;
    return false;
}

static u32 poll_cost(const ptx_instruction *in)
{
    if (!in->opcode)
        return 0;
    if (opcode_is(in->opcode, "atom"))
        return strstr(in->opcode, ".cas") || strstr(in->opcode, ".exch") ? POLL_COST_LOCK
                                                                         : POLL_COST_WATCH;
    if (opcode_is(in->opcode, "nanosleep") || opcode_is(in->opcode, "mbarrier"))
        return POLL_COST_LOCK;
    bool watches = opcode_is(in->opcode, "call") || opcode_is(in->opcode, "membar") ||
                   opcode_is(in->opcode, "fence") || flow_reads_clock(in) ||
                   (opcode_is(in->opcode, "ld") && opcode_decode(in->opcode).ordering);
    return watches ? POLL_COST_WATCH : 0;
}

flow_block *flow_labelled(const flow_graph *g, const ptx_operand *o)
{
    if (!o || !o->symbol || o->symbol->id - g->first_label >= g->label_span)
        return NULL;
    return g->labelled[o->symbol->id - g->first_label];
}

const ptx_operand *flow_branch_table(const flow_graph *g, const ptx_instruction *in)
{
    const flow_block *b = in->operands ? flow_labelled(g, in->operands->next) : NULL;
    const ptx_instruction *table = b ? b->first->next : NULL;
    if (!table || !table->opcode || strcmp(table->opcode, ".branchtargets") != 0)
        return NULL;
    return table->operands;
}

static bool ends_block(const ptx_instruction *in)
{
    return !in->next || in->next->label || flow_is_jump(in);
}

/* The second half of `blocks` is kept for latches. */
static pk_status split(const ptx_symbol *function, flow_graph *g)
{
    g->block_count = 1;
    for (const ptx_instruction *in = function->body; in; in = in->next) {
        g->block_count += ends_block(in);
        if (in->label && !g->label_span)
            g->first_label = in->label->id;
        if (in->label)
            g->label_span = in->label->id - g->first_label + 1;
    }
    g->blocks = calloc(g->block_count, 2 * sizeof *g->blocks);
    g->order = calloc(g->block_count, 2 * sizeof(flow_block *));
    g->labelled = calloc(g->label_span + 1, sizeof(flow_block *));
    if (!g->blocks || !g->order || !g->labelled)
        return error_no_memory();

    flow_block *b = g->blocks;
    for (const ptx_instruction *in = function->body; in; in = in->next) {
        if (!b->first)
            b->first = in;
        if (in->label)
            g->labelled[in->label->id - g->first_label] = b;
        u32 cost = poll_cost(in);
        b->poll_cost = cost > b->poll_cost ? cost : b->poll_cost;
        if (ends_block(in)) {
            b->end = in->next;
            b->following = b + 1;
            b++;
        }
    }
    g->exit = b;
    return PK_OK;
}

/* Only counts, until the edges have been allocated. */
static pk_status add_edge(flow_graph *g, size_t *count, flow_block *from, flow_block *to, int line)
{
    if (!to)
        return error_set(PK_ERR_COMPILE, "PTX line %d: the branch has no such label", line);
    if (*count == MAX_EDGES)
        return error_set(PK_ERR_UNSUPPORTED, "a function has more than %d branches", MAX_EDGES);
    if (g->edges) {
        flow_edge *edge = &g->edges[*count];
        *edge = (flow_edge){from, to, from->successors, to->predecessors};
        from->unvisited = from->successors = to->predecessors = edge;
    }
    ++*count;
    return PK_OK;
}

static pk_status connect(flow_graph *g, size_t *count)
{
    *count = 0;
    for (flow_block *b = g->blocks; b != g->exit; b++) {
        const ptx_instruction *last = b->first;
        while (last->next != b->end)
            last = last->next;
        if (last->guard || !flow_is_jump(last))
            TRY(add_edge(g, count, b, b->following, last->line));
        if (leaves_function(last))
            TRY(add_edge(g, count, b, g->exit, last->line));
        if (opcode_is(last->opcode, "bra"))
            TRY(add_edge(g, count, b, flow_labelled(g, last->operands), last->line));
        if (opcode_is(last->opcode, "brx"))
            for (const ptx_operand *o = flow_branch_table(g, last); o; o = o->next)
                TRY(add_edge(g, count, b, flow_labelled(g, o), last->line));
    }
    return PK_OK;
}

static u32 search(flow_graph *g, flow_block **postorder)
{
    u32 time = 0, count = 0;
    flow_block *b = g->blocks;
    b->entered = ++time;
    while (b) {
        flow_edge *edge = b->unvisited;
        if (!edge) {
            b->left = ++time;
            postorder[count++] = b;
            b = b->parent;
            continue;
        }
        b->unvisited = edge->next_successor;
        if (!edge->to->entered) {
            edge->to->parent = b;
            b = edge->to;
            b->entered = ++time;
        }
    }
    return count;
}

static bool is_ancestor(const flow_block *a, const flow_block *b)
{
    return a->entered <= b->entered && b->left <= a->left;
}

const flow_block *flow_jump(const flow_block *from, const flow_block *to)
{
    return to->latch && is_ancestor(to, from) ? to->latch : to;
}

/* Walks back from the header through its descendants. Inner loops were found first. */
static void find_loop(flow_graph *g, flow_block *header, flow_block **stack)
{
    u32 depth = 0, cost = 0;
    header->seen_by = stack[depth++] = header;
    while (depth) {
        const flow_block *b = stack[--depth];
        cost = b->poll_cost > cost ? b->poll_cost : cost;
        for (const flow_edge *edge = b->predecessors; edge; edge = edge->next_predecessor) {
            flow_block *member = edge->from;
            if (!is_ancestor(header, member))
                continue;
            header->latch = header + g->block_count;
            if (member->seen_by == header)
                continue;
            member->seen_by = header;
            if (!member->loop)
                member->loop = header;
            stack[depth++] = member;
        }
    }
    if (header->latch)
        *header->latch = (flow_block){.header = header, .poll_cost = cost};
}

static void arrange(flow_graph *g, flow_block **postorder)
{
    u32 count = search(g, postorder);
    for (u32 i = 0; i < count; i++)
        find_loop(g, postorder[i], g->order);
    for (u32 i = 0; i < count; i++) {
        flow_block *b = postorder[i];
        b->size += b->latch ? 2 : 1;
        if (b->loop)
            b->loop->size += b->size;
    }
    for (u32 i = count; i-- > 0;) {
        flow_block *b = postorder[i];
        u32 *cursor = b->loop ? &b->loop->cursor : &g->order_count;
        g->order[*cursor] = b;
        b->cursor = *cursor + 1;
        *cursor += b->size;
        if (b->latch)
            g->order[*cursor - 1] = b->latch;
    }
}

pk_status flow_build(const ptx_symbol *function, flow_graph *g)
{
    *g = (flow_graph){0};
    size_t edge_count;
    TRY(split(function, g));
    TRY(connect(g, &edge_count));
    if (!(g->edges = calloc(edge_count + 1, sizeof *g->edges)))
        return error_no_memory();
    TRY(connect(g, &edge_count));
    flow_block **postorder = calloc(g->block_count, sizeof(flow_block *));
    if (!postorder)
        return error_no_memory();
    arrange(g, postorder);
    free(postorder);
    return PK_OK;
}

static u32 later(u32 point, const flow_block *b)
{
    return b && b->end_point > point ? b->end_point : point;
}

/* Walks back from each read to the blocks that define the register. */
u32 flow_horizon(const flow_mention *all, u32 last)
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
        for (const flow_edge *edge = b->predecessors; edge; edge = edge->next_predecessor) {
            flow_block *from = edge->from;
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
    free(g->labelled);
    free(g->edges);
}
