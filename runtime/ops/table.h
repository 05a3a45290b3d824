/* table.h: every operation that an expression can hold, each as one row. */
#ifndef OPS_TABLE_H
#define OPS_TABLE_H

#include "polykern.h"

/* How an operation's types follow from those of its operands, which are first promoted. */
typedef enum {
    RULE_SAME,
    RULE_NUMBER,   /* the same, but not for booleans */
    RULE_NO_BOOL,  /* the same, with int8 for booleans */
    RULE_INTEGER,  /* the same, but only for integers */
    RULE_BITS,     /* the same, but not for floats */
    RULE_SHIFT,    /* the same, with int8 for booleans, and not for floats */
    RULE_FLOAT,    /* the smallest float that holds them */
    RULE_SCALE,    /* the smallest float that holds the first; the second must be an integer */
    RULE_DOUBLE,   /* float64 or complex128 */
    RULE_PAIR,     /* a complex type, whose parts hold them */
    RULE_QUOTIENT, /* float64 for integers */
    RULE_TEST,     /* a boolean */
    RULE_COMPARE,  /* a boolean, and exact between any integers */
    RULE_LOGICAL,  /* booleans in and out */
    RULE_CHOICE,   /* the first operand is a boolean, and the others are promoted */
    RULE_TOTAL,    /* integers widen to 64 bits */
    RULE_POSITION, /* int64 */
    RULE_GIVEN     /* the term names its type */
} type_rule;

/* What an operation does with complex operands. */
typedef enum {
    DOMAIN_ANY,
    DOMAIN_REAL,   /* refuses them */
    DOMAIN_TO_REAL /* gives the type of their parts */
} operation_domain;

/* Columns: the name, the operator's symbol, the number of operands, the type_rule, the domain, the
 * CUDA for floats and complex numbers, the CUDA for integers and booleans (NULL if it is the same),
 * other names, and what `help` says that it gives.
 *
 * In the CUDA, $1 to $3 are the operands, $W is their C type, and $T is the result's type of
 * types.cuh. U() makes a number unsigned, so that overflow wraps. Helpers are in device.cuh and
 * complex.cuh. */
#define ELEMENTWISE_OPERATIONS(X)                                                                  \
    X(add, "+", 2, SAME, ANY, "$1 + $2", "U($1) + U($2)", "", "a + b")                             \
    X(subtract, "-", 2, NUMBER, ANY, "$1 - $2", "U($1) - U($2)", "", "a - b")                      \
    X(multiply, "*", 2, SAME, ANY, "$1 * $2", "U($1) * U($2)", "", "a * b")                        \
    X(divide, "/", 2, QUOTIENT, ANY, "float_divide($1, $2)", NULL, "|true_divide", "a / b")        \
    X(negative, "-", 1, NUMBER, ANY, "-$1", "0 - U($1)", "", "-a")                                 \
    X(positive, NULL, 1, NUMBER, ANY, "$1", NULL, "", "a copy")                                    \
    X(abs, NULL, 1, SAME, TO_REAL, "fabs($1)", "magnitude($1)", "|absolute", "the absolute value") \
    X(fabs, NULL, 1, FLOAT, REAL, "fabs($1)", NULL, "", "the absolute value as a float")           \
    X(sign, NULL, 1, NUMBER, ANY, "float_sign($1)", "($1 > 0) - is_negative($1)", "",              \
      "a / abs(a), or 0")                                                                          \
    X(square, NULL, 1, NO_BOOL, ANY, "$1 * $1", "U($1) * U($1)", "", "a * a")                      \
    X(reciprocal, NULL, 1, NO_BOOL, ANY, "($W)1 / $1", "magnitude($1) == 1 ? $1 : 0", "", "1 / a") \
    X(conj, NULL, 1, NO_BOOL, ANY, "conjugate($1)", NULL, "|conjugate|.conj|.conjugate",           \
      "the complex conjugate")                                                                     \
    X(complex, NULL, 2, PAIR, REAL, "$T::Value($1, $2)", NULL, "", "a + b * 1j")                   \
    X(minimum, NULL, 2, SAME, ANY, "lesser($1, $2)", NULL, "",                                     \
      "the lesser, or NaN if either is NaN")                                                       \
    X(maximum, NULL, 2, SAME, ANY, "greater($1, $2)", NULL, "",                                    \
      "the greater, or NaN if either is NaN")                                                      \
    X(fmin, NULL, 2, SAME, ANY, "$1 <= $2 || $2 != $2 ? $1 : $2", NULL, "",                        \
      "the lesser, and ignores a NaN")                                                             \
    X(fmax, NULL, 2, SAME, ANY, "$1 >= $2 || $2 != $2 ? $1 : $2", NULL, "",                        \
      "the greater, and ignores a NaN")                                                            \
    X(heaviside, NULL, 2, FLOAT, REAL, "$1 == 0 ? $2 : $1 != $1 ? $1 : $1 > 0", NULL, "",          \
      "0, b or 1, by the sign of a")                                                               \
    X(equal, "==", 2, COMPARE, ANY, "$1 == $2", NULL, "", "a == b")                                \
    X(not_equal, "!=", 2, COMPARE, ANY, "$1 != $2", NULL, "", "a != b")                            \
    X(less, "<", 2, COMPARE, ANY, "$1 < $2", NULL, "", "a < b")                                    \
    X(less_equal, "<=", 2, COMPARE, ANY, "$1 <= $2", NULL, "", "a <= b")                           \
    X(greater, ">", 2, COMPARE, ANY, "$1 > $2", NULL, "", "a > b")                                 \
    X(greater_equal, ">=", 2, COMPARE, ANY, "$1 >= $2", NULL, "", "a >= b")                        \
    X(isnan, NULL, 1, TEST, ANY, "$1 != $1", "false", "", "whether a is NaN")                      \
    X(isinf, NULL, 1, TEST, ANY, "isinf($1)", "false", "", "whether a is infinite")                \
    X(isposinf, NULL, 1, TEST, REAL, "isinf($1) && $1 > 0", "false", "", "whether a is +inf")      \
    X(isneginf, NULL, 1, TEST, REAL, "isinf($1) && $1 < 0", "false", "", "whether a is -inf")      \
    X(isfinite, NULL, 1, TEST, ANY, "isfinite($1)", "true", "", "whether a is finite")             \
    X(isreal, NULL, 1, TEST, ANY, "imaginary($1) == 0", NULL, "",                                  \
      "whether the imaginary part is 0")                                                           \
    X(iscomplex, NULL, 1, TEST, ANY, "imaginary($1) != 0", NULL, "",                               \
      "whether the imaginary part is not 0")                                                       \
    X(signbit, NULL, 1, TEST, REAL, "signbit($1)", "is_negative($1)", "",                          \
      "whether the sign bit is set")                                                               \
    X(logical_and, NULL, 2, LOGICAL, ANY, "$1 && $2", NULL, "", "whether both are true")           \
    X(logical_or, NULL, 2, LOGICAL, ANY, "$1 || $2", NULL, "", "whether either is true")           \
    X(logical_xor, NULL, 2, LOGICAL, ANY, "$1 != $2", NULL, "", "whether just one is true")        \
    X(logical_not, NULL, 1, LOGICAL, ANY, "!$1", NULL, "", "whether a is false")                   \
    X(bitwise_and, "&", 2, BITS, ANY, "$1 & $2", NULL, "", "a & b")                                \
    X(bitwise_or, "|", 2, BITS, ANY, "$1 | $2", NULL, "", "a | b")                                 \
    X(bitwise_xor, "^", 2, BITS, ANY, "$1 ^ $2", NULL, "", "a ^ b")                                \
    X(invert, "~", 1, BITS, ANY, "inverted($1)", NULL, "|bitwise_invert|bitwise_not", "~a")        \
    X(left_shift, NULL, 2, SHIFT, ANY, "shifted_left($1, $2)", NULL, "|bitwise_left_shift",        \
      "a << b")                                                                                    \
    X(right_shift, NULL, 2, SHIFT, ANY, "shifted_right($1, $2)", NULL, "|bitwise_right_shift",     \
      "a >> b")                                                                                    \
    X(floor, NULL, 1, SAME, REAL, "floor($1)", "$1", "", "a rounded down")                         \
    X(ceil, NULL, 1, SAME, REAL, "ceil($1)", "$1", "", "a rounded up")                             \
    X(trunc, NULL, 1, SAME, REAL, "trunc($1)", "$1", "|fix", "a rounded towards 0")                \
    X(rint, NULL, 1, FLOAT, ANY, "rint($1)", NULL, "",                                             \
      "the nearest whole float, with ties to even")                                                \
    X(deg2rad, NULL, 1, FLOAT, REAL, "$1 * ($W)(PI / 180)", NULL, "|radians",                      \
      "degrees as radians")                                                                        \
    X(rad2deg, NULL, 1, FLOAT, REAL, "$1 * ($W)(180 / PI)", NULL, "|degrees",                      \
      "radians as degrees")                                                                        \
    X(sqrt, NULL, 1, FLOAT, ANY, "sqrt($1)", NULL, "", "the square root")                          \
    X(floor_divide, NULL, 2, NO_BOOL, REAL, "float_quotient($1, $2)", "int_quotient($1, $2)", "",  \
      "a / b rounded down")                                                                        \
    X(remainder, "%", 2, NO_BOOL, REAL, "float_remainder($1, $2)", "int_remainder($1, $2)",        \
      "|mod", "the remainder with the sign of b")                                                  \
    X(fmod, NULL, 2, NO_BOOL, REAL, "fmod($1, $2)", "int_fmod($1, $2)", "",                        \
      "the remainder with the sign of a")                                                          \
    X(gcd, NULL, 2, INTEGER, ANY, "int_gcd($1, $2)", NULL, "", "the greatest common divisor")      \
    X(lcm, NULL, 2, INTEGER, ANY, "int_lcm($1, $2)", NULL, "", "the least common multiple")        \
    X(power, "**", 2, NO_BOOL, ANY, "float_power($1, $2)", "int_power($1, $2)", "|pow", "a ** b")  \
    X(float_power, NULL, 2, DOUBLE, ANY, "float_power($1, $2)", NULL, "",                          \
      "a ** b in double precision")                                                                \
    X(cbrt, NULL, 1, FLOAT, REAL, "cbrt($1)", NULL, "", "the cube root")                           \
    X(exp, NULL, 1, FLOAT, ANY, "exp($1)", NULL, "", "e ** a")                                     \
    X(exp2, NULL, 1, FLOAT, ANY, "exp2($1)", NULL, "", "2 ** a")                                   \
    X(expm1, NULL, 1, FLOAT, ANY, "expm1($1)", NULL, "", "exp(a) - 1, accurately for a small a")   \
    X(log, NULL, 1, FLOAT, ANY, "log($1)", NULL, "", "the natural logarithm")                      \
    X(log2, NULL, 1, FLOAT, ANY, "log2($1)", NULL, "", "the logarithm to base 2")                  \
    X(log10, NULL, 1, FLOAT, ANY, "log10($1)", NULL, "", "the logarithm to base 10")               \
    X(log1p, NULL, 1, FLOAT, ANY, "log1p($1)", NULL, "", "log(1 + a), accurately for a small a")   \
    X(logaddexp, NULL, 2, FLOAT, REAL, "greater($1, $2) + log1p(exp(-gap($1, $2)))", NULL, "",     \
      "log(exp(a) + exp(b)) without overflow")                                                     \
    X(sin, NULL, 1, FLOAT, ANY, "sin($1)", NULL, "", "the sine")                                   \
    X(cos, NULL, 1, FLOAT, ANY, "cos($1)", NULL, "", "the cosine")                                 \
    X(tan, NULL, 1, FLOAT, ANY, "tan($1)", NULL, "", "the tangent")                                \
    X(arcsin, NULL, 1, FLOAT, ANY, "asin($1)", NULL, "|asin", "the inverse sine")                  \
    X(arccos, NULL, 1, FLOAT, ANY, "acos($1)", NULL, "|acos", "the inverse cosine")                \
    X(arctan, NULL, 1, FLOAT, ANY, "atan($1)", NULL, "|atan", "the inverse tangent")               \
    X(arctan2, NULL, 2, FLOAT, REAL, "atan2($1, $2)", NULL, "|atan2",                              \
      "the angle of the point (b, a)")                                                             \
    X(sinh, NULL, 1, FLOAT, ANY, "sinh($1)", NULL, "", "the hyperbolic sine")                      \
    X(cosh, NULL, 1, FLOAT, ANY, "cosh($1)", NULL, "", "the hyperbolic cosine")                    \
    X(tanh, NULL, 1, FLOAT, ANY, "tanh($1)", NULL, "", "the hyperbolic tangent")                   \
    X(arcsinh, NULL, 1, FLOAT, ANY, "asinh($1)", NULL, "|asinh", "the inverse hyperbolic sine")    \
    X(arccosh, NULL, 1, FLOAT, ANY, "acosh($1)", NULL, "|acosh", "the inverse hyperbolic cosine")  \
    X(arctanh, NULL, 1, FLOAT, ANY, "atanh($1)", NULL, "|atanh", "the inverse hyperbolic tangent") \
    X(sinc, NULL, 1, QUOTIENT, ANY, "sine_ratio($1 * ($W)PI)", NULL, "",                           \
      "sin(pi * a) / (pi * a), or 1 at 0")                                                         \
    X(erf, NULL, 1, FLOAT, REAL, "erf($1)", NULL, "", "the error function")                        \
    X(hypot, NULL, 2, FLOAT, REAL, "float_hypot($1, $2)", NULL, "",                                \
      "sqrt(a * a + b * b) without overflow")                                                      \
    X(copysign, NULL, 2, FLOAT, REAL, "copysign($1, $2)", NULL, "", "a with the sign of b")        \
    X(nextafter, NULL, 2, FLOAT, REAL, "next_after<$T>($1, $2)", NULL, "",                         \
      "the next float after a, towards b")                                                         \
    X(spacing, NULL, 1, FLOAT, REAL, "next_after<$T>($1, ($1 < 0 ? -1 : 1) / ($W)0) - $1", NULL,   \
      "", "the step to the next float away from 0")                                                \
    X(ldexp, NULL, 2, SCALE, REAL, "ldexp($1, t_int32::from($2))", NULL, "", "a * 2 ** b")

/* Element-wise operations whose functions do more, and so have rows of their own. These and the
 * lists below lack the last two columns. */
#define WRAPPED_OPERATIONS(X)                                                                      \
    X(angle, NULL, 1, FLOAT, TO_REAL, "angle($1)", NULL)                                           \
    X(clip, NULL, 3, SAME, ANY, "lesser(greater($1, $2), $3)", NULL)                               \
    X(where, NULL, 3, CHOICE, ANY, "$1 ? $2 : $3", NULL)                                           \
    X(round, NULL, 1, SAME, ANY, "rint($1)", "$1")                                                 \
    X(real, NULL, 1, SAME, TO_REAL, "$1", NULL)                                                    \
    X(imag, NULL, 1, SAME, TO_REAL, "imaginary($1)", NULL)

/* The CUDA names a reducer of reduce.cuh. $D is double, or its complex form. Users cannot name
 * those from `moments` on, which give two statistics as the parts of a complex number. */
#define REDUCING_OPERATIONS(X)                                                                     \
    X(sum, NULL, 1, TOTAL, ANY, "Sum<$D>", "Sum<u64>")                                             \
    X(prod, NULL, 1, TOTAL, ANY, "Product<$D>", "Product<u64>")                                    \
    X(mean, NULL, 1, QUOTIENT, ANY, "Mean<$D>", NULL)                                              \
    X(min, NULL, 1, SAME, ANY, "Extreme<$W, false>", NULL)                                         \
    X(max, NULL, 1, SAME, ANY, "Extreme<$W, true>", NULL)                                          \
    X(argmin, NULL, 1, POSITION, ANY, "Position<$W, false>", NULL)                                 \
    X(argmax, NULL, 1, POSITION, ANY, "Position<$W, true>", NULL)                                  \
    X(all, NULL, 1, LOGICAL, ANY, "Extreme<bool, false>", NULL)                                    \
    X(any, NULL, 1, LOGICAL, ANY, "Extreme<bool, true>", NULL)                                     \
    X(dot, NULL, 2, SAME, ANY, "Sum<$D>", "Sum<u64>")                                              \
    X(moments, NULL, 1, SAME, REAL, "Moments<$W>", NULL)                                           \
    X(exponentials, NULL, 1, SAME, REAL, "Exponentials<$W>", NULL)

/* Terms that users cannot call by name, and then the other steps of codegen/form.h. */
#define INNER_OPERATIONS(X)                                                                        \
    X(input, NULL, 0, GIVEN, ANY, NULL, NULL)                                                      \
    X(index, NULL, 0, GIVEN, ANY, NULL, NULL)                                                      \
    X(displaced, NULL, 1, GIVEN, ANY, NULL, NULL)                                                  \
    X(cast, NULL, 1, GIVEN, ANY, "$1", NULL)                                                       \
    X(linear, NULL, 0, GIVEN, ANY, NULL, NULL)                                                     \
    X(rms_norm, NULL, 0, GIVEN, ANY, NULL, NULL)                                                   \
    X(number, NULL, 0, GIVEN, ANY, NULL, NULL)                                                     \
    X(store, NULL, 1, GIVEN, ANY, NULL, NULL)                                                      \
    X(loop, NULL, 0, GIVEN, ANY, NULL, NULL)                                                       \
    X(phase, NULL, 0, GIVEN, ANY, NULL, NULL)

/* The terms of nn's activations. The tanh form of gelu is a * sigmoid(2u), since 1 + tanh(u) would
 * cancel for a negative u. */
#define ACTIVATION_OPERATIONS(X)                                                                   \
    X(relu, NULL, 1, SAME, REAL, "greater($1, ($W)0)", NULL)                                       \
    X(silu, NULL, 1, FLOAT, REAL, "float_divide($1, 1 + exp(-$1))", NULL)                          \
    X(gelu, NULL, 1, FLOAT, REAL, "$1 * ($W)0.5 * (1 + erf($1 * ($W)0.70710678118654752))", NULL)  \
    X(gelu_tanh, NULL, 1, FLOAT, REAL,                                                             \
      "float_divide($1, 1 + exp($1 * ($W)-1.5957691216057308 * (1 + ($W)0.044715 * $1 * $1)))",    \
      NULL)

/* The terms of random.cuh. The first three take a seed and an index. The others take a key and
 * their parameters. */
#define RANDOM_OPERATIONS(X)                                                                       \
    X(uniform, NULL, 2, GIVEN, ANY, "uniform<$T>($1, $2)", NULL)                                   \
    X(normal, NULL, 2, GIVEN, ANY, "normal($T::Value(), $1, $2)", NULL)                            \
    X(integer, NULL, 3, GIVEN, ANY, "integer($1, $2, $3)", NULL)                                   \
    X(exponential, NULL, 2, GIVEN, ANY, "$2 * Draws($1).exponential()", NULL)                      \
    X(laplace, NULL, 3, GIVEN, ANY, "$2 + ($1 & 1 ? $3 : -$3) * Draws($1).exponential()", NULL)    \
    X(lognormal, NULL, 3, GIVEN, ANY, "exp($2 + $3 * Draws($1).normal())", NULL)                   \
    X(gamma, NULL, 3, GIVEN, ANY, "draw_gamma($1, $2, $3)", NULL)                                  \
    X(beta, NULL, 3, GIVEN, ANY, "draw_beta($1, $2, $3)", NULL)                                    \
    X(chisquare, NULL, 2, GIVEN, ANY, "draw_gamma($1, $2 / 2, 2)", NULL)                           \
    X(standard_t, NULL, 2, GIVEN, ANY, "draw_student($1, $2)", NULL)                               \
    X(geometric, NULL, 2, GIVEN, ANY, "draw_geometric($1, $2)", NULL)                              \
    X(poisson, NULL, 2, GIVEN, ANY, "draw_poisson($1, $2)", NULL)                                  \
    X(binomial, NULL, 3, GIVEN, ANY, "draw_binomial($1, $2, $3)", NULL)

#define ALL_OPERATIONS(X)                                                                          \
    ELEMENTWISE_OPERATIONS(X)                                                                      \
    WRAPPED_OPERATIONS(X)                                                                          \
    REDUCING_OPERATIONS(X) INNER_OPERATIONS(X) ACTIVATION_OPERATIONS(X) RANDOM_OPERATIONS(X)

typedef enum {
#define X(name, ...) OP_##name,
    ALL_OPERATIONS(X)
#undef X
} operation;

typedef struct {
    const char *name, *symbol;
    size_t arity;
    type_rule rule;
    operation_domain domain;
    const char *for_floats, *for_integers;
} operation_def;

extern const operation_def operations[];

static inline bool operation_reduces(operation op)
{
    return op >= OP_sum && op < OP_input;
}

static inline bool operation_is_random(operation op)
{
    return op >= OP_uniform;
}

/* Whether an element of its result needs whole rows of its inputs. See nn/linear.h. */
static inline bool operation_takes_rows(operation op)
{
    return op == OP_linear || op == OP_rms_norm;
}

/* Whether it takes only a few instructions. Those after sqrt, up to angle, do not. */
static inline bool operation_is_cheap(operation op)
{
    return op <= OP_sqrt || (op > OP_angle && op <= OP_cast && !operation_reduces(op));
}

/* These find only operations that users can name, and set no error. */
bool operation_named(const char *name, operation *out);
bool operation_of_symbol(const char *symbol, size_t arity, operation *out);

#endif
