/* lanes.h: the library's own copies of lane_code.h, for libtcc's code to call. */
#ifndef CPU_DEVICE_LANES_H
#define CPU_DEVICE_LANES_H

#include "backend/cpu/jit/jit.h"

/* Each ends with a NULL name. The second needs AVX2, FMA and BMI on x86, and elsewhere is
 * empty. */
extern const jit_symbol lanes_portable[], lanes_avx2[];

#endif
