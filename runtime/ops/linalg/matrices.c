/* matrices.c: checks, copies and views of stacks of matrices. */
#include "ops/linalg/matrices.h"

#include "ops/evaluate.h"

pk_type matrices_type(pk_type type)
{
    return element_is_inexact(type) ? element_promote(type, PK_TYPE_FLOAT32) : PK_TYPE_FLOAT64;
}

matrices matrices_read(op_call *c, pk_value value)
{
    const array *a = call_array(c, value);
    if (a->rank < 2)
        call_fail(c, PK_ERR_VALUE, "this needs a matrix or a stack of them, not %zu dimensions",
                  a->rank);
    if (!call_ok(c))
        return (matrices){pk_nil(), PK_TYPE_FLOAT64};
    matrices x = {array_value(a), matrices_type(a->type), .m = a->shape[a->rank - 2],
                  a->shape[a->rank - 1]};
    extents_of(a, &x.stack);
    x.stack.rank -= 2;
    return x;
}

matrices matrices_read_square(op_call *c, pk_value value)
{
    matrices x = matrices_read(c, value);
    if (x.m == x.n)
        return x;
    call_fail(c, PK_ERR_VALUE, "the matrix must be square, not %lld by %lld", (long long)x.m,
              (long long)x.n);
    return matrices_read(c, value);
}

static extents shape_with(const matrices *x, const int64_t *sizes, size_t count)
{
    extents shape = x->stack;
    for (size_t d = 0; d < count; d++)
        shape.sizes[shape.rank++] = sizes[d];
    return shape;
}

pk_value matrices_new(op_call *c, const matrices *x, pk_type type, const int64_t *sizes,
                      size_t count)
{
    extents shape = shape_with(x, sizes, count);
    return call_new_array(c, type, shape.sizes, shape.rank);
}

pk_value matrices_repeat(op_call *c, const matrices *x, pk_value each, int64_t m, int64_t n)
{
    extents shape = shape_with(x, (int64_t[]){m, n}, 2);
    return CALL(c, broadcast_to, each, call_integers(c, shape.sizes, shape.rank));
}

pk_value matrices_identity(op_call *c, const matrices *x, int64_t m, int64_t n)
{
    pk_value one = CALL(c, eye, pk_int(m), pk_int(n), NAMED(dtype, call_type_name(c, x->type)));
    return matrices_repeat(c, x, one, m, n);
}

pk_value matrices_flip(op_call *c, pk_value value, pk_type type)
{
    pk_value transposed = CALL(c, matrix_transpose, value), made = pk_nil();
    return MAKE(c, made,
                evaluate_cast(c->ops, transposed, type, pk_nil(), RESULT_IN_C_ORDER, &made));
}

pk_value matrices_adjoint(op_call *c, pk_value value)
{
    return CALL(c, matrix_transpose, call_conjugate(c, value));
}

pk_value matrices_first(op_call *c, pk_value value, int axis, int64_t count)
{
    return call_slice(c, value, call_axis(c, pk_int(axis), call_array(c, value)->rank), 0, count,
                      1);
}

void matrices_check(op_call *c, pk_value flags, const char *fault)
{
    if (!call_array(c, flags)->rank) {
        if (call_real(c, flags, "a status") != 0)
            call_fail(c, PK_ERR_VALUE, "the matrix %s", fault);
    } else if (call_real(c, CALL(c, any, flags), "a status") != 0) {
        double first = call_real(c, CALL(c, argmax, call_cast(c, flags, PK_TYPE_BOOL)), "a status");
        call_fail(c, PK_ERR_VALUE, "matrix %.0f of the stack %s", first, fault);
    }
}
