/* source_kernel.h: the kernels that buildkernel gives, which share their source's variables. */
#ifndef KERNEL_SOURCE_KERNEL_H
#define KERNEL_SOURCE_KERNEL_H

#include "kernel/programs.h"

/* A new value for the kernel that `declared` names. The request has the source and the keywords.
 * Fails with PK_ERR_UNSUPPORTED if the kernel would need a second copy of a variable. */
pk_status source_kernel(kernel_context *, const unit_request *, const signature *declared,
                        pk_value *out);

#endif
