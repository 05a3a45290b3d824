/* arithmetic.c: the operators, on numbers.
 *
 * Invariant: an integer result is exact and fits a signed 64 bits, or it is an
 * error. Floats follow IEEE 754. */
#include "lang/arithmetic.h"

#include "core/value.h"

#include <math.h>

/* Holds any PK_INT or PK_UINT, and their sums and quotients. */
typedef __int128 wide;

static wide to_wide(pk_value integer)
{
    return integer.tag == PK_UINT ? (wide)integer.as.u : (wide)integer.as.i;
}

static double to_double(pk_value number)
{
    return number.tag == PK_FLOAT ? number.as.f : (double)to_wide(number);
}

static pk_status apply_to_integers(char symbol, wide left, wide right, pk_value *out)
{
    wide result;
    bool overflows = false;
    if (symbol == '+')
        result = left + right;
    else if (symbol == '-')
        result = left - right;
    else if (symbol == '*')
        overflows = __builtin_mul_overflow(left, right, &result);
    else if (right == 0)
        return error_set(PK_ERR_VALUE, "division by zero");
    else
        result = symbol == '/' ? left / right : left % right;
    if (overflows || result < INT64_MIN || result > INT64_MAX)
        return error_set(PK_ERR_VALUE, "the result of '%c' overflows a 64-bit integer", symbol);
    *out = pk_int((int64_t)result);
    return PK_OK;
}

static double apply_to_floats(char symbol, double left, double right)
{
    switch (symbol) {
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    case '/':
        return left / right;
    default:
        return fmod(left, right);
    }
}

pk_status arithmetic_apply(char symbol, pk_value left, pk_value right, pk_value *out)
{
    if (!value_is_number(left) || !value_is_number(right))
        return error_set(PK_ERR_TYPE, "'%c' needs two numbers (got %s and %s)", symbol,
                         value_kind(left), value_kind(right));
    if (left.tag != PK_FLOAT && right.tag != PK_FLOAT)
        return apply_to_integers(symbol, to_wide(left), to_wide(right), out);
    *out = pk_float(apply_to_floats(symbol, to_double(left), to_double(right)));
    return PK_OK;
}

pk_status arithmetic_negate(pk_value operand, pk_value *out)
{
    if (!value_is_number(operand))
        return error_set(PK_ERR_TYPE, "'-' needs a number (got %s)", value_kind(operand));
    if (operand.tag != PK_FLOAT)
        return apply_to_integers('-', 0, to_wide(operand), out);
    *out = pk_float(-operand.as.f);
    return PK_OK;
}
