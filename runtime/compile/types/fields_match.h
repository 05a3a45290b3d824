/* fields_match.h: pairs the fields that a host gives with those that a kernel wants. Error messages
 * do not name the parameter: the caller adds that as a prefix. */
#ifndef COMPILE_TYPES_FIELDS_MATCH_H
#define COMPILE_TYPES_FIELDS_MATCH_H

#include "compile/types/fields.h"

typedef struct {
    field_list given, wanted;
} field_match;

/* Returns NULL if the given bytes can be passed unchanged, and else the first wanted field that
 * they do not supply. */
const struct_field *fields_match_in_place(const field_match *);

/* Converts each number by value. Fields are paired by name if every wanted name is given, and else
 * in order. `to` must start as all zeros. */
pk_status fields_convert(const field_match *, const unsigned char *from, unsigned char *to);

#endif
