/* device_array.c: implements DeviceArray and DeviceArray.map. If called with only a type, each
 * returns a function that takes the remaining arguments. */
#include "lang/builtins/device_array.h"

#include "core/element.h"
#include "ops/arguments.h"

pk_status device_array_add_size(device_array_shape *shape, pk_value size)
{
    if (shape->rank == ARRAY_MAX_RANK)
        return error_set(PK_ERR_VALUE, "an array has at most %d dimensions", ARRAY_MAX_RANK);
    TRY(element_integer(size, "an array's size", 0, INT64_MAX, &shape->sizes[shape->rank]));
    shape->rank++;
    return PK_OK;
}

static pk_status read_type(pk_value name, pk_type *out)
{
    unsigned type = PK_TYPE_BOOL;
    if (name.tag == PK_NIL)
        return error_set(PK_ERR_TYPE, "the element type is missing");
    TRY(arguments_type(name, &type));
    *out = (pk_type)type;
    return PK_OK;
}

/* One size, or a sequence of them. */
static pk_status add_sizes(device_array_shape *shape, pk_value sizes)
{
    extents given;
    TRY(arguments_sizes(sizes, "an array's size", 0, &given));
    for (size_t i = 0; i < given.rank; i++)
        TRY(device_array_add_size(shape, pk_int(given.sizes[i])));
    return PK_OK;
}

/* The order is given either as a string among the sizes, or as the keyword `order`. */
static pk_status read_order(pk_value argument, pk_order *out)
{
    if (argument.tag == PK_RECORD) {
        const pk_value *order = value_field(argument, "order");
        if (!order || value_field_name(argument, 1))
            return error_set(PK_ERR_TYPE, "the only keyword of DeviceArray is 'order'");
        argument = *order;
    }
    return array_read_order(argument, out);
}

pk_status device_array_new(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    static const builtin_def constructor = {"DeviceArray(type)", 1, SIZE_MAX,
                                            "makes an array of zeros from sizes and an order",
                                            device_array_new};
    pk_type type;
    TRY(read_type(args[0], &type));
    if (count == 1)
        return builtin_curry(l, &constructor, args[0], out);

    device_array_shape shape = {.rank = 0};
    pk_order order = PK_ORDER_C;
    bool has_order = false;
    for (size_t i = 1; i < count; i++) {
        if (args[i].tag != PK_STRING && args[i].tag != PK_RECORD) {
            TRY(add_sizes(&shape, args[i]));
            continue;
        }
        TRY(read_order(args[i], &order));
        if (has_order)
            return error_set(PK_ERR_TYPE, "DeviceArray takes one order, and was given two");
        has_order = true;
    }
    if (shape.rank == 0)
        return error_set(PK_ERR_TYPE, "DeviceArray needs at least one size");
    return array_new(l->arrays, type, shape.sizes, shape.rank, order, out);
}

static pk_status vector_length(pk_value sequence, int64_t *out)
{
    pk_memory layout = {.size = sizeof layout};
    if (value_array(sequence))
        TRY(pk_array_layout(sequence, &layout));
    else if (value_has_memory(sequence))
        TRY(value_memory(sequence, &layout));
    else
        return pk_length(sequence, out);
    if (layout.rank != 1)
        return error_set(PK_ERR_VALUE, "DeviceArray.map takes one dimension, not %zu", layout.rank);
    *out = layout.shape[0];
    return PK_OK;
}

static pk_status device_array_map(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    static const builtin_def converter = {"DeviceArray.map(type)", 1, 1,
                                          "copies a sequence into a new array", device_array_map};
    pk_type type;
    TRY(read_type(args[0], &type));
    if (count == 1)
        return builtin_curry(l, &converter, args[0], out);

    int64_t length;
    TRY(vector_length(args[1], &length));
    const array *source = value_array(args[1]);
    if (source && source->type == type) {
        *out = pk_retain(args[1]);
        return PK_OK;
    }
    TRY(array_new(l->arrays, type, &length, 1, PK_ORDER_C, out));
    return value_keep_if(array_copy_from(value_array(*out), args[1]), out);
}

const builtin_def device_array_members[] = {
    {"map", 1, 2, "copies a sequence into a new array of the given type", device_array_map},
    {NULL},
};
