/* lanes_avx2.c: lane_code.h again, which the build compiles for x86's wider vectors. */
#include "backend/cpu/device/lanes.h"

#ifdef __AVX2__
#define LANES_TABLE lanes_avx2
#include "backend/cpu/device/lanes_table.h"
#else
const jit_symbol lanes_avx2[] = {{0}};
#endif
