/* tiling.h: how polykern's own kernel shares out a matrix product, and when it beats the library.
 *
 * Each thread keeps a tile of the result in registers. The threads that share a tile are its lanes,
 * and they take its terms in turn. If that leaves the device idle, the terms are also dealt out to
 * parts, whose sums a second kernel adds. Only shapes, types and layouts count, never the device.
 */
#ifndef OPS_MATMUL_TILING_H
#define OPS_MATMUL_TILING_H

#include "polykern.h"

enum { TILING_BATCH_RANK = 3, TILING_VECTOR_BYTES = 16 };
enum { TILING_MAX_THREADS = 512, TILING_MAX_PARTS = 256 };

/* In elements. In an operand, `outer` leads to the next row of a or column of b, and `inner` to the
 * next term of a sum. In the result, they lead to the next row and the next column. */
typedef struct {
    int64_t outer, inner, batch[TILING_BATCH_RANK];
} tiled_strides;

/* c = a b, where a is m by k and b is k by n. The first dimension of the batch varies fastest, and
 * unused ones have size 1. Sizes, and the number of matrices, are from 1 to INT32_MAX. */
typedef struct {
    tiled_strides a, b, c;
    uint32_t m, n, k, batch[TILING_BATCH_RANK];
} tiled_shape;

/* How a thread reads an operand: singly, or in vectors that run along the sums or across them. */
typedef enum { LOAD_ELEMENTS, LOAD_ALONG, LOAD_ACROSS } tile_load;

/* All that the kernel's code depends on. A thread loads `unroll` slices of `depth` terms at once.
 */
typedef struct {
    uint8_t type, rows, columns, depth, unroll, a_load, b_load;
} tile_class;

/* The kernel's Geometry. Each tile has 1 << lane_bits lanes, and 1 << adjacent_bits neighbouring
 * threads, a warp at most, have neighbouring tiles. */
typedef struct {
    tiled_shape shape;
    uint32_t row_tiles, column_tiles, tiles, adjacent_bits, lane_bits, stores_vectors;
    uint32_t parts, merge_bits; /* 1 << merge_bits threads add the parts of each result */
    uint64_t results;
} tile_geometry;

typedef struct {
    bool is_swapped; /* it computes c' = b' a', and the other fields describe that product */
    tile_class class;
    tile_geometry geometry;
    uint32_t threads, blocks;
} tiling;

/* `aligned` says whether a, b and c start at multiples of TILING_VECTOR_BYTES. c is contiguous.
 * False if the result has too many tiles. */
bool tiling_make(const tiled_shape *, pk_type, const bool aligned[3], tiling *out);

/* Whether the kernel is faster on a GPU than cuBLASLt. */
bool tiling_beats_library(const tiling *);

#endif
