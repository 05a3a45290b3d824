/* nvrtc_exit.h: lets the process exit while other threads use NVRTC. */
#ifndef COMPILE_NVRTC_NVRTC_EXIT_H
#define COMPILE_NVRTC_NVRTC_EXIT_H

#include "core/error.h"

#include <stdbool.h>

/* These bracket every use of NVRTC, loading included, and exit() waits for the end of it. So no
 * hook may be called between them: a host that is exiting ends its other threads there.
 * PK_ERR_STATE if exit() has begun, or if fork() may have copied NVRTC's locks while held. */
pk_status nvrtc_use_begin(void);
void nvrtc_use_end(void);

bool nvrtc_exit_has_begun(void);

/* Call once, with dlopen's handle, in the use that loaded it. */
void nvrtc_exit_prepare(void *library);

#endif
