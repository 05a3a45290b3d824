/* range.c: evenly spaced numbers, as expressions over an element's index. */
#include "ops/functions/creation.h"

#include "core/element.h"
#include "ops/arguments.h"
#include "ops/functions/shape.h"

#include <math.h>
#include <stdio.h>

static pk_status read_number(pk_value *value, const char *name)
{
    TRY(element_unwrap(value));
    if (value_is_number(*value) || value->tag == PK_BOOL)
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

/* An integer type must hold both ends. Like NumPy, this truncates the first two elements of a range
 * of floats, and takes the step from those. */
static pk_status fit_integers(pk_value *range, bool is_whole, int64_t count, pk_type type)
{
    wide first = value_to_wide(range[START]), step = value_to_wide(range[STEP]);
    if (!is_whole) {
        double start = value_to_double(range[START]);
        double second = count > 1 ? start + value_to_double(range[STEP]) : start;
        if (fmax(fabs(start), fabs(second)) >= 0x1p64)
            return error_set(PK_ERR_VALUE, "the range does not fit in %s", pk_type_name(type));
        first = (wide)start;
        step = (wide)second - first;
    }
    wide last = first + (count - 1) * step, least = step < 0 ? last : first;
    wide most = step < 0 ? first : last;
    if (least < INT64_MIN || most > UINT64_MAX)
        return error_set(PK_ERR_VALUE, "the range does not fit in %s", pk_type_name(type));
    range[START] = pk_int((int64_t)first);
    range[STEP] = pk_int((int64_t)step);
    char scratch[ELEMENT_MAX_SIZE];
    TRY(element_store(type, pk_int(least < 0 ? (int64_t)least : 0), scratch));
    return element_store(type, pk_uint(most > 0 ? (uint64_t)most : 0), scratch);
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
    bool is_integer = element_is_integer_or_bool(type);
    if (is_integer && length > 0)
        TRY(fit_integers(range, is_whole, shape.sizes[0], type));

    /* Integer arithmetic may wrap, and still gives the right elements. For floats, NumPy's step is
     * the difference between the first two elements. */
    pk_value inputs[] = {pk_int(range[START].as.i), pk_int(range[STEP].as.i)};
    if (!is_integer && (!is_whole || range[START].tag == PK_UINT || range[STOP].tag == PK_UINT)) {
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

/* ---- A given number of elements, from `start` to `stop` ---- */

enum { COUNT = 2, ENDPOINT, RETSTEP, BASE = RETSTEP, SPACE_TYPE, AXIS };

/* The ends may be arrays, which broadcast. The result's first axis goes from one to the other. */
typedef struct {
    pk_value ends[2];
    pk_type type;       /* that the elements are computed in */
    pk_value positions; /* along the first axis */
    int64_t intervals;
    pk_value last; /* the position of `stop`, or -1 */
} spacing;

static void read_spacing(op_call *c, const pk_value *args, spacing *out)
{
    pk_type strong = PK_TYPE_BOOL, weak = PK_TYPE_FLOAT64;
    size_t rank = 0;
    for (size_t i = START; i <= STOP; i++) {
        pk_value end = pk_nil();
        end = out->ends[i] = MAKE(c, end, arguments_operand(c->ops->arrays, args[i], &end));
        bool is_weak = end.tag != PK_ARRAY && !element_type_of(end, &(pk_type){0});
        pk_type *side = is_weak ? &weak : &strong;
        *side = element_promote(*side, type_of_input(end));
        if (value_array(end) && value_array(end)->rank > rank)
            rank = value_array(end)->rank;
    }
    int64_t count = call_integer(c, args[COUNT], "num", 0, INT64_MAX);
    bool has_end = call_flag(c, args[ENDPOINT], "endpoint");
    out->type = type_with_weak(strong, weak);
    out->positions = shape_along(c, CALL(c, arange, pk_int(count)), 0, rank + 1);
    out->intervals = count - has_end;
    out->last = pk_int(has_end && count > 1 ? count - 1 : -1);
}

/* NumPy's steps, in NumPy's order. The division comes first if the step would underflow. */
static pk_value interpolate(op_call *c, const spacing *s, pk_value start, pk_value stop)
{
    const char *type = pk_type_name(s->type);
    char span[64], formula[512];
    snprintf(span, sizeof span, "(%s(b) - %s(a))", type, type);
    snprintf(
        formula, sizeof formula,
        "where(i == last, %s(b), %s(a) + where(%s / n == 0, %s(i) / n * %s, %s(i) * (%s / n)))",
        type, type, span, type, span, type, span);
    return FORMULA(c, formula, s->positions, s->last, stop, start,
                   pk_int(s->intervals > 0 ? s->intervals : 1));
}

static pk_value finish_spacing(op_call *c, pk_value x, pk_type type, pk_value axis)
{
    x = call_cast(c, x, type);
    return call_axis(c, axis, call_array(c, x)->rank) ? CALL(c, moveaxis, x, pk_int(0), axis) : x;
}

static pk_value linspace(op_call *c, const pk_value *args)
{
    spacing s;
    read_spacing(c, args, &s);
    pk_value start = s.ends[START], stop = s.ends[STOP], x = interpolate(c, &s, start, stop);
    pk_type type = call_type(c, args[SPACE_TYPE], s.type);
    x = finish_spacing(c, element_is_integer(type) ? CALL(c, floor, x) : x, type, args[AXIS]);
    if (!call_flag(c, args[RETSTEP], "retstep"))
        return x;
    pk_value step = pk_float(NAN);
    if (s.intervals > 0 && value_is_number(start) && value_is_number(stop))
        step.as.f = (value_to_double(stop) - value_to_double(start)) / (double)s.intervals;
    else if (s.intervals > 0)
        step = FORMULA(c, "(b - a) / n", call_cast(c, stop, s.type), start, pk_int(s.intervals));
    return call_tuple(c, "", VALUES(x, step));
}

static pk_value logspace(op_call *c, const pk_value *args)
{
    spacing s;
    read_spacing(c, args, &s);
    pk_value base = args[BASE];
    if (!value_is_scalar(base) && call_array(c, base)->rank)
        return call_fail(c, PK_ERR_TYPE, "'base' must be a number");
    pk_value x = CALL(c, power, base, interpolate(c, &s, s.ends[START], s.ends[STOP]));
    return finish_spacing(c, x, call_type(c, args[SPACE_TYPE], call_array(c, x)->type), args[AXIS]);
}

static pk_value geomspace(op_call *c, const pk_value *args)
{
    enum { DTYPE = ENDPOINT + 1, ALONG };
    spacing s;
    read_spacing(c, args, &s);
    s.type = element_promote(s.type, call_type(c, args[DTYPE], PK_TYPE_FLOAT64));
    for (size_t i = START; i <= STOP; i++) {
        if (value_is_number(s.ends[i]) && value_to_double(s.ends[i]) == 0)
            return call_fail(c, PK_ERR_VALUE, "a geometric sequence cannot include 0");
        s.ends[i] = CALL(c, asarray, s.ends[i], call_type_name(c, s.type));
    }
    pk_value start = s.ends[START], stop = s.ends[STOP];
    const char *exponent = "log10(x / sign(start))";
    pk_value x =
        interpolate(c, &s, FORMULA(c, exponent, start, start), FORMULA(c, exponent, stop, start));
    x = FORMULA(c, "where(i == 0, a, where(i == last, b, 10.0 ** x * sign(a)))", s.positions, start,
                s.last, stop, x);
    return finish_spacing(c, x, call_type(c, args[DTYPE], s.type), args[ALONG]);
}

#define SPACING "start, stop, num=50, endpoint=true, "

const function_row range_functions[] = {
    {"arange", "start=nil, stop=nil, step=1, dtype=nil, *, device=nil",
     "makes an array of evenly spaced numbers", arange},
    {"linspace", SPACING "retstep=false, dtype=nil, axis=0, *, device=nil",
     "makes a given count of evenly spaced numbers", linspace},
    {"logspace", SPACING "base=10.0, dtype=nil, axis=0",
     "makes powers with evenly spaced exponents", logspace},
    {"geomspace", SPACING "dtype=nil, axis=0", "makes numbers with a constant ratio", geomspace},
    {NULL},
};
