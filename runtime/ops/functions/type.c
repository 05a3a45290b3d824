/* type.c: the functions on element types. */
#include "ops/evaluate.h"
#include "ops/functions/call.h"

static pk_value astype(op_call *c, const pk_value *args)
{
    pk_value made = pk_nil();
    pk_type type = call_type(c, args[1], PK_TYPE_FLOAT64);
    return MAKE(c, made, evaluate_cast(c->ops, args[0], type, args[2], RESULT_AS_INPUTS, &made));
}

const function_row type_functions[] = {
    {"astype|.astype", "a|x, dtype, out=nil", "converts an array to another element type", astype},
    {NULL},
};
