/* nvrtc_thread.h: runs NVRTC where it cannot disturb the host. */
#ifndef KERNEL_NVRTC_THREAD_H
#define KERNEL_NVRTC_THREAD_H

#include "core/error.h"
#include "kernel/nvrtc_api.h"

#include <stdbool.h>

/* Call once, with dlopen's handle. */
void nvrtc_thread_prepare(void *library);

/* api->compile(). Gives false if the host interrupted it: the program is then no longer the
 * caller's, and is destroyed when the compiler lets go of it. */
bool nvrtc_thread_compile(const nvrtc_api *api, nvrtcProgram, int count, const char *const *options,
                          nvrtcResult *result);

/* These bracket every use of NVRTC, which has locks of its own that fork() may have copied held. */
pk_status nvrtc_thread_enter(void);
void nvrtc_thread_leave(void);

#endif
