/* deferred.c: a placeholder that binds its kernel or host function on first use.
 *
 * Looking up a namespace's member resolves the placeholder. But a script that names a member of CU
 * without the qualifier gets the placeholder itself, so it forwards calls and member reads. */
#include "lang/builtins/deferred.h"

#include "hostfn/hostfn.h"
#include "kernel/bind_kernel.h"
#include "parser/mangle.h"

#include <stdlib.h>

typedef struct {
    pk_object base;
    lang *lang;
    pk_value file;
    signature declared;
    _Atomic(pk_object *) bound;
} deferred;

static pk_status bind_now(const deferred *self, pk_value *out)
{
    const char *file = pk_string_text(self->file, NULL);
    if (self->declared.is_host)
        return host_bind_declared(self->lang->kernels, file, &self->declared, out);
    text symbol = {0};
    pk_status status = mangle_symbol(&self->declared, &symbol);
    if (status == PK_OK)
        status = bind_kernel_symbol(self->lang->kernels, file, text_string(&symbol),
                                    &self->declared, out);
    text_free(&symbol);
    return status;
}

/* Gives the bound function, and binds it if necessary. *out is borrowed from the object. */
static pk_status target(pk_object *object, pk_value *out)
{
    deferred *self = (deferred *)object;
    TRY(lang_check(self->lang));
    if (!atomic_load(&self->bound)) {
        pk_value made = pk_nil();
        pk_object *none = NULL;
        TRY(bind_now(self, &made));
        if (!atomic_compare_exchange_strong(&self->bound, &none, made.as.object))
            pk_release(made); /* Another thread bound it first. */
    }
    *out = value_of(PK_OBJECT, atomic_load(&self->bound));
    return PK_OK;
}

static pk_status call(pk_object *object, const pk_value *args, size_t count, pk_value *out)
{
    pk_value bound;
    TRY(target(object, &bound));
    return value_call(bound, args, count, out);
}

static pk_status member(pk_object *object, const char *name, pk_value *out)
{
    pk_value bound;
    TRY(target(object, &bound));
    return pk_member(bound, name, out);
}

static pk_status describe(pk_object *object, text *out)
{
    const signature *declared = &((deferred *)object)->declared;
    text_format(out, "<%s %s>", declared->is_host ? "function" : "kernel", declared->name);
    return PK_OK;
}

static void destroy(pk_object *object)
{
    deferred *self = (deferred *)object;
    object_release(atomic_load(&self->bound));
    pk_release(self->file);
    signature_free(&self->declared);
    free(self);
}

static const object_class deferred_class = {
    .name = "function", .destroy = destroy, .call = call, .member = member, .describe = describe};

pk_status deferred_new(lang *l, pk_value file, signature *declared, pk_value *out)
{
    deferred *self = object_new_owned(&deferred_class, sizeof *self, l->sched->owner);
    if (!self)
        return PK_ERR_MEMORY;
    self->lang = l;
    self->file = pk_retain(file);
    self->declared = *declared;
    *declared = (signature){0};
    *out = value_of(PK_OBJECT, self);
    return PK_OK;
}

pk_status deferred_resolve(pk_value *value)
{
    pk_object *object = value_as(*value, &deferred_class);
    if (!object)
        return PK_OK;
    pk_value bound = pk_nil();
    pk_status status = target(object, &bound);
    *value = pk_retain(bound);
    object_release(object);
    return status;
}
