/* launch_host_arguments.c: launches whose pointer arguments include the host's own buffers. */
#include "array/interop/host_argument.h"
#include "kernel/launch.h"

#include <stdlib.h>

static bool is_guest(const kernel *self, const pk_value *args, size_t index)
{
    return args[index].tag == PK_HOST &&
           self->code.parameters.items[index].kind == PARAMETER_POINTER &&
           value_has_memory(args[index]);
}

/* `replaced` and `guests` have room for every argument. */
static pk_status launch(kernel *self, const launch_setting *setting, const pk_value *args,
                        pk_value *replaced, host_argument *guests, size_t *culprit)
{
    size_t count = self->code.parameters.count, guest_count = 0, refused = 0;
    for (size_t i = 0; i < count; i++) {
        const parameter *p = &self->code.parameters.items[i];
        if (is_guest(self, args, i))
            guests[guest_count++] = (host_argument){args[i], p->writes, p->alignment};
    }
    if (!guest_count)
        return launch_queue(self, setting, args);
    pk_status status = host_arguments_copy_in(self->kernels->arrays, guests, guest_count, &refused);
    for (size_t i = 0, guest = 0; i < count; i++) {
        replaced[i] = args[i];
        if (!is_guest(self, args, i))
            continue;
        if (status != PK_OK && guest == refused)
            *culprit = i;
        replaced[i] = guests[guest++].array;
    }
    if (status == PK_OK)
        status = launch_queue(self, setting, replaced);
    for (size_t i = 0; i < guest_count; i++) {
        if (status == PK_OK && guests[i].writes)
            status = host_argument_copy_back(&guests[i]);
        pk_release(guests[i].array);
    }
    return status;
}

pk_status launch_with_host_arguments(kernel *self, const launch_setting *setting,
                                     const pk_value *args, size_t *culprit)
{
    size_t count = *culprit = self->code.parameters.count;
    pk_value *replaced = malloc(count * sizeof *replaced);
    host_argument *guests = malloc(count * sizeof *guests);
    pk_status status = replaced && guests ? launch(self, setting, args, replaced, guests, culprit)
                                          : error_no_memory();
    free(guests);
    free(replaced);
    return status;
}
