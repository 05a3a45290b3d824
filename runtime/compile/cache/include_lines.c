/* include_lines.c: finds directives, after joining continued lines and removing comments.
 *
 * Invariant: it may report a directive that the compiler skips, but misses none that it obeys. */
#include "compile/cache/include_lines.h"

#include "parser/utf8.h"

#include <string.h>

enum { MAX_RAW_DELIMITER = 16 };

/* Joins each line that ends in a backslash to the next. */
static void join_lines(char *to)
{
    for (const char *from = to; *from;) {
        if (from[0] == '\\' && from[1] == '\n')
            from += 2;
        else
            *to++ = *from++;
    }
    *to = '\0';
}

/* The length of R"x(...)x" if the word at `start` opens one; else 0. */
static size_t raw_string_length(const char *start, size_t word)
{
    if (word > strlen("u8R") || start[word - 1] != 'R' || start[word] != '"' ||
        strspn(start, "u8UL") != word - 1)
        return 0;
    const char *delimiter = start + word + 1;
    size_t length = strcspn(delimiter, "( \n");
    if (delimiter[length] != '(' || length > MAX_RAW_DELIMITER)
        return 0;
    for (const char *end = delimiter; (end = strchr(end, ')')); end++)
        if (strncmp(end + 1, delimiter, length) == 0 && end[1 + length] == '"')
            return (size_t)(end - start) + length + 2;
    return 0;
}

/* The length of the comment or raw string that starts with this token; else 0. */
static size_t ignored_length(const char *start, size_t token)
{
    if (start[0] == '/' && start[1] == '/')
        return strcspn(start, "\n");
    if (start[0] != '/' || start[1] != '*')
        return raw_string_length(start, token);
    const char *end = start + 2;
    while (*end && !(end[0] == '*' && end[1] == '/'))
        end++;
    return *end ? (size_t)(end - start) + 2 : 0;
}

static void blank_comments(char *at)
{
    while (*at) {
        size_t token = c_token_at(at).length, ignored = ignored_length(at, token);
        memset(at, ' ', ignored);
        at += ignored ? ignored : token;
    }
}

static void scan_has_include(char *at, const include_listener *listener)
{
    while ((at = strstr(at, "__has_include"))) {
        at = (char *)include_skip_blanks(at + c_token_at(at).length);
        if (*at != '(')
            continue;
        char *end = ++at;
        for (int depth = 0; *end && (depth || *end != ')'); end += c_token_at(end).length)
            depth += (*end == '(') - (*end == ')');
        char kept = *end;
        *end = '\0';
        listener->include(listener->user, include_skip_blanks(at), false);
        listener->include(listener->user, include_skip_blanks(at), true);
        *end = kept;
    }
}

static void scan_line(char *line, const include_listener *listener)
{
    const char *name = include_skip_blanks(line);
    if (*name != '#' && strncmp(name, "%:", 2) != 0)
        return;
    name = include_skip_blanks(name + (*name == '#' ? 1 : 2));
    c_token directive = c_token_at(name);
    const char *rest = include_skip_blanks(name + directive.length);
    if (c_token_is(directive, "include") || c_token_is(directive, "import"))
        listener->include(listener->user, rest, false);
    else if (c_token_is(directive, "include_next"))
        listener->include(listener->user, rest, true);
    else if (c_token_is(directive, "define"))
        listener->define(listener->user, rest);
    scan_has_include(line, listener);
}

pk_status include_lines_scan(const char *source, size_t size, const include_listener *listener)
{
    text copy = {0};
    text_append(&copy, source, size);
    for (size_t i = 0; i < copy.length; i++) /* The compiler reads a NUL as a blank. */
        copy.data[i] = (char)(copy.data[i] ? copy.data[i] : ' ');
    pk_status status = utf8_normalize(&copy);
    if (status == PK_OK) {
        join_lines(copy.data);
        blank_comments(copy.data);
        for (char *rest = copy.data; rest;)
            scan_line(strsep(&rest, "\n"), listener);
    }
    text_free(&copy);
    return status;
}
