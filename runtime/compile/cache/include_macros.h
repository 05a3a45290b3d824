/* include_macros.h: finds every possible expansion of `#include MACRO`. */
#ifndef COMPILE_CACHE_INCLUDE_MACROS_H
#define COMPILE_CACHE_INCLUDE_MACROS_H

#include "core/text.h"

/* `definitions` holds every #define that may be in force, each ending in a NUL. Appends each
 * possible expansion to `out`, also ending in a NUL. Returns false if it had to give up. */
bool include_macros_expand(const text *definitions, const char *operand, text *out);

#endif
