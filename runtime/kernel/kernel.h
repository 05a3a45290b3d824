/* kernel.h: building kernels, as the layers above use it. */
#ifndef KERNEL_H
#define KERNEL_H

#include "array/array.h"
#include "schedule/sched.h"

typedef struct kernel_context kernel_context; /* one context's loaded modules */

/* kernel_context_close() follows sched_close(), and unloads the modules.
 * kernel_context_destroy() follows when no value is left. Both accept NULL. */
pk_status kernel_context_open(scheduler *, array_context *, kernel_context **out);
void kernel_context_close(kernel_context *);
void kernel_context_destroy(kernel_context *);

/* Unloads the modules that nothing uses, except the latest few. Needs the lock; may unlock. */
void kernel_context_trim(kernel_context *);

/* The builtin buildkernel(source, name, parameters) and its other forms. */
pk_status kernel_build(kernel_context *, const pk_value *args, size_t count, pk_value *out);

/* The builtin buildmodule(source). Both take keywords, as a last argument that is a record. */
pk_status kernel_build_module(kernel_context *, const pk_value *args, size_t count, pk_value *out);

#endif
