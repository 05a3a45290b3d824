/* launch.h: kernel values, and the two calls that launch one. */
#ifndef KERNEL_LAUNCH_H
#define KERNEL_LAUNCH_H

#include "kernel/store.h"

/* Immutable but for `launch_count`. It retains the context. */
typedef struct {
    pk_object base;
    kernel_store *store;
    program *program;
    parameter_list parameters; /* the program's, with the declared signature applied */
    atomic_uint_least64_t launch_count;
} kernel;

extern const object_class kernel_class;

/* kernel(grid, block[, sharedBytes]): gives a configured kernel, whose call launches. */
pk_status launch_configure(pk_object *, const pk_value *args, size_t count, pk_value *out);

#endif
