/* lanes.h: the library's compiled copies of lane_code.h, which libtcc's code calls. */
#ifndef CPU_DEVICE_LANES_H
#define CPU_DEVICE_LANES_H

#include "backend/cpu/jit/jit.h"

/* Each table ends with a NULL name. lanes_avx2 needs AVX2, FMA and BMI, and is empty except on
 * x86. */
extern const jit_symbol lanes_portable[], lanes_avx2[];

#endif
