/* fit.c: ranks, pseudo-inverses and least squares, all from the singular value decomposition. */
#include "ops/linalg/matrices.h"

#include <math.h>

static double epsilon_of(pk_type type)
{
    return ldexp(1, 1 - element_types[type].digits);
}

/* Which singular values are more than `rtol` times the largest. It may differ for each matrix. */
static pk_value find_significant(op_call *c, const matrices *x, pk_value values, pk_value rtol)
{
    rtol = rtol.tag == PK_NIL ? pk_float((double)(x->m > x->n ? x->m : x->n) * epsilon_of(x->type))
                              : CALL(c, expand_dims, rtol, pk_int(-1));
    pk_value largest = matrices_first(c, values, -1, x->m && x->n);
    return CALL(c, greater, values, CALL(c, multiply, largest, rtol));
}

static pk_value matrix_rank(op_call *c, const pk_value *args)
{
    enum { X, TOL, HERMITIAN, RTOL };
    if (args[TOL].tag != PK_NIL && args[RTOL].tag != PK_NIL)
        return call_fail(c, PK_ERR_VALUE, "give 'tol' or 'rtol', but not both");
    if (value_array(args[X])->rank < 2)
        return call_cast(c, CALL(c, any, args[X]), PK_TYPE_INT64);
    matrices x = matrices_read(c, args[X]);
    pk_value values = CALL(c, linalg.svdvals, x.value);
    pk_value counts = args[TOL].tag == PK_NIL
                          ? find_significant(c, &x, values, args[RTOL])
                          : CALL(c, greater, values, CALL(c, expand_dims, args[TOL], pk_int(-1)));
    return CALL(c, sum, counts, pk_int(-1));
}

/* The pseudo-inverse is left @ right. */
typedef struct {
    pk_value left, right, values, is_significant;
} inverse_factors;

static inverse_factors invert(op_call *c, const matrices *x, pk_value rtol)
{
    enum { U, S, VH };
    size_t count;
    const pk_value *svd =
        call_items(c, CALL(c, linalg.svd, call_cast(c, x->value, x->type), pk_bool(false)), &count);
    if (!count)
        return (inverse_factors){0};
    pk_value is_significant = find_significant(c, x, svd[S], rtol);
    pk_value weights = FORMULA(c, "where(counts, 1 / s, 0)", is_significant, svd[S]);
    pk_value scaled = CALL(c, multiply, svd[VH], CALL(c, expand_dims, weights, pk_int(-1)));
    return (inverse_factors){matrices_adjoint(c, scaled), matrices_adjoint(c, svd[U]), svd[S],
                             is_significant};
}

static pk_value pinv(op_call *c, const pk_value *args)
{
    matrices x = matrices_read(c, args[0]);
    inverse_factors f = invert(c, &x, args[1]);
    return CALL(c, matmul, f.left, f.right);
}

static pk_value lstsq(op_call *c, const pk_value *args)
{
    const array *left = value_array(args[0]), *right = value_array(args[1]);
    if (left->rank != 2 || right->rank < 1 || right->rank > 2 || left->shape[0] != right->shape[0])
        return call_refuse_shapes(c, "shapes %s and %s do not fit for a system of equations", left,
                                  right);
    matrices a = matrices_read(c, args[0]);
    a.type = element_promote(a.type, matrices_type(right->type));
    bool asks_for_epsilon = args[2].tag != PK_NIL && call_real(c, args[2], "rcond") < 0;
    inverse_factors f = invert(c, &a, asks_for_epsilon ? pk_float(epsilon_of(a.type)) : args[2]);
    pk_value x = CALL(c, matmul, f.left, CALL(c, matmul, f.right, args[1]));
    int64_t rank = call_integer(c, CALL(c, sum, f.is_significant), "the rank", 0, INT64_MAX);
    pk_value residuals = call_new_array(c, element_real_type(a.type), (int64_t[]){0}, 1);
    if (rank == a.n && a.m > a.n) {
        pk_value errors = CALL(c, abs, CALL(c, subtract, args[1], CALL(c, matmul, a.value, x)));
        residuals = CALL(c, ravel, CALL(c, dot, errors, errors, pk_int(0)));
    }
    return call_tuple(c, "x residuals rank s", VALUES(x, residuals, pk_int(rank), f.values));
}

/* Scaling the columns of powers to one length makes the system far better conditioned. */
static pk_value polyfit(op_call *c, const pk_value *args)
{
    enum { X, Y, DEGREE, RCOND, WEIGHTS };
    const array *x = value_array(args[X]), *y = value_array(args[Y]);
    int64_t degree = call_integer(c, args[DEGREE], "'deg'", 0, INT32_MAX);
    if (x->rank != 1 || !x->element_count || y->rank < 1 || y->rank > 2 ||
        y->shape[0] != x->shape[0])
        return call_refuse_shapes(c, "shapes %s and %s are not those of points and their values", x,
                                  y);
    pk_value exponents = CALL(c, arange, pk_int(degree), pk_int(-1), pk_int(-1));
    pk_value powers = CALL(c, power, CALL(c, expand_dims, args[X], pk_int(1)),
                           call_cast(c, exponents, PK_TYPE_FLOAT64));
    pk_value rows = CALL(c, transpose, args[Y]);
    if (args[WEIGHTS].tag != PK_NIL) {
        powers = CALL(c, multiply, powers, CALL(c, expand_dims, args[WEIGHTS], pk_int(1)));
        rows = CALL(c, multiply, rows, args[WEIGHTS]);
    }
    pk_value lengths = CALL(c, linalg.vector_norm, powers, NAMED(axis, pk_int(0)));
    lengths = CALL(c, where, lengths, lengths, pk_int(1));
    matrices a = matrices_read(c, CALL(c, divide, powers, lengths));
    inverse_factors f = invert(c, &a, args[RCOND]);
    pk_value left = CALL(c, divide, f.left, CALL(c, expand_dims, lengths, pk_int(1)));
    return CALL(c, matmul, left, CALL(c, matmul, f.right, CALL(c, transpose, rows)));
}

static pk_value polyval(op_call *c, const pk_value *args)
{
    const array *p = value_array(args[0]);
    if (!p->rank)
        return call_fail(c, PK_ERR_TYPE, "the coefficients must be a sequence, not one number");
    pk_value sum = CALL(c, zeros_like, args[1]);
    size_t mark = c->kept_count;
    for (int64_t i = 0; i < p->shape[0] && call_ok(c); i++) {
        pk_value next = CALL(c, squeeze, call_slice(c, args[0], 0, i, 1, 1), pk_int(0));
        sum = call_release_since(c, mark, FORMULA(c, "total * x + p", sum, args[1], next));
    }
    return sum;
}

const function_row fit_functions[] = {
    {"linalg.matrix_rank", "@x|A, tol=nil, hermitian=false, *, rtol=nil",
     "gives the ranks of matrices", matrix_rank},
    {"linalg.pinv", "@x|a, rtol|rcond=nil, hermitian=false",
     "gives the pseudo-inverses of matrices", pinv},
    {"linalg.lstsq", "@a, @b, rcond=nil", "solves linear equations by least squares", lstsq},
    {"polyfit", "@x, @y, deg, rcond=nil, *, @w=nil", "fits a polynomial by least squares", polyfit},
    {"polyval", "@p, @x", "evaluates a polynomial, whose highest power comes first", polyval},
    {NULL},
};
