/* include_macros.h: all that the operand of `#include MACRO` might expand to. */
#ifndef COMPILE_CACHE_INCLUDE_MACROS_H
#define COMPILE_CACHE_INCLUDE_MACROS_H

#include "core/text.h"

/* `definitions` holds every #define that may be in force, each ending in a NUL. Appends to
 * `out`, likewise, the expansion under each choice among them. False if it cannot tell. */
bool include_macros_expand(const text *definitions, const char *operand, text *out);

#endif
