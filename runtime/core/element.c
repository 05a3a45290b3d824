/* element.c: loads and stores elements, converting by value. Like CUDA, it assumes that the host is
 * little-endian. */
#include "core/element.h"

#include "core/float8.h"
#include "core/half.h"
#include "core/value.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an integer's low bytes come first");

#define LOAD(type, address) (*(type *)memcpy(&(type){0}, address, sizeof(type)))
#define STORE(type, address, value) memcpy(address, &(type){(type)(value)}, sizeof(type))

static pk_value load_complex(pk_type type, const void *from)
{
    double parts[2];
    pk_value number;
    element_load_parts(type, from, parts);
    return pk_complex(parts[0], parts[1], &number) == PK_OK ? number : pk_nil();
}

static pk_value load_real(pk_type type, const void *from)
{
    switch (type) {
    case PK_TYPE_BOOL:
        return pk_bool(LOAD(uint8_t, from) != 0);
    case PK_TYPE_INT8:
        return pk_int(LOAD(int8_t, from));
    case PK_TYPE_UINT8:
        return pk_int(LOAD(uint8_t, from));
    case PK_TYPE_INT16:
        return pk_int(LOAD(int16_t, from));
    case PK_TYPE_UINT16:
        return pk_int(LOAD(uint16_t, from));
    case PK_TYPE_INT32:
        return pk_int(LOAD(int32_t, from));
    case PK_TYPE_UINT32:
        return pk_int(LOAD(uint32_t, from));
    case PK_TYPE_INT64:
        return pk_int(LOAD(int64_t, from));
    case PK_TYPE_UINT64:
        return pk_uint(LOAD(uint64_t, from));
    case PK_TYPE_FLOAT16:
        return pk_float(half_to_double(LOAD(uint16_t, from), FLOAT16_FRACTION_BITS));
    case PK_TYPE_BFLOAT16:
        return pk_float(half_to_double(LOAD(uint16_t, from), BFLOAT16_FRACTION_BITS));
    case PK_TYPE_FLOAT8_E4M3FN:
    case PK_TYPE_FLOAT8_E5M2:
        return pk_float(float8_to_double(LOAD(uint8_t, from), element_types[type].digits - 1));
    case PK_TYPE_FLOAT32:
    case PK_TYPE_COMPLEX64:
        return pk_float(LOAD(float, from));
    case PK_TYPE_FLOAT64:
    case PK_TYPE_COMPLEX128:
        return pk_float(LOAD(double, from));
    }
    return pk_nil();
}

pk_value element_load(pk_type type, const void *from)
{
    return element_real_type(type) == type ? load_real(type, from) : load_complex(type, from);
}

void element_load_parts(pk_type type, const void *from, double parts[2])
{
    const char *second = (const char *)from + element_types[type].size / 2;
    parts[0] = value_to_double(load_real(type, from));
    parts[1] = element_is_complex(type) ? load_real(type, second).as.f : 0;
}

void element_swap_bytes(pk_type type, void *element)
{
    size_t width = element_types[element_real_type(type)].size;
    unsigned char *part = element, *end = part + element_types[type].size;
    for (; part < end; part += width) {
        for (size_t low = 0, high = width - 1; low < high; low++, high--) {
            unsigned char byte = part[low];
            part[low] = part[high];
            part[high] = byte;
        }
    }
}

/* A typed number's `reserved` field holds this constant plus its type. The constant keeps a field
 * that a host left unset from passing for a type. */
enum { TYPED_NUMBER = 0x54595000 };

pk_value pk_typed_number(pk_type type, const void *element)
{
    pk_value number = element_load(type, element);
    if (number.tag != PK_NIL)
        number.reserved = TYPED_NUMBER + (uint32_t)type;
    return number;
}

/* The `reserved` field of a string that stands for a type. */
enum { TYPE_NAME = 0x4e414d45 };

pk_value element_mark_type_name(pk_value string)
{
    string.reserved = TYPE_NAME;
    return string;
}

bool pk_is_type_name(pk_value value)
{
    return value.tag == PK_STRING && value.reserved == TYPE_NAME;
}

bool element_type_of(pk_value number, pk_type *out)
{
    uint32_t type = number.reserved - TYPED_NUMBER;
    if (type < ELEMENT_TYPE_COUNT)
        *out = (pk_type)type;
    return type < ELEMENT_TYPE_COUNT;
}

pk_value element_load_from(const pk_memory *memory, int64_t byte_offset)
{
    unsigned char bytes[ELEMENT_MAX_SIZE] = {0};
    memcpy(bytes, (const char *)memory->data + byte_offset, pk_type_size(memory->type));
    if (memory->flags & PK_MEMORY_SWAPPED && pk_type_size(memory->type))
        element_swap_bytes(memory->type, bytes);
    return pk_typed_number(memory->type, bytes);
}

pk_status element_number(pk_value value, pk_value *out)
{
    *out = pk_nil();
    if (value_is_rank_0(value))
        return value.as.object->class->number(value.as.object, out);
    pk_memory memory = {.data = NULL};
    if (value.tag == PK_HOST && value_has_memory(value))
        TRY(value_memory(value, &memory));
    bool is_one = memory.rank == 0 && memory.data && !(memory.flags & PK_MEMORY_RECORD);
    *out = is_one ? element_load_from(&memory, 0) : pk_retain(value);
    return PK_OK;
}

pk_status element_unwrap(pk_value *value)
{
    if (!value_is_handle(*value))
        return PK_OK;
    pk_value number;
    TRY(element_number(*value, &number));
    if (value_is_handle(number))
        pk_release(number);
    else
        *value = number;
    return PK_OK;
}

/* Here and below, `type_name` is NULL for a size, an index or the like. */
static pk_status refuse(pk_value number, const char *why, const char *type_name)
{
    text shown = {0};
    value_describe(number, &shown);
    text_format(&shown, " %s", why);
    if (type_name)
        text_format(&shown, ", as %s needs", type_name);
    error_format("%s", text_string(&shown));
    text_free(&shown);
    return PK_ERR_VALUE;
}

static pk_status refuse_kind(pk_value value, const char *needed, const char *type_name)
{
    return error_set(PK_ERR_TYPE, "%s needs %s, not a value of type %s",
                     type_name ? type_name : "it", needed, value_kind(value));
}

/* Gives the number's two's-complement bits. */
static pk_status to_integer(pk_value value, int64_t min, uint64_t max, const char *type_name,
                            uint64_t *out)
{
    pk_value whole = value;
    if (value.tag == PK_FLOAT) {
        if (!isfinite(value.as.f) || value.as.f != trunc(value.as.f))
            return refuse(value, "is not a whole number", type_name);
        if (fabs(value.as.f) >= 0x1p53)
            return refuse(value, "is too large a float to be an exact integer", type_name);
        whole = pk_int((int64_t)value.as.f);
    } else if (value.tag != PK_BOOL && !value_is_number(value)) {
        return refuse_kind(value, "a number", type_name);
    }
    bool negative = whole.tag != PK_UINT && whole.as.i < 0;
    if (negative ? whole.as.i < min : whole.as.u > max || (min > 0 && whole.as.u < (uint64_t)min)) {
        text range = {0};
        text_format(&range, "is not in the range %" PRId64 " to %" PRIu64, min, max);
        pk_status status = refuse(value, text_string(&range), type_name);
        text_free(&range);
        return status;
    }
    *out = whole.as.u;
    return PK_OK;
}

static pk_status to_double(pk_value value, const char *type_name, double *out)
{
    if (value.tag == PK_FLOAT) {
        *out = value.as.f;
        return PK_OK;
    }
    if (value.tag != PK_BOOL && !value_is_number(value))
        return refuse_kind(value, "a number", type_name);
    bool negative = value.tag != PK_UINT && value.as.i < 0;
    uint64_t magnitude = negative ? -value.as.u : value.as.u;
    if (magnitude && magnitude >> __builtin_ctzll(magnitude) >> 53)
        return refuse(value, "is not exact as a double", type_name);
    *out = negative ? -(double)magnitude : (double)magnitude;
    return PK_OK;
}

bool element_always_converts(pk_type to, pk_type from)
{
    const element_type_info *source = &element_types[from], *target = &element_types[to];
    if (element_is_integer(to) && element_is_integer(from))
        return target->min <= source->min && source->max <= target->max;
    bool rounds = element_is_inexact(to) && source->kind <= target->kind;
    return to == from || from == PK_TYPE_BOOL || (rounds && source->digits <= DBL_MANT_DIG);
}

static pk_status store_integer(pk_type type, pk_value value, void *to)
{
    const element_type_info *row = &element_types[type];
    uint64_t bits = 0;
    TRY(to_integer(value, row->min, row->max, row->names[0], &bits));
    if (row->size == 4)
        STORE(uint32_t, to, bits);
    else
        memcpy(to, &bits, row->size);
    return PK_OK;
}

static void store_parts(pk_type type, const double parts[2], void *to)
{
    if (type == PK_TYPE_COMPLEX64)
        memcpy(to, (float[]){(float)parts[0], (float)parts[1]}, 2 * sizeof(float));
    else
        memcpy(to, parts, 2 * sizeof(double));
}

static pk_status store_from_double(pk_type type, pk_value value, void *to)
{
    double number = 0;
    TRY(to_double(value, element_types[type].names[0], &number));
    if (type == PK_TYPE_FLOAT32)
        STORE(float, to, number);
    else if (type == PK_TYPE_FLOAT64)
        STORE(double, to, number);
    else if (type == PK_TYPE_FLOAT16 || type == PK_TYPE_BFLOAT16)
        STORE(uint16_t, to,
              half_from_double(number, element_types[type].digits - 1, HALF_TO_NEAREST_EVEN));
    else if (type == PK_TYPE_FLOAT8_E4M3FN || type == PK_TYPE_FLOAT8_E5M2)
        STORE(uint8_t, to, float8_from_double(number, element_types[type].digits - 1));
    else if (element_is_complex(type))
        store_parts(type, (double[]){number, 0}, to);
    else
        return error_set(PK_ERR_UNSUPPORTED, "no number converts to %s", pk_type_name(type));
    return PK_OK;
}

/* This is separate so that element_store() can keep `value` in registers.
 * It recurses only once, since a number is not a handle. NOLINTNEXTLINE(misc-no-recursion) */
static pk_status store_handle(pk_type type, pk_value value, void *to)
{
    pk_value number;
    TRY(element_number(value, &number));
    if (!value_is_handle(number))
        return element_store(type, number, to);
    const double *parts = pk_complex_parts(number);
    pk_status status = PK_OK;
    if (parts && element_is_complex(type))
        store_parts(type, parts, to);
    else
        status = refuse_kind(number,
                             type == PK_TYPE_BOOL ? "true or false"
                             : parts              ? "a real number"
                                                  : "a number",
                             pk_type_name(type));
    pk_release(number);
    return status;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
pk_status element_store(pk_type type, pk_value value, void *to)
{
    if (type == PK_TYPE_FLOAT32 && value.tag == PK_FLOAT) { /* the commonest case */
        STORE(float, to, value.as.f);
        return PK_OK;
    }
    if (value_is_handle(value))
        return store_handle(type, value, to);
    if (element_is_integer(type))
        return store_integer(type, value, to);
    if (type != PK_TYPE_BOOL)
        return store_from_double(type, value, to);
    if (value.tag != PK_BOOL && !value_is_number(value))
        return refuse_kind(value, "true or false", "bool");
    uint64_t bit = value.as.i != 0;
    if (value.tag != PK_BOOL)
        TRY(to_integer(value, 0, 1, "bool", &bit));
    STORE(uint8_t, to, bit);
    return PK_OK;
}

pk_status element_convert(pk_type to_type, void *to, pk_type from_type, const void *from)
{
    if (!element_is_complex(from_type))
        return element_store(to_type, load_real(from_type, from), to);
    if (!element_is_complex(to_type))
        return error_set(PK_ERR_TYPE, "%s cannot hold complex numbers; take their real part first",
                         pk_type_name(to_type));
    double parts[2];
    element_load_parts(from_type, from, parts);
    store_parts(to_type, parts, to);
    return PK_OK;
}

pk_status element_integer(pk_value value, const char *what, int64_t min, int64_t max, int64_t *out)
{
    if (value.tag == PK_INT && value.as.i >= min && value.as.i <= max) {
        *out = value.as.i;
        return PK_OK;
    }
    uint64_t bits = 0;
    if (value_is_handle(value))
        TRY(element_unwrap(&value));
    pk_status status = value.tag == PK_BOOL ? refuse_kind(value, "a number", NULL)
                                            : to_integer(value, min, (uint64_t)max, NULL, &bits);
    if (status != PK_OK)
        return error_prefix(status, "%s: ", what);
    *out = (int64_t)bits;
    return PK_OK;
}
