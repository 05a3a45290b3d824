/* unstored.c: results that the program may still read, and that exist only as their expressions.
 *
 * Such a result's buffer owns its node. The node's inputs are on their buffers' lists of readers,
 * so that a write finds them first. Invariant: the nodes that an unstored result is computed from
 * came from one batch, and so fit in one again. */
#include "core/linked_list.h"
#include "ops/fusion/state.h"

#include <string.h>

static void link_reader(operand *input)
{
    LINKED_LIST_ADD(&input->pending->readers, input);
    input->pending->reader_count++;
}

static void unlink_reader(operand *input)
{
    LINKED_LIST_REMOVE(input);
    input->pending->reader_count--;
}

void unstored_keep(window *w, op_node *n)
{
    for (operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
        input->owner = n;
        if (input->pending)
            link_reader(input);
    }
    n->target.owner = n;
    LINKED_LIST_ADD(w->unstored_end, &n->target);
    w->unstored_end = &n->target.next;
    n->is_unstored = true;
    n->kept_bytes = 0;
    n->target.pending->site = n->site;
    w->unstored_count++;
    node_uncount_uses(n);
}

static void unlink_node(window *w, op_node *n)
{
    for (operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
        if (!input->pending)
            continue;
        unlink_reader(input);
        pending_end_use(input->array.buffer);
    }
    if (!n->target.next)
        w->unstored_end = n->target.link;
    LINKED_LIST_REMOVE(&n->target);
    w->unstored_count--;
}

void unstored_discard(void *user, op_node *n)
{
    window *w = user;
    unlink_node(w, n);
    n->target.pending->producer = NULL;
    node_free(&w->spare_nodes, n);
}

/* ---- Computing ---- */

/* Adds the node after those that it is computed from. A batch bounds how deep that goes.
 * NOLINTNEXTLINE(misc-no-recursion) */
static void revive(window *w, op_node *n, batch *b)
{
    for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
        op_node *source = input->pending ? input->pending->producer : NULL;
        if (source && source->is_unstored) {
            object_retain(operand_buffer(&source->target));
            revive(w, source, b);
        }
    }
    n->is_unstored = false;
    n->target.pending->site = 0;
    node_count_uses(n);
    unlink_node(w, n);
    b->nodes[b->count++] = n;
}

pk_status unstored_compute(window *w, op_node *n)
{
    /* Nobody will read a result that was freed, or whose last reference is being dropped. */
    if (n->target.pending->is_disowned && !pending_has_reads(n->target.pending) &&
        !n->target.pending->writes) {
        unstored_discard(w, n);
        return PK_OK;
    }
    if (!object_retain_if_alive(operand_buffer(&n->target)))
        return PK_OK;
    batch b;
    b.count = 0;
    revive(w, n, &b);
    n->target.pending->waiters++;
    batch_analyse(w, &b);
    n->target.pending->waiters--;
    pk_status status = batch_execute(w, &b);
    buffer *targets[BATCH_SIZE];
    size_t count = 0;
    for (size_t i = 0; status != PK_OK && i < b.count; i++) {
        if (!b.nodes[i])
            continue;
        unstored_keep(w, b.nodes[i]);
        targets[count++] = b.nodes[i]->target.array.buffer;
    }
    while (count)
        pending_release(targets[--count]);
    return status;
}

/* Gives the oldest result that is smaller than what only it keeps alive, or NULL. A node comes
 * after those that it is computed from, so their counts are ready. */
static op_node *find_wasteful(window *w)
{
    for (const operand *target = w->unstored; target; target = target->next) {
        op_node *n = target->owner;
        n->kept_bytes = 0;
        for (size_t i = 0; i < n->input_count; i++)
            n->kept_bytes += operand_orphaned_bytes(&n->inputs[i]);
        bool is_inner = target->pending->readers && operand_is_orphan(target);
        if (n->kept_bytes > node_result_bytes(n) && !is_inner &&
            atomic_load(&operand_buffer(target)->references))
            return n;
    }
    return NULL;
}

pk_status unstored_free_inputs(window *w)
{
    pk_status status = PK_OK;
    for (op_node *n; status == PK_OK && (n = find_wasteful(w));)
        status = unstored_compute(w, n);
    return status == PK_ERR_MEMORY ? PK_OK : status; /* Nobody has asked for that result yet. */
}

/* ---- Before a write ---- */

static bool is_exposed(const operand *input, byte_range written)
{
    return range_overlaps(input->array.range, written) &&
           atomic_load(&operand_buffer(&input->owner->target)->references);
}

void unstored_measure(const pending_state *p, byte_range written, exposure *out)
{
    for (const operand *input = p->readers; input; input = input->next) {
        if (!is_exposed(input, written))
            continue;
        out->hull =
            out->result_bytes ? range_hull(out->hull, input->array.range) : input->array.range;
        out->result_bytes += 2 * node_result_bytes(input->owner);
    }
}

pk_status unstored_compute_readers(window *w, pending_state *p, byte_range written)
{
    for (const operand *input = p->readers; input;) {
        if (!is_exposed(input, written)) {
            input = input->next;
            continue;
        }
        TRY(unstored_compute(w, input->owner));
        input = p->readers;
    }
    return PK_OK;
}

/* The copy is an array of bytes. May unlock. */
static pk_status copy_bytes(window *w, buffer *from, byte_range range, pk_value *out)
{
    int64_t size = (int64_t)range_size(range);
    sched_unlock(w->sched);
    pk_status status = array_new(w->ops->arrays, PK_TYPE_UINT8, &size, 1, PK_ORDER_C, out);
    sched_lock(w->sched);
    TRY(status);
    array source = *value_array(*out);
    source.buffer = from;
    source.offset = range.begin;
    source.range = range;
    expression e;
    e.count = 0;
    expression_add(&e, OP_cast, &(uint8_t){expression_input(&e, 0)}, PK_TYPE_UINT8);
    pk_value input = value_of(PK_ARRAY, &source);
    node_request request = {"copy", &e, &input, 1, &(extents){1, {size}}, 0, value_array(*out)};
    op_node *n = NULL;
    TRY(expression_resolve(&e, &input));
    TRY(node_new(&w->spare_nodes, &request, &n));
    return node_run_now(w, n, true);
}

/* Whoever is about to write the old buffer keeps it alive. */
static void move_input(operand *input, buffer *copy, size_t start)
{
    object_release_unless_last(operand_buffer(input));
    input->array.buffer = copy;
    input->array.offset -= start;
    input->array.range = range_at(input->array.range.begin - start, range_size(input->array.range));
    input->pending = pending_of(copy);
    object_retain(operand_buffer(input));
}

static void move_inputs(pending_state *old, byte_range range, buffer *copy, op_node **nodes,
                        size_t count)
{
    for (operand *input = old->readers, *next; input; input = next) {
        next = input->next;
        if (!range_covers(range, input->array.range))
            continue;
        unlink_reader(input);
        move_input(input, copy, range.begin);
        link_reader(input);
    }
    for (op_node **n = nodes; n < nodes + count; n++) {
        for (operand *input = (*n)->inputs; input < (*n)->inputs + (*n)->input_count; input++) {
            if (input->pending != old || !range_covers(range, input->array.range))
                continue;
            old->reads--;
            move_input(input, copy, range.begin);
            input->pending->reads++;
        }
    }
}

pk_status unstored_snapshot(window *w, buffer *b, byte_range range, op_node **nodes, size_t count)
{
    pending_state *old = pending_of(b);
    pk_value copy = pk_nil();
    range.begin -= range.begin % BACKEND_ALIGNMENT; /* So every view keeps its alignment. */
    old->reads++;                                   /* It must not be freed meanwhile. */
    pk_status status = copy_bytes(w, b, range, &copy);
    if (status == PK_OK)
        move_inputs(old, range, value_array(copy)->buffer, nodes, count);
    old->reads--;
    pending_end_use(b);
    sched_unlock(w->sched);
    pk_release(copy);
    sched_lock(w->sched);
    return status;
}
