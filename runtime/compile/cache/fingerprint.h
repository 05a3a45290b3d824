/* fingerprint.h: all that decides a compile's result, apart from the user's headers. */
#ifndef COMPILE_CACHE_FINGERPRINT_H
#define COMPILE_CACHE_FINGERPRINT_H

#include "compile/unit.h"
#include "core/digest.h"

/* Covers the request, NVRTC, the toolkit's headers and this build of polykern. Until NVRTC
 * is loaded, it is for the copy that a search would try first: so file a result under
 * the fingerprint taken after its compile. Fails if there is no NVRTC. */
pk_status fingerprint_request(const unit_request *, fingerprint *out);

#endif
