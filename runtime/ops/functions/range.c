/* range.c: evenly spaced numbers, as expressions over an element's index. */
#include "ops/functions/creation.h"

#include "core/element.h"
#include "ops/arguments.h"

#include <math.h>

static pk_status read_number(pk_value *value, const char *name)
{
    TRY(element_unwrap(value));
    if (value_is_number(*value))
        return PK_OK;
    return error_set(PK_ERR_TYPE, "'%s' must be a number (got %s)", name, value_kind(*value));
}

pk_status create_scaled(ops *o, evaluation job, pk_type type, const extents *shape, pk_value *out)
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

static pk_status make_range(ops *o, const pk_value *args, pk_value *out)
{
    static const char *const names[] = {"start", "stop", "step", "dtype"};
    pk_value range[COUNT_OF(names)];
    memcpy(range, args, sizeof range);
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

static pk_value arange(op_call *c, const pk_value *args)
{
    pk_value made = pk_nil();
    return MAKE(c, made, make_range(c->ops, args, &made));
}

const function_row range_functions[] = {
    {"arange", "start=nil, stop=nil, step=1, dtype=nil, *, device=nil",
     "makes an array of evenly spaced numbers", arange},
    {NULL},
};
