/* bundle_tools.h: the work of `polykern compile` and `polykern inspect`.
 *
 * Each takes one record, in which a field that is absent or nil has its default. Both know
 * the lists `architectures`, `options` and `include_dirs`, of strings. */
#ifndef KERNEL_BUNDLE_TOOLS_H
#define KERNEL_BUNDLE_TOOLS_H

#include "kernel/kernel.h"

/* Also takes the lists `paths` and `names`, and `output`, `embed` and `jobs`. Gives a record
 * of `output`, `warnings`, and the counts `kernels`, `built` and `reused`. */
pk_status bundle_tool_compile(kernel_context *, pk_value request, pk_value *out);

/* Also takes `path` and `pass`. Gives what image_report.h describes. */
pk_status bundle_tool_inspect(kernel_context *, pk_value request, pk_value *out);

#endif
