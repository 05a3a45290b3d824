/* quantize.c: turns weights into small integers and scales, and back. */
#include "ops/nn/quantize.h"

#include "ops/codegen/template.h"

#include "nn_texts.inc"

#include <inttypes.h>
#include <stdio.h>

enum { DEFAULT_GROUP = 32, BLOCK = 256, WARP = 32 };
enum { LARGEST_GROUP_OF_A_THREAD = 64, WEIGHTS_OF_A_THREAD = 32 };

static void check_float(op_call *c, const char *what, pk_type type)
{
    if (!element_is_float(type) || element_types[type].size == 1)
        call_fail(c, PK_ERR_TYPE, "%s must be float16, bfloat16, float32 or float64 (got %s)", what,
                  pk_type_name(type));
}

static backend_launch launch_of(uint64_t threads)
{
    return (backend_launch){.grid = {(uint32_t)((threads + BLOCK - 1) / BLOCK), 1, 1},
                            .block = {BLOCK, 1, 1}};
}

/* ---- Reading a pair ---- */

/* The items of a plain weight are rows, so a first item that is a matrix marks a pair. */
static bool is_matrix(pk_value value)
{
    if (value.tag == PK_ARRAY)
        return value_array(value)->rank == 2;
    pk_memory memory = {.size = sizeof memory};
    return value_has_memory(value) && value_memory(value, &memory) == PK_OK && memory.rank == 2;
}

static const array *packed(op_call *c, pk_value value)
{
    const array *a = call_array(c, value);
    return call_array(c, call_packed(c, array_value(a), a->type));
}

static bool scales_fit(const quantized *q)
{
    const array *s = q->scales;
    if (s->rank != (q->bits == 8 ? 1 : 2) || s->shape[0] != q->rows)
        return false;
    return q->bits == 8 || (s->shape[1] ? q->values->shape[1] % s->shape[1] == 0 : !q->columns);
}

bool quantized_read(op_call *c, pk_value pair, quantized *q)
{
    int64_t length = 0;
    if ((pair.tag != PK_LIST && pair.tag != PK_HOST) || !pair.as.object->class->length ||
        value_has_memory(pair) || !ATTEMPT(c, pk_length(pair, &length)) || length != 2)
        return false;
    pk_value made = pk_nil(), values = MAKE(c, made, pk_get(pair, 0, &made));
    if (!is_matrix(values))
        return false;
    q->values = packed(c, values);
    q->scales = packed(c, MAKE(c, made, pk_get(pair, 1, &made)));
    if (q->values->type != PK_TYPE_INT8 && q->values->type != PK_TYPE_UINT8)
        call_fail(c, PK_ERR_TYPE, "quantised values must be int8, or uint8 for 4 bits (got %s)",
                  pk_type_name(q->values->type));
    check_float(c, "the scales", q->scales->type);
    q->bits = q->values->type == PK_TYPE_INT8 ? 8 : 4;
    q->rows = q->values->shape[0];
    q->group_size = q->columns = q->values->shape[1] * (q->bits == 8 ? 1 : 2);
    if (!scales_fit(q))
        call_refuse_shapes(c,
                           q->bits == 8
                               ? "8-bit values of shape %s need a scale for each row (got %s)"
                               : "4-bit values of shape %s need a row of scales for each row, with "
                                 "a scale for each equal group of bytes (got %s)",
                           q->values, q->scales);
    else if (q->bits == 4 && q->columns)
        q->group_size = q->columns / q->scales->shape[1];
    return call_ok(c);
}

/* ---- Dequantising ---- */

pk_value quantized_expand(op_call *c, const quantized *q, pk_type type)
{
    pk_value result = call_new_array(c, type, (int64_t[]){q->rows, q->columns}, 2);
    const array *weights = call_array(c, result);
    if (!weights->element_count)
        return result;
    /* A product with a 16-bit scale is exact as a float. */
    bool is_single = q->scales->element_size == 2
                         ? type != PK_TYPE_FLOAT64
                         : q->scales->type == PK_TYPE_FLOAT32 && type == PK_TYPE_FLOAT32;
    const char *pair = !is_single                 ? ""
                       : type == PK_TYPE_BFLOAT16 ? "#define PAIR \"bf16x2\"\n"
                       : type == PK_TYPE_FLOAT16  ? "#define PAIR \"f16x2\"\n"
                                                  : "";
    char definitions[160];
    snprintf(definitions, sizeof definitions,
             "%s#define BITS %d\ntypedef t_%s Scale; typedef t_%s Weight; typedef %s Product;",
             pair, q->bits, pk_type_name(q->scales->type), pk_type_name(type),
             is_single ? "float" : "double");
    uint64_t count = weights->element_count;
    template_launch launch = {quantize_text, "polykern_dequantize", definitions,
                              launch_of((count - 1) / WEIGHTS_OF_A_THREAD + 1)};
    template_argument args[] = {{weights, .overwrites = true},
                                {q->values},
                                {q->scales},
                                {.bytes = &count},
                                {.bytes = &q->group_size}};
    (void)ATTEMPT(c, template_run(c->ops, &launch, args, COUNT_OF(args)));
    return result;
}

static pk_value dequantize(op_call *c, const pk_value *args)
{
    quantized q;
    if (!quantized_read(c, args[0], &q))
        return call_fail(c, PK_ERR_TYPE,
                         "expected the pair (values, scales) that quantize gives (got %s)",
                         value_kind(args[0]));
    pk_type type = call_type(c, args[1], q.scales->type);
    check_float(c, "'dtype'", type);
    return quantized_expand(c, &q, type);
}

/* ---- Quantising ---- */

static int64_t read_group_size(op_call *c, pk_value given, int64_t bits, int64_t columns)
{
    int64_t size = bits == 8 ? columns : DEFAULT_GROUP;
    if (given.tag != PK_NIL)
        size = call_integer(c, given, "'group_size'", 1, INT64_MAX);
    if (bits == 8 && size != columns)
        call_fail(c, PK_ERR_VALUE, "8 bits have one scale for each row, so leave out 'group_size'");
    else if (bits == 4 && size % 2)
        call_fail(c, PK_ERR_VALUE, "'group_size' must be even (got %" PRId64 ")", size);
    else if (size && columns % size)
        call_fail(c, PK_ERR_VALUE,
                  "a row of %" PRId64 " weights does not divide into groups of %" PRId64
                  "; pass a 'group_size' that divides it",
                  columns, size);
    return size;
}

static void fill(op_call *c, const quantized *q, const array *weight)
{
    int lanes = q->group_size > LARGEST_GROUP_OF_A_THREAD ? WARP : 1;
    char definitions[96];
    snprintf(definitions, sizeof definitions,
             "#define BITS %d\n#define LANES %d\ntypedef t_%s Weight;", q->bits, lanes,
             pk_type_name(weight->type));
    int64_t groups = (int64_t)q->scales->element_count;
    template_launch launch = {quantize_text, "polykern_quantize", definitions,
                              launch_of((uint64_t)(groups * lanes))};
    template_argument args[] = {{q->values, .overwrites = true},
                                {q->scales, .overwrites = true},
                                {weight},
                                {.bytes = &weight->strides[0]},
                                {.bytes = &weight->strides[1]},
                                {.bytes = &groups},
                                {.bytes = &(int64_t){groups / q->rows}},
                                {.bytes = &q->group_size}};
    (void)ATTEMPT(c, template_run(c->ops, &launch, args, COUNT_OF(args)));
}

static pk_value quantize(op_call *c, const pk_value *args)
{
    const array *weight = value_array(args[0]);
    int64_t bits = call_integer(c, args[1], "'bits'", INT64_MIN, INT64_MAX);
    if (bits != 8 && bits != 4)
        return call_fail(c, PK_ERR_VALUE, "'bits' must be 8 or 4 (got %" PRId64 ")", bits);
    if (weight->rank != 2)
        return call_fail(c, PK_ERR_VALUE, "the weight must have 2 dimensions (got %zu)",
                         weight->rank);
    check_float(c, "the weight", weight->type);
    quantized q = {.bits = (int)bits, .rows = weight->shape[0], .columns = weight->shape[1]};
    q.group_size = read_group_size(c, args[2], bits, q.columns);
    if (!call_ok(c))
        return pk_nil();
    int64_t bytes[] = {q.rows, bits == 8 ? q.columns : q.columns / 2};
    int64_t groups[] = {q.rows, q.group_size ? q.columns / q.group_size : 1};
    q.values = call_array(c, call_new_array(c, bits == 8 ? PK_TYPE_INT8 : PK_TYPE_UINT8, bytes, 2));
    q.scales = call_array(c, call_new_array(c, weight->type, groups, bits == 8 ? 1 : 2));
    if (weight->element_count)
        fill(c, &q, weight);
    return call_tuple(c, "values scales", VALUES(array_value(q.values), array_value(q.scales)));
}

const function_row quantize_functions[] = {
    {"nn.quantize", "@weight, bits=8, group_size=nil",
     "gives a matrix as integers of 8 or 4 bits, and their scales", quantize},
    {"nn.dequantize", "quantized, dtype=nil",
     "gives the matrix that quantised values and their scales stand for", dequantize},
    {NULL},
};
