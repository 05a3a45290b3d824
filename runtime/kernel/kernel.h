/* kernel.h: building kernels, as the layers above use it. */
#ifndef KERNEL_H
#define KERNEL_H

#include "array/array.h"
#include "schedule/sched.h"

typedef struct kernel_store kernel_store; /* one context's loaded modules */

/* kernel_store_close() follows sched_close(), and unloads the modules.
 * kernel_store_destroy() follows when no value is left. Both accept NULL. */
pk_status kernel_store_open(scheduler *, array_store *, kernel_store **out);
void kernel_store_close(kernel_store *);
void kernel_store_destroy(kernel_store *);

/* Unloads the modules that nothing uses, but for the latest few. Needs the lock; may unlock. */
void kernel_store_trim(kernel_store *);

/* The builtin buildkernel(source, name, parameters) and its other forms. */
pk_status kernel_build(kernel_store *, const pk_value *args, size_t count, pk_value *out);

/* The builtin buildmodule(source). Both take keywords, as a last argument that is a record. */
pk_status kernel_build_module(kernel_store *, const pk_value *args, size_t count, pk_value *out);

#endif
