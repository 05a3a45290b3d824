#include "support/stand_in.h"

#include "api/context.h"
#include "array/memory/buffer.h"
#include "support/fake_driver.h"

void stand_in_adapt(pk_context *context)
{
    array_context *arrays = context_arrays(context);
    const char *name = arrays->sched->backend->ops->name;
    if (strcmp(name, "cuda") == 0 ? fake_driver_is_installed() : strcmp(name, "cpu") != 0)
        view_extend_assignment(arrays, NULL, NULL);
}
