/* holders.c: the graph of stored addresses, and its collection by marking from the arrays that the
 * host still has. Counting references would not do, since arrays may hold each other's addresses.
 */
#include "array/holders.h"

#include "array/escape.h"

#include <search.h>
#include <string.h>

/* In bytes. A buffer weighs its size, and also costs time in launches and collections. */
enum { BUFFER_WEIGHT = 256 << 10, LEAST_GROWTH = 16 << 20 };

static int compare(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void add_to_graph(buffer *b)
{
    holder_graph *graph = &b->store->holders;
    if (b->is_in_graph)
        return;
    b->is_in_graph = true;
    object_retain(&b->base);
    b->next_in_graph = graph->buffers;
    graph->buffers = b;
    graph->weight += b->size + BUFFER_WEIGHT;
}

static pk_status add_pointee(buffer *holder, buffer *pointee)
{
    if (tfind(pointee, &holder->pointees, compare))
        return PK_OK;
    if (!tsearch(pointee, &holder->pointees, compare))
        return error_no_memory();
    holder->version = ++holder->store->holders.version;
    add_to_graph(holder);
    add_to_graph(pointee);
    return PK_OK;
}

typedef struct {
    void (*visit)(buffer *pointee, void *data);
    void *data;
} visitor;

static void visit_node(const void *node, VISIT order, void *data)
{
    const visitor *v = data;
    if (order == postorder || order == leaf)
        v->visit(*(buffer *const *)node, v->data);
}

static void visit_pointees(const buffer *holder, void (*visit)(buffer *, void *), void *data)
{
    twalk_r(holder->pointees, visit_node, &(visitor){visit, data});
}

static void keep_node(void *unused)
{
    (void)unused;
}

static void drop_pointees(buffer *b)
{
    tdestroy(b->pointees, keep_node);
    b->pointees = NULL;
    b->inherited_version = 0;
}

/* ---- Adding to the graph ---- */

typedef struct {
    buffer *holder;
    pk_status status;
} inheritance;

static void inherit_one(buffer *pointee, void *data)
{
    inheritance *self = data;
    if (self->status == PK_OK && !pointee->is_freed)
        self->status = add_pointee(self->holder, pointee);
}

pk_status holders_note_copy(buffer *to, buffer *from)
{
    if (!from->pointees || to == from || to->inherited_version == from->version)
        return PK_OK;
    to->has_inferred_pointees |= from->has_inferred_pointees;
    inheritance self = {to};
    visit_pointees(from, inherit_one, &self);
    if (self.status == PK_OK)
        to->inherited_version = from->version;
    return self.status;
}

static pk_status link_pair(const array_launch_request *request, const array_use *output,
                           const array_use *other, bool may_store)
{
    buffer *holder = output->array->buffer, *b = other->array->buffer;
    if (array_use_suits_addresses(output))
        TRY(holders_note_copy(holder, b));
    if (!may_store || !other->escapes || !other->array->element_count)
        return PK_OK;
    TRY(add_pointee(holder, b));
    holder->has_inferred_pointees |= !request->is_opaque;
    /* Through the holder, a later kernel can put its other pointees' addresses in this one. */
    if (!array_use_suits_addresses(other))
        return PK_OK;
    b->has_inferred_pointees |= !request->is_opaque;
    return add_pointee(b, holder);
}

pk_status holders_note_launch(const array_launch_request *request)
{
    const array_use *uses = request->uses, *end = uses + request->use_count;
    /* If no output suits an address, the kernel may have cast one to fit. But of one that leaves
     * its arguments, inference says that it stores an address whenever it cannot tell. */
    bool has_suitable = !request->stays_in_arguments;
    for (const array_use *use = uses; use < end; use++)
        has_suitable |= use->writes && array_use_suits_addresses(use);
    for (const array_use *output = uses; output < end; output++) {
        bool may_store = !has_suitable || array_use_suits_addresses(output) ||
                         (output->takes_any_type && !request->is_opaque);
        for (const array_use *other = uses; output->writes && other < end; other++)
            TRY(link_pair(request, output, other, may_store));
    }
    return PK_OK;
}

/* ---- The host ---- */

void holders_note_host_read(buffer *b, byte_range range)
{
    enum { WORD = sizeof(uint64_t) };
    if (!b->pointees)
        return;
    for (size_t at = range.begin / WORD * WORD; at < range.end && at + WORD <= b->size;
         at += WORD) {
        uint64_t word = 0;
        size_t offset = 0;
        memcpy(&word, block_host(b->host) + at, WORD);
        buffer *found = escape_find(b->store, word, &offset);
        if (!found)
            continue;
        escape_keep(found);
        object_release(&found->base); /* Keeping it has added a reference, or had before. */
    }
    /* Most such holders are counters, which would otherwise keep every input that they met. */
    if (!b->has_inferred_pointees && range_covers(range, buffer_whole(b)))
        drop_pointees(b);
}

static void keep_one(buffer *pointee, void *unused)
{
    (void)unused;
    escape_keep(pointee);
}

void holders_keep_pointees(buffer *b)
{
    visit_pointees(b, keep_one, NULL);
}

/* ---- Collecting ---- */

static void reach(buffer *b, buffer **to_visit)
{
    if (b->is_reached)
        return;
    b->is_reached = true;
    b->next_to_visit = *to_visit;
    *to_visit = b;
}

static void reach_pointee(buffer *pointee, void *to_visit)
{
    pointee->is_stored = true;
    reach(pointee, to_visit);
}

static void mark(holder_graph *graph)
{
    buffer *to_visit = NULL;
    for (buffer *b = graph->buffers; b; b = b->next_in_graph) {
        b->is_reached = b->is_stored = false;
        if (b->is_freed)
            drop_pointees(b);
        else if (atomic_load(&b->base.references) > 1)
            reach(b, &to_visit);
    }
    for (buffer *b; (b = to_visit);) {
        to_visit = b->next_to_visit;
        visit_pointees(b, reach_pointee, (void *)&to_visit);
    }
}

void holders_collect(array_store *store)
{
    holder_graph *graph = &store->holders;
    buffer *dropped = NULL;
    mark(graph);
    for (buffer **link = &graph->buffers, *b; (b = *link);) {
        if (!b->is_reached)
            drop_pointees(b);
        escape_end_if_unneeded(b);
        if (b->is_stored || b->pointees) {
            link = &b->next_in_graph;
            continue;
        }
        *link = b->next_in_graph;
        b->is_in_graph = false;
        graph->weight -= b->size + BUFFER_WEIGHT;
        if (!object_release_unless_last(&b->base)) {
            b->next_in_graph = dropped;
            dropped = b;
        }
    }
    graph->weight_after_collection = graph->weight;
    for (buffer *b; (b = dropped);) {
        dropped = b->next_in_graph;
        buffer_release_with_lock(b);
    }
}

void holders_collect_if_due(array_store *store)
{
    if (store->holders.weight > 2 * store->holders.weight_after_collection + LEAST_GROWTH)
        holders_collect(store);
}
