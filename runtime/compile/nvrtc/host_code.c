/* host_code.c: splits a source into its declarations at namespace scope, and blanks the host's. */
#include "compile/nvrtc/host_code.h"

#include "compile/c_token.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *start, *end;
    bool is_for_device, is_surely_for_host;
} declaration;

static c_token past_directives(c_token t)
{
    while (c_token_is(t, "#"))
        t = c_token_first(c_token_directive_end(t));
    return t;
}

static bool shows_host_code(c_token t)
{
    bool is_runtime =
        t.length > 4 && strncmp(t.start, "cuda", 4) == 0 && isupper((unsigned char)t.start[4]);
    return strncmp(t.start, "<<<", 3) == 0 || c_token_is(t, "__host__") ||
           ((is_runtime || c_token_is(t, "main")) && c_token_is(c_token_next(t), "("));
}

/* Reads one declaration, and moves *at past it. The opening of a namespace or of `extern "C" {` is
 * a declaration, and so is its closing brace. Both count as device code, so they are never
 * blanked. */
static bool next_declaration(c_token *at, declaration *out)
{
    c_token t = past_directives(*at);
    *out = (declaration){t.start, t.start};
    size_t depth = 0;
    for (bool may_open_scope = false, has_ended = false; t.length && !has_ended;) {
        bool is_scope = !depth && (c_token_is(t, "}") || (may_open_scope && c_token_is(t, "{")));
        c_token following = past_directives(c_token_next(t));
        may_open_scope |=
            c_token_is(t, "namespace") || (*t.start == '"' && c_token_is(following, "{"));
        out->is_for_device |=
            is_scope ||
            c_token_is_one_of(
                t, "__global__ __device__ __constant__ __shared__ __managed__ threadIdx");
        out->is_surely_for_host |= shows_host_code(t);
        out->end = t.start + t.length;
        depth += c_token_is_punctuation(t, "({");
        depth -= depth && c_token_is_punctuation(t, ")}");
        has_ended = is_scope ||
                    (!depth && (c_token_is(t, ";") ||
                                (c_token_is(t, "}") && !c_token_is_punctuation(following, ";,"))));
        t = following;
    }
    *at = t;
    return out->end != out->start;
}

bool host_code_is_present(const char *source)
{
    declaration d;
    for (c_token at = c_token_first(source); next_declaration(&at, &d);)
        if (d.is_surely_for_host && !d.is_for_device)
            return true;
    return false;
}

static const char *start_of_line(const char *at, unsigned long line)
{
    for (; *at && line > 1; at++)
        line -= *at == '\n';
    return at;
}

/* Overwrites tokens with spaces, and keeps directives and comments. */
static void blank_tokens(char *source, const char *start, const char *end)
{
    for (c_token t = c_token_first(start); t.length && t.start < end;
         t = past_directives(c_token_next(t)))
        for (char *c = source + (t.start - source); c < t.start + t.length; c++)
            *c = isspace((unsigned char)*c) ? *c : ' ';
}

/* Blanks the declarations that touch a line, unless one of them is device code. */
static bool blank_line(char *source, unsigned long line)
{
    const char *first = start_of_line(source, line), *last = start_of_line(first, 2);
    const char *start = NULL, *end = NULL;
    declaration d;
    for (c_token at = c_token_first(source); next_declaration(&at, &d) && d.start < last;) {
        if (d.end <= first)
            continue;
        if (d.is_for_device)
            return false;
        start = start ? start : d.start;
        end = d.end;
    }
    if (start)
        blank_tokens(source, start, end);
    return start != NULL;
}

bool host_code_blank(char *source, const char *name, const char *log)
{
    static const char complaint[] = "): error";
    size_t length = strlen(name);
    bool blanked = false;
    for (const char *at = log; *at; at = start_of_line(at, 2)) {
        if (strncmp(at, name, length) != 0 || at[length] != '(')
            continue;
        char *rest;
        unsigned long line = strtoul(at + length + 1, &rest, 10);
        if (strncmp(rest, complaint, strlen(complaint)) == 0)
            blanked |= blank_line(source, line);
    }
    return blanked;
}
