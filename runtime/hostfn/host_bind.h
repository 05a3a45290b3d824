/* host_bind.h: host functions from shared libraries. */
#ifndef HOSTFN_HOST_BIND_H
#define HOSTFN_HOST_BIND_H

#include "hostfn/host_function.h"

/* The builtin bind(library, signature), and bind(library, name, "(parameters): result"). */
pk_status host_bind(kernel_context *, const pk_value *args, size_t count, pk_value *out);

/* Loads the library now. `declared` is borrowed. Call it without the context's lock. */
pk_status host_bind_declared(kernel_context *, const char *library, const signature *declared,
                             pk_value *out);

#endif
