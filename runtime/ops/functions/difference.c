/* difference.c: differences between neighbouring elements. */
#include "ops/arguments.h"
#include "ops/functions/shape.h"

static pk_value diff(op_call *c, const pk_value *args)
{
    enum { X, N, AXIS, PREPEND, APPEND };
    const array *a = value_array(args[X]);
    int64_t times = call_integer(c, args[N], "n", 0, INT64_MAX);
    size_t axis = call_axis(c, args[AXIS], a->rank), count = 0;
    extents edge;
    extents_of(a, &edge);
    edge.sizes[axis] = 1;
    pk_value parts[] = {args[PREPEND], args[X], args[APPEND]};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (value_is_rank_0(parts[i]))
            parts[i] = CALL(c, broadcast_to, parts[i], call_integers(c, edge.sizes, edge.rank));
        if (parts[i].tag != PK_NIL)
            parts[count++] = parts[i];
    }
    pk_value x =
        count > 1 && times ? CALL(c, concat, call_list(c, parts, count), args[AXIS]) : args[X];
    a = call_array(c, x);
    const char *difference = a->type == PK_TYPE_BOOL ? "not_equal" : "subtract";
    size_t mark = c->kept_count;
    for (int64_t length = a->shape[axis] - 1; call_ok(c) && times && length >= 0;
         times--, length--) {
        x = call_named(
            c, difference,
            VALUES(call_slice(c, x, axis, 1, length, 1), call_slice(c, x, axis, 0, length, 1)));
        x = call_release_since(c, mark, x);
    }
    return x;
}

static pk_value ediff1d(op_call *c, const pk_value *args)
{
    pk_value x = CALL(c, diff, CALL(c, reshape, args[0], pk_int(-1)));
    pk_value parts[] = {args[2], x, args[1]};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].tag != PK_NIL)
            parts[count++] = parts[i];
    }
    pk_value type = call_type_name(c, value_array(args[0])->type);
    return count == 1 ? x
                      : CALL(c, concat, call_list(c, parts, count), pk_nil(), NAMED(dtype, type));
}

static pk_value unwrap(op_call *c, const pk_value *args)
{
    enum { P, DISCONT, AXIS, PERIOD };
    size_t axis = call_axis(c, args[AXIS], value_array(args[P])->rank);
    pk_value half = pk_float(call_real(c, args[PERIOD], "period") / 2);
    pk_value steps = CALL(c, diff, args[P], NAMED(axis, args[AXIS]));
    pk_value corrections =
        FORMULA(c, "where(abs(d) < limit, 0, where((short == -h) & (d > 0), h, short) - d)", steps,
                args[DISCONT].tag == PK_NIL ? half : args[DISCONT],
                FORMULA(c, "remainder(d + h, 2 * h) - h", steps, half), half);
    pk_value result = CALL(c, astype, args[P], CALL(c, result_type, args[P], args[PERIOD]));
    pk_value later = call_slice(c, result, axis, 1, call_array(c, steps)->shape[axis], 1);
    call_store(c, later, CALL(c, add, later, CALL(c, cumsum, corrections, args[AXIS])));
    return result;
}

/* ---- Gradients ---- */

/* The slope at three points of the parabola through them. Their values are a, b and c, and they are
 * p and q apart. The names first appear in the same order in each. */
static const char *const slopes[] = {
    "a * (-(2 * p + q) / (p * (p + q))) + b * ((p + q) / (p * q)) - c * (p / (q * (p + q)))",
    "a * (-1 / (p * (p + q)) * q) + b * ((q - p) / (p * q)) + c * (p / (q * (p + q)))",
    "a * (1 / (p * (p + q)) * q) - b * ((p + q) / (p * q)) + c * ((2 * q + p) / (q * (p + q)))"};

/* `gaps` is a number, or has the distance from each position to the next. */
static pk_value slice_gaps(op_call *c, pk_value gaps, size_t axis, int64_t start, int64_t count)
{
    bool is_uniform = !value_array(gaps) || value_is_rank_0(gaps);
    return is_uniform ? gaps : call_slice(c, gaps, axis, start, count, 1);
}

static pk_value differentiate(op_call *c, const array *f, size_t axis, pk_value gaps, int64_t order)
{
    int64_t length = f->shape[axis];
    if (length <= order)
        return call_fail(c, PK_ERR_VALUE, "axis %zu needs more elements than 'edge_order'", axis);
    const array *places = value_is_scalar(gaps) ? NULL : call_array(c, gaps);
    bool is_uniform = !places || !places->rank;
    if (!is_uniform && (places->rank != 1 || places->shape[0] != length))
        return call_fail(c, PK_ERR_VALUE,
                         "the spacing of axis %zu must be a number, or a vector of its length",
                         axis);
    if (places && element_is_integer_or_bool(places->type))
        gaps = call_cast(c, array_value(places), PK_TYPE_FLOAT64);
    else if (!places && value_is_number(gaps))
        gaps = pk_float(value_to_double(gaps));
    if (!is_uniform)
        gaps = shape_along(c, CALL(c, diff, gaps), axis, f->rank);

    pk_value result = call_new_array(c, f->type, f->shape, f->rank);
    /* The first element, those in the middle, and the last. */
    for (int64_t part = 0; part < 3; part++) {
        int64_t count = part == 1 ? length - 2 : 1, points = part == 1 ? 3 : order + 1;
        int64_t start = part == 2 ? length - points : 0;
        pk_value at[3], p = slice_gaps(c, gaps, axis, start, count), slope;
        for (int64_t i = 0; i < points; i++)
            at[i] = call_slice(c, array_value(f), axis, start + i, count, 1);
        if (points == 2 || (part == 1 && is_uniform))
            slope = FORMULA(c, "(b - a) / (n * p)", at[points - 1], at[0], pk_int(points - 1), p);
        else
            slope = FORMULA(c, slopes[part], at[0], p, slice_gaps(c, gaps, axis, start + 1, count),
                            at[1], at[2]);
        call_store(c, call_slice(c, result, axis, part == 2 ? length - 1 : part, count, 1), slope);
    }
    return result;
}

static pk_value gradient(op_call *c, const pk_value *args)
{
    enum { F, SPACINGS, AXIS, EDGE_ORDER };
    const array *f = value_array(args[F]);
    if (element_is_integer_or_bool(f->type))
        f = call_array(c, call_cast(c, args[F], PK_TYPE_FLOAT64));
    int64_t order = call_integer(c, args[EDGE_ORDER], "edge_order", 1, 2);
    extents axes = {f->rank};
    for (size_t d = 0; d < f->rank; d++)
        axes.sizes[d] = (int64_t)d;
    (void)ATTEMPT(c, arguments_axes(args[AXIS], f->rank, &(uint64_t){0}, &axes));
    size_t given;
    const pk_value *spacings = call_items(c, args[SPACINGS], &given);
    if (!call_ok(c) || (given > 1 && given != axes.rank))
        return call_fail(c, PK_ERR_TYPE, "there must be one spacing, or one for each axis");
    pk_value results[ARRAY_MAX_RANK];
    for (size_t i = 0; i < axes.rank; i++) {
        pk_value gaps = given ? spacings[given > 1 ? i : 0] : pk_float(1);
        results[i] = differentiate(c, f, (size_t)axes.sizes[i], gaps, order);
    }
    return axes.rank == 1 ? results[0] : call_tuple(c, "", results, axes.rank);
}

const function_row difference_functions[] = {
    {"diff", "@x|a, n=1, axis=-1, @prepend=nil, @append=nil",
     "subtracts each element from the next, along an axis", diff},
    {"ediff1d", "@ary, to_end=nil, to_begin=nil",
     "gives the differences of all elements, as a vector", ediff1d},
    {"unwrap", "@p, discont=nil, axis=-1, *, period=6.283185307179586",
     "adds whole periods, so that neighbours are at most half of one apart", unwrap},
    {"gradient", "@f, *spacings, axis=nil, edge_order=1", "estimates the slope along each axis",
     gradient},
    {NULL},
};
