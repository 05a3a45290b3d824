/* error.h: the per-thread failure message.
 *
 * The function that finds a problem sets the message and returns the status;
 * callers pass the status up, adding a prefix where they know more. */
#ifndef CORE_ERROR_H
#define CORE_ERROR_H

#include "polykern.h"

#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* The arguments may point into the current message. */
PRINTF_LIKE(1) void error_format(const char *format, ...);
PRINTF_LIKE(1) void error_prepend(const char *format, ...);

/* Macros, so that static analysis sees which status comes back. */
#define error_set(status, ...) (error_format(__VA_ARGS__), (status))
#define error_prefix(status, ...) (error_prepend(__VA_ARGS__), (status))
#define error_no_memory() error_set(PK_ERR_MEMORY, "out of host memory")

/* Returns the status, or PK_ERR_MEMORY if there was no memory to store its message. Use it for a
 * failure whose message the caller parses. */
pk_status error_if_kept(pk_status);

/* Writes "polykern: ..." and a newline to stderr. */
PRINTF_LIKE(1) void error_warn(const char *format, ...);

/* While paused, this thread's message stays as it is. Pauses nest. */
void error_pause(void);
void error_resume(void);
bool error_is_paused(void);

/* Returns a failure from a function that has nothing to clean up. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        pk_status tried_ = (call);                                                                 \
        if (tried_ != PK_OK)                                                                       \
            return tried_;                                                                         \
    } while (0)

#endif
