/* lanes_portable.c: lane_code.h for any processor. */
#define LANES_TABLE lanes_portable
#include "backend/cpu/device/lanes_table.h"
