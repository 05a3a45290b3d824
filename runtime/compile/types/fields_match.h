/* fields_match.h: pairs the fields that a host gives with those that a kernel wants.
 * Messages are ready for a prefix that names the parameter. */
#ifndef COMPILE_TYPES_FIELDS_MATCH_H
#define COMPILE_TYPES_FIELDS_MATCH_H

#include "compile/types/fields.h"

typedef struct {
    field_list given, wanted;
} field_match;

/* NULL if the given bytes serve as they are; else the first wanted field for which they do not. */
const struct_field *fields_match_in_place(const field_match *);

/* Converts each number by value: by name if every wanted name is given, and else in order.
 * `to` is zero. */
pk_status fields_convert(const field_match *, const unsigned char *from, unsigned char *to);

#endif
