/* host_build.h: host functions from C source. */
#ifndef HOSTFN_HOST_BUILD_H
#define HOSTFN_HOST_BUILD_H

#include "kernel/kernel.h"

/* The builtin buildfunction(source, signature). */
pk_status host_build(kernel_context *, const pk_value *args, size_t count, pk_value *out);

#endif
