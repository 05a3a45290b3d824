/* element.c: element types, and conversion by value. Little-endian hosts only, as CUDA's are. */
#include "core/element.h"

#include "core/value.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an integer's low bytes come first");

enum { MOST_NAMES = 4, LONGEST_NAME = 8 };

static const struct {
    char names[MOST_NAMES][LONGEST_NAME + 1]; /* its own, then the aliases */
    size_t size;
    int64_t min;
    uint64_t max; /* 0: not an integer */
} types[] = {
    [PK_TYPE_BOOL] = {{"bool", "boolean"}, 1},
    [PK_TYPE_INT8] = {{"int8", "char", "sint8", "char8"}, 1, INT8_MIN, INT8_MAX},
    [PK_TYPE_UINT8] = {{"uint8"}, 1, 0, UINT8_MAX},
    [PK_TYPE_INT16] = {{"int16", "short", "sint16"}, 2, INT16_MIN, INT16_MAX},
    [PK_TYPE_UINT16] = {{"uint16", "char16"}, 2, 0, UINT16_MAX},
    [PK_TYPE_INT32] = {{"int32", "int", "sint32", "wchar"}, 4, INT32_MIN, INT32_MAX},
    [PK_TYPE_UINT32] = {{"uint32", "char32"}, 4, 0, UINT32_MAX},
    [PK_TYPE_INT64] = {{"int64", "long", "sint64", "sll64"}, 8, INT64_MIN, INT64_MAX},
    [PK_TYPE_UINT64] = {{"uint64", "ull64"}, 8, 0, UINT64_MAX},
    [PK_TYPE_FLOAT16] = {{"float16", "half"}, 2},
    [PK_TYPE_BFLOAT16] = {{"bfloat16"}, 2},
    [PK_TYPE_FLOAT32] = {{"float32", "float"}, 4},
    [PK_TYPE_FLOAT64] = {{"float64", "double"}, 8},
};

enum { HALF_FRACTION_BITS = 10, BFLOAT_FRACTION_BITS = 7 };

const char *pk_type_name(pk_type type)
{
    return (size_t)type < COUNT_OF(types) ? types[type].names[0] : NULL;
}

size_t pk_type_size(pk_type type)
{
    return (size_t)type < COUNT_OF(types) ? types[type].size : 0;
}

bool element_is_integer(pk_type type)
{
    return types[type].max != 0;
}

bool element_type_named(const char *name, size_t length, pk_type *out)
{
    char padded[LONGEST_NAME] = {0}; /* so that a comparison is of one word */
    if (!length || length > LONGEST_NAME || !name[length - 1])
        return false;
    memcpy(padded, name, length);
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        for (size_t n = 0; n < MOST_NAMES; n++) {
            if (memcmp(types[i].names[n], padded, sizeof padded) == 0) {
                *out = (pk_type)i;
                return true;
            }
        }
    }
    return false;
}

pk_status element_type_parse(const char *name, pk_type *out)
{
    if (element_type_named(name, strlen(name), out))
        return PK_OK;
    text names = {0};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        text_format(&names, "%s%s", i ? ", " : "", types[i].names[0]);
        for (size_t n = 1; n < MOST_NAMES && *types[i].names[n]; n++)
            text_format(&names, "%s%s", n == 1 ? " (" : " ", types[i].names[n]);
        text_add(&names, *types[i].names[1] ? ")" : "");
    }
    error_format("'%s' is no element type; the types are %s", name, text_string(&names));
    text_free(&names);
    return PK_ERR_VALUE;
}

/* ---- 16-bit floats: a sign, then 15 bits split between exponent and fraction ---- */

/* Rounds once, to nearest even. Going through float would round twice. */
static uint16_t narrow(double number, int fraction_bits)
{
    unsigned sign = signbit(number) ? 0x8000 : 0;
    unsigned infinity = 0x7fffU >> fraction_bits << fraction_bits;
    int min_exponent = 2 - (1 << (14 - fraction_bits));
    if (isnan(number))
        return (uint16_t)(sign | infinity | 1U << (fraction_bits - 1));
    if (isinf(number))
        return (uint16_t)(sign | infinity);
    int exponent = number == 0 ? min_exponent : ilogb(number);
    if (exponent < min_exponent)
        exponent = min_exponent;
    /* The leading 1 lands in the exponent field, and so does a carry from rounding. */
    unsigned bits = (unsigned)nearbyint(ldexp(fabs(number), fraction_bits - exponent)) +
                    ((unsigned)(exponent - min_exponent) << fraction_bits);
    return (uint16_t)(sign | (bits < infinity ? bits : infinity));
}

static double widen(uint16_t bits, int fraction_bits)
{
    int field = (bits & 0x7fff) >> fraction_bits;
    int fraction = bits & ((1 << fraction_bits) - 1);
    int min_exponent = 2 - (1 << (14 - fraction_bits));
    double magnitude;
    if (field == 0x7fff >> fraction_bits)
        magnitude = fraction ? NAN : INFINITY;
    else if (field == 0)
        magnitude = ldexp(fraction, min_exponent - fraction_bits);
    else
        magnitude = ldexp(fraction | 1 << fraction_bits, min_exponent + field - 1 - fraction_bits);
    return bits & 0x8000 ? -magnitude : magnitude;
}

/* ---- Loads and stores ---- */

#define LOAD(type, address) (*(type *)memcpy(&(type){0}, address, sizeof(type)))
#define STORE(type, address, value) memcpy(address, &(type){(type)(value)}, sizeof(type))

pk_value element_load(pk_type type, const void *from)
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
        return pk_float(widen(LOAD(uint16_t, from), HALF_FRACTION_BITS));
    case PK_TYPE_BFLOAT16:
        return pk_float(widen(LOAD(uint16_t, from), BFLOAT_FRACTION_BITS));
    case PK_TYPE_FLOAT32:
        return pk_float(LOAD(float, from));
    case PK_TYPE_FLOAT64:
        return pk_float(LOAD(double, from));
    }
    return pk_nil();
}

/* A number's type is kept in its `reserved` field, above a pattern that no host sets by chance. */
enum { TYPED_NUMBER = 0x54595000 };

pk_value pk_typed_number(pk_type type, const void *element)
{
    pk_value number = element_load(type, element);
    if (number.tag != PK_NIL)
        number.reserved = TYPED_NUMBER + (uint32_t)type;
    return number;
}

bool element_type_of(pk_value number, pk_type *out)
{
    uint32_t type = number.reserved - TYPED_NUMBER;
    if (type < COUNT_OF(types))
        *out = (pk_type)type;
    return type < COUNT_OF(types);
}

pk_value element_load_from(const pk_memory *memory, int64_t byte_offset)
{
    size_t size = pk_type_size(memory->type);
    const unsigned char *from = (const unsigned char *)memory->data + byte_offset;
    unsigned char bytes[ELEMENT_MAX_SIZE] = {0};
    for (size_t i = 0; i < size; i++)
        bytes[i] = from[memory->flags & PK_MEMORY_SWAPPED ? size - 1 - i : i];
    return pk_typed_number(memory->type, bytes);
}

pk_status element_unwrap(pk_value *value)
{
    if (value_is_rank_0(*value))
        return value->as.object->class->number(value->as.object, value);
    if (value->tag != PK_HOST || !value_has_memory(*value))
        return PK_OK;
    pk_memory memory;
    TRY(value_memory(*value, &memory));
    if (memory.rank == 0 && memory.data && !(memory.flags & PK_MEMORY_RECORD))
        *value = element_load_from(&memory, 0);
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

static pk_status store_integer(pk_type type, pk_value value, void *to)
{
    uint64_t bits = 0;
    TRY(to_integer(value, types[type].min, types[type].max, types[type].names[0], &bits));
    if (types[type].size == 4)
        STORE(uint32_t, to, bits);
    else
        memcpy(to, &bits, types[type].size);
    return PK_OK;
}

/* Apart from element_store(), so that its argument can stay in registers.
 * A number is no handle, so this recurses once. NOLINTNEXTLINE(misc-no-recursion) */
static pk_status store_handle(pk_type type, pk_value value, void *to)
{
    TRY(element_unwrap(&value));
    if (!value_is_handle(value))
        return element_store(type, value, to);
    return refuse_kind(value, type == PK_TYPE_BOOL ? "true or false" : "a number",
                       types[type].names[0]);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
pk_status element_store(pk_type type, pk_value value, void *to)
{
    if (value_is_handle(value))
        return store_handle(type, value, to);
    if (element_is_integer(type))
        return store_integer(type, value, to);
    if (type == PK_TYPE_BOOL) {
        if (value.tag != PK_BOOL)
            return refuse_kind(value, "true or false", "bool");
        STORE(uint8_t, to, value.as.i != 0);
        return PK_OK;
    }
    double number = 0;
    TRY(to_double(value, types[type].names[0], &number));
    if (type == PK_TYPE_FLOAT32)
        STORE(float, to, number);
    else if (type == PK_TYPE_FLOAT64)
        STORE(double, to, number);
    else if (type == PK_TYPE_FLOAT16)
        STORE(uint16_t, to, narrow(number, HALF_FRACTION_BITS));
    else
        STORE(uint16_t, to, narrow(number, BFLOAT_FRACTION_BITS));
    return PK_OK;
}

pk_status element_integer(pk_value value, const char *what, int64_t min, int64_t max, int64_t *out)
{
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
