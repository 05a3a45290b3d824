/* lanes_avx2.c: lane_code.h for AVX2. The build enables those instructions for this file only. */
#include "backend/cpu/device/lanes.h"

#ifdef __AVX2__
#define LANES_TABLE lanes_avx2
#include "backend/cpu/device/lanes_table.h"
#else
const jit_symbol lanes_avx2[] = {{0}};
#endif
