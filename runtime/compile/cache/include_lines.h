/* include_lines.h: finds the #include and #define directives of C++ text, ignoring #if. */
#ifndef COMPILE_CACHE_INCLUDE_LINES_H
#define COMPILE_CACHE_INCLUDE_LINES_H

#include "compile/c_token.h"
#include "core/text.h"

typedef struct {
    /* `operand` runs to the end of its line, or of the __has_include that holds it.
     * With `is_next`, the search starts past the including file's own folder. */
    void (*include)(void *user, const char *operand, bool is_next);
    /* "NAME body" or "NAME(a, b) body" */
    void (*define)(void *user, const char *definition);
    void *user;
} include_listener;

pk_status include_lines_scan(const char *source, size_t size, const include_listener *);

static inline const char *include_skip_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t' || *at == '\f' || *at == '\v')
        at++;
    return at;
}

#endif
