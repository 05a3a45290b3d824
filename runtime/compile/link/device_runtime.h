/* device_runtime.h: libcudadevrt.a, the library behind a launch from a kernel. */
#ifndef COMPILE_LINK_DEVICE_RUNTIME_H
#define COMPILE_LINK_DEVICE_RUNTIME_H

#include "core/text.h"

/* Whether the PTX declares one of the library's functions. */
bool device_runtime_is_needed(const char *ptx);

/* Appends the library that suits the PTX. Fails with PK_ERR_DRIVER, saying how to install it. */
pk_status device_runtime_read(const char *ptx, text *out);

#endif
