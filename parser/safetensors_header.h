/* safetensors_header.h: the JSON that describes the tensors of a .safetensors file.
 *
 * A file has the header's size in 8 bytes, then the header, and then the tensors' data. */
#ifndef PARSER_SAFETENSORS_HEADER_H
#define PARSER_SAFETENSORS_HEADER_H

#include "core/text.h"

enum { SAFETENSORS_MAX_RANK = 64 };

typedef struct {
    const char *name;
    pk_type type;
    size_t rank;
    int64_t shape[SAFETENSORS_MAX_RANK];
    int64_t begin, end; /* in bytes from the start of the data */
} safetensors_entry;

typedef pk_status safetensors_visitor(void *user, const safetensors_entry *);

/* Checks that the tensors fill `data_size` bytes exactly. Only then it visits each, in the header's
 * order. */
pk_status safetensors_header_parse(const char *json, size_t length, int64_t data_size,
                                   safetensors_visitor *, void *user);

/* Appends a header, padded so that the data is aligned to 8 bytes. */
pk_status safetensors_header_format(const safetensors_entry *, size_t count, text *out);

#endif
