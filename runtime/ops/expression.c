/* expression.c: builds expressions, and gives their terms the types that NumPy 2 would. */
#include "ops/expression.h"

#include "core/element.h"

uint8_t expression_add(expression *e, operation op, const uint8_t *args, unsigned wanted)
{
    term *t = &e->terms[e->count];
    *t = (term){.op = (uint8_t)op, .wanted = (uint8_t)wanted};
    for (size_t i = 0; args && i < operations[op].arity; i++)
        t->args[i] = args[i];
    return (uint8_t)e->count++;
}

uint8_t expression_input(expression *e, size_t number)
{
    uint8_t added = expression_add(e, OP_input, NULL, NO_TYPE);
    e->terms[added].args[0] = (uint8_t)number;
    return added;
}

/* ---- Promotion ---- */

static pk_type smallest_float(pk_type type)
{
    return element_is_integer_or_bool(type) ? element_promote(type, PK_TYPE_FLOAT16) : type;
}

pk_type type_of_input(pk_value input)
{
    pk_type own;
    if (element_type_of(input, &own))
        return own;
    switch (input.tag) {
    case PK_ARRAY:
        return value_array(input)->type;
    case PK_BOOL:
        return PK_TYPE_BOOL;
    case PK_INT:
        return PK_TYPE_INT64;
    case PK_UINT:
        return PK_TYPE_UINT64;
    case PK_OBJECT:
        return PK_TYPE_COMPLEX128;
    default:
        return PK_TYPE_FLOAT64;
    }
}

pk_status type_check_store(pk_type result, pk_type stored)
{
    if (pk_type_kind(result) <= pk_type_kind(stored))
        return PK_OK;
    return error_set(PK_ERR_TYPE, "the result is %s, which an array of %s cannot take; use astype",
                     pk_type_name(result), pk_type_name(stored));
}

pk_type type_with_weak(pk_type strong, pk_type weak)
{
    if (element_is_inexact(strong))
        return element_is_complex(weak) ? element_complex_type(strong) : strong;
    return strong == PK_TYPE_BOOL || element_is_inexact(weak) ? weak : strong;
}

/* The common type of a term's operands from `first` on. Weak ones count only by their kind. */
static pk_type common_type(const expression *e, const term *t, size_t first)
{
    pk_type strong = PK_TYPE_BOOL, weak = PK_TYPE_BOOL;
    for (size_t i = first; i < operations[t->op].arity; i++) {
        const term *operand = &e->terms[t->args[i]];
        pk_type *side = operand->is_weak ? &weak : &strong;
        if (*side != operand->type)
            *side = *side == PK_TYPE_BOOL ? operand->type : element_promote(*side, operand->type);
    }
    return type_with_weak(strong, weak);
}

/* ---- Terms ---- */

/* Gives NO_TYPE for a signed integer and a uint64, because no type holds both exactly. */
static unsigned comparison_type(const expression *e, const term *t, pk_type common)
{
    pk_type left = e->terms[t->args[0]].type, right = e->terms[t->args[1]].type;
    if (element_is_inexact(left) || element_is_inexact(right))
        return common;
    pk_type exact = element_promote(left, right);
    return element_is_float(exact) ? NO_TYPE : exact;
}

static unsigned work_type(const expression *e, const term *t)
{
    type_rule rule = operations[t->op].rule;
    pk_type common = common_type(e, t, rule == RULE_CHOICE);
    switch (rule) {
    case RULE_NO_BOOL:
    case RULE_SHIFT:
        return common == PK_TYPE_BOOL ? PK_TYPE_INT8 : common;
    case RULE_FLOAT: {
        /* Find each operand's float first: that of their common type may be wider. */
        const term *a = &e->terms[t->args[0]], *b = &e->terms[t->args[operations[t->op].arity - 1]];
        if (a->is_weak || b->is_weak || element_is_inexact(a->type) || element_is_inexact(b->type))
            return smallest_float(common);
        return element_promote(smallest_float(a->type), smallest_float(b->type));
    }
    case RULE_SCALE:
        return smallest_float(e->terms[t->args[0]].type);
    case RULE_DOUBLE:
        return element_promote(common, PK_TYPE_FLOAT64);
    case RULE_PAIR:
        return element_promote(common, PK_TYPE_FLOAT32);
    case RULE_QUOTIENT:
        return element_is_inexact(common) ? common : PK_TYPE_FLOAT64;
    case RULE_COMPARE:
        return comparison_type(e, t, common);
    case RULE_LOGICAL:
        return PK_TYPE_BOOL;
    case RULE_GIVEN:
        return NO_TYPE;
    default:
        return common;
    }
}

static pk_type result_type(const term *t)
{
    switch (operations[t->op].rule) {
    case RULE_TEST:
    case RULE_COMPARE:
        return PK_TYPE_BOOL;
    case RULE_POSITION:
        return PK_TYPE_INT64;
    case RULE_PAIR:
        return element_complex_type(t->work);
    case RULE_TOTAL:
        if (!element_is_integer_or_bool(t->work))
            return t->work;
        return pk_type_kind(t->work) == PK_KIND_UNSIGNED ? PK_TYPE_UINT64 : PK_TYPE_INT64;
    default:
        return operations[t->op].domain == DOMAIN_TO_REAL ? element_real_type(t->work) : t->work;
    }
}

static pk_status check_kind(const expression *e, const term *t)
{
    const operation_def *def = &operations[t->op];
    if (def->rule == RULE_NUMBER && t->work == PK_TYPE_BOOL)
        return error_set(PK_ERR_TYPE, "booleans have no %s; use ^, ~ or astype",
                         t->op == OP_subtract ? "difference" : def->name);
    if ((def->rule == RULE_BITS || def->rule == RULE_SHIFT) && !element_is_integer_or_bool(t->work))
        return error_set(PK_ERR_TYPE, "bit operations need integers or booleans, not %s",
                         pk_type_name(t->work));
    if (def->rule == RULE_INTEGER && !element_is_integer(t->work))
        return error_set(PK_ERR_TYPE, "the operands must be integers, not %s",
                         pk_type_name(t->work));
    if (def->domain == DOMAIN_REAL && element_is_complex(t->work))
        return error_set(PK_ERR_TYPE, "complex numbers have no %s", def->name);
    if (def->rule == RULE_SCALE && element_is_inexact(e->terms[t->args[1]].type))
        return error_set(PK_ERR_TYPE, "the exponent must be an integer");
    return PK_OK;
}

/* ---- Host integers, which are checked before anything runs ---- */

static bool raise_exactly(int64_t base, int64_t exponent, int64_t *out)
{
    /* Past 64, only the exponent's parity can matter to a result that fits. */
    *out = 1;
    for (int64_t left = exponent > 64 ? 64 + exponent % 2 : exponent; left > 0; left--) {
        if (__builtin_mul_overflow(*out, base, out))
            return false;
    }
    return true;
}

/* Applies an operator to two integers. False if the result overflows. */
static bool compute(operation op, int64_t a, int64_t b, int64_t *out)
{
    switch (op) {
    case OP_add:
        return !__builtin_add_overflow(a, b, out);
    case OP_subtract:
        return !__builtin_sub_overflow(a, b, out);
    case OP_multiply:
        return !__builtin_mul_overflow(a, b, out);
    case OP_negative:
        return !__builtin_sub_overflow(0, a, out);
    case OP_power:
        return raise_exactly(a, b, out);
    case OP_remainder:
        *out = b == 0 || b == -1 ? 0 : a % b;
        *out += *out && (*out < 0) != (b < 0) ? b : 0;
        return true;
    case OP_bitwise_and:
        *out = a & b;
        return true;
    case OP_bitwise_or:
        *out = a | b;
        return true;
    default:
        *out = op == OP_invert ? ~a : a ^ b;
        return true;
    }
}

/* Folds constants. An integer stays weak only if the host knows its value, and so can check that it
 * fits the other operand's type. As in NumPy, only operators fold; a function gives an int64. */
static pk_status fold(term *t, const pk_value *known, pk_value *out)
{
    const operation_def *def = &operations[t->op];
    pk_value a = known[t->args[0]], b = known[t->args[def->arity - 1]];
    t->is_weak = def->symbol && a.tag == PK_INT && b.tag == PK_INT;
    if (!t->is_weak)
        return PK_OK;
    *out = pk_int(0);
    if (!compute(t->op, a.as.i, b.as.i, &out->as.i))
        return error_set(PK_ERR_VALUE, "the result of '%s' overflows a 64-bit integer",
                         def->symbol);
    return PK_OK;
}

/* A weak integer must fit the integer type that it takes. */
static pk_status check_numbers(const expression *e, const term *t, const pk_value *known)
{
    const operation_def *def = &operations[t->op];
    if (t->work == NO_TYPE || !element_is_integer(t->work))
        return PK_OK;
    for (size_t i = def->rule == RULE_CHOICE; i < def->arity; i++) {
        char scratch[ELEMENT_MAX_SIZE];
        if (e->terms[t->args[i]].is_weak && known[t->args[i]].tag != PK_NIL)
            TRY(element_store(t->work, known[t->args[i]], scratch));
    }
    return t->op == OP_power ? expression_check_exponent(known[t->args[1]]) : PK_OK;
}

pk_status expression_check_exponent(pk_value least)
{
    if (least.tag == PK_INT && least.as.i < 0)
        return error_set(PK_ERR_VALUE, "an integer cannot be raised to a negative power");
    return PK_OK;
}

/* `known` has the value of each term that is a host's number, or a weak integer; else nil. */
static pk_status resolve(expression *e, size_t number, const pk_value *inputs, pk_value *known)
{
    term *t = &e->terms[number];
    known[number] = pk_nil();
    if (t->op == OP_input) {
        pk_value input = inputs[t->args[0]];
        t->type = (uint8_t)type_of_input(input);
        t->is_weak = input.tag != PK_ARRAY && !element_type_of(input, &(pk_type){0});
        if (input.tag != PK_ARRAY)
            known[number] = input;
        return PK_OK;
    }
    t->work = (uint8_t)work_type(e, t);
    t->type = t->wanted == NO_TYPE ? (uint8_t)result_type(t) : t->wanted;
    t->is_weak = t->wanted == NO_TYPE && number + 1 < e->count;
    for (size_t i = 0; i < operations[t->op].arity; i++)
        t->is_weak &= e->terms[t->args[i]].is_weak;
    t->exponent_is_unchecked = t->op == OP_power && element_is_integer(t->work) &&
                               element_is_signed_integer(e->terms[t->args[1]].type) &&
                               known[t->args[1]].tag == PK_NIL;
    TRY(check_kind(e, t));
    TRY(check_numbers(e, t, known));
    return t->is_weak && element_is_integer(t->type) ? fold(t, known, &known[number]) : PK_OK;
}

pk_status expression_resolve(expression *e, const pk_value *inputs)
{
    pk_value known[MAX_TERMS];
    for (size_t i = 0; i < e->count; i++)
        TRY(resolve(e, i, inputs, known));
    return PK_OK;
}
