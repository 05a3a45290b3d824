/* target.h: what a fuzz target defines, and what the targets share. */
#ifndef FUZZ_TARGET_H
#define FUZZ_TARGET_H

#include "compile/unit.h"

/* Tries one input, and aborts if a promise is broken. Returns 0. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void fuzz_fail(const char *condition, const char *file, int line);
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))

/* Whether the call succeeded. A call that failed must have set a message. */
#define ACCEPTS(call) fuzz_accepted((error_format("%s", ""), (call)), #call, __FILE__, __LINE__)
bool fuzz_accepted(pk_status, const char *call, const char *file, int line);

/* The input up to its first NUL, in a block of just that size. The caller frees it. */
char *fuzz_string(const uint8_t *data, size_t size);

/* A copy in a block of just that size, so that ASan sees a read past it. The caller frees it. */
void *fuzz_copy(const void *data, size_t size);

/* Requires that the unit can be stored, passes the reader's checks, and reads back the same. */
void fuzz_check_unit(const unit *);

/* A context on the CPU back end that prints nothing and keeps nothing on disk. */
pk_context *fuzz_open_context(bool (*interrupted)(void *user), void *user);

/* Calls the builtin `load` on a file of these bytes. */
pk_status fuzz_load(const uint8_t *data, size_t size, pk_value *out);

#endif
