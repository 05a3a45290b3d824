/* named_types.h: the types that are known by their names. */
#ifndef COMPILE_TYPES_NAMED_TYPES_H
#define COMPILE_TYPES_NAMED_TYPES_H

#include "compile/types/fields.h"
#include "compile/types/parameter.h"

typedef struct {
    parameter_kind kind;
    pk_type element;
    uint32_t lanes;
} type_contents;

/* For __half, float3, complex<T> and the like. Any other name gives PARAMETER_STRUCT. */
type_contents named_type_contents(const char *name);

/* For a number of C++, such as "unsigned int". False for any other name. */
bool named_type_element(const char *name, pk_type *out);

/* For a number that is a struct underneath, or has no pk_type, such as __nv_fp8_e4m3: fills in
 * the element, count and flags that it is stored as. False for any other name. */
bool named_type_numbers(const char *name, struct_field *out);

/* Of a value of such a type. */
uint32_t named_type_alignment(type_contents);

/* For a pointer to any of the types above, of which only `type` need be set: fills in which arrays
 * it takes, appends the layout of its target, and returns the size of that. For any other pointer
 * it returns 0, and lets it take every array. */
uint32_t named_type_pointer(parameter *, text *layout);

/* Whether the type, or what it points to in the end, is void. */
bool named_type_is_void(const char *type);

/* Adds what follows from the parameter's `type`: the array types that a pointer accepts, or the
 * layout of a value. */
pk_status named_type_refine(parameter *);

#endif
