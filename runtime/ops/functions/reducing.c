/* reducing.c: the reductions of table.h as functions. */
#include "ops/functions/elementwise.h"

static pk_value reduce(op_call *c, const pk_value *args)
{
    enum { A, AXIS, OUT, KEEPDIMS, DTYPE };
    operation op = c->variant;
    bool takes_type = op == OP_sum || op == OP_prod || op == OP_mean;
    unsigned type = NO_TYPE;
    if (takes_type && args[DTYPE].tag != PK_NIL)
        type = call_type(c, args[DTYPE], PK_TYPE_FLOAT64);
    evaluation job = {.inputs = args,
                      .out = args[OUT],
                      .axis = args[AXIS],
                      .keeps_dimensions = call_flag(c, args[KEEPDIMS], "keepdims")};
    return call_operation(c, op, type, job);
}

#define REDUCING "a|x, axis=nil, out=nil, keepdims=false"
#define ADDING REDUCING ", dtype=nil"

const function_row reducing_functions[] = {
    {"sum|.sum", ADDING, "adds the elements, whole or along axes", reduce, OP_sum},
    {"prod|.prod", ADDING, "multiplies the elements, whole or along axes", reduce, OP_prod},
    {"mean|.mean", ADDING, "averages the elements, whole or along axes", reduce, OP_mean},
    {"min|amin|.min", REDUCING, "gives the least element, whole or along axes", reduce, OP_min},
    {"max|amax|.max", REDUCING, "gives the greatest element, whole or along axes", reduce, OP_max},
    {"argmin|.argmin", REDUCING, "gives the position of the least element", reduce, OP_argmin},
    {"argmax|.argmax", REDUCING, "gives the position of the greatest element", reduce, OP_argmax},
    {"all|.all", REDUCING, "tells whether every element is true", reduce, OP_all},
    {"any|.any", REDUCING, "tells whether some element is true", reduce, OP_any},
    {NULL},
};
