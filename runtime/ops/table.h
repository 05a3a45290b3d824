/* table.h: every operation that an expression can hold, each as one row. */
#ifndef OPS_TABLE_H
#define OPS_TABLE_H

#include "polykern.h"

/* How an operation's types follow from those of its operands, which are first promoted. */
typedef enum {
    RULE_SAME,
    RULE_NUMBER,   /* the same, but not for booleans */
    RULE_NO_BOOL,  /* the same, with int8 for booleans */
    RULE_BITS,     /* the same, but not for floats */
    RULE_SHIFT,    /* the same, with int8 for booleans, and not for floats */
    RULE_FLOAT,    /* the smallest float that holds them */
    RULE_QUOTIENT, /* float64 for integers */
    RULE_TEST,     /* a boolean */
    RULE_COMPARE,  /* a boolean, and exact between any integers */
    RULE_LOGICAL,  /* booleans in and out */
    RULE_CHOICE,   /* the first operand is a boolean, and the others are promoted */
    RULE_TOTAL,    /* integers widen to 64 bits */
    RULE_POSITION, /* int64 */
    RULE_GIVEN     /* the term names its type */
} type_rule;

/* Columns: the name, the operator's symbol, the number of operands, the type_rule, the CUDA for
 * floats, and the CUDA for integers and booleans (NULL if it is the same). In the CUDA, $1 to $3
 * are the operands, and U() makes a number unsigned, so that overflow wraps. Helpers are in
 * device.cuh. */
#define ELEMENTWISE_OPERATIONS(X)                                                                  \
    X(add, "+", 2, SAME, "$1 + $2", "U($1) + U($2)")                                               \
    X(subtract, "-", 2, NUMBER, "$1 - $2", "U($1) - U($2)")                                        \
    X(multiply, "*", 2, SAME, "$1 * $2", "U($1) * U($2)")                                          \
    X(divide, "/", 2, QUOTIENT, "float_divide($1, $2)", NULL)                                      \
    X(floor_divide, NULL, 2, NO_BOOL, "float_quotient($1, $2)", "int_quotient($1, $2)")            \
    X(remainder, "%", 2, NO_BOOL, "float_remainder($1, $2)", "int_remainder($1, $2)")              \
    X(power, "**", 2, NO_BOOL, "float_power($1, $2)", "int_power($1, $2)")                         \
    X(negative, "-", 1, NUMBER, "-$1", "0 - U($1)")                                                \
    X(abs, NULL, 1, SAME, "fabs($1)", "is_negative($1) ? 0 - U($1) : U($1)")                       \
    X(sign, NULL, 1, NUMBER, "$1 != $1 ? $1 : ($1 > 0) - ($1 < 0)", "($1 > 0) - is_negative($1)")  \
    X(square, NULL, 1, NO_BOOL, "$1 * $1", "U($1) * U($1)")                                        \
    X(minimum, NULL, 2, SAME, "lesser($1, $2)", NULL)                                              \
    X(maximum, NULL, 2, SAME, "greater($1, $2)", NULL)                                             \
    X(clip, NULL, 3, SAME, "lesser(greater($1, $2), $3)", NULL)                                    \
    X(where, NULL, 3, CHOICE, "$1 ? $2 : $3", NULL)                                                \
    X(equal, "==", 2, COMPARE, "$1 == $2", NULL)                                                   \
    X(not_equal, "!=", 2, COMPARE, "$1 != $2", NULL)                                               \
    X(less, "<", 2, COMPARE, "$1 < $2", NULL)                                                      \
    X(less_equal, "<=", 2, COMPARE, "$1 <= $2", NULL)                                              \
    X(greater, ">", 2, COMPARE, "$1 > $2", NULL)                                                   \
    X(greater_equal, ">=", 2, COMPARE, "$1 >= $2", NULL)                                           \
    X(isnan, NULL, 1, TEST, "$1 != $1", "false")                                                   \
    X(isinf, NULL, 1, TEST, "isinf($1)", "false")                                                  \
    X(isfinite, NULL, 1, TEST, "isfinite($1)", "true")                                             \
    X(logical_and, NULL, 2, LOGICAL, "$1 && $2", NULL)                                             \
    X(logical_or, NULL, 2, LOGICAL, "$1 || $2", NULL)                                              \
    X(logical_not, NULL, 1, LOGICAL, "!$1", NULL)                                                  \
    X(bitwise_and, "&", 2, BITS, "$1 & $2", NULL)                                                  \
    X(bitwise_or, "|", 2, BITS, "$1 | $2", NULL)                                                   \
    X(bitwise_xor, "^", 2, BITS, "$1 ^ $2", NULL)                                                  \
    X(invert, "~", 1, BITS, "inverted($1)", NULL)                                                  \
    X(left_shift, NULL, 2, SHIFT, "shifted_left($1, $2)", NULL)                                    \
    X(right_shift, NULL, 2, SHIFT, "shifted_right($1, $2)", NULL)                                  \
    X(floor, NULL, 1, SAME, "floor($1)", "$1")                                                     \
    X(ceil, NULL, 1, SAME, "ceil($1)", "$1")                                                       \
    X(trunc, NULL, 1, SAME, "trunc($1)", "$1")                                                     \
    X(rint, NULL, 1, FLOAT, "rint($1)", NULL)                                                      \
    X(sqrt, NULL, 1, FLOAT, "sqrt($1)", NULL)                                                      \
    X(cbrt, NULL, 1, FLOAT, "cbrt($1)", NULL)                                                      \
    X(exp, NULL, 1, FLOAT, "exp($1)", NULL)                                                        \
    X(exp2, NULL, 1, FLOAT, "exp2($1)", NULL)                                                      \
    X(expm1, NULL, 1, FLOAT, "expm1($1)", NULL)                                                    \
    X(log, NULL, 1, FLOAT, "log($1)", NULL)                                                        \
    X(log2, NULL, 1, FLOAT, "log2($1)", NULL)                                                      \
    X(log10, NULL, 1, FLOAT, "log10($1)", NULL)                                                    \
    X(log1p, NULL, 1, FLOAT, "log1p($1)", NULL)                                                    \
    X(sin, NULL, 1, FLOAT, "sin($1)", NULL)                                                        \
    X(cos, NULL, 1, FLOAT, "cos($1)", NULL)                                                        \
    X(tan, NULL, 1, FLOAT, "tan($1)", NULL)                                                        \
    X(arcsin, NULL, 1, FLOAT, "asin($1)", NULL)                                                    \
    X(arccos, NULL, 1, FLOAT, "acos($1)", NULL)                                                    \
    X(arctan, NULL, 1, FLOAT, "atan($1)", NULL)                                                    \
    X(arctan2, NULL, 2, FLOAT, "atan2($1, $2)", NULL)                                              \
    X(sinh, NULL, 1, FLOAT, "sinh($1)", NULL)                                                      \
    X(cosh, NULL, 1, FLOAT, "cosh($1)", NULL)                                                      \
    X(tanh, NULL, 1, FLOAT, "tanh($1)", NULL)                                                      \
    X(erf, NULL, 1, FLOAT, "erf($1)", NULL)                                                        \
    X(hypot, NULL, 2, FLOAT, "float_hypot($1, $2)", NULL)                                          \
    X(copysign, NULL, 2, FLOAT, "copysign($1, $2)", NULL)

/* The same columns, but the CUDA names a reducer of reduce.cuh. $W is the operands' C type, and
 * $D is double or its complex form. */
#define REDUCING_OPERATIONS(X)                                                                     \
    X(sum, NULL, 1, TOTAL, "Sum<$D>", "Sum<u64>")                                                  \
    X(prod, NULL, 1, TOTAL, "Product<$D>", "Product<u64>")                                         \
    X(mean, NULL, 1, QUOTIENT, "Mean<$D>", NULL)                                                   \
    X(min, NULL, 1, SAME, "Extreme<$W, false>", NULL)                                              \
    X(max, NULL, 1, SAME, "Extreme<$W, true>", NULL)                                               \
    X(argmin, NULL, 1, POSITION, "Position<$W, false>", NULL)                                      \
    X(argmax, NULL, 1, POSITION, "Position<$W, true>", NULL)                                       \
    X(all, NULL, 1, LOGICAL, "Extreme<bool, false>", NULL)                                         \
    X(any, NULL, 1, LOGICAL, "Extreme<bool, true>", NULL)                                          \
    X(dot, NULL, 2, SAME, "Sum<$D>", "Sum<u64>")

/* Terms that users cannot call by name, and then the other steps of codegen/form.h. $T is the
 * result's type. */
#define INNER_OPERATIONS(X)                                                                        \
    X(input, NULL, 0, GIVEN, NULL, NULL)                                                           \
    X(index, NULL, 0, GIVEN, NULL, NULL)                                                           \
    X(cast, NULL, 1, GIVEN, "$1", NULL)                                                            \
    X(complex, NULL, 2, GIVEN, "$T::Value($1, $2)", NULL)                                          \
    X(number, NULL, 0, GIVEN, NULL, NULL)                                                          \
    X(store, NULL, 1, GIVEN, NULL, NULL)                                                           \
    X(loop, NULL, 0, GIVEN, NULL, NULL)                                                            \
    X(phase, NULL, 0, GIVEN, NULL, NULL)

/* More such terms, from random.cuh. The first three take a seed and an index. The others take a key
 * and their parameters. */
#define RANDOM_OPERATIONS(X)                                                                       \
    X(uniform, NULL, 2, GIVEN, "uniform<$T>($1, $2)", NULL)                                        \
    X(normal, NULL, 2, GIVEN, "normal($T::Value(), $1, $2)", NULL)                                 \
    X(integer, NULL, 3, GIVEN, "integer($1, $2, $3)", NULL)                                        \
    X(exponential, NULL, 2, GIVEN, "$2 * Draws($1).exponential()", NULL)                           \
    X(laplace, NULL, 3, GIVEN, "$2 + ($1 & 1 ? $3 : -$3) * Draws($1).exponential()", NULL)         \
    X(lognormal, NULL, 3, GIVEN, "exp($2 + $3 * Draws($1).normal())", NULL)                        \
    X(gamma, NULL, 3, GIVEN, "draw_gamma($1, $2, $3)", NULL)                                       \
    X(beta, NULL, 3, GIVEN, "draw_beta($1, $2, $3)", NULL)                                         \
    X(chisquare, NULL, 2, GIVEN, "draw_gamma($1, $2 / 2, 2)", NULL)                                \
    X(standard_t, NULL, 2, GIVEN, "draw_student($1, $2)", NULL)                                    \
    X(geometric, NULL, 2, GIVEN, "draw_geometric($1, $2)", NULL)                                   \
    X(poisson, NULL, 2, GIVEN, "draw_poisson($1, $2)", NULL)                                       \
    X(binomial, NULL, 3, GIVEN, "draw_binomial($1, $2, $3)", NULL)

#define ALL_OPERATIONS(X)                                                                          \
    ELEMENTWISE_OPERATIONS(X) REDUCING_OPERATIONS(X) INNER_OPERATIONS(X) RANDOM_OPERATIONS(X)

typedef enum {
#define X(name, ...) OP_##name,
    ALL_OPERATIONS(X)
#undef X
} operation;

typedef struct {
    const char *name, *symbol;
    size_t arity;
    type_rule rule;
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

/* Whether it takes only a few instructions. The maths functions after sqrt do not. */
static inline bool operation_is_cheap(operation op)
{
    return (op <= OP_sqrt && op != OP_floor_divide && op != OP_remainder && op != OP_power) ||
           (op >= OP_input && op <= OP_cast);
}

/* These find only operations that users can name, and set no error. */
bool operation_named(const char *name, operation *out);
bool operation_of_symbol(const char *symbol, size_t arity, operation *out);

#endif
