/* nvrtc_signals.h: keeps a compile from changing how the host handles signals. */
#ifndef KERNEL_NVRTC_SIGNALS_H
#define KERNEL_NVRTC_SIGNALS_H

#include "kernel/nvrtc_api.h"

/* api->compile(), after which the host's handlers have their flags and masks again. */
nvrtcResult nvrtc_signals_compile(const nvrtc_api *api, nvrtcProgram, int count,
                                  const char *const *options);

#endif
