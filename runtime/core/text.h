/* text.h: a growing string. All zeros is empty.
 *
 * Running out of memory sets `failed` and drops later additions, so a caller
 * checks once, at the end. */
#ifndef CORE_TEXT_H
#define CORE_TEXT_H

#include "core/error.h"

#include <stdarg.h>
#include <string.h>

typedef struct {
    char *data;
    size_t length, capacity;
    bool failed;
} text;

void text_append(text *, const char *bytes, size_t length);
void text_add(text *, const char *string);
PRINTF_LIKE(2) void text_format(text *, const char *format, ...);
void text_vformat(text *, const char *format, va_list args) __attribute__((format(printf, 2, 0)));

/* NUL-terminated and never NULL; valid until the next change. */
const char *text_string(const text *);

/* PK_ERR_MEMORY if an addition was dropped. */
pk_status text_status(const text *);

void text_free(text *);

/* A text can also hold a list of strings, each ending in a NUL. text_next() returns the one after
 * `previous`, or the first if that is NULL. It returns NULL at the end. */
void text_push(text *list, const char *string);
const char *text_next(const text *list, const char *previous);

/* Returns the rest of `string` if it starts with `prefix`; else NULL. */
static inline const char *string_after(const char *string, const char *prefix)
{
    return strncmp(string, prefix, strlen(prefix)) == 0 ? string + strlen(prefix) : NULL;
}

/* Moves *at past `prefix`, and returns whether it was there. */
static inline bool string_take(const char **at, const char *prefix)
{
    const char *rest = string_after(*at, prefix);
    *at = rest ? rest : *at;
    return rest != NULL;
}

#endif
