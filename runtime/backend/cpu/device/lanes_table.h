/* lanes_table.h: compiles the lane functions, and lists them in the array named LANES_TABLE. */
#include "backend/cpu/abi.h"
#include "backend/cpu/device/lanes.h"

#define LANE_API static
/* The order matters, and is the same as in prelude.c. */
#include "backend/cpu/device/lane_vectors.h"

#include "backend/cpu/device/lane_code.h"
#include "backend/cpu/device/lane_memory.h"

#define ROW(name) {#name, (jit_function)(name)},
#define OPERATION(inputs, name, ...) ROW(lane_##name)
#define COMPARISONS(type) ROW(lane_less_##type) ROW(lane_at_most_##type) ROW(lane_equal_##type)
#define LOAD(type, bits, address) ROW(lane_load_##type##_##bits##_##address)
#define STORE(type, bits, address) ROW(lane_store_##type##_##bits##_##address)
#define OTHER(name) ROW(lane_##name##32) ROW(lane_##name##64)

const jit_symbol LANES_TABLE[] = {LANE_OPS(OPERATION) LANE_COMPARISONS(COMPARISONS) LANE_LOADS(LOAD)
                                      LANE_STORES(STORE) LANE_OTHERS(OTHER) ROW(lane_shuffle){0}};
