/* source_names.c: scans CUDA C++ for `__global__` definitions. */
#include "compile/source_names.h"

#include <string.h>

typedef struct {
    c_token name;
    c_token list; /* its '(' */
} definition;

/* Moves *at past the next kernel's parameter list. */
static bool next_definition(c_token *at, definition *out)
{
    bool in_head = false;
    for (c_token t = *at; t.length; t = c_token_next(t)) {
        in_head = c_token_is(t, "__global__") || (in_head && !c_token_is_punctuation(t, ";{"));
        c_token list = c_token_is(c_token_next(t), "<") && in_head ? c_token_skip(c_token_next(t))
                                                                   : c_token_next(t);
        if (in_head && c_token_is_identifier(t) && c_token_is(list, "(") &&
            c_token_is(c_token_skip(list), "{")) {
            *out = (definition){t, list};
            *at = c_token_skip(list);
            return true;
        }
    }
    return false;
}

/* Reads one parameter, and leaves *at on the ',' or ')' after it. */
static c_token read_parameter(c_token *at)
{
    c_token name = {0}, t = *at;
    bool has_type = false, in_default = false, is_scoped = false;
    for (; t.length && !c_token_is_punctuation(t, ",)");
         is_scoped = c_token_is(t, ":"), t = c_token_skip(t)) {
        in_default |= c_token_is(t, "=");
        if (in_default ||
            c_token_is_one_of(t, "const volatile register struct class enum union typename "
                                 "__restrict__ __restrict __grid_constant__"))
            continue;
        if (c_token_is(t, "(") && c_token_is_punctuation(c_token_next(t), "*&") &&
            c_token_is_identifier(c_token_next(c_token_next(t))))
            name = c_token_next(c_token_next(t));
        else if (c_token_is_identifier(t) && has_type && !is_scoped &&
                 !c_token_is_one_of(t, "char short int long double signed unsigned"))
            name = t;
        has_type |= c_token_is_identifier(t);
    }
    *at = t;
    return name;
}

static size_t count_parameters(c_token list)
{
    size_t count = 0;
    for (c_token t = list; c_token_is_punctuation(t, "(,"); count++) {
        t = c_token_next(t);
        read_parameter(&t);
    }
    return count;
}

static c_token unqualified_name(const char *expression)
{
    c_token name = {0};
    for (c_token t = c_token_first(expression); t.length; t = c_token_skip(t))
        if (c_token_is_identifier(t))
            name = t;
    return name;
}

void source_parameter_names(const char *source, const char *kernel, c_token *names, size_t count)
{
    memset(names, 0, count * sizeof *names);
    c_token wanted = unqualified_name(kernel), at = c_token_first(source);
    bool is_first = true;
    for (definition found; next_definition(&at, &found);) {
        if (!c_token_equals(found.name, wanted) || count_parameters(found.list) != count)
            continue;
        c_token t = found.list;
        for (size_t i = 0; i < count; i++) {
            t = c_token_next(t);
            c_token name = read_parameter(&t);
            /* For overloaded kernels, keep only the names that all of them use. */
            names[i] = is_first || c_token_equals(names[i], name) ? name : (c_token){0};
        }
        is_first = false;
    }
}

void source_list_kernels(const char *source, text *out)
{
    c_token at = c_token_first(source);
    const char *separator = "";
    for (definition found; next_definition(&at, &found); separator = ", ")
        text_format(out, "%s%.*s", separator, (int)found.name.length, found.name.start);
}

bool source_names_equal(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, " \t");
        b += strspn(b, " \t");
        if (*a != *b || !*a)
            return *a == *b;
    }
}
