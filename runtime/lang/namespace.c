/* namespace.c: wraps a scope as a value. The value retains the context, which may own that
 * scope. */
#include "lang/namespace.h"

#include "lang/builtins/deferred.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    pk_object base;
    lang *lang;
    scope *members;
    scope own;
    char name[];
} namespace_object;

static void destroy(pk_object *object)
{
    namespace_object *self = (namespace_object *)object;
    if (!sched_is_inherited(self->lang->sched)) {
        scope_close(&self->own);
        scope_destroy(&self->own);
    }
    free(object);
}

static pk_status member(pk_object *object, const char *name, pk_value *out)
{
    namespace_object *self = (namespace_object *)object;
    TRY(lang_check(self->lang));
    pk_status status = scope_get(self->members, name, out);
    if (status == PK_ERR_NAME)
        return error_set(PK_ERR_NAME, "namespace %s has no member '%s'", self->name, name);
    return status == PK_OK ? deferred_resolve(out) : status;
}

static pk_status member_names(pk_object *object, pk_value *out)
{
    namespace_object *self = (namespace_object *)object;
    TRY(lang_check(self->lang));
    return scope_names(self->members, out);
}

static pk_status describe(pk_object *object, text *out)
{
    text_format(out, "<namespace %s>", ((namespace_object *)object)->name);
    return PK_OK;
}

static const object_class namespace_class = {
    .name = "namespace",
    .destroy = destroy,
    .member = member,
    .member_names = member_names,
    .describe = describe,
};

pk_status namespace_new(lang *l, const char *name, scope *members, pk_value *out)
{
    size_t name_size = strlen(name) + 1;
    namespace_object *self =
        object_new_owned(&namespace_class, sizeof *self + name_size, l->sched->owner);
    if (!self)
        return PK_ERR_MEMORY;
    self->lang = l;
    self->own = SCOPE_INITIALIZER;
    self->members = members ? members : &self->own;
    memcpy(self->name, name, name_size);
    *out = value_of(PK_OBJECT, self);
    return PK_OK;
}

scope *namespace_members(pk_value value)
{
    namespace_object *self = value_as(value, &namespace_class);
    return self ? self->members : NULL;
}
