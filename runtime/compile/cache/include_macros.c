/* include_macros.c: expands macros without knowing which of their definitions are in force.
 *
 * It tries every combination: each macro that it meets has one of its definitions, or none. It
 * gives up on recursion, on variadic macros and on the compiler's built-in macros. */
#include "compile/cache/include_macros.h"

#include "compile/cache/include_lines.h"

#include <string.h>

enum { MAX_MACROS = 32, MAX_PARAMETERS = 16, MAX_DEPTH = 32, MAX_STEPS = 20000, MAX_LENGTH = 8192 };

/* Any number of tokens in a row. */
typedef c_token span;

typedef struct {
    const text *definitions;
    /* The macros met so far, in order. `chosen` is NULL where one is taken as undefined. */
    struct {
        span name;
        const char *chosen;
    } macros[MAX_MACROS];
    size_t macro_count, steps;
    bool gave_up;
} expander;

typedef struct {
    span parameters[MAX_PARAMETERS], arguments[MAX_PARAMETERS];
    size_t count;
} macro_call;

static void expand(expander *, span input, int depth, text *out);

static span trimmed(const char *start, const char *end)
{
    start = include_skip_blanks(start);
    while (end > start && include_skip_blanks(end - 1) >= end)
        end--;
    return (span){start, end > start ? (size_t)(end - start) : 0};
}

/* ---- Choosing definitions ---- */

/* Returns the definition of `name` that follows `previous`, or the first if that is NULL. */
static const char *next_definition(const text *all, span name, const char *previous)
{
    for (const char *at = previous; (at = text_next(all, at));)
        if (*at == *name.start && c_token_equals(c_token_at(at), name))
            return at;
    return NULL;
}

static const char *definition_of(expander *self, span name)
{
    for (size_t i = 0; i < self->macro_count; i++)
        if (c_token_equals(self->macros[i].name, name))
            return self->macros[i].chosen;
    const char *first = next_definition(self->definitions, name, NULL);
    if (!first || self->macro_count == MAX_MACROS) {
        self->gave_up |= first || (name.length > 2 && strncmp(name.start, "__", 2) == 0);
        return NULL;
    }
    self->macros[self->macro_count].name = c_token_at(first);
    return self->macros[self->macro_count++].chosen = first;
}

/* Moves to the next combination, varying the last macro first. Returns false after the last one. */
static bool choose_next(expander *self)
{
    while (self->macro_count && !self->macros[self->macro_count - 1].chosen)
        self->macro_count--;
    if (!self->macro_count)
        return false;
    size_t last = self->macro_count - 1;
    self->macros[last].chosen =
        next_definition(self->definitions, self->macros[last].name, self->macros[last].chosen);
    return true;
}

/* ---- Expanding ---- */

/* Splits the "(a, b)" at `open`. Returns what follows it, or NULL. */
static const char *split_list(const char *open, span items[MAX_PARAMETERS], size_t *count)
{
    const char *start = open + 1;
    int depth = 0;
    *count = 0;
    for (const char *at = start; *at && *count < MAX_PARAMETERS; at += c_token_at(at).length) {
        if (depth == 0 && (*at == ',' || *at == ')')) {
            items[(*count)++] = trimmed(start, at);
            start = at + 1;
            if (*at == ')')
                return start;
        }
        depth += (*at == '(') - (*at == ')');
    }
    return NULL;
}

static const span *argument_for(const macro_call *call, span token)
{
    for (size_t i = 0; i < call->count; i++)
        if (c_token_equals(call->parameters[i], token))
            return &call->arguments[i];
    return NULL;
}

static bool is_paste(const char *at)
{
    return strncmp(include_skip_blanks(at), "##", 2) == 0;
}

static void substitute(expander *self, const char *body, const macro_call *call, int depth,
                       text *out)
{
    bool follows_paste = false;
    for (const char *at = include_skip_blanks(body); *include_skip_blanks(at);) {
        if (is_paste(at)) {
            at = include_skip_blanks(include_skip_blanks(at) + 2);
            follows_paste = true;
            continue;
        }
        bool is_quoted = *at == '#';
        span token = c_token_at(is_quoted ? include_skip_blanks(at + 1) : at);
        const span *argument = argument_for(call, token);
        at = token.start + token.length;
        if (!argument)
            text_append(out, token.start, token.length);
        else if (is_quoted)
            text_format(out, "\"%.*s\"", (int)argument->length, argument->start);
        else if (follows_paste || is_paste(at))
            text_append(out, argument->start, argument->length);
        else
            expand(self, *argument, depth + 1, out);
        follows_paste = false;
    }
}

/* If `name` starts a use of a macro, gives its replacement followed by the rest of the input. */
static bool replace(expander *self, span name, int depth, text *out)
{
    const char *definition = definition_of(self, name), *rest = name.start + name.length;
    if (!definition)
        return false;
    const char *body = definition + name.length;
    macro_call call = {0};
    if (*body == '(') {
        if (*include_skip_blanks(rest) != '(')
            return false;
        size_t given;
        body = split_list(body, call.parameters, &call.count);
        rest = split_list(include_skip_blanks(rest), call.arguments, &given);
        self->gave_up |= !body || !rest || strstr(definition, "...");
        if (!body || !rest || given != call.count)
            return false;
    }
    substitute(self, body, &call, depth, out);
    text_add(out, rest);
    return true;
}

static void expand(expander *self, span input, int depth, text *out)
{
    text pending = {0};
    text_append(&pending, input.start, input.length);
    for (const char *at = text_string(&pending); *at && !self->gave_up;) {
        span token = c_token_at(at);
        text replaced = {0};
        if (++self->steps > MAX_STEPS || depth > MAX_DEPTH || pending.length > MAX_LENGTH) {
            self->gave_up = true;
        } else if (replace(self, token, depth, &replaced)) {
            text_free(&pending);
            pending = replaced;
            at = text_string(&pending);
        } else {
            text_append(out, token.start, token.length);
            at += token.length;
        }
    }
    self->gave_up |= pending.failed;
    text_free(&pending);
}

bool include_macros_expand(const text *definitions, const char *operand, text *out)
{
    expander self = {.definitions = definitions};
    do {
        expand(&self, (span){operand, strlen(operand)}, 0, out);
        text_append(out, "", 1);
    } while (!self.gave_up && choose_next(&self));
    return !self.gave_up && !out->failed;
}
