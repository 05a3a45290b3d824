/* ops.c: the single operations, each an expression of one term over its operands. */
#include "core/hooks.h"
#include "ops/arguments.h"
#include "ops/codegen/kernel_table.h"
#include "ops/evaluate.h"
#include "ops/fusion/window.h"
#include "ops/gemm.h"
#include "ops/matmul/tiles.h"

#include <stdlib.h>

pk_status ops_open(kernel_context *kernels, ops **out)
{
    if (!(*out = calloc(1, sizeof **out)))
        return error_no_memory();
    (*out)->kernels = kernels;
    (*out)->arrays = kernels->arrays;
    TRY(kernel_table_open(kernels, &(*out)->table));
    return window_open(*out, &(*out)->window);
}

void ops_close(ops *o)
{
    if (!o)
        return;
    void *token = hooks_before_wait(o->kernels->scheduler->hooks);
    kernel_table_close(o->table);
    hooks_after_wait(o->kernels->scheduler->hooks, token);
    window_close(o->window);
    gemm_close(o);
}

void ops_destroy(ops *o)
{
    if (!o)
        return;
    window_destroy(o->window);
    kernel_table_destroy(o->table);
    tiles_forget_kernels(o);
    gemm_destroy(o);
    free(o);
}

/* The caller sets the inputs and the output in `job`. With a `type`, the operands are cast to it,
 * and so is the result. */
static pk_status apply(ops *o, operation op, unsigned type, evaluation job, pk_value *out)
{
    expression e;
    uint8_t operands[3];
    e.count = 0;
    job.name = operations[op].name;
    job.expression = &e;
    job.input_count = operations[op].arity;
    for (size_t i = 0; i < job.input_count; i++) {
        operands[i] = expression_input(&e, i);
        if (type != NO_TYPE)
            operands[i] = expression_add(&e, OP_cast, &operands[i], type);
    }
    expression_add(&e, op, operands, type);
    return evaluate(o, &job, out);
}

static pk_status call_elementwise(ops *o, operation op, const pk_value *args, size_t count,
                                  pk_value *out)
{
    static const char *const names[][5] = {{"a", "out"}, {"a", "b", "out"}, {"a", "b", "c", "out"}};
    size_t arity = operations[op].arity;
    pk_value slots[COUNT_OF(*names)];
    TRY(arguments_bind(args, count, names[arity - 1], arity, slots));
    return apply(o, op, NO_TYPE, (evaluation){.inputs = slots, .out = slots[arity]}, out);
}

static pk_status call_reduction(ops *o, operation op, const pk_value *args, size_t count,
                                pk_value *out)
{
    static const char *const names[][7] = {{"a", "axis", "out", "keepdims", "dtype"},
                                           {"a", "b", "axis", "out", "keepdims"},
                                           {"a", "axis", "out", "keepdims"}};
    enum { AXIS, OUT, KEEPDIMS, DTYPE };
    size_t arity = operations[op].arity;
    bool takes_type = op == OP_sum || op == OP_prod || op == OP_mean;
    pk_value slots[COUNT_OF(*names)], *rest = slots + arity;
    TRY(arguments_bind(args, count, names[takes_type ? 0 : op == OP_dot ? 1 : 2], arity, slots));
    evaluation job = {.inputs = slots, .out = rest[OUT], .axis = rest[AXIS]};
    unsigned type = NO_TYPE;
    TRY(arguments_flag(rest[KEEPDIMS], "keepdims", &job.keeps_dimensions));
    if (takes_type)
        TRY(arguments_type(rest[DTYPE], &type));
    return apply(o, op, type, job, out);
}

pk_status ops_call(ops *o, operation op, const pk_value *args, size_t count, pk_value *out)
{
    return (operation_reduces(op) ? call_reduction : call_elementwise)(o, op, args, count, out);
}

pk_status ops_operator(ops *o, const char *symbol, const pk_value *operands, size_t count,
                       pk_value *out)
{
    operation op;
    if (!operation_of_symbol(symbol, count, &op))
        return error_set(PK_ERR_TYPE, "'%s' does not work on arrays", symbol);
    return apply(o, op, NO_TYPE, (evaluation){.inputs = operands}, out);
}

pk_status ops_astype(ops *o, const pk_value *args, size_t count, pk_value *out)
{
    static const char *const names[] = {"a", "dtype", "out", NULL};
    pk_value slots[COUNT_OF(names)];
    unsigned type = NO_TYPE;
    TRY(arguments_bind(args, count, names, 2, slots));
    TRY(arguments_type(slots[1], &type));
    if (type == NO_TYPE)
        return error_set(PK_ERR_TYPE, "the argument 'dtype' is missing");
    return evaluate_cast(o, slots[0], type, slots[2], RESULT_AS_INPUTS, out);
}

pk_status ops_copy(ops *o, const pk_value *args, size_t count, pk_value *out)
{
    static const char *const names[] = {"a", "out", "order", NULL};
    pk_value slots[COUNT_OF(names)], source;
    pk_order order = PK_ORDER_C;
    TRY(arguments_bind(args, count, names, 1, slots));
    if (slots[2].tag != PK_NIL && slots[1].tag != PK_NIL)
        return error_set(PK_ERR_TYPE, "'out' has an order of its own, so leave out 'order'");
    if (slots[2].tag != PK_NIL)
        TRY(array_read_order(slots[2], &order));
    TRY(arguments_array(o->arrays, slots[0], &source));
    pk_status status =
        evaluate_cast(o, source, type_of_input(source), slots[1],
                      order == PK_ORDER_F ? RESULT_IN_F_ORDER : RESULT_IN_C_ORDER, out);
    pk_release(source);
    return status;
}
