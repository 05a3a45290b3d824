/* create.c: fill, arange and random: expressions over numbers and an element's index. */
#include "core/element.h"
#include "ops/arguments.h"
#include "ops/evaluate.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static pk_status read_number(pk_value *value, const char *name)
{
    TRY(element_unwrap(value));
    if (value_is_number(*value))
        return PK_OK;
    return error_set(PK_ERR_TYPE, "'%s' must be a number (got %s)", name, value_kind(*value));
}

pk_status ops_fill(ops *o, const pk_value *args, size_t count, pk_value *out)
{
    static const char *const names[] = {"a", "value", NULL};
    pk_value slots[COUNT_OF(names)];
    TRY(arguments_bind(args, count, names, 2, slots));
    const array *target = value_array(slots[0]);
    if (!target)
        return error_set(PK_ERR_TYPE, "only an array can be filled (got %s)", value_kind(slots[0]));
    pk_value value = slots[1];
    /* An array of the same type needs no check, and so no wait. */
    if (!value_is_rank_0(value) || value_array(value)->type != target->type) {
        char element[ELEMENT_MAX_SIZE];
        TRY(element_store(target->type, value, element));
        value = element_load(target->type, element);
    }
    return evaluate_cast(o, value, target->type, slots[0], RESULT_AS_INPUTS, out);
}

/* Fills a new array with `inputs[0] + inputs[1] * t`, where t is the expression's last term. */
static pk_status create_scaled(ops *o, evaluation job, pk_type type, const extents *shape,
                               pk_value *out)
{
    expression *e = job.expression;
    uint8_t operands[] = {(uint8_t)(e->count - 1), expression_input(e, 1)};
    operands[0] = expression_add(e, OP_multiply, operands, NO_TYPE);
    operands[1] = expression_input(e, 0);
    expression_add(e, OP_cast, &(uint8_t){expression_add(e, OP_add, operands, NO_TYPE)}, type);
    job.shape = shape;
    return evaluate(o, &job, out);
}

/* ---- arange ---- */

typedef __int128 wide;
enum { START, STOP, STEP, RANGE_TYPE };

static double count_range(const pk_value *range, bool is_whole)
{
    if (!is_whole)
        return ceil((value_to_double(range[STOP]) - value_to_double(range[START])) /
                    value_to_double(range[STEP]));
    wide step = value_to_wide(range[STEP]),
         span = value_to_wide(range[STOP]) - value_to_wide(range[START]);
    wide count = step ? (span + step - (step > 0 ? 1 : -1)) / step : 0;
    return (double)count;
}

/* An integer type must hold both ends. */
static pk_status check_ends(const pk_value *range, bool is_whole, int64_t count, pk_type type)
{
    if (element_is_float(type) || !count)
        return PK_OK;
    if (!is_whole)
        return error_set(PK_ERR_TYPE, "a range of %s needs integers", pk_type_name(type));
    char scratch[ELEMENT_MAX_SIZE];
    wide last = value_to_wide(range[START]) + (count - 1) * value_to_wide(range[STEP]);
    TRY(element_store(type, range[START], scratch));
    return element_store(type, last < 0 ? pk_int((int64_t)last) : pk_uint((uint64_t)last), scratch);
}

pk_status ops_arange(ops *o, const pk_value *args, size_t count, pk_value *out)
{
    static const char *const names[] = {"start", "stop", "step", "dtype", NULL};
    pk_value range[COUNT_OF(names)];
    TRY(arguments_bind(args, count, names, 0, range));
    if (range[STOP].tag == PK_NIL) {
        range[STOP] = range[START];
        range[START] = pk_nil();
    }
    bool is_whole = true;
    for (size_t i = START; i <= STEP; i++) {
        if (range[i].tag == PK_NIL && i != STOP)
            range[i] = pk_int(i == STEP);
        TRY(read_number(&range[i], names[i]));
        is_whole &= range[i].tag != PK_FLOAT;
    }
    unsigned type = is_whole ? PK_TYPE_INT64 : PK_TYPE_FLOAT64;
    TRY(arguments_type(range[RANGE_TYPE], &type));
    if (value_to_double(range[STEP]) == 0)
        return error_set(PK_ERR_VALUE, "the step cannot be 0");
    double length = count_range(range, is_whole);
    if (!(length < 0x1p53))
        return error_set(PK_ERR_VALUE, "the range has no length that an array can have");
    extents shape = {1, {length > 0 ? (int64_t)length : 0}};
    TRY(check_ends(range, is_whole, shape.sizes[0], type));

    /* Integer arithmetic may wrap, and still gives the right elements. For floats, NumPy's step is
     * the difference between the first two elements. */
    pk_value inputs[] = {pk_int(range[START].as.i), pk_int(range[STEP].as.i)};
    bool in_floats = !is_whole || (element_is_float(type) &&
                                   (range[START].tag == PK_UINT || range[STOP].tag == PK_UINT));
    if (in_floats) {
        inputs[0] = pk_float(value_to_double(range[START]));
        double second = inputs[0].as.f + value_to_double(range[STEP]);
        inputs[1] = pk_float(shape.sizes[0] > 1 ? second - inputs[0].as.f : 0);
    }
    expression e = {.count = 0};
    expression_add(&e, OP_index, NULL, PK_TYPE_INT64);
    return create_scaled(o, (evaluation){"arange", &e, inputs, COUNT_OF(inputs)}, type, &shape,
                         out);
}

/* ---- random ---- */

enum { SHAPE, SEED, TYPE, FIRST, SECOND, SLOT_COUNT };

/* In NumPy the first two arguments are the distribution's parameters. So a second positional
 * argument here is probably a mistake. */
static pk_status check_only_shape(operation op, const char *const *names, const pk_value *args,
                                  size_t count)
{
    if (count - (count && args[count - 1].tag == PK_RECORD) <= 1)
        return PK_OK;
    const char *name = operations[op].name;
    return error_set(PK_ERR_TYPE,
                     "only the shape goes by position, and the rest are keywords: write "
                     "%s(shape, %s=..., %s=...), or %s(shape, seed=...)",
                     name, names[FIRST], names[SECOND], name);
}

/* Gives the offset and the scale to apply to the standard distribution. */
static pk_status read_distribution(operation op, const char *const *names, pk_value *slots,
                                   pk_type type, pk_value *out)
{
    double given[] = {0, 1};
    for (size_t i = FIRST; i <= SECOND; i++) {
        if (slots[i].tag == PK_NIL)
            continue;
        TRY(read_number(&slots[i], names[i]));
        given[i - FIRST] = value_to_double(slots[i]);
    }
    out[0] = pk_float(given[0]);
    out[1] = pk_float(op == OP_uniform ? given[1] - given[0] : given[1]);
    if (out[1].as.f < 0)
        return error_set(PK_ERR_VALUE, "'%s' is below %s", names[SECOND],
                         op == OP_uniform ? "'low'" : "0");
    char width[ELEMENT_MAX_SIZE];
    TRY(element_store(type, out[1], width));
    if (op == OP_uniform && !isfinite(element_load(type, width).as.f))
        return error_set(PK_ERR_VALUE, "high - low is not finite as a %s", pk_type_name(type));
    return PK_OK;
}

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

static pk_status draw(ops *o, operation op, const char *const *names, const pk_value *args,
                      size_t count, pk_value *out)
{
    pk_value slots[SLOT_COUNT], inputs[3];
    extents shape;
    unsigned type = PK_TYPE_FLOAT64;
    TRY(check_only_shape(op, names, args, count));
    TRY(arguments_bind(args, count, names, 1, slots));
    TRY(arguments_sizes(slots[SHAPE], "a size", 0, &shape));
    TRY(arguments_type(slots[TYPE], &type));
    if (!element_is_float(type))
        return error_set(PK_ERR_TYPE, "random numbers are floats, not %s", pk_type_name(type));
    TRY(read_distribution(op, names, slots, type, inputs));
    inputs[2] = pk_int(0); /* Every seed is passed as an int64, so all share one kernel. */
    TRY(find_seed(o->kernels->scheduler->hooks, slots[SEED], &inputs[2].as.u));
    expression e = {.count = 0};
    uint8_t operands[] = {expression_input(&e, 2), 0};
    operands[1] = expression_add(&e, OP_index, NULL, PK_TYPE_INT64);
    expression_add(&e, op, operands, type);
    return create_scaled(o, (evaluation){operations[op].name, &e, inputs, COUNT_OF(inputs)}, type,
                         &shape, out);
}

pk_status ops_uniform(ops *o, const pk_value *args, size_t count, pk_value *out)
{
    static const char *const names[] = {"shape", "seed", "dtype", "low", "high", NULL};
    return draw(o, OP_uniform, names, args, count, out);
}

pk_status ops_normal(ops *o, const pk_value *args, size_t count, pk_value *out)
{
    static const char *const names[] = {"shape", "seed", "dtype", "mean", "std", NULL};
    return draw(o, OP_normal, names, args, count, out);
}
