/* standard_headers.h: the standard headers that NVRTC lacks. Their texts are in headers/. */
#ifndef COMPILE_NVRTC_STANDARD_HEADERS_H
#define COMPILE_NVRTC_STANDARD_HEADERS_H

#include "compile/unit.h"

enum { STANDARD_HEADERS_MAX = 48 };

/* The header that includes what nvcc includes implicitly in every source. */
#define IMPLICIT_HEADER "__pk_implicit.h"

/* The header with std::pair and the other parts of <utility> that come from libcu++. */
#define UTILITY_HEADER "__pk_utility.h"

/* Fills in the headers' names and texts, and returns their count. It omits a header if the user has
 * one of that name. */
size_t standard_headers_list(const unit_request *, const char **names, const char **texts);

/* Whether a failed compile's log reports an undefined name that IMPLICIT_HEADER declares. That
 * header is not included at first, because a source written for NVRTC may define such names
 * itself. */
bool standard_headers_log_needs_implicit(const char *log);

/* The same for UTILITY_HEADER. It takes half a second, which a source that includes <utility> for
 * std::swap should not pay. */
bool standard_headers_log_needs_utility(const char *log);

#endif
