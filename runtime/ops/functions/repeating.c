/* repeating.c: copies that repeat, shift, add or leave out elements. */
#include "ops/arguments.h"
#include "ops/evaluate.h"
#include "ops/functions/shape.h"
#include "ops/index/index.h"

#include <inttypes.h>

static int64_t multiply_sizes(op_call *c, int64_t a, int64_t b)
{
    int64_t product;
    if (!__builtin_mul_overflow(a, b, &product))
        return product;
    call_fail(c, PK_ERR_VALUE, "the result has too many elements");
    return 0;
}

/* For positions that are known to exist, so that nothing waits for a check. */
static pk_value take_unchecked(op_call *c, pk_value x, pk_value positions, size_t axis)
{
    return CALL(c, take, x, positions, NAMED(axis, pk_int((int64_t)axis)),
                NAMED(mode, call_string(c, "clip")));
}

/* ---- Repeats ---- */

/* Repeats each axis as a whole, or else element by element. */
static pk_value copy_repeated(op_call *c, const array *a, const int64_t *times, bool as_whole)
{
    int64_t shape[ARRAY_MAX_RANK];
    bool is_empty = false;
    for (size_t d = 0; d < a->rank; d++)
        is_empty |= !(shape[d] = multiply_sizes(c, a->shape[d], times[d]));
    if (is_empty)
        return call_new_array(c, a->type, shape, a->rank);
    view_axes axes = {0};
    for (size_t i = 0; i < 2 * a->rank; i++) {
        bool is_own = i % 2 == as_whole;
        int64_t size = is_own ? a->shape[i / 2] : times[i / 2];
        if (size > 1)
            shape_add_axis(c, &axes, size, is_own ? a->strides[i / 2] : 0);
    }
    return CALL(c, reshape, CALL(c, copy, shape_view(c, a, 0, &axes)),
                call_integers(c, shape, a->rank));
}

static pk_value tile(op_call *c, const pk_value *args)
{
    extents given;
    call_shape(c, args[1], &given);
    const array *a = call_array(c, shape_raise(c, args[0], given.rank));
    int64_t times[ARRAY_MAX_RANK];
    for (size_t back = 1; back <= a->rank; back++)
        times[a->rank - back] = back <= given.rank ? given.sizes[given.rank - back] : 1;
    return copy_repeated(c, a, times, true);
}

/* Each element of the result searches for its source, so uneven counts cost no more. */
static pk_value repeat_each(op_call *c, pk_value x, size_t axis, const array *counts)
{
    int64_t length = call_array(c, x)->shape[axis];
    if (counts->rank != 1 || counts->shape[0] != length)
        return call_fail(c, PK_ERR_VALUE, "'repeats' must have 1 element or %" PRId64, length);
    if (!length)
        return CALL(c, copy, x);
    if (!element_is_integer_or_bool(counts->type))
        return call_fail(c, PK_ERR_TYPE, "'repeats' must be integers, not %s",
                         pk_type_name(counts->type));
    pk_value each = call_cast(c, array_value(counts), PK_TYPE_INT64);
    /* A sum of floats cannot wrap around, and is exact for any size that fits in memory. */
    double total = call_real(c, FORMULA(c, "sum(where(n < 0, -1e300, n))", each), "the size");
    if (total < 0 || total >= 0x1p53)
        return call_fail(c, PK_ERR_VALUE,
                         total < 0 ? "'repeats' cannot be negative"
                                   : "the result has too many elements");
    pk_value sources =
        CALL(c, searchsorted, CALL(c, cumsum, each), CALL(c, arange, pk_int((int64_t)total)),
             NAMED(side, call_string(c, "right")));
    return take_unchecked(c, x, sources, axis);
}

static pk_value repeat(op_call *c, const pk_value *args)
{
    pk_value x = args[0], count = args[1];
    size_t axis = shape_axis_or_flatten(c, &x, args[2]);
    if (!value_is_scalar(count)) {
        const array *counts = call_array(c, count);
        if (counts->element_count != 1)
            return repeat_each(c, x, axis, counts);
        count = CALL(c, squeeze, array_value(counts));
    }
    int64_t times[ARRAY_MAX_RANK];
    for (size_t d = 0; d < ARRAY_MAX_RANK; d++)
        times[d] = d == axis ? call_integer(c, count, "repeats", 0, INT64_MAX) : 1;
    return copy_repeated(c, call_array(c, x), times, false);
}

static pk_value resize(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    extents shape;
    call_shape(c, args[1], &shape);
    pk_value zeros = call_new_array(c, a->type, shape.sizes, shape.rank);
    int64_t have = (int64_t)a->element_count, need = (int64_t)call_array(c, zeros)->element_count;
    if (!have || !need)
        return zeros;
    pk_value all =
        CALL(c, tile, CALL(c, reshape, args[0], pk_int(-1)), pk_int((need - 1) / have + 1));
    return CALL(c, reshape, call_slice(c, all, 0, 0, need, 1), args[1]);
}

/* ---- Rolls ---- */

/* One operation that can be fused. Each element is loaded from `shift` positions earlier, and those
 * in the first `shift` positions from a whole axis later than that. */
static pk_value roll_axes(op_call *c, const array *a, const int64_t *shifts)
{
    pk_value inputs[MAX_INPUTS] = {array_value(a)}, made = pk_nil();
    size_t count = 1, d = 0;
    expression e;
    e.count = 0;
    while (d < a->rank) {
        int64_t shift = shifts[d], length = a->shape[d];
        int64_t stride = a->strides[d++] / (int64_t)a->element_size;
        if (!shift)
            continue;
        if (count + 3 > MAX_INPUTS)
            return call_fail(c, PK_ERR_VALUE, "at most %d axes roll at once", (MAX_INPUTS - 1) / 3);
        uint8_t sum = (uint8_t)(e.count - 1);
        uint8_t position = expression_add(&e, OP_index, NULL, PK_TYPE_INT64);
        e.terms[position].args[0] = (uint8_t)d;
        uint8_t wraps = expression_add(&e, OP_less,
                                       (uint8_t[]){position, expression_input(&e, count)}, NO_TYPE);
        uint8_t far = expression_input(&e, count + 1), near = expression_input(&e, count + 2);
        uint8_t distance = expression_add(&e, OP_where, (uint8_t[]){wraps, far, near}, NO_TYPE);
        if (count > 1)
            expression_add(&e, OP_add, (uint8_t[]){sum, distance}, NO_TYPE);
        inputs[count++] = pk_int(shift);
        inputs[count++] = pk_int((length - shift) * stride);
        inputs[count++] = pk_int(-shift * stride);
    }
    if (count == 1)
        return CALL(c, copy, inputs[0]);
    expression_add(&e, OP_displaced, &(uint8_t){(uint8_t)(e.count - 1)}, a->type);
    return MAKE(c, made, evaluate(c->ops, &(evaluation){"roll", &e, inputs, count}, &made));
}

static pk_value roll(op_call *c, const pk_value *args)
{
    enum { X, SHIFT, AXIS };
    bool is_flat = args[AXIS].tag == PK_NIL;
    const array *a = call_array(c, is_flat ? CALL(c, reshape, args[X], pk_int(-1)) : args[X]);
    extents given, axes;
    if (!ATTEMPT(c, arguments_sizes(args[SHIFT], "a shift", INT64_MIN, &given)) ||
        !ATTEMPT(c,
                 arguments_sizes(is_flat ? pk_int(0) : args[AXIS], "an axis", INT64_MIN, &axes)) ||
        (given.rank != axes.rank && given.rank != 1 && axes.rank != 1))
        return call_fail(c, PK_ERR_VALUE, "there must be one shift, or one for each axis");
    int64_t shifts[ARRAY_MAX_RANK] = {0};
    for (size_t i = 0; i < (given.rank == 1 ? axes.rank : given.rank); i++) {
        size_t d = call_axis(c, pk_int(axes.sizes[i % axes.rank]), a->rank);
        int64_t length = call_ok(c) && a->element_count ? a->shape[d] : 1;
        shifts[d] = (shifts[d] + given.sizes[i % given.rank] % length + length) % length;
    }
    pk_value rolled = roll_axes(c, a, shifts);
    return is_flat && value_array(args[X])->rank != 1
               ? CALL(c, reshape, rolled, CALL(c, shape, args[X]))
               : rolled;
}

/* ---- Padding ---- */

enum { CONSTANT, EDGE, WRAP, SYMMETRIC, REFLECT };

/* Gives the number for one side of one axis, from one number, one pair, or a pair for each axis. */
static pk_value pick_side(op_call *c, pk_value value, size_t axis, size_t rank, size_t side)
{
    size_t count = 0;
    if (!(pk_traits(value) & PK_SEQUENCE))
        return value;
    const pk_value *items = call_items(c, value, &count);
    if (count && pk_traits(items[0]) & PK_SEQUENCE && (count == 1 || count == rank))
        items = call_items(c, items[axis % count], &count);
    if (count != 1 && count != 2)
        return call_fail(c, PK_ERR_VALUE, "give one number, one pair, or a pair for each axis");
    return items[side % count];
}

/* Fills an axis from position `done` on, where the array's own `length` elements end. */
static void extend(op_call *c, pk_value x, size_t axis, int64_t done, int64_t length, int mode,
                   pk_value constant)
{
    int64_t end = call_array(c, x)->shape[axis], start = done - length;
    int64_t mirrored = mode == WRAP ? 0 : length - (mode == REFLECT), period = length;
    bool is_repeated = mode <= EDGE || length == 1;
    if (mode != WRAP)
        period = 2 * mirrored;
    for (int64_t count; call_ok(c) && (count = end - done); done += count) {
        pk_value source = constant;
        if (is_repeated && mode != CONSTANT) {
            source = call_slice(c, x, axis, done - 1, 1, 1);
        } else if (!is_repeated && done - start < period) {
            count = count < mirrored ? count : mirrored;
            source = call_slice(c, x, axis, start + mirrored - 1, count, -1);
        } else if (!is_repeated) {
            int64_t periods = (done - start) / period * period;
            count = count < periods ? count : periods;
            source = call_slice(c, x, axis, done - periods, count, 1);
        }
        call_store(c, call_slice(c, x, axis, done, count, 1), source);
    }
}

static pk_value pad(op_call *c, const pk_value *args)
{
    enum { X, WIDTHS, MODE, CONSTANTS };
    const array *a = value_array(args[X]);
    int mode = call_choice(c, args[MODE], "mode", "constant|edge|wrap|symmetric|reflect");
    int64_t widths[ARRAY_MAX_RANK][2], shape[ARRAY_MAX_RANK];
    for (size_t d = 0; d < a->rank; d++) {
        for (size_t side = 0; side < 2; side++)
            widths[d][side] = call_integer(c, pick_side(c, args[WIDTHS], d, a->rank, side),
                                           "a width", 0, INT64_MAX / 4);
        shape[d] = widths[d][0] + a->shape[d] + widths[d][1];
        if (mode != CONSTANT && shape[d] && !a->shape[d])
            return call_fail(c, PK_ERR_VALUE, "axis %zu is empty, so only constants can pad it", d);
    }
    /* Slab d is whole along the axes before d, and has only the array's own part of the others. */
    pk_value slabs[ARRAY_MAX_RANK + 1];
    slabs[a->rank] = call_new_array(c, a->type, shape, a->rank);
    for (size_t d = a->rank; d--;)
        slabs[d] = call_slice(c, slabs[d + 1], d, widths[d][0], a->shape[d], 1);
    call_store(c, slabs[0], args[X]);
    bool is_done = mode == CONSTANT && args[CONSTANTS].tag == PK_INT && !args[CONSTANTS].as.i;
    for (size_t d = 0; !is_done && d < a->rank; d++) {
        for (size_t side = 0; side < 2; side++) {
            pk_value x = side ? slabs[d + 1] : CALL(c, flip, slabs[d + 1], pk_int((int64_t)d));
            extend(c, x, d, shape[d] - widths[d][side], a->shape[d], mode,
                   pick_side(c, args[CONSTANTS], d, a->rank, side));
        }
    }
    return slabs[a->rank];
}

/* ---- Inserting and deleting ---- */

static int64_t read_position(op_call *c, pk_value value, int64_t length, int64_t last)
{
    int64_t at = call_integer(c, value, "a position", INT64_MIN, INT64_MAX);
    if (at >= -length && at <= last)
        return at < 0 ? at + length : at;
    call_fail(c, PK_ERR_INDEX, "position %" PRId64 " is out of range for length %" PRId64, at,
              length);
    return 0;
}

/* The positions in a slice, or in a sequence. NULL for a number. */
static const array *list_positions(op_call *c, pk_value given, int64_t length)
{
    pk_subscript s = index_read_subscript(c, given);
    pk_range r;
    if (s.kind == PK_SUBSCRIPT_SLICE && ATTEMPT(c, index_range(&s, length, &r)))
        given =
            CALL(c, arange, pk_int(r.start), pk_int(r.start + r.count * r.step), pk_int(r.step));
    return value_is_scalar(given) ? NULL : call_array(c, given);
}

/* Gives a vector of positions from 0 to `last`, and waits to check them. */
static pk_value read_positions(op_call *c, const array *given, int64_t length, int64_t last)
{
    pk_value at = CALL(c, reshape, array_value(given), pk_int(-1));
    if (given->type == PK_TYPE_BOOL)
        at = CALL(c, flatnonzero, at);
    else if (given->element_count && !element_is_integer(given->type))
        return call_fail(c, PK_ERR_TYPE, "positions must be integers, not %s",
                         pk_type_name(given->type));
    at = FORMULA(c, "where(int64(i) < 0, int64(i) + n, int64(i))", at, pk_int(length));
    if (call_flag(c, FORMULA(c, "any((i < 0) | (i > last))", at, pk_int(last)), "obj"))
        return call_fail(c, PK_ERR_INDEX, "a position is out of range for length %" PRId64, length);
    return at;
}

static pk_value insert(op_call *c, const pk_value *args)
{
    enum { X, AT, NEW, AXIS };
    pk_value x = args[X];
    size_t axis = shape_axis_or_flatten(c, &x, args[AXIS]);
    const array *a = call_array(c, x);
    const array *at = list_positions(c, args[AT], a->shape[axis]);
    pk_value along = pk_int((int64_t)axis);
    pk_value values =
        shape_raise(c, CALL(c, asarray, args[NEW], call_type_name(c, a->type)), a->rank);
    int64_t length = a->shape[axis];
    extents shape;
    extents_of(a, &shape);
    if (!at || (at->element_count == 1 && at->type != PK_TYPE_BOOL)) {
        if (!at || !at->rank)
            values = CALL(c, moveaxis, values, pk_int(0), along);
        int64_t cut =
            read_position(c, at ? CALL(c, squeeze, array_value(at)) : args[AT], length, length);
        shape.sizes[axis] = call_array(c, values)->shape[axis];
        values = CALL(c, broadcast_to, values, call_integers(c, shape.sizes, shape.rank));
        pk_value parts[] = {call_slice(c, x, axis, 0, cut, 1), values,
                            call_slice(c, x, axis, cut, length - cut, 1)};
        return CALL(c, concat, call_list(c, parts, 3), along);
    }
    /* A stable sort puts each new element before the old one that has its position. */
    pk_value positions = read_positions(c, at, length, length);
    shape.sizes[axis] = call_array(c, positions)->shape[0];
    values = CALL(c, broadcast_to, values, call_integers(c, shape.sizes, shape.rank));
    pk_value order = CALL(c, argsort, CALL(c, append, positions, CALL(c, arange, pk_int(length))));
    return take_unchecked(c, CALL(c, append, values, x, along), order, axis);
}

static pk_value delete_positions(op_call *c, const pk_value *args)
{
    pk_value x = args[0];
    size_t axis = shape_axis_or_flatten(c, &x, args[2]);
    int64_t length = call_array(c, x)->shape[axis];
    pk_value along = pk_int((int64_t)axis);
    const array *at = list_positions(c, args[1], length);
    if (!at) {
        int64_t cut = read_position(c, args[1], length, length - 1);
        return CALL(c, append, call_slice(c, x, axis, 0, cut, 1),
                    call_slice(c, x, axis, cut + 1, length - cut - 1, 1), along);
    }
    pk_value is_deleted = array_value(at);
    if (at->type != PK_TYPE_BOOL) {
        is_deleted = call_new_array(c, PK_TYPE_BOOL, &length, 1);
        CALL(c, put, is_deleted, at->element_count ? array_value(at) : CALL(c, arange, pk_int(0)),
             pk_bool(true));
    } else if (at->rank != 1 || at->shape[0] != length) {
        return call_fail(c, PK_ERR_VALUE, "a mask must have %" PRId64 " elements", length);
    }
    return CALL(c, compress, CALL(c, logical_not, is_deleted), x, along);
}

const function_row repeating_functions[] = {
    {"tile", "@x|A, repetitions|reps", "repeats an array along each axis", tile},
    {"repeat|.repeat", "@x|a, repeats, axis=nil", "repeats each element", repeat},
    {"resize", "@a, new_shape", "repeats an array's elements until they fill a shape", resize},
    {"roll", "@x|a, shift, axis=nil", "shifts elements along axes, and wraps them around", roll},
    {"pad", "@array, pad_width, mode='constant', *, constant_values=0",
     "copies an array, with a border around it", pad},
    {"insert", "@arr, index|obj, values, axis=nil", "copies an array, with values before positions",
     insert},
    {"delete", "@arr, index|obj, axis=nil", "copies an array, without some positions",
     delete_positions},
    {NULL},
};
