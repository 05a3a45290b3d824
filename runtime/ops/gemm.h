/* gemm.h: batches of matrix products, by cuBLASLt on a GPU and OpenBLAS on the CPU. */
#ifndef OPS_GEMM_H
#define OPS_GEMM_H

#include "ops/state.h"

/* Distances are in elements. */
typedef struct {
    array *array;
    bool is_column_major;
    int64_t leading, batch_stride;
} gemm_matrix;

/* c = a b, where a is m by k and b is k by n. c is packed in C order, and overlaps neither. All
 * have one type. Sizes and leading dimensions are from 1 to INT32_MAX. */
typedef struct {
    gemm_matrix a, b, c;
    int64_t m, n, k, batches;
} gemm_problem;

/* The type in which floats of `type` are multiplied. *is_available is false on a CPU that lacks
 * OpenBLAS; a GPU that lacks cuBLASLt is an error. */
pk_status gemm_prepare(ops *, pk_type type, pk_type *work, bool *is_available);

/* After gemm_prepare(). */
pk_status gemm_queue(ops *, const gemm_problem *);

void gemm_close(ops *);
void gemm_destroy(ops *);

#endif
