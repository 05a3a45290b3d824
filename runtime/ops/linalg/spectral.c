/* spectral.c: eigenvalues and singular values, which the libraries find by iterating. */
#include "ops/linalg/matrices.h"

enum { ONLY_VALUES, WITH_VECTORS };

/* Runs the job on a copy of the matrices, and sets its `a`. Gives the values.
 *
 * An iteration may never end on an infinity, so none is let through. cuSOLVER squares elements
 * without scaling them as LAPACK does, so on a GPU each matrix is divided by a power of two. */
static pk_value iterate(op_call *c, const matrices *x, solver_job *job)
{
    extents shape = x->stack;
    shape.sizes[shape.rank++] = x->m * x->n;
    job->a = matrices_flip(c, x->value, x->type);
    pk_value all = call_reshape(c, job->a, shape.sizes, shape.rank), scale = pk_nil();
    matrices_check(c, FORMULA(c, "any(~isfinite(a), axis=-1)", all), "holds NaN or an infinity");
    if (!c->ops->kernels->device.is_host_memory && x->m && x->n) {
        int64_t limit = (1 << (element_types[x->type].exponent_bits - 1)) - 2;
        scale = FORMULA(c, "exp2(clip(floor(log2(max(abs(a), axis=-1, keepdims=true))), -n, n))",
                        all, pk_int(limit));
        CALL(c, divide, all, scale, all);
    }
    matrices_check(c, solver_run(c, job), "made the iteration fail to converge");
    return scale.tag == PK_NIL ? job->values : CALL(c, multiply, job->values, scale);
}

static pk_value eigh(op_call *c, const pk_value *args)
{
    matrices x = matrices_read_square(c, args[0]);
    bool is_upper = call_choice(c, args[1], "UPLO", "L|U|l|u") % 2;
    x.value = CALL(c, tril, is_upper ? matrices_adjoint(c, x.value) : x.value);
    solver_job job = {SOLVER_SYEVD, x.n, x.n, .wants_vectors = c->variant == WITH_VECTORS,
                      .values = matrices_new(c, &x, element_real_type(x.type), &x.n, 1)};
    pk_value values = iterate(c, &x, &job);
    if (!job.wants_vectors)
        return values;
    return call_tuple(c, "eigenvalues eigenvectors",
                      VALUES(values, matrices_flip(c, job.a, x.type)));
}

/* A real matrix's complex eigenvalues come in conjugate pairs, the upper one first. The two rows
 * that belong to a pair hold the real and the imaginary part of its first eigenvector. */
static pk_value unpack_vectors(op_call *c, pk_value rows, pk_value imaginary_values)
{
    return FORMULA(
        c, "complex(where(side < 0, before, own), sign(side) * where(side < 0, own, after))",
        CALL(c, expand_dims, imaginary_values, pk_int(-1)),
        CALL(c, roll, rows, pk_int(1), pk_int(-2)), rows,
        CALL(c, roll, rows, pk_int(-1), pk_int(-2)));
}

static pk_value eig(op_call *c, const pk_value *args)
{
    matrices x = matrices_read_square(c, args[0]);
    bool is_real = !element_is_complex(x.type);
    solver_job job = {SOLVER_GEEV, x.n, x.n, .wants_vectors = c->variant == WITH_VECTORS,
                      .values =
                          matrices_new(c, &x, x.type, (int64_t[]){is_real ? 2 * x.n : x.n}, 1)};
    if (job.wants_vectors)
        job.v = matrices_new(c, &x, x.type, (int64_t[]){x.n, x.n}, 2);
    pk_value values = iterate(c, &x, &job), rows = job.v;
    if (is_real) {
        pk_value imaginary = call_slice(c, values, x.stack.rank, x.n, x.n, 1);
        values = matrices_first(c, values, -1, x.n);
        /* As in NumPy, the results stay real if they can. Programs compare and sort them. */
        if (call_real(c, CALL(c, any, imaginary), "a status") != 0) {
            x.type = element_complex_type(x.type);
            values = CALL(c, complex, values, imaginary);
            rows = job.wants_vectors ? unpack_vectors(c, rows, imaginary) : rows;
        }
    }
    values = call_packed(c, values, x.type);
    if (!job.wants_vectors)
        return values;
    return call_tuple(c, "eigenvalues eigenvectors",
                      VALUES(values, matrices_flip(c, rows, x.type)));
}

/* The libraries get the transpose of a wide matrix, which swaps and transposes U and Vh. */
static pk_value decompose(op_call *c, pk_value given, bool wants_vectors, bool is_full)
{
    matrices x = matrices_read(c, given);
    bool is_wide = x.m < x.n;
    if (is_wide)
        x = matrices_read(c, CALL(c, matrix_transpose, given));
    int64_t columns = is_full ? x.m : x.n;
    solver_job job = {SOLVER_GESVD,
                      x.m,
                      x.n,
                      columns,
                      wants_vectors,
                      .a = x.value,
                      .values = matrices_new(c, &x, element_real_type(x.type), &x.n, 1)};
    bool is_batched = solver_is_batched(c, &job);
    if (wants_vectors || is_batched) {
        job.k = is_batched ? x.m : columns;
        job.u = matrices_new(c, &x, x.type, (int64_t[]){job.k, x.m}, 2);
        job.v = matrices_new(c, &x, x.type, (int64_t[]){x.n, x.n}, 2);
    }
    pk_value values = iterate(c, &x, &job);
    if (!wants_vectors)
        return values;
    pk_value u_rows = x.n ? matrices_first(c, job.u, -2, columns)
                          : CALL(c, copy, matrices_identity(c, &x, columns, x.m));
    pk_value vh_columns = is_batched ? matrices_adjoint(c, job.v) : job.v;
    pk_value u = is_wide ? call_packed(c, vh_columns, x.type) : matrices_flip(c, u_rows, x.type);
    pk_value vh = is_wide ? call_packed(c, u_rows, x.type) : matrices_flip(c, vh_columns, x.type);
    return call_tuple(c, "U S Vh", VALUES(u, values, vh));
}

static pk_value svd(op_call *c, const pk_value *args)
{
    return decompose(c, args[0], call_flag(c, args[2], "compute_uv"),
                     call_flag(c, args[1], "full_matrices"));
}

static pk_value svdvals(op_call *c, const pk_value *args)
{
    return decompose(c, args[0], false, false);
}

const function_row spectral_functions[] = {
    {"linalg.eigh", "@x|a, UPLO='L'",
     "gives the eigenvalues and eigenvectors of Hermitian matrices", eigh, WITH_VECTORS},
    {"linalg.eigvalsh", "@x|a, UPLO='L'", "gives the eigenvalues of Hermitian matrices", eigh},
    {"linalg.eig", "@x|a", "gives the eigenvalues and eigenvectors of square matrices", eig,
     WITH_VECTORS},
    {"linalg.eigvals", "@x|a", "gives the eigenvalues of square matrices", eig},
    {"linalg.svd", "@x|a, full_matrices=true, compute_uv=true, hermitian=false",
     "gives the singular value decompositions of matrices", svd},
    {"linalg.svdvals", "@x", "gives the singular values of matrices", svdvals},
    {NULL},
};
