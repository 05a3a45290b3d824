/* dominators.c: finds each block's immediate dominator, by Lengauer and Tarjan's algorithm with
 * simple path compression. It takes O(E log N) time on any graph. */
#include "ptx/passes.h"

/* There is one for each reachable block, in an array in preorder, so nodes compare as pointers. */
typedef struct node {
    struct node *semidominator, *dominator;
    struct node *ancestor; /* in the forest of the nodes that are done */
    struct node *best;     /* has the least semidominator on the path to `ancestor` */
    struct node *bucket, *next_in_bucket; /* the nodes whose semidominator this is */
    struct node *below;                   /* on the path that is being compressed */
} node;

/* The node with the least semidominator on the path from `v` up to, but not including, its root. */
static node *evaluate(node *v)
{
    if (!v->ancestor)
        return v;
    node *top = v;
    for (; top->ancestor->ancestor; top = top->ancestor)
        top->ancestor->below = top;
    for (; top != v; top = top->below) {
        node *child = top->below;
        if (top->best->semidominator < child->best->semidominator)
            child->best = top->best;
        child->ancestor = top->ancestor;
    }
    return v->best;
}

static void find_semidominator(node *nodes, const ir_block *b)
{
    node *w = &nodes[b->preorder], *parent = &nodes[b->search_parent->preorder];
    for (const ir_edge *edge = b->predecessors; edge; edge = edge->next_predecessor) {
        node *candidate = evaluate(&nodes[edge->from->preorder])->semidominator;
        if (candidate < w->semidominator)
            w->semidominator = candidate;
    }
    w->next_in_bucket = w->semidominator->bucket;
    w->semidominator->bucket = w;
    w->ancestor = parent;
    for (node *v = parent->bucket; v; v = v->next_in_bucket) {
        node *u = evaluate(v);
        v->dominator = u->semidominator < v->semidominator ? u : parent;
    }
    parent->bucket = NULL;
}

/* A dominator precedes its blocks in preorder. So a backward sweep can sum the size of each
 * subtree, and a forward sweep can give each subtree a range inside its parent's. */
static void number_tree(const ir_function *f)
{
    for (uint32_t i = f->reachable_count; i-- > 1;) {
        ir_block *b = f->preorder[i];
        b->dominator->dominated_end += ++b->dominated_end;
    }
    f->blocks->dominated_end = 1;
    for (uint32_t i = 1; i < f->reachable_count; i++) {
        ir_block *b = f->preorder[i];
        b->dominated_begin = b->dominator->dominated_end;
        b->dominator->dominated_end += b->dominated_end;
        b->dominated_end = b->dominated_begin + 1;
    }
}

pk_status ir_find_dominators(ir_function *f, ptx_arena *scratch)
{
    node *nodes;
    IR_ALLOCATE(nodes, scratch, f->reachable_count);
    for (node *v = nodes; v < nodes + f->reachable_count; v++)
        v->semidominator = v->best = v;
    for (uint32_t i = f->reachable_count; i-- > 1;)
        find_semidominator(nodes, f->preorder[i]);
    for (uint32_t i = 1; i < f->reachable_count; i++) {
        node *w = &nodes[i];
        if (w->dominator != w->semidominator)
            w->dominator = w->dominator->dominator;
        f->preorder[i]->dominator = f->preorder[w->dominator - nodes];
    }
    number_tree(f);
    return PK_OK;
}
