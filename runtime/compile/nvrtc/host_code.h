/* host_code.h: removes the host code from a source that was written for nvcc.
 *
 * It removes only declarations that the compiler rejects, and none that is marked for the device.
 * So a mistake here can cause an error about a missing name, but cannot change a kernel's text. */
#ifndef COMPILE_NVRTC_HOST_CODE_H
#define COMPILE_NVRTC_HOST_CODE_H

#include <stdbool.h>

/* Whether the source has `main`, a launch, a call to the CUDA runtime or a host-only function. */
bool host_code_is_present(const char *source);

/* Blanks the host declarations for which `log` has errors, and returns whether there were any. Line
 * numbers do not change. `name` is the source's file name in the log. */
bool host_code_blank(char *source, const char *name, const char *log);

#endif
