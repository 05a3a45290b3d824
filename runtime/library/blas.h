/* blas.h: one call of a BLAS routine, whose arguments have been checked. */
#ifndef LIBRARY_BLAS_H
#define LIBRARY_BLAS_H

#include "library/nvidia_api.h"
#include "library/operands.h"

typedef enum { BLAS_AXPY, BLAS_GEMV, BLAS_GEMM } blas_routine;

/* In gemm's terms: `b` and `c` are also x and y, whose increments are then `ldb` and `ldc`.
 * axpy has `m` numbers. All addresses are on the device. */
typedef struct {
    const blas_state *state;
    blas_routine routine;
    number_type type;
    unsigned op_a, op_b;
    int m, n, k, lda, ldb, ldc;
    const void *alpha, *a, *b, *beta;
    void *c, *workspace;
} blas_call;

/* operands_finish() for this call, into which the operands' addresses point. */
pk_status blas_submit(operands *, blas_call *);

/* ---- blas_cpu.c ---- */

typedef struct {
    bool is_loaded;
    void (*routines[NUMBER_TYPES][BLAS_GEMM + 1])(void);
} openblas_api;

void blas_load_openblas(openblas_api *);
void blas_run_on_cpu(const openblas_api *, const blas_call *);

#endif
