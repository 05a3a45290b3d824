/* demangle.h: spells the parameter types in an Itanium-mangled function type. */
#ifndef KERNEL_DEMANGLE_H
#define KERNEL_DEMANGLE_H

#include "core/text.h"

typedef struct {
    char *spelling; /* "const float4*" */
    char *base;     /* without qualifiers, pointers and extents: "float4" */
} demangled_type;

/* `symbol` is a specialisation f<void(parameters...)> of a global template. Fills in
 * the first `count` parameters, whose strings the caller frees. From a type that is
 * beyond this reader onwards, such as one with an expression in it, they stay NULL. */
pk_status demangle_parameters(const char *symbol, demangled_type *types, size_t count);

#endif
