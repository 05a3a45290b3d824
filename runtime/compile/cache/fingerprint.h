/* fingerprint.h: hashes everything that a compile's result depends on, except the user's
 * headers. */
#ifndef COMPILE_CACHE_FINGERPRINT_H
#define COMPILE_CACHE_FINGERPRINT_H

#include "compile/unit.h"
#include "core/digest.h"

/* Covers the request, NVRTC, the toolkit's headers and this build of polykern. Until NVRTC is
 * loaded, it assumes the copy that the search would try first. So store a result under a
 * fingerprint taken after its compile. Fails if there is no NVRTC. */
pk_status fingerprint_request(const unit_request *, fingerprint *out);

#endif
