/* tensor_map.h: copies of a box between shared memory and a tensor map's array.
 *
 * A tensor map is a tensor_layout. The generated code passes a lane's coordinates in `fragments`,
 * and then goes through the box in units, checking each one's place in shared memory itself. */
#ifndef CPU_DEVICE_TENSOR_MAP_H
#define CPU_DEVICE_TENSOR_MAP_H

enum { BOX_UNIT = 16 };

/* What a copy does. For a reduction, each byte after the lowest holds the cpu_combination for one
 * class of elements, plus 1; or 0 if there is none. */
enum { BOX_LOAD, BOX_STORE };
enum { BOX_UNSIGNED = 1, BOX_SIGNED, BOX_FLOAT, BOX_HALF, BOX_BFLOAT };

#endif
