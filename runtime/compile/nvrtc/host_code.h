/* host_code.h: takes the host's part out of a source that was written for nvcc.
 *
 * Only what the compiler rejects is taken out, and nothing that is marked for the device. So a
 * mistake here can lose a name, which is then an error, but it cannot change a kernel's text. */
#ifndef COMPILE_NVRTC_HOST_CODE_H
#define COMPILE_NVRTC_HOST_CODE_H

#include <stdbool.h>

/* Whether it has `main`, a launch, a call to the CUDA runtime or a function for the host alone. */
bool host_code_is_present(const char *source);

/* Blanks the declarations for the host in which `log` has errors, keeping lines where they are.
 * The log calls the source `name`. Returns whether there were any. */
bool host_code_blank(char *source, const char *name, const char *log);

#endif
