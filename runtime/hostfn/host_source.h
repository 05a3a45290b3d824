/* host_source.h: a user's C, made ready for a compiler that has no header files. */
#ifndef HOSTFN_HOST_SOURCE_H
#define HOSTFN_HOST_SOURCE_H

#include "core/text.h"

/* Appends the built-in headers that `source` includes, and then `source`, whose lines
 * keep their numbers. Other headers are found only by an absolute path. */
void host_source_prepare(const char *source, bool needs_api, text *out);

#endif
