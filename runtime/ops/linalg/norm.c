/* norm.c: norms of vectors and matrices, and condition numbers. */
#include "ops/arguments.h"
#include "ops/linalg/matrices.h"

#include <math.h>

/* Norms of 16-bit floats are computed in float32, and rounded at the end. */
static pk_value widened(op_call *c, pk_value x)
{
    return call_cast(c, x, matrices_type(call_array(c, x)->type));
}

static pk_value narrowed(op_call *c, pk_value norms, pk_value x)
{
    pk_type type = call_array(c, x)->type;
    return element_is_float(type) ? call_cast(c, norms, type) : norms;
}

/* The greatest of the sizes if `order` is positive, and else the least. The greatest of none is 0.
 */
static pk_value extreme(op_call *c, double order, pk_value sizes, pk_value axis, pk_value keepdims)
{
    const char *name = order < 0 ? "min" : call_array(c, sizes)->element_count ? "max" : "sum";
    return call_named(c, name, VALUES(sizes, axis, NAMED(keepdims, keepdims)));
}

static pk_value sum_of_squares(op_call *c, pk_value x, pk_value axis, pk_value keepdims)
{
    if (axis.tag == PK_NIL) { /* `dot` has no default axes. */
        int64_t all[ARRAY_MAX_RANK];
        size_t rank = call_array(c, x)->rank;
        for (size_t d = 0; d < rank; d++)
            all[d] = (int64_t)d;
        axis = call_integers(c, all, rank);
    }
    return CALL(c, dot, x, x, axis, NAMED(keepdims, keepdims));
}

static pk_value of_vectors(op_call *c, pk_value x, double order, pk_value axis, pk_value keepdims)
{
    pk_type type = call_array(c, x)->type;
    if (order == 2 && element_is_complex(type))
        return CALL(c, sqrt,
                    CALL(c, add, sum_of_squares(c, CALL(c, real, x), axis, keepdims),
                         sum_of_squares(c, CALL(c, imag, x), axis, keepdims)));
    if (order == 2)
        return CALL(c, sqrt, sum_of_squares(c, x, axis, keepdims));
    pk_value sizes = CALL(c, abs, x);
    if (isinf(order))
        return extreme(c, order, sizes, axis, keepdims);
    if (order == 0)
        sizes = call_cast(c, CALL(c, not_equal, x, pk_int(0)), element_real_type(type));
    else if (order != 1)
        sizes = CALL(c, power, sizes, pk_float(order));
    pk_value sum = CALL(c, sum, sizes, axis, NAMED(keepdims, keepdims));
    return order == 0 || order == 1 ? sum : CALL(c, power, sum, pk_float(1 / order));
}

/* Over the last two axes. */
static pk_value of_matrices(op_call *c, pk_value x, pk_value ord)
{
    pk_value no = pk_bool(false), last = pk_int(-1);
    matrices_read(c, x);
    if (ord.tag == PK_NIL || ord.tag == PK_STRING)
        return call_choice(c, ord, "ord", "fro|nuc")
                   ? CALL(c, sum, CALL(c, linalg.svdvals, x), last)
                   : of_vectors(c, x, 2, call_integers(c, (int64_t[]){-2, -1}, 2), no);
    double order = call_real(c, ord, "ord");
    if (fabs(order) == 2)
        return extreme(c, order, CALL(c, linalg.svdvals, x), last, no);
    if (fabs(order) != 1 && !isinf(order))
        return call_fail(c, PK_ERR_VALUE, "a matrix has no norm of order %g", order);
    return extreme(c, order, CALL(c, sum, CALL(c, abs, x), isinf(order) ? last : pk_int(-2)), last,
                   no);
}

static pk_value vector_norm(op_call *c, const pk_value *args)
{
    enum { X, AXIS, KEEPDIMS, ORD };
    double order = args[ORD].tag == PK_NIL ? 2 : call_real(c, args[ORD], "ord");
    pk_value keepdims = pk_bool(call_flag(c, args[KEEPDIMS], "keepdims"));
    return narrowed(c, of_vectors(c, widened(c, args[X]), order, args[AXIS], keepdims), args[X]);
}

static pk_value matrix_norm(op_call *c, const pk_value *args)
{
    enum { X, KEEPDIMS, ORD };
    pk_value norms = narrowed(c, of_matrices(c, widened(c, args[X]), args[ORD]), args[X]);
    if (!call_flag(c, args[KEEPDIMS], "keepdims"))
        return norms;
    return CALL(c, expand_dims, norms, call_integers(c, (int64_t[]){-2, -1}, 2));
}

/* A norm of matrices if there are two axes, unless neither they nor an order are given. */
static pk_value norm(op_call *c, const pk_value *args)
{
    enum { X, ORD, AXIS, KEEPDIMS };
    uint64_t set = 0;
    (void)ATTEMPT(c, arguments_axes(args[AXIS], value_array(args[X])->rank, &set, NULL));
    int count = __builtin_popcountll(set);
    if (count == 1 || (args[ORD].tag == PK_NIL && args[AXIS].tag == PK_NIL))
        return vector_norm(c, (pk_value[]){args[X], args[AXIS], args[KEEPDIMS], args[ORD]});
    if (count != 2)
        return call_fail(c, PK_ERR_VALUE, "a norm is taken along one axis or two, not %d", count);
    pk_value last = call_integers(c, (int64_t[]){-2, -1}, 2);
    pk_value axes = args[AXIS].tag == PK_NIL ? last : args[AXIS];
    pk_value norms =
        CALL(c, linalg.matrix_norm, CALL(c, moveaxis, args[X], axes, last), NAMED(ord, args[ORD]));
    return call_flag(c, args[KEEPDIMS], "keepdims") ? CALL(c, expand_dims, norms, axes) : norms;
}

static pk_value cond(op_call *c, const pk_value *args)
{
    pk_value p = args[1], is_singular, ratio;
    double order = p.tag == PK_NIL ? 2 : p.tag == PK_STRING ? 0 : call_real(c, p, "p");
    if (fabs(order) == 2) {
        pk_value values = CALL(c, linalg.svdvals, args[0]);
        pk_value divisor = extreme(c, -order, values, pk_int(-1), pk_bool(false));
        ratio = CALL(c, divide, extreme(c, order, values, pk_int(-1), pk_bool(false)), divisor);
        is_singular = CALL(c, equal, divisor, pk_int(0));
    } else {
        matrices x = matrices_read_square(c, args[0]);
        ratio = CALL(c, multiply, of_matrices(c, widened(c, x.value), p),
                     of_matrices(c, matrices_invert(c, &x, &is_singular), p));
    }
    return CALL(c, where, is_singular, pk_float(INFINITY), ratio);
}

const function_row norm_functions[] = {
    {"linalg.vector_norm", "@x, *, axis=nil, keepdims=false, ord=2", "gives the norms of vectors",
     vector_norm},
    {"linalg.matrix_norm", "@x, *, keepdims=false, ord='fro'", "gives the norms of matrices",
     matrix_norm},
    {"linalg.norm", "@x, ord=nil, axis=nil, keepdims=false",
     "gives the norms of vectors or matrices", norm},
    {"linalg.cond", "@x, p=nil", "gives the condition numbers of matrices", cond},
    {NULL},
};
