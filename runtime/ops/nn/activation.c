/* activation.c: the namespace nn, and its element-wise functions, each a term of table.h. */
#include "ops/functions/elementwise.h"

static pk_value activate(op_call *c, const pk_value *args)
{
    enum { INPUT, INPLACE };
    evaluation job = {.inputs = &args[INPUT]};
    if (call_flag(c, args[INPLACE], "inplace")) {
        if (args[INPUT].tag != PK_ARRAY)
            return call_fail(c, PK_ERR_TYPE, "'inplace' needs an array of polykern (got %s)",
                             value_kind(args[INPUT]));
        job.out = args[INPUT];
    }
    return call_operation(c, c->variant, NO_TYPE, job);
}

static pk_value gelu(op_call *c, const pk_value *args)
{
    enum { INPUT, APPROXIMATE };
    bool uses_tanh = call_choice(c, args[APPROXIMATE], "approximate", "none|tanh");
    return call_operation(c, uses_tanh ? OP_gelu_tanh : OP_gelu, NO_TYPE,
                          (evaluation){.inputs = &args[INPUT]});
}

const function_row activation_functions[] = {
    {"nn", NULL, "the operations of neural networks"},
    {"nn.relu", "input, inplace=false", "for each element, gives maximum(x, 0)", activate, OP_relu},
    {"nn.silu", "input, inplace=false", "for each element, gives x / (1 + exp(-x))", activate,
     OP_silu},
    {"nn.gelu", "input, approximate='none'",
     "for each element, gives x times the chance that a standard normal is below x", gelu},
    {NULL},
};
