/* statistics.c: variances, weighted averages, covariances and the trapezoid rule. */
#include "ops/functions/reducing.h"
#include "ops/functions/shape.h"

#include <math.h>

static pk_type inexact(pk_type type)
{
    return element_is_integer_or_bool(type) ? PK_TYPE_FLOAT64 : type;
}

/* ---- Variances ---- */

enum { TAKES_ROOT = 1, SKIPS_NAN = 2 };

/* sum((x - mean)**2) as a float64. It is one operation, so even a first call stores no temporary.
 */
static pk_value sum_deviations(op_call *c, evaluation job, pk_value x, pk_value mean, pk_value mask)
{
    pk_value inputs[] = {x, mean, mask, pk_bool(false)}, made = pk_nil();
    expression e = {.count = 0};
    uint8_t element = expression_input(&e, 0), centre = expression_input(&e, 1);
    uint8_t squared = TERM(&e, square, NO_TYPE, TERM(&e, subtract, NO_TYPE, element, centre));
    if (mask.tag != PK_NIL)
        squared =
            TERM(&e, where, NO_TYPE, expression_input(&e, 2), squared, expression_input(&e, 3));
    TERM(&e, sum, PK_TYPE_FLOAT64, squared);
    job.expression = &e;
    job.inputs = inputs;
    job.input_count = mask.tag == PK_NIL ? 2 : 4;
    return MAKE(c, made, evaluate(c->ops, &job, &made));
}

static pk_value variance(op_call *c, const pk_value *args)
{
    enum { X, AXIS, DTYPE, OUT, CORRECTION, KEEPDIMS, WHERE };
    pk_value x = args[X];
    const array *a = value_array(x);
    pk_value mask =
        reducing_mask(c, c->variant & SKIPS_NAN ? CALL(c, equal, x, x) : args[WHERE], a);
    pk_type type = call_type(c, args[DTYPE], inexact(a->type));
    /* The square of a float16 overflows at 256. */
    pk_type work = element_promote(element_promote(inexact(a->type), type), PK_TYPE_FLOAT32);
    pk_value mean = CALL(c, mean, x, args[AXIS], pk_nil(), pk_bool(true),
                         work == a->type ? pk_nil() : call_type_name(c, work), NAMED(where, mask));
    evaluation job = {"var", .axis = args[AXIS],
                      .keeps_dimensions = call_flag(c, args[KEEPDIMS], "keepdims")};
    pk_value total;
    if (element_is_complex(work)) {
        total = CALL(c, add, sum_deviations(c, job, CALL(c, real, x), CALL(c, real, mean), mask),
                     sum_deviations(c, job, CALL(c, imag, x), CALL(c, imag, mean), mask));
        type = element_real_type(type);
    } else {
        total = sum_deviations(c, job, x, mean, mask);
    }
    pk_value count = reducing_count(c, a, mask, args[AXIS], args[KEEPDIMS]), freedom;
    double correction = call_real(c, args[CORRECTION], "correction");
    if (count.tag == PK_INT) {
        double left = (double)count.as.i - correction;
        freedom = pk_float(left > 0 ? left : NAN);
    } else {
        freedom = CALL(c, subtract, count, pk_float(correction));
        freedom = CALL(c, where, CALL(c, greater, freedom, pk_int(0)), freedom, pk_float(NAN));
    }
    pk_value result = CALL(c, divide, total, freedom);
    return call_cast(c, c->variant & TAKES_ROOT ? CALL(c, sqrt, result) : result, type);
}

static pk_value ptp(op_call *c, const pk_value *args)
{
    return CALL(c, subtract, CALL(c, max, args[0], args[1], pk_nil(), args[3]),
                CALL(c, min, args[0], args[1], pk_nil(), args[3]));
}

/* ---- Along one axis ---- */

static pk_value average(op_call *c, const pk_value *args)
{
    enum { A, AXIS, WEIGHTS, RETURNED, KEEPDIMS };
    const array *a = value_array(args[A]), *w = value_array(args[WEIGHTS]);
    pk_value weights = args[WEIGHTS], result, scale;
    if (w && (w->rank != a->rank || memcmp(w->shape, a->shape, a->rank * sizeof *a->shape) != 0)) {
        size_t axis = args[AXIS].tag == PK_NIL ? SIZE_MAX : call_axis(c, args[AXIS], a->rank);
        if (axis >= a->rank || w->rank != 1 || w->shape[0] != a->shape[axis])
            return call_fail(c, PK_ERR_VALUE,
                             "the weights need the array's shape, or the length of its 'axis'");
        weights = shape_along(c, weights, axis, a->rank);
    }
    if (w) {
        weights = call_cast(c, weights, element_promote(inexact(a->type), w->type));
        scale = CALL(c, sum, weights, args[AXIS], pk_nil(), args[KEEPDIMS]);
        pk_value products = CALL(c, multiply, args[A], weights);
        result =
            CALL(c, divide, CALL(c, sum, products, args[AXIS], pk_nil(), args[KEEPDIMS]), scale);
    } else {
        scale = reducing_count(c, a, pk_nil(), args[AXIS], pk_nil());
        result = CALL(c, mean, args[A], args[AXIS], pk_nil(), args[KEEPDIMS]);
    }
    if (!call_flag(c, args[RETURNED], "returned"))
        return result;
    const array *r = call_array(c, result);
    pk_value totals = call_new_array(c, r->type, r->shape, r->rank);
    call_store(c, totals, scale);
    return call_tuple(c, "", VALUES(result, totals));
}

/* Applies a function to each element's successor along an axis, and the element. */
static pk_value of_neighbours(op_call *c, const char *name, pk_value values, pk_value axis)
{
    const array *a = call_array(c, values);
    size_t d = call_axis(c, axis, a->rank);
    if (!call_ok(c))
        return pk_nil();
    int64_t count = a->shape[d] ? a->shape[d] - 1 : 0;
    return call_named(
        c, name,
        VALUES(call_slice(c, values, d, 1, count, 1), call_slice(c, values, d, 0, count, 1)));
}

static pk_value trapezoid(op_call *c, const pk_value *args)
{
    enum { Y, X, DX, AXIS };
    const array *y = value_array(args[Y]), *x = value_array(args[X]);
    pk_value heights = of_neighbours(c, "add", args[Y], args[AXIS]), widths = args[DX];
    if (x) {
        size_t axis = call_axis(c, args[AXIS], y->rank);
        widths = of_neighbours(c, "subtract",
                               x->rank == 1 && call_ok(c) ? shape_along(c, args[X], axis, y->rank)
                                                          : args[X],
                               args[AXIS]);
    }
    return CALL(c, sum, CALL(c, divide, CALL(c, multiply, widths, heights), pk_int(2)), args[AXIS]);
}

/* ---- Covariances ---- */

/* A matrix with a row for each variable. */
static pk_value variables(op_call *c, pk_value data, bool in_rows)
{
    const array *a = value_array(data);
    if (a->rank > 2)
        return call_fail(c, PK_ERR_VALUE, "the data has %zu dimensions; the limit is 2", a->rank);
    return in_rows || a->rank < 2 ? shape_raise(c, data, 2) : CALL(c, transpose, data);
}

static pk_value weights_of(op_call *c, pk_value given, const char *name, const array *data)
{
    const array *w = value_array(given);
    if (w && call_ok(c) && (w->rank != 1 || w->shape[0] != data->shape[1]))
        return call_fail(c, PK_ERR_VALUE, "'%s' needs one weight for each observation", name);
    return w ? call_cast(c, given, PK_TYPE_FLOAT64) : pk_float(1);
}

static pk_value cov(op_call *c, const pk_value *args)
{
    enum { M, Y, ROWVAR, BIAS, DDOF, FWEIGHTS, AWEIGHTS, DTYPE };
    bool in_rows = call_flag(c, args[ROWVAR], "rowvar");
    pk_value x = variables(c, args[M], in_rows);
    if (args[Y].tag != PK_NIL)
        x = CALL(c, concat, call_list(c, VALUES(x, variables(c, args[Y], in_rows))));
    const array *a = call_array(c, x);
    pk_type type = call_type(c, args[DTYPE], element_promote(a->type, PK_TYPE_FLOAT64));
    pk_value ddof = pk_float(args[DDOF].tag == PK_NIL ? !call_flag(c, args[BIAS], "bias")
                                                      : call_real(c, args[DDOF], "ddof"));
    pk_value count = reducing_count(c, a, pk_nil(), pk_int(1), pk_nil()), w = pk_nil();
    if (args[FWEIGHTS].tag != PK_NIL || args[AWEIGHTS].tag != PK_NIL) {
        pk_value reliabilities = weights_of(c, args[AWEIGHTS], "aweights", a);
        w = CALL(c, multiply, weights_of(c, args[FWEIGHTS], "fweights", a), reliabilities);
        count = CALL(c, sum, w);
        ddof = CALL(c, multiply, ddof,
                    CALL(c, divide, CALL(c, sum, CALL(c, multiply, w, reliabilities)), count));
    }
    x = call_cast(c, x, type);
    x = CALL(c, subtract, x, CALL(c, average, x, pk_int(1), w, NAMED(keepdims, pk_bool(true))));
    pk_value weighted = w.tag == PK_NIL ? x : CALL(c, multiply, x, w);
    if (element_is_complex(type))
        weighted = CALL(c, conj, weighted);
    pk_value freedom = CALL(c, maximum, CALL(c, subtract, count, ddof), pk_int(0));
    pk_value sums = CALL(c, matmul, x, CALL(c, transpose, weighted));
    return CALL(c, squeeze, call_cast(c, CALL(c, divide, sums, freedom), type));
}

static pk_value corrcoef(op_call *c, const pk_value *args)
{
    pk_value m = CALL(c, cov, args[0], args[1], args[2], NAMED(dtype, args[3]));
    const array *a = call_array(c, m);
    if (!a->rank)
        return CALL(c, divide, m, m);
    pk_value deviations = CALL(c, sqrt, CALL(c, real, CALL(c, diagonal, m)));
    m = CALL(c, divide, m, CALL(c, expand_dims, deviations, pk_int(1)));
    m = CALL(c, divide, m, deviations);
    return element_is_complex(a->type) ? m : CALL(c, clip, m, pk_int(-1), pk_int(1));
}

#define VARIANCE "@x|a, axis=nil, dtype=nil, out=nil, correction|ddof=0, keepdims=false"

const function_row statistics_functions[] = {
    {"var|.var", VARIANCE ", *, where=nil", "gives the variance, whole or along axes", variance},
    {"std|.std", VARIANCE ", *, where=nil", "gives the standard deviation, whole or along axes",
     variance, TAKES_ROOT},
    {"nanvar", VARIANCE, "is var without the NaNs", variance, SKIPS_NAN},
    {"nanstd", VARIANCE, "is std without the NaNs", variance, SKIPS_NAN | TAKES_ROOT},
    {"ptp", "@a, axis=nil, out=nil, keepdims=false", "gives the greatest element less the least",
     ptp},
    {"average", "@a, axis=nil, @weights=nil, returned=false, *, keepdims=false",
     "gives a weighted mean", average},
    {"trapezoid|trapz", "@y, @x=nil, dx=1.0, axis=-1", "integrates by the trapezoid rule",
     trapezoid},
    {"cov",
     "@m, @y=nil, rowvar=true, bias=false, ddof=nil, @fweights=nil, @aweights=nil, *, dtype=nil",
     "gives the matrix of covariances", cov},
    {"corrcoef", "@x, @y=nil, rowvar=true, *, dtype=nil",
     "gives the matrix of correlation coefficients", corrcoef},
    {NULL},
};
