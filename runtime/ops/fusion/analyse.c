/* analyse.c: decides which results of a batch are stored.
 *
 * The rest are computed inside the kernels that read them, and so later than their place in the
 * program. Invariant: no write to what such a node reads lies between it and a reader of it. */
#include "ops/fusion/state.h"
#include "ops/nn/linear.h"

enum {
    /* Smaller results cost less to store than to keep as expressions. */
    MIN_UNSTORED_BYTES = 256 << 10,
    MAX_UNSTORED = 4096,
    /* The most nodes that are computed again, for each element of a broadcast or by a later
     * kernel. */
    MAX_BROADCAST_MEMBERS = 4,
    MAX_REPEATED_MEMBERS = 8
};

/* ---- Sources ---- */

/* Matches the dimensions of the source's result with those of the reader. False unless the input is
 * the whole result, with its dimensions only reordered or broadcast. */
static bool map_dimensions(const op_node *reader, operand *input, const op_node *source)
{
    const array *view = &input->array, *whole = &source->target.array;
    if (node_root(reader)->op == OP_displaced || view->offset || view->type != whole->type ||
        view->element_count != whole->element_count)
        return false;
    for (size_t d = 0; d < source->rank; d++) {
        int64_t size = source->sizes[d];
        input->dimensions[d] = size == 1 ? NO_DIMENSION : SHORT_DIMENSION;
        if (size == 1 || source->axes >> d & 1)
            continue;
        int64_t stride = node_target_stride(source, d) * (int64_t)whole->element_size;
        size_t own = view->rank;
        while (own && (view->shape[own - 1] != size || view->strides[own - 1] != stride))
            own--;
        if (!own)
            return false;
        input->dimensions[d] = (uint8_t)(own - 1 + reader->rank - view->rank);
    }
    return true;
}

/* Of the operations that take rows, a product can compute its input if that is a norm. */
static bool may_compute(const op_node *reader, operand *input, const op_node *source)
{
    if (source->terms->op != OP_rms_norm)
        return !operation_takes_rows(reader->terms->op) && map_dimensions(reader, input, source);
    const array *whole = &source->target.array;
    return reader->terms->op == OP_linear && input == &reader->inputs[LINEAR_INPUT] &&
           input->array.type == whole->type && view_is_same(&input->array, whole);
}

/* Counts in `uses` the references that the batch has to each result. */
static void link_sources(batch *b, uint32_t *uses)
{
    b->writers = b->roots = b->guessed = 0;
    for (size_t i = 0; i < b->count; i++) {
        op_node *n = b->nodes[i];
        n->index = (uint8_t)i;
        n->is_stored = false;
        b->readers[i] = 0;
        uses[i] = 1;
        for (operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
            if (!(input->source = input->pending ? input->pending->producer : NULL))
                continue;
            b->readers[input->source->index] |= set_of(i);
            uses[input->source->index]++;
        }
        if (n->is_new)
            continue;
        b->writers |= set_of(i);
        if (n->target.pending->producer)
            b->roots |= set_of(n->target.pending->producer->index);
    }
    b->roots |= b->writers;
}

/* ---- What the program needs ---- */

static bool may_leave_unstored(const window *w, const batch *b)
{
    for (size_t i = 0; w->unstored_count + b->count <= MAX_UNSTORED && i < b->count; i++) {
        if (node_result_bytes(b->nodes[i]) >= MIN_UNSTORED_BYTES)
            return true;
    }
    return false;
}

/* A result that no node reads is stored even if the program has dropped it: only a warm-up or a
 * timing does that, and both want the work done. Under a tracing collector every temporary is still
 * held. So a held result that a node reads counts as one, unless the last rounds showed otherwise.
 */
static void find_roots(const window *w, batch *b, const uint32_t *uses)
{
    bool may_leave = may_leave_unstored(w, b);
    b->held = 0;
    for (size_t i = 0; i < b->count; i++) {
        const op_node *n = b->nodes[i];
        const pending_state *result = n->target.pending;
        if (b->roots & set_of(i))
            continue;
        size_t references = atomic_load(&operand_buffer(&n->target)->references);
        bool is_held = references > uses[i] && (!result->is_disowned || result->readers);
        b->held |= is_held ? set_of(i) : 0;
        if (!b->readers[i] || result->reads + result->writes > uses[i] || result->waiters ||
            (is_held && !may_leave) || (node_reduces(n) && !n->is_short))
            b->roots |= set_of(i);
        else if (is_held && site_find(w, n->site).credit)
            b->guessed |= set_of(i);
    }
    b->roots |= b->guessed;
}

/* ---- What a kernel can compute in place ---- */

static bool has_only(const batch *b, node_set members, bool (*is_allowed)(operation))
{
    while (members) {
        const op_node *n = b->nodes[set_take_first(&members)];
        for (size_t i = 0; i < n->term_count; i++) {
            if (!is_allowed(n->terms[i].op))
                return false;
        }
    }
    return true;
}

static bool is_elementwise(operation op)
{
    return !operation_reduces(op) && !operation_is_random(op) && op != OP_linear;
}

/* A broadcast computes each element many times. That is cheap only if a thread computes it once for
 * all its elements: if there is just one, or if it is repeated along the last dimension. */
static bool may_broadcast(const batch *b, const op_node *reader, const operand *input)
{
    node_set members = b->members[input->source->index];
    if (input->source->count == 1)
        return __builtin_popcountll(members) <= MAX_REPEATED_MEMBERS &&
               has_only(b, members, is_elementwise);
    return !node_input_stride(reader, &input->array, reader->rank - 1) &&
           __builtin_popcountll(members) <= MAX_BROADCAST_MEMBERS &&
           has_only(b, members, operation_is_cheap);
}

static node_set find_overwrites(const batch *b, size_t reader, const operand *input)
{
    node_set found = 0;
    for (node_set later = b->writers & ~(2 * set_of(reader) - 1); later;) {
        size_t writer = set_take_first(&later);
        found |= operand_overlaps(input, &b->nodes[writer]->target) ? set_of(writer) : 0;
    }
    return found;
}

static void find_members(batch *b, size_t i)
{
    op_node *n = b->nodes[i];
    b->members[i] = set_of(i);
    b->overwrites[i] = 0;
    for (operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
        if (input->pending && b->writers)
            b->overwrites[i] |= find_overwrites(b, i, input);
        const op_node *source = input->source;
        if (!source || b->roots & set_of(source->index))
            continue;
        size_t from = source->index;
        if (b->overwrites[from] & (set_of(i) - 1) || !may_compute(n, input, source) ||
            (n->count > input->array.element_count && n->terms->op != OP_linear &&
             !may_broadcast(b, n, input))) {
            b->roots |= set_of(from);
            continue;
        }
        b->members[i] |= b->members[from];
        b->overwrites[i] |= b->overwrites[from];
    }
}

void batch_store(batch *b, node_set nodes, node_set among)
{
    b->roots |= nodes;
    while (nodes)
        b->nodes[set_take_first(&nodes)]->is_stored = true;
    while (among) {
        size_t i = set_take_first(&among);
        op_node *n = b->nodes[i];
        b->members[i] = set_of(i);
        for (operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
            if (input->source && input->source->is_stored)
                input->source = NULL;
            else if (input->source)
                b->members[i] |= b->members[input->source->index];
        }
    }
}

void batch_analyse(const window *w, batch *b)
{
    uint32_t uses[BATCH_SIZE];
    link_sources(b, uses);
    find_roots(w, b, uses);
    for (size_t i = 0; i < b->count; i++)
        find_members(b, i);
    batch_store(b, b->roots, batch_all(b));
}

/* Storing a result costs a write and a read. Computing it again costs a read of its inputs. */
bool batch_is_cheap_to_repeat(const batch *b, size_t index)
{
    node_set members = b->members[index];
    if (__builtin_popcountll(members) > MAX_REPEATED_MEMBERS ||
        !has_only(b, members, is_elementwise))
        return false;
    const operand *last = NULL;
    size_t bytes = 0;
    while (members) {
        const op_node *n = b->nodes[set_take_first(&members)];
        for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
            if (!input->pending || input->source)
                continue;
            /* The views of a stencil read nearly the same bytes. */
            if (!last || !operand_overlaps(input, last))
                bytes += input->array.element_count * input->array.element_size;
            last = input;
        }
    }
    return bytes <= 2 * node_result_bytes(b->nodes[index]);
}
