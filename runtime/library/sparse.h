/* sparse.h: one call of a SPARSE routine, y = alpha op(A) x + beta y. */
#ifndef LIBRARY_SPARSE_H
#define LIBRARY_SPARSE_H

#include "library/number.h"
#include "library/nvidia_api.h"
#include "library/state.h"

/* COO and CSR have GrCUDA's numbers. With SPARSE_VECTOR, A is dense and x is sparse. */
typedef enum { SPARSE_COO, SPARSE_CSR, SPARSE_VECTOR } sparse_format;

/* The sizes have been checked, and `nnz` is not 0. All addresses are on the device. */
typedef struct {
    const sparse_state *state;
    const char *name;
    sparse_format format;
    number_type type;
    unsigned op, index_type, base, algorithm;
    int64_t rows, columns, nnz;
    int lda;
    void *row_indices, *indices; /* `indices` holds A's columns, or x's positions */
    void *alpha, *a, *x, *beta, *y, *workspace;
    size_t workspace_size;
} sparse_call;

static inline int64_t sparse_x_length(const sparse_call *c)
{
    return c->op ? c->rows : c->columns;
}

static inline int64_t sparse_y_length(const sparse_call *c)
{
    return c->op ? c->columns : c->rows;
}

/* sparse_gpu.c: loads cuSPARSE, and sets `state` and `workspace_size`. */
library_step sparse_prepare_gpu;
backend_body sparse_run_on_gpu;

/* sparse_cpu.c: checks every index before it writes. */
backend_body sparse_run_on_cpu;

#endif
