/* mapped.c: evaluates a function's specs from left to right, and calls it with the results.
 *
 * Invariant: a call changes only its own frame, so calls may nest and run in several threads. */

#include "core/os/stack.h"
#include "lang/map/map.h"

#include <stdlib.h>
#include <string.h>

/* The limit on recursion through specs and the mapped functions that they call. */
enum { MAX_NESTING = 1000 };

/* Distinct names, borrowed from specs, in order of first appearance. */
typedef struct {
    const char **items;
    size_t count;
} name_set;

typedef struct {
    pk_object base;
    /* These are borrowed from the list `parts`. Releasing a list does not recurse, so deep nesting
     * cannot overflow the stack. */
    pk_value function, result, description;
    const pk_value *specs;
    size_t count;
    pk_value parts;
    name_set arguments, values;
} mapped;

typedef struct {
    pk_value value;
    bool is_set;
} slot;

typedef struct {
    const mapped *self;
    const pk_value *args;
    slot *slots; /* one for each of self->values */
} frame;

/* Returns the name's position, or set->count if it is absent. */
static size_t name_index(const name_set *set, const char *name)
{
    size_t i = 0;
    while (i < set->count && strcmp(set->items[i], name) != 0)
        i++;
    return i;
}

static void name_add(name_set *set, const char *name)
{
    if (name_index(set, name) == set->count)
        set->items[set->count++] = name;
}

/* ---- Evaluation ---- */

static slot *slot_named(const frame *f, const char *name)
{
    return &f->slots[name_index(&f->self->values, name)];
}

static void store(const frame *f, const char *name, pk_value value)
{
    slot *target = slot_named(f, name);
    pk_release(target->value);
    *target = (slot){pk_retain(value), true};
}

static pk_status load(const frame *f, const char *name, pk_value *out)
{
    const slot *source = slot_named(f, name);
    if (!source->is_set)
        return error_set(PK_ERR_NAME, "the value is read before it is set");
    *out = pk_retain(source->value);
    return PK_OK;
}

static pk_status common_length(const pk_value *sequences, size_t count, pk_value *out)
{
    int64_t first, length;
    TRY(pk_length(sequences[0], &first));
    for (size_t i = 1; i < count; i++) {
        TRY(pk_length(sequences[i], &length));
        if (length != first)
            return error_set(PK_ERR_VALUE, "the lengths differ: %lld and %lld", (long long)first,
                             (long long)length);
    }
    *out = pk_int(first);
    return PK_OK;
}

/* Evaluates one spec, given the values of its operands. */
static pk_status apply_spec(const frame *f, const spec *s, const pk_value *operands, pk_value *out)
{
    switch (s->kind) {
    case SPEC_ARGUMENT:
        *out = pk_retain(f->args[name_index(&f->self->arguments, spec_name(s))]);
        return PK_OK;
    case SPEC_MEMBER:
        return pk_member(operands[0], spec_name(s), out);
    case SPEC_ELEMENT:
        return shred_checked_get(operands[0], s->key.as.i, out);
    case SPEC_MAP:
        return value_call(s->function, operands, 1, out);
    case SPEC_SHRED:
        return shred_new(operands[0], out);
    case SPEC_SIZE:
        return common_length(operands, s->count, out);
    case SPEC_STORE:
        TRY(value_call(s->function, operands, s->count, out));
        store(f, spec_name(s), *out);
        return PK_OK;
    case SPEC_LOAD:
        break;
    }
    return load(f, spec_name(s), out);
}

static pk_status prefix_error(pk_status status, const spec *s)
{
    text expression = {0};
    spec_describe(s, &expression);
    error_prepend("%s: ", text_string(&expression));
    text_free(&expression);
    return status;
}

static pk_status evaluate(const frame *, const spec *, pk_value *out);

/* Evaluates the operands and passes them to the spec `s`, or to the mapped function if `s` is NULL.
 * NOLINTNEXTLINE(misc-no-recursion) */
static pk_status apply(const frame *f, const spec *s, const pk_value *operands, size_t count,
                       pk_value *out)
{
    static _Thread_local unsigned nesting;
    if (nesting == MAX_NESTING)
        return error_set(PK_ERR_VALUE, "mapped functions and their specs nest too deep");
    TRY(stack_check(0));
    pk_value list, *values = NULL;
    TRY(value_new_list(count, &values, &list));
    nesting++;
    pk_status status = PK_OK;
    for (size_t i = 0; i < count && status == PK_OK; i++)
        status = evaluate(f, spec_of(operands[i]), &values[i]);
    if (status == PK_OK && !s)
        status = value_call(f->self->function, values, count, out);
    else if (status == PK_OK && (status = apply_spec(f, s, values, out)) != PK_OK)
        status = prefix_error(status, s);
    nesting--;
    pk_release(list);
    return status;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static pk_status evaluate(const frame *f, const spec *s, pk_value *out)
{
    return apply(f, s, s->operands, s->count, out);
}

static pk_status call(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    const mapped *self = (mapped *)object;
    if (count < self->arguments.count)
        return error_set(PK_ERR_TYPE,
                         "this mapped function takes %zu argument%s, but got %zu: '%s' is missing",
                         self->arguments.count, self->arguments.count == 1 ? "" : "s", count,
                         self->arguments.items[count]);
    frame f = {self, args, calloc(self->values.count, sizeof *f.slots)};
    if (!f.slots)
        return error_no_memory();
    pk_status status = apply(&f, NULL, self->specs, self->count, out);
    if (status == PK_OK && self->result.tag != PK_NIL) {
        store(&f, "return", *out);
        pk_release(*out);
        *out = pk_nil();
        status = evaluate(&f, spec_of(self->result), out);
    }
    for (size_t i = 0; i < self->values.count; i++)
        pk_release(f.slots[i].value);
    free(f.slots);
    return status;
}

/* ---- The function as a value ---- */

static pk_status describe(pk_object *object, text *out)
{
    const mapped *self = (mapped *)object;
    text_add(out, "<mapped function (");
    for (size_t i = 0; i < self->arguments.count; i++)
        text_format(out, "%s%s", i ? ", " : "", self->arguments.items[i]);
    const char *description = pk_string_text(self->description, NULL);
    text_format(out, ")%s%s>", description ? ": " : "", description ? description : "");
    return PK_OK;
}

static void destroy(pk_object *object)
{
    mapped *self = (mapped *)object;
    pk_release(self->parts);
    free((void *)self->arguments.items);
    free((void *)self->values.items);
    free(self);
}

static const object_class mapped_class = {
    .name = "mapped function", .destroy = destroy, .call = call, .describe = describe};

/* NOLINTNEXTLINE(misc-no-recursion) */
static void collect_names(mapped *self, const spec *s)
{
    for (size_t i = 0; i < s->count; i++)
        collect_names(self, spec_of(s->operands[i]));
    if (s->kind == SPEC_ARGUMENT)
        name_add(&self->arguments, spec_name(s));
    else if (s->kind == SPEC_STORE || s->kind == SPEC_LOAD)
        name_add(&self->values, spec_name(s));
}

/* Collects the names of all arguments and stored values. If there is a result spec, it follows the
 * others in self->specs. */
static pk_status find_names(mapped *self)
{
    size_t count = self->count + (self->result.tag != PK_NIL), capacity = 1;
    for (size_t i = 0; i < count; i++)
        capacity += spec_of(self->specs[i])->steps;
    self->arguments = (name_set){(const char **)calloc(capacity, sizeof(char *)), 0};
    self->values = (name_set){(const char **)calloc(capacity, sizeof(char *)), 0};
    if (!self->arguments.items || !self->values.items)
        return error_no_memory();
    name_add(&self->values, "return");
    for (size_t i = 0; i < count; i++)
        collect_names(self, spec_of(self->specs[i]));
    return PK_OK;
}

pk_status mapped_new(pk_value function, const pk_value *specs, size_t count, pk_value result,
                     pk_value description, pk_value *out)
{
    mapped *self = object_new(&mapped_class, sizeof *self);
    if (!self)
        return PK_ERR_MEMORY;
    *out = value_of(PK_OBJECT, self);
    pk_value *items = NULL;
    TRY(value_keep_if(value_new_list(count + 3, &items, &self->parts), out));
    for (size_t i = 0; i < count; i++)
        items[i] = pk_retain(specs[i]);
    self->result = items[count] = pk_retain(result);
    self->function = items[count + 1] = pk_retain(function);
    self->description = items[count + 2] = pk_retain(description);
    self->specs = items;
    self->count = count;
    return value_keep_if(find_names(self), out);
}
