/* lanes_portable.c: lane_code.h for any processor. */
#define LANES_TABLE lanes_portable
#include "backend/cpu/lanes_table.h"
