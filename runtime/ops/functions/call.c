/* call.c: binds a call's arguments to a signature, runs the function, and delivers its result. */
#include "ops/functions/call.h"

#include "array/view.h"
#include "ops/arguments.h"
#include "ops/evaluate.h"

#include <stdlib.h>

/* ---- Failures and kept values ---- */

pk_value call_fail(op_call *c, pk_status status, const char *format, ...)
{
    if (!call_ok(c))
        return pk_nil();
    text message = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&message, format, args);
    va_end(args);
    if (ATTEMPT(c, text_status(&message)))
        c->status = error_set(status, "%s", text_string(&message));
    text_free(&message);
    return pk_nil();
}

pk_value call_refuse_shapes(op_call *c, const char *format, const array *a, const array *b)
{
    (void)ATTEMPT(c, view_refuse_shapes(format, a->shape, a->rank, b->shape, b->rank));
    return pk_nil();
}

static pk_status grow(op_call *c)
{
    pk_value *larger = malloc(2 * c->kept_capacity * sizeof *larger);
    if (!larger)
        return error_no_memory();
    memcpy(larger, c->kept, c->kept_count * sizeof *larger);
    if (c->kept != c->inline_values)
        free(c->kept);
    c->kept = larger;
    c->kept_capacity *= 2;
    return PK_OK;
}

pk_value call_keep(op_call *c, pk_value value)
{
    if (!value_is_handle(value))
        return value;
    if (c->kept_count < c->kept_capacity || ATTEMPT(c, grow(c)))
        return c->kept[c->kept_count++] = value;
    pk_release(value);
    return pk_nil();
}

/* Gives an owned result, or nil after a failure. */
static pk_value release_all_but(op_call *c, size_t mark, pk_value result)
{
    if (!call_ok(c))
        result = pk_nil();
    else if (value_is_handle(result) && c->kept_count > mark &&
             c->kept[c->kept_count - 1].as.object == result.as.object)
        c->kept_count--;
    else
        pk_retain(result);
    while (c->kept_count > mark)
        pk_release(c->kept[--c->kept_count]);
    return result;
}

pk_value call_release_since(op_call *c, size_t mark, pk_value result)
{
    return call_keep(c, release_all_but(c, mark, result));
}

pk_status call_end(op_call *c, pk_value result, pk_value *out)
{
    *out = release_all_but(c, 0, result);
    if (c->kept != c->inline_values)
        free(c->kept);
    return c->status;
}

/* ---- Binding ---- */

typedef struct {
    const function_def *function;
    pk_value slots[FUNCTION_MAX_PARAMETERS];
    unsigned given; /* a bit for each slot */
} binding;

static void bind_keyword(op_call *c, binding *b, const char *keyword, pk_value value)
{
    unsigned number = function_parameter(b->function, keyword);
    if (number == NO_PARAMETER) {
        text known = {0};
        for (unsigned i = 0; i < b->function->count; i++) {
            text_add(&known, i ? ", " : "");
            function_describe_parameter(b->function, i, &known);
        }
        call_fail(c, PK_ERR_TYPE, "there is no argument '%s'; the arguments are %s", keyword,
                  text_string(&known));
        text_free(&known);
    } else if (b->given >> number & 1) {
        call_fail(c, PK_ERR_TYPE, "'%s' is given twice", keyword);
    } else {
        b->slots[number] = value;
        b->given |= 1U << number;
    }
}

static void refuse_missing(op_call *c, const function_def *f, unsigned number)
{
    text name = {0};
    function_describe_parameter(f, number, &name);
    call_fail(c, PK_ERR_TYPE, "the argument '%s' is missing", text_string(&name));
    text_free(&name);
}

static void bind(op_call *c, binding *b, const pk_value *args, size_t count)
{
    const function_def *f = b->function;
    size_t given = 0;
    pk_value record = count && args[count - 1].tag == PK_RECORD ? args[--count] : pk_nil();
    while (given < count && args[given].tag != CALL_KEYWORD_TAG)
        given++;
    size_t taken = given < f->positional ? given : f->positional;
    for (size_t i = 0; i < f->count; i++)
        b->slots[i] = i < taken ? args[i] : f->defaults[i];
    b->given = (1U << taken) - 1;
    if (f->rest != NO_PARAMETER)
        b->slots[f->rest] = call_list(c, args + taken, given - taken);
    else if (given > taken)
        call_fail(c, PK_ERR_TYPE, "%zu arguments are too many; the limit is %zu", given, taken);
    for (size_t i = given; i + 1 < count; i += 2)
        bind_keyword(c, b, (const char *)args[i].as.object, args[i + 1]);
    const char *keyword;
    for (size_t i = 0; record.tag != PK_NIL && (keyword = value_field_name(record, i)); i++)
        bind_keyword(c, b, keyword, *value_field(record, keyword));
    for (unsigned i = 0; i < f->count && (f->required | f->arrays) >> i; i++) {
        if (b->slots[i].tag == PK_NIL && f->required >> i & 1)
            refuse_missing(c, f, i);
        else if (b->slots[i].tag != PK_NIL && f->arrays >> i & 1)
            b->slots[i] = array_value(call_array(c, b->slots[i]));
    }
    if (f->device != NO_PARAMETER)
        call_choice(c, b->slots[f->device], "device",
                    c->ops->kernels->scheduler->backend->ops->name);
}

/* ---- Running ---- */

static pk_status store_in_host(op_call *c, pk_value into, pk_value result)
{
    pk_memory memory = {.size = sizeof memory};
    TRY(value_memory(into, &memory));
    /* An array of the same shape and type makes the checks that any `out` gets. */
    pk_value staged = call_new_array(c, memory.type, memory.shape, memory.rank), stored = pk_nil();
    const array *a = call_array(c, result);
    TRY(c->status);
    TRY(evaluate_cast(c->ops, array_value(a), a->type, staged, RESULT_AS_INPUTS, &stored));
    pk_release(stored);
    return pk_array_read(staged, &memory);
}

static pk_value deliver(op_call *c, pk_value into, pk_value result)
{
    if (into.tag == PK_NIL || (result.tag == PK_ARRAY && result.as.object == into.as.object))
        return result;
    if (into.tag == PK_HOST && value_has_memory(into))
        return ATTEMPT(c, store_in_host(c, into, result)) ? into : pk_nil();
    const array *a = call_array(c, result);
    extents shape;
    extents_of(a, &shape);
    if (ATTEMPT(c, evaluate_check_out(into, a->type, &shape)))
        call_store(c, into, array_value(a));
    return into;
}

/* Gives an owned result. */
static pk_value run(op_call *c, const function_def *f, const pk_value *args, size_t count)
{
    size_t mark = c->kept_count;
    binding b;
    b.function = f;
    bind(c, &b, args, count);
    pk_value into = f->out == NO_PARAMETER ? pk_nil() : b.slots[f->out], result = pk_nil();
    if (into.tag == PK_HOST && value_has_memory(into))
        b.slots[f->out] = pk_nil();
    if (call_ok(c)) {
        int variant = c->variant;
        pk_value outer = c->out;
        c->variant = f->row->variant;
        c->out = into;
        result = f->row->function(c, b.slots);
        into = c->out;
        c->variant = variant;
        c->out = outer;
    }
    return release_all_but(c, mark, call_ok(c) ? deliver(c, into, result) : result);
}

pk_value call_named(op_call *c, const char *name, const pk_value *args, size_t count)
{
    const function_def *f = call_ok(c) ? function_find(NULL, name) : NULL;
    if (!f || !f->row->function)
        return call_fail(c, PK_ERR_NAME, "no function is named '%s'", name);
    return call_keep(c, run(c, f, args, count));
}

pk_value call_formula(op_call *c, const char *formula, const pk_value *args, size_t count)
{
    pk_value function = CALL(c, fuse, call_string(c, formula)), made = pk_nil();
    return MAKE(c, made, value_call(function, args, count, &made));
}

pk_status function_call_with(ops *o, pk_object *generator, const function_def *f,
                             const pk_value *args, size_t count, pk_value *out)
{
    op_call c;
    call_begin(&c, o);
    c.generator = generator;
    *out = run(&c, f, args, count);
    if (c.kept != c.inline_values)
        free(c.kept);
    /* A fault was caused by an earlier launch, so its message must not name this function. */
    if (call_ok(&c) || c.status == PK_ERR_FAULT)
        return c.status;
    const char *dot = strrchr(f->name, '.');
    return error_prefix(c.status, "%s: ", dot ? dot + 1 : f->name);
}
