/* stack.h: turns what would overflow the caller's stack into an error. */
#ifndef CORE_OS_STACK_H
#define CORE_OS_STACK_H

#include "core/error.h"

/* Fails unless `extra` bytes are free, plus a reserve for ordinary calls. Call it at each level of
 * a recursion whose depth depends on input. */
pk_status stack_check(size_t extra);

#endif
