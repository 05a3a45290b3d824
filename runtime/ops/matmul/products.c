/* products.c: the products of vectors and matrices that are composed of simpler ones. */
#include "ops/matmul/products.h"

#include <string.h>

/* Variants. The functions of `linalg` are stricter than NumPy's older ones of the same name. */
enum { OF_NUMPY, OF_LINALG };

static pk_value outer(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]), *b = value_array(args[1]);
    if (c->variant == OF_LINALG && (a->rank != 1 || b->rank != 1))
        return call_refuse_shapes(c, "shapes %s and %s are not those of two vectors", a, b);
    return CALL(c, multiply, CALL(c, reshape, args[0], pk_int(-1), pk_int(1)),
                CALL(c, reshape, args[1], pk_int(-1)), args[2]);
}

static pk_value inner(op_call *c, const pk_value *args)
{
    if (!value_array(args[0])->rank || !value_array(args[1])->rank)
        return CALL(c, multiply, args[0], args[1]);
    return CALL(c, tensordot, args[0], args[1], call_integers(c, (int64_t[]){-1, -1}, 2));
}

static pk_value vdot(op_call *c, const pk_value *args)
{
    return CALL(c, vecdot, CALL(c, reshape, args[0], pk_int(-1)),
                CALL(c, reshape, args[1], pk_int(-1)));
}

/* A view in which the axis is the last. */
static const array *with_last_axis(op_call *c, pk_value x, pk_value axis)
{
    return call_array(c, CALL(c, moveaxis, x, axis, pk_int(-1)));
}

static int64_t last_size(const array *a)
{
    return a->rank ? a->shape[a->rank - 1] : 0;
}

static pk_value vecdot(op_call *c, const pk_value *args)
{
    enum { A, B, OUT, AXIS };
    const array *a = with_last_axis(c, args[A], args[AXIS]);
    const array *b = with_last_axis(c, args[B], args[AXIS]);
    if (last_size(a) != last_size(b))
        return call_refuse_shapes(c, "shapes %s and %s differ along the axis to sum",
                                  value_array(args[A]), value_array(args[B]));
    return CALL(c, dot, call_conjugate(c, array_value(a)), array_value(b), pk_int(-1), args[OUT]);
}

/* A view of one position along the last axis, without that axis. */
static pk_value component(op_call *c, const array *a, int64_t at)
{
    int64_t offset = a->element_count ? at * a->strides[a->rank - 1] : 0;
    return call_view(c, a, offset, a->shape, a->strides, a->rank - 1);
}

static pk_value cross(op_call *c, const pk_value *args)
{
    enum { A, B, AXIS_A, AXIS_B, AXIS_C, AXIS };
    pk_value axes[3];
    for (size_t i = 0; i < COUNT_OF(axes); i++)
        axes[i] = c->variant == OF_LINALG    ? args[AXIS_A]
                  : args[AXIS].tag == PK_NIL ? args[AXIS_A + i]
                                             : args[AXIS];
    const array *a = with_last_axis(c, args[A], axes[0]), *b = with_last_axis(c, args[B], axes[1]);
    int64_t size = last_size(a);
    if (size != last_size(b) || (size != 3 && (size != 2 || c->variant == OF_LINALG)))
        return call_refuse_shapes(c, "shapes %s and %s must both have the size 3 along the axis",
                                  value_array(args[A]), value_array(args[B]));
    pk_value parts[3];
    for (int64_t k = size == 2 ? 2 : 0; k < 3; k++) {
        int64_t i = (k + 1) % 3, j = (k + 2) % 3;
        parts[k] = FORMULA(c, "ai * bj - aj * bi", component(c, a, i), component(c, b, j),
                           component(c, a, j), component(c, b, i));
    }
    return size == 2 ? parts[2] : CALL(c, stack, call_list(c, parts, 3), NAMED(axis, axes[2]));
}

/* The axes of the two operands alternate in the product. Those of size 1 are left out of it. */
static pk_value kron(op_call *c, const pk_value *args)
{
    const array *operands[] = {value_array(args[0]), value_array(args[1])};
    size_t rank = operands[operands[0]->rank < operands[1]->rank]->rank, used = 0;
    int64_t shapes[2][ARRAY_MAX_RANK], result[ARRAY_MAX_RANK];
    for (size_t d = 0; d < rank; d++) {
        result[d] = 1;
        for (size_t i = 0; i < 2; i++) {
            size_t own = operands[i]->rank;
            shapes[i][used] = d + own < rank ? 1 : operands[i]->shape[d + own - rank];
            shapes[!i][used] = 1;
            bool overflows = __builtin_mul_overflow(result[d], shapes[i][used], &result[d]);
            used += shapes[i][used] != 1;
            if (overflows || used == ARRAY_MAX_RANK)
                return call_fail(c, PK_ERR_VALUE, "the result would be too large");
        }
    }
    pk_value product = CALL(c, multiply, call_reshape(c, args[0], shapes[0], used),
                            call_reshape(c, args[1], shapes[1], used));
    return call_reshape(c, product, result, rank);
}

static pk_value trace(op_call *c, const pk_value *args)
{
    enum { A, OFFSET, AXIS1, AXIS2, DTYPE, OUT };
    return CALL(c, sum, CALL(c, diagonal, args[A], args[OFFSET], args[AXIS1], args[AXIS2]),
                pk_int(-1), NAMED(dtype, args[DTYPE]), NAMED(out, args[OUT]));
}

static pk_value matrix_trace(op_call *c, const pk_value *args)
{
    return CALL(c, trace, args[0], args[1], pk_int(-2), pk_int(-1), args[2]);
}

static pk_value matrix_diagonal(op_call *c, const pk_value *args)
{
    return CALL(c, diagonal, args[0], args[1], pk_int(-2), pk_int(-1));
}

static double cost_of_pair(const pk_value *pair)
{
    const array *a = value_array(pair[0]), *b = value_array(pair[1]);
    double results =
        (double)(a->rank == 2 ? a->shape[0] : 1) * (double)(b->rank == 2 ? b->shape[1] : 1);
    return product_cost(results * (double)last_size(a), results);
}

/* Multiplies the cheapest pair of neighbours, until one array is left. */
static pk_value multi_dot(op_call *c, const pk_value *args)
{
    size_t count;
    pk_value *chain = call_arrays(c, args[0], &count);
    if (!call_ok(c) || count < 2)
        return call_fail(c, PK_ERR_VALUE, "this needs two arrays or more");
    for (size_t i = 0; i < count; i++) {
        size_t rank = value_array(chain[i])->rank;
        if (rank != 2 && (rank != 1 || (i && i < count - 1)))
            call_fail(c, PK_ERR_VALUE, "array %zu has %zu dimensions, but must be a matrix", i,
                      rank);
    }
    for (; count > 1 && call_ok(c); count--) {
        pk_value *best = chain, *end = chain + count;
        for (pk_value *pair = chain + 1; pair + 1 < end; pair++)
            best = cost_of_pair(pair) < cost_of_pair(best) ? pair : best;
        *best = CALL(c, matmul, best[0], best[1]);
        memmove(best + 1, best + 2, (size_t)(end - best - 2) * sizeof *best);
    }
    return *chain;
}

const function_row composed_product_functions[] = {
    {"outer", "@a, @b, out=nil",
     "multiplies every element of one array by every element of another", outer},
    {"linalg.outer", "@x1, @x2, out=nil", "gives the outer product of two vectors", outer,
     OF_LINALG},
    {"inner", "@a, @b", "sums products along the last axis of each array", inner},
    {"vdot", "@a, @b", "sums the products of all elements, conjugating the first array", vdot},
    {"vecdot|linalg.vecdot", "@x1, @x2, out=nil, *, axis=-1",
     "gives dot products of vectors, conjugating the first", vecdot},
    {"cross", "@a, @b, axisa=-1, axisb=-1, axisc=-1, axis=nil", "gives cross products of vectors",
     cross},
    {"linalg.cross", "@x1, @x2, *, axis=-1", "gives cross products of vectors", cross, OF_LINALG},
    {"kron", "@a, @b", "gives the Kronecker product", kron},
    {"trace|.trace", "@a, offset=0, axis1=0, axis2=1, dtype=nil, out=nil", "sums a diagonal",
     trace},
    {"linalg.trace", "@x, *, offset=0, dtype=nil", "sums a diagonal of each matrix", matrix_trace},
    {"linalg.diagonal", "@x, *, offset=0", "gives a view of a diagonal of each matrix",
     matrix_diagonal},
    {"linalg.multi_dot", "arrays, *, out=nil", "multiplies a chain of matrices, in a fast order",
     multi_dot},
    {NULL},
};
