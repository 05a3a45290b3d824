/* element_type.c: the rows of element_type.h as data, and searches of them. */
#include "core/element_type.h"

#include "abi/dlpack.h"
#include "core/value.h"

#include <math.h>
#include <string.h>

#define LARGEST(digits) (UINT64_MAX >> (64 - (digits)))
#define SMALLEST(kind, digits) ((kind) == PK_KIND_SIGNED ? (int64_t)~LARGEST(digits) : 0)

// clang-format off
const element_type_info element_types[] = {
#define X(type, kind, size, digits, exponent_bits, dlpack, npy, ...)                               \
    [PK_TYPE_##type] = {PK_KIND_##kind, size, digits, exponent_bits, dlpack, npy,                  \
                        SMALLEST(PK_KIND_##kind, digits), LARGEST(digits), {__VA_ARGS__}},
    ELEMENT_TYPES(X)
#undef X
};
// clang-format on

#define X(type, kind, size, ...)                                                                   \
    _Static_assert((size) <= ELEMENT_MAX_SIZE, "raise ELEMENT_MAX_SIZE");
ELEMENT_TYPES(X)
#undef X

/* A switch, so that a pk_type with no row does not compile. */
static const element_type_info *row_of(pk_type type)
{
    switch (type) {
#define X(name, ...) case PK_TYPE_##name:
        ELEMENT_TYPES(X)
#undef X
        return &element_types[type];
    }
    return NULL;
}

const char *pk_type_name(pk_type type)
{
    return row_of(type) ? row_of(type)->names[0] : NULL;
}

size_t pk_type_size(pk_type type)
{
    return (size_t)type < ELEMENT_TYPE_COUNT ? element_types[type].size : 0;
}

pk_kind pk_type_kind(pk_type type)
{
    return row_of(type) ? row_of(type)->kind : PK_KIND_NONE;
}

double element_largest(pk_type type)
{
    const element_type_info *row = &element_types[type];
    /* This type has no infinity, and so uses its last exponent for numbers too. */
    if (type == PK_TYPE_FLOAT8_E4M3FN)
        return 448;
    return ldexp(1 - ldexp(1, -row->digits), 1 << (row->exponent_bits - 1));
}

bool element_integer_type(uint64_t size, bool is_signed, pk_type *out)
{
    pk_kind kind = is_signed ? PK_KIND_SIGNED : PK_KIND_UNSIGNED;
    for (pk_type type = 0; row_of(type); type++) {
        if (element_types[type].kind == kind && element_types[type].size == size) {
            *out = type;
            return true;
        }
    }
    return false;
}

/* NumPy's "safe" cast. It counts float64 as holding the 64-bit integers, since no type does. */
static bool holds(const element_type_info *wide, const element_type_info *narrow)
{
    bool has_digits =
        wide->digits >= narrow->digits ||
        (wide->exponent_bits && wide->digits >= element_types[PK_TYPE_FLOAT64].digits);
    return wide->kind >= narrow->kind && has_digits && wide->exponent_bits >= narrow->exponent_bits;
}

pk_type element_promote(pk_type a, pk_type b)
{
    const element_type_info *first = &element_types[a], *second = &element_types[b], *best = NULL;
    if (holds(first, second))
        return a;
    if (holds(second, first))
        return b;
    for (const element_type_info *t = element_types; t < element_types + ELEMENT_TYPE_COUNT; t++) {
        if (holds(t, first) && holds(t, second) &&
            (!best || (t->kind == best->kind ? t->size < best->size : t->kind < best->kind)))
            best = t;
    }
    return (pk_type)(best - element_types);
}

bool element_type_named(const char *name, size_t length, pk_type *out)
{
    char padded[sizeof *element_types->names] = {0}; /* a comparison of fixed size is inlined */
    if (!length || length >= sizeof padded || !name[length - 1])
        return false;
    memcpy(padded, name, length);
    for (size_t n = 0; n < ELEMENT_MAX_NAMES; n++) {
        for (size_t type = ELEMENT_TYPE_COUNT; type--;) { /* floats come early */
            if (memcmp(element_types[type].names[n], padded, sizeof padded) == 0) {
                *out = (pk_type)type;
                return true;
            }
        }
    }
    return false;
}

static bool find_code(const char *code, pk_type *out)
{
    static const char letters[ELEMENT_TYPE_COUNT] = {
        [PK_TYPE_BOOL] = '?',      [PK_TYPE_INT8] = 'b',       [PK_TYPE_UINT8] = 'B',
        [PK_TYPE_INT16] = 'h',     [PK_TYPE_UINT16] = 'H',     [PK_TYPE_INT32] = 'i',
        [PK_TYPE_UINT32] = 'I',    [PK_TYPE_INT64] = 'l',      [PK_TYPE_UINT64] = 'L',
        [PK_TYPE_FLOAT16] = 'e',   [PK_TYPE_FLOAT32] = 'f',    [PK_TYPE_FLOAT64] = 'd',
        [PK_TYPE_COMPLEX64] = 'F', [PK_TYPE_COMPLEX128] = 'D',
    };
    if (strcmp(code, "complex") == 0) /* It is no alias, since a function has that name. */
        code = "D";
    code += *code && strchr("<=|", *code);
    for (*out = 0; row_of(*out); ++*out) {
        const char *known = element_types[*out].npy_code;
        if (known && (strcmp(known, code) == 0 || (*code == letters[*out] && !code[1])))
            return true;
    }
    return false;
}

pk_status element_type_parse(const char *name, pk_type *out)
{
    bool is_found = element_type_named(name, strlen(name), out) || find_code(name, out);
    return is_found ? PK_OK : element_type_refuse(name);
}

pk_status element_type_refuse(const char *name)
{
    text names = {0};
    for (pk_type type = 0; row_of(type); type++) {
        const element_type_info *row = &element_types[type];
        text_format(&names, "%s%s", type ? ", " : "", row->names[0]);
        for (size_t n = 1; n < ELEMENT_MAX_NAMES && *row->names[n]; n++)
            text_format(&names, "%s%s", n == 1 ? " (" : " ", row->names[n]);
        text_add(&names, *row->names[1] ? ")" : "");
    }
    error_format("'%s' is no element type; the types are %s", name, text_string(&names));
    text_free(&names);
    return PK_ERR_VALUE;
}
