/* arithmetic.c: implements the language's operators on numbers.
 *
 * Invariant: an integer result is exact. If it does not fit in 64 bits, the operator fails. Floats
 * follow IEEE 754. */
#include "lang/arithmetic.h"

#include "core/value.h"

#include <complex.h>
#include <math.h>
#include <string.h>

/* Wide enough for any PK_INT or PK_UINT, and for the sum or quotient of two. */
typedef __int128 wide;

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

static pk_status raise_integer(wide base, wide exponent, pk_value *out)
{
    if (exponent < 0)
        return error_set(PK_ERR_VALUE, "an integer cannot be raised to a negative integer power");
    /* With an exponent above 64, only the bases -1, 0 and 1 avoid overflow. For those, only the
     * exponent's parity matters. */
    int steps = (int)(exponent > 64 ? 64 + exponent % 2 : exponent);
    for (*out = pk_int(1); steps > 0; steps--) {
        if (apply_to_integers('*', out->as.i, base, out) != PK_OK) {
            *out = pk_nil();
            return error_set(PK_ERR_VALUE, "the result of '**' overflows a 64-bit integer");
        }
    }
    return PK_OK;
}

/* The comparison is exact, because a long double can represent every 64-bit integer. */
static bool compare(const char *symbol, pk_value left, pk_value right)
{
    long double a = left.tag == PK_FLOAT ? left.as.f : (long double)value_to_wide(left);
    long double b = right.tag == PK_FLOAT ? right.as.f : (long double)value_to_wide(right);
    if (*symbol == '!')
        return a != b;
    return (*symbol == '<' && a < b) || (*symbol == '>' && a > b) || (symbol[1] == '=' && a == b);
}

static double complex complex_of(pk_value number)
{
    const double *parts = pk_complex_parts(number);
    double complex z;
    memcpy(&z, parts ? parts : (double[]){value_to_double(number), 0}, sizeof z);
    return z;
}

/* A small whole exponent multiplies, so that 1j ** 2 is exactly -1. */
static double complex raise_complex(double complex base, double complex exponent)
{
    double steps = fabs(creal(exponent));
    if (cimag(exponent) != 0 || steps != trunc(steps) || steps >= 100)
        return cpow(base, exponent);
    double complex result = 1;
    for (int i = 0; i < (int)steps; i++)
        result *= base;
    return creal(exponent) < 0 ? 1 / result : result;
}

static pk_status apply_to_complex(const char *symbol, double complex a, double complex b,
                                  pk_value *out)
{
    if (strchr("%<>", *symbol))
        return error_set(PK_ERR_TYPE, "'%s' needs real numbers, not complex ones", symbol);
    if (strchr("=!", *symbol)) {
        *out = pk_bool((a == b) == (*symbol == '='));
        return PK_OK;
    }
    double complex z = *symbol == '+'   ? a + b
                       : *symbol == '-' ? a - b
                       : *symbol == '/' ? a / b
                       : symbol[1]      ? raise_complex(a, b)
                                        : a * b;
    return pk_complex(creal(z), cimag(z), out);
}

static bool is_integer_or_bool(pk_value value)
{
    return value.tag == PK_BOOL || value.tag == PK_INT || value.tag == PK_UINT;
}

static pk_status apply_to_bits(char symbol, pk_value left, pk_value right, pk_value *out)
{
    if (!is_integer_or_bool(left) || !is_integer_or_bool(right))
        return error_set(PK_ERR_TYPE, "'%c' needs integers or booleans (got %s and %s)", symbol,
                         value_kind(left), value_kind(right));
    wide a = value_to_wide(left), b = value_to_wide(right);
    wide bits = symbol == '&' ? a & b : symbol == '|' ? a | b : a ^ b;
    if (bits < INT64_MIN)
        return error_set(PK_ERR_VALUE, "the result of '%c' overflows a 64-bit integer", symbol);
    if (left.tag == PK_BOOL && right.tag == PK_BOOL)
        *out = pk_bool(bits != 0);
    else
        *out = bits < 0 ? pk_int((int64_t)bits) : pk_uint((uint64_t)bits);
    return PK_OK;
}

pk_status arithmetic_apply(lang *l, const char *symbol, pk_value left, pk_value right,
                           pk_value *out)
{
    if (left.tag == PK_ARRAY || right.tag == PK_ARRAY)
        return ops_operator(l->ops, symbol, (pk_value[]){left, right}, 2, out);
    if (strchr("&|^", *symbol))
        return apply_to_bits(*symbol, left, right, out);
    if (!value_is_number(left) || !value_is_number(right)) {
        if ((value_is_number(left) || pk_complex_parts(left)) &&
            (value_is_number(right) || pk_complex_parts(right)))
            return apply_to_complex(symbol, complex_of(left), complex_of(right), out);
        return error_set(PK_ERR_TYPE, "'%s' needs two numbers (got %s and %s)", symbol,
                         value_kind(left), value_kind(right));
    }
    bool is_power = symbol[1] == '*';
    if (strchr("=!<>", *symbol))
        *out = pk_bool(compare(symbol, left, right));
    else if (left.tag != PK_FLOAT && right.tag != PK_FLOAT)
        return is_power
                   ? raise_integer(value_to_wide(left), value_to_wide(right), out)
                   : apply_to_integers(*symbol, value_to_wide(left), value_to_wide(right), out);
    else if (is_power)
        *out = pk_float(pow(value_to_double(left), value_to_double(right)));
    else
        *out = pk_float(apply_to_floats(*symbol, value_to_double(left), value_to_double(right)));
    return PK_OK;
}

pk_status arithmetic_unary(lang *l, const char *symbol, pk_value operand, pk_value *out)
{
    if (operand.tag == PK_ARRAY)
        return ops_operator(l->ops, symbol, &operand, 1, out);
    if (*symbol == '~' && !is_integer_or_bool(operand))
        return error_set(PK_ERR_TYPE, "'~' needs an integer or a boolean (got %s)",
                         value_kind(operand));
    if (*symbol == '~')
        return apply_to_bits('^', operand, operand.tag == PK_BOOL ? pk_bool(true) : pk_int(-1),
                             out);
    const double *parts = pk_complex_parts(operand);
    if (parts)
        return pk_complex(-parts[0], -parts[1], out);
    if (!value_is_number(operand))
        return error_set(PK_ERR_TYPE, "'-' needs a number (got %s)", value_kind(operand));
    if (operand.tag != PK_FLOAT)
        return apply_to_integers('-', 0, value_to_wide(operand), out);
    *out = pk_float(-operand.as.f);
    return PK_OK;
}
