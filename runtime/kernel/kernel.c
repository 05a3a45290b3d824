/* kernel.c: buildkernel, and the members of what it gives.
 *
 * Each call makes a new kernel value, with its own signature and launch count.
 * Values built from the same source and name share one program. */
#include "kernel/declared.h"
#include "kernel/launch.h"

#include <stdlib.h>
#include <string.h>

/* ---- Members ---- */

static pk_status get_name(pk_object *object, pk_value *out)
{
    kernel *self = (kernel *)object;
    TRY(store_check_open(self->store));
    return value_string(self->program->name, out);
}

static pk_status get_ptx(pk_object *object, pk_value *out)
{
    kernel *self = (kernel *)object;
    TRY(store_check_open(self->store));
    return value_string(self->program->ptx, out);
}

static pk_status get_launch_count(pk_object *object, pk_value *out)
{
    kernel *self = (kernel *)object;
    TRY(store_check_open(self->store));
    *out = pk_uint(atomic_load_explicit(&self->launch_count, memory_order_relaxed));
    return PK_OK;
}

static pk_status parameter_record(const parameter *p, pk_value *out)
{
    static const char *const names[] = {"name", "type", "access"};
    const char *access = p->kind != PARAMETER_POINTER ? NULL : p->writes ? "inout" : "in";
    const char *strings[] = {p->name, p->type, access};
    pk_value fields[COUNT_OF(names)] = {0};
    pk_status status = PK_OK;
    for (size_t i = 0; i < COUNT_OF(names) && status == PK_OK; i++)
        if (strings[i])
            status = value_string(strings[i], &fields[i]);
    if (status == PK_OK)
        status = pk_record(names, fields, COUNT_OF(names), out);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        pk_release(fields[i]);
    return status;
}

static pk_status get_parameters(pk_object *object, pk_value *out)
{
    kernel *self = (kernel *)object;
    TRY(store_check_open(self->store));
    pk_value *items;
    TRY(value_new_list(self->parameters.count, &items, out));
    pk_status status = PK_OK;
    for (size_t i = 0; i < self->parameters.count && status == PK_OK; i++)
        status = parameter_record(&self->parameters.items[i], &items[i]);
    return value_keep_if(status, out);
}

static pk_status kernel_describe(pk_object *object, text *out)
{
    const kernel *self = (kernel *)object;
    text_format(out, "kernel %s(", self->program->name);
    parameters_describe(&self->parameters, out);
    text_add(out, ")");
    return PK_OK;
}

static void kernel_destroy(pk_object *object)
{
    kernel *self = (kernel *)object;
    pk_object *context = self->store->scheduler->owner;
    parameters_free(&self->parameters);
    free(self);
    object_release(context);
}

static const member_def kernel_members[] = {
    {"name", get_name},
    {"ptx", get_ptx},
    {"launchCount", get_launch_count},
    {"parameters", get_parameters},
    {NULL},
};

const object_class kernel_class = {
    .name = "kernel",
    .destroy = kernel_destroy,
    .members = kernel_members,
    .call = launch_configure,
    .describe = kernel_describe,
};

/* ---- buildkernel ---- */

static pk_status read_string(pk_value value, const char *what, const char **out)
{
    size_t length;
    if (!(*out = pk_string_text(value, &length)))
        return error_set(PK_ERR_TYPE, "buildkernel: the %s is a string, not a value of type %s",
                         what, value_kind(value));
    if (strlen(*out) != length)
        return error_set(PK_ERR_VALUE, "buildkernel: the %s has a NUL character at byte %zu", what,
                         strlen(*out));
    return PK_OK;
}

/* From "name", from "name(parameters)", or from a name and its parameters. */
static pk_status read_signature(pk_value head, pk_value list, signature *out)
{
    const char *string;
    TRY(read_string(head, "name", &string));
    TRY(signature_parse(string, out));
    if (strpbrk(out->name, "\r\n"))
        return error_set(PK_ERR_VALUE, "buildkernel: the name must be on one line");
    if (list.tag == PK_NIL)
        return PK_OK;
    if (out->has_list)
        return error_set(PK_ERR_VALUE, "buildkernel: the parameters of '%s' are given twice",
                         out->name);
    signature both;
    TRY(read_string(list, "signature", &string));
    TRY(signature_parse_list(string, &both));
    both.name = out->name;
    *out = both;
    return PK_OK;
}

static pk_status make_kernel(kernel_store *store, const char *source, const signature *declared,
                             pk_value *out)
{
    program *code;
    TRY(store_program(store, source, declared->name, &code));
    kernel *self = object_new(&kernel_class, sizeof *self);
    if (!self)
        return PK_ERR_MEMORY;
    object_retain(store->scheduler->owner);
    self->store = store;
    self->program = code;
    *out = value_of(PK_OBJECT, self);

    pk_status status = parameters_copy(&code->parameters, &self->parameters);
    if (status == PK_OK && declared->has_list)
        status = declared_apply(declared, code->name, &self->parameters);
    return value_keep_if(status, out);
}

pk_status kernel_build(kernel_store *store, const pk_value *args, size_t count, pk_value *out)
{
    *out = pk_nil();
    const char *source;
    TRY(value_check_arity("buildkernel", count, 2, 3));
    TRY(read_string(args[0], "source", &source));
    signature declared = {0};
    pk_status status = read_signature(args[1], count == 3 ? args[2] : pk_nil(), &declared);
    if (status == PK_OK)
        status = make_kernel(store, source, &declared, out);
    signature_free(&declared);
    return status;
}
