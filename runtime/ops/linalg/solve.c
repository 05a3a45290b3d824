/* solve.c: the LU, Cholesky and QR factorisations, and what follows from them. */
#include "ops/linalg/matrices.h"

#include <math.h>

/* ---- LU ---- */

/* Gives a job that holds the factors. */
static solver_job factorise(op_call *c, const matrices *x, pk_value *is_singular)
{
    solver_job lu = {SOLVER_GETRF, x->n, x->n, .a = matrices_flip(c, x->value, x->type),
                     .pivots = matrices_new(c, x, PK_TYPE_INT32, &x->n, 1)};
    *is_singular = solver_run(c, &lu);
    if (c->ops->kernels->device.is_host_memory || solver_is_batched(c, &lu))
        return lu;
    /* cuSOLVER takes a pivot of NaN for 0, or loses it and gives finite numbers. */
    pk_value is_finite =
        CALL(c, all, CALL(c, isfinite, x->value), call_integers(c, (int64_t[]){-2, -1}, 2));
    pk_value diagonal = CALL(c, linalg.diagonal, lu.a);
    CALL(c, where, CALL(c, expand_dims, is_finite, pk_int(-1)), diagonal, pk_float(NAN),
         NAMED(out, diagonal));
    *is_singular = CALL(c, logical_and, *is_singular, is_finite);
    return lu;
}

/* `lu` has the stack of `b`, or is one matrix, which is then solved for all of b's columns. */
static pk_value substitute(op_call *c, solver_job lu, pk_value b, pk_type type)
{
    size_t rows = call_array(c, lu.pivots)->element_count;
    lu.routine = SOLVER_GETRS;
    lu.b = matrices_flip(c, b, type);
    lu.k = rows ? (int64_t)(call_array(c, lu.b)->element_count / rows) : 0;
    solver_run(c, &lu);
    return call_packed(c, CALL(c, matrix_transpose, lu.b), type);
}

static pk_value solve(op_call *c, const pk_value *args)
{
    const array *left = value_array(args[0]), *right = value_array(args[1]);
    matrices a = matrices_read_square(c, args[0]);
    matrices b =
        matrices_read(c, right->rank == 1 ? CALL(c, expand_dims, args[1], pk_int(1)) : args[1]);
    if (b.m != a.n)
        return call_refuse_shapes(c, "shapes %s and %s do not fit for a system of equations", left,
                                  right);
    (void)ATTEMPT(c, extents_broadcast(&b.stack, a.stack.sizes, a.stack.rank));
    if (left->element_count != (size_t)a.n * (size_t)a.n)
        a = matrices_read(c, matrices_repeat(c, &b, a.value, a.n, a.n));
    a.type = element_promote(a.type, b.type);
    pk_value is_singular;
    solver_job lu = factorise(c, &a, &is_singular);
    pk_value x = substitute(c, lu, matrices_repeat(c, &b, b.value, b.m, b.n), a.type);
    matrices_check(c, is_singular, "is singular");
    return right->rank == 1 ? CALL(c, squeeze, x, pk_int(-1)) : x;
}

pk_value matrices_invert(op_call *c, const matrices *x, pk_value *is_singular)
{
    solver_job lu = factorise(c, x, is_singular);
    lu.routine = SOLVER_GETRI;
    if (!solver_is_batched(c, &lu))
        return substitute(c, lu, matrices_identity(c, x, x->n, x->n), x->type);
    lu.b = matrices_new(c, x, x->type, (int64_t[]){x->n, x->n}, 2);
    solver_run(c, &lu);
    return matrices_flip(c, lu.b, x->type);
}

static pk_value inv(op_call *c, const pk_value *args)
{
    matrices x = matrices_read_square(c, args[0]);
    pk_value is_singular, inverse = matrices_invert(c, &x, &is_singular);
    matrices_check(c, is_singular, "is singular");
    return inverse;
}

enum { DET, SLOGDET };

/* A sum of logarithms cannot overflow halfway, as a product of the diagonal could. */
static pk_value determinant(op_call *c, const pk_value *args)
{
    matrices x = matrices_read_square(c, args[0]);
    pk_value is_singular;
    solver_job lu = factorise(c, &x, &is_singular);
    pk_value diagonal = CALL(c, linalg.diagonal, lu.a),
             rows = CALL(c, arange, pk_int(1), pk_int(x.n + 1));
    pk_value sign = FORMULA(c, "prod(where(pivots == rows, sign(d), -sign(d)), axis=-1)", lu.pivots,
                            rows, diagonal);
    pk_value logarithm = FORMULA(c, "sum(log(float64(abs(d))), axis=-1)", diagonal);
    if (c->variant == DET)
        return call_cast(
            c, FORMULA(c, "where(is_singular, 0, s * exp(l))", is_singular, sign, logarithm),
            x.type);
    logarithm = CALL(c, where, is_singular, pk_float(-INFINITY), logarithm);
    return call_tuple(c, "sign logabsdet",
                      VALUES(CALL(c, where, is_singular, pk_int(0), sign),
                             call_cast(c, logarithm, element_real_type(x.type))));
}

static pk_value matrix_power(op_call *c, const pk_value *args)
{
    matrices x = matrices_read_square(c, args[0]);
    int64_t n = call_integer(c, args[1], "'n'", -INT64_MAX, INT64_MAX);
    x.type = value_array(args[0])->type;
    if (n == 0 || n == 1)
        return CALL(c, copy, n ? x.value : matrices_identity(c, &x, x.n, x.n));
    pk_value base = n < 0 ? CALL(c, linalg.inv, x.value) : x.value, power = base;
    uint64_t bits = (uint64_t)(n < 0 ? -n : n);
    size_t mark = c->kept_count;
    for (int bit = 63 - __builtin_clzll(bits); bit--;) {
        power = CALL(c, matmul, power, power);
        power = call_release_since(c, mark, bits >> bit & 1 ? CALL(c, matmul, power, base) : power);
    }
    return power;
}

/* ---- Cholesky ---- */

/* Read by columns, the upper triangle of a matrix is the lower triangle of its transpose. */
static pk_value cholesky(op_call *c, const pk_value *args)
{
    matrices x = matrices_read_square(c, args[0]);
    bool is_upper = call_flag(c, args[1], "upper");
    pk_value work =
        matrices_flip(c, is_upper ? CALL(c, matrix_transpose, x.value) : x.value, x.type);
    pk_value info = solver_run(c, &(solver_job){SOLVER_POTRF, x.n, x.n, .a = work});
    pk_value factor =
        is_upper ? CALL(c, triu, work) : CALL(c, tril, CALL(c, matrix_transpose, work));
    matrices_check(c, info, "is not positive definite");
    return call_packed(c, factor, x.type);
}

/* ---- QR ---- */

/* The first columns of Q, for a whole stack at once. NVIDIA has no batched routine for this. */
static pk_value apply_reflectors(op_call *c, const matrices *x, const solver_job *qr,
                                 int64_t columns)
{
    pk_value below = CALL(c, tril, CALL(c, matrix_transpose, qr->a), pk_int(-1));
    pk_value reflectors = CALL(c, add, below, matrices_identity(c, x, x->m, x->n));
    pk_value factors = CALL(c, expand_dims, qr->b, pk_int(-2));
    pk_value q = CALL(c, copy, matrices_identity(c, x, x->m, columns));
    size_t mark = c->kept_count, last = x->stack.rank + 1;
    for (int64_t j = qr->k; j-- && call_ok(c);) {
        pk_value v = call_slice(c, reflectors, last, j, 1, 1);
        pk_value next = FORMULA(c, "q - v * factor * sum(conj(v) * q, axis=-2, keepdims=true)", q,
                                v, call_slice(c, factors, last, j, 1, 1));
        q = call_release_since(c, mark, next);
    }
    return q;
}

static pk_value expand_reflectors(op_call *c, const matrices *x, const solver_job *qr,
                                  int64_t columns)
{
    pk_value q = matrices_new(c, x, x->type, (int64_t[]){columns, x->m}, 2);
    call_store(c, matrices_first(c, q, -2, qr->k), matrices_first(c, qr->a, -2, qr->k));
    solver_run(c, &(solver_job){SOLVER_ORGQR, x->m, columns, qr->k, .a = q, .b = qr->b});
    return matrices_flip(c, q, x->type);
}

static pk_value qr(op_call *c, const pk_value *args)
{
    enum { REDUCED, COMPLETE, ONLY_R };
    matrices x = matrices_read(c, args[0]);
    int mode = call_choice(c, args[1], "mode", "reduced|complete|r");
    int64_t k = x.m < x.n ? x.m : x.n, inner = mode == COMPLETE ? x.m : k;
    solver_job job = {SOLVER_GEQRF,
                      x.m,
                      x.n,
                      k,
                      .a = matrices_flip(c, x.value, x.type),
                      .b = matrices_new(c, &x, x.type, &k, 1)};
    solver_run(c, &job);
    pk_value r = CALL(c, triu, matrices_first(c, CALL(c, matrix_transpose, job.a), -2, inner));
    r = call_packed(c, r, x.type);
    if (mode == ONLY_R)
        return r;
    pk_value q = !k || solver_is_batched(c, &job) ? apply_reflectors(c, &x, &job, inner)
                                                  : expand_reflectors(c, &x, &job, inner);
    return call_tuple(c, "Q R", VALUES(q, r));
}

const function_row solve_functions[] = {
    {"linalg", NULL, "linear algebra on matrices, and on stacks of them"},
    {"linalg.solve", "@x1|a, @x2|b", "solves systems of linear equations", solve},
    {"linalg.inv", "@x|a", "inverts matrices", inv},
    {"linalg.det", "@x|a", "gives determinants", determinant, DET},
    {"linalg.slogdet", "@x|a", "gives the signs of determinants, and the logarithms of their sizes",
     determinant, SLOGDET},
    {"linalg.matrix_power", "@x|a, n", "raises matrices to a whole power", matrix_power},
    {"linalg.cholesky", "@x|a, *, upper=false", "factorises positive definite matrices", cholesky},
    {"linalg.qr", "@x|a, mode='reduced'",
     "factorises matrices into orthonormal and triangular ones", qr},
    {NULL},
};
