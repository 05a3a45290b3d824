/* arguments.c: keywords, operands, types, shapes and axes. */
#include "ops/arguments.h"

#include "array/layout.h"
#include "core/element.h"

#include <inttypes.h>
#include <string.h>

/* ---- Keywords ---- */

static pk_status refuse_keyword(const char *keyword, const char *const *names)
{
    text known = {0};
    for (size_t i = 0; names[i]; i++)
        text_format(&known, "%s%s", i ? ", " : "", names[i]);
    error_format("there is no argument '%s'; the arguments are %s", keyword, text_string(&known));
    text_free(&known);
    return PK_ERR_TYPE;
}

static pk_status bind_keyword(pk_value record, const char *keyword, const char *const *names,
                              size_t positional, pk_value *slots)
{
    size_t at = 0;
    while (names[at] && !name_equals(names[at], keyword))
        at++;
    if (!names[at])
        return refuse_keyword(keyword, names);
    if (at < positional)
        return error_set(PK_ERR_TYPE, "'%s' is given twice", keyword);
    slots[at] = *value_field(record, keyword);
    return PK_OK;
}

pk_status arguments_bind(const pk_value *args, size_t count, const char *const *names,
                         size_t required, pk_value *slots)
{
    size_t positional = count - (count && args[count - 1].tag == PK_RECORD), total = 0;
    for (; names[total]; total++)
        slots[total] = total < positional ? args[total] : pk_nil();
    if (positional > total)
        return error_set(PK_ERR_TYPE, "%zu arguments are too many; the limit is %zu", positional,
                         total);
    const char *keyword;
    for (size_t i = 0; positional < count && (keyword = value_field_name(args[positional], i)); i++)
        TRY(bind_keyword(args[positional], keyword, names, positional, slots));
    for (size_t i = positional; i < required; i++) {
        if (slots[i].tag == PK_NIL)
            return error_set(PK_ERR_TYPE, "the argument '%s' is missing", names[i]);
    }
    return PK_OK;
}

/* ---- Operands ---- */

static bool is_sequence(pk_value value)
{
    return pk_traits(value) & PK_SEQUENCE;
}

static pk_status refuse_rank(void)
{
    return error_set(PK_ERR_VALUE, "an array has at most %d dimensions", ARRAY_MAX_RANK);
}

/* A row that is an array or a buffer has a type of its own, so no element is read. */
static pk_status measure_dense(pk_value row, size_t depth, extents *shape, unsigned *type)
{
    layout dense;
    TRY(layout_of_dense(row, &dense));
    if (depth + dense.rank > ARRAY_MAX_RANK)
        return refuse_rank();
    for (; shape->rank >= depth && shape->rank < depth + dense.rank; shape->rank++)
        shape->sizes[shape->rank] = dense.shape[shape->rank - depth];
    *type = *type == NO_TYPE ? dense.type : element_promote(*type, dense.type);
    return PK_OK;
}

/* Finds the type of nested sequences, and their shape from the first item at each depth.
 * The rank bounds the depth. NOLINTNEXTLINE(misc-no-recursion) */
static pk_status measure_nested(pk_value value, size_t depth, extents *shape, unsigned *type)
{
    if (value_is_scalar(value)) {
        *type =
            *type == NO_TYPE ? type_of_input(value) : element_promote(*type, type_of_input(value));
        return PK_OK;
    }
    if (value.tag == PK_ARRAY || value_has_memory(value))
        return measure_dense(value, depth, shape, type);
    if (!is_sequence(value))
        return error_set(PK_ERR_TYPE, "an operand must be an array or a number (got %s)",
                         value_kind(value));
    if (depth == ARRAY_MAX_RANK)
        return refuse_rank();
    int64_t length;
    TRY(pk_length(value, &length));
    if (depth == shape->rank && *type == NO_TYPE)
        shape->sizes[shape->rank++] = length;
    if (depth >= shape->rank || length != shape->sizes[depth])
        return PK_OK; /* It is ragged, which the copy will report. */
    for (int64_t i = 0; i < length; i++) {
        pk_value item;
        TRY(pk_get(value, i, &item));
        pk_status status = measure_nested(item, depth + 1, shape, type);
        pk_release(item);
        TRY(status);
    }
    return PK_OK;
}

static pk_status copy_in(array_context *arrays, pk_value source, pk_type type, const int64_t *shape,
                         size_t rank, pk_order order, pk_value *out)
{
    TRY(array_new(arrays, type, shape, rank, order, out));
    return value_keep_if(pk_assign(*out, source), out);
}

pk_status arguments_operand(array_context *arrays, pk_value value, pk_value *out)
{
    *out = pk_nil();
    if (value.tag == PK_HOST ||
        (value_is_rank_0(value) && !array_belongs_to(value_array(value), arrays)))
        TRY(element_number(value, out));
    else
        *out = pk_retain(value);
    if (out->tag == PK_ARRAY || value_is_scalar(*out))
        return PK_OK;
    pk_release(*out);
    *out = pk_nil();
    if (value_has_memory(value)) {
        pk_memory memory = {.size = sizeof memory};
        TRY(value_memory(value, &memory));
        if (memory.flags & PK_MEMORY_RECORD)
            return error_set(PK_ERR_TYPE, "an operand must be an array or a number, not a struct");
        return copy_in(arrays, value, memory.type, memory.shape, memory.rank,
                       memory.flags & PK_MEMORY_BY_COLUMNS ? PK_ORDER_F : PK_ORDER_C, out);
    }
    extents shape = {.rank = 0};
    unsigned type = NO_TYPE;
    TRY(layout_check_sequence(value));
    TRY(measure_nested(value, 0, &shape, &type));
    return copy_in(arrays, value, type == NO_TYPE ? PK_TYPE_FLOAT64 : type, shape.sizes, shape.rank,
                   PK_ORDER_C, out);
}

pk_status arguments_array(array_context *arrays, pk_value value, pk_value *out)
{
    TRY(arguments_operand(arrays, value, out));
    if (out->tag == PK_ARRAY)
        return PK_OK;
    pk_release(*out);
    *out = pk_nil();
    return error_set(PK_ERR_TYPE, "this needs an array, not one number");
}

/* ---- Options ---- */

/* A host's own type object, such as NumPy's, is accepted if its name is exactly that of an
 * element type. Aliases are not, since Python's `float` is not float32. */
static bool host_type(pk_value value, const char *member, unsigned *out)
{
    pk_value name;
    pk_type type = PK_TYPE_BOOL;
    if (value.tag != PK_HOST || pk_member(value, member, &name) != PK_OK)
        return false;
    const char *string = pk_string_text(name, NULL);
    bool is_known = string && element_type_named(string, strlen(string), &type) &&
                    strcmp(string, pk_type_name(type)) == 0;
    pk_release(name);
    if (is_known)
        *out = type;
    return is_known;
}

pk_status arguments_type(pk_value value, unsigned *out)
{
    if (value.tag == PK_NIL || host_type(value, "name", out) || host_type(value, "__name__", out))
        return PK_OK;
    const char *name = pk_string_text(value, NULL);
    if (!name)
        return error_set(PK_ERR_TYPE, "an element type is a name such as \"float32\" (got %s)",
                         value_kind(value));
    pk_type type;
    TRY(element_type_parse(name, &type));
    *out = type;
    return PK_OK;
}

pk_status arguments_flag(pk_value value, const char *name, bool *out)
{
    TRY(element_unwrap(&value));
    if (value.tag == PK_BOOL || value.tag == PK_INT)
        *out = value.as.i != 0;
    else if (value.tag != PK_NIL)
        return error_set(PK_ERR_TYPE, "'%s' must be true or false (got %s)", name,
                         value_kind(value));
    return PK_OK;
}

pk_status arguments_sizes(pk_value value, const char *what, int64_t min, extents *out)
{
    out->rank = 1;
    if (!is_sequence(value))
        return element_integer(value, what, min, INT64_MAX, out->sizes);
    int64_t length;
    TRY(pk_length(value, &length));
    if (length > ARRAY_MAX_RANK)
        return refuse_rank();
    out->rank = (size_t)length;
    for (int64_t i = 0; i < length; i++) {
        pk_value item;
        TRY(pk_get(value, i, &item));
        pk_status status = element_integer(item, what, min, INT64_MAX, &out->sizes[i]);
        pk_release(item);
        TRY(status);
    }
    return PK_OK;
}

pk_status arguments_axes(pk_value value, size_t rank, uint64_t *out, extents *listed)
{
    *out = value.tag == PK_NIL && rank ? UINT64_MAX >> (ARRAY_MAX_RANK - rank) : 0;
    if (value.tag == PK_NIL)
        return PK_OK;
    extents own, *axes = listed ? listed : &own;
    TRY(arguments_sizes(value, "an axis", INT64_MIN, axes));
    for (int64_t *axis = axes->sizes; axis < axes->sizes + axes->rank; axis++) {
        if (*axis < -(int64_t)rank || *axis >= (int64_t)rank)
            return error_set(PK_ERR_VALUE, "there is no axis %" PRId64 " among %zu", *axis, rank);
        *axis += *axis < 0 ? (int64_t)rank : 0;
        if (*out >> *axis & 1)
            return error_set(PK_ERR_VALUE, "axis %" PRId64 " is named twice", *axis);
        *out |= UINT64_C(1) << *axis;
    }
    return PK_OK;
}
