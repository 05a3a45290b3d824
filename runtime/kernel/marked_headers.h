/* marked_headers.h: gets NVRTC past a header that starts with a byte-order mark, which it
 * cannot read, by handing it the rest of the text from memory. */
#ifndef KERNEL_MARKED_HEADERS_H
#define KERNEL_MARKED_HEADERS_H

#include "kernel/nvrtc.h"
#include "kernel/unit.h"

/* Appends to `out` what nvrtc_request.headers takes. */
pk_status marked_headers_collect(const unit_request *, text *out);

#endif
