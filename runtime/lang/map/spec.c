/* spec.c: builds and describes specs. Reading a member or an element of a spec gives a new spec. */
#include "lang/map/map.h"

#include <inttypes.h>
#include <stdlib.h>

/* Limits the depth of recursion over a spec, and also the work when operands are shared. */
enum { MAX_STEPS = 500 };

static const object_class spec_class;

bool spec_is(pk_value value)
{
    return value_as(value, &spec_class) != NULL;
}

pk_status spec_check(const char *caller, const pk_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!spec_is(values[i]))
            return error_set(PK_ERR_TYPE, "%s takes specs, such as Map.arg(\"x\") (got %s)", caller,
                             value_kind(values[i]));
    }
    return PK_OK;
}

pk_status spec_check_function(const char *caller, pk_value function)
{
    if (pk_traits(function) & PK_CALLABLE)
        return PK_OK;
    return error_set(PK_ERR_TYPE, "%s needs a function (got %s)", caller, value_kind(function));
}

pk_status spec_new(const char *caller, spec_kind kind, pk_value key, pk_value function,
                   const pk_value *operands, size_t count, pk_value *out)
{
    TRY(spec_check(caller, operands, count));
    if (kind == SPEC_MAP || kind == SPEC_STORE)
        TRY(spec_check_function(caller, function));
    size_t steps = 1;
    for (size_t i = 0; i < count; i++)
        steps += spec_of(operands[i])->steps;
    if (steps > MAX_STEPS)
        return error_set(PK_ERR_VALUE, "a spec has at most %d steps", MAX_STEPS);

    pk_value parts, *items = NULL;
    TRY(value_new_list(count + 2, &items, &parts));
    spec *self = object_new(&spec_class, sizeof *self);
    if (!self) {
        pk_release(parts);
        return PK_ERR_MEMORY;
    }
    for (size_t i = 0; i < count; i++)
        items[i] = pk_retain(operands[i]);
    self->key = items[count] = pk_retain(key);
    self->function = items[count + 1] = pk_retain(function);
    self->kind = kind;
    self->steps = steps;
    self->operands = items;
    self->count = count;
    self->parts = parts;
    *out = value_of(PK_OBJECT, self);
    return PK_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void spec_describe(const spec *s, text *out)
{
    if (s->kind == SPEC_ARGUMENT || s->kind == SPEC_LOAD)
        text_format(out, "%s(\"%s\")", s->kind == SPEC_LOAD ? "value" : "arg", spec_name(s));
    else if (s->kind == SPEC_STORE)
        text_format(out, "value(\"%s\", <%s>", spec_name(s), value_kind(s->function));
    else if (s->kind == SPEC_SIZE)
        text_add(out, "size(");
    for (size_t i = 0; i < s->count; i++) {
        text_add(out, i > 0 || s->kind == SPEC_STORE ? ", " : "");
        spec_describe(spec_of(s->operands[i]), out);
    }
    if (s->kind == SPEC_MEMBER)
        text_format(out, ".%s", spec_name(s));
    else if (s->kind == SPEC_ELEMENT)
        text_format(out, "[%" PRId64 "]", s->key.as.i);
    else if (s->kind == SPEC_MAP)
        text_format(out, ".map(<%s>)", value_kind(s->function));
    else if (s->kind == SPEC_SHRED)
        text_add(out, ".shred()");
    else if (s->kind == SPEC_STORE || s->kind == SPEC_SIZE)
        text_add(out, ")");
}

/* ---- A spec as a value ---- */

static pk_status extend(pk_object *self, spec_kind kind, pk_value key, pk_value function,
                        pk_value *out)
{
    pk_value operand = value_of(PK_OBJECT, self);
    return spec_new("map", kind, key, function, &operand, 1, out);
}

static pk_status member(pk_object *self, const char *name, pk_value *out)
{
    pk_value key;
    TRY(value_string(name, &key));
    pk_status status = extend(self, SPEC_MEMBER, key, pk_nil(), out);
    pk_release(key);
    return status;
}

static pk_status element(pk_object *self, int64_t index, pk_value *out)
{
    if (index < 0)
        return error_set(PK_ERR_INDEX, "a spec's index cannot be negative");
    return extend(self, SPEC_ELEMENT, pk_int(index), pk_nil(), out);
}

static pk_status method_map(pk_object *self, const pk_value *args, size_t count, pk_value *out)
{
    (void)count;
    return extend(self, SPEC_MAP, pk_nil(), args[0], out);
}

static pk_status method_shred(pk_object *self, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    return extend(self, SPEC_SHRED, pk_nil(), pk_nil(), out);
}

static pk_status method_describe(pk_object *self, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    return pk_describe(value_of(PK_OBJECT, self), out);
}

static pk_status describe(pk_object *self, text *out)
{
    spec_describe((spec *)self, out);
    return PK_OK;
}

static void destroy(pk_object *self)
{
    pk_release(((spec *)self)->parts);
    free(self);
}

static const member_def methods[] = {
    {"map", NULL, method_map, 1, 1},
    {"shred", NULL, method_shred, 0, 0},
    {"describe", NULL, method_describe, 0, 0},
    {NULL},
};

/* A spec has no length, so hosts do not treat it as a sequence and try to iterate over it. */
static const object_class spec_class = {.name = "spec",
                                        .destroy = destroy,
                                        .members = methods,
                                        .member = member,
                                        .get = element,
                                        .describe = describe};
