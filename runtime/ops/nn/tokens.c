/* tokens.c: embedding and rope, which give a model the ids and the positions of its tokens. */
#include "array/view.h"
#include "core/element.h"
#include "ops/codegen/template.h"
#include "ops/index/index.h"
#include "ops/nn/geometry.h"
#include "ops/nn/quantize.h"

#include "nn_texts.inc"

#include <inttypes.h>
#include <math.h>

enum {
    THREADS = 128,
    ITEMS = 4,              /* for each thread */
    FEW_ELEMENTS = 1 << 19, /* Up to here, rope ends sooner if each thread has one pair. */
    MAX_GRID_YZ = 65535
};

/* These two are as in tokens.cuh. */
typedef struct {
    int64_t tokens, id_stride;
    int64_t rows, columns, row_stride, column_stride;
    int64_t groups, group_size;
} lookup;

typedef struct {
    int64_t outer_stride, token_stride, head_stride, stride;
    int64_t outer_position_stride, position_stride, frequency_stride;
    double log2_base;
    uint32_t rows, tokens, heads, size;
    uint32_t turned_pairs, is_interleaved;
} rotation;

static void check_floats(op_call *c, const array *a, const char *name)
{
    if (!element_is_float(a->type))
        call_fail(c, PK_ERR_TYPE, "'%s' must hold floats, not %s", name, pk_type_name(a->type));
}

/* The threads that a block has along one axis: a power of two. */
static uint32_t count_lanes(int64_t items, uint32_t most)
{
    while (most / 2 >= items)
        most /= 2;
    return most;
}

/* ---- embedding ---- */

/* A plain table has no scales, and 0 bits. */
static quantized read_table(op_call *c, pk_value weight)
{
    quantized table;
    if (quantized_read(c, weight, &table))
        return table;
    const array *a = call_array(c, weight);
    if (a->rank != 2)
        call_fail(c, PK_ERR_VALUE, "'weight' must have 2 dimensions, not %zu", a->rank);
    check_floats(c, a, "weight");
    return call_ok(c) ? (quantized){a, .rows = a->shape[0], .columns = a->shape[1]}
                      : (quantized){a};
}

static pk_value embedding(op_call *c, const pk_value *args)
{
    quantized table = read_table(c, args[1]);
    const array *ids = index_read_within(c, args[0], "input", "token id", 0, table.rows - 1);
    if (!call_ok(c))
        return pk_nil();
    int64_t shape[ARRAY_MAX_RANK + 1];
    memcpy(shape, ids->shape, ids->rank * sizeof *shape);
    shape[ids->rank] = table.columns;
    pk_type type = (table.bits ? table.scales : table.values)->type;
    pk_value result = call_new_array(c, type, shape, ids->rank + 1);
    if (!call_ok(c) || !value_array(result)->element_count)
        return result;

    lookup g = {.tokens = (int64_t)ids->element_count,
                .rows = table.rows,
                .columns = table.columns,
                .row_stride = view_stride(table.values, 2),
                .column_stride = view_stride(table.values, 1),
                .groups = table.bits == 4 ? table.columns / table.group_size : 1,
                .group_size = table.group_size};
    if (!find_stride(ids, shape, ids->rank, ids->rank, &g.id_stride)) {
        ids = call_array(c, call_packed(c, array_value(ids), ids->type));
        g.id_stride = 1;
    }
    uint32_t lanes = count_lanes(divide_up(g.columns, ITEMS), THREADS);
    int64_t blocks = divide_up(g.tokens, THREADS / lanes);
    int64_t pieces = divide_up(g.columns, (int64_t)lanes * ITEMS);
    if (blocks > INT32_MAX)
        return call_fail(c, PK_ERR_VALUE, "the tokens are too many for one launch");
    template_launch launch = {
        tokens_text,
        "polykern_embedding",
        "#define WITH_polykern_embedding\ntypedef @0 Element; typedef @1 Index; typedef @2 Table;"
        "const int BITS = $3, ITEMS = $4;",
        {.grid = {(uint32_t)blocks, pieces < MAX_GRID_YZ ? (uint32_t)pieces : MAX_GRID_YZ, 1},
         .block = {lanes, THREADS / lanes, 1}},
        .header = overlap_text,
        .constants = {type, ids->type, table.values->type, table.bits, ITEMS}};
    template_argument arguments[] = {{value_array(result), .overwrites = true},
                                     {ids},
                                     {table.values},
                                     {table.scales},
                                     {.bytes = &g},
                                     {.is_report = true}};
    (void)ATTEMPT(c, template_run(c->ops, &launch, arguments, COUNT_OF(arguments)));
    return result;
}

/* ---- rope ---- */

static void check_rotation(op_call *c, const array *input, const array *positions,
                           const array *frequencies)
{
    check_floats(c, input, "input");
    if (input->rank < 3) {
        call_fail(c, PK_ERR_VALUE,
                  "'input' must be [..., tokens, heads, size], but it has %zu dimensions",
                  input->rank);
        return;
    }
    bool fits = positions->rank <= input->rank - 2;
    for (size_t back = 1; fits && back <= positions->rank; back++) {
        int64_t size = positions->shape[positions->rank - back];
        fits = size == input->shape[input->rank - 2 - back] || (size == 1 && back > 1);
    }
    if (!fits)
        call_refuse_shapes(
            c, "positions %s do not match input %s, which is [..., tokens, heads, size]", positions,
            input);
    int64_t size = input->shape[input->rank - 1];
    if (frequencies)
        check_floats(c, frequencies, "frequencies");
    if (frequencies && (frequencies->rank != 1 || frequencies->shape[0] > size / 2))
        call_refuse_shapes(c, "frequencies %s must be a vector of at most half a head of input %s",
                           frequencies, input);
    else if (!frequencies && size % 2)
        call_fail(c, PK_ERR_VALUE, "the size of a head must be even, not %" PRId64, size);
}

/* Merges the dimensions before the tokens, and packs an operand that does not allow that. */
static void lay_out_rotation(op_call *c, const array **input, const array **positions, rotation *g)
{
    const int64_t *shape = (*input)->shape;
    size_t rank = (*input)->rank;
    while (call_ok(c) && !find_stride(*input, shape, rank, rank - 3, &g->outer_stride))
        *input = call_array(c, call_packed(c, array_value(*input), (*input)->type));
    while (call_ok(c) &&
           !find_stride(*positions, shape, rank - 2, rank - 3, &g->outer_position_stride)) {
        pk_value all =
            CALL(c, broadcast_to, array_value(*positions), call_integers(c, shape, rank - 2));
        *positions = call_array(c, call_packed(c, all, (*positions)->type));
    }
    g->token_stride = view_stride(*input, 3);
    g->head_stride = view_stride(*input, 2);
    g->stride = view_stride(*input, 1);
    g->position_stride = view_stride(*positions, 1);
}

/* A block's x runs along the pairs of a head, its y along the heads, and its z along the rows. */
static backend_launch cover_heads(const rotation *g, int32_t items)
{
    uint32_t pairs = (g->size + 1) / 2, runs = (g->heads - 1) / (uint32_t)items + 1;
    uint32_t x = count_lanes(pairs > 1 ? pairs : 2, THREADS); /* z may be 64 at most */
    uint32_t y = count_lanes(runs, THREADS / x), z = THREADS / x / y;
    return (backend_launch){
        .grid = {(g->rows - 1) / z + 1, (runs - 1) / y + 1, (pairs - 1) / x + 1},
        .block = {x, y, z}};
}

static pk_value rope(op_call *c, const pk_value *args)
{
    const array *input = value_array(args[0]), *frequencies = value_array(args[2]);
    const array *positions = index_read_integers(c, args[1], "positions");
    double base = call_real(c, args[3], "base");
    bool is_interleaved = call_flag(c, args[4], "interleaved");
    if (!(base > 0 && isfinite(base)))
        call_fail(c, PK_ERR_VALUE, "'base' must be positive and finite, not %g", base);
    check_rotation(c, input, positions, frequencies);
    pk_value result = call_new_array(c, input->type, input->shape, input->rank);
    if (!call_ok(c) || !input->element_count)
        return result;

    const int64_t *last = input->shape + input->rank - 3, heads = last[1], size = last[2];
    int64_t rows = (int64_t)input->element_count / (heads * size);
    if (rows > INT32_MAX || heads > MAX_GRID_YZ || size > (int64_t)MAX_GRID_YZ * THREADS)
        return call_fail(c, PK_ERR_VALUE, "the tokens or heads are too many for one launch");
    int32_t items = input->element_count > FEW_ELEMENTS ? ITEMS : 1;
    rotation g = {.frequency_stride = frequencies ? view_stride(frequencies, 1) : 0,
                  .log2_base = log2(input->type == PK_TYPE_FLOAT64 ? base : (float)base),
                  .rows = (uint32_t)rows,
                  .tokens = (uint32_t)last[0],
                  .heads = (uint32_t)heads,
                  .size = (uint32_t)size,
                  .turned_pairs = (uint32_t)(frequencies ? frequencies->shape[0] : size / 2),
                  .is_interleaved = is_interleaved};
    lay_out_rotation(c, &input, &positions, &g);
    template_launch launch = {
        tokens_text,
        "polykern_rope",
        "#define WITH_polykern_rope\ntypedef @0 Element; typedef @1 Index; typedef @2 Frequency;"
        "const int HAS_FREQUENCIES = $3, ITEMS = $4;",
        cover_heads(&g, items),
        .header = overlap_text,
        .constants = {input->type, positions->type, (frequencies ? frequencies : input)->type,
                      frequencies != NULL, items}};
    template_argument arguments[] = {{value_array(result), .overwrites = true},
                                     {input},
                                     {positions},
                                     {frequencies},
                                     {.bytes = &g}};
    (void)ATTEMPT(c, template_run(c->ops, &launch, arguments, COUNT_OF(arguments)));
    return result;
}

const function_row token_functions[] = {
    {"nn.embedding", "input, weight", "gives the row of weight for each token id", embedding},
    {"nn.rope", "@input, positions, @frequencies=nil, *, base=10000, interleaved=false",
     "rotates the pairs of each head by angles that grow with the token's position", rope},
    {NULL},
};
