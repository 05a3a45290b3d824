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

/* `count` structs in a row, in each of the two layouts. */
typedef struct {
    unsigned char *given, *wanted;
    size_t given_size, wanted_size, count;
} struct_arrays;

/* Converts each given number by value. Fields are paired by name if every wanted name is given, and
 * else in order. It leaves the padding as it is. */
pk_status fields_convert(const field_match *, struct_arrays);

/* The reverse, for just the numbers that differ from those in `before`, which has the wanted
 * layout.
 */
pk_status fields_convert_back(const field_match *, struct_arrays, const unsigned char *before);

/* Stores a number as the field's element number `index`, in the struct at `to`. */
pk_status field_store(const struct_field *, uint32_t index, pk_value number, unsigned char *to);

#endif
