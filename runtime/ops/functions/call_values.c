/* call_values.c: reads a call's arguments, and makes the values that it keeps. */
#include "ops/functions/call.h"

#include "array/view.h"
#include "core/element.h"
#include "ops/arguments.h"
#include "ops/evaluate.h"

/* ---- Reading arguments ---- */

const array *call_array(op_call *c, pk_value value)
{
    static int64_t zeros[ARRAY_MAX_RANK];
    static const array empty = {
        .type = PK_TYPE_FLOAT64, .element_size = 8, .rank = 1, .shape = zeros, .strides = zeros};
    pk_value made = value;
    if (!call_ok(c) || value.tag != PK_ARRAY || value_is_rank_0(value))
        value = MAKE(c, made, arguments_operand(c->ops->arrays, value, &made));
    if (value.tag != PK_ARRAY)
        value = MAKE(
            c, made,
            evaluate_cast(c->ops, value, type_of_input(value), pk_nil(), RESULT_AS_INPUTS, &made));
    return value.tag == PK_ARRAY ? value_array(value) : &empty;
}

int64_t call_integer(op_call *c, pk_value value, const char *name, int64_t min, int64_t max)
{
    int64_t number = 0;
    return ATTEMPT(c, element_integer(value, name, min, max, &number)) ? number : 0;
}

double call_real(op_call *c, pk_value value, const char *name)
{
    if (ATTEMPT(c, element_unwrap(&value)) && (value_is_number(value) || value.tag == PK_BOOL))
        return value_to_double(value);
    if (call_ok(c))
        call_fail(c, PK_ERR_TYPE, "'%s' must be a number (got %s)", name, value_kind(value));
    return 0;
}

bool call_flag(op_call *c, pk_value value, const char *name)
{
    bool flag = false;
    return ATTEMPT(c, arguments_flag(value, name, &flag)) && flag;
}

int call_choice(op_call *c, pk_value value, const char *name, const char *choices)
{
    if (value.tag == PK_NIL || !call_ok(c))
        return 0;
    size_t length;
    const char *given = pk_string_text(value, &length), *at = choices;
    for (int number = 0; given; number++, at++) {
        if (strcspn(at, "|") == length && memcmp(at, given, length) == 0)
            return number;
        if (!*(at += strcspn(at, "|")))
            break;
    }
    call_fail(c, given ? PK_ERR_VALUE : PK_ERR_TYPE, "'%s' must be one of %s (got %s)", name,
              choices, given ? given : value_kind(value));
    return 0;
}

pk_type call_type(op_call *c, pk_value value, pk_type otherwise)
{
    unsigned type = otherwise;
    return ATTEMPT(c, arguments_type(value, &type)) ? (pk_type)type : otherwise;
}

size_t call_axis(op_call *c, pk_value value, size_t rank)
{
    uint64_t axes = 0;
    pk_value axis = pk_int(call_integer(c, value, "an axis", INT64_MIN, INT64_MAX));
    return ATTEMPT(c, arguments_axes(axis, rank, &axes, NULL)) ? (size_t)__builtin_ctzll(axes) : 0;
}

void call_shape(op_call *c, pk_value value, extents *out)
{
    if (!ATTEMPT(c, arguments_sizes(value, "a size", 0, out)))
        out->rank = 0;
}

const pk_value *call_items(op_call *c, pk_value sequence, size_t *count)
{
    if (sequence.tag == PK_LIST && call_keep(c, pk_retain(sequence)).tag && call_ok(c))
        return value_list_items(sequence, count);
    int64_t length = 0;
    pk_value list = pk_nil(), *items = NULL;
    if (ATTEMPT(c, pk_length(sequence, &length)))
        (void)MAKE(c, list, value_new_list((size_t)length, &items, &list));
    for (int64_t i = 0; i < length && ATTEMPT(c, pk_get(sequence, i, &items[i])); i++)
        continue;
    *count = call_ok(c) ? (size_t)length : 0;
    return items;
}

pk_value *call_arrays(op_call *c, pk_value sequence, size_t *count)
{
    const pk_value *items = call_items(c, sequence, count);
    pk_value *arrays = call_room(c, *count);
    for (size_t i = 0; call_ok(c) && i < *count; i++)
        arrays[i] = array_value(call_array(c, items[i]));
    *count = call_ok(c) ? *count : 0;
    return arrays;
}

/* ---- Making values ---- */

pk_value *call_room(op_call *c, size_t count)
{
    static const object_class room_class = {.name = "room"};
    struct {
        pk_object base;
        pk_value items[];
    } *room = NULL;
    if (call_ok(c) && count >> 32 == 0)
        room = object_new(&room_class, sizeof *room + count * sizeof *room->items);
    if (ATTEMPT(c, room ? PK_OK : error_no_memory()))
        call_keep(c, value_of(PK_OBJECT, room));
    return call_ok(c) ? room->items : NULL;
}

pk_value call_new_array(op_call *c, pk_type type, const int64_t *shape, size_t rank)
{
    pk_value made = pk_nil();
    return MAKE(c, made, array_new_result(c->ops->arrays, type, shape, rank, PK_ORDER_C, &made));
}

pk_value call_view(op_call *c, const array *base, int64_t offset, const int64_t *shape,
                   const int64_t *strides, size_t rank)
{
    pk_value made = pk_nil();
    return MAKE(c, made, view_at(base, offset, shape, strides, rank, &made));
}

pk_value call_slice(op_call *c, pk_value value, size_t axis, int64_t start, int64_t count,
                    int64_t step)
{
    const array *a = call_array(c, value);
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    memcpy(shape, a->shape, a->rank * sizeof *shape);
    memcpy(strides, a->strides, a->rank * sizeof *strides);
    shape[axis] = count;
    strides[axis] = a->strides[axis] * (count > 1 ? step : 1);
    int64_t offset = count && a->element_count ? start * a->strides[axis] : 0;
    return call_view(c, a, offset, shape, strides, a->rank);
}

static pk_value convert(op_call *c, const array *a, pk_type type, pk_value into, result_order order)
{
    pk_value made = pk_nil();
    return MAKE(c, made, evaluate_cast(c->ops, array_value(a), type, into, order, &made));
}

pk_value call_packed(op_call *c, pk_value value, pk_type type)
{
    const array *a = call_array(c, value);
    if (call_ok(c) && a->type == type && view_is_packed_by_rows(a))
        return array_value(a);
    return convert(c, a, type, pk_nil(), RESULT_IN_C_ORDER);
}

pk_value call_cast(op_call *c, pk_value value, pk_type type)
{
    const array *a = call_array(c, value);
    if (call_ok(c) && a->type == type)
        return array_value(a);
    return convert(c, a, type, pk_nil(), RESULT_AS_INPUTS);
}

pk_value call_conjugate(op_call *c, pk_value value)
{
    return element_is_complex(call_array(c, value)->type) ? CALL(c, conj, value) : value;
}

pk_value call_reshape(op_call *c, pk_value value, const int64_t *shape, size_t rank)
{
    return CALL(c, reshape, value, call_integers(c, shape, rank));
}

void call_store(op_call *c, pk_value target, pk_value source)
{
    pk_value made = pk_nil();
    pk_type type = call_array(c, target)->type;
    (void)MAKE(c, made, evaluate_cast(c->ops, source, type, target, RESULT_AS_INPUTS, &made));
}

pk_value call_string(op_call *c, const char *string)
{
    pk_value made = pk_nil();
    return MAKE(c, made, value_string(string, &made));
}

pk_value call_type_name(op_call *c, pk_type type)
{
    return element_mark_type_name(call_string(c, pk_type_name(type)));
}

pk_value call_list(op_call *c, const pk_value *items, size_t count)
{
    pk_value made = pk_nil();
    return MAKE(c, made, pk_list(items, count, &made));
}

pk_value call_tuple(op_call *c, const char *fields, const pk_value *items, size_t count)
{
    pk_value list = call_list(c, items, count);
    if (call_ok(c))
        value_make_tuple(list, fields);
    return list;
}

pk_value call_integers(op_call *c, const int64_t *numbers, size_t count)
{
    pk_value items[ARRAY_MAX_RANK];
    for (size_t i = 0; i < count; i++)
        items[i] = pk_int(numbers[i]);
    return call_tuple(c, "", items, count);
}
