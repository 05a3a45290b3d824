/* element_type.h: the table of element types, with everything that follows from a type.
 *
 * Code asks this table, and never relies on the order of pk_type. Code that treats the types or
 * kinds one by one uses a switch with no default, so that the compiler reports a new one. */
#ifndef CORE_ELEMENT_TYPE_H
#define CORE_ELEMENT_TYPE_H

#include "polykern.h"

/* Columns: pk_type, kind, size in bytes, digits, exponent bits, DLPack's code, the code in .npy
 * files (NULL if NumPy lacks the type), the name, and any aliases. A complex type has the digits
 * and exponent bits of its parts. */
#define ELEMENT_TYPES(X)                                                                           \
    X(BOOL, BOOL, 1, 1, 0, DLPACK_BOOL, "b1", "bool", "boolean")                                   \
    X(INT8, SIGNED, 1, 7, 0, DLPACK_INT, "i1", "int8", "char", "sint8", "char8")                   \
    X(UINT8, UNSIGNED, 1, 8, 0, DLPACK_UINT, "u1", "uint8")                                        \
    X(INT16, SIGNED, 2, 15, 0, DLPACK_INT, "i2", "int16", "short", "sint16")                       \
    X(UINT16, UNSIGNED, 2, 16, 0, DLPACK_UINT, "u2", "uint16", "char16")                           \
    X(INT32, SIGNED, 4, 31, 0, DLPACK_INT, "i4", "int32", "int", "sint32", "wchar")                \
    X(UINT32, UNSIGNED, 4, 32, 0, DLPACK_UINT, "u4", "uint32", "char32")                           \
    X(INT64, SIGNED, 8, 63, 0, DLPACK_INT, "i8", "int64", "long", "sint64", "sll64")               \
    X(UINT64, UNSIGNED, 8, 64, 0, DLPACK_UINT, "u8", "uint64", "ull64")                            \
    X(FLOAT16, FLOAT, 2, 11, 5, DLPACK_FLOAT, "f2", "float16", "half")                             \
    X(BFLOAT16, FLOAT, 2, 8, 8, DLPACK_BFLOAT, NULL, "bfloat16")                                   \
    X(FLOAT32, FLOAT, 4, 24, 8, DLPACK_FLOAT, "f4", "float32", "float")                            \
    X(FLOAT64, FLOAT, 8, 53, 11, DLPACK_FLOAT, "f8", "float64", "double")                          \
    X(COMPLEX64, COMPLEX, 8, 24, 8, DLPACK_COMPLEX, "c8", "complex64")                             \
    X(COMPLEX128, COMPLEX, 16, 53, 11, DLPACK_COMPLEX, "c16", "complex128")                        \
    X(FLOAT8_E4M3FN, FLOAT, 1, 4, 4, DLPACK_FLOAT8_E4M3FN, NULL, "float8_e4m3fn")                  \
    X(FLOAT8_E5M2, FLOAT, 1, 3, 5, DLPACK_FLOAT8_E5M2, NULL, "float8_e5m2")

enum { ELEMENT_MAX_SIZE = 16, ELEMENT_MAX_NAMES = 4 };

#define X(...) +1 // NOLINT(bugprone-macro-parentheses)
enum { ELEMENT_TYPE_COUNT = 0 ELEMENT_TYPES(X) };
#undef X

typedef struct {
    pk_kind kind;
    uint8_t size;
    uint8_t digits; /* bits of precision, without the sign: a float's leading 1 counts */
    uint8_t exponent_bits;
    uint8_t dlpack_code;
    const char *npy_code;
    int64_t min; /* this and `max` are the range of an integer type */
    uint64_t max;
    char names[ELEMENT_MAX_NAMES][16]; /* the name, then the aliases; padded with zeros */
} element_type_info;

/* Indexed by pk_type. */
extern const element_type_info element_types[ELEMENT_TYPE_COUNT];

/* A real floating type. */
static inline bool element_is_float(pk_type type)
{
    return element_types[type].kind == PK_KIND_FLOAT;
}

static inline bool element_is_complex(pk_type type)
{
    return element_types[type].kind == PK_KIND_COMPLEX;
}

/* A floating type, real or complex. */
static inline bool element_is_inexact(pk_type type)
{
    return element_is_float(type) || element_is_complex(type);
}

/* The type of a complex type's parts. Any other type gives itself. */
static inline pk_type element_real_type(pk_type type)
{
    return type == PK_TYPE_COMPLEX64    ? PK_TYPE_FLOAT32
           : type == PK_TYPE_COMPLEX128 ? PK_TYPE_FLOAT64
                                        : type;
}

static inline bool element_is_signed_integer(pk_type type)
{
    return element_types[type].kind == PK_KIND_SIGNED;
}

static inline bool element_is_integer(pk_type type)
{
    return element_is_signed_integer(type) || element_types[type].kind == PK_KIND_UNSIGNED;
}

static inline bool element_is_integer_or_bool(pk_type type)
{
    return type == PK_TYPE_BOOL || element_is_integer(type);
}

/* The largest finite value of a floating type, or of a complex type's parts. */
double element_largest(pk_type);

/* Finds the integer type of `size` bytes. False if there is none. */
bool element_integer_type(uint64_t size, bool is_signed, pk_type *out);

/* The smallest type that holds the values of both, by NumPy's rules. */
pk_type element_promote(pk_type, pk_type);

/* The smallest complex type that holds a type's values. */
static inline pk_type element_complex_type(pk_type type)
{
    return element_promote(type, PK_TYPE_COMPLEX64);
}

/* Finds a type by C's name as GrCUDA uses it ("float", "long"), by NIDL's ("sint32") or by
 * NumPy's ("float32"). `name` need not end in NUL. Sets no error. */
bool element_type_named(const char *name, size_t length, pk_type *out);

/* The same, but it also takes NumPy's codes ("f4", "<i8", "d"), and fails with an error that lists
 * the names. */
pk_status element_type_parse(const char *name, pk_type *out);

/* Sets that error, and gives PK_ERR_VALUE. */
pk_status element_type_refuse(const char *name);

#endif
