/* values.h: reads the lists and records that the library gives. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include "polykern.h"

/* Lists and records own their contents, so these two may lend them. Both give
 * nil where there is nothing. */
static inline pk_value item(pk_value list, int64_t index)
{
    pk_value value;
    pk_get(list, index, &value);
    pk_release(value);
    return value;
}

static inline pk_value field(pk_value record, const char *name)
{
    pk_value value;
    pk_member(record, name, &value);
    pk_release(value);
    return value;
}

static inline const char *text_field(pk_value record, const char *name)
{
    const char *text = pk_string_text(field(record, name), NULL);
    return text ? text : "";
}

static inline int64_t length_of(pk_value list)
{
    int64_t length;
    return pk_length(list, &length) == PK_OK ? length : 0;
}

#endif
