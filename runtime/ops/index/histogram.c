/* histogram.c: the functions that sort numbers into intervals. */
#include "core/element.h"
#include "ops/index/selection.h"

#include <inttypes.h>
#include <math.h>

static const array *read_vector(op_call *c, pk_value value, const char *name)
{
    const array *a = call_array(c, value);
    if (a->rank != 1)
        call_fail(c, PK_ERR_VALUE, "'%s' must have 1 dimension, not %zu", name, a->rank);
    return call_array(c, array_value(a));
}

static void check_same_shape(op_call *c, const array *a, pk_value other, const char *name)
{
    const array *b = value_array(other);
    if (b && (a->rank != b->rank || memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) != 0))
        call_fail(c, PK_ERR_VALUE, "'%s' must have the shape of the data", name);
}

/* Sums the weights for each bin, in their order. With no weights, it counts. */
static pk_value total_by_bin(op_call *c, pk_value bins, pk_value weights, pk_type type,
                             int64_t length)
{
    pk_value totals = call_new_array(c, type, &length, 1);
    selection s = {call_array(c, totals)};
    selection_add(c, &s, bins, false);
    if (call_ok(c))
        scatter_apply(c, &s, OP_add, weights.tag == PK_NIL ? pk_int(1) : weights);
    return totals;
}

static pk_value bincount(op_call *c, const pk_value *args)
{
    enum { X, WEIGHTS, MINLENGTH };
    const array *x = read_vector(c, args[X], "x");
    int64_t length = call_integer(c, args[MINLENGTH], "'minlength'", 0, INT64_MAX);
    check_same_shape(c, x, args[WEIGHTS], "weights");
    if (x->element_count && !element_is_integer_or_bool(x->type))
        return call_fail(c, PK_ERR_TYPE, "only integers can be counted, not %s",
                         pk_type_name(x->type));
    if (!element_is_integer(x->type))
        x = call_array(c, call_cast(c, args[X], PK_TYPE_UINT8));
    if (x->element_count) {
        bounds b = bounds_measure(c, x);
        if (b.low < 0 || b.high == INT64_MAX)
            return call_fail(c, PK_ERR_VALUE, "there is no bin for %" PRId64,
                             b.low < 0 ? b.low : b.high);
        length = b.high < length ? length : b.high + 1;
    }
    bool has_weights = args[WEIGHTS].tag != PK_NIL;
    if (has_weights && element_types[value_array(args[WEIGHTS])->type].kind > PK_KIND_FLOAT)
        return call_fail(c, PK_ERR_TYPE, "the weights must be real");
    return total_by_bin(c, array_value(x), args[WEIGHTS],
                        has_weights ? PK_TYPE_FLOAT64 : PK_TYPE_INT64, length);
}

/* ---- Edges ---- */

/* Whether the comparison holds between any edge and the next. Waits. */
static bool any_step(op_call *c, pk_value edges, const char *comparison)
{
    int64_t count = call_array(c, edges)->shape[0];
    if (count < 2)
        return false;
    pk_value steps = call_named(
        c, comparison,
        VALUES(call_slice(c, edges, 0, 0, count - 1, 1), call_slice(c, edges, 0, 1, count - 1, 1)));
    return call_flag(c, CALL(c, any, steps), "any");
}

/* The width of a bin by one of NumPy's rules. Waits. */
static double width_by_rule(op_call *c, pk_value rule, pk_value x, double spread)
{
    enum { AUTO, FD, STURGES, SQRT };
    int chosen = call_choice(c, rule, "bins", "auto|fd|sturges|sqrt");
    double n = (double)call_array(c, x)->element_count;
    double widths[] = {[STURGES] = spread / (log2(n) + 1), [SQRT] = spread / sqrt(n)};
    if (chosen <= FD && spread > 0) {
        pk_value quartiles = CALL(c, percentile, x, call_integers(c, (int64_t[]){25, 75}, 2));
        widths[FD] = 2 * call_real(c, CALL(c, ptp, quartiles), "the spread") * pow(n, -1.0 / 3);
    }
    widths[AUTO] = fmin(fmax(widths[FD], widths[SQRT] / 2), widths[STURGES]);
    return widths[chosen];
}

/* `ends` is NULL if they are those of the data. */
static pk_value count_by_rule(op_call *c, pk_value rule, const array *data, const double *ends)
{
    bool is_whole = !element_is_float(data->type);
    pk_value x = call_cast(c, array_value(data), is_whole ? PK_TYPE_FLOAT64 : data->type);
    if (ends)
        x = CALL(c, extract,
                 FORMULA(c, "(a <= x) & (x <= b)", pk_float(ends[0]), x, pk_float(ends[1])), x);
    double spread =
        call_array(c, x)->element_count ? call_real(c, CALL(c, ptp, x), "the spread") : 0;
    double width = width_by_rule(c, rule, x, spread), span = ends ? ends[1] - ends[0] : spread;
    return pk_float(width > 0 ? ceil(span / fmax(width, is_whole)) : 1);
}

/* NumPy computes the edges in the type of the range's ends, which is the data's if it finds them.
 */
static pk_value even_edges(op_call *c, const array *data, pk_value wanted, pk_value range,
                           pk_type type)
{
    size_t count = 2;
    pk_value found[] = {pk_int(0), pk_int(1)};
    const pk_value *ends = range.tag == PK_NIL ? found : call_items(c, range, &count);
    if (count != 2)
        return call_fail(c, PK_ERR_VALUE, "a range must have 2 ends, not %zu", count);
    pk_type work = PK_TYPE_FLOAT64;
    if (range.tag == PK_NIL && data->element_count) {
        found[0] = CALL(c, min, array_value(data));
        found[1] = CALL(c, max, array_value(data));
        work = element_is_float(data->type) ? data->type : work;
    }
    double first = call_real(c, ends[0], "range"), last = call_real(c, ends[1], "range");
    if (!isfinite(first) || !isfinite(last) || first > last)
        return call_fail(c, PK_ERR_VALUE, "the range [%g, %g] must be finite, and must not fall",
                         first, last);
    if (wanted.tag == PK_STRING)
        wanted =
            count_by_rule(c, wanted, data, range.tag == PK_NIL ? NULL : (double[]){first, last});
    int64_t bins = call_integer(c, wanted, "'bins'", 1, INT32_MAX);
    double margin = first == last ? 0.5 : 0;
    pk_value edges = FORMULA(c, "where(i == n, last, i * ((last - first) / n) + first)",
                             call_cast(c, CALL(c, arange, pk_int(bins + 1)), work), pk_int(bins),
                             call_cast(c, pk_float(last + margin), work),
                             call_cast(c, pk_float(first - margin), work));
    return call_cast(c, edges, type == PK_TYPE_BOOL ? work : type);
}

static bool is_count(pk_value bins)
{
    return !(pk_traits(bins) & PK_SEQUENCE);
}

/* `type` is that of evenly spaced edges, or bool for the type in which they are computed. */
static pk_value find_edges(op_call *c, const array *data, pk_value bins, pk_value range,
                           pk_type type)
{
    if (element_types[data->type].kind > PK_KIND_FLOAT)
        return call_fail(c, PK_ERR_TYPE, "the data must be real");
    if (is_count(bins))
        return even_edges(c, data, bins, range, type);
    pk_value edges = array_value(read_vector(c, bins, "bins"));
    if (call_array(c, edges)->shape[0] < 2 || any_step(c, edges, "greater"))
        return call_fail(c, PK_ERR_VALUE, "there must be at least 2 edges, and they must not fall");
    return edges;
}

/* Numbers the bins from 1. The bins before the first and after the last take what lies outside. */
static pk_value find_bins(op_call *c, pk_value data, pk_value edges)
{
    pk_value last = call_slice(c, edges, 0, call_array(c, edges)->shape[0] - 1, 1, 1);
    pk_value after = CALL(c, searchsorted, edges, data, NAMED(side, call_string(c, "right")));
    return FORMULA(c, "int32(i - (x == last))", after, data, last);
}

static pk_value widths(op_call *c, pk_value edges)
{
    int64_t count = call_array(c, edges)->shape[0] - 1;
    return FORMULA(c, "float64(b - a)", call_slice(c, edges, 0, 1, count, 1),
                   call_slice(c, edges, 0, 0, count, 1));
}

static pk_value flat(op_call *c, pk_value a)
{
    return a.tag == PK_NIL ? a : CALL(c, reshape, a, pk_int(-1));
}

static pk_value histogram(op_call *c, const pk_value *args)
{
    enum { A, BINS, RANGE, DENSITY, WEIGHTS };
    const array *a = value_array(args[A]), *weights = value_array(args[WEIGHTS]);
    check_same_shape(c, a, args[WEIGHTS], "weights");
    if (weights && args[BINS].tag == PK_STRING)
        return call_fail(c, PK_ERR_TYPE, "no rule chooses the bins for weighted data");
    pk_value edges = find_edges(c, a, args[BINS], args[RANGE],
                                element_is_float(a->type) ? a->type : PK_TYPE_FLOAT64);
    int64_t count = call_array(c, edges)->shape[0] - 1;
    pk_type type = weights ? weights->type : PK_TYPE_INT64;
    pk_type work =
        element_promote(type, element_is_integer_or_bool(type) ? PK_TYPE_BOOL : PK_TYPE_FLOAT64);
    pk_value totals = total_by_bin(c, find_bins(c, flat(c, args[A]), edges), flat(c, args[WEIGHTS]),
                                   work, count + 2);
    totals = CALL(c, astype, call_slice(c, totals, 0, 1, count, 1), call_type_name(c, type));
    if (call_flag(c, args[DENSITY], "density"))
        totals = FORMULA(c, "n / width / total", totals, widths(c, edges), CALL(c, sum, totals));
    return call_tuple(c, "", VALUES(totals, edges));
}

static pk_value histogram2d(op_call *c, const pk_value *args)
{
    enum { X, Y, BINS, RANGE, DENSITY, WEIGHTS };
    const array *x = read_vector(c, args[X], "x");
    check_same_shape(c, x, args[Y], "y");
    check_same_shape(c, x, args[WEIGHTS], "weights");
    int64_t bin_count = 0, sizes[2];
    if (!is_count(args[BINS]))
        (void)ATTEMPT(c, pk_length(args[BINS], &bin_count));
    size_t count = 2;
    const pk_value *bins = bin_count == 2 ? call_items(c, args[BINS], &count) : NULL;
    const pk_value *ranges = args[RANGE].tag == PK_NIL ? NULL : call_items(c, args[RANGE], &count);
    if (!call_ok(c) || count != 2)
        return call_fail(c, PK_ERR_VALUE, "there must be a range for x and one for y");
    pk_type common = element_promote(x->type, value_array(args[Y])->type);
    pk_value edges[2], found[2];
    for (size_t d = 0; d < 2; d++) {
        pk_value data = call_cast(c, args[d], common);
        edges[d] = find_edges(c, call_array(c, data), bins ? bins[d] : args[BINS],
                              ranges ? ranges[d] : pk_nil(), PK_TYPE_BOOL);
        found[d] = find_bins(c, data, edges[d]);
        sizes[d] = call_array(c, edges[d])->shape[0] + 1;
    }
    pk_value cells = FORMULA(c, "int64(i) * n + j", found[0], pk_int(sizes[1]), found[1]);
    pk_value totals = total_by_bin(c, cells, args[WEIGHTS],
                                   args[WEIGHTS].tag == PK_NIL ? PK_TYPE_INT64 : PK_TYPE_FLOAT64,
                                   sizes[0] * sizes[1]);
    totals = CALL(c, reshape, totals, call_integers(c, sizes, 2));
    for (size_t d = 0; d < 2; d++)
        totals = call_slice(c, totals, d, 1, sizes[d] - 2, 1);
    totals = CALL(c, astype, totals, call_type_name(c, PK_TYPE_FLOAT64));
    if (call_flag(c, args[DENSITY], "density"))
        totals = FORMULA(c, "n / height / width / total", totals,
                         CALL(c, reshape, widths(c, edges[0]), pk_int(-1), pk_int(1)),
                         widths(c, edges[1]), CALL(c, sum, totals));
    return call_tuple(c, "", VALUES(totals, edges[0], edges[1]));
}

static pk_value digitize(op_call *c, const pk_value *args)
{
    enum { X, BINS, RIGHT };
    int64_t count = read_vector(c, args[BINS], "bins")->shape[0];
    pk_value side = call_string(c, call_flag(c, args[RIGHT], "right") ? "left" : "right");
    if (!any_step(c, args[BINS], "greater"))
        return CALL(c, searchsorted, args[BINS], args[X], NAMED(side, side));
    if (any_step(c, args[BINS], "less"))
        return call_fail(c, PK_ERR_VALUE, "the bins must only rise, or only fall");
    pk_value rising = call_slice(c, args[BINS], 0, count - 1, count, -1);
    return CALL(c, subtract, pk_int(count),
                CALL(c, searchsorted, rising, args[X], NAMED(side, side)));
}

/* ---- Interpolation ---- */

static pk_value take(op_call *c, pk_value a, pk_value indices)
{
    return CALL(c, take, a, indices, NAMED(mode, call_string(c, "clip")));
}

/* Sorts the points within one period, and adds a neighbour from the period on each side. */
static void wrap_points(op_call *c, pk_value period, pk_value *xp, pk_value *fp)
{
    pk_value count = pk_int(call_array(c, *xp)->shape[0]);
    *xp = CALL(c, remainder, *xp, period);
    pk_value steps = CALL(c, arange, pk_int(-1), pk_int(count.as.i + 1));
    pk_value order = take(c, CALL(c, argsort, *xp), CALL(c, remainder, steps, count));
    *xp = FORMULA(c, "x + floor_divide(i, n) * period", take(c, *xp, order), steps, count, period);
    *fp = take(c, *fp, order);
}

static pk_value interp(op_call *c, const pk_value *args)
{
    enum { X, XP, FP, LEFT, RIGHT, PERIOD };
    const array *points = read_vector(c, args[XP], "xp");
    check_same_shape(c, points, args[FP], "fp");
    if (!points->element_count)
        return call_fail(c, PK_ERR_VALUE, "there must be at least one point");
    pk_value x = call_cast(c, args[X], PK_TYPE_FLOAT64),
             xp = call_cast(c, args[XP], PK_TYPE_FLOAT64);
    pk_value fp =
        call_cast(c, args[FP], element_promote(value_array(args[FP])->type, PK_TYPE_FLOAT64));
    if (args[PERIOD].tag != PK_NIL) {
        pk_value period = pk_float(fabs(call_real(c, args[PERIOD], "period")));
        if (period.as.f == 0)
            return call_fail(c, PK_ERR_VALUE, "the period cannot be 0");
        x = CALL(c, remainder, x, period);
        wrap_points(c, period, &xp, &fp);
    }
    /* Outside the points, clipping makes the two neighbours the same. */
    pk_value after = CALL(c, searchsorted, xp, x, NAMED(side, call_string(c, "right")));
    pk_value before = CALL(c, subtract, after, pk_int(1));
    pk_value x0 = take(c, xp, before), x1 = take(c, xp, after);
    pk_value y0 = take(c, fp, before), y1 = take(c, fp, after);
    pk_value slope = FORMULA(c, "(y1 - y0) / (x1 - x0)", y1, y0, x1, x0);
    /* An infinite value gives NaN from one side, so NumPy then tries the other. */
    pk_value y =
        FORMULA(c,
                "where(isnan(slope * (x - x0) + y0), where(y0 == y1, y0, slope * (x - x1) + y1),"
                "      slope * (x - x0) + y0)",
                slope, x, x0, y0, y1, x1);
    return FORMULA(
        c, "where(isnan(x), x, where(x == x0, y0, where(x < x0, left, where(x > x1, right, y))))",
        x, x0, y0, args[LEFT].tag == PK_NIL ? y0 : args[LEFT], x1,
        args[RIGHT].tag == PK_NIL ? y1 : args[RIGHT], y);
}

const function_row histogram_functions[] = {
    {"bincount", "@x, @weights=nil, minlength=0", "counts how often each integer occurs", bincount},
    {"digitize", "@x, @bins, right=false", "finds the bin of each number", digitize},
    {"histogram", "@a, bins=10, range=nil, density=false, @weights=nil",
     "counts the numbers in each bin, and gives the bins' edges too", histogram},
    {"histogram2d", "@x, @y, bins=10, range=nil, density=false, @weights=nil",
     "counts the points in each cell, and gives the edges along x and y too", histogram2d},
    {"interp", "@x, @xp, @fp, left=nil, right=nil, period=nil",
     "interpolates linearly between points", interp},
    {NULL},
};
