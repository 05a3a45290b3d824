/* assign.c: assignment on the device, for the array layer.
 *
 * Invariant: nothing is written unless every value fits, by the rule of core/element.h. */
#include "core/element.h"
#include "ops/codegen/kernel_table.h"
#include "ops/evaluate.h"

#include <math.h>

static uint8_t add_unary(expression *e, operation op, uint8_t operand, unsigned type)
{
    return expression_add(e, op, &operand, type);
}

static uint8_t add_binary(expression *e, operation op, uint8_t left, uint8_t right)
{
    return expression_add(e, op, (uint8_t[]){left, right}, NO_TYPE);
}

/* A value fits if a conversion leaves it equal. A floating type takes whatever a double can hold.
 * The bound keeps out floats that are too large to be exact, and integers that only seem equal
 * because the conversion back saturates. */
static pk_status check_fit(ops *o, pk_value source, pk_type to, bool *fits)
{
    pk_type from = type_of_input(source);
    double bound = element_is_float(from) ? 0x1p53
                   : element_is_float(to) ? ldexp(1, element_types[from].digits)
                                          : INFINITY;
    expression e;
    e.count = 0;
    uint8_t value = expression_input(&e, 0), real = add_unary(&e, OP_cast, value, PK_TYPE_FLOAT64);
    uint8_t converted = element_is_float(to) ? add_unary(&e, OP_cast, real, from)
                                             : add_unary(&e, OP_cast, value, to);
    uint8_t is_equal = add_binary(&e, OP_equal, converted, element_is_float(from) ? real : value);
    uint8_t size = add_unary(&e, OP_abs, real, NO_TYPE);
    uint8_t is_small = add_binary(&e, OP_less, size, expression_input(&e, 1));
    add_unary(&e, OP_all, add_binary(&e, OP_logical_and, is_equal, is_small), NO_TYPE);
    pk_value inputs[] = {source, pk_float(bound)}, all, answer = pk_nil();
    TRY(evaluate(o, &(evaluation){"fits", &e, inputs, COUNT_OF(inputs)}, &all));
    pk_status status = pk_array_get(all, NULL, 0, &answer);
    pk_release(all);
    *fits = status == PK_OK && answer.as.i;
    return status;
}

pk_status ops_assign(void *user, pk_value target, pk_value source, bool *done)
{
    *done = false;
    /* A program that brings its kernels in a bundle needs no NVRTC, and may still assign. */
    if (!kernel_table_can_compile(((ops *)user)->table))
        return PK_OK;
    pk_type to = type_of_input(target), from = type_of_input(source);
    *done = element_always_converts(to, from);
    if (!*done && !element_is_complex(from))
        TRY(check_fit(user, source, element_real_type(to), done));
    pk_value result = pk_nil();
    if (*done)
        TRY(evaluate_cast(user, source, to, target, RESULT_AS_INPUTS, &result));
    pk_release(result);
    return PK_OK;
}
