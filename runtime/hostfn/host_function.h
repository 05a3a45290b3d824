/* host_function.h: native code as a callable value. */
#ifndef HOSTFN_HOST_FUNCTION_H
#define HOSTFN_HOST_FUNCTION_H

#include "backend/cpu/jit/jit.h"
#include "kernel/kernel.h"
#include "parser/signature.h"

typedef struct {
    jit_function address;
    jit_code *compiled; /* NULL for a library's function, which may use the device itself */
    bool calls_back;    /* into polykern; also set if the function takes or returns a `value` */
} native_code;

/* Takes ownership of code.compiled, even on failure. On success it also takes ownership of
 * *declared, and leaves it all zeros. */
pk_status host_function_new(kernel_context *, signature *declared, native_code code, pk_value *out);

/* Appends "f(x: in pointer float): void". */
void host_describe_signature(const signature *, text *out);

#endif
