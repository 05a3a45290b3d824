/* npy_header.h: the header of a .npy file, a Python dictionary that describes the array. */
#ifndef PARSER_NPY_HEADER_H
#define PARSER_NPY_HEADER_H

#include "core/text.h"

enum { NPY_MAX_RANK = 64 };

typedef struct {
    pk_type type;
    bool is_big_endian;
    pk_order order;
    size_t rank;
    int64_t shape[NPY_MAX_RANK];
} npy_header;

/* Returns PK_ERR_UNSUPPORTED for a type that arrays lack, and PK_ERR_VALUE for a damaged header. */
pk_status npy_header_parse(const char *source, npy_header *out);

/* Appends the header as NumPy writes it, without the padding. */
pk_status npy_header_format(const npy_header *, text *out);

#endif
