/* plan.c: turns shapes and strides into a kernel's dimensions, packs and blocks. */
#include "ops/codegen/plan.h"

#include "array/view.h"

#include <inttypes.h>
#include <string.h>

enum {
    PACK_BYTES = 16,
    BLOCK_BITS = 8,
    LINE_BITS = 3, /* 8 packs are a line of the cache */
    /* A reduction takes its packs in rounds of this many, as reduce.cuh does. */
    PACKS_PER_ROUND = 4,
    MIN_ROUNDS = 4, /* for each thread, before a reduction is split */
    /* Enough blocks to fill a GPU; and for a long reduction enough that the last wave is short. */
    FULL_BLOCKS = 1024,
    MAX_ROW_BLOCKS = 8192,
    MAX_COLUMN_BLOCKS = 2048,
    /* Limits on unrolling: registers that hold loaded elements, and steps of code. */
    MAX_LOADED = 64,
    MAX_UNROLLED_WORK = 512
};

static uint64_t divide_up(uint64_t count, uint64_t size)
{
    return (count + size - 1) / size;
}

/* The base-2 logarithm of the fewest threads, up to a block, that cover `count` elements. */
static uint32_t bits_to_cover(uint64_t count)
{
    uint32_t bits = 0;
    while (bits < BLOCK_BITS && UINT64_C(1) << bits < count)
        bits++;
    return bits;
}

/* The sort key of a stride. A stride of 0 wraps to the largest key, and so goes outermost. */
static uint64_t distance(int64_t stride)
{
    return (uint64_t)imaxabs(stride) - 1;
}

/* Puts the longest strides first, and keeps the order of equals. */
static void sort_dimensions(uint8_t *dimensions, size_t count, const int64_t *strides)
{
    for (size_t i = 1; i < count; i++) {
        uint8_t moved = dimensions[i];
        size_t at = i;
        for (; at > 0 && distance(strides[dimensions[at - 1]]) < distance(strides[moved]); at--)
            dimensions[at] = dimensions[at - 1];
        dimensions[at] = moved;
    }
}

/* ---- The order of a reduction ---- */

/* A node that reduces only numbers has no such input, and no dimensions either. */
static const array *largest_input(const op_node *n, size_t *element_size)
{
    const array *largest = NULL;
    *element_size = 1;
    for (const operand *input = n->inputs; input < n->inputs + n->input_count; input++) {
        if (!input->pending)
            continue;
        if (!largest || input->array.element_count > largest->element_count)
            largest = &input->array;
        if (input->array.element_size > *element_size)
            *element_size = input->array.element_size;
    }
    return largest;
}

/* Few rows take many threads each, to end soon. Many rows take few, so that little time goes to
 * merging them, but still enough to read whole lines of the cache. */
static uint32_t lanes_of_row(const reduction_order *o)
{
    uint64_t packs = divide_up(o->reduced, o->width);
    uint32_t bits = bits_to_cover(packs);
    uint32_t least = bits_to_cover(divide_up(packs, (uint64_t)2 * PACKS_PER_ROUND));
    while (bits > least && bits > LINE_BITS && o->kept << bits > (uint64_t)FULL_BLOCKS * FORM_BLOCK)
        bits--;
    return bits;
}

/* `adjacent` results have their elements side by side. */
static void spread(reduction_order *o, uint64_t adjacent)
{
    uint64_t rounds = divide_up(o->reduced, (uint64_t)o->width * PACKS_PER_ROUND);
    o->lane_bits = o->by_rows ? lanes_of_row(o) : BLOCK_BITS - bits_to_cover(adjacent);
    if (!o->by_rows && o->lane_bits > bits_to_cover(rounds))
        o->lane_bits = bits_to_cover(rounds);
    o->parts = 1;
    if (o->reduced <= SHORT_AXIS)
        o->lane_bits = 0; /* A fused kernel can then take the same order with a plain loop. */
    uint64_t blocks = divide_up(o->kept, FORM_BLOCK >> o->lane_bits), each = rounds >> o->lane_bits;
    if (each <= MIN_ROUNDS || !blocks || blocks >= FULL_BLOCKS)
        return;
    uint64_t fills = FULL_BLOCKS / blocks < each ? FULL_BLOCKS / blocks : each;
    uint64_t allowed = (o->by_rows ? MAX_ROW_BLOCKS : MAX_COLUMN_BLOCKS) / blocks;
    uint64_t useful = each / MIN_ROUNDS < allowed ? each / MIN_ROUNDS : allowed;
    o->parts = (uint32_t)(useful > fills ? useful : fills);
}

void plan_reduction(const op_node *n, const uint8_t *axes, size_t rank, reduction_order *out)
{
    size_t element_size, count = 0;
    const array *lead = largest_input(n, &element_size);
    int64_t sizes[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    out->kept = out->reduced = 1;
    for (unsigned is_reduced = 0; is_reduced < 2; is_reduced++) {
        out->kept_rank = (uint8_t)count;
        for (size_t d = 0; d < n->rank; d++) {
            if (axes[d] == NO_DIMENSION || (n->axes >> d & 1) != is_reduced)
                continue;
            out->dimensions[count++] = axes[d] - FORM_MAX_LOOPS;
            sizes[axes[d] - FORM_MAX_LOOPS] = n->sizes[d];
            strides[axes[d] - FORM_MAX_LOOPS] = lead ? node_input_stride(n, lead, d) : 0;
            *(is_reduced ? &out->reduced : &out->kept) *= (uint64_t)n->sizes[d];
        }
    }
    size_t kept = out->kept_rank;
    sort_dimensions(out->dimensions, kept, strides);
    /* A position counts elements in C order. */
    if (operations[node_root(n)->op].rule != RULE_POSITION)
        sort_dimensions(out->dimensions + kept, count - kept, strides);
    /* Adjacent threads read adjacent elements, so that their loads coalesce. */
    out->by_rows = !kept || (kept < rank && distance(strides[out->dimensions[count - 1]]) <=
                                                distance(strides[out->dimensions[kept - 1]]));
    out->width = out->by_rows ? (uint8_t)(PACK_BYTES / element_size) : 1;
    uint64_t adjacent = 1;
    for (size_t i = kept; kept < rank && i--;) {
        uint8_t d = out->dimensions[i];
        if (distance(strides[d]) < distance(strides[out->dimensions[count - 1]]))
            adjacent *= (uint64_t)sizes[d];
    }
    spread(out, adjacent);
}

bool plan_same_order(const reduction_order *a, const reduction_order *b, size_t rank)
{
    return a->kept_rank == b->kept_rank && a->width == b->width && a->by_rows == b->by_rows &&
           a->lane_bits == b->lane_bits && memcmp(a->dimensions, b->dimensions, rank) == 0;
}

/* ---- Dimensions ---- */

static int64_t stride_of(const draft *d, const plan *p, size_t slot, size_t dimension)
{
    return p->axes[dimension] == NO_DIMENSION ? 0 : d->strides[slot][p->axes[dimension]];
}

/* Adds these dimensions of the space, or one of size 1 if they have no elements to tell apart. */
static void add_group(draft *d, plan *p, const uint8_t *dimensions, size_t count, uint64_t elements)
{
    size_t start = d->form.rank, end = start;
    for (size_t i = 0; elements && i < count; i++) {
        int64_t size = d->sizes[dimensions[i]];
        uint8_t axis = FORM_MAX_LOOPS + dimensions[i];
        bool merges = end > start;
        for (size_t slot = 0; merges && slot < d->counts.slot_count; slot++)
            merges = d->strides[slot][p->axes[end - 1]] == d->strides[slot][axis] * size;
        if (!merges)
            p->shape[end++] = 1;
        p->shape[end - 1] *= size;
        p->axes[end - 1] = axis;
    }
    if (end == start) {
        p->shape[end] = 1;
        p->axes[end++] = NO_DIMENSION;
    }
    d->form.rank = (uint8_t)end;
}

static void add_dimensions(draft *d, plan *p)
{
    d->form.rank = 0;
    if (d->counts.reduction_count) {
        const reduction_order *o = &d->order;
        add_group(d, p, o->dimensions, o->kept_rank, p->kept = o->kept);
        d->form.kept_rank = d->form.rank;
        add_group(d, p, o->dimensions + o->kept_rank, d->rank - o->kept_rank,
                  p->reduced = o->reduced);
        return;
    }
    uint8_t dimensions[ARRAY_MAX_RANK];
    size_t lead = 0;
    while (!d->uses[lead].is_written)
        lead++;
    for (size_t i = 0; i < d->rank; i++)
        dimensions[i] = (uint8_t)i;
    if (!draft_is_linear(d))
        sort_dimensions(dimensions, d->rank, d->strides[lead] + FORM_MAX_LOOPS);
    add_group(d, p, dimensions, d->rank, p->kept = d->count);
    p->reduced = 1;
    d->form.kept_rank = d->form.rank;
}

/* ---- Packs ---- */

/* Whether every step, but those along `axis`, keeps the slot at a multiple of `width` elements. */
static bool is_aligned(const draft *d, const plan *p, size_t slot, size_t width, uint8_t axis)
{
    int64_t steps = 0;
    for (size_t dimension = 0; dimension < d->form.rank; dimension++)
        steps |= p->axes[dimension] == axis ? 0 : stride_of(d, p, slot, dimension);
    for (size_t loop = 0; loop < FORM_MAX_LOOPS; loop++)
        steps |= loop == axis ? 0 : d->strides[slot][loop];
    const array *a = d->arrays[slot];
    size_t bytes = a ? width * a->element_size : 1;
    return (steps & (int64_t)(width - 1)) == 0 &&
           (!a || view_is_aligned(a, bytes < PACK_BYTES ? bytes : PACK_BYTES));
}

static slot_reach reach_of(const draft *d, const plan *p, size_t slot, size_t width)
{
    size_t last = d->form.rank - 1U;
    int64_t stride = stride_of(d, p, slot, last), any = 0;
    /* A kernel of one operation is compiled while the program waits, so it has fewer forms. */
    if ((d->is_alone && width == 1) || draft_is_linear(d))
        return REACH_STRIDED;
    for (size_t dimension = 0; dimension <= last; dimension++)
        any |= stride_of(d, p, slot, dimension);
    if (!any && !d->is_alone && p->shape[last] != 1)
        return REACH_SINGLE;
    if (d->form.is_ragged || d->uses[slot].is_reduced)
        return REACH_STRIDED;
    if (!stride && p->shape[last] != 1)
        return REACH_REPEATED;
    return (stride == 1 || !stride) && is_aligned(d, p, slot, width, p->axes[last]) ? REACH_PACKED
                                                                                    : REACH_STRIDED;
}

/* The last pack may be partial only if its group has one dimension. */
static bool is_ragged(const draft *d, const plan *p, size_t width)
{
    size_t last = d->form.rank - 1U, group_start = form_reduces(&d->form) ? d->form.kept_rank : 0;
    return last != group_start && p->shape[last] & (int64_t)(width - 1);
}

/* Packs pay only if the results can be stored whole. */
static size_t width_of_map(const draft *d, const plan *p)
{
    size_t last = d->form.rank - 1U, largest = 1;
    for (size_t slot = 0; slot < d->counts.slot_count; slot++) {
        const array *a = d->arrays[slot];
        if (a && a->element_size > largest && (stride_of(d, p, slot, last) || p->shape[last] == 1))
            largest = a->element_size;
    }
    size_t width = PACK_BYTES / largest;
    if (d->counts.has_loops || draft_is_linear(d) || is_ragged(d, p, width))
        return 1;
    for (size_t slot = 0; slot < d->counts.slot_count; slot++) {
        if ((d->is_alone || d->uses[slot].is_written) &&
            reach_of(d, p, slot, width) == REACH_STRIDED)
            return 1;
    }
    return width;
}

static void describe_loops(const draft *d, const plan *p, size_t slot, slot_form *out)
{
    const array *a = d->arrays[slot];
    for (size_t loop = 0; loop < FORM_MAX_LOOPS; loop++) {
        out->loops |= (uint8_t)((d->strides[slot][loop] != 0) << loop);
        if (a && d->strides[slot][loop] == 1 &&
            is_aligned(d, p, slot, PACK_BYTES / a->element_size, (uint8_t)loop))
            out->packed_loop = (uint8_t)(1U << loop);
    }
}

/* Gives the registers that one element of every slot takes. */
static size_t describe_slots(draft *d, const plan *p)
{
    kernel_form *form = &d->form;
    size_t registers = 0;
    memset(form->slots, 0, sizeof form->slots);
    form->is_wide = (d->count | p->kept | p->reduced) >> 31 != 0;
    for (size_t slot = 0; slot < d->counts.slot_count; slot++) {
        const array *a = d->arrays[slot];
        slot_form *own = &form->slots[slot];
        own->type = a ? (uint8_t)a->type : NO_TYPE;
        own->reach = (uint8_t)reach_of(d, p, slot, form->width);
        if (d->counts.has_loops)
            describe_loops(d, p, slot, own);
        form->is_wide |= a ? range_size(a->range) >> 31 >= a->element_size
                           : d->counts.has_loops && d->count >> 23;
        if (a && d->uses[slot].is_loaded && own->reach != REACH_SINGLE)
            registers += divide_up(a->element_size, 4);
    }
    return registers;
}

static uint8_t choose_unroll(const draft *d, size_t registers)
{
    const kernel_form *form = &d->form;
    size_t unroll = form->width > 1 && !form_reduces(form) ? 2 : PACKS_PER_ROUND;
    /* A byte takes a register once it is unpacked, but no sooner. */
    size_t loaded = registers * (form->width < 4 || form->is_ragged ? form->width : 4);
    while (unroll > 1 && (unroll * loaded > MAX_LOADED ||
                          unroll * form->width * d->counts.work > MAX_UNROLLED_WORK))
        unroll /= 2;
    return (uint8_t)unroll;
}

void plan_make(draft *d, plan *out)
{
    kernel_form *form = &d->form;
    form->slot_count = d->counts.slot_count;
    form->number_count = d->counts.number_count;
    form->step_count = d->counts.step_count;
    form->linear = d->counts.linear;
    add_dimensions(d, out);
    bool reduces = form_reduces(form);
    form->is_ragged = reduces && is_ragged(d, out, d->order.width);
    form->width = reduces ? d->order.width : (uint8_t)width_of_map(d, out);
    form->unroll = choose_unroll(d, describe_slots(d, out));
    out->lane_bits = reduces ? d->order.lane_bits : 0;
    out->parts = reduces ? d->order.parts : 1;
    out->lanes_are_adjacent = reduces && d->order.by_rows;
    out->blocks = divide_up(out->kept, reduces ? FORM_BLOCK >> out->lane_bits
                                               : FORM_BLOCK * form->width * form->unroll);
}

void plan_merge(plan *p)
{
    p->lane_bits = bits_to_cover(p->parts / MIN_ROUNDS);
    p->lanes_are_adjacent = true;
    p->blocks = divide_up(p->kept, FORM_BLOCK >> p->lane_bits);
}

void plan_write_geometry(const draft *d, const plan *p, void *to)
{
    const uint64_t head[PLAN_HEAD_WORDS] = {p->kept, p->reduced, p->lane_bits,
                                            p->lanes_are_adjacent, p->parts};
    uint64_t *word = mempcpy(to, head, sizeof head);
    size_t rank = d->form.rank;
    for (size_t dimension = 0; dimension < rank; dimension++) {
        uint64_t size = (uint64_t)p->shape[dimension];
        word[dimension] = size;
        word[rank + dimension] = d->form.is_wide ? UINT64_MAX / size : UINT32_MAX / (uint32_t)size;
    }
    word += 2 * rank;
    for (size_t slot = 0; slot < d->counts.slot_count; slot++) {
        for (size_t dimension = 0; dimension < rank; dimension++)
            *word++ = (uint64_t)stride_of(d, p, slot, dimension);
        for (size_t loop = 0; d->counts.has_loops && loop < FORM_MAX_LOOPS; loop++)
            *word++ = (uint64_t)d->strides[slot][loop];
    }
}
