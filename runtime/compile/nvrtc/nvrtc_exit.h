/* nvrtc_exit.h: lets the process exit while other threads use NVRTC. */
#ifndef COMPILE_NVRTC_NVRTC_EXIT_H
#define COMPILE_NVRTC_NVRTC_EXIT_H

#include "core/error.h"

#include <stdbool.h>

/* Call these around every use of NVRTC, including its loading. exit() waits for uses to end. So
 * call no host hook between them: an exiting host ends its other threads inside hooks.
 *
 * Returns PK_ERR_STATE if exit() has begun, or if fork() may have copied NVRTC's locks while they
 * were held. */
pk_status nvrtc_use_begin(void);
void nvrtc_use_end(void);

bool nvrtc_exit_has_begun(void);

/* Call once, with dlopen's handle, before the nvrtc_use_end() that follows the loading. */
void nvrtc_exit_prepare(void *library);

#endif
