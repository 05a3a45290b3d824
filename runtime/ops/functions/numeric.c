/* numeric.c: the element-wise functions that are more than one row of table.h. */
#include "array/view.h"
#include "core/element.h"
#include "ops/functions/elementwise.h"

#include <math.h>

static pk_value apply(op_call *c, operation op, const pk_value *inputs, pk_value out)
{
    return call_operation(c, op, NO_TYPE, (evaluation){.inputs = inputs, .out = out});
}

/* A number stays one, so that it takes the type of the other operands. */
static pk_value operand_of(op_call *c, pk_value value)
{
    return value_is_scalar(value) ? value : array_value(call_array(c, value));
}

/* ---- Choosing ---- */

static pk_value where(op_call *c, const pk_value *args)
{
    if ((args[1].tag == PK_NIL) != (args[2].tag == PK_NIL))
        return call_fail(c, PK_ERR_TYPE, "give both 'x' and 'y', or neither");
    return args[1].tag == PK_NIL ? CALL(c, nonzero, args[0]) : apply(c, OP_where, args, args[3]);
}

static pk_value clip(op_call *c, const pk_value *args)
{
    pk_value x = operand_of(c, args[0]), low = args[1], high = args[2], out = args[3];
    /* As in NumPy, an integer beyond the type's range is no bound, and no error. */
    const element_type_info *row = &element_types[type_of_input(x)];
    if (x.tag == PK_ARRAY && element_is_integer(type_of_input(x))) {
        if (low.tag == PK_INT && !element_type_of(low, &(pk_type){0}) && low.as.i < row->min)
            low = pk_int(row->min);
        if ((high.tag == PK_INT || high.tag == PK_UINT) && !element_type_of(high, &(pk_type){0}) &&
            value_to_wide(high) > row->max)
            high = pk_uint(row->max);
    }
    if (low.tag == PK_NIL)
        return apply(c, OP_minimum, (pk_value[]){x, high.tag == PK_NIL ? x : high}, out);
    return apply(c, high.tag == PK_NIL ? OP_maximum : OP_clip, (pk_value[]){x, low, high}, out);
}

static pk_value replace_specials(op_call *c, pk_value x, const pk_value *numbers)
{
    pk_type type = call_array(c, x)->type;
    pk_value high = numbers[1].tag == PK_NIL ? pk_float(element_largest(type)) : numbers[1];
    pk_value low = numbers[2].tag == PK_NIL ? pk_float(-element_largest(type)) : numbers[2];
    return call_cast(c,
                     FORMULA(c,
                             "where(isnan(x), a, where(isposinf(x), b, where(isneginf(x), c, x)))",
                             x, numbers[0], high, low),
                     type);
}

static pk_value nan_to_num(op_call *c, const pk_value *args)
{
    pk_value x = args[0], result = x;
    pk_type type = value_array(x)->type;
    if (element_is_complex(type))
        result = CALL(c, complex, replace_specials(c, CALL(c, real, x), args + 2),
                      replace_specials(c, CALL(c, imag, x), args + 2));
    else if (element_is_float(type))
        result = replace_specials(c, x, args + 2);
    if (!call_flag(c, args[1], "copy")) {
        call_store(c, x, result);
        return x;
    }
    return element_is_inexact(type) ? result : CALL(c, copy, x);
}

/* ---- Rounding ---- */

/* NumPy's method: scale, round to a whole number, and scale back. */
static pk_value round_to(op_call *c, const pk_value *args)
{
    int64_t decimals = call_integer(c, args[1], "decimals", -308, 308);
    pk_value x = operand_of(c, args[0]), scale = pk_float(pow(10, fabs((double)decimals)));
    pk_type type = type_of_input(x);
    if (!decimals || (decimals > 0 && !element_is_inexact(type)))
        return apply(c, OP_round, &x, args[2]);
    return call_cast(c,
                     decimals > 0 ? FORMULA(c, "rint(x * s) / s", x, scale)
                                  : FORMULA(c, "rint(x / s) * s", x, scale),
                     type);
}

static pk_value divmod(op_call *c, const pk_value *args)
{
    pk_value a = operand_of(c, args[0]), b = operand_of(c, args[1]);
    return call_tuple(c, "", VALUES(CALL(c, floor_divide, a, b), CALL(c, remainder, a, b)));
}

static pk_value split_fraction(op_call *c, const pk_value *args)
{
    pk_value whole = FORMULA(c, "rint(trunc(x))", args[0]);
    return call_tuple(
        c, "",
        VALUES(FORMULA(c, "copysign(where(isinf(x), 0, x - whole), x)", args[0], whole), whole));
}

/* The logarithm may round across a whole number, so a second step corrects the exponent. */
static pk_value split_exponent(op_call *c, const pk_value *args)
{
    pk_value is_regular = FORMULA(c, "isfinite(x) & (x != 0)", args[0]);
    pk_value e = FORMULA(c, "int32(where(is_regular, floor(log2(abs(float64(x)))) + 1, 0))",
                         is_regular, args[0]);
    e = FORMULA(c, "e + (is_regular & (m >= 1)) - (is_regular & (m < 0.5))", e, is_regular,
                FORMULA(c, "abs(ldexp(x, -e))", args[0], e));
    return call_tuple(c, "", VALUES(FORMULA(c, "ldexp(x, -e)", args[0], e), e));
}

/* ---- Complex numbers ---- */

static pk_value part(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    pk_value made = pk_nil();
    if (element_is_complex(a->type))
        return MAKE(c, made, view_of_part(a, c->variant == OP_imag, &made));
    return c->variant == OP_imag ? apply(c, OP_imag, args, pk_nil()) : args[0];
}

static pk_value angle(op_call *c, const pk_value *args)
{
    pk_value radians = apply(c, OP_angle, args, pk_nil());
    return call_flag(c, args[1], "deg") ? CALL(c, rad2deg, radians) : radians;
}

/* ---- Comparing whole arrays ---- */

static pk_value isclose(op_call *c, const pk_value *args)
{
    enum { A, B, RTOL, ATOL, EQUAL_NAN };
    pk_value b = operand_of(c, args[B]);
    if (!element_is_inexact(type_of_input(b))) /* so that the difference cannot wrap */
        b = b.tag == PK_ARRAY ? call_cast(c, b, PK_TYPE_FLOAT64) : pk_float(value_to_double(b));
    return FORMULA(c,
                   "((abs(a - b) <= atol + rtol * abs(b)) & isfinite(b)) | (a == b) | (nan & "
                   "isnan(a) & isnan(b))",
                   args[A], b, args[ATOL], args[RTOL],
                   pk_bool(call_flag(c, args[EQUAL_NAN], "equal_nan")));
}

static pk_value allclose(op_call *c, const pk_value *args)
{
    return CALL(c, all, isclose(c, args));
}

static pk_value array_equal(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]), *b = value_array(args[1]);
    pk_value equal_nan = pk_bool(call_flag(c, args[2], "equal_nan"));
    if (a->rank != b->rank || memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) != 0)
        return pk_bool(false);
    return FORMULA(c, "all((a == b) | (nan & isnan(a) & isnan(b)))", args[0], args[1], equal_nan);
}

#define CLOSE "a, b, rtol=1e-05, atol=1e-08, equal_nan=false"

const function_row numeric_functions[] = {
    {"where", "condition, x=nil, y=nil, out=nil",
     "takes x where the condition holds, and y elsewhere", where},
    {"clip|.clip", "x|a, min|a_min=nil, max|a_max=nil, out=nil", "limits each element to a range",
     clip},
    {"nan_to_num", "@x, copy=true, nan=0.0, posinf=nil, neginf=nil",
     "replaces NaN and infinities with finite numbers", nan_to_num},
    {"round|around|.round", "x|a, decimals=0, out=nil", "rounds each element, with ties to even",
     round_to},
    {"divmod", "a, b", "gives floor_divide(a, b) and remainder(a, b)", divmod},
    {"modf", "@x", "gives the fractional and the whole part of each element", split_fraction},
    {"frexp", "@x", "gives the mantissa and the binary exponent of each element", split_exponent},
    {"real", "@x|val", "gives a view of the real parts", part, OP_real},
    {"imag", "@x|val", "gives a view of the imaginary parts, or zeros", part, OP_imag},
    {".real", NULL, "a view of the real parts", part, OP_real},
    {".imag", NULL, "a view of the imaginary parts, or zeros", part, OP_imag},
    {"angle", "z, deg=false", "gives the angle of each complex number", angle},
    {"isclose", CLOSE, "tells where abs(a - b) <= atol + rtol * abs(b)", isclose},
    {"allclose", CLOSE, "tells whether isclose holds for every element", allclose},
    {"array_equal", "@a1, @a2, equal_nan=false",
     "tells whether two arrays have the same shape and elements", array_equal},
    {NULL},
};
