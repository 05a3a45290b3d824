/* elementwise.c: the rows of table.h as functions, each an expression of one term. */
#include "ops/functions/elementwise.h"

pk_status operation_apply(ops *o, operation op, unsigned type, evaluation job, pk_value *out)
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

pk_value call_operation(op_call *c, operation op, unsigned type, evaluation job)
{
    pk_value result = pk_nil();
    return MAKE(c, result, operation_apply(c->ops, op, type, job, &result));
}

pk_value function_elementwise(op_call *c, const pk_value *args)
{
    operation op = c->variant;
    return call_operation(c, op, NO_TYPE,
                          (evaluation){.inputs = args, .out = args[operations[op].arity]});
}

pk_status ops_operator(ops *o, const char *symbol, const pk_value *operands, size_t count,
                       pk_value *out)
{
    operation op;
    if (!operation_of_symbol(symbol, count, &op))
        return error_set(PK_ERR_TYPE, "'%s' does not work on arrays", symbol);
    return operation_apply(o, op, NO_TYPE, (evaluation){.inputs = operands}, out);
}

static pk_value fuse(op_call *c, const pk_value *args)
{
    pk_value made = pk_nil();
    return MAKE(c, made, ops_fuse(c->ops, args[0], &made));
}

#define OPERANDS_1 "a, out=nil"
#define OPERANDS_2 "a, b, out=nil"
#define OPERANDS_3 "a, b, c, out=nil"
#define ROW(name, symbol, arity, ...)                                                              \
    {#name, OPERANDS_##arity, "works element by element", function_elementwise, OP_##name},

const function_row elementwise_functions[] = {
    {"fuse", "text", "turns an expression over arrays into one kernel", fuse},
    // clang-format off
    ELEMENTWISE_OPERATIONS(ROW)
    // clang-format on
    {NULL},
};
