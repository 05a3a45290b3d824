/* bom_headers.h: NVRTC cannot read a header that starts with a byte-order mark. This finds such
 * headers, so that their text can be passed in memory without the mark. */
#ifndef COMPILE_NVRTC_BOM_HEADERS_H
#define COMPILE_NVRTC_BOM_HEADERS_H

#include "compile/nvrtc/nvrtc.h"
#include "compile/unit.h"

/* Appends the headers in the form of compile_job.headers. */
pk_status bom_headers_collect(const unit_request *, text *out);

#endif
