/* scan.c: running sums, products and extremes, by the kernel of scan.cuh. */
#include "ops/sort/rows.h"

#include "ops/functions/shape.h"

#include "sort_texts.inc"

#include <stdio.h>

enum {
    THREAD_BITS = 8,
    THREADS = 1 << THREAD_BITS,
    MAX_ITEMS = 16,
    FEW_ITEMS = 4, /* for very short lines, and for complex numbers */
    WARP_BITS = 5,
    ENOUGH_BLOCKS = 512, /* with this many, lines are not cut */
    WANTED_BLOCKS = 4096,
    MAX_TOTALS = 16, /* that one thread adds up before its part */
    MAX_STATE_BYTES = 32
};

typedef enum { ADD, MULTIPLY, MINIMUM, MAXIMUM, AND, OR, XOR, FMIN, FMAX, LOGICAL_AND } scan_kind;

/* The logical functions follow in the order of the bitwise ones. */
static const char kind_names[] = "add|multiply|minimum|maximum|bitwise_and|bitwise_or|bitwise_xor|"
                                 "fmin|fmax|logical_and|logical_or|logical_xor";

static const struct {
    const char *combine, *start;
    scan_kind for_booleans;
} kinds[] = {
    [ADD] = {"a + b", "filled(Wide(), -0.0f)", OR},
    [MULTIPLY] = {"a * b", "1", AND},
    [MINIMUM] = {"a < b || a != a ? a : b", "filled(Wide(), INFINITY)", AND},
    [MAXIMUM] = {"a > b || a != a ? a : b", "filled(Wide(), -INFINITY)", OR},
    [AND] = {"a & b", "-1", AND},
    [OR] = {"a | b", "0", OR},
    [XOR] = {"a ^ b", "0", XOR},
    [FMIN] = {"a < b || b != b ? a : b", "filled(Wide(), NAN)", AND},
    [FMAX] = {"a > b || b != b ? a : b", "filled(Wide(), NAN)", OR},
};

/* As in scan.cuh. */
typedef struct {
    uint64_t rows, length, columns, part_length;
    uint32_t column_groups, parts, column_bits, position_bits, has_initial;
    struct {
        uint64_t from, to;
        uint32_t row, position;
    } steps[MAX_ITEMS];
} geometry;

/* Chooses the tile and the parts, from the shape alone. Gives the number of blocks. */
static uint64_t plan(geometry *g, uint32_t items, size_t input_size, size_t output_size)
{
    uint32_t item_bits = bits_for(items), slot_bits = THREAD_BITS + item_bits;
    uint32_t length_bits = g->length > items ? bits_for(g->length) : item_bits;
    uint32_t spare_bits = length_bits + WARP_BITS < slot_bits ? slot_bits - length_bits : WARP_BITS;
    g->column_bits = (uint32_t)least(bits_for(g->columns), spare_bits);
    g->position_bits = (uint32_t)least(length_bits, slot_bits - g->column_bits);
    uint32_t row_bits = g->column_bits + g->position_bits, span = 1U << g->position_bits;
    for (uint32_t i = 0; i < items; i++) {
        uint32_t row = i * THREADS >> row_bits, position = (i * THREADS >> g->column_bits) % span;
        g->steps[i].from = (row * g->length + position) * g->columns * input_size;
        g->steps[i].to = (row * (g->length + g->has_initial) + position) * g->columns * output_size;
        g->steps[i].row = row;
        g->steps[i].position = position;
    }
    uint64_t groups = divide_up(g->columns, 1U << g->column_bits);
    uint64_t blocks = groups * divide_up(g->rows, 1U << (slot_bits - row_bits));
    uint64_t parts = blocks < ENOUGH_BLOCKS ? WANTED_BLOCKS / blocks : 1;
    parts = least(parts, (uint64_t)MAX_TOTALS * span / items);
    g->part_length = divide_up(divide_up(g->length, span), parts) * span;
    g->parts = (uint32_t)divide_up(g->length, g->part_length);
    g->column_groups = (uint32_t)groups;
    return blocks * g->parts;
}

static void launch(op_call *c, scan_kind kind, const array *input, size_t axis, const array *output)
{
    geometry g = {1, (uint64_t)input->shape[axis], 1};
    for (size_t d = 0; d < input->rank; d++)
        *(d < axis ? &g.rows : &g.columns) *= d == axis ? 1 : (uint64_t)input->shape[d];
    g.has_initial = output->shape[axis] > input->shape[axis];
    uint32_t items =
        g.length <= FEW_ITEMS || element_is_complex(output->type) ? FEW_ITEMS : MAX_ITEMS;
    uint64_t blocks = plan(&g, items, input->element_size, output->element_size);

    bool is_exact = element_is_integer_or_bool(output->type);
    pk_type wide = is_exact ? PK_TYPE_UINT64 : element_promote(output->type, PK_TYPE_FLOAT64);
    char definitions[384];
    snprintf(definitions, sizeof definitions,
             "typedef t_%s Input;\ntypedef t_%s Output;\nconst int THREADS = %d, ITEMS = %u;\n"
             "typedef t_%s::Value Wide;\n#define STATE %s\n#define COMBINE %s\n#define START %s",
             pk_type_name(input->type), pk_type_name(output->type), THREADS, items,
             pk_type_name(kind > MULTIPLY ? output->type : wide),
             kind == MULTIPLY && !is_exact ? "Scaled<Wide>" : "Wide", kinds[kind].combine,
             kinds[kind].start);
    template_launch kernel = {scan_text, "polykern_scan", definitions};
    enum { GEOMETRY, INPUT, OUTPUT, TOTALS };
    template_argument args[] = {{.bytes = &g}, {input}, {NULL}, {NULL}};
    if (g.parts > 1) {
        int64_t bytes = (int64_t)(blocks * (THREADS * items >> g.position_bits) * MAX_STATE_BYTES);
        pk_value totals = call_new_array(c, PK_TYPE_UINT8, &bytes, 1);
        args[TOTALS] = (template_argument){value_array(totals), .overwrites = true};
        rows_launch(c, kernel, blocks, THREADS, args, COUNT_OF(args));
        args[TOTALS].overwrites = false;
    }
    args[OUTPUT] = (template_argument){output, .overwrites = true};
    rows_launch(c, kernel, blocks, THREADS, args, COUNT_OF(args));
}

/* With no type given, sums and products widen integers to 64 bits, as `sum` does. */
static pk_type default_type(scan_kind kind, pk_type type)
{
    if (kind > MULTIPLY || !element_is_integer_or_bool(type))
        return type;
    return element_types[type].kind == PK_KIND_UNSIGNED ? PK_TYPE_UINT64 : PK_TYPE_INT64;
}

static pk_value scan(op_call *c, scan_kind kind, pk_value x, pk_value axis, pk_type type,
                     bool has_initial)
{
    x = shape_raise(c, x, 1);
    size_t along = shape_axis_or_flatten(c, &x, axis);
    const array *a = call_array(c, x);
    int64_t shape[ARRAY_MAX_RANK];
    memcpy(shape, a->shape, a->rank * sizeof *shape);
    shape[along] += has_initial;
    pk_value result = call_new_array(c, type, shape, a->rank);
    a = call_array(c, call_packed(c, array_value(a), a->type));
    if (type == PK_TYPE_BOOL)
        kind = kinds[kind].for_booleans;
    else if (kind >= FMIN && element_is_integer(type))
        kind = kind == FMIN ? MINIMUM : MAXIMUM;
    if (call_ok(c) && a->element_count)
        launch(c, kind, a, along, value_array(result));
    if (has_initial)
        call_store(c, call_slice(c, result, along, 0, 1, 1),
                   pk_int(kind == MULTIPLY || kind == AND));
    return result;
}

enum { X, AXIS, DTYPE, OUT, INCLUDE_INITIAL };

/* With no `dtype`, an `out` that holds every input gives the type. */
static pk_type result_type(op_call *c, scan_kind kind, const pk_value *args)
{
    const array *out = value_array(args[OUT]);
    pk_type own = value_array(args[X])->type;
    bool follows_out = out && element_promote(own, out->type) == out->type;
    return call_type(c, args[DTYPE], follows_out ? out->type : default_type(kind, own));
}

static void require_axis(op_call *c, const pk_value *args)
{
    size_t rank = value_array(args[X])->rank;
    if (args[AXIS].tag == PK_NIL && rank > 1)
        call_fail(c, PK_ERR_VALUE, "an array of %zu dimensions needs an axis", rank);
}

static pk_value cumulate(op_call *c, const pk_value *args)
{
    scan_kind kind = c->variant;
    return scan(c, kind, args[X], args[AXIS], result_type(c, kind, args), false);
}

static pk_value cumulative(op_call *c, const pk_value *args)
{
    scan_kind kind = c->variant;
    require_axis(c, args);
    return scan(c, kind, args[X], args[AXIS], result_type(c, kind, args),
                call_flag(c, args[INCLUDE_INITIAL], "include_initial"));
}

static pk_value accumulate(op_call *c, const pk_value *args)
{
    scan_kind kind = call_choice(c, *args++, "the function", kind_names);
    pk_type type = kind >= LOGICAL_AND ? PK_TYPE_BOOL : result_type(c, kind, args);
    if (kind >= LOGICAL_AND)
        kind = kind - LOGICAL_AND + AND;
    if (kind >= AND && kind <= XOR && !element_is_integer_or_bool(type))
        return call_fail(c, PK_ERR_TYPE, "bitwise functions need integers or booleans (got %s)",
                         pk_type_name(type));
    require_axis(c, args);
    return scan(c, kind, args[X], args[AXIS], type, false);
}

#define CUMULATING "@a|x, axis=nil, dtype=nil, out=nil"
#define CUMULATIVE "@x, *, axis=nil, dtype=nil, out=nil, include_initial=false"

const function_row scan_functions[] = {
    {"cumsum|.cumsum", CUMULATING, "gives running sums, flat or along an axis", cumulate, ADD},
    {"cumprod|.cumprod", CUMULATING, "gives running products, flat or along an axis", cumulate,
     MULTIPLY},
    {"cumulative_sum", CUMULATIVE, "gives running sums along an axis", cumulative, ADD},
    {"cumulative_prod", CUMULATIVE, "gives running products along an axis", cumulative, MULTIPLY},
    {"ufunc.accumulate", "function, @array, axis=0, dtype=nil, out=nil",
     "gives the function's running results along an axis", accumulate},
    {NULL},
};
