/* builtin.c: wraps a row of a builtin table as a callable value. The value retains the context. */
#include "lang/builtin.h"

#include "lang/namespace.h"

#include <stdlib.h>
#include <string.h>

enum { STACK_ARGUMENTS = 8 };

typedef struct {
    pk_object base;
    lang *lang;
    const builtin_def *def;
    bool is_curried;
    pk_value first;
} builtin;

static pk_status builtin_new(lang *, const builtin_def *, pk_value *out);

static void destroy(pk_object *object)
{
    builtin *self = (builtin *)object;
    pk_release(self->first);
    free(self);
}

pk_status builtin_call_bound(builtin_caller *run, pk_object *callee, pk_value first,
                             const pk_value *args, size_t count, pk_value *out)
{
    pk_value on_stack[STACK_ARGUMENTS];
    pk_value *all = count < STACK_ARGUMENTS ? on_stack : calloc(count + 1, sizeof *all);
    if (!all)
        return error_no_memory();
    all[0] = first;
    for (size_t i = 0; i < count; i++)
        all[i + 1] = args[i];
    pk_status status = run(callee, all, count + 1, out);
    if (all != on_stack)
        free(all);
    return status;
}

static pk_status run_row(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    const builtin *self = (builtin *)object;
    return self->def->function(self->lang, args, count, out);
}

static pk_status call(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    builtin *self = (builtin *)object;
    const builtin_def *def = self->def;
    TRY(lang_check(self->lang));
    TRY(value_check_arity(def->name, count, def->min_args, def->max_args));
    if (def->in_library)
        return library_invoke(def->in_library, &(library_request){self->lang->libraries, def->name,
                                                                  args, count, out});
    if (def->in_kernels)
        return def->in_kernels(self->lang->kernels, args, count, out);
    return self->is_curried ? builtin_call_bound(run_row, object, self->first, args, count, out)
                            : run_row(object, args, count, out);
}

static pk_status member(pk_object *object, const char *name, pk_value *out)
{
    builtin *self = (builtin *)object;
    TRY(lang_check(self->lang));
    for (const builtin_def *row = self->def->members; row && row->name; row++) {
        if (strcmp(row->name, name) == 0)
            return builtin_new(self->lang, row, out);
    }
    return error_set(PK_ERR_NAME, "%s has no member '%s'", self->def->name, name);
}

static pk_status member_names(pk_object *object, pk_value *out)
{
    builtin *self = (builtin *)object;
    TRY(lang_check(self->lang));
    const builtin_def *rows = self->def->members;
    size_t count = 0;
    while (rows && rows[count].name)
        count++;
    pk_value *items = NULL;
    pk_status status = value_new_list(count, &items, out);
    for (size_t i = 0; i < count && status == PK_OK; i++)
        status = value_string(rows[i].name, &items[i]);
    return value_keep_if(status, out);
}

void builtin_describe(const builtin_def *def, text *out)
{
    text_format(out, "<function %s", def->name);
    if (def->parameters)
        text_format(out, "(%s)", def->parameters);
    text_format(out, ": %s>", def->help);
}

static pk_status describe(pk_object *object, text *out)
{
    builtin_describe(((builtin *)object)->def, out);
    return PK_OK;
}

static const object_class builtin_class = {
    .name = "function",
    .destroy = destroy,
    .call = call,
    .member = member,
    .member_names = member_names,
    .describe = describe,
};

static pk_status builtin_new(lang *l, const builtin_def *def, pk_value *out)
{
    builtin *self = object_new_owned(&builtin_class, sizeof *self, l->sched->owner);
    if (!self)
        return PK_ERR_MEMORY;
    self->lang = l;
    self->def = def;
    *out = value_of(PK_OBJECT, self);
    return PK_OK;
}

const builtin_def *builtin_row(pk_value value)
{
    const builtin *self = value_as(value, &builtin_class);
    return self ? self->def : NULL;
}

pk_status builtin_curry(lang *l, const builtin_def *def, pk_value first, pk_value *out)
{
    TRY(builtin_new(l, def, out));
    builtin *self = (builtin *)out->as.object;
    self->is_curried = true;
    self->first = pk_retain(first);
    return PK_OK;
}

/* Namespaces in the tables nest only one deep. NOLINTNEXTLINE(misc-no-recursion) */
pk_status builtin_define(lang *l, const builtin_def *table, scope *into)
{
    for (const builtin_def *row = table; row->name; row++) {
        pk_value value;
        TRY(row->help ? builtin_new(l, row, &value) : namespace_new(l, row->name, NULL, &value));
        pk_status status = scope_set(into, row->name, value);
        if (status == PK_OK && !row->help)
            status = builtin_define(l, row->members, namespace_members(value));
        pk_release(value);
        TRY(status);
    }
    return PK_OK;
}
