/* host_link.h: compiles C that may call libc, libm and polykern's API. */
#ifndef HOSTFN_HOST_LINK_H
#define HOSTFN_HOST_LINK_H

#include "backend/cpu/jit/jit.h"

/* As jit_compile(). *uses_api says whether the code refers to a function of polykern.h. */
pk_status host_link(const char *source, jit_code **out, bool *uses_api);

#endif
