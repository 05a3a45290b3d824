/* quantile.c: medians and quantiles, which are picked from sorted rows. */
#include "ops/sort/rows.h"

#include "core/element.h"
#include "ops/arguments.h"
#include "ops/functions/shape.h"

#include <math.h>

enum { SKIPS_NAN = 1, IN_PERCENT = 2 };
typedef enum { LINEAR, MIDPOINT, LOWER, HIGHER, NEAREST } method;

typedef struct {
    pk_value x, axis, keepdims;
    pk_value fractions; /* an array of float64, from 0 to 1 */
    method method;
    pk_type type; /* of a result that lies between two elements */
} request;

/* A matrix with a row for each result. `kept` gets the shape of those rows. */
static pk_value gather_rows(op_call *c, const request *r, view_axes *kept)
{
    const array *a = value_array(r->x);
    uint64_t reduced = 0;
    (void)ATTEMPT(c, arguments_axes(r->axis, a->rank, &reduced, NULL));
    bool keeps_axes = call_flag(c, r->keepdims, "keepdims");
    view_axes moved = {0};
    int64_t sizes[2] = {1, 1};
    for (unsigned side = 0; side < 2; side++) {
        for (size_t d = 0; d < a->rank; d++) {
            unsigned is_reduced = reduced >> d & 1;
            if (!side && (!is_reduced || keeps_axes))
                shape_add_axis(c, kept, is_reduced ? 1 : a->shape[d], 0);
            if (is_reduced == side) {
                shape_add_axis(c, &moved, a->shape[d], a->strides[d]);
                sizes[side] *= a->shape[d];
            }
        }
    }
    return CALL(c, reshape, shape_view(c, a, 0, &moved), call_integers(c, sizes, 2));
}

/* For each row and each fraction, the position in the sorted row, as a real number. NaN is sorted
 * last, so the last position gives NaN if the row has one. */
static pk_value find_places(op_call *c, pk_value sorted, pk_value fractions)
{
    int64_t length = rows_length(call_array(c, sorted));
    if (!(c->variant & SKIPS_NAN))
        return FORMULA(c, "where(isnan(top), last, last * q)",
                       call_slice(c, sorted, 1, length - 1, 1, 1), pk_int(length - 1), fractions);
    pk_value count =
        CALL(c, sum, CALL(c, equal, sorted, sorted), pk_int(1), NAMED(keepdims, pk_bool(true)));
    return FORMULA(c, "maximum(count - 1, 0) * q", count, fractions);
}

static pk_value pick_quantiles(op_call *c, const request *r, pk_value rows)
{
    static const char *const roundings[] = {
        [LOWER] = "int64(at)", [HIGHER] = "int64(ceil(at))", [NEAREST] = "int64(rint(at))"};
    pk_value sorted = CALL(c, sort, rows), at = find_places(c, sorted, rows_flat(c, r->fractions));
    if (r->method >= LOWER)
        return rows_gather(c, sorted, FORMULA(c, roundings[r->method], at));
    pk_type wide = element_promote(r->type, PK_TYPE_FLOAT64);
    pk_value a = call_cast(c, rows_gather(c, sorted, FORMULA(c, roundings[LOWER], at)), wide);
    pk_value b = call_cast(c, rows_gather(c, sorted, FORMULA(c, roundings[HIGHER], at)), wide);
    if (r->method == MIDPOINT)
        return call_cast(c, FORMULA(c, "where(a == b, a, (a + b) / 2)", a, b), r->type);
    /* NumPy goes from the nearer element, so that the result never passes the other. */
    pk_value t = FORMULA(c, "at - floor(at)", at);
    return call_cast(
        c,
        FORMULA(c, "where(a == b, a, where(t < 0.5, a + (b - a) * t, b - (b - a) * (1 - t)))", a, b,
                t),
        r->type);
}

static pk_value run(op_call *c, const request *r)
{
    const array *q = call_array(c, r->fractions);
    view_axes result = {0};
    for (size_t d = 0; d < q->rank; d++)
        shape_add_axis(c, &result, q->shape[d], 0);
    pk_value rows = gather_rows(c, r, &result), shape = call_integers(c, result.shape, result.rank);
    if (!rows_length(call_array(c, rows)))
        return CALL(c, full, shape, pk_float(NAN), call_type_name(c, r->type));
    pk_value picked = CALL(c, transpose, pick_quantiles(c, r, rows));
    return CALL(c, reshape, call_packed(c, picked, call_array(c, picked)->type), shape);
}

static pk_type inexact_type(pk_value x)
{
    pk_type type = value_array(x)->type;
    return element_is_inexact(type) ? type : PK_TYPE_FLOAT64;
}

static pk_value median(op_call *c, const pk_value *args)
{
    enum { X, AXIS, OUT, OVERWRITE_INPUT, KEEPDIMS };
    pk_value half = array_value(call_array(c, pk_float(0.5)));
    return run(
        c, &(request){args[X], args[AXIS], args[KEEPDIMS], half, MIDPOINT, inexact_type(args[X])});
}

static pk_value quantile(op_call *c, const pk_value *args)
{
    enum { X, Q, AXIS, OUT, OVERWRITE_INPUT, METHOD, KEEPDIMS };
    request r = {args[X], args[AXIS], args[KEEPDIMS], .type = inexact_type(args[X])};
    r.method = call_choice(c, args[METHOD], "method", "linear|midpoint|lower|higher|nearest");
    if (element_is_complex(r.type))
        return call_fail(c, PK_ERR_TYPE, "complex numbers have no quantiles");
    pk_value q = array_value(call_array(c, args[Q]));
    const pk_value *items = &args[Q];
    size_t count = 1;
    pk_type own;
    if (!value_is_number(args[Q]))
        items = call_items(c, rows_flat(c, q), &count);
    if (!value_is_number(args[Q]) || element_type_of(args[Q], &own))
        r.type = element_promote(r.type, inexact_type(q));
    double limit = c->variant & IN_PERCENT ? 100 : 1;
    for (size_t i = 0; i < count; i++) {
        double number = call_real(c, items[i], "q");
        if (!(number >= 0 && number <= limit))
            return call_fail(c, PK_ERR_VALUE, "'q' must be from 0 to %g (got %g)", limit, number);
    }
    r.fractions = CALL(c, divide, call_cast(c, q, PK_TYPE_FLOAT64), pk_float(limit));
    return run(c, &r);
}

#define MEDIAN "@a, axis=nil, out=nil, overwrite_input=false, keepdims=false"
#define QUANTILE "@a, q, axis=nil, out=nil, overwrite_input=false, method='linear', keepdims=false"

const function_row quantile_functions[] = {
    {"median", MEDIAN, "gives the median, whole or along axes", median},
    {"nanmedian", MEDIAN, "gives the median of the elements that are not NaN", median, SKIPS_NAN},
    {"quantile", QUANTILE, "gives quantiles, for q from 0 to 1", quantile},
    {"nanquantile", QUANTILE, "gives quantiles of the elements that are not NaN", quantile,
     SKIPS_NAN},
    {"percentile", QUANTILE, "gives percentiles, for q from 0 to 100", quantile, IN_PERCENT},
    {"nanpercentile", QUANTILE, "gives percentiles of the elements that are not NaN", quantile,
     IN_PERCENT | SKIPS_NAN},
    {NULL},
};
