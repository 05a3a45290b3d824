/* words.c: splits CUDA C++ into words. */
#include "compile/words.h"

#include <ctype.h>
#include <string.h>

static bool in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        if (isspace((unsigned char)*at) || *at == '\\') {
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

word word_first(const char *source)
{
    const char *start = skip_blanks(source), *end = start;
    if (in_name(*start)) {
        while (in_name(*end) || (*end == '\'' && isdigit((unsigned char)*start)))
            end++;
    } else if (*start == '"' || *start == '\'') {
        for (end++; *end && *end != *start && *end != '\n'; end++)
            end += end[0] == '\\' && end[1];
        end += *end != '\0';
    } else {
        end += *end != '\0';
    }
    return (word){start, (size_t)(end - start)};
}

word word_next(word w)
{
    return word_first(w.start + w.length);
}

bool word_same(word a, word b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.start, b.start, a.length) == 0);
}

bool word_is(word w, const char *spelling)
{
    return word_same(w, (word){spelling, strlen(spelling)});
}

bool word_is_mark(word w, const char *marks)
{
    return w.length == 1 && strchr(marks, *w.start);
}

bool word_is_among(word w, const char *words)
{
    for (word other = word_first(words); other.length; other = word_next(other))
        if (word_same(w, other))
            return true;
    return false;
}

bool word_is_identifier(word w)
{
    return in_name(*w.start) && !isdigit((unsigned char)*w.start);
}

word word_skip(word w)
{
    const char *marks = word_is(w, "<")   ? "<>"
                        : word_is(w, "(") ? "()"
                        : word_is(w, "[") ? "[]"
                                          : "{}";
    size_t depth = 0;
    do {
        depth += *w.start == marks[0];
        depth -= depth && *w.start == marks[1];
        w = word_next(w);
    } while (depth && w.length);
    return w;
}

bool words_same_but_for_spaces(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " \t");
        b += strspn(b, " \t");
        if (*a != *b || !*a)
            return *a == *b;
    }
}
