/* fuse.c: turns the text of an expression into a callable.
 *
 * The expression is one stage, and so one kernel, unless a reduction's result is used further:
 * that reduction is then a stage of its own, whose result is an input of a later one. */
#include "core/element.h"
#include "kernel/recipe.h"
#include "ops/arguments.h"
#include "ops/evaluate.h"
#include "ops/functions/function.h"
#include "parser/diagnostic.h"
#include "parser/script.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_STAGES = 16 };

typedef enum { FROM_ARGUMENT, FROM_LITERAL, FROM_STAGE } origin;

typedef struct {
    origin origin;
    pk_value value; /* the literal, or the number of the argument or stage */
} source;

typedef struct {
    expression expression;
    source sources[MAX_INPUTS];
    size_t source_count;
    pk_value axis;
    bool keeps_dimensions;
} stage;

/* Immutable once built. It retains the context. A stage uses only the results of later stages. */
typedef struct {
    pk_object base;
    ops *ops;
    char *text;
    char *names[MAX_INPUTS + 2]; /* the arguments, "out" and NULL */
    size_t name_count;
    stage *stages[MAX_STAGES];
    size_t stage_count;
} fused;

/* ---- Building. The parser bounds how deep a tree is. NOLINTBEGIN(misc-no-recursion) ---- */

typedef struct {
    fused *fused;
    stage *stage;
    const node *root; /* of this stage */
} builder;

#define refuse(b, at, ...) diagnostic_syntax((b)->fused->text, (at), __VA_ARGS__)

static pk_status build(const builder *, const node *, uint8_t *out);

static pk_status add_term(const builder *b, const node *n, operation op, const uint8_t *args,
                          unsigned type, uint8_t *out)
{
    if (b->stage->expression.count == MAX_TERMS)
        return refuse(b, n->at, "an expression has at most %d terms", MAX_TERMS);
    *out = expression_add(&b->stage->expression, op, args, type);
    return PK_OK;
}

static pk_status add_source(const builder *b, const node *n, origin from, pk_value value,
                            uint8_t *out)
{
    stage *s = b->stage;
    size_t at = 0;
    while (at < s->source_count &&
           (s->sources[at].origin != from || s->sources[at].value.tag != value.tag ||
            s->sources[at].value.as.u != value.as.u))
        at++;
    if (at == MAX_INPUTS)
        return refuse(b, n->at, "an expression has at most %d names and numbers", MAX_INPUTS);
    if (at == s->source_count)
        s->sources[s->source_count++] = (source){from, pk_retain(value)};
    TRY(add_term(b, n, OP_input, NULL, NO_TYPE, out));
    s->expression.terms[*out].args[0] = (uint8_t)at;
    return PK_OK;
}

static pk_status build_name(const builder *b, const node *n, uint8_t *out)
{
    fused *f = b->fused;
    size_t at = 0;
    while (at < f->name_count && strcmp(f->names[at], n->text) != 0)
        at++;
    if (strcmp(n->text, "out") == 0)
        return refuse(b, n->at, "'out' is kept for the array that takes the result");
    if (at == MAX_INPUTS)
        return refuse(b, n->at, "an expression has at most %d names", MAX_INPUTS);
    if (at == f->name_count && !(f->names[f->name_count++] = strdup(n->text)))
        return error_no_memory();
    return add_source(b, n, FROM_ARGUMENT, pk_int((int64_t)at), out);
}

/* A number, perhaps with a minus sign, or a boolean. */
static bool read_literal(const node *n, pk_value *out)
{
    *out = n->scalar;
    if (n->kind != NODE_UNARY || *n->text != '-' || n->first->kind != NODE_SCALAR)
        return n->kind == NODE_SCALAR && out->tag != PK_NIL;
    pk_value number = n->first->scalar;
    *out = number.tag == PK_FLOAT ? pk_float(-number.as.f) : pk_int((int64_t)(0 - number.as.u));
    return number.tag == PK_FLOAT || number.tag == PK_INT;
}

static pk_status build_imaginary(const builder *b, const node *n, uint8_t *out)
{
    pk_value number;
    TRY(pk_complex(0, n->scalar.as.f, &number));
    pk_status status = add_source(b, n, FROM_LITERAL, number, out);
    pk_release(number);
    return status;
}

static pk_status add_operator(const builder *b, const node *n, const uint8_t *args, size_t arity,
                              uint8_t *out)
{
    operation op;
    if (!operation_of_symbol(n->text, arity, &op))
        return refuse(b, n->at, "'%s' cannot be fused", n->text);
    return add_term(b, n, op, args, NO_TYPE, out);
}

static pk_status build_operators(const builder *b, const node *n, uint8_t *out)
{
    TRY(build(b, n->first, out));
    for (const node *step = n->first->next; step; step = step->next) {
        uint8_t args[2] = {*out};
        TRY(build(b, step->first, &args[1]));
        TRY(add_operator(b, step, args, 2, out));
    }
    return PK_OK;
}

static pk_status build_stage(fused *f, const node *root)
{
    builder b = {f, NULL, root};
    if (f->stage_count == MAX_STAGES)
        return refuse(&b, root->at, "an expression has at most %d reductions", MAX_STAGES - 1);
    if (!(b.stage = f->stages[f->stage_count++] = calloc(1, sizeof(stage))))
        return error_no_memory();
    uint8_t result;
    return build(&b, root, &result);
}

static pk_status read_option(const builder *b, const char *name, const node *n)
{
    pk_value value;
    bool is_literal = read_literal(n, &value);
    if (is_literal && value.tag == PK_INT && strcmp(name, "axis") == 0)
        b->stage->axis = value;
    else if (is_literal && value.tag == PK_BOOL && strcmp(name, "keepdims") == 0)
        b->stage->keeps_dimensions = value.as.i != 0;
    else
        return refuse(b, n->at,
                      "after its operands, a reduction takes axis=INTEGER and "
                      "keepdims=true");
    return PK_OK;
}

static pk_status read_options(const builder *b, const node *n)
{
    for (bool is_first = true; n; n = n->next, is_first = false) {
        if (n->kind != NODE_RECORD)
            TRY(read_option(b, is_first ? "axis" : "", n));
        for (const node *key = n->kind == NODE_RECORD ? n->first : NULL; key; key = key->next)
            TRY(read_option(b, key->text, key->first));
    }
    return PK_OK;
}

static pk_status build_call(const builder *b, const node *n, uint8_t *out)
{
    const char *name = n->first->text;
    const node *argument = n->last->first;
    operation op = OP_cast;
    pk_type type = PK_TYPE_BOOL;
    const function_def *function = function_find(NULL, name);
    if (function && function->row->function == function_elementwise) {
        op = function->row->variant;
    } else if (!operation_named(name, &op)) {
        if (!element_type_named(name, strlen(name), &type))
            return refuse(b, n->at, "'%s' is no element-wise operation, reduction or type", name);
        op = OP_cast;
    }
    if (operation_reduces(op) && n != b->root) {
        pk_value number = pk_int((int64_t)b->fused->stage_count);
        TRY(build_stage(b->fused, n));
        return add_source(b, n, FROM_STAGE, number, out);
    }
    uint8_t args[3];
    size_t count = 0, arity = operations[op].arity;
    for (; argument && argument->kind != NODE_RECORD && count < arity; argument = argument->next)
        TRY(build(b, argument, &args[count++]));
    if (count < arity || (argument && !operation_reduces(op)))
        return refuse(b, n->at, "%s takes %zu operand%s", name, arity, arity == 1 ? "" : "s");
    TRY(read_options(b, argument));
    return add_term(b, n, op, args, op == OP_cast ? type : NO_TYPE, out);
}

static pk_status build(const builder *b, const node *n, uint8_t *out)
{
    pk_value literal;
    if (read_literal(n, &literal))
        return add_source(b, n, FROM_LITERAL, literal, out);
    if (n->kind == NODE_IMAGINARY)
        return build_imaginary(b, n, out);
    if (n->kind == NODE_NAME)
        return build_name(b, n, out);
    if (n->kind == NODE_ARITHMETIC)
        return build_operators(b, n, out);
    if (n->kind == NODE_UNARY) {
        uint8_t operand;
        TRY(build(b, n->first, &operand));
        return add_operator(b, n, &operand, 1, out);
    }
    if (n->kind == NODE_CHAIN && n->child_count == 2 && n->first->kind == NODE_NAME &&
        n->last->kind == NODE_CALL)
        return build_call(b, n, out);
    return refuse(b, n->at, "only names, numbers, operators and calls of operations can be fused");
}

/* NOLINTEND(misc-no-recursion) */

static pk_status read_text(fused *f)
{
    /* The parser would read `// b` as a comment, and silently drop the divisor. */
    const char *slashes = strstr(f->text, "//");
    if (slashes)
        return diagnostic_syntax(f->text, slashes, "write floor_divide(a, b) for a // b");
    script parsed;
    TRY(script_parse(f->text, &parsed));
    const node *root = parsed.statements;
    pk_status status = root && !root->next
                           ? build_stage(f, root)
                           : diagnostic_syntax(f->text, root ? root->next->at : f->text,
                                               "expected one expression");
    script_free(&parsed);
    TRY(status);
    return (f->names[f->name_count] = strdup("out")) ? PK_OK : error_no_memory();
}

/* ---- The callable ---- */

/* Stores a stage's array in results[number]. */
static pk_status run_stage(const fused *f, size_t number, const pk_value *args, pk_value *results)
{
    const stage *s = f->stages[number];
    expression e;
    e.count = s->expression.count;
    memcpy(e.terms, s->expression.terms, e.count * sizeof *e.terms);
    pk_value inputs[MAX_INPUTS];
    evaluation job = {"fused", &e, inputs, s->source_count, .axis = s->axis, s->keeps_dimensions};
    if (number == 0)
        job.out = args[f->name_count];
    for (size_t i = 0; i < s->source_count; i++) {
        const source *from = &s->sources[i];
        inputs[i] = from->value;
        if (from->origin != FROM_LITERAL)
            inputs[i] = (from->origin == FROM_STAGE ? results : args)[from->value.as.i];
    }
    return evaluate(f->ops, &job, &results[number]);
}

static pk_status run_stages(const fused *f, const pk_value *args, size_t count, pk_value *out)
{
    if (count > f->name_count + (count && args[count - 1].tag == PK_RECORD))
        return error_set(PK_ERR_TYPE, "it takes %zu argument%s, and 'out' only by name",
                         f->name_count, f->name_count == 1 ? "" : "s");
    pk_value slots[MAX_INPUTS + 1], results[MAX_STAGES] = {0};
    TRY(arguments_bind(args, count, (const char *const *)f->names, f->name_count, slots));
    pk_status status = PK_OK;
    for (size_t number = f->stage_count; status == PK_OK && number--;)
        status = run_stage(f, number, slots, results);
    for (size_t number = 1; number < f->stage_count; number++)
        pk_release(results[number]);
    *out = results[0];
    return status;
}

static pk_status fused_call(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    const fused *f = (fused *)object;
    pk_status status = run_stages(f, args, count, out);
    if (status == PK_OK || status == PK_ERR_FAULT)
        return status;
    return error_prefix(status, "fuse(\"%.80s\"): ", f->text);
}

static pk_status fused_parameters(pk_object *object, pk_value *out)
{
    const fused *f = (fused *)object;
    return value_string_list((const char *const *)f->names, f->name_count, out);
}

static pk_status unlisted_member(pk_object *object, const char *name, pk_value *out)
{
    return strcmp(name, RECIPE_MEMBER) == 0
               ? recipe_record_of_expression(((fused *)object)->text, out)
               : value_no_member(object, name);
}

static pk_status fused_describe(pk_object *object, text *out)
{
    text_format(out, "<fused %s>", ((fused *)object)->text);
    return PK_OK;
}

static void fused_destroy(pk_object *object)
{
    fused *f = (fused *)object;
    for (size_t i = 0; i < COUNT_OF(f->names); i++)
        free(f->names[i]);
    for (size_t i = 0; i < f->stage_count; i++) {
        for (size_t at = 0; f->stages[i] && at < f->stages[i]->source_count; at++)
            pk_release(f->stages[i]->sources[at].value);
        free(f->stages[i]);
    }
    free(f->text);
    free(f);
}

static const member_def fused_members[] = {{"parameters", fused_parameters}, {NULL}};

static const object_class fused_class = {
    .name = "fused expression",
    .destroy = fused_destroy,
    .members = fused_members,
    .member = unlisted_member,
    .call = fused_call,
    .describe = fused_describe,
};

pk_status ops_fuse(ops *o, pk_value given, pk_value *out)
{
    const char *string;
    TRY(value_read_string(given, "the expression", &string));
    fused *f = object_new_owned(&fused_class, sizeof *f, o->kernels->scheduler->owner);
    if (!f)
        return PK_ERR_MEMORY;
    f->ops = o;
    f->text = strdup(string);
    *out = value_of(PK_OBJECT, f);
    return value_keep_if(f->text ? read_text(f) : error_no_memory(), out);
}
