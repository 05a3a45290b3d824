/* stack.h: turns what would overflow the caller's stack into an error. */
#ifndef CORE_OS_STACK_H
#define CORE_OS_STACK_H

#include "core/error.h"

/* Fails unless `extra` bytes are free, on top of what any call that does not recurse may need.
 * Each level of a recursion that input drives calls it. */
pk_status stack_check(size_t extra);

#endif
