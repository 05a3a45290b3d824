/* parameter.h: what a kernel's parameters are, as the compiler saw them. */
#ifndef COMPILE_TYPES_PARAMETER_H
#define COMPILE_TYPES_PARAMETER_H

#include "core/element_type.h"
#include "core/text.h"

typedef enum {
    PARAMETER_SCALAR, /* one `element`; enums too */
    PARAMETER_VECTOR, /* `lanes` elements, as float3 has */
    PARAMETER_COMPLEX,
    PARAMETER_STRUCT, /* `size` bytes */
    PARAMETER_POINTER,
    PARAMETER_UNTYPED /* `size` bytes, whose type only a signature can give */
} parameter_kind;

/* The limit on one kernel's packed arguments. A GPU takes 32 KiB at most. */
enum { PARAMETERS_MAX_BYTES = 1 << 20 };

/* A set of pk_types. */
typedef uint32_t type_set;
_Static_assert(ELEMENT_TYPE_COUNT <= 8 * sizeof(type_set), "each type needs a bit");
#define TYPE_SET(type) ((type_set)1 << (type))
#define EVERY_TYPE (~(type_set)0)

typedef struct {
    char *name;
    char *type; /* as C spells it */
    parameter_kind kind;
    uint32_t offset, size; /* in the packed arguments */
    pk_type element;       /* for a pointer, unused if it takes EVERY_TYPE */
    uint32_t lanes;
    uint32_t alignment; /* of a value, or of what a pointer points to */

    /* Structs, vectors and complex numbers. */
    char *layout;          /* see fields.h; NULL if it is unknown */
    bool has_whole_layout; /* else it has only the fields that the code loads, with no names */

    char *targets; /* see targets.h; NULL unless debug information has told them */

    /* Pointers. */
    type_set array_types;
    bool is_reference;
    bool reads, writes;
    bool escapes; /* the kernel may store the address */
} parameter;

/* Copies the layout. */
pk_status parameter_set_layout(parameter *, const text *layout, bool is_whole);

/* Whether the parameter is a struct whose layout is incomplete. Debug information could supply
 * it. */
bool parameter_lacks_layout(const parameter *);

/* Whether it is a pointer whose name does not tell its targets. Debug information could. */
bool parameter_lacks_targets(const parameter *);

typedef struct {
    parameter *items;
    size_t count;
} parameter_list;

/* A copy with strings of its own. Free *out even on failure. */
pk_status parameters_copy(const parameter_list *, parameter_list *out);
void parameters_free(parameter_list *);

/* Appends "int n, const float* x". */
void parameters_describe(const parameter_list *, text *out);

#endif
