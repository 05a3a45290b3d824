/* source_names.c: skims CUDA C++ for `__global__` definitions. */
#include "kernel/source_names.h"

#include <ctype.h>
#include <string.h>

/* A word, a quoted literal or one other character. It is empty at the end. */
typedef source_name word;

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

static word first_word(const char *source)
{
    if (strncmp(source, "\xEF\xBB\xBF", 3) == 0)
        source += 3;
    const char *start = skip_blanks(source), *end = start;
    if (in_name(*start)) {
        while (in_name(*end))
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

static word next(word w)
{
    return first_word(w.start + w.length);
}

static bool same(word a, word b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.start, b.start, a.length) == 0);
}

static bool is(word w, const char *spelling)
{
    return same(w, (word){spelling, strlen(spelling)});
}

static bool is_mark(word w, const char *marks)
{
    return w.length == 1 && strchr(marks, *w.start);
}

static bool is_among(word w, const char *words)
{
    for (word other = first_word(words); other.length; other = next(other))
        if (same(w, other))
            return true;
    return false;
}

static bool is_identifier(word w)
{
    return in_name(*w.start) && !isdigit((unsigned char)*w.start);
}

/* The word after `w`, or after the whole group that `w` opens. */
static word skip(word w)
{
    const char *marks = is(w, "<") ? "<>" : is(w, "(") ? "()" : is(w, "[") ? "[]" : "{}";
    size_t depth = 0;
    do {
        depth += *w.start == marks[0];
        depth -= depth && *w.start == marks[1];
        w = next(w);
    } while (depth && w.length);
    return w;
}

typedef struct {
    word name;
    word list; /* its '(' */
} definition;

/* Moves *at past the next kernel's parameter list. */
static bool next_definition(word *at, definition *out)
{
    bool in_head = false;
    for (word w = *at; w.length; w = next(w)) {
        in_head = is(w, "__global__") || (in_head && !is_mark(w, ";{"));
        word list = is(next(w), "<") && in_head ? skip(next(w)) : next(w);
        if (in_head && is_identifier(w) && is(list, "(") && is(skip(list), "{")) {
            *out = (definition){w, list};
            *at = skip(list);
            return true;
        }
    }
    return false;
}

/* Reads one parameter, and leaves *at on the ',' or ')' after it. */
static word read_parameter(word *at)
{
    word name = {0}, w = *at;
    bool has_type = false, in_default = false, is_scoped = false;
    for (; w.length && !is_mark(w, ",)"); is_scoped = is(w, ":"), w = skip(w)) {
        in_default |= is(w, "=");
        if (in_default || is_among(w, "const volatile register struct class enum union typename "
                                      "__restrict__ __restrict __grid_constant__"))
            continue;
        if (is(w, "(") && is_mark(next(w), "*&") && is_identifier(next(next(w))))
            name = next(next(w));
        else if (is_identifier(w) && has_type && !is_scoped &&
                 !is_among(w, "char short int long double signed unsigned"))
            name = w;
        has_type |= is_identifier(w);
    }
    *at = w;
    return name;
}

static size_t count_parameters(word list)
{
    size_t count = 0;
    for (word w = list; is_mark(w, "(,"); count++) {
        w = next(w);
        read_parameter(&w);
    }
    return count;
}

static word unqualified_name(const char *expression)
{
    word name = {0};
    for (word w = first_word(expression); w.length; w = skip(w))
        if (is_identifier(w))
            name = w;
    return name;
}

void source_parameter_names(const char *source, const char *kernel, source_name *names,
                            size_t count)
{
    memset(names, 0, count * sizeof *names);
    word wanted = unqualified_name(kernel), at = first_word(source);
    bool is_first = true;
    for (definition found; next_definition(&at, &found);) {
        if (!same(found.name, wanted) || count_parameters(found.list) != count)
            continue;
        word w = found.list;
        for (size_t i = 0; i < count; i++) {
            w = next(w);
            word name = read_parameter(&w);
            /* Where kernels share a name, only what they agree on is known. */
            names[i] = is_first || same(names[i], name) ? name : (word){0};
        }
        is_first = false;
    }
}

void source_list_kernels(const char *source, text *out)
{
    word at = first_word(source);
    const char *separator = "";
    for (definition found; next_definition(&at, &found); separator = ", ")
        text_format(out, "%s%.*s", separator, (int)found.name.length, found.name.start);
}
