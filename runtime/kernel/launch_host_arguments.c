/* launch_host_arguments.c: launches whose pointer arguments include the host's own buffers. */
#include "array/interop/host_argument.h"
#include "kernel/launch.h"

#include <stdlib.h>

static bool is_host_buffer(const kernel *self, const pk_value *args, size_t index)
{
    return args[index].tag == PK_HOST &&
           self->code.parameters.items[index].kind == PARAMETER_POINTER &&
           value_has_memory(args[index]);
}

/* `replaced` and `buffers` each have a slot for every argument. */
static pk_status launch(kernel *self, const launch_setting *setting, const pk_value *args,
                        pk_value *replaced, host_argument *buffers, size_t *culprit)
{
    size_t count = self->code.parameters.count, buffer_count = 0, refused = 0;
    for (size_t i = 0; i < count; i++) {
        const parameter *p = &self->code.parameters.items[i];
        if (is_host_buffer(self, args, i))
            buffers[buffer_count++] = (host_argument){args[i], p->writes, p->alignment};
    }
    if (!buffer_count)
        return launch_queue(self, setting, args);
    pk_status status =
        host_arguments_copy_in(self->kernels->arrays, buffers, buffer_count, &refused);
    for (size_t i = 0, next = 0; i < count; i++) {
        replaced[i] = args[i];
        if (!is_host_buffer(self, args, i))
            continue;
        if (status != PK_OK && next == refused)
            *culprit = i;
        replaced[i] = buffers[next++].array;
    }
    if (status == PK_OK)
        status = launch_queue(self, setting, replaced);
    for (size_t i = 0; i < buffer_count; i++) {
        if (status == PK_OK && buffers[i].writes)
            status = host_argument_copy_back(&buffers[i]);
        pk_release(buffers[i].array);
    }
    return status;
}

pk_status launch_with_host_arguments(kernel *self, const launch_setting *setting,
                                     const pk_value *args, size_t *culprit)
{
    size_t count = *culprit = self->code.parameters.count;
    pk_value *replaced = malloc(count * sizeof *replaced);
    host_argument *buffers = malloc(count * sizeof *buffers);
    pk_status status = replaced && buffers ? launch(self, setting, args, replaced, buffers, culprit)
                                           : error_no_memory();
    free(buffers);
    free(replaced);
    return status;
}
