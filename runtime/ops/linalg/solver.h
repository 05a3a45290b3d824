/* solver.h: runs one LAPACK routine on each matrix of a stack, by cuSOLVER or OpenBLAS. */
#ifndef OPS_LINALG_SOLVER_H
#define OPS_LINALG_SOLVER_H

#include "ops/functions/call.h"

/* Each is named as in LAPACK, and works in place on `a`, which is m by n. */
typedef enum {
    SOLVER_GETRF, /* LU factors, and `pivots` */
    SOLVER_GETRS, /* after that, solves for the k columns of `b` */
    SOLVER_GETRI, /* or, only if it is batched, stores the inverse in `b` */
    SOLVER_POTRF, /* the lower Cholesky factor */
    SOLVER_GEQRF, /* R and reflectors, whose factors go in `b` */
    SOLVER_ORGQR, /* after that, Q from k reflectors */
    SOLVER_SYEVD, /* from the lower triangle, `values`; the eigenvectors replace `a` */
    SOLVER_GESVD, /* for m >= n: `values`, and k columns of `u`, and `v` as V's adjoint */
    SOLVER_GEEV   /* `values` and `v`; for a real type, both are packed as LAPACK has them */
} solver_routine;

/* Each array is nil, or packed, and has one part for each matrix. Matrices are stored by columns.
 * No other thread may know of the arrays, and all may be written. */
typedef struct {
    solver_routine routine;
    int64_t m, n, k;
    bool wants_vectors;
    pk_value a, b, pivots, values, u, v;
} solver_job;

/* Whether one of NVIDIA's batched routines will take the whole stack. Batched, SOLVER_GESVD needs
 * k = m and both `u` and `v`, and gives V itself. SOLVER_ORGQR is never batched. */
bool solver_is_batched(const op_call *, const solver_job *);

/* Queues the job. Gives LAPACK's `info` for each matrix, in an array with the stack's shape. */
pk_value solver_run(op_call *, const solver_job *);

void solver_close(ops *);
void solver_destroy(ops *);

#endif
