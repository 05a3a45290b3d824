/* source_limits.h: refuses C and C++ that would exhaust a compiler's stack or memory. */
#ifndef COMPILE_SOURCE_LIMITS_H
#define COMPILE_SOURCE_LIMITS_H

#include "core/error.h"

/* Checks the text as it is written: macros and headers are not expanded. */
pk_status source_limits_check(const char *source);

#endif
