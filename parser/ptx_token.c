/* ptx_token.c: the PTX reader's tokens and storage. A token is a span of the text. */
#include "core/os/stack.h"
#include "parser/ptx_reader.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 128 };

_Noreturn void ptx_expected(reader *r, const char *what)
{
    const char *found = r->length ? r->token : "end of text";
    int shown = r->length && r->length < 40 ? (int)r->length : 40;
    r->error->line = r->line;
    snprintf(r->error->message, sizeof r->error->message, "expected %s, found '%.*s'", what, shown,
             found);
    longjmp(r->failed, 1);
}

void *ptx_allocate(reader *r, size_t bytes)
{
    void *memory = ptx_arena_allocate(&r->module->storage->arena, bytes);
    if (!memory) {
        *r->error = (ptx_error){r->line, true, "out of host memory"};
        longjmp(r->failed, 1);
    }
    return memory;
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_word(char c)
{
    return is_digit(c) || is_letter(c) || c == '_' || c == '$' || c == '%' || c == '.';
}

static const char *skip_blanks(reader *r, const char *p)
{
    for (;;) {
        if (isspace((unsigned char)*p)) {
            r->line += *p++ == '\n';
        } else if (p[0] == '/' && p[1] == '/') {
            p += strcspn(p, "\n");
        } else if (p[0] == '/' && p[1] == '*') {
            for (p += 2; p[0] != '*' || p[1] != '/'; p++) {
                if (!*p)
                    ptx_expected(r, "the end of a comment");
                r->line += *p == '\n';
            }
            p += 2;
        } else {
            return p;
        }
    }
}

static const char *word_end(const char *start, bool split_at_dots)
{
    const char *p = start + 1;
    bool decimal = is_digit(start[0]) && !(start[0] == '0' && is_letter(start[1]));
    for (;;) {
        bool exponent_sign = decimal && (*p == '-' || *p == '+') && (p[-1] == 'e' || p[-1] == 'E');
        if (p[0] == ':' && p[1] == ':')
            p += 2;
        else if (exponent_sign || (is_word(*p) && !(split_at_dots && *p == '.')))
            p++;
        else
            return p;
    }
}

void ptx_advance(reader *r)
{
    r->previous_end = r->token + r->length;
    const char *p = r->token = skip_blanks(r, r->previous_end);
    r->length = 0;
    if (is_word(*p)) {
        p = word_end(p, *p == '.');
    } else if (*p == '"') {
        for (p++; *p != '"'; p += p[0] == '\\' && p[1] ? 2 : 1)
            if (!*p)
                ptx_expected(r, "a closing quote");
        p++;
    } else if (*p) {
        bool doubled = p[1] == *p && strchr("<>&|", *p);
        p += doubled || (p[1] == '=' && strchr("<>=!", *p)) ? 2 : 1;
    }
    r->length = (size_t)(p - r->token);
}

bool ptx_at(const reader *r, const char *text)
{
    return strncmp(r->token, text, r->length) == 0 && text[r->length] == '\0';
}

bool ptx_take(reader *r, const char *text)
{
    if (!ptx_at(r, text))
        return false;
    ptx_advance(r);
    return true;
}

void ptx_require(reader *r, const char *text)
{
    if (!ptx_take(r, text))
        ptx_expected(r, text);
}

void ptx_skip_past(reader *r, const char *text)
{
    while (r->length && !ptx_at(r, text))
        ptx_advance(r);
    ptx_require(r, text);
}

void ptx_skip_rest_of_line(reader *r, int line)
{
    while (r->length && r->line == line)
        ptx_advance(r);
}

const char *ptx_word(reader *r)
{
    if (!is_word(*r->token))
        ptx_expected(r, "a name");
    const char *copy = memcpy(ptx_allocate(r, r->length + 1), r->token, r->length);
    ptx_advance(r);
    return copy;
}

const char *ptx_name(reader *r)
{
    if (*r->token == '.')
        ptx_expected(r, "a name");
    return ptx_word(r);
}

const char *ptx_text_since(reader *r, const char *start)
{
    if (start == r->token)
        return NULL;
    size_t length = (size_t)(r->previous_end - start);
    return memcpy(ptx_allocate(r, length + 1), start, length);
}

uint64_t ptx_integer(reader *r, size_t prefix, int base, uint64_t limit)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(r->token + prefix, &end, base);
    if (!is_digit(*r->token) || errno || value > limit ||
        end + (*end == 'U') != r->token + r->length)
        ptx_expected(r, "a number in range");
    ptx_advance(r);
    return value;
}

uint32_t ptx_count(reader *r)
{
    return (uint32_t)ptx_integer(r, 0, 0, UINT32_MAX);
}

void ptx_descend(reader *r)
{
    if (++r->depth > MAX_DEPTH)
        ptx_expected(r, "nesting at most 128 deep");
    if (stack_check(0) != PK_OK)
        ptx_expected(r, "nesting that this thread's stack has room for");
}
