/* outgoing.h: values on their way to a host.
 *
 * Inside the runtime, a result with no dimensions is an array of rank 0. A host gets its number
 * instead, unless it set pk_hooks.takes_rank_0. C code that a host function runs always does. */
#ifndef CORE_OUTGOING_H
#define CORE_OUTGOING_H

#include "core/value.h"

/* Replaces an owned value, with nil on failure. May wait. */
pk_status outgoing_convert(pk_value *value);

/* Says whether this thread's values go to a host function. Returns what held before. */
bool outgoing_set_native(bool is_native);

#endif
