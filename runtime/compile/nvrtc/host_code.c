/* host_code.c: cuts a source into the declarations at namespace scope, and blanks some. */
#include "compile/nvrtc/host_code.h"

#include "compile/words.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *start, *end;
    bool is_for_device, is_surely_for_host;
} declaration;

static const char *end_of_directive(const char *at)
{
    for (; *at && *at != '\n'; at++)
        at += *at == '\\' && at[1];
    return at;
}

static word past_directives(word w)
{
    while (word_is(w, "#"))
        w = word_first(end_of_directive(w.start));
    return w;
}

static bool shows_host_code(word w)
{
    bool is_runtime =
        w.length > 4 && strncmp(w.start, "cuda", 4) == 0 && isupper((unsigned char)w.start[4]);
    return strncmp(w.start, "<<<", 3) == 0 || word_is(w, "__host__") ||
           ((is_runtime || word_is(w, "main")) && word_is(word_next(w), "("));
}

/* Moves *at past it. The brace that opens a namespace or `extern "C"` ends one, and the brace that
 * closes it is one by itself. Both count as the device's, so that they stay. */
static bool next_declaration(word *at, declaration *out)
{
    word w = past_directives(*at);
    *out = (declaration){w.start, w.start};
    size_t depth = 0;
    for (bool may_open_scope = false, has_ended = false; w.length && !has_ended;) {
        bool is_scope = !depth && (word_is(w, "}") || (may_open_scope && word_is(w, "{")));
        word following = past_directives(word_next(w));
        may_open_scope |= word_is(w, "namespace") || (*w.start == '"' && word_is(following, "{"));
        out->is_for_device |=
            is_scope ||
            word_is_among(w, "__global__ __device__ __constant__ __shared__ __managed__ threadIdx");
        out->is_surely_for_host |= shows_host_code(w);
        out->end = w.start + w.length;
        depth += word_is_mark(w, "({");
        depth -= depth && word_is_mark(w, ")}");
        has_ended =
            is_scope ||
            (!depth && (word_is(w, ";") || (word_is(w, "}") && !word_is_mark(following, ";,"))));
        w = following;
    }
    *at = w;
    return out->end != out->start;
}

bool host_code_is_present(const char *source)
{
    declaration d;
    for (word at = word_first(source); next_declaration(&at, &d);)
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

/* Directives and comments stay. */
static void blank_words(char *source, const char *start, const char *end)
{
    for (word w = word_first(start); w.length && w.start < end; w = past_directives(word_next(w)))
        for (char *c = source + (w.start - source); c < w.start + w.length; c++)
            *c = isspace((unsigned char)*c) ? *c : ' ';
}

/* Blanks the declarations that are on a line, unless one is the device's. */
static bool blank_line(char *source, unsigned long line)
{
    const char *first = start_of_line(source, line), *last = start_of_line(first, 2);
    const char *start = NULL, *end = NULL;
    declaration d;
    for (word at = word_first(source); next_declaration(&at, &d) && d.start < last;) {
        if (d.end <= first)
            continue;
        if (d.is_for_device)
            return false;
        start = start ? start : d.start;
        end = d.end;
    }
    if (start)
        blank_words(source, start, end);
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
