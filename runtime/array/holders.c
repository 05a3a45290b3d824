/* holders.c: keeps the graph of stored addresses, and collects it by marking from the arrays that
 * the host still has. Reference counts would leak, since arrays may hold each other's addresses. */
#include "array/holders.h"

#include "array/escape.h"

#include <search.h>
#include <string.h>

/* In bytes. A buffer's weight is its size plus a constant, for the time that it adds to launches
 * and collections. */
enum { BUFFER_WEIGHT = 256 << 10, LEAST_GROWTH = 16 << 20, MOST_CONCURRENT_TASKS = 64 };

/* Most numbers lie outside the range of addresses, and need no look-up. */
enum { WORD = sizeof(uint64_t), LOWEST_ADDRESS = 1 << 16 };

static int compare(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void add_to_graph(buffer *b)
{
    holder_graph *graph = &b->arrays->holders;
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
    holder->version = ++holder->arrays->holders.version;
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
    to->is_table |= from->is_table;
    to->has_hidden_pointees |= from->has_hidden_pointees;
    inheritance self = {to};
    visit_pointees(from, inherit_one, &self);
    if (self.status == PK_OK)
        to->inherited_version = from->version;
    return self.status;
}

static bool is_table(const array_launch_request *request, const array_use *use)
{
    return array_use_suits_addresses(use) || (use->takes_any_type && !request->is_opaque);
}

static pk_status link_pair(const array_launch_request *request, const array_use *output,
                           const array_use *other, bool may_store)
{
    buffer *holder = output->array->buffer, *b = other->array->buffer;
    if (is_table(request, output) || (b->is_table && output->array->type == other->array->type))
        TRY(holders_note_copy(holder, b));
    if (!may_store || !other->escapes || !other->array->element_count)
        return PK_OK;
    TRY(add_pointee(holder, b));
    holder->is_table |= is_table(request, output);
    holder->has_hidden_pointees |= request->hides_addresses;
    /* If the pointee can hold addresses too, a later kernel can reach it through the holder, and
     * copy the holder's other addresses into it. */
    if (!array_use_suits_addresses(other))
        return PK_OK;
    b->is_table = true;
    b->has_hidden_pointees |= request->hides_addresses;
    return add_pointee(b, holder);
}

pk_status holders_note_launch(const array_launch_request *request)
{
    const array_use *uses = request->uses, *end = uses + request->use_count;
    /* If no output has a type for addresses, the kernel may have cast one to fit, so every output
     * counts. That is not assumed of a kernel that follows unknown pointers, because inference then
     * reports a stored address whenever it is in doubt. */
    bool has_suitable = !request->stays_in_arguments;
    for (const array_use *use = uses; use < end; use++)
        has_suitable |= use->writes && array_use_suits_addresses(use);
    for (const array_use *output = uses; output < end; output++) {
        /* Only another output can keep a launch's own table alive, and it gets the same edges. */
        if (output->contents)
            continue;
        bool may_store = !has_suitable || is_table(request, output);
        for (const array_use *other = uses; output->writes && other < end; other++)
            TRY(link_pair(request, output, other, may_store));
    }
    return PK_OK;
}

bool array_context_has_holders(array_context *arrays)
{
    if (sched_is_inherited(arrays->sched))
        return false;
    sched_lock(arrays->sched);
    bool has_holders = arrays->holders.buffers;
    sched_unlock(arrays->sched);
    return has_holders;
}

/* ---- The host ---- */

void holders_note_host_read(buffer *b, byte_range range)
{
    if (!b->pointees)
        return;
    for (size_t at = range.begin / WORD * WORD; at < range.end && at + WORD <= b->size;
         at += WORD) {
        uint64_t word = 0;
        size_t offset = 0;
        memcpy(&word, block_host(b->host) + at, WORD);
        buffer *found = escape_find(b->arrays, word, &offset);
        if (!found)
            continue;
        escape_keep(found);
        /* This is not the last reference, since the buffer is kept. */
        object_release(&found->base);
    }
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

void holders_keep_if_shared(buffer *b)
{
    if (b->shares && b->is_table)
        holders_keep_pointees(b);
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
        bool is_held_by_another = b->is_stored;
        visit_pointees(b, reach_pointee, (void *)&to_visit);
        /* A variable that holds its own address must not keep its module loaded. */
        if (b->is_module_variable)
            b->is_stored = is_held_by_another;
    }
}

void holders_collect(array_context *arrays)
{
    holder_graph *graph = &arrays->holders;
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
    if (graph->weight < graph->weight_after_search)
        graph->weight_after_search = graph->weight;
    for (buffer *b; (b = dropped);) {
        dropped = b->next_in_graph;
        buffer_release_with_lock(b);
    }
}

/* ---- Searching ---- */

static bool is_searched(const buffer *b)
{
    return (b->pointees || b->is_table) && !b->has_hidden_pointees && !b->is_freed && !b->shares &&
           !b->holds;
}

static step_status start_download(buffer *b)
{
    TRY(coherence_ensure_host(b));
    return coherence_fill(b, buffer_whole(b), VALID_HOST, CAUSE_SEARCHED);
}

static step_status await_download(buffer *b)
{
    sched_access all = {&b->host->resource, buffer_whole(b), false};
    return sched_wait_step(b->arrays->sched, all);
}

static step_status for_each_searched(array_context *arrays, step_status (*step)(buffer *))
{
    for (buffer *b = arrays->holders.buffers; b; b = b->next_in_graph) {
        if (!is_searched(b))
            continue;
        object_retain(&b->base);
        step_status status = step(b), released = buffer_release_with_lock(b);
        TRY(status);
        TRY(released);
    }
    return PK_OK;
}

/* An address may move from one holder to another, so all must be seen at the same moment. If other
 * threads keep submitting tasks, this gives up and leaves *is_done false. */
static step_status try_download_all(array_context *arrays, uint64_t start, bool *is_done)
{
    if (arrays->use_count - start > MOST_CONCURRENT_TASKS)
        return PK_OK;
    TRY(for_each_searched(arrays, start_download));
    TRY(for_each_searched(arrays, await_download));
    *is_done = true;
    return PK_OK;
}

static pk_status download_all(array_context *arrays, bool *is_done)
{
    uint64_t start = arrays->use_count;
    TRY(sched_check_open(arrays->sched));
    TRY_WITH_RETRY(arrays->sched, try_download_all(arrays, start, is_done));
    return PK_OK;
}

static pk_status add_pointees_in(buffer *b, byte_range range)
{
    const char *bytes = block_host(b->host);
    for (size_t at = range.begin / WORD * WORD; at < range.end && at + WORD <= b->size;
         at += WORD) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, WORD);
        buffer *found = word >> ADDRESS_BITS || word < LOWEST_ADDRESS
                            ? NULL
                            : escape_find_near(b->arrays, word);
        if (found && found->is_in_graph)
            TRY(add_pointee(b, found));
    }
    return PK_OK;
}

/* Replaces the buffer's pointees with those in its contents. If memory runs out, the old ones
 * stay. */
static void search(buffer *b)
{
    void *old = b->pointees;
    b->pointees = NULL;
    pk_status status = PK_OK;
    for (byte_range same = {0}; same.end < b->size && status == PK_OK;) {
        if (validity_at(&b->validity, same.end, &same) & VALID_HOST)
            status = add_pointees_in(b, same);
    }
    tdestroy(status == PK_OK ? old : b->pointees, keep_node);
    b->pointees = status == PK_OK ? b->pointees : old;
    b->inherited_version = 0;
}

/* Restores the edge from a table back to its holder, which link_pair() explains. */
static void link_back(buffer *pointee, void *holder)
{
    if (pointee->is_table && add_pointee(pointee, holder) != PK_OK)
        holders_keep_pointees(holder);
}

pk_status holders_collect_fully(array_context *arrays)
{
    holder_graph *graph = &arrays->holders;
    holders_collect(arrays);
    bool is_done = false;
    pk_status status = download_all(arrays, &is_done);
    if (is_done) {
        for (buffer *b = graph->buffers; b; b = b->next_in_graph) {
            buffer_end_run(b);
            if (is_searched(b))
                search(b);
        }
        mark(graph);
        for (buffer *b = graph->buffers; b; b = b->next_in_graph) {
            if (b->is_reached)
                visit_pointees(b, link_back, b);
        }
        holders_collect(arrays);
    }
    graph->weight_after_search = graph->weight;
    return status == PK_ERR_MEMORY ? PK_OK : status;
}

pk_status holders_collect_if_due(array_context *arrays)
{
    const holder_graph *graph = &arrays->holders;
    if (graph->weight > 2 * graph->weight_after_collection + LEAST_GROWTH)
        holders_collect(arrays);
    return graph->weight_after_collection > 2 * graph->weight_after_search + LEAST_GROWTH
               ? holders_collect_fully(arrays)
               : PK_OK;
}
