/* tiles.h: compiles and launches polykern's own kernel for matrix products. */
#ifndef OPS_MATMUL_TILES_H
#define OPS_MATMUL_TILES_H

#include "ops/matmul/tiling.h"
#include "ops/state.h"

/* c = a b, as they were described to tiling_make(). All have one type, and c overlaps neither. */
pk_status tiles_multiply(ops *, const tiling *, array *a, array *b, array *c);

#endif
