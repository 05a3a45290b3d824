/* draft.c: turns nodes into the steps and slots of a kernel.
 *
 * Invariant: within a kernel, bytes that are written are reached through one slot only. So each
 * element is read and written by one thread, in program order. */
#include "ops/codegen/builder.h"
#include "ops/codegen/plan.h"

#include <string.h>

/* Unrolled steps in one pack. Past this, the compile takes seconds. */
enum { MAX_WORK = 2048 };

uint16_t builder_add_step(builder *b, step s)
{
    draft_counts *counts = &b->draft->counts;
    if (counts->step_count == FORM_MAX_STEPS)
        return builder_refuse(b, DRAFT_NEEDS_KERNEL);
    counts->work += s.op == OP_input || s.op == OP_number ? 0 : b->repeats;
    b->draft->form.steps[counts->step_count] = s;
    return counts->step_count++;
}

/* ---- Slots. A node's `axes` give the draft's axis for each dimension, or NO_DIMENSION. ---- */

static bool is_same_slot(const draft *d, size_t slot, const array *a, const int64_t *strides)
{
    const array *own = d->arrays[slot];
    if (a && (own->offset != a->offset || own->type != a->type ||
              own->range.begin != a->range.begin || own->range.end != a->range.end))
        return false;
    for (size_t axis = 0; axis < FORM_MAX_LOOPS + d->rank; axis++) {
        if (d->strides[slot][axis] != strides[axis])
            return false;
    }
    return true;
}

/* `op` is the step that needs the slot. Gives NO_SLOT after a refusal. */
static uint8_t find_slot(builder *b, const array *a, const int64_t *strides, operation op)
{
    draft *d = b->draft;
    const buffer *wanted = a ? a->buffer : NULL;
    size_t count = d->counts.slot_count, found = count;
    bool writes = op == OP_store, is_displaced = op == OP_displaced;
    for (size_t slot = 0; slot < count; slot++) {
        if (d->buffers[slot] != wanted)
            continue;
        b->is_related |= a && slot < b->old_slots;
        const slot_use *use = &d->uses[slot];
        if (use->is_displaced == is_displaced && !(is_displaced && use->is_written) &&
            is_same_slot(d, slot, a, strides))
            found = slot;
        /* The aliasing rule: through another view, another thread would touch the same bytes. */
        else if ((writes || use->is_written) && a && !d->is_alone &&
                 range_overlaps(d->arrays[slot]->range, a->range))
            builder_refuse(b, DRAFT_NEEDS_KERNEL);
    }
    if (found == FORM_MAX_SLOTS)
        builder_refuse(b, DRAFT_NEEDS_KERNEL);
    if (b->verdict != DRAFT_FITS)
        return NO_SLOT;
    if (found == d->counts.slot_count) {
        d->counts.slot_count++;
        d->counts.bytes += a ? range_size(a->range) : 0;
        d->arrays[found] = a;
        d->buffers[found] = wanted;
        d->uses[found] =
            (slot_use){NO_STEP, .is_loaded = is_displaced, .is_displaced = is_displaced};
        for (size_t axis = 0; axis < FORM_MAX_LOOPS + d->rank; axis++)
            d->strides[found][axis] = strides[axis];
    }
    return (uint8_t)found;
}

static void clear_strides(const draft *d, int64_t *strides)
{
    for (size_t axis = 0; axis < FORM_MAX_LOOPS + d->rank; axis++)
        strides[axis] = 0;
}

uint8_t builder_add_whole(builder *b, const array *a, bool writes)
{
    static const int64_t strides[DRAFT_AXES];
    uint8_t slot = find_slot(b, a, strides, OP_displaced);
    if (slot != NO_SLOT && writes)
        b->draft->uses[slot] = (slot_use){NO_STEP, .is_written = true, .is_displaced = true};
    return slot;
}

static uint8_t find_input(builder *b, const op_node *n, const array *a, const uint8_t *axes,
                          operation op)
{
    int64_t strides[DRAFT_AXES];
    clear_strides(b->draft, strides);
    for (size_t dimension = 0; dimension < n->rank; dimension++) {
        if (axes[dimension] != NO_DIMENSION)
            strides[axes[dimension]] = node_input_stride(n, a, dimension);
    }
    return find_slot(b, a, strides, op);
}

static uint16_t add_load(builder *b, const op_node *n, const array *a, const uint8_t *axes)
{
    draft *d = b->draft;
    uint8_t slot = find_input(b, n, a, axes, OP_input);
    if (slot == NO_SLOT)
        return 0;
    slot_use *use = &d->uses[slot];
    if (use->is_reduced && (d->order.parts > 1 || use->phase == d->counts.phase))
        return builder_refuse(b, d->order.parts > 1 ? DRAFT_NEEDS_KERNEL : DRAFT_NEEDS_PHASE);
    if (use->is_reduced || (use->value != NO_STEP && use->phase == d->counts.phase))
        return use->value;
    use->is_loaded |= !use->is_written;
    uint16_t value =
        builder_add_step(b, (step){.op = OP_input, .type = (uint8_t)a->type, .slot = slot});
    if (!d->counts.depth) {
        use->value = value;
        use->phase = d->counts.phase;
    }
    return value;
}

/* An element's position is its offset in an array that has no memory. */
static uint16_t add_index(builder *b, const op_node *n, const term *t, const uint8_t *axes)
{
    int64_t strides[DRAFT_AXES], stride = 1;
    clear_strides(b->draft, strides);
    for (size_t dimension = n->rank; dimension--; stride *= n->sizes[dimension]) {
        if (axes[dimension] != NO_DIMENSION)
            strides[axes[dimension]] = t->args[0] ? t->args[0] == dimension + 1 : stride;
    }
    uint8_t slot = find_slot(b, NULL, strides, OP_index);
    return builder_add_step(b, (step){.op = OP_index, .type = PK_TYPE_INT64, .slot = slot});
}

static uint16_t add_real(builder *b, pk_value number, pk_type type)
{
    draft *d = b->draft;
    if (d->counts.number_count == FORM_MAX_NUMBERS)
        return builder_refuse(b, DRAFT_NEEDS_KERNEL);
    uint64_t *word = &d->numbers[d->counts.number_count];
    *word = number.as.u;
    if (type == PK_TYPE_FLOAT32) {
        float single = number.tag == PK_FLOAT  ? (float)number.as.f
                       : number.tag == PK_UINT ? (float)number.as.u
                                               : (float)number.as.i;
        memcpy(word, &single, sizeof single);
    }
    return builder_add_step(
        b, (step){.op = OP_number, .type = (uint8_t)type, .slot = d->counts.number_count++});
}

/* A GPU is slow to convert a double, so a number that one operation takes as a float arrives as
 * one. A complex number arrives as its two parts. */
static uint16_t add_number(builder *b, const op_node *n, const term *t)
{
    const term *root = node_root(n);
    const operand *input = &n->inputs[t->args[0]];
    bool is_converted = n->term_count == n->input_count + 1 &&
                        element_real_type(root->work) == PK_TYPE_FLOAT32 &&
                        (operations[root->op].rule != RULE_CHOICE || t != n->terms);
    pk_type type = is_converted ? PK_TYPE_FLOAT32 : element_real_type(t->type);
    uint16_t real = add_real(b, input->number, type);
    if (!element_is_complex(t->type))
        return real;
    uint16_t imaginary = add_real(b, pk_float(input->imaginary), type);
    return builder_add_step(
        b,
        (step){
            {real, imaginary}, OP_complex, (uint8_t)element_complex_type(type), NO_TYPE, NO_SLOT});
}

/* ---- Values. A batch bounds how deep nodes nest. NOLINTBEGIN(misc-no-recursion) ---- */

static uint16_t add_value(builder *, const op_node *, uint8_t *axes);

static uint16_t add_input(builder *b, const op_node *n, const term *t, const uint8_t *axes)
{
    const operand *input = &n->inputs[t->args[0]];
    const op_node *source = input->source;
    if (!input->pending)
        return add_number(b, n, t);
    if (b->draft->is_alone || !source)
        return add_load(b, n, &input->array, axes);
    uint8_t inner[FUSED_MAX_RANK] = {0};
    for (size_t dimension = 0; dimension < source->rank; dimension++) {
        uint8_t own = input->dimensions[dimension];
        inner[dimension] = own < FUSED_MAX_RANK ? axes[own] : own;
    }
    return add_value(b, source, inner);
}

/* Gives the step of the last term. */
static uint16_t add_terms(builder *b, const op_node *n, const uint8_t *axes)
{
    uint16_t values[MAX_TERMS], inputs[MAX_INPUTS], last = 0;
    uint64_t has_input = 0;
    if (n->terms->op == OP_linear)
        return builder_add_product(b, n, axes);
    b->draft->counts.members |= UINT64_C(1) << n->index;
    for (size_t i = 0; i < n->term_count && b->verdict == DRAFT_FITS; i++) {
        const term *t = &n->terms[i];
        if (t->op == OP_input) {
            if (!(has_input >> t->args[0] & 1))
                inputs[t->args[0]] = add_input(b, n, t, axes);
            has_input |= UINT64_C(1) << t->args[0];
            values[i] = inputs[t->args[0]];
        } else if (t->op == OP_index) {
            values[i] = add_index(b, n, t, axes);
        } else {
            step s = {.op = t->op, .type = t->type, .work = t->work, .slot = NO_SLOT};
            for (size_t nth = 0; nth < operations[t->op].arity; nth++)
                s.args[nth] = values[t->args[nth]];
            if (t->op == OP_displaced)
                s.slot = find_input(b, n, &n->inputs[0].array, axes, OP_displaced);
            values[i] = builder_add_step(b, s);
        }
        last = values[i];
    }
    return last;
}

static uint16_t add_loop(builder *b, const op_node *n, const uint8_t *outer)
{
    draft_counts *counts = &b->draft->counts;
    if (counts->depth == FORM_MAX_LOOPS)
        return builder_refuse(b, DRAFT_NEEDS_KERNEL);
    uint8_t axes[FUSED_MAX_RANK], length = 1;
    for (size_t dimension = 0; dimension < n->rank; dimension++) {
        bool is_reduced = outer[dimension] == SHORT_DIMENSION;
        axes[dimension] = is_reduced ? counts->depth : outer[dimension];
        length = is_reduced ? (uint8_t)n->sizes[dimension] : length;
    }
    uint16_t loop = builder_add_step(b, (step){.op = OP_loop, .slot = length}),
             memo = counts->memo_count;
    counts->has_loops = true;
    counts->depth++;
    b->repeats *= length;
    uint16_t value = add_terms(b, n, axes);
    b->repeats /= length;
    counts->depth--;
    counts->memo_count = memo; /* Values from inside the loop end with it. */
    if (b->verdict == DRAFT_FITS)
        b->draft->form.steps[loop].args[0] = value;
    return value;
}

/* `axes` has FUSED_MAX_RANK entries, and zeros after the node's. */
static uint16_t add_value(builder *b, const op_node *n, uint8_t *axes)
{
    draft *d = b->draft;
    uint64_t key;
    memcpy(&key, axes, sizeof key);
    if (d->counts.members >> n->index & 1) {
        for (size_t i = d->counts.memo_count; i-- > d->counts.memo_start;) {
            b->is_related |= d->memo[i].node == n && i < b->old_memo;
            if (d->memo[i].node == n && d->memo[i].axes == key)
                return d->memo[i].value;
        }
    }
    uint16_t value = n->is_short ? add_loop(b, n, axes) : add_terms(b, n, axes);
    if (d->counts.memo_count == DRAFT_MEMO)
        return builder_refuse(b, DRAFT_NEEDS_KERNEL);
    d->memo[d->counts.memo_count].node = n;
    d->memo[d->counts.memo_count].axes = key;
    d->memo[d->counts.memo_count++].value = value;
    return value;
}

/* NOLINTEND(misc-no-recursion) */

/* ---- Results ---- */

static uint8_t find_target(builder *b, const op_node *n, const uint8_t *axes)
{
    int64_t strides[DRAFT_AXES];
    clear_strides(b->draft, strides);
    for (size_t dimension = 0; dimension < n->rank; dimension++) {
        if (axes[dimension] < SHORT_DIMENSION)
            strides[axes[dimension]] = node_target_stride(n, dimension);
    }
    return find_slot(b, &n->target.array, strides, OP_store);
}

/* Converts as a store would, so that a later read of the slot can take the value. */
static uint16_t convert(builder *b, uint16_t value, pk_type type)
{
    if (b->verdict != DRAFT_FITS || b->draft->form.steps[value].type == type)
        return value;
    return builder_add_step(b, (step){{value}, OP_cast, (uint8_t)type, NO_TYPE, NO_SLOT});
}

static void add_store(builder *b, const op_node *n, uint8_t *axes)
{
    draft *d = b->draft;
    /* If the merging kernel cannot be queued, the reductions run again and need their inputs. */
    if (!n->is_new && d->counts.reduction_count && d->order.parts > 1)
        builder_refuse(b, DRAFT_NEEDS_KERNEL);
    uint16_t value = d->is_alone ? add_terms(b, n, axes) : add_value(b, n, axes);
    value = convert(b, value, n->target.array.type);
    uint8_t slot = find_target(b, n, axes);
    if (slot != NO_SLOT && d->uses[slot].is_reduced)
        builder_refuse(b, DRAFT_NEEDS_KERNEL);
    if (b->verdict != DRAFT_FITS)
        return;
    builder_add_step(b, (step){{value}, OP_store, (uint8_t)n->target.array.type, .slot = slot});
    d->uses[slot] = (slot_use){value, d->counts.phase, d->uses[slot].is_loaded, true};
}

static void add_reduction(builder *b, const op_node *n, const uint8_t *axes)
{
    draft *d = b->draft;
    reduction_order order;
    plan_reduction(n, axes, d->rank, &order);
    if (d->counts.reduction_count++ == 0)
        d->order = order;
    if (d->counts.reduction_count > FORM_MAX_REDUCTIONS || draft_is_linear(d) ||
        (d->counts.reduction_count > 1 && !plan_same_order(&d->order, &order, d->rank)))
        builder_refuse(b, DRAFT_NEEDS_KERNEL);
    uint16_t value = add_terms(b, n, axes);
    uint8_t slot_count = d->counts.slot_count, slot = find_target(b, n, axes);
    /* One thread writes a result that many may still be reading. */
    if (slot < slot_count && !d->is_alone)
        builder_refuse(b, DRAFT_NEEDS_KERNEL);
    if (b->verdict != DRAFT_FITS)
        return;
    d->form.steps[value].slot = slot;
    d->uses[slot] = (slot_use){value, d->counts.phase, d->uses[slot].is_loaded, true, true};
}

static void add_root(builder *b, const op_node *n, uint8_t *axes)
{
    if (n->terms->op == OP_rms_norm)
        builder_add_norm(b, n, true);
    else if (node_reduces(n) && (!n->is_short || b->draft->is_alone))
        add_reduction(b, n, axes);
    else
        add_store(b, n, axes);
}

/* Lays the node's dimensions on the space, or makes them the space of an empty draft. */
static bool find_axes(draft *d, const op_node *n, bool has_loop, uint8_t *axes)
{
    bool is_first = !d->counts.step_count;
    size_t rank = 0;
    uint64_t count = 1;
    for (size_t dimension = 0; dimension < n->rank; dimension++) {
        int64_t size = n->sizes[dimension];
        if (size == 1 || (has_loop && n->axes >> dimension & 1)) {
            axes[dimension] = size == 1 ? NO_DIMENSION : SHORT_DIMENSION;
            continue;
        }
        if (!is_first && (rank == d->rank || d->sizes[rank] != size))
            return false;
        d->sizes[rank] = size;
        count *= (uint64_t)size;
        axes[dimension] = (uint8_t)(FORM_MAX_LOOPS + rank++);
    }
    if (is_first) {
        d->rank = rank;
        for (size_t slot = 0; slot < d->counts.slot_count; slot++) /* those of a norm */
            clear_strides(d, d->strides[slot]);
        d->count = count;
    }
    return rank == d->rank;
}

static bool is_within_limits(const draft *d)
{
    const draft_counts *c = &d->counts;
    return c->work * (c->reduction_count ? d->order.width : 1U) <= MAX_WORK &&
           c->bytes <= d->max_bytes &&
           plan_words(c->slot_count, c->number_count, d->rank + 1) <= PLAN_MAX_WORDS;
}

static draft_verdict try_to_add(draft *d, const op_node *n, uint8_t *axes, bool may_be_unrelated,
                                bool starts_phase)
{
    draft_counts counts = d->counts;
    slot_use uses[FORM_MAX_SLOTS];
    memcpy(uses, d->uses, counts.slot_count * sizeof *uses);
    builder b = {d,
                 DRAFT_FITS,
                 1,
                 may_be_unrelated || !counts.members,
                 counts.slot_count,
                 counts.memo_count};
    if (starts_phase) {
        builder_add_step(&b, (step){.op = OP_phase});
        d->counts.phase++;
        d->counts.memo_start = counts.memo_count;
    }
    add_root(&b, n, axes);
    /* Only a product can follow a norm. */
    if (d->counts.step_count && d->counts.linear.has_norm && !d->counts.linear.products)
        b.verdict = DRAFT_NEEDS_KERNEL;
    if (b.verdict == DRAFT_FITS && !is_within_limits(d))
        b.verdict = DRAFT_NEEDS_KERNEL;
    if (b.verdict == DRAFT_FITS && !b.is_related)
        b.verdict = DRAFT_IS_UNRELATED;
    if (b.verdict != DRAFT_FITS) {
        d->counts = counts;
        memcpy(d->uses, uses, counts.slot_count * sizeof *uses);
    }
    return b.verdict;
}

void draft_clear(draft *d)
{
    d->counts = (draft_counts){0};
    d->is_alone = false;
}

draft_verdict draft_add(draft *d, const op_node *n, bool may_be_unrelated)
{
    uint8_t axes[FUSED_MAX_RANK] = {0};
    if (!find_axes(d, n, n->is_short, axes))
        return DRAFT_NEEDS_KERNEL;
    draft_verdict first = try_to_add(d, n, axes, may_be_unrelated, false);
    return first == DRAFT_NEEDS_PHASE ? try_to_add(d, n, axes, true, true) : first;
}

bool draft_uses(const draft *d, const buffer *b)
{
    for (size_t slot = 0; slot < d->counts.slot_count; slot++) {
        if (d->buffers[slot] == b)
            return true;
    }
    return false;
}

void draft_alone(draft *d, const op_node *n)
{
    uint8_t axes[ARRAY_MAX_RANK] = {0};
    builder b = {d, DRAFT_FITS, 1};
    draft_clear(d);
    d->is_alone = true;
    find_axes(d, n, false, axes);
    add_root(&b, n, axes);
    assert(b.verdict == DRAFT_FITS);
}
