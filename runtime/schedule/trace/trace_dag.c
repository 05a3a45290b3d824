/* trace_dag.c: works out a recording's dependencies, one array at a time, and writes them for
 * Graphviz. An edge is left out if other edges of the same array already imply it. */
#include "schedule/trace/trace_views.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_EDGES = 1000000,
    GROUP = 128,
    /* Limits the search for a path that implies an edge. Giving up only keeps a redundant edge. */
    SEARCH_STEPS = 4096
};

typedef enum { WRITE_AFTER_READ, WRITE_AFTER_WRITE, READ_AFTER_WRITE } hazard;

typedef struct {
    uint32_t from, to, array;
    hazard hazard;
} edge;

/* A node, with the edges of the current array. Each mark holds the `visit` that set it. */
typedef struct {
    uint32_t first_edge, end_edge;
    uint32_t found_in, reached_in;
} node_state;

/* Consecutive uses are often neighbours, so a search can skip most groups by their hull. */
typedef struct {
    LIST(node_use) uses;
    LIST(byte_range) hulls; /* one for each GROUP of uses */
    size_t dead;            /* uses whose range is NOWHERE */
} use_list;

static const byte_range NOWHERE = {SIZE_MAX, 0};

typedef struct {
    LIST(edge) edges;
    LIST(uint32_t) stack;
    use_list live[2]; /* the array's reads and writes, without the bytes written since */
    node_state *nodes;
    uint32_t visit;
    bool is_cut_short;
} builder;

static int compare_uses(const void *a, const void *b)
{
    const node_use *first = a, *second = b;
    if (first->array != second->array)
        return first->array < second->array ? -1 : 1;
    return (first->node > second->node) - (first->node < second->node);
}

static int compare_edges(const void *a, const void *b)
{
    const edge *first = a, *second = b;
    return (first->from > second->from) - (first->from < second->from);
}

static void remember(builder *b, use_list *list, node_use use)
{
    size_t group = list->uses.count / GROUP;
    if ((group < list->hulls.count || LIST_ADD(list->hulls, SIZE_MAX, NOWHERE)) &&
        LIST_ADD(list->uses, MAX_EDGES, use))
        list->hulls.items[group] = range_hull(list->hulls.items[group], use.range);
    else
        b->is_cut_short = true;
}

static void clear(use_list *list)
{
    list->uses.count = list->hulls.count = list->dead = 0;
}

/* The first use from `index` on that overlaps the range, or else the count. */
static size_t next_overlap(const use_list *list, size_t index, byte_range range)
{
    while (index < list->uses.count) {
        if (!range_overlaps(list->hulls.items[index / GROUP], range))
            index += GROUP - index % GROUP;
        else if (range_overlaps(list->uses.items[index].range, range))
            return index;
        else
            index++;
    }
    return list->uses.count;
}

static void find_conflicts(builder *b, const node_use *use, const use_list *earlier, hazard why)
{
    for (size_t i = 0; (i = next_overlap(earlier, i, use->range)) < earlier->uses.count; i++) {
        const node_use *old = &earlier->uses.items[i];
        if (b->nodes[old->node].found_in == b->visit)
            continue;
        b->nodes[old->node].found_in = b->visit;
        b->is_cut_short |=
            !LIST_ADD(b->edges, MAX_EDGES, (edge){old->node, use->node, use->array, why});
    }
}

/* Marks the ancestors of the nodes that the edges from `first` on come from. */
static void mark_ancestors(builder *b, size_t first)
{
    uint32_t oldest = b->edges.items[first].from;
    size_t steps = SEARCH_STEPS + 4 * (b->edges.count - first);
    b->stack.count = 0;
    for (size_t i = first; i < b->edges.count; i++)
        b->is_cut_short |= !LIST_ADD(b->stack, SIZE_MAX, b->edges.items[i].from);
    for (; b->stack.count && steps; steps--) {
        const node_state *child = &b->nodes[b->stack.items[--b->stack.count]];
        for (uint32_t e = child->first_edge; e < child->end_edge; e++) {
            node_state *parent = &b->nodes[b->edges.items[e].from];
            if (b->edges.items[e].from < oldest || parent->reached_in == b->visit)
                continue;
            parent->reached_in = b->visit;
            if (parent->found_in != b->visit)
                b->is_cut_short |= !LIST_ADD(b->stack, SIZE_MAX, b->edges.items[e].from);
        }
    }
}

static void drop_implied(builder *b, size_t first)
{
    qsort(b->edges.items + first, b->edges.count - first, sizeof(edge), compare_edges);
    mark_ancestors(b, first);
    size_t kept = first;
    for (size_t i = first; i < b->edges.count; i++) {
        if (b->nodes[b->edges.items[i].from].reached_in != b->visit)
            b->edges.items[kept++] = b->edges.items[i];
    }
    b->edges.count = kept;
}

static void overwrite(builder *b, use_list *list, byte_range written)
{
    for (size_t i = 0; (i = next_overlap(list, i, written)) < list->uses.count; i++) {
        node_use before = list->uses.items[i], after = before;
        before.range.end = written.begin;
        after.range.begin = written.end;
        list->uses.items[i].range = NOWHERE;
        list->dead++;
        if (before.range.begin < before.range.end)
            remember(b, list, before);
        if (after.range.begin < after.range.end)
            remember(b, list, after);
    }
    size_t count = list->uses.count;
    if (2 * list->dead <= count)
        return;
    clear(list);
    for (size_t i = 0; i < count; i++) {
        if (list->uses.items[i].range.end)
            remember(b, list, list->uses.items[i]);
    }
}

/* The uses are those of one array by one node. */
static void add_edges(builder *b, const node_use *uses, const node_use *end)
{
    size_t first = b->edges.count;
    b->visit++;
    for (int why = READ_AFTER_WRITE; why >= WRITE_AFTER_READ; why--) {
        for (const node_use *use = uses; use < end; use++) {
            if (use->writes == (why != READ_AFTER_WRITE))
                find_conflicts(b, use, &b->live[why != WRITE_AFTER_READ], (hazard)why);
        }
    }
    if (b->edges.count > first + 1)
        drop_implied(b, first);
    b->nodes[uses->node].first_edge = (uint32_t)first;
    b->nodes[uses->node].end_edge = (uint32_t)b->edges.count;
    for (const node_use *use = uses; use < end; use++) {
        for (int writes = 0; use->writes && writes < 2; writes++)
            overwrite(b, &b->live[writes], use->range);
        remember(b, &b->live[use->writes], *use);
    }
}

static void build(builder *b, node_use *uses, size_t count)
{
    qsort(uses, count, sizeof *uses, compare_uses);
    for (size_t first = 0, end = 0; first < count && !b->is_cut_short; first = end) {
        if (first && uses[first].array != uses[first - 1].array) {
            clear(&b->live[0]);
            clear(&b->live[1]);
        }
        while (end < count && compare_uses(&uses[first], &uses[end]) == 0)
            end++;
        add_edges(b, uses + first, uses + end);
    }
}

static void put_node(text *out, const recording *r, size_t index)
{
    const node *n = &r->nodes.items[index];
    text_format(out, "  n%zu [label=\"", index + 1);
    if (n->name) {
        put_quoted(out, n->name, AS_DOT);
        text_add(out, n->grid[0] ? "\\n" : "");
        put_shape(out, n);
        text_add(out, "\"];\n");
        return;
    }
    text_format(out, "host %s\\n",
                n->access == PK_READ    ? "read"
                : n->access == PK_WRITE ? "write"
                                        : "read and write");
    put_array(out, r, n->array, AS_DOT);
    text_add(out, "\", fillcolor=\"#eeeeee\"];\n");
}

static void put_edge(text *out, const recording *r, const edge *e)
{
    static const char *const names[] = {[WRITE_AFTER_READ] = "write after read",
                                        [WRITE_AFTER_WRITE] = "write after write",
                                        [READ_AFTER_WRITE] = "read after write"};
    text_format(out, "  n%u -> n%u [label=\"", e->from, e->to);
    put_array(out, r, e->array, AS_DOT);
    text_format(out, "\\n%s\"%s];\n", names[e->hazard],
                e->hazard == WRITE_AFTER_READ ? ", style=dashed" : "");
}

static void put_graph(text *out, const recording *r, const builder *b)
{
    text_add(out, "// polykern DAG, version 1\n"
                  "digraph polykern {\n"
                  "  node [shape=box, style=\"rounded,filled\", fillcolor=\"#d3e3f8\", "
                  "color=\"#667085\", fontname=Helvetica, fontsize=11];\n"
                  "  edge [color=\"#667085\", fontname=Helvetica, fontsize=9];\n");
    if (r->is_full || b->is_cut_short) {
        text_add(out, "  labelloc=t; fontname=Helvetica; label=\"");
        put_losses(out, r);
        if (b->is_cut_short)
            text_format(out, "\\nEdges past the first %zu were dropped.", b->edges.count);
        text_add(out, "\";\n");
    }
    for (size_t i = 0; i < r->nodes.count; i++)
        put_node(out, r, i);
    for (size_t i = 0; i < b->edges.count; i++)
        put_edge(out, r, &b->edges.items[i]);
    text_add(out, "}\n");
}

void view_dag(recording *r, text *out)
{
    builder b = {.nodes = calloc(r->nodes.count + 1, sizeof *b.nodes)};
    node_use *uses = calloc(r->uses.count + 1, sizeof *uses);
    if (b.nodes && uses) {
        for (size_t i = 0; i < r->uses.count; i++)
            uses[i] = r->uses.items[i];
        build(&b, uses, r->uses.count);
        put_graph(out, r, &b);
    } else {
        out->failed = true;
    }
    free(uses);
    free(b.nodes);
    free(b.edges.items);
    free(b.stack.items);
    for (int writes = 0; writes < 2; writes++) {
        free(b.live[writes].uses.items);
        free(b.live[writes].hulls.items);
    }
}
