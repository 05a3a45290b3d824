/* plan.c: turns shapes and strides into a kernel's dimensions, packs and blocks. */
#include "ops/plan.h"

#include "array/view.h"

#include <inttypes.h>

enum {
    PACK_BYTES = 16,
    BLOCK_BITS = 8,
    /* Enough blocks that the last wave is short, and few enough that the merge is quick. */
    MAX_ROW_BLOCKS = 8192,
    MAX_COLUMN_BLOCKS = 2048,
    MIN_ROUNDS = 4 /* of loads for each thread, before a reduction is split */
};

pk_status plan_broadcast(extents *shape, const int64_t *other, size_t rank)
{
    for (size_t back = 1; back <= rank && back <= shape->rank; back++) {
        int64_t ours = shape->sizes[shape->rank - back], theirs = other[rank - back];
        if (ours != theirs && ours != 1 && theirs != 1)
            return view_refuse_shapes("shapes %s and %s do not broadcast together", shape->sizes,
                                      shape->rank, other, rank);
    }
    size_t total = rank > shape->rank ? rank : shape->rank;
    for (size_t back = 1; back <= total; back++) {
        int64_t ours = back <= shape->rank ? shape->sizes[shape->rank - back] : 1;
        shape->sizes[total - back] = ours == 1 && back <= rank ? other[rank - back] : ours;
    }
    shape->rank = total;
    return PK_OK;
}

pk_order plan_order(const pk_value *inputs, size_t count)
{
    pk_order order = PK_ORDER_C;
    for (size_t i = 0; i < count; i++) {
        const array *a = value_array(inputs[i]);
        if (!a || !a->rank)
            continue;
        if (a->order == PK_ORDER_C)
            return PK_ORDER_C;
        order = PK_ORDER_F;
    }
    return order;
}

/* ---- Dimensions ---- */

typedef struct {
    plan *plan;
    const extents *shape;
    uint64_t axes;
    size_t lead; /* the array whose order of dimensions is followed */
} planner;

static int64_t stride_of(const planner *p, size_t number, size_t dimension)
{
    const array *a = p->plan->arrays[number];
    size_t back = p->shape->rank - dimension;
    if (number == 0 && a->rank != p->shape->rank) {
        if (p->axes >> dimension & 1)
            return 0;
        back -= (size_t)__builtin_popcountll(p->axes >> dimension);
    }
    if (back > a->rank || a->shape[a->rank - back] == 1)
        return 0;
    return a->strides[a->rank - back] / (int64_t)a->element_size;
}

/* The sort key of a stride. A stride of 0 wraps to the largest key, and so goes outermost. */
static uint64_t distance(int64_t stride)
{
    return (uint64_t)imaxabs(stride) - 1;
}

static void add_dimension(const planner *p, size_t dimension, size_t group_start)
{
    plan *out = p->plan;
    size_t next = out->class.rank;
    int64_t size = p->shape->sizes[dimension];
    bool merges = next > group_start;
    for (size_t a = 0; a < out->class.array_count; a++) {
        out->strides[a][next] = stride_of(p, a, dimension);
        merges = merges && out->strides[a][next - 1] == out->strides[a][next] * size;
    }
    if (!merges) {
        out->shape[out->class.rank++] = size;
        return;
    }
    out->shape[next - 1] *= size;
    for (size_t a = 0; a < out->class.array_count; a++)
        out->strides[a][next - 1] = out->strides[a][next];
}

/* Adds the dimensions in `chosen`, or one of size 1 if there is none. Gives their element count. */
static uint64_t add_group(const planner *p, uint64_t chosen, bool sorts)
{
    size_t order[ARRAY_MAX_RANK], count = 0;
    uint64_t elements = 1;
    for (size_t d = 0; d < p->shape->rank; d++) {
        if (!(chosen >> d & 1) || p->shape->sizes[d] == 1)
            continue;
        elements *= (uint64_t)p->shape->sizes[d];
        size_t at = count++;
        for (; sorts && at > 0 &&
               distance(stride_of(p, p->lead, order[at - 1])) < distance(stride_of(p, p->lead, d));
             at--)
            order[at] = order[at - 1];
        order[at] = d;
    }
    plan *out = p->plan;
    size_t start = out->class.rank;
    for (size_t i = 0; elements && i < count; i++)
        add_dimension(p, order[i], start);
    if (out->class.rank == start) {
        out->shape[out->class.rank++] = 1;
        for (size_t a = 0; a < out->class.array_count; a++)
            out->strides[a][start] = 0;
    }
    return elements;
}

/* ---- Packs ---- */

static bool is_packed(const plan *p, size_t number, size_t width)
{
    size_t last = p->class.rank - 1U;
    for (size_t d = 0; d < last; d++) {
        if (p->strides[number][d] % (int64_t)width)
            return false;
    }
    const array *a = p->arrays[number];
    return (p->strides[number][last] == 1 || p->shape[last] == 1) &&
           view_is_aligned(a, width * a->element_size);
}

static void choose_width(plan *p, bool reduces)
{
    layout_class *class = &p->class;
    size_t last = class->rank - 1U, largest = 1;
    uint64_t repeated = 0;
    for (size_t a = reduces; a < class->array_count; a++) {
        if (p->strides[a][last] == 0 && p->shape[last] != 1)
            repeated |= UINT64_C(1) << a;
        else if (p->arrays[a]->element_size > largest)
            largest = p->arrays[a]->element_size;
    }
    size_t width = PACK_BYTES / largest, group_start = reduces ? class->kept_rank : 0;
    /* The last pack may be partial only if the group has one dimension. */
    bool packs = last == group_start || p->shape[last] % (int64_t)width == 0;
    for (size_t a = reduces; packs && a < class->array_count; a++)
        packs = repeated >> a & 1 || is_packed(p, a, width);
    class->width = packs ? (uint16_t)width : 1;
    class->repeated = packs ? repeated : 0;
}

static size_t largest_input(const plan *p)
{
    size_t largest = 0;
    for (size_t a = 1; a < p->class.array_count; a++) {
        if (!largest || p->arrays[a]->element_count > p->arrays[largest]->element_count)
            largest = a;
    }
    return largest;
}

void plan_make(plan *p, const extents *shape, uint64_t axes, operation root)
{
    bool reduces = operation_reduces(root);
    planner maker = {p, shape, axes, reduces ? largest_input(p) : 0};
    p->class.rank = 0;
    p->kept = add_group(&maker, ~axes, true);
    p->class.kept_rank = p->class.rank;
    /* A position counts elements in C order. */
    p->reduced = reduces ? add_group(&maker, axes, operations[root].rule != RULE_POSITION) : 1;
    choose_width(p, reduces);
}

unsigned plan_unroll(const layout_class *class)
{
    return class->width > 1 && !plan_reduces(class) ? 2 : 4;
}

/* ---- Blocks ---- */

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

static spread spread_over(const plan *p, uint32_t lane_bits, bool lanes_are_adjacent)
{
    return (spread){lane_bits, lanes_are_adjacent, divide_up(p->kept, PLAN_BLOCK >> lane_bits), 1};
}

spread plan_spread(const plan *p)
{
    uint64_t per_round = (uint64_t)p->class.width * plan_unroll(&p->class);
    if (!plan_reduces(&p->class))
        return (spread){.blocks = divide_up(p->kept, PLAN_BLOCK * per_round), .parts = 1};
    /* Adjacent threads read adjacent elements, so that their loads coalesce. */
    const int64_t *strides = p->strides[largest_input(p)];
    bool by_rows =
        distance(strides[p->class.rank - 1]) <= distance(strides[p->class.kept_rank - 1]);
    uint64_t rounds = divide_up(p->reduced, per_round);
    spread s = spread_over(p, by_rows ? bits_to_cover(rounds) : BLOCK_BITS - bits_to_cover(p->kept),
                           by_rows);
    uint64_t useful = (rounds >> s.lane_bits) / MIN_ROUNDS;
    uint64_t allowed = (by_rows ? MAX_ROW_BLOCKS : MAX_COLUMN_BLOCKS) / (s.blocks ? s.blocks : 1);
    if (useful > 1 && allowed > 1)
        s.parts = (uint32_t)(useful < allowed ? useful : allowed);
    return s;
}

spread plan_spread_merge(const plan *p, uint32_t parts)
{
    return spread_over(p, bits_to_cover(parts / MIN_ROUNDS), true);
}
