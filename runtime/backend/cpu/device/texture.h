/* texture.h: textures and surfaces on the CPU. Their memory is packed by rows, and a handle is the
 * address of its texture_handle.
 *
 * The generated code passes a lane's x, y, z and layer in `fragments`, and finds four results
 * there. */
#ifndef CPU_DEVICE_TEXTURE_H
#define CPU_DEVICE_TEXTURE_H

#include "backend/backend.h"
#include "backend/cpu/abi.h"

extern const backend_texture_ops cpu_texture_ops;

enum { TEXEL_LAYER = 3 }; /* its place among the coordinates */

typedef enum {
    SAMPLE_AT_FLOATS,
    SAMPLE_AT_INTEGERS,
    SAMPLE_GATHER /* plus a channel */
} cpu_sampling;
typedef enum { OUTSIDE_TRAPS, OUTSIDE_CLAMPS, OUTSIDE_IS_ZERO } cpu_surface_mode;

/* What cpu_surface() gives in place of an address. */
enum { SURFACE_FAULT, SURFACE_OUTSIDE };

/* sampling.c: reads at the coordinates `in`, which may be the same as `out`. */
void sampling_read(const texture_handle *, cpu_sampling, const u32 in[4], u32 out[4]);

#endif
