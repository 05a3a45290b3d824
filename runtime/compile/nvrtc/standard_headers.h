/* standard_headers.h: the standard headers that NVRTC lacks. Their texts are in headers/. */
#ifndef COMPILE_NVRTC_STANDARD_HEADERS_H
#define COMPILE_NVRTC_STANDARD_HEADERS_H

#include "compile/nvrtc/nvrtc.h"

enum { STANDARD_HEADERS_MAX = 96 };

/* The header that includes what nvcc includes implicitly in every source. */
#define IMPLICIT_HEADER "__pk_implicit.h"

/* Whether a failed compile's log reports a missing header that only host code uses. */
bool standard_headers_log_needs_host(const char *log);

/* Fills in the headers' names and texts, and returns their count. It omits a header if the user has
 * one of that name. With `for_host_code` it adds host-only headers such as <vector>, which declare
 * nothing of their own. */
size_t standard_headers_list(const nvrtc_request *, bool for_host_code, const char **names,
                             const char **texts);

/* Whether a failed compile's log reports an undefined name that IMPLICIT_HEADER declares. That
 * header is not included at first, because a source written for NVRTC may define such names
 * itself. */
bool standard_headers_log_needs_implicit(const char *log);

#endif
