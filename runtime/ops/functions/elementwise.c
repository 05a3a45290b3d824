/* elementwise.c: the rows of table.h as functions, each an expression of one term. */
#include "ops/functions/elementwise.h"

#include "ops/arguments.h"

pk_status operation_apply(ops *o, operation op, unsigned type, evaluation job, pk_value *out)
{
    expression e;
    uint8_t operands[3];
    e.count = 0;
    job.name = operations[op].name;
    job.expression = &e;
    job.input_count = operations[op].arity;
    for (size_t i = 0; i < job.input_count; i++) {
        operands[i] = expression_input(&e, i);
        if (type != NO_TYPE)
            operands[i] = expression_add(&e, OP_cast, &operands[i], type);
    }
    expression_add(&e, op, operands, type);
    return evaluate(o, &job, out);
}

pk_value call_operation(op_call *c, operation op, unsigned type, evaluation job)
{
    pk_value result = pk_nil();
    return MAKE(c, result, operation_apply(c->ops, op, type, job, &result));
}

/* ---- NumPy's keywords ---- */

enum { OUT, DTYPE, WHERE, CASTING }; /* after the operands */

/* `dtype` is the result's type. Where that is the operands' type too, they are converted first. */
static pk_value apply_in_type(op_call *c, operation op, const pk_value *args, pk_type type,
                              bool is_unsafe)
{
    const operation_def *def = &operations[op];
    bool converts = def->rule != RULE_TEST && def->rule != RULE_COMPARE && def->rule != RULE_PAIR &&
                    def->rule != RULE_SCALE;
    pk_value inputs[3];
    for (size_t i = 0; i < def->arity; i++) {
        inputs[i] = value_is_scalar(args[i]) ? args[i] : array_value(call_array(c, args[i]));
        pk_type own = type_of_input(inputs[i]);
        converts &= def->domain != DOMAIN_TO_REAL || !element_is_complex(own);
        if (converts && !is_unsafe && def->rule != RULE_LOGICAL &&
            !(inputs[i].tag == PK_INT && element_is_integer(type)))
            (void)ATTEMPT(c, type_check_store(own, type));
    }
    return call_cast(
        c, call_operation(c, op, converts ? type : NO_TYPE, (evaluation){.inputs = inputs}), type);
}

static pk_value apply_with_keywords(op_call *c, operation op, const pk_value *args)
{
    const pk_value *keywords = args + operations[op].arity;
    bool is_unsafe = call_choice(c, keywords[CASTING], "casting", "same_kind|unsafe");
    pk_value result =
        keywords[DTYPE].tag == PK_NIL
            ? call_operation(c, op, NO_TYPE, (evaluation){.inputs = args})
            : apply_in_type(c, op, args, call_type(c, keywords[DTYPE], PK_TYPE_BOOL), is_unsafe);
    pk_value old = pk_bool(false); /* what `where` leaves: zeros, or the elements of `out` */
    if (c->out.tag != PK_NIL) {
        const array *target = call_array(c, c->out);
        if (!is_unsafe)
            (void)ATTEMPT(c, type_check_store(call_array(c, result)->type, target->type));
        old = array_value(target);
        result = CALL(c, broadcast_to, call_cast(c, result, target->type),
                      call_integers(c, target->shape, target->rank));
    }
    return keywords[WHERE].tag == PK_NIL ? result : CALL(c, where, keywords[WHERE], result, old);
}

pk_value function_elementwise(op_call *c, const pk_value *args)
{
    operation op = c->variant;
    const pk_value *keywords = args + operations[op].arity;
    if (keywords[DTYPE].tag | keywords[WHERE].tag | keywords[CASTING].tag)
        return apply_with_keywords(c, op, args);
    return call_operation(c, op, NO_TYPE, (evaluation){.inputs = args, .out = keywords[OUT]});
}

/* ---- Members, whose first argument is the function's name ---- */

static pk_value apply_named(op_call *c, pk_value name, pk_value a, pk_value b, pk_value type)
{
    const char *function = pk_string_text(name, NULL);
    if (function_find(NULL, function)->positional != 3)
        return call_fail(c, PK_ERR_VALUE, "%s does not take two operands", function);
    return call_named(c, function, VALUES(a, b, NAMED(dtype, type)));
}

static pk_value outer(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[1]), *b = value_array(args[2]);
    int64_t shape[2 * ARRAY_MAX_RANK];
    if (a->rank + b->rank > ARRAY_MAX_RANK)
        return call_fail(c, PK_ERR_VALUE, "an array has at most %d dimensions", ARRAY_MAX_RANK);
    for (size_t d = 0; d < a->rank + b->rank; d++)
        shape[d] = d < a->rank ? a->shape[d] : 1;
    pk_value column = CALL(c, reshape, args[1], call_integers(c, shape, a->rank + b->rank));
    return apply_named(c, args[0], column, args[2], args[4]);
}

/* Combines the two halves of an axis until one element is left, so the order must not matter. */
static pk_value fold_axis(op_call *c, pk_value name, pk_value x, size_t axis)
{
    int64_t length = call_array(c, x)->shape[axis];
    if (!length)
        return call_fail(c, PK_ERR_VALUE, "there is no %s of no elements",
                         pk_string_text(name, NULL));
    for (; length > 1; length = (length + 1) / 2) {
        pk_value low = call_slice(c, x, axis, 0, length / 2, 1);
        pk_value high = call_slice(c, x, axis, (length + 1) / 2, length / 2, 1);
        call_store(c, low, apply_named(c, name, low, high, pk_nil()));
    }
    return call_slice(c, x, axis, 0, 1, 1);
}

/* The type of the function's result, for two operands of x's type. */
static pk_type folded_type(op_call *c, pk_value name, pk_value x)
{
    pk_value probe = call_new_array(c, call_array(c, x)->type, &(int64_t){0}, 1);
    return call_array(c, apply_named(c, name, probe, probe, pk_nil()))->type;
}

static pk_value fold(op_call *c, pk_value name, pk_value x, pk_value axis, bool keeps_dimensions)
{
    uint64_t axes = 0;
    (void)ATTEMPT(c, arguments_axes(axis, call_array(c, x)->rank, &axes, NULL));
    x = CALL(c, astype, x, call_type_name(c, folded_type(c, name, x)));
    for (; axes && call_ok(c); axes &= axes - 1)
        x = fold_axis(c, name, x, (size_t)__builtin_ctzll(axes));
    return CALL(c, copy, keeps_dimensions ? x : CALL(c, squeeze, x, axis));
}

static pk_value reduce(op_call *c, const pk_value *args)
{
    enum { NAME, X, AXIS, TYPE, INTO, KEEPDIMS };
    static const char *const reductions[] = {
        [OP_add] = "sum",     [OP_multiply] = "prod",   [OP_minimum] = "min",
        [OP_maximum] = "max", [OP_logical_and] = "all", [OP_logical_or] = "any",
        [OP_input] = NULL};
    operation op = OP_add;
    operation_named(pk_string_text(args[NAME], NULL), &op);
    pk_type type = call_type(c, args[TYPE], value_array(args[X])->type);
    pk_value x = call_cast(c, args[X], type),
             axis = value_array(args[X])->rank ? args[AXIS] : pk_nil();
    if (reductions[op]) {
        x = call_named(c, reductions[op],
                       VALUES(x, NAMED(axis, axis), NAMED(keepdims, args[KEEPDIMS])));
        return args[TYPE].tag == PK_NIL ? x : call_cast(c, x, type);
    }
    static const operation unordered[] = {
        OP_fmin,        OP_fmax, OP_logical_xor, OP_bitwise_and, OP_bitwise_or,
        OP_bitwise_xor, OP_gcd,  OP_lcm,         OP_logaddexp,   OP_hypot};
    for (size_t i = 0; i < COUNT_OF(unordered); i++) {
        if (unordered[i] == op)
            return fold(c, args[NAME], x, axis, call_flag(c, args[KEEPDIMS], "keepdims"));
    }
    return call_fail(c, PK_ERR_UNSUPPORTED,
                     "%s cannot reduce, since the order of its operands matters",
                     operations[op].name);
}

/* Each result starts as the first element of its run, and `at` applies the others in order. */
static pk_value reduceat(op_call *c, const pk_value *args)
{
    enum { NAME, X, INDICES, AXIS, TYPE };
    pk_value name = args[NAME], zero = pk_int(0), x = CALL(c, moveaxis, args[X], args[AXIS], zero);
    if (value_array(args[INDICES])->rank != 1)
        return call_fail(c, PK_ERR_VALUE, "'indices' must have one dimension");
    pk_type type = folded_type(c, name, x);
    operation op = OP_add;
    operation_named(pk_string_text(name, NULL), &op);
    if (op == OP_add || op == OP_multiply)
        type = call_array(c, CALL(c, sum, call_new_array(c, type, NULL, 0)))->type;
    x = call_cast(c, x, call_type(c, args[TYPE], type));
    int64_t count = value_array(args[INDICES])->shape[0];
    pk_value starts = call_cast(c, args[INDICES], PK_TYPE_INT64);
    pk_value result = CALL(c, take, x, count ? args[INDICES] : starts, zero);
    if (call_flag(c, FORMULA(c, "any(i < 0)", starts), "any"))
        return call_fail(c, PK_ERR_INDEX, "an index is negative");
    if (!call_ok(c))
        return pk_nil();
    pk_value gaps = CALL(c, diff, starts, NAMED(append, pk_int(value_array(x)->shape[0])));
    pk_value others = FORMULA(c, "maximum(gap - 1, 0)", gaps);
    pk_value runs = CALL(c, repeat, CALL(c, arange, pk_int(count)), others);
    pk_value shifts = FORMULA(c, "start + 1 + n - end", starts, others, CALL(c, cumsum, others));
    pk_value positions =
        CALL(c, add, CALL(c, take, shifts, runs), CALL(c, arange, CALL(c, size, runs)));
    CALL(c, ufunc.at, name, result, runs, CALL(c, take, x, positions, zero));
    return CALL(c, ascontiguousarray, CALL(c, moveaxis, result, zero, args[AXIS]));
}

/* ---- Operators and expressions ---- */

pk_status ops_operator(ops *o, const char *symbol, const pk_value *operands, size_t count,
                       pk_value *out)
{
    operation op;
    if (!operation_of_symbol(symbol, count, &op))
        return error_set(PK_ERR_TYPE, "'%s' does not work on arrays", symbol);
    return operation_apply(o, op, NO_TYPE, (evaluation){.inputs = operands}, out);
}

static pk_value fuse(op_call *c, const pk_value *args)
{
    pk_value made = pk_nil();
    return MAKE(c, made, ops_fuse(c->ops, args[0], &made));
}

#define OPERANDS_1 "a"
#define OPERANDS_2 "a, b"
#define ROW(name, symbol, arity, rule, domain, floats, integers, aliases, help)                    \
    {#name aliases, OPERANDS_##arity ", out=nil, *, dtype=nil, where=nil, casting='same_kind'",    \
     "for each element, gives " help, function_elementwise, OP_##name},

const function_row elementwise_functions[] = {
    {"fuse", "text", "turns an expression over arrays into one kernel", fuse},
    {"ufunc.outer", "function, @a, @b, out=nil, *, dtype=nil",
     "applies the function to every pair of elements", outer},
    {"ufunc.reduce", "function, @array, axis=0, dtype=nil, out=nil, keepdims=false",
     "combines the elements along axes with the function", reduce},
    {"ufunc.reduceat", "function, @array, @indices, axis=0, dtype=nil, out=nil",
     "combines the elements from each index to the next with the function", reduceat},
    // clang-format off
    ELEMENTWISE_OPERATIONS(ROW)
    // clang-format on
    {NULL},
};
