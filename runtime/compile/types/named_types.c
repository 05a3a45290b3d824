/* named_types.c: the elements and lanes of the types of C++ and of the CUDA toolkit. */
#include "compile/types/named_types.h"

#include "core/value.h"

#include <stdio.h>
#include <string.h>

enum { MAX_NAME = 128 };

/* ---- Vectors and complex numbers ---- */

static const struct {
    const char *name;
    pk_type element;
} lane_types[] = {
    {"char", PK_TYPE_INT8},      {"uchar", PK_TYPE_UINT8},
    {"short", PK_TYPE_INT16},    {"ushort", PK_TYPE_UINT16},
    {"int", PK_TYPE_INT32},      {"uint", PK_TYPE_UINT32},
    {"long", PK_TYPE_INT64},     {"ulong", PK_TYPE_UINT64},
    {"longlong", PK_TYPE_INT64}, {"ulonglong", PK_TYPE_UINT64},
    {"float", PK_TYPE_FLOAT32},  {"double", PK_TYPE_FLOAT64},
    {"__half", PK_TYPE_FLOAT16}, {"__nv_bfloat16", PK_TYPE_BFLOAT16},
};

/* If `name`, without its namespaces, starts with `opening`, returns the text after that; else
 * NULL. */
static const char *template_argument(const char *name, const char *opening)
{
    const char *last = name;
    for (const char *at = name; *at && *at != '<'; at++)
        if (*at == ':')
            last = at + 1;
    return string_after(last, opening);
}

type_contents named_type_contents(const char *name)
{
    if (strcmp(name, "dim3") == 0)
        return (type_contents){PARAMETER_VECTOR, PK_TYPE_UINT32, 3};
    const char *argument = template_argument(name, "complex<");
    for (size_t i = 0; i < COUNT_OF(lane_types); i++) {
        pk_type element = lane_types[i].element;
        const char *rest = string_after(argument ? argument : name, lane_types[i].name);
        if (!rest)
            continue;
        if (argument && strcmp(rest, ">") == 0)
            return (type_contents){PARAMETER_COMPLEX, element, 2};
        if (!argument && !*rest && string_after(name, "__"))
            return (type_contents){PARAMETER_SCALAR, element, 1};
        if (!argument && *rest >= '1' && *rest <= '4' &&
            (!rest[1] || strcmp(rest, "4_16a") == 0 || strcmp(rest, "4_32a") == 0))
            return (type_contents){PARAMETER_VECTOR, element, (uint32_t)(*rest - '0')};
    }
    return (type_contents){PARAMETER_STRUCT};
}

uint32_t named_type_alignment(type_contents type)
{
    uint32_t lane = (uint32_t)pk_type_size(type.element), size = lane * type.lanes;
    bool is_aligned = type.kind != PARAMETER_SCALAR && type.lanes != 3;
    return !is_aligned ? lane : size < 16 ? size : 16;
}

static void describe_lanes(const parameter *p, text *out)
{
    static const char *const names[][4] = {{"x", "y", "z", "w"}, {"re", "im", "", ""}};
    for (uint32_t lane = 0; lane < p->lanes && lane < COUNT_OF(*names); lane++)
        fields_add(out, &(struct_field){lane * (uint32_t)pk_type_size(p->element), p->element, 1,
                                        .name = names[p->kind == PARAMETER_COMPLEX][lane]});
}

/* ---- Numbers ---- */

bool named_type_element(const char *name, pk_type *out)
{
    static const struct {
        const char *name;
        pk_type element;
    } types[] = {
        {"bool", PK_TYPE_BOOL},        {"char", PK_TYPE_INT8},
        {"signed char", PK_TYPE_INT8}, {"unsigned char", PK_TYPE_UINT8},
        {"short", PK_TYPE_INT16},      {"unsigned short", PK_TYPE_UINT16},
        {"int", PK_TYPE_INT32},        {"unsigned int", PK_TYPE_UINT32},
        {"long", PK_TYPE_INT64},       {"unsigned long", PK_TYPE_UINT64},
        {"long long", PK_TYPE_INT64},  {"unsigned long long", PK_TYPE_UINT64},
        {"float", PK_TYPE_FLOAT32},    {"double", PK_TYPE_FLOAT64},
        {"wchar_t", PK_TYPE_INT32},    {"char8_t", PK_TYPE_UINT8},
        {"char16_t", PK_TYPE_UINT16},  {"char32_t", PK_TYPE_UINT32},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(name, types[i].name) == 0) {
            *out = types[i].element;
            return true;
        }
    }
    return false;
}

/* cuda::atomic<T> is stored as T, but in no less than 4 bytes. */
static bool atomic_element(const char *name, pk_type *out)
{
    const char *rest = string_after(name, "cuda::") ? template_argument(name, "atomic<") : NULL;
    if (!rest)
        return false;
    char argument[MAX_NAME];
    snprintf(argument, sizeof argument, "%.*s", (int)strcspn(rest, ",>"), rest);
    *out = PK_TYPE_UINT64;
    if (!strchr(argument, '*') && !named_type_element(argument, out))
        return false;
    if (pk_type_size(*out) < 4)
        *out = PK_TYPE_UINT32;
    return true;
}

bool named_type_numbers(const char *name, struct_field *out)
{
    enum { BITS = FIELD_TAKES_BITS, ENCODED = BITS | FIELD_IS_ENCODED };
    static const struct {
        const char *name; /* if it ends in _e, any format may follow, as in _e4m3 */
        pk_type element;
        uint32_t count, flags;
    } types[] = {
        {"__half", PK_TYPE_FLOAT16, 1},
        {"__half_raw", PK_TYPE_FLOAT16, 1, BITS},
        {"__half2_raw", PK_TYPE_FLOAT16, 2, BITS},
        {"__nv_bfloat16", PK_TYPE_BFLOAT16, 1},
        {"__nv_bfloat16_raw", PK_TYPE_BFLOAT16, 1, BITS},
        {"__nv_bfloat162_raw", PK_TYPE_BFLOAT16, 2, BITS},
        {"__nv_fp8_e", PK_TYPE_UINT8, 1, ENCODED},
        {"__nv_fp8x2_e", PK_TYPE_UINT16, 1, ENCODED},
        {"__nv_fp8x4_e", PK_TYPE_UINT32, 1, ENCODED},
        {"__nv_fp6_e", PK_TYPE_UINT8, 1, ENCODED},
        {"__nv_fp6x2_e", PK_TYPE_UINT16, 1, ENCODED},
        {"__nv_fp6x4_e", PK_TYPE_UINT32, 1, ENCODED},
        {"__nv_fp4_e", PK_TYPE_UINT8, 1, ENCODED},
        {"__nv_fp4x2_e", PK_TYPE_UINT8, 1, ENCODED},
        {"__nv_fp4x4_e", PK_TYPE_UINT16, 1, ENCODED},
        {"char8_t", PK_TYPE_UINT8, 1, BITS},
        {"__int128", PK_TYPE_UINT64, 2, BITS},
        {"unsigned __int128", PK_TYPE_UINT64, 2, BITS},
        {"__float128", PK_TYPE_UINT64, 2, BITS},
        {"long double", PK_TYPE_UINT64, 2, BITS},
    };
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const char *rest = string_after(name, types[i].name);
        if (rest && (!*rest || strncmp(rest - 2, "_e", 2) == 0)) {
            *out = (struct_field){0, types[i].element, types[i].count, .flags = types[i].flags,
                                  .name = ""};
            return true;
        }
    }
    *out = (struct_field){.count = 1, .name = ""};
    return atomic_element(name, &out->element);
}

/* ---- Parameters ---- */

/* Extracts "T" from "const volatile T(*)[4]". */
static void find_base(const char *type, char out[MAX_NAME])
{
    for (const char *rest;
         (rest = string_after(type, "const ")) || (rest = string_after(type, "volatile "));)
        type = rest;
    const char *arguments_end = strrchr(type, '>');
    size_t length = arguments_end ? (size_t)(arguments_end + 1 - type) : strcspn(type, "*&(");
    snprintf(out, MAX_NAME, "%.*s", (int)length, type);
}

/* A number that is passed as bits accepts arrays of bytes, or of integers of its own width. */
static type_set array_types_for(const struct_field *number)
{
    type_set types = TYPE_SET(number->element);
    for (int is_signed = 0; is_signed < 2 && number->flags & FIELD_TAKES_BITS; is_signed++) {
        pk_type byte, word;
        if (element_integer_type(1, is_signed, &byte) &&
            element_integer_type(pk_type_size(number->element), is_signed, &word))
            types |= TYPE_SET(byte) | TYPE_SET(word);
    }
    return types;
}

bool named_type_is_void(const char *type)
{
    char base[MAX_NAME];
    find_base(type, base);
    return strcmp(base, "void") == 0;
}

uint32_t named_type_pointer(parameter *p, text *layout)
{
    char base[MAX_NAME];
    find_base(p->type, base);
    type_contents target = named_type_contents(base);
    struct_field number = {0, target.element, 1, .name = ""};
    if (target.kind == PARAMETER_VECTOR || target.kind == PARAMETER_COMPLEX) {
        describe_lanes(
            &(parameter){.kind = target.kind, .element = target.element, .lanes = target.lanes},
            layout);
    } else if (named_type_element(base, &number.element) || named_type_numbers(base, &number)) {
        number.flags |= strcmp(base, "char") == 0 ? FIELD_TAKES_BITS : 0;
        target = (type_contents){PARAMETER_SCALAR, number.element, number.count};
        fields_add(layout, &number);
    } else {
        p->array_types = EVERY_TYPE;
        p->alignment = 1;
        return 0;
    }
    p->element = target.element;
    p->lanes = target.lanes;
    p->array_types = array_types_for(&number);
    p->alignment = named_type_alignment(target);
    return target.lanes * (uint32_t)pk_type_size(target.element);
}

pk_status named_type_refine(parameter *p)
{
    char base[MAX_NAME];
    struct_field number;
    find_base(p->type, base);
    bool is_number = named_type_numbers(base, &number);
    uint32_t width = is_number ? (uint32_t)pk_type_size(number.element) : 0;
    if (is_number && p->kind == PARAMETER_POINTER && p->array_types == EVERY_TYPE) {
        p->element = number.element;
        p->array_types = array_types_for(&number);
        p->alignment = p->alignment > width ? p->alignment : width;
    }
    text layout = {0};
    if (p->kind == PARAMETER_VECTOR || p->kind == PARAMETER_COMPLEX)
        describe_lanes(p, &layout);
    else if (is_number && p->kind == PARAMETER_STRUCT && p->size == number.count * width)
        fields_add(&layout, &number);
    /* This spares a second compile, for debug information. */
    else if (p->kind == PARAMETER_STRUCT && strcmp(base, "CUtensorMap_st") == 0)
        fields_add(&layout, &(struct_field){0, PK_TYPE_UINT64, p->size / 8, .name = "opaque"});
    else
        return PK_OK;
    pk_status status = parameter_set_layout(p, &layout, true);
    text_free(&layout);
    return status;
}
