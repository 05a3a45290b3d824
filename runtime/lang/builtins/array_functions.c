/* array_functions.c: wraps an array function as a callable value, which retains the context. */
#include "lang/builtins/array_functions.h"

#include "lang/builtin.h"
#include "lang/namespace.h"
#include "ops/functions/call.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    pk_object base;
    lang *lang;
    const function_def *def;
    pk_value first; /* what a method is bound to, or nil */
} function_object;

static pk_status function_new(lang *, const function_def *, pk_value first, pk_value *out);

static void destroy(pk_object *object)
{
    pk_release(((function_object *)object)->first);
    free(object);
}

static pk_status run_row(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    const function_object *self = (function_object *)object;
    return function_call(self->lang->ops, self->def, args, count, out);
}

static pk_status call(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    const function_object *self = (function_object *)object;
    TRY(lang_check(self->lang));
    return self->first.tag == PK_NIL
               ? run_row(object, args, count, out)
               : builtin_call_bound(run_row, object, self->first, args, count, out);
}

static bool is_elementwise(const function_def *f)
{
    return f->row->function == function_elementwise;
}

static const char *owner_name(const function_def *f)
{
    return is_elementwise(f) ? "ufunc" : f->name;
}

static pk_status member(pk_object *object, const char *name, pk_value *out)
{
    const function_object *self = (function_object *)object;
    TRY(lang_check(self->lang));
    const function_def *found = function_find(owner_name(self->def), name);
    if (!found)
        return error_set(PK_ERR_NAME, "%s has no member '%s'", self->def->name, name);
    pk_value first = pk_nil();
    if (is_elementwise(self->def))
        TRY(value_string(operations[self->def->row->variant].name, &first));
    pk_status status = function_new(self->lang, found, first, out);
    pk_release(first);
    return status;
}

static pk_status member_names(pk_object *object, pk_value *out)
{
    const function_object *self = (function_object *)object;
    TRY(lang_check(self->lang));
    return function_member_names(owner_name(self->def), out);
}

void array_function_describe(const function_def *f, unsigned skipped, text *out)
{
    text_add(out, f->name + (*f->name == '.'));
    function_describe_signature(f, skipped, out);
    text_format(out, ": %s", f->row->help);
}

static pk_status describe(pk_object *object, text *out)
{
    const function_object *self = (function_object *)object;
    text_add(out, "<function ");
    array_function_describe(self->def, self->first.tag != PK_NIL, out);
    text_add(out, ">");
    return PK_OK;
}

static const object_class function_class = {
    .name = "function",
    .destroy = destroy,
    .call = call,
    .member = member,
    .member_names = member_names,
    .describe = describe,
};

static pk_status function_new(lang *l, const function_def *def, pk_value first, pk_value *out)
{
    function_object *self = object_new_owned(&function_class, sizeof *self, l->sched->owner);
    if (!self)
        return PK_ERR_MEMORY;
    self->lang = l;
    self->def = def;
    self->first = pk_retain(first);
    *out = value_of(PK_OBJECT, self);
    return PK_OK;
}

const function_def *array_function_of(pk_value value)
{
    const function_object *self = value_as(value, &function_class);
    return self ? self->def : NULL;
}

bool array_function_is_builtin(const function_def *f)
{
    return !function_name_within(f, "") && !function_name_within(f, "ufunc");
}

pk_status array_functions_define(lang *l)
{
    static const struct {
        const char *name;
        double value;
    } constants[] = {{"pi", M_PI}, {"e", M_E}, {"inf", INFINITY}, {"nan", NAN}};
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        TRY(scope_set(&l->functions, constants[i].name, pk_float(constants[i].value)));
    TRY(scope_set(&l->functions, "newaxis", pk_nil()));

    size_t count;
    scope *members = NULL; /* of the last name in CU; NULL if that is a function */
    for (const function_def *f = function_list(&count); count--; f++) {
        const char *dot = strchr(f->name, '.');
        if (!array_function_is_builtin(f) || (dot && !members))
            continue;
        pk_value value;
        TRY(f->row->function ? function_new(l, f, pk_nil(), &value)
                             : namespace_new(l, f->name, NULL, &value));
        pk_status status = scope_set(dot ? members : &l->functions, dot ? dot + 1 : f->name, value);
        if (!dot)
            members = namespace_members(value);
        pk_release(value);
        TRY(status);
    }
    return PK_OK;
}

static pk_status list_methods(const member_def *own, pk_value *out)
{
    size_t count;
    const function_def *f = function_members("", &count);
    size_t first = 0;
    while (own[first].name)
        first++;
    pk_value *items = NULL;
    pk_status status = value_new_list(first + count, &items, out);
    for (size_t i = 0; i < first + count && status == PK_OK; i++)
        status = value_string(i < first ? own[i].name : f[i - first].name + 1, &items[i]);
    return value_keep_if(status, out);
}

pk_status array_functions_method(void *user, pk_value self, const char *name, pk_value *out)
{
    lang *l = user;
    if (!name)
        return list_methods(self.as.object->class->members, out);
    const function_def *f = function_find("", name);
    if (!f)
        return PK_ERR_NAME;
    return f->row->signature ? function_new(l, f, self, out)
                             : function_call(l->ops, f, &self, 1, out);
}
