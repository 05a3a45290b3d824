/* matrices.h: stacks of matrices, as the functions of `linalg` take them. */
#ifndef OPS_LINALG_MATRICES_H
#define OPS_LINALG_MATRICES_H

#include "ops/linalg/solver.h"

typedef struct {
    pk_value value;
    pk_type type; /* in which the libraries compute on it */
    extents stack;
    int64_t m, n;
} matrices;

/* float64 for integers, as in NumPy, and at least float32 for the rest. */
pk_type matrices_type(pk_type);

/* Both give no rows, no columns and no stack after a failure. */
matrices matrices_read(op_call *, pk_value);
matrices matrices_read_square(op_call *, pk_value);

/* New zeros, or a view that repeats `each`, with the stack's shape and then the sizes given. */
pk_value matrices_new(op_call *, const matrices *, pk_type, const int64_t *sizes, size_t count);
pk_value matrices_repeat(op_call *, const matrices *, pk_value each, int64_t m, int64_t n);
pk_value matrices_identity(op_call *, const matrices *, int64_t m, int64_t n);

/* A packed copy of the transposes. It turns rows into the libraries' columns, and back. */
pk_value matrices_flip(op_call *, pk_value, pk_type);

pk_value matrices_adjoint(op_call *, pk_value);

/* A view of the first `count` positions along an axis, which is -1 or -2. */
pk_value matrices_first(op_call *, pk_value, int axis, int64_t count);

/* Waits for the flags, one for each matrix, and fails if one is set. `fault` ends the message, as
 * in "is singular". */
void matrices_check(op_call *, pk_value flags, const char *fault);

/* In solve.c. The inverses, which mean nothing where *is_singular is not 0. */
pk_value matrices_invert(op_call *, const matrices *, pk_value *is_singular);

#endif
