/* include_lines.c: the first phases of translation, as far as finding directives needs them.
 *
 * Invariant: it may report a directive that the compiler skips, but misses none that it obeys. */
#include "compile/cache/include_lines.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_RAW_DELIMITER = 16 };

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_in_word(char c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$' ||
           (unsigned char)c >= 0x80;
}

size_t include_token_length(const char *start)
{
    const char *end = start + 1;
    if (*start == '"' || *start == '\'') {
        while (*end && *end != '\n' && *end != *start)
            end += *end == '\\' && end[1] ? 2 : 1;
        end += *end == *start;
    } else if (is_in_word(*start)) {
        while (is_in_word(*end) || (is_digit(*start) && *end == '\'' && is_in_word(end[1])))
            end++;
    }
    return *start ? (size_t)(end - start) : 0;
}

/* A copy with plain line ends and no NULs, in which continued lines are joined. */
static char *join_lines(const char *source, size_t size)
{
    char *joined = calloc(size + 1, 1);
    size_t length = 0, i = size >= 3 && memcmp(source, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    for (bool may_continue = false; joined && i < size; i++) {
        char c = source[i];
        if (c == '\r' && i + 1 < size && source[i + 1] == '\n')
            continue;
        if (c == '\r')
            c = '\n';
        if (c == '\n' && may_continue)
            joined[--length] = '\0';
        else
            joined[length++] = (char)(c ? c : ' ');
        may_continue = c == '\\';
    }
    return joined;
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
        size_t token = include_token_length(at), ignored = ignored_length(at, token);
        memset(at, ' ', ignored);
        at += ignored ? ignored : token;
    }
}

static bool is_word(const char *token, size_t length, const char *word)
{
    return strlen(word) == length && memcmp(token, word, length) == 0;
}

static void scan_probes(char *at, const include_listener *listener)
{
    while ((at = strstr(at, "__has_include"))) {
        at = (char *)include_skip_blanks(at + include_token_length(at));
        if (*at != '(')
            continue;
        char *end = ++at;
        for (int depth = 0; *end && (depth || *end != ')'); end += include_token_length(end))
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
    size_t length = include_token_length(name);
    const char *rest = include_skip_blanks(name + length);
    if (is_word(name, length, "include") || is_word(name, length, "import"))
        listener->include(listener->user, rest, false);
    else if (is_word(name, length, "include_next"))
        listener->include(listener->user, rest, true);
    else if (is_word(name, length, "define"))
        listener->define(listener->user, rest);
    scan_probes(line, listener);
}

pk_status include_lines_scan(const char *source, size_t size, const include_listener *listener)
{
    char *copy = join_lines(source, size), *rest = copy;
    if (!copy)
        return error_no_memory();
    blank_comments(copy);
    while (rest)
        scan_line(strsep(&rest, "\n"), listener);
    free(copy);
    return PK_OK;
}
