/* random.c: random numbers, as expressions over a seed and each element's index. */
#include "core/element.h"
#include "ops/functions/creation.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

enum { SHAPE, SEED, TYPE, FIRST, SECOND };

/* No state is kept, so a forked process cannot repeat its parent's draws. */
static pk_status find_seed(const pk_hooks *hooks, pk_value given, uint64_t *out)
{
    if (given.tag != PK_NIL) {
        pk_status status = element_store(PK_TYPE_UINT64, given, out);
        return status == PK_OK ? PK_OK : error_prefix(status, "the seed: ");
    }
    if (hooks->random_seed)
        return hooks->random_seed(hooks->user, out);
    if (getentropy(out, sizeof *out) != 0)
        return error_set(PK_ERR_IO, "the system gave no seed: %s", strerror(errno));
    return PK_OK;
}

static pk_value draw(op_call *c, const pk_value *args)
{
    operation op = c->variant;
    const char *second = op == OP_uniform ? "high" : "std";
    extents shape;
    call_shape(c, args[SHAPE], &shape);
    pk_type type = call_type(c, args[TYPE], PK_TYPE_FLOAT64);
    if (!element_is_float(type))
        return call_fail(c, PK_ERR_TYPE, "random numbers are floats, not %s", pk_type_name(type));
    double offset = call_real(c, args[FIRST], op == OP_uniform ? "low" : "mean");
    double scale = call_real(c, args[SECOND], second) - (op == OP_uniform ? offset : 0);
    if (scale < 0)
        return call_fail(c, PK_ERR_VALUE, "'%s' is below %s", second,
                         op == OP_uniform ? "'low'" : "0");
    char width[ELEMENT_MAX_SIZE];
    if (op == OP_uniform && ATTEMPT(c, element_store(type, pk_float(scale), width)) &&
        !isfinite(element_load(type, width).as.f))
        return call_fail(c, PK_ERR_VALUE, "high - low is not finite as a %s", pk_type_name(type));
    /* Every seed is passed as an int64, so all share one kernel. */
    pk_value inputs[] = {pk_float(offset), pk_float(scale), pk_int(0)}, made = pk_nil();
    expression e = {.count = 0};
    uint8_t operands[] = {expression_input(&e, 2), 0};
    operands[1] = expression_add(&e, OP_index, NULL, PK_TYPE_INT64);
    expression_add(&e, op, operands, type);
    evaluation job = {operations[op].name, &e, inputs, COUNT_OF(inputs)};
    (void)ATTEMPT(c, find_seed(c->ops->kernels->scheduler->hooks, args[SEED], &inputs[2].as.u));
    return MAKE(c, made, create_scaled(c->ops, job, type, &shape, &made));
}

const function_row random_functions[] = {
    {"random|random.uniform", "shape, *, seed=nil, dtype=nil, low=0, high=1",
     "makes an array of uniform random numbers in [low, high)", draw, OP_uniform},
    {"random.normal", "shape, *, seed=nil, dtype=nil, mean=0, std=1",
     "makes an array of normally distributed numbers", draw, OP_normal},
    {NULL},
};
