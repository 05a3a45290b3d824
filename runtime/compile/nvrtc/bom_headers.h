/* bom_headers.h: gets NVRTC past a header that starts with a byte-order mark, which it
 * cannot read, by handing it the rest of the text from memory. */
#ifndef COMPILE_NVRTC_BOM_HEADERS_H
#define COMPILE_NVRTC_BOM_HEADERS_H

#include "compile/nvrtc/nvrtc.h"
#include "compile/unit.h"

/* Appends to `out` what nvrtc_request.headers takes. */
pk_status bom_headers_collect(const unit_request *, text *out);

#endif
