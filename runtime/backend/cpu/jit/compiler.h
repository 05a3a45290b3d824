/* compiler.h: finds and runs the system's C compiler. One thread at a time may use a `compiler`. */
#ifndef CPU_JIT_COMPILER_H
#define CPU_JIT_COMPILER_H

#include "core/text.h"

#include <limits.h>
#include <stdatomic.h>

typedef struct {
    char path[PATH_MAX];
    bool has_march_native; /* it accepts -march=native */
    text identity;         /* for cache keys: the program, its flags and its target */
} compiler;

/* `named` is an absolute path, or empty to search PATH's absolute folders for `cc`. Setting
 * *cancelled stops the compiler, here and in compiler_build(). Free `identity` even on failure. */
pk_status compiler_open(const char *named, const atomic_bool *cancelled, compiler *out);

/* Compiles `source`, and gives the bytes of a shared library. */
pk_status compiler_build(const compiler *, const text *source, const atomic_bool *cancelled,
                         text *library);

#endif
