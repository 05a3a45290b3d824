/* jit.h: compiles C in memory, with libtcc.
 *
 * The source sees no headers and no libraries: only the symbols that it is
 * given, and the few that the compiler itself calls. Any thread may use this. */
#ifndef CPU_JIT_JIT_H
#define CPU_JIT_JIT_H

#include "polykern.h"

typedef struct jit_code jit_code;
typedef void (*jit_function)(void);

typedef struct {
    const char *name;
    jit_function address;
} jit_symbol;

/* Fails with PK_ERR_COMPILE and the compiler's messages. */
pk_status jit_compile(const char *source, const jit_symbol *symbols, size_t count, jit_code **out);

/* Returns the warnings, each preceded by a newline. They are valid until jit_free(). */
const char *jit_warnings(const jit_code *);

/* Returns NULL if the code defines no such function. */
jit_function jit_find(jit_code *, const char *name);

void jit_free(jit_code *);

#endif
