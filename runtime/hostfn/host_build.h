/* host_build.h: host functions from C source. */
#ifndef HOSTFN_HOST_BUILD_H
#define HOSTFN_HOST_BUILD_H

#include "kernel/kernel.h"

/* The builtin buildfunction(source, signature). */
pk_status host_build(kernel_context *, pk_value source, pk_value signature_text, pk_value *out);

#endif
