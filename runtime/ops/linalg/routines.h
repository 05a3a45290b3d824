/* routines.h: finds and calls the routines of LAPACK and cuSOLVER, from a table of parameters. */
#ifndef OPS_LINALG_ROUTINES_H
#define OPS_LINALG_ROUTINES_H

#include "ops/linalg/solver.h"

/* What a routine's parameter can be. */
// clang-format off
typedef enum {
    END,
    /* Addresses of arrays. Up to INFO, they advance from one matrix to the next. */
    A, B, PIVOTS, VALUES, U, V, INFO,
    A_TABLE, B_TABLE, /* the address of each matrix */
    WORK,
    /* Other addresses. The first three are LAPACK's, and lie inside WORK and VALUES. */
    REAL_WORK, INT_WORK, IMAGINARY,
    NONE, HOST_WORK, HOST_INFO, ASKED_SIZE, ASKED_HOST_SIZE,
    /* NVIDIA's handles, in the order in which they are opened. */
    SOLVER, BLAS, PARAMS, SYEVJ, GESVDJ,
    /* Numbers. LAPACK takes the address of each. */
    M, N, K, COUNT, TYPE, WORK_SIZE, REAL_WORK_SIZE, INT_WORK_SIZE, HOST_WORK_SIZE,
    NO, LOWER, VECTORS, SVD_VECTORS,
    PARAMETERS
} routine_parameter;
// clang-format on

enum { ARRAY_PARAMETERS = WORK + 1, HANDLES = GESVDJ - SOLVER + 1 };

typedef struct routine_def routine_def;

/* A routine with its arguments. It can be copied. */
typedef struct {
    const routine_def *def;
    char name[32];
    void (*function)(void);
    pk_type type;
    bool is_lapack, is_batched;
    uint64_t arguments[PARAMETERS];
    uint64_t strides[INFO + 1]; /* in bytes */
    size_t work_bytes;
} routine_call;

bool routine_is_batched(const solver_job *, int64_t count);

/* These all may block, so the lock must be free. On a GPU the device's context must be current, and
 * only one thread at a time may use the handles. */

/* Opens those that are not open yet. Their work goes on `stream`. */
pk_status routine_open_handles(void *handles[HANDLES], void *stream);
void routine_close_handles(void *handles[HANDLES]);

/* Fills in all but the arrays' addresses and strides. `handles` is NULL for LAPACK. */
pk_status routine_prepare(const solver_job *, int64_t count, void *const *handles,
                          routine_call *out);

bool routine_takes(const routine_call *, routine_parameter);
pk_status routine_run(routine_call *);

#endif
