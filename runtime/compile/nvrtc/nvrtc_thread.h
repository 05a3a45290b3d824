/* nvrtc_thread.h: runs NVRTC where it cannot disturb the host. */
#ifndef COMPILE_NVRTC_NVRTC_THREAD_H
#define COMPILE_NVRTC_NVRTC_THREAD_H

#include "compile/nvrtc/nvrtc_api.h"
#include "core/error.h"

/* Call once, with dlopen's handle. */
void nvrtc_thread_prepare(void *library);

/* api->compile(), within a use of NVRTC: see nvrtc_exit.h. If this fails, as when the host
 * interrupts it, the use has ended and the program is no longer the caller's. */
pk_status nvrtc_thread_compile(const nvrtc_api *api, nvrtcProgram, int count,
                               const char *const *options, nvrtcResult *result);

#endif
