/* text.h: a growing string. All zeros is empty.
 *
 * Running out of memory sets `failed` and drops later additions, so a caller
 * checks once, at the end. */
#ifndef CORE_TEXT_H
#define CORE_TEXT_H

#include "core/error.h"

#include <stdarg.h>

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

#endif
