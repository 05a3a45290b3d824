/* taking.c: the functions that read and write elements by their positions, or by a condition. */
#include "array/view.h"
#include "core/element.h"
#include "ops/index/kernels.h"

#include <inttypes.h>

enum { RAISE, WRAP, CLIP };

static int read_mode(op_call *c, pk_value mode)
{
    return call_choice(c, mode, "mode", "raise|wrap|clip");
}

static pk_value flat(op_call *c, pk_value a)
{
    return call_array(c, a)->rank == 1 ? a : CALL(c, reshape, a, pk_int(-1));
}

/* A function that writes to its first argument must not be given a copy. */
static const array *read_target(op_call *c, pk_value value)
{
    if (value.tag != PK_ARRAY)
        call_fail(c, PK_ERR_TYPE, "only an array can be changed in place (got %s)",
                  value_kind(value));
    else
        (void)ATTEMPT(c, array_check_usable(c->ops->arrays, value_array(value)));
    return call_array(c, value);
}

/* Checks or wraps indices. The kernels clip them. */
static pk_value read_indices(op_call *c, pk_value given, int mode, size_t axis, int64_t length,
                             bool *is_distinct)
{
    const array *a = selection_read_index(c, given);
    pk_value indices =
        a->type == PK_TYPE_BOOL ? call_cast(c, array_value(a), PK_TYPE_UINT8) : array_value(a);
    *is_distinct =
        (mode == RAISE || !length) && bounds_check(c, call_array(c, indices), axis, length);
    return mode == WRAP ? FORMULA(c, "int64(i) % n", indices, pk_int(length)) : indices;
}

/* Selects along one axis, or among all elements if `axis` is nil. */
static selection select_along(op_call *c, const array *a, pk_value indices, pk_value axis,
                              pk_value mode_name)
{
    int mode = read_mode(c, mode_name);
    bool is_flat = axis.tag == PK_NIL, is_distinct;
    selection s = {a, is_flat ? 0 : call_axis(c, axis, a->rank), .clips = mode == CLIP};
    int64_t length = is_flat || !call_ok(c) ? (int64_t)a->element_count : a->shape[s.axis];
    indices = read_indices(c, indices, mode, s.axis, length, &is_distinct);
    if (call_ok(c))
        selection_add_flat(c, &s, is_flat ? a->rank : 1, indices, is_distinct);
    return s;
}

static pk_value take(op_call *c, const pk_value *args)
{
    enum { X, INDICES, AXIS, OUT, MODE };
    selection s = select_along(c, value_array(args[X]), args[INDICES], args[AXIS], args[MODE]);
    return call_ok(c) ? selection_gather(c, &s) : pk_nil();
}

/* The first `count` values, which repeat if there are fewer. */
static pk_value repeat_values(op_call *c, pk_value values, int64_t count)
{
    const array *a = value_array(values);
    if (!a || !call_ok(c))
        return values;
    if (a->element_count == 1)
        return call_view(c, a, 0, &count, &(int64_t){0}, 1);
    if ((int64_t)a->element_count >= count)
        return call_slice(c, flat(c, values), 0, 0, count, 1);
    return CALL(c, take, values, CALL(c, arange, pk_int(count)),
                NAMED(mode, call_string(c, "wrap")));
}

static bool is_empty(pk_value values)
{
    return value_array(values) && !value_array(values)->element_count;
}

static pk_value put(op_call *c, const pk_value *args)
{
    enum { A, INDICES, VALUES, MODE };
    const array *a = read_target(c, args[A]);
    pk_value values = scatter_convert(c, a, args[VALUES]);
    pk_value indices = flat(c, array_value(selection_read_index(c, args[INDICES])));
    selection s = select_along(c, a, indices, pk_nil(), args[MODE]);
    if (call_ok(c) && !is_empty(values))
        scatter_assign(c, &s, repeat_values(c, values, (int64_t)s.index->element_count));
    return pk_nil();
}

static pk_value putmask(op_call *c, const pk_value *args)
{
    const array *a = read_target(c, args[0]), *mask = value_array(args[1]);
    pk_value values = scatter_convert(c, a, args[2]), shape = call_integers(c, a->shape, a->rank);
    if (mask->element_count != a->element_count)
        return call_fail(c, PK_ERR_VALUE, "the mask has %zu elements, but the array has %zu",
                         mask->element_count, a->element_count);
    if (is_empty(values))
        return pk_nil();
    if (value_array(values))
        values = CALL(c, reshape, repeat_values(c, values, (int64_t)a->element_count), shape);
    CALL(c, where, CALL(c, reshape, args[1], shape), values, args[0], NAMED(out, args[0]));
    return pk_nil();
}

/* ---- Along an axis ---- */

/* Checks indices that have the array's rank, and broadcast with it along the other axes. */
static selection read_along_axis(op_call *c, const array *a, const pk_value *args, extents *shape)
{
    enum { INDICES, AXIS, MODE };
    selection s = select_along(c, a, args[INDICES], args[AXIS], args[MODE]);
    shape->rank = 0;
    if (!call_ok(c))
        return s;
    size_t rank = args[AXIS].tag == PK_NIL ? 1 : a->rank;
    if (s.index->rank != rank)
        call_fail(c, PK_ERR_VALUE, "the indices must have %zu dimension%s, not %zu", rank,
                  rank == 1 ? "" : "s", s.index->rank);
    for (; shape->rank < rank; shape->rank++)
        shape->sizes[shape->rank] = shape->rank == s.axis ? 1 : a->shape[shape->rank];
    if (call_ok(c) && extents_broadcast(shape, s.index->shape, rank) != PK_OK) {
        view_report_shapes("indices of shape %s do not match an array of shape %s", s.index->shape,
                           rank, a->shape, rank);
        c->status = PK_ERR_INDEX;
    }
    return s;
}

static pk_value take_along_axis(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    extents shape;
    selection s = read_along_axis(c, a, args + 1, &shape);
    pk_value result = call_new_array(c, a->type, shape.sizes, shape.rank);
    const array *out = call_array(c, result);
    if (!out->element_count)
        return result;
    walk w;
    walk_begin(&s, &w);
    for (size_t d = 0; d < shape.rank; d++) {
        w.dimensions[d] =
            (dimension){shape.sizes[d], d == s.axis || a->shape[d] == 1 ? 0 : a->strides[d],
                        view_stride(s.index, shape.rank - d), out->strides[d]};
    }
    kernels_walk(c, &(walk_launch){GATHER, a, s.index, out}, &w, shape.rank);
    return result;
}

static pk_value put_along_axis(op_call *c, const pk_value *args)
{
    enum { A, INDICES, VALUES, AXIS, MODE };
    const array *a = read_target(c, args[A]);
    pk_value values = scatter_convert(c, a, args[VALUES]);
    extents shape;
    selection s =
        read_along_axis(c, a, (pk_value[]){args[INDICES], args[AXIS], args[MODE]}, &shape);
    if (call_ok(c) && shape.rank > 1) {
        pk_value indices =
            s.clips ? FORMULA(c, "clip(int64(i), 0, n)", array_value(s.index), pk_int(s.length - 1))
                    : array_value(s.index);
        size_t axis = s.axis;
        s = (selection){a};
        for (size_t d = 0; d < shape.rank; d++) {
            int64_t sizes[ARRAY_MAX_RANK];
            for (size_t e = d; e < shape.rank; e++)
                sizes[e] = e == d ? a->shape[d] : 1;
            selection_add(c, &s,
                          d == axis ? indices
                                    : CALL(c, reshape, CALL(c, arange, pk_int(a->shape[d])),
                                           call_integers(c, sizes + d, shape.rank - d)),
                          d != axis);
        }
    }
    if (call_ok(c))
        scatter_assign(c, &s, values);
    return pk_nil();
}

/* ---- Conditions ---- */

static pk_value flatnonzero(op_call *c, const pk_value *args)
{
    return index_note_positions(c, mask_compress(c, args[0], pk_nil()),
                                (int64_t)value_array(args[0])->element_count, true);
}

static pk_value unravel(op_call *c, pk_value positions, const int64_t *shape, size_t rank)
{
    pk_value parts[ARRAY_MAX_RANK];
    selection_unravel(c, positions, shape, rank, parts);
    for (size_t d = 0; d < rank; d++)
        index_note_positions(c, parts[d], shape[d], false);
    return call_tuple(c, "", parts, rank);
}

static pk_value nonzero(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    if (!a->rank)
        return call_fail(c, PK_ERR_VALUE, "an array with no dimensions has no positions");
    pk_value positions = flatnonzero(c, args);
    return a->rank == 1 ? call_tuple(c, "", &positions, 1)
                        : unravel(c, positions, a->shape, a->rank);
}

static pk_value argwhere(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    pk_value parts[ARRAY_MAX_RANK], positions = mask_compress(c, args[0], pk_nil());
    selection_unravel(c, positions, a->shape, a->rank, parts);
    if (a->rank)
        return CALL(c, stack, call_list(c, parts, a->rank), NAMED(axis, pk_int(1)));
    return call_new_array(c, PK_TYPE_INT64, (int64_t[]){call_array(c, positions)->shape[0], 0}, 2);
}

static pk_value count_nonzero(op_call *c, const pk_value *args)
{
    return CALL(c, sum, call_cast(c, args[0], PK_TYPE_BOOL), args[1], NAMED(keepdims, args[2]));
}

enum { CONDITION_FIRST, ARRAY_FIRST, EXTRACT };

static pk_value compress(op_call *c, const pk_value *args)
{
    bool is_method = c->variant == ARRAY_FIRST;
    const array *condition = value_array(args[is_method]), *a = value_array(args[!is_method]);
    pk_value axis = c->variant == EXTRACT ? pk_nil() : args[2];
    if (c->variant != EXTRACT && condition->rank != 1)
        return call_fail(c, PK_ERR_VALUE, "the condition must have 1 dimension, not %zu",
                         condition->rank);
    if (axis.tag == PK_NIL && condition->element_count == a->element_count)
        return mask_compress(c, array_value(condition), array_value(a));
    return CALL(c, take, array_value(a), CALL(c, flatnonzero, array_value(condition)), axis);
}

/* Unlike a subscript, such a position is never negative. */
static pk_value read_positions(op_call *c, pk_value given, int mode, int64_t length)
{
    const array *a = selection_read_index(c, given);
    if ((mode == RAISE || !length) && a->element_count) {
        bounds b = bounds_measure(c, a);
        if (b.low < 0 || b.high >= length)
            call_fail(c, PK_ERR_VALUE, "index %" PRId64 " is out of range for length %" PRId64,
                      b.low < 0 ? b.low : b.high, length);
    }
    pk_value positions = call_cast(c, array_value(a), PK_TYPE_INT64);
    return mode == WRAP   ? CALL(c, remainder, positions, pk_int(length))
           : mode == CLIP ? CALL(c, clip, positions, pk_int(0), pk_int(length - 1))
                          : positions;
}

static pk_value choose(op_call *c, const pk_value *args)
{
    enum { INDICES, CHOICES, OUT, MODE };
    size_t count;
    const pk_value *choices = call_items(c, args[CHOICES], &count);
    if (!count)
        return call_fail(c, PK_ERR_VALUE, "there must be at least one choice");
    pk_value which = read_positions(c, args[INDICES], read_mode(c, args[MODE]), (int64_t)count);
    /* Starting from an array keeps host numbers from deciding the type. */
    pk_value result = choices[0];
    for (size_t i = count; i--;)
        result = value_is_scalar(choices[i]) ? result : choices[i];
    result = CALL(c, where, CALL(c, less, which, pk_int(1)), choices[0], result);
    for (size_t i = 1, mark = c->kept_count; i < count; i++) {
        pk_value is_reached = CALL(c, greater_equal, which, pk_int((int64_t)i));
        result = call_release_since(c, mark, CALL(c, where, is_reached, choices[i], result));
    }
    return result;
}

/* ---- Flat positions ---- */

static int64_t read_dimensions(op_call *c, pk_value value, extents *shape)
{
    int64_t count = 1;
    call_shape(c, value, shape);
    for (size_t d = 0; d < shape->rank; d++) {
        if (__builtin_mul_overflow(count, shape->sizes[d], &count))
            call_fail(c, PK_ERR_VALUE, "the shape has too many elements");
    }
    return count;
}

static pk_value unravel_index(op_call *c, const pk_value *args)
{
    extents shape;
    pk_value positions = read_positions(c, args[0], RAISE, read_dimensions(c, args[1], &shape));
    return call_ok(c) ? unravel(c, positions, shape.sizes, shape.rank) : pk_nil();
}

static pk_value ravel_multi_index(op_call *c, const pk_value *args)
{
    extents shape;
    size_t count;
    const pk_value *parts = call_items(c, args[0], &count);
    int mode = read_mode(c, args[2]);
    read_dimensions(c, args[1], &shape);
    if (count != shape.rank)
        return call_fail(c, PK_ERR_VALUE, "%zu indices do not match %zu dimensions", count,
                         shape.rank);
    pk_value result = pk_int(0);
    for (size_t d = 0; d < count; d++)
        result = FORMULA(c, "flat * n + i", result, pk_int(shape.sizes[d]),
                         read_positions(c, parts[d], mode, shape.sizes[d]));
    return result;
}

/* ---- ufunc.at ---- */

/* Languages with no tuples write a list that starts with an array. */
static bool is_tuple(op_call *c, pk_value value)
{
    int64_t length = 0;
    pk_value first = pk_nil();
    if (pk_tuple_fields(value) || (value.tag == PK_HOST && value.as.object->class->is_tuple))
        return true;
    if (value.tag != PK_ARRAY && !value_has_memory(value) && pk_traits(value) & PK_SEQUENCE &&
        ATTEMPT(c, pk_length(value, &length)) && length)
        first = MAKE(c, first, pk_get(value, 0, &first));
    return first.tag == PK_ARRAY && !value_is_rank_0(first);
}

pk_subscript index_read_subscript(op_call *c, pk_value value)
{
    const char *string = pk_string_text(value, NULL);
    if (string && strcmp(string, "...") == 0)
        return (pk_subscript){PK_SUBSCRIPT_ELLIPSIS};
    pk_value made = pk_nil();
    if (!call_ok(c) || (value.tag != PK_RECORD && value.tag != PK_HOST) ||
        pk_traits(value) & PK_SEQUENCE || pk_member(value, "start", &made) != PK_OK)
        return (pk_subscript){PK_SUBSCRIPT_VALUE, value};
    pk_subscript slice = {PK_SUBSCRIPT_SLICE, call_keep(c, made)};
    slice.stop = MAKE(c, made, pk_member(value, "stop", &made));
    slice.step = MAKE(c, made, pk_member(value, "step", &made));
    return slice;
}

static pk_value at(op_call *c, const pk_value *args)
{
    enum { NAME, A, INDICES, B };
    operation op;
    const char *name = pk_string_text(args[NAME], NULL);
    if (!name || !operation_named(name, &op) || operations[op].arity > 2)
        return call_fail(c, PK_ERR_TYPE,
                         "only a function of one or two operands can be applied in place");
    if ((args[B].tag == PK_NIL) != (operations[op].arity == 1))
        return call_fail(c, PK_ERR_TYPE, "%s %s a second operand", name,
                         args[B].tag == PK_NIL ? "needs" : "does not take");
    read_target(c, args[A]);
    size_t count = 1;
    const pk_value *items =
        is_tuple(c, args[INDICES]) ? call_items(c, args[INDICES], &count) : &args[INDICES];
    pk_subscript subscripts[ARRAY_MAX_RANK];
    if (count > ARRAY_MAX_RANK)
        return call_fail(c, PK_ERR_INDEX, "%zu subscripts are too many", count);
    for (size_t i = 0; i < count; i++)
        subscripts[i] = index_read_subscript(c, items[i]);
    subscript_apply(c, args[A], subscripts, count, op, args[B]);
    return pk_nil();
}

const function_row taking_functions[] = {
    {"argwhere", "@a", "gives the positions of the elements that are not 0, one in each row",
     argwhere},
    {"choose|.choose", "indices|a, choices, out=nil, mode='raise'",
     "takes each element from the choice that its index names", choose},
    {"compress", "@condition, @a, axis=nil, out=nil",
     "keeps the slices for which a condition is true", compress, CONDITION_FIRST},
    {".compress", "@a, @condition, axis=nil, out=nil",
     "keeps the slices for which a condition is true", compress, ARRAY_FIRST},
    {"count_nonzero", "@x|a, axis=nil, *, keepdims=false", "counts the elements that are not 0",
     count_nonzero},
    {"extract", "@condition, @arr", "keeps the elements for which a condition is true", compress,
     EXTRACT},
    {"flatnonzero", "@a", "gives the positions of the elements that are not 0, in the flat array",
     flatnonzero},
    {"nonzero|.nonzero", "@x|a",
     "gives the positions of the elements that are not 0, for each axis", nonzero},
    {"put|.put", "a, indices|ind, values|v, mode='raise'", "stores values at flat positions", put},
    {"put_along_axis", "arr, indices, values, axis=nil, mode='raise'",
     "stores values in each slice along an axis, at indices of its own", put_along_axis},
    {"putmask", "a, @mask, values", "stores values where a mask is true", putmask},
    {"ravel_multi_index", "indices|multi_index, dims, mode='raise'",
     "gives the positions in the flat array, from those along each axis", ravel_multi_index},
    {"take|.take", "@x|a, indices, axis=nil, out=nil, mode='raise'", "picks elements along an axis",
     take},
    {"take_along_axis", "@x|arr, indices, axis=-1, mode='raise'",
     "picks from each slice along an axis, by indices of its own", take_along_axis},
    {"ufunc.at", "name, a, indices, b=nil", "applies the function in place, once for each index",
     at},
    {"unravel_index", "indices, shape", "gives the positions along each axis, from flat ones",
     unravel_index},
    {NULL},
};
