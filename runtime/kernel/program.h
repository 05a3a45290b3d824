/* program.h: one kernel of one source, compiled and loaded on a device. */
#ifndef KERNEL_PROGRAM_H
#define KERNEL_PROGRAM_H

#include "kernel/parameter.h"
#include "schedule/task.h"

/* Fixed once built, but for `scheduled`, which the context's lock guards. */
typedef struct {
    char *name;
    char *ptx;
    parameter_list parameters;
    uint32_t args_size;
    size_t pointer_count;

    backend_module *module;
    backend_function *function;
    backend_function_info limits;
    sched_kernel scheduled;
} program;

/* Slow, and needs no lock. `name` is a C++ expression. On failure *out is all zeros. */
pk_status program_build(backend *, const char *source, const char *name, program *out);

/* Gives the module back. The rest stays readable until program_free(). */
void program_unload(backend *, program *);
void program_free(program *);

#endif
