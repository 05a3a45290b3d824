/* values.h: reads the values that the library gives, and makes those that it takes. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include "polykern.h"

#include <stdlib.h>
#include <string.h>

/* ---- Reading ---- */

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

/* "" for anything but a string. */
static inline const char *text_of(pk_value string)
{
    const char *text = pk_string_text(string, NULL);
    return text ? text : "";
}

static inline const char *text_field(pk_value record, const char *name)
{
    return text_of(field(record, name));
}

static inline int64_t length_of(pk_value list)
{
    int64_t length;
    return pk_length(list, &length) == PK_OK ? length : 0;
}

/* ---- Making. The caller owns each result. If memory runs out, the process ends ---- */

__attribute__((returns_nonnull)) void *checked(void *memory);
__attribute__((format(printf, 1, 2))) char *formatted(const char *format, ...);

pk_value string_of(const char *text);
pk_value list_of_strings(const char *const *strings); /* `strings` ends with NULL */

/* These two free or release what they are given. */
pk_value string_taking(char *text);
pk_value record_taking(const char *const *names, const pk_value *values, size_t count);

/* The items of a list that is being made. All zeros is an empty one. */
typedef struct {
    pk_value *items;
    size_t count;
} list_draft;

void draft_add(list_draft *, pk_value item); /* takes `item` */
pk_value draft_finish(list_draft *);

#endif
