/* mangle.h: the symbol that a signature names. */
#ifndef PARSER_MANGLE_H
#define PARSER_MANGLE_H

#include "parser/signature.h"

/* Appends the signature's name as it is or, if it is `cxx`, as the Itanium C++ ABI mangles
 * it. `in` points to const, and an untyped pointer to void. A `cxx` signature needs a
 * parameter list, and a name such as a::b::f: templates are refused. */
pk_status mangle_symbol(const signature *, text *out);

#endif
