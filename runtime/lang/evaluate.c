/* evaluate.c: evaluates expressions and assignments, from left to right.
 *
 * Invariant: *out is nil when a function is called, and is still nil if it fails. Lists of nodes
 * are walked in loops, so only nesting uses up the stack. */
#include "lang/evaluate.h"

#include "core/element.h"
#include "core/os/stack.h"
#include "lang/arithmetic.h"
#include "lang/builtins/device_array.h"
#include "lang/namespace.h"
#include "lang/subscript.h"
#include "lang/suggest.h"

#include <stdlib.h>
#include <string.h>

/* ---- Names and array expressions ---- */

/* Searches the variables and then the builtins. It sets no message for PK_ERR_NAME. */
static pk_status look_up(interpreter *in, const char *name, pk_value *out)
{
    pk_status status = scope_get(&in->lang->variables, name, out);
    return status == PK_ERR_NAME ? scope_get(&in->lang->root, name, out) : status;
}

static pk_status evaluate_name(interpreter *in, const char *name, pk_value *out)
{
    pk_status status = look_up(in, name, out);
    if (status != PK_ERR_NAME)
        return status;
    pk_type type;
    if (element_type_named(name, strlen(name), &type))
        return error_set(
            PK_ERR_NAME,
            "'%s' is an element type: write %s[10] for an array, or \"%s\" for its name", name,
            name, name);
    error_format("unknown name '%s'", name);
    suggest_name(in->lang, name);
    return PK_ERR_NAME;
}

static bool is_size_suffix(const node *suffix)
{
    if (!suffix || suffix->kind != NODE_INDEX)
        return false;
    const node *item = suffix->first;
    while (item && item->kind != NODE_SLICE && item->kind != NODE_ELLIPSIS)
        item = item->next;
    return item == NULL;
}

static pk_status add_sizes(interpreter *in, const node *suffix, device_array_shape *shape)
{
    for (const node *item = suffix->first; item; item = item->next) {
        pk_value size = pk_nil();
        TRY(evaluate_node(in, item, &size));
        pk_status status = device_array_add_size(shape, size);
        pk_release(size);
        TRY(locate_error(in, item, status));
    }
    return PK_OK;
}

/* Evaluates an array expression such as float[2][3]. Moves *suffix past the sizes, but stops at
 * `end`. */
static pk_status evaluate_array(interpreter *in, const char *type_name, const node **suffix,
                                const node *end, pk_value *out)
{
    pk_type type;
    /* Not NumPy's codes: f4[0] or d[0] is more likely a misspelt variable. */
    if (!element_type_named(type_name, strlen(type_name), &type)) {
        element_type_refuse(type_name);
        error_prepend("no variable is named '%s', and ", type_name);
        suggest_name(in->lang, type_name);
        return PK_ERR_NAME;
    }
    device_array_shape shape = {.rank = 0};
    for (; *suffix != end && is_size_suffix(*suffix); *suffix = (*suffix)->next)
        TRY(add_sizes(in, *suffix, &shape));
    return array_new(in->lang->arrays, type, shape.sizes, shape.rank, PK_ORDER_C, out);
}

/* ---- Lists, records and calls ---- */

/* Evaluates a node's children into a new list. *items points at the list's elements. */
static pk_status evaluate_children(interpreter *in, const node *parent, pk_value **items,
                                   pk_value *out)
{
    pk_status status = value_new_list(parent->child_count, items, out);
    size_t i = 0;
    for (const node *child = parent->first; child && status == PK_OK; child = child->next)
        status = evaluate_node(in, child, &(*items)[i++]);
    if (status == PK_OK)
        value_finish_container(*out);
    return value_keep_if(status, out);
}

static pk_status evaluate_record(interpreter *in, const node *record, pk_value *out)
{
    const char **names = (const char **)calloc(record->child_count, sizeof *names);
    if (!names)
        return error_no_memory();
    size_t count = 0;
    for (const node *keyword = record->first; keyword; keyword = keyword->next)
        names[count++] = keyword->text;
    pk_value list = pk_nil(), *values;
    pk_status status = evaluate_children(in, record, &values, &list);
    if (status == PK_OK)
        status = pk_record(names, values, count, out);
    pk_release(list);
    free((void *)names);
    return status;
}

static pk_status apply_call(interpreter *in, pk_value callee, const node *call, pk_value *out)
{
    pk_value list, *args;
    TRY(evaluate_children(in, call, &args, &list));
    pk_status status = value_call(callee, args, call->child_count, out);
    pk_release(list);
    return status;
}

/* ---- Subscripts ---- */

static pk_status evaluate_subscript(interpreter *in, const node *n, pk_subscript *out)
{
    if (n->kind == NODE_ELLIPSIS) {
        out->kind = PK_SUBSCRIPT_ELLIPSIS;
        return PK_OK;
    }
    if (n->kind != NODE_SLICE)
        return evaluate_node(in, n, &out->value);
    out->kind = PK_SUBSCRIPT_SLICE;
    TRY(evaluate_node(in, n->first, &out->value));
    TRY(evaluate_node(in, n->first->next, &out->stop));
    return evaluate_node(in, n->last, &out->step);
}

/* Reads target[index] into *out. If `assigned` is not NULL, writes its value there instead. */
static pk_status apply_index(interpreter *in, pk_value target, const node *index,
                             const node *assigned, pk_value *out)
{
    pk_subscript *subscripts = calloc(index->child_count, sizeof *subscripts);
    if (!subscripts)
        return error_no_memory();
    pk_status status = PK_OK;
    size_t count = 0;
    for (const node *child = index->first; child && status == PK_OK; child = child->next)
        status = evaluate_subscript(in, child, &subscripts[count++]);
    pk_value item = pk_nil();
    if (status == PK_OK && assigned)
        status = evaluate_node(in, assigned, &item);
    if (status == PK_OK)
        status = assigned ? subscript_set(target, subscripts, count, item)
                          : subscript_get(target, subscripts, count, out);
    pk_release(item);
    for (size_t i = 0; i < count; i++) {
        pk_release(subscripts[i].value);
        pk_release(subscripts[i].stop);
        pk_release(subscripts[i].step);
    }
    free(subscripts);
    return status;
}

/* ---- Chains and operators ---- */

/* Instantiates a template: k<T> means k.instance("T"). */
static pk_status apply_instance(pk_value target, const char *arguments, pk_value *out)
{
    pk_value method, spelling;
    if (pk_member(target, "instance", &method) != PK_OK)
        return error_set(PK_ERR_TYPE, "this %s is no template, so it takes no <%s>",
                         value_kind(target), arguments);
    pk_status status = value_string(arguments, &spelling);
    if (status == PK_OK)
        status = pk_call(method, &spelling, 1, out);
    pk_release(spelling);
    pk_release(method);
    return status;
}

static pk_status apply_suffix(interpreter *in, pk_value target, const node *suffix, pk_value *out)
{
    if (suffix->kind == NODE_CALL)
        return apply_call(in, target, suffix, out);
    if (suffix->kind == NODE_INDEX)
        return apply_index(in, target, suffix, NULL, out);
    if (suffix->kind == NODE_INSTANCE)
        return apply_instance(target, suffix->text, out);
    if (suffix->kind == NODE_QUALIFIED && !namespace_members(target))
        return error_set(PK_ERR_TYPE, "'::' needs a namespace on its left (got %s)",
                         value_kind(target));
    pk_status status = pk_member(target, suffix->text, out);
    if (status == PK_ERR_NAME)
        suggest_member(target, suffix->text);
    return status;
}

/* Evaluates an operand and its suffixes, such as f(x)[0].y. Stops before the suffix `end`, or
 * applies all of them if `end` is NULL. */
static pk_status evaluate_chain(interpreter *in, const node *chain, const node *end, pk_value *out)
{
    const node *operand = chain->first, *suffix = operand->next;
    pk_value value = pk_nil();
    pk_status status;
    if (operand->kind == NODE_NAME && suffix != end && is_size_suffix(suffix)) {
        /* A variable hides a type of the same name, so adding a type cannot break a script. */
        status = look_up(in, operand->text, &value);
        if (status == PK_ERR_NAME)
            status = evaluate_array(in, operand->text, &suffix, end, &value);
    } else {
        status = evaluate_node(in, operand, &value);
    }
    for (; suffix && suffix != end && status == PK_OK; suffix = suffix->next) {
        pk_value target = value;
        value = pk_nil();
        status = locate_error(in, suffix, apply_suffix(in, target, suffix, &value));
        pk_release(target);
    }
    *out = value;
    return status;
}

/* Whether this is == or != on strings, booleans or nil, which arithmetic.c does not handle. */
static bool is_plain_equality(const char *symbol, pk_value left, pk_value right)
{
    if (strcmp(symbol, "==") != 0 && strcmp(symbol, "!=") != 0)
        return false;
    return left.tag == PK_NIL || right.tag == PK_NIL ||
           (left.tag == right.tag && (left.tag == PK_STRING || left.tag == PK_BOOL));
}

static pk_status apply_operator(lang *l, const char *symbol, pk_value left, pk_value right,
                                pk_value *out)
{
    if (!is_plain_equality(symbol, left, right))
        return arithmetic_apply(l, symbol, left, right, out);
    size_t length, other_length;
    const char *string = pk_string_text(left, &length),
               *other = pk_string_text(right, &other_length);
    bool is_same = left.tag == right.tag && (left.tag != PK_BOOL || left.as.i == right.as.i);
    if (string && other)
        is_same = length == other_length && memcmp(string, other, length) == 0;
    *out = pk_bool(is_same == (*symbol == '='));
    return PK_OK;
}

static pk_status evaluate_arithmetic(interpreter *in, const node *n, pk_value *out)
{
    pk_value result = pk_nil();
    pk_status status = evaluate_node(in, n->first, &result);
    for (const node *step = n->first->next; step && status == PK_OK; step = step->next) {
        pk_value left = result, right = pk_nil();
        result = pk_nil();
        status = evaluate_node(in, step->first, &right);
        if (status == PK_OK)
            status =
                locate_error(in, step, apply_operator(in->lang, step->text, left, right, &result));
        pk_release(left);
        pk_release(right);
    }
    *out = result;
    return status;
}

static pk_status evaluate_unary(interpreter *in, const node *n, pk_value *out)
{
    pk_value operand = pk_nil();
    TRY(evaluate_node(in, n->first, &operand));
    pk_status status = arithmetic_unary(in->lang, n->text, operand, out);
    pk_release(operand);
    return status;
}

/* ---- Conditions ---- */

static pk_status read_truth(pk_value value, bool *out)
{
    const array *a = value_array(value);
    if (a && a->type == PK_TYPE_BOOL && a->element_count == 1) {
        static const int64_t first[ARRAY_MAX_RANK];
        TRY(pk_array_get(value, first, a->rank, &value));
    }
    *out = value.as.i != 0;
    if (value.tag != PK_BOOL)
        return error_set(PK_ERR_TYPE, "a condition must be true or false (got %s)",
                         value_kind(value));
    return PK_OK;
}

pk_status evaluate_condition(interpreter *in, const node *n, bool *out)
{
    pk_value value = pk_nil();
    TRY(evaluate_node(in, n, &value));
    pk_status status = read_truth(value, out);
    pk_release(value);
    return locate_error(in, n, status);
}

/* Evaluates `and`, `or` and `not`. It stops at the first operand that decides the result. */
static pk_status evaluate_logic(interpreter *in, const node *n, pk_value *out)
{
    bool decisive = n->kind == NODE_OR, truth = !decisive;
    for (const node *operand = n->first; operand && truth != decisive; operand = operand->next)
        TRY(evaluate_condition(in, operand, &truth));
    *out = pk_bool(n->kind == NODE_NOT ? !truth : truth);
    return PK_OK;
}

/* ---- Assignment ---- */

static pk_status assign(interpreter *in, const node *target, const node *assigned)
{
    pk_value value = pk_nil();
    pk_status status;
    if (target->kind == NODE_NAME) {
        TRY(evaluate_node(in, assigned, &value));
        status = scope_set(&in->lang->variables, target->text, value);
    } else {
        TRY(evaluate_chain(in, target, target->last, &value));
        status =
            locate_error(in, target->last, apply_index(in, value, target->last, assigned, NULL));
    }
    pk_release(value);
    return status;
}

static pk_status dispatch(interpreter *in, const node *n, pk_value *out)
{
    pk_value *items;
    TRY(stack_check(0));
    switch (n->kind) {
    case NODE_SCALAR:
        *out = n->scalar;
        return PK_OK;
    case NODE_IMAGINARY:
        return pk_complex(0, n->scalar.as.f, out);
    case NODE_STRING:
        return value_string(n->text, out);
    case NODE_NAME:
        return evaluate_name(in, n->text, out);
    case NODE_LIST:
        return evaluate_children(in, n, &items, out);
    case NODE_RECORD:
        return evaluate_record(in, n, out);
    case NODE_KEYWORD:
        return evaluate_node(in, n->first, out);
    case NODE_UNARY:
        return evaluate_unary(in, n, out);
    case NODE_ARITHMETIC:
        return evaluate_arithmetic(in, n, out);
    case NODE_NOT:
    case NODE_AND:
    case NODE_OR:
        return evaluate_logic(in, n, out);
    case NODE_CHAIN:
        return evaluate_chain(in, n, NULL, out);
    case NODE_ASSIGN:
        return assign(in, n->first, n->last);
    default: /* Nodes of the other kinds are evaluated as part of their parent. */
        return error_set(PK_ERR_SYNTAX, "this is not an expression");
    }
}

pk_status evaluate_node(interpreter *in, const node *n, pk_value *out)
{
    return locate_error(in, n, dispatch(in, n, out));
}
