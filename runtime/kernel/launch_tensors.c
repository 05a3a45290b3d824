/* launch_tensors.c: launches whose arguments include other libraries' tensors.
 *
 * Making an array of a tensor costs half as much as the launch. So a *plain* tensor is passed by
 * its address alone. Any other becomes an array after all, and so meets the same checks and errors.
 */
#include "core/sized.h"
#include "kernel/launch.h"

#include <stdlib.h>

/* Such launches need to know their arguments as arrays. */
static bool needs_arrays(const kernel *self)
{
    bool needs = !self->program->code->ptx || self->kernels->device.is_host_memory ||
                 self->kernels->scheduler->tracer;
    for (size_t i = 0; i < self->code.parameters.count; i++)
        needs |= self->code.parameters.items[i].escapes;
    for (size_t i = 0; i < self->code.use_count; i++)
        needs |= self->code.uses[i].escapes;
    return needs;
}

static bool may_read_addresses(const kernel *self, const pk_value *args)
{
    bool has_arrays = self->code.use_count;
    for (size_t i = 0; i < self->code.parameters.count; i++)
        has_arrays |= value_is_handle(args[i]);
    return has_arrays && array_context_has_holders(self->kernels->arrays);
}

static bool is_plain(const kernel *self, const pk_value *args, size_t index, array_tensor *out)
{
    const parameter *p = &self->code.parameters.items[index];
    pk_type type = PK_TYPE_BOOL;
    *out = (array_tensor){tensor_of(args[index]), .writes = p->writes, .index = (uint16_t)index};
    if (p->kind != PARAMETER_POINTER || !array_locate_tensor(self->kernels->arrays, out, &type) ||
        !(p->array_types & TYPE_SET(type)) || out->addresses.begin & (p->alignment - 1))
        return false;
    /* Addresses that are copied out of an array must be followed, to keep their arrays alive. */
    bool suits_addresses =
        type == PK_TYPE_INT64 || type == PK_TYPE_UINT64 || p->array_types == EVERY_TYPE;
    return !(p->writes && suits_addresses && may_read_addresses(self, args));
}

/* *replaced is made when it is first needed. */
static pk_status import_one(const kernel *self, const pk_value *args, size_t index,
                            pk_value **replaced)
{
    size_t size = self->code.parameters.count * sizeof *args;
    if (!*replaced) {
        if (!(*replaced = malloc(size)))
            return error_no_memory();
        memcpy(*replaced, args, size);
    }
    pk_value made = pk_nil();
    TRY(array_from_tensor(self->kernels->arrays, tensor_of(args[index]), &made));
    (*replaced)[index] = made;
    return PK_OK;
}

static pk_status launch(kernel *self, launch_setting setting, const pk_value *args,
                        pk_value **replaced, size_t *culprit)
{
    array_tensor plain[ARRAY_MAX_TENSORS];
    size_t count = self->code.parameters.count, most = needs_arrays(self) ? 0 : ARRAY_MAX_TENSORS;
    setting.tensors = plain;
    setting.tensor_count = 0;
    for (size_t i = *culprit = 0; i < count; i = ++*culprit) {
        if (args[i].tag != PK_TENSOR)
            continue;
        const pk_tensor *given = tensor_of(args[i]);
        if (!given || given->size < SIZE_THROUGH(pk_tensor, is_kept) || !given->tensor)
            return error_set(PK_ERR_VALUE, "a pk_tensor needs its `size` and its `tensor`");
        size_t next = setting.tensor_count;
        if (next < most && (!next || given->stream == plain->given->stream) &&
            is_plain(self, args, i, &plain[next]))
            setting.tensor_count++;
        else
            TRY(import_one(self, args, i, replaced));
    }
    return launch_gathered(self, &setting, *replaced ? *replaced : args, culprit);
}

pk_status launch_with_tensors(kernel *self, const launch_setting *setting, const pk_value *args,
                              size_t *culprit)
{
    pk_value *replaced = NULL;
    pk_status status = launch(self, *setting, args, &replaced, culprit);
    if (!replaced)
        return status;
    for (size_t i = 0; i < self->code.parameters.count; i++) {
        if (replaced[i].tag != args[i].tag)
            array_end_tensor(replaced[i]);
    }
    free(replaced);
    return status;
}
