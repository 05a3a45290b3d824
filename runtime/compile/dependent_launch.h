/* dependent_launch.h: makes kernels fit for programmatic dependent launch, in which a GPU starts a
 * kernel before the kernels that it depends on have ended.
 *
 * Such a kernel must begin with `griddepcontrol.wait`, which does nothing in any other launch.
 * These functions only put that wait in the text. The compiler may still move a load above it, so
 * cubin_waits_first() decides, from the machine code. */
#ifndef COMPILE_DEPENDENT_LAUNCH_H
#define COMPILE_DEPENDENT_LAUNCH_H

#include "core/text.h"

enum { DEPENDENT_LAUNCH_ARCHITECTURE = 90 };

/* Defines the macro that dependent_launch_rewrite_source() uses. */
extern const char dependent_launch_prelude[];

/* Both append the code, with a wait at the start of each kernel and with the same line numbers.
 * They return false if they added no wait. */
bool dependent_launch_rewrite_source(const char *source, text *out);
bool dependent_launch_rewrite_ptx(const char *ptx, text *out);

#endif
