/* bind_kernel.h: kernels from compiled files: PTX, cubins, fatbins and bundles. */
#ifndef KERNEL_BIND_KERNEL_H
#define KERNEL_BIND_KERNEL_H

#include "kernel/kernel.h"
#include "parser/signature.h"

/* The builtin bindkernel(file, symbol, parameters) and its other forms. */
pk_status bind_kernel(kernel_context *, const pk_value *args, size_t count, pk_value *out);

/* Reads the file now, so a caller that resolves on first use calls this then.
 * `symbol` is already mangled where it needs to be. Of `declared`, which may be NULL,
 * only the list counts. Call it without the context's lock. */
pk_status bind_kernel_symbol(kernel_context *, const char *path, const char *symbol,
                             const signature *declared, pk_value *out);

#endif
