/* nvrtc_thread.h: runs NVRTC where it cannot disturb the host. */
#ifndef COMPILE_NVRTC_NVRTC_THREAD_H
#define COMPILE_NVRTC_NVRTC_THREAD_H

#include "compile/nvrtc/nvrtc_api.h"
#include "core/error.h"

/* Call once, with dlopen's handle. */
void nvrtc_thread_prepare(void *library);

/* Calls api->compile(). Call it between nvrtc_use_begin() and nvrtc_use_end(). If it fails, as on
 * Ctrl-C, it has ended that use and taken ownership of the program. */
pk_status nvrtc_thread_compile(const nvrtc_api *api, nvrtcProgram, int count,
                               const char *const *options, nvrtcResult *result);

#endif
