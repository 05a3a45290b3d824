/* loops.c: finds the loops and their nesting, in near linear time on any graph.
 *
 * This is Havlak's algorithm. Headers are taken in reverse preorder, so inner loops come first. A
 * loop's body is found by walking backwards from its back edges, and is then merged into its
 * header. The walk must stay among the header's descendants. So, as Ramalingam proposed, an edge
 * is held back until the turn of the nearest common ancestor of its two ends. */
#include "ptx/passes.h"

typedef struct link {
    struct link *next;
    const ir_edge *edge;
} link;

/* There is one for each reachable block, in an array in preorder. */
typedef struct node {
    struct node *merged_into; /* the header of a loop around it; or NULL */
    link *held;               /* the edges whose nearest common ancestor it is */
    link *incoming;           /* the released edges into it, or into the loop that it heads */
    struct node *next_pending;
} node;

/* The header of the outermost loop found so far around the block; or the block itself. */
static node *outermost(node *nodes, const ir_block *b)
{
    node *v = &nodes[b->preorder];
    for (; v->merged_into; v = v->merged_into)
        if (v->merged_into->merged_into)
            v->merged_into = v->merged_into->merged_into;
    return v;
}

/* `path` has the preorder numbers from the entry down to the source of an edge that is no back
 * edge. The common ancestor is the last of them that was reached before the edge's target. */
static uint32_t common_ancestor(const uint32_t *path, uint32_t length, const ir_edge *edge)
{
    uint32_t low = 0, high = length;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(path[middle] < edge->to->preorder ? &low : &high) = middle;
    }
    return path[low];
}

static pk_status hold_edges(const ir_function *f, node *nodes, ptx_arena *scratch)
{
    uint32_t *path, length = 0;
    IR_ALLOCATE(path, scratch, f->reachable_count);
    for (uint32_t i = 0; i < f->reachable_count; i++) {
        const ir_block *b = f->preorder[i];
        while (length && path[length - 1] != b->search_parent->preorder)
            length--;
        path[length++] = i;
        for (const ir_edge *edge = b->successors; edge; edge = edge->next_successor) {
            if (ir_is_back_edge(b, edge->to))
                continue;
            node *ancestor = &nodes[common_ancestor(path, length, edge)];
            link *added;
            IR_ALLOCATE(added, scratch, 1);
            *added = (link){ancestor->held, edge};
            ancestor->held = added;
        }
    }
    return PK_OK;
}

static void release_edges(node *nodes, node *ancestor)
{
    while (ancestor->held) {
        link *moved = ancestor->held;
        node *target = outermost(nodes, moved->edge->to);
        ancestor->held = moved->next;
        moved->next = target->incoming;
        target->incoming = moved;
    }
}

/* Adds a block to the loop, or the outermost loop around that block, unless it is in already. */
static void add_member(node *nodes, ir_loop *loop, const ir_block *b, node **pending)
{
    node *v = outermost(nodes, b), *header = &nodes[loop->header->preorder];
    if (v == header)
        return;
    ir_block *member = b->function->preorder[v - nodes];
    *(member->loop ? &member->loop->parent : &member->loop) = loop;
    v->merged_into = header;
    v->next_pending = *pending;
    *pending = v;
}

static pk_status find_loop(node *nodes, ir_block *header)
{
    node *pending = NULL;
    for (const ir_edge *edge = header->predecessors; edge; edge = edge->next_predecessor) {
        if (!ir_is_back_edge(edge->from, header))
            continue;
        if (!header->loop)
            IR_ALLOCATE(header->loop, &header->function->module->arena, 1);
        header->loop->header = header;
        header->loop->is_irreducible |= !ir_dominates(header, edge->from);
        add_member(nodes, header->loop, edge->from, &pending);
    }
    while (pending) {
        const node *v = pending;
        pending = v->next_pending;
        for (const link *l = v->incoming; l; l = l->next)
            add_member(nodes, header->loop, l->edge->from, &pending);
    }
    return PK_OK;
}

pk_status ir_find_loops(ir_function *f, ptx_arena *scratch)
{
    node *nodes;
    IR_ALLOCATE(nodes, scratch, f->reachable_count);
    TRY(hold_edges(f, nodes, scratch));
    for (uint32_t i = f->reachable_count; i-- > 0;) {
        release_edges(nodes, &nodes[i]);
        TRY(find_loop(nodes, f->preorder[i]));
    }
    for (uint32_t i = 0; i < f->reachable_count; i++) {
        ir_loop *loop = f->preorder[i]->loop;
        if (ir_is_header(f->preorder[i]))
            loop->depth = loop->parent ? loop->parent->depth + 1 : 1;
    }
    return PK_OK;
}
