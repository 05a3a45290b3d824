/* nidl.h: GrCUDA's files of signatures.
 *
 *     kernels a::b { scale(x: inout pointer float, n: sint32) }
 *     chostfuncs { total(x: in pointer float, n: sint32): double } */
#ifndef PARSER_NIDL_H
#define PARSER_NIDL_H

#include "parser/signature.h"

typedef struct {
    signature signature; /* its name has the group's C++ namespace in front */
    const char *name;    /* the same name without the namespace */
    const char *at;      /* where it stands in the source */
} nidl_entry;

/* All kernels or all host functions, with no name twice. */
typedef struct {
    nidl_entry *entries;
    size_t count;
} nidl_file;

/* On failure *out is all zeros. */
pk_status nidl_parse(const char *source, nidl_file *out);
void nidl_free(nidl_file *);

#endif
