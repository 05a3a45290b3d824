/* hostfn.h: host functions, from shared libraries or from C source, as the language uses them. */
#ifndef HOSTFN_HOSTFN_H
#define HOSTFN_HOSTFN_H

#include "kernel/kernel.h"
#include "parser/signature.h"

/* The builtin bind(library, signature), and bind(library, name, "(parameters): result"). */
pk_status host_bind(kernel_context *, const pk_value *args, size_t count, pk_value *out);

/* Loads the library now. `declared` is borrowed. Call it without the context's lock. */
pk_status host_bind_declared(kernel_context *, const char *library, const signature *declared,
                             pk_value *out);

/* The builtin buildfunction(source, signature). */
pk_status host_build(kernel_context *, const pk_value *args, size_t count, pk_value *out);

#endif
