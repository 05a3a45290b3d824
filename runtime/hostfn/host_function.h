/* host_function.h: native code as a callable value, and the steps that compile one from C.
 * Private to this folder. */
#ifndef HOSTFN_HOST_FUNCTION_H
#define HOSTFN_HOST_FUNCTION_H

#include "backend/cpu/jit/jit.h"
#include "hostfn/hostfn.h"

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

/* ---- host_source.c ---- */

/* Appends the built-in headers that `source` includes, and then `source`, whose lines
 * keep their numbers. Other headers are found only by an absolute path. */
void host_source_prepare(const char *source, bool needs_api, text *out);

/* ---- host_check.c ---- */

/* `type` is the function's pointer type as tcc prints it, such as "int (*)(const float *, int)".
 * The string is overwritten. If tcc shortened it, only the visible parameters are compared, and
 * *is_complete is false. An `in` parameter becomes `inout` if the C declaration lacks const. */
pk_status host_check_type(char *type, signature *declared, bool *is_complete);

/* Appends a C declaration of the function, exactly as the signature has it. */
void host_check_declare(const signature *declared, text *out);

/* ---- host_link.c ---- */

/* As jit_compile(). *uses_api says whether the code refers to a function of polykern.h. */
pk_status host_link(const char *source, jit_code **out, bool *uses_api);

#endif
