/* outgoing.h: converts the values that are returned or passed to a host.
 *
 * Inside the runtime, a result with no dimensions is an array of rank 0. A host gets its number
 * instead, unless it set pk_hooks.takes_rank_0. The C code of a host function always gets the
 * number. */
#ifndef CORE_OUTGOING_H
#define CORE_OUTGOING_H

#include "core/value.h"

/* Converts an owned value in place. It is nil on failure. May wait. */
pk_status outgoing_convert(pk_value *value);

/* Sets whether this thread's values go to a host function. Returns the previous setting. */
bool outgoing_set_native(bool is_native);

#endif
