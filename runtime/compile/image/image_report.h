/* image_report.h: what `polykern inspect` shows, as values. */
#ifndef COMPILE_IMAGE_IMAGE_REPORT_H
#define COMPILE_IMAGE_IMAGE_REPORT_H

#include "compile/image/image_catalog.h"

enum { REPORT_NO_PASS = -1 };

/* Each gives a record of `format` and `units`: docs/reference/ahead-of-time.md lists the fields.
 * Given a pass from dump_find_pass, each unit also has `ir`: its PTX after that pass, or nil. */
pk_status image_report_bytes(image_bytes, int pass, pk_value *out);
pk_status image_report_compiled(const unit *, size_t count, int pass, pk_value *out);

#endif
