/* standard_headers.h: the standard headers that NVRTC lacks. Their texts are in headers/. */
#ifndef COMPILE_NVRTC_STANDARD_HEADERS_H
#define COMPILE_NVRTC_STANDARD_HEADERS_H

#include "compile/nvrtc/nvrtc.h"

enum { STANDARD_HEADERS_MAX = 96 };

/* Includes what nvcc includes in every source, unasked. */
#define IMPLICIT_HEADER "__pk_implicit.h"

/* Whether a failed compile's log shows a header that only host code has a use for. */
bool standard_headers_log_needs_host(const char *log);

/* Gives their count. One is left out if the user has a header of that name. With `for_host_code`,
 * the host's headers are among them, and declare nothing of their own. */
size_t standard_headers_list(const nvrtc_request *, bool for_host_code, const char **names,
                             const char **texts);

/* Whether a failed compile's log misses a name that IMPLICIT_HEADER declares. It is not
 * included from the start, since a source written for NVRTC may define such names itself. */
bool standard_headers_log_needs_implicit(const char *log);

#endif
