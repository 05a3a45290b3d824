/* c_token.c: the tokens of C and C++. Nothing here depends on the locale. */
#include "compile/c_token.h"

#include <string.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool in_name(char c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$' ||
           (unsigned char)c >= 0x80;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r') || *at == '\\') {
            at++;
        } else if (at[0] == '/' && at[1] == '/') {
            at += strcspn(at, "\r\n");
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            at = end ? end + 2 : at + strlen(at);
        } else {
            return at;
        }
    }
}

c_token c_token_at(const char *start)
{
    const char *end = start + (*start != '\0');
    if (*start == '"' || *start == '\'') {
        while (*end && *end != '\n' && *end != *start)
            end += *end == '\\' && end[1] ? 2 : 1;
        end += *end == *start;
    } else if (in_name(*start)) {
        while (in_name(*end) || (is_digit(*start) && *end == '\'' && in_name(end[1])))
            end++;
    }
    return (c_token){start, (size_t)(end - start)};
}

c_token c_token_first(const char *source)
{
    return c_token_at(skip_blanks(source));
}

c_token c_token_next(c_token t)
{
    return c_token_first(t.start + t.length);
}

const char *c_token_directive_end(c_token t)
{
    const char *at = t.start;
    for (; *at && *at != '\n'; at++)
        at += *at == '\\' && at[1];
    return at;
}

bool c_token_equals(c_token a, c_token b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.start, b.start, a.length) == 0);
}

bool c_token_is(c_token t, const char *spelling)
{
    return c_token_equals(t, (c_token){spelling, strlen(spelling)});
}

bool c_token_is_punctuation(c_token t, const char *characters)
{
    return t.length == 1 && strchr(characters, *t.start);
}

bool c_token_is_one_of(c_token t, const char *spellings)
{
    for (c_token other = c_token_first(spellings); other.length; other = c_token_next(other))
        if (c_token_equals(t, other))
            return true;
    return false;
}

bool c_token_is_identifier(c_token t)
{
    return in_name(*t.start) && !is_digit(*t.start);
}

c_token c_token_skip(c_token t)
{
    const char *brackets = c_token_is(t, "<")   ? "<>"
                           : c_token_is(t, "(") ? "()"
                           : c_token_is(t, "[") ? "[]"
                                                : "{}";
    size_t depth = 0;
    do {
        depth += *t.start == brackets[0];
        depth -= depth && *t.start == brackets[1];
        t = c_token_next(t);
    } while (depth && t.length);
    return t;
}
