/* diagonal.c: the diagonals and triangles of matrices. */
#include "ops/functions/shape.h"

#include <inttypes.h>

/* Beyond any size, and small enough that sums do not overflow. */
#define FAR (INT64_C(1) << 61)

enum { LOWER, UPPER };

static int64_t read_offset(op_call *c, pk_value k)
{
    int64_t offset = call_integer(c, k, "the diagonal", INT64_MIN, INT64_MAX);
    return offset > FAR ? FAR : offset < -FAR ? -FAR : offset;
}

/* The second size is the first, if it is nil. */
static void read_sizes(op_call *c, pk_value rows, pk_value columns, int64_t *out)
{
    out[0] = call_integer(c, rows, "a size", 0, FAR);
    out[1] = columns.tag == PK_NIL ? out[0] : call_integer(c, columns, "a size", 0, FAR);
}

static pk_value diagonal(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    if (a->rank < 2)
        return call_fail(c, PK_ERR_VALUE, "the array must have at least 2 dimensions");
    int64_t k = read_offset(c, args[1]), row = k < 0 ? -k : 0, column = k > 0 ? k : 0;
    size_t down = call_axis(c, args[2], a->rank), across = call_axis(c, args[3], a->rank);
    if (down == across)
        return call_fail(c, PK_ERR_VALUE, "'axis1' and 'axis2' must differ");
    view_axes axes = {0};
    for (size_t d = 0; d < a->rank; d++) {
        if (d != down && d != across)
            shape_add_axis(c, &axes, a->shape[d], a->strides[d]);
    }
    int64_t rows = a->shape[down] - row, columns = a->shape[across] - column;
    int64_t length = rows < columns ? rows : columns;
    shape_add_axis(c, &axes, length > 0 ? length : 0, a->strides[down] + a->strides[across]);
    int64_t offset = length > 0 ? row * a->strides[down] + column * a->strides[across] : 0;
    return shape_view(c, a, offset, &axes);
}

static pk_value eye(op_call *c, const pk_value *args)
{
    enum { ROWS, COLUMNS, K, DTYPE, ORDER };
    int64_t shape[2];
    read_sizes(c, args[ROWS], args[COLUMNS], shape);
    pk_value matrix = CALL(c, zeros, call_integers(c, shape, 2), args[DTYPE], args[ORDER]);
    call_store(c, CALL(c, diagonal, matrix, args[K]), pk_bool(true));
    return matrix;
}

static pk_value identity(op_call *c, const pk_value *args)
{
    return CALL(c, eye, args[0], NAMED(dtype, args[1]));
}

static pk_value diagflat(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    int64_t size = (int64_t)a->element_count + imaxabs(read_offset(c, args[1]));
    pk_value matrix = call_new_array(c, a->type, (int64_t[]){size, size}, 2);
    call_store(c, CALL(c, diagonal, matrix, args[1]), CALL(c, reshape, args[0], pk_int(-1)));
    return matrix;
}

static pk_value diag(op_call *c, const pk_value *args)
{
    size_t rank = value_array(args[0])->rank;
    if (rank != 1 && rank != 2)
        return call_fail(c, PK_ERR_VALUE, "the array must have 1 or 2 dimensions, not %zu", rank);
    return rank == 1 ? diagflat(c, args) : CALL(c, diagonal, args[0], args[1]);
}

static pk_value fill_diagonal(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    if (!a)
        return call_fail(c, PK_ERR_TYPE, "only an array can be filled (got %s)",
                         value_kind(args[0]));
    pk_value target = CALL(c, diagonal, args[0]), values = args[1];
    for (size_t d = 2; d < a->rank; d++) {
        if (a->shape[d] != a->shape[0] || a->shape[1] != a->shape[0])
            return call_fail(c, PK_ERR_VALUE, "beyond 2 dimensions, all sizes must be equal");
        target = CALL(c, diagonal, target);
    }
    if (!value_is_scalar(values)) {
        const array *given = call_array(c, values);
        if (!given->element_count)
            return pk_nil();
        values = CALL(c, resize, array_value(given), pk_int(call_array(c, target)->shape[0]));
    }
    call_store(c, target, values);
    return pk_nil();
}

static pk_value diag_indices(op_call *c, const pk_value *args)
{
    size_t rank = (size_t)call_integer(c, args[1], "ndim", 0, ARRAY_MAX_RANK);
    pk_value positions = CALL(c, arange, args[0]), all[ARRAY_MAX_RANK];
    for (size_t d = 0; d < rank; d++)
        all[d] = positions;
    return call_tuple(c, "", all, rank);
}

/* ---- Triangles ---- */

static pk_value triangle_mask(op_call *c, const int64_t *shape, pk_value k, int side)
{
    int64_t offset = read_offset(c, k);
    pk_value rows =
        shape_along(c, CALL(c, arange, pk_int(offset), pk_int(offset + shape[0])), 0, 2);
    pk_value columns = CALL(c, arange, pk_int(shape[1]));
    return side == LOWER ? CALL(c, less_equal, columns, rows) : CALL(c, less_equal, rows, columns);
}

static pk_value tri(op_call *c, const pk_value *args)
{
    int64_t shape[2];
    read_sizes(c, args[0], args[1], shape);
    pk_type type = call_type(c, args[3], PK_TYPE_FLOAT64);
    return call_cast(c, triangle_mask(c, shape, args[2], LOWER), type);
}

static pk_value triangle(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    if (!a->rank)
        return call_fail(c, PK_ERR_VALUE, "the array must have at least 1 dimension");
    int64_t shape[] = {a->shape[a->rank > 1 ? a->rank - 2 : 0], a->shape[a->rank - 1]};
    return CALL(c, where, triangle_mask(c, shape, args[1], c->variant), args[0], pk_bool(false));
}

static pk_value triangle_indices(op_call *c, const pk_value *args)
{
    int64_t shape[2];
    read_sizes(c, args[0], args[2], shape);
    return CALL(c, nonzero, triangle_mask(c, shape, args[1], c->variant));
}

static pk_value triangle_indices_from(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    if (a->rank != 2)
        return call_fail(c, PK_ERR_VALUE, "the array must have 2 dimensions, not %zu", a->rank);
    return CALL(c, nonzero, triangle_mask(c, a->shape, args[1], c->variant));
}

const function_row diagonal_functions[] = {
    {"diagonal|.diagonal", "@a, offset=0, axis1=0, axis2=1", "gives a view of a diagonal",
     diagonal},
    {"eye", "n_rows|N, n_cols|M=nil, k=0, dtype=nil, order='C', *, device=nil",
     "makes a matrix with ones on a diagonal", eye},
    {"identity", "n, dtype=nil", "makes an identity matrix", identity},
    {"diag", "@v, k=0", "gives a matrix's diagonal, or makes a matrix from one", diag},
    {"diagflat", "@v, k=0", "makes a matrix with an array's elements on a diagonal", diagflat},
    {"fill_diagonal", "a, val", "stores values on the main diagonal", fill_diagonal},
    {"diag_indices", "n, ndim=2", "gives the positions of the main diagonal", diag_indices},
    {"tri", "N, M=nil, k=0, dtype=nil", "makes a matrix with ones up to a diagonal", tri},
    {"tril", "@x|m, k=0", "copies matrices, with zeros above a diagonal", triangle, LOWER},
    {"triu", "@x|m, k=0", "copies matrices, with zeros below a diagonal", triangle, UPPER},
    {"tril_indices", "n, k=0, m=nil", "gives the positions of a lower triangle", triangle_indices,
     LOWER},
    {"triu_indices", "n, k=0, m=nil", "gives the positions of an upper triangle", triangle_indices,
     UPPER},
    {"tril_indices_from", "@arr, k=0", "gives the positions of a matrix's lower triangle",
     triangle_indices_from, LOWER},
    {"triu_indices_from", "@arr, k=0", "gives the positions of a matrix's upper triangle",
     triangle_indices_from, UPPER},
    {NULL},
};
