/* linear.c: nn.linear.
 *
 * A few tokens are limited by reading the weights. Their product is a node, which shares a kernel
 * with its neighbours. Many tokens go to matmul. The route depends only on shapes, types and
 * layouts, so every run gives the same bits. */
#include "ops/nn/linear.h"

#include "ops/codegen/kernel_table.h"
#include "ops/evaluate.h"
#include "ops/fusion/window.h"
#include "ops/nn/quantize.h"

#include "nn_texts.inc"

#include <string.h>

enum {
    VECTOR_BYTES = 16,
    MAX_ROW_BYTES = 1 << 24, /* so that the kernel counts the vectors of its tokens in 32 bits */
    FIRST_WITH_MMA = 80,
    MMA_TOKENS = 8,
    MAX_MMA_TOKENS = 32,
    MAX_PLAIN_TOKENS = 8,
    /* Expanding quantised weights costs as much as reading them this many times. */
    QUANTIZED_PASSES = 4,
    /* Large weights with shorter or fewer rows than this would leave most threads idle. */
    SMALL_BYTES = 2 << 20,
    MIN_ROW_BYTES = 1024,
    MIN_ROWS = 512
};

void linear_add_source(text *out)
{
    text_add(out, (const char *)overlap_text);
    text_add(out, (const char *)linear_text);
}

uint8_t linear_tokens_in_block(uint32_t tokens, bool uses_mma)
{
    uint8_t count = uses_mma ? MMA_TOKENS : 1;
    while (count < tokens && count < (uses_mma ? MAX_MMA_TOKENS : MAX_PLAIN_TOKENS))
        count *= 2;
    return count;
}

/* ---- Nodes ---- */

static bool is_kernel_type(pk_type type)
{
    return type == PK_TYPE_BFLOAT16 || type == PK_TYPE_FLOAT16 || type == PK_TYPE_FLOAT32;
}

static size_t row_bytes(const array *a)
{
    return (size_t)a->shape[a->rank - 1] * a->element_size;
}

static bool has_vectors(const array *a)
{
    return view_is_packed_by_rows(a) && view_is_aligned(a, VECTOR_BYTES);
}

static pk_value in_vectors(op_call *c, const array *a)
{
    pk_value made = pk_nil();
    if (has_vectors(a))
        return array_value(a);
    return MAKE(c, made,
                evaluate_cast(c->ops, array_value(a), a->type, pk_nil(), RESULT_IN_C_ORDER, &made));
}

/* The result has the first input's shape, but for its last size. */
static pk_value submit(op_call *c, operation op, const pk_value *inputs, size_t count, int64_t last)
{
    if (!call_ok(c))
        return pk_nil();
    const array *input = value_array(inputs[0]);
    extents shape;
    shape.rank = input->rank;
    memcpy(shape.sizes, input->shape, input->rank * sizeof *input->shape);
    shape.sizes[shape.rank - 1] = last;
    expression e;
    e.count = 1;
    e.terms[0] = (term){.op = (uint8_t)op, .type = (uint8_t)input->type};
    pk_value result = pk_nil();
    MAKE(c, result,
         array_new_result(c->ops->arrays, input->type, shape.sizes, shape.rank, PK_ORDER_C,
                          &result));
    node_request request = {operations[op].name, &e,  inputs, count, &shape, 0,
                            value_array(result), true};
    return ATTEMPT(c, window_submit(c->ops->window, &request)) ? result : pk_nil();
}

pk_value linear_norm(op_call *c, const array *input, pk_value gain, double epsilon)
{
    const array *factors = value_array(gain);
    if (!is_kernel_type(input->type) || (factors && factors->type != input->type) ||
        !input->element_count || row_bytes(input) % VECTOR_BYTES || !linear_can_stage(input))
        return pk_nil();
    pk_value inputs[] = {in_vectors(c, input), factors ? in_vectors(c, factors) : pk_int(0),
                         pk_float(epsilon)};
    return submit(c, OP_rms_norm, inputs, COUNT_OF(inputs), input->shape[input->rank - 1]);
}

/* ---- Routes ---- */

/* The CPU imitates tensor cores slowly, so there only matmul=kernel uses them. */
static bool uses_mma(const op_call *c, const array *input)
{
    const backend_info *device = &c->ops->kernels->device;
    bool is_asked_for = c->ops->kernels->scheduler->options->matmul == MATMUL_KERNEL;
    return input->element_size == 2 && device->architecture >= FIRST_WITH_MMA &&
           (!device->is_host_memory || is_asked_for);
}

/* Plain weights have 0 bits, and no scales. */
static bool fits_kernel(const array *input, const quantized *w)
{
    size_t bytes = row_bytes(w->values);
    return is_kernel_type(input->type) && input->element_count && w->rows && w->rows <= INT32_MAX &&
           bytes % VECTOR_BYTES == 0 && row_bytes(input) <= MAX_ROW_BYTES &&
           has_vectors(w->values) &&
           (w->bits != 4 || (w->group_size >= 32 && !(w->group_size & (w->group_size - 1))));
}

static bool prefers_kernel(const op_call *c, const array *input, const quantized *w)
{
    int choice = c->ops->kernels->scheduler->options->matmul;
    bool on_cpu = c->ops->kernels->device.is_host_memory;
    int64_t tokens = (int64_t)input->element_count / w->columns;
    int64_t most = uses_mma(c, input) ? MAX_MMA_TOKENS : MAX_PLAIN_TOKENS;
    if (choice == MATMUL_LIBRARY || tokens > most * (w->bits ? QUANTIZED_PASSES : 1))
        return false;
    if (choice == MATMUL_KERNEL || w->bits)
        return true;
    return !on_cpu && kernel_table_can_compile(c->ops->table) &&
           (range_size(w->values->range) <= SMALL_BYTES ||
            (row_bytes(w->values) >= MIN_ROW_BYTES && w->rows >= MIN_ROWS));
}

/* All tokens make one matrix, since a batch of products would read the weights many times. */
static pk_value multiply_by_matmul(op_call *c, const array *input, const quantized *w)
{
    pk_value weights = w->bits ? quantized_expand(c, w, input->type) : array_value(w->values);
    pk_value transposed = CALL(c, matrix_transpose, weights);
    if (input->rank <= 2)
        return CALL(c, matmul, array_value(input), transposed);
    int64_t shape[ARRAY_MAX_RANK], matrix[] = {1, w->columns};
    for (size_t d = 0; d + 1 < input->rank; d++)
        matrix[0] *= shape[d] = input->shape[d];
    shape[input->rank - 1] = w->rows;
    pk_value tokens = call_reshape(c, array_value(input), matrix, 2);
    return call_reshape(c, CALL(c, matmul, tokens, transposed), shape, input->rank);
}

static pk_value multiply(op_call *c, const array *input, const quantized *w)
{
    if (!fits_kernel(input, w) || !prefers_kernel(c, input, w))
        return multiply_by_matmul(c, input, w);
    pk_value inputs[] = {in_vectors(c, input), array_value(w->values),
                         w->bits ? array_value(w->scales) : pk_int(0), pk_int(uses_mma(c, input))};
    return submit(c, OP_linear, inputs, COUNT_OF(inputs), w->rows);
}

/* ---- The function ---- */

static bool read_weights(op_call *c, const array *input, pk_value given, quantized *out)
{
    if (!quantized_read(c, given, out)) {
        const array *plain = call_array(c, given);
        if (plain->rank != 2)
            call_fail(c, PK_ERR_VALUE, "'weight' must have 2 dimensions (got %zu)", plain->rank);
        else if (plain->type != input->type)
            call_fail(c, PK_ERR_TYPE, "'input' is %s, but 'weight' is %s",
                      pk_type_name(input->type), pk_type_name(plain->type));
        if (!call_ok(c))
            return false;
        *out = (quantized){plain, .rows = plain->shape[0], .columns = plain->shape[1]};
    }
    if (!element_is_inexact(input->type))
        call_fail(c, PK_ERR_TYPE, "'input' must have a floating type (got %s)",
                  pk_type_name(input->type));
    else if (!input->rank || input->shape[input->rank - 1] != out->columns)
        (void)ATTEMPT(
            c, view_refuse_shapes(
                   "'input' has shape %s and 'weight' has %s, but their last sizes must be equal",
                   input->shape, input->rank, (int64_t[]){out->rows, out->columns}, 2));
    return call_ok(c);
}

static pk_value linear(op_call *c, const pk_value *args)
{
    const array *input = call_array(c, args[0]), *bias = value_array(args[2]);
    quantized w;
    if (!read_weights(c, input, args[1], &w))
        return pk_nil();
    if (bias && (bias->rank > 1 || (bias->element_count != 1 && bias->shape[0] != w.rows))) {
        c->status = view_refuse_shapes("'bias' has shape %s, but must have %s", bias->shape,
                                       bias->rank, &w.rows, 1);
        return pk_nil();
    }
    pk_value product = multiply(c, input, &w);
    return bias ? CALL(c, add, product, call_cast(c, args[2], input->type)) : product;
}

const function_row linear_functions[] = {
    {"nn.linear", "@input, weight, @bias=nil",
     "gives input @ weight.T + bias; the weight may be quantised", linear},
    {NULL},
};
