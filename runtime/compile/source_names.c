/* source_names.c: skims CUDA C++ for `__global__` definitions. */
#include "compile/source_names.h"

#include "compile/words.h"

#include <string.h>

typedef struct {
    word name;
    word list; /* its '(' */
} definition;

/* Moves *at past the next kernel's parameter list. */
static bool next_definition(word *at, definition *out)
{
    bool in_head = false;
    for (word w = *at; w.length; w = word_next(w)) {
        in_head = word_is(w, "__global__") || (in_head && !word_is_mark(w, ";{"));
        word list = word_is(word_next(w), "<") && in_head ? word_skip(word_next(w)) : word_next(w);
        if (in_head && word_is_identifier(w) && word_is(list, "(") &&
            word_is(word_skip(list), "{")) {
            *out = (definition){w, list};
            *at = word_skip(list);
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
    for (; w.length && !word_is_mark(w, ",)"); is_scoped = word_is(w, ":"), w = word_skip(w)) {
        in_default |= word_is(w, "=");
        if (in_default ||
            word_is_among(w, "const volatile register struct class enum union typename "
                             "__restrict__ __restrict __grid_constant__"))
            continue;
        if (word_is(w, "(") && word_is_mark(word_next(w), "*&") &&
            word_is_identifier(word_next(word_next(w))))
            name = word_next(word_next(w));
        else if (word_is_identifier(w) && has_type && !is_scoped &&
                 !word_is_among(w, "char short int long double signed unsigned"))
            name = w;
        has_type |= word_is_identifier(w);
    }
    *at = w;
    return name;
}

static size_t count_parameters(word list)
{
    size_t count = 0;
    for (word w = list; word_is_mark(w, "(,"); count++) {
        w = word_next(w);
        read_parameter(&w);
    }
    return count;
}

static word unqualified_name(const char *expression)
{
    word name = {0};
    for (word w = word_first(expression); w.length; w = word_skip(w))
        if (word_is_identifier(w))
            name = w;
    return name;
}

void source_parameter_names(const char *source, const char *kernel, source_name *names,
                            size_t count)
{
    memset(names, 0, count * sizeof *names);
    word wanted = unqualified_name(kernel), at = word_first(source);
    bool is_first = true;
    for (definition found; next_definition(&at, &found);) {
        if (!word_same(found.name, wanted) || count_parameters(found.list) != count)
            continue;
        word w = found.list;
        for (size_t i = 0; i < count; i++) {
            w = word_next(w);
            word name = read_parameter(&w);
            /* Where kernels share a name, only what they agree on is known. */
            names[i] = is_first || word_same(names[i], name) ? name : (word){0};
        }
        is_first = false;
    }
}

void source_list_kernels(const char *source, text *out)
{
    word at = word_first(source);
    const char *separator = "";
    for (definition found; next_definition(&at, &found); separator = ", ")
        text_format(out, "%s%.*s", separator, (int)found.name.length, found.name.start);
}
