/* bits.c: packs booleans into bytes, and unpacks them. */
#include "core/element.h"
#include "ops/functions/shape.h"

/* The place of each of a byte's eight bits, in the order of the unpacked elements. */
static pk_value places(op_call *c, pk_value bitorder)
{
    pk_value rising = CALL(c, arange, pk_int(8), NAMED(dtype, call_type_name(c, PK_TYPE_UINT8)));
    return call_choice(c, bitorder, "bitorder", "big|little") ? rising : CALL(c, flip, rising);
}

/* Cuts the last axis to `length`, or extends it with zeros. */
static pk_value resize_last(op_call *c, pk_value x, int64_t length)
{
    const array *a = call_array(c, x);
    if (!call_ok(c))
        return x;
    size_t last = a->rank - 1;
    if (length <= a->shape[last])
        return call_slice(c, x, last, 0, length, 1);
    extents shape;
    extents_of(a, &shape);
    shape.sizes[last] = length;
    pk_value longer = call_new_array(c, a->type, shape.sizes, shape.rank);
    call_store(c, call_slice(c, longer, last, 0, a->shape[last], 1), x);
    return longer;
}

/* Moves the axis, or that of the flat array, to the end. Gives its length. */
static int64_t move_last(op_call *c, pk_value *x, pk_value *axis)
{
    *x = shape_raise(c, *x, 1);
    size_t along = shape_axis_or_flatten(c, x, *axis);
    int64_t length = call_ok(c) ? value_array(*x)->shape[along] : 0;
    *axis = pk_int((int64_t)along);
    *x = CALL(c, moveaxis, *x, *axis, pk_int(-1));
    return length;
}

static pk_value move_back(op_call *c, pk_value x, pk_value axis)
{
    return call_packed(c, CALL(c, moveaxis, x, pk_int(-1), axis), PK_TYPE_UINT8);
}

static pk_value packbits(op_call *c, const pk_value *args)
{
    pk_value x = args[0], axis = args[1];
    if (!element_is_integer_or_bool(value_array(x)->type))
        return call_fail(c, PK_ERR_TYPE, "the bits must be booleans or integers, not %s",
                         pk_type_name(value_array(x)->type));
    int64_t bytes = (move_last(c, &x, &axis) + 7) / 8;
    x = resize_last(c, call_cast(c, x, PK_TYPE_BOOL), 8 * bytes);
    extents shape;
    extents_of(call_array(c, CALL(c, expand_dims, x, pk_int(-1))), &shape);
    if (!call_ok(c))
        return pk_nil();
    shape.sizes[shape.rank - 2] = bytes;
    shape.sizes[shape.rank - 1] = 8;
    x = CALL(c, left_shift, call_reshape(c, x, shape.sizes, shape.rank), places(c, args[2]));
    return move_back(c, CALL(c, sum, x, pk_int(-1)), axis);
}

static pk_value unpackbits(op_call *c, const pk_value *args)
{
    pk_value x = args[0], axis = args[1];
    if (value_array(x)->type != PK_TYPE_UINT8)
        return call_fail(c, PK_ERR_TYPE, "the bytes must be uint8, not %s",
                         pk_type_name(value_array(x)->type));
    int64_t bytes = move_last(c, &x, &axis);
    extents shape;
    extents_of(call_array(c, x), &shape);
    x = FORMULA(c, "right_shift(x, place) & 1", CALL(c, expand_dims, x, pk_int(-1)),
                places(c, args[3]));
    if (!call_ok(c))
        return pk_nil();
    int64_t bits = shape.sizes[shape.rank - 1] = 8 * bytes;
    int64_t count =
        args[2].tag == PK_NIL ? bits : call_integer(c, args[2], "'count'", -bits, INT64_MAX);
    x = call_reshape(c, x, shape.sizes, shape.rank);
    return move_back(c, resize_last(c, x, count < 0 ? bits + count : count), axis);
}

const function_row bit_functions[] = {
    {"packbits", "@a, axis=nil, bitorder='big'", "packs eight booleans into each byte", packbits},
    {"unpackbits", "@a, axis=nil, count=nil, bitorder='big'", "gives the eight bits of each byte",
     unpackbits},
    {NULL},
};
