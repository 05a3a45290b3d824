/* linear.c: nn.linear. */
#include "array/view.h"
#include "core/element_type.h"
#include "ops/nn/quantize.h"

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
    pk_value product = multiply_by_matmul(c, input, &w);
    return bias ? CALL(c, add, product, call_cast(c, args[2], input->type)) : product;
}

const function_row linear_functions[] = {
    {"nn.linear", "@input, weight, @bias=nil",
     "gives input @ weight.T + bias; the weight may be quantised", linear},
    {NULL},
};
