/* values.h: reads the lists and records that the library gives. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include "polykern.h"

#include <stdlib.h>
#include <string.h>

/* These two return borrowed values, which the list or record keeps alive. They return nil for a
 * missing item or field. */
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

/* `strings` ends with NULL. */
static inline pk_status list_of_strings(const char *const *strings, pk_value *out)
{
    size_t count = 0;
    while (strings[count])
        count++;
    *out = pk_nil();
    pk_value *items = calloc(count + 1, sizeof *items);
    if (!items)
        return pk_fail(PK_ERR_MEMORY, "out of memory");
    pk_status status = PK_OK;
    for (size_t i = 0; i < count && status == PK_OK; i++)
        status = pk_string(strings[i], strlen(strings[i]), &items[i]);
    if (status == PK_OK)
        status = pk_list(items, count, out);
    while (count > 0)
        pk_release(items[--count]);
    free(items);
    return status;
}

#endif
