/* demangle.h: spells the names and parameter types in Itanium-mangled symbols. */
#ifndef COMPILE_TYPES_DEMANGLE_H
#define COMPILE_TYPES_DEMANGLE_H

#include "core/text.h"

typedef struct {
    char *spelling;        /* "const float4*" */
    char *base;            /* without qualifiers, pointers and extents: "float4" */
    unsigned indirections; /* 2 for "float**" */
    bool is_reference;
} demangled_type;

/* `symbol` is a specialisation f<void(parameters...)> of a global template. Fills in
 * the first `count` parameters, whose strings the caller frees. From a type that is
 * beyond this reader onwards, such as one with an expression in it, they stay NULL. */
pk_status demangle_parameters(const char *symbol, demangled_type *types, size_t count);

/* The same for any kernel's symbol; and the C++ name of that or of a variable, as "a::k<int>".
 * *name, which the caller frees, is a copy of the symbol if that is not mangled or is beyond
 * this reader. `count` may be 0. */
pk_status demangle_symbol(const char *symbol, char **name, demangled_type *types, size_t count);

/* Whether two compiles of one source mean the same thing by these symbols. The names that they
 * make up for private scopes may differ. */
bool demangle_same_symbol(const char *, const char *);

#endif
