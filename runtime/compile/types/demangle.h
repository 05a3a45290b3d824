/* demangle.h: reads the names and parameter types in Itanium-mangled symbols. */
#ifndef COMPILE_TYPES_DEMANGLE_H
#define COMPILE_TYPES_DEMANGLE_H

#include "core/text.h"

typedef struct {
    char *spelling;        /* "const float4*" */
    char *base;            /* without qualifiers, pointers and extents: "float4" */
    unsigned indirections; /* 2 for "float**" */
    bool is_reference;
} demangled_type;

/* `symbol` is a specialisation f<void(parameters...)> of a global template. Fills in the first
 * `count` parameters, whose strings the caller frees. The strings stay NULL for a type that the
 * symbol does not tell, such as `typename T::size_type`. A pointer to one has an empty base. */
pk_status demangle_parameters(const char *symbol, demangled_type *types, size_t count);

/* The same for any kernel's or variable's symbol. `count` may be 0. It also gives the C++ name,
 * such as "a::k<int>", which the caller frees. If the symbol is not mangled or cannot be read,
 * *name is a copy of it. */
pk_status demangle_symbol(const char *symbol, char **name, demangled_type *types, size_t count);

/* Whether two symbols, from two compiles of one source, name the same thing. The compiler makes up
 * new names for anonymous namespaces and file scopes in each compile. */
bool demangle_same_symbol(const char *, const char *);

#endif
