/* compiler.h: finds the system's C compiler, and runs it. One thread at a time uses one. */
#ifndef CPU_JIT_COMPILER_H
#define CPU_JIT_COMPILER_H

#include "core/text.h"

#include <limits.h>
#include <stdatomic.h>

typedef struct {
    char path[PATH_MAX];
    bool knows_this_cpu; /* it takes -march=native */
    text identity;       /* of the program, its flags and the processor that it compiles for */
} compiler;

/* `named` is an absolute path, or empty for `cc` in the absolute folders of PATH. Setting
 * *cancelled stops the compiler, here and below. Free `identity` whatever this returns. */
pk_status compiler_open(const char *named, const atomic_bool *cancelled, compiler *out);

/* Gives the bytes of a shared library. */
pk_status compiler_build(const compiler *, const text *source, const atomic_bool *cancelled,
                         text *library);

#endif
