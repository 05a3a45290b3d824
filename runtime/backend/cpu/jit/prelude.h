/* prelude.h: the C text that precedes a translated kernel, for each of the two compilers. */
#ifndef CPU_JIT_PRELUDE_H
#define CPU_JIT_PRELUDE_H

#include "backend/cpu/jit/jit.h"
#include "core/text.h"

/* The system compiler's output defines this function. Call it with prelude_helpers(). */
#define PRELUDE_BINDER "bind_helpers"
typedef void (*prelude_binder)(const jit_symbol *);

const jit_symbol *prelude_helpers(void);

/* Compiles a translated kernel with libtcc. */
pk_status prelude_compile_with_libtcc(const char *kernel, jit_code **out);

/* Appends the whole source file for the system compiler. */
void prelude_for_system_compiler(const char *kernel, text *out);

#endif
