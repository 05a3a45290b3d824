/* keywords.h: the keyword arguments that say how to compile. */
#ifndef COMPILE_KEYWORDS_H
#define COMPILE_KEYWORDS_H

#include "compile/unit.h"

typedef struct {
    char **items;
    size_t count;
} string_list;

/* All zeros means that no keyword was given. */
typedef struct {
    string_list options; /* including the defines */
    string_list include_dirs;
    string_list kernels;
} keywords;

/* `kernels` is a keyword only if `is_module`. Free *out even on failure. */
pk_status keywords_read(pk_value record, bool is_module, keywords *out);

/* The request borrows the lists. */
void keywords_apply(const keywords *, unit_request *);
void keywords_free(keywords *);

#endif
