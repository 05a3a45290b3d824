/* lexer.c: splits source text into tokens, and reads the values of literals.
 *
 * Invariant: nothing here depends on the host's locale, and no byte past the
 * source's NUL is read. */
#include "parser/lexer.h"

#include "parser/utf8.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define TRIPLE_QUOTE "\"\"\""
#define NO_BREAK_SPACE "\xC2\xA0" /* comes with text pasted from a web page */

enum { LONGEST_QUOTED_TOKEN = 40 };

static bool begins(const char *at, const char *prefix)
{
    while (*prefix && *at == *prefix) {
        at++;
        prefix++;
    }
    return *prefix == '\0';
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

/* ---- Tokens ---- */

/* Moves next->start past blanks and comments. */
static pk_status skip_blanks(lexer *lx, token *next)
{
    const char *at = next->start;
    for (;;) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r')) {
            next->starts_line |= is_line_end(*at++);
        } else if (utf8_skip_bom(at) != at) {
            at = utf8_skip_bom(at);
        } else if (begins(at, NO_BREAK_SPACE)) {
            at += strlen(NO_BREAK_SPACE);
        } else if (begins(at, "//") || (begins(at, "#!") && lx->token.start == lx->source &&
                                        lx->token.length == 0 && !next->starts_line)) {
            at += strcspn(at, "\r\n");
        } else if (begins(at, "/*")) {
            const char *opening = at;
            for (at += 2; !begins(at, "*/"); at++) {
                if ((lx->ran_out = *at == '\0'))
                    return lexer_fail(lx, opening, "this comment has no closing */");
                next->starts_line |= is_line_end(*at);
            }
            at += 2;
        } else {
            next->start = at;
            return PK_OK;
        }
    }
}

static const char *skip_exponent(const char *at)
{
    if (*at != 'e' && *at != 'E')
        return at;
    const char *digits = at + (at[1] == '+' || at[1] == '-' ? 2 : 1);
    return is_digit(*digits) ? digits + strspn(digits, DIGITS) : at;
}

static pk_status scan_number(const lexer *lx, token *next)
{
    const char *at = next->start;
    next->kind = TOKEN_INTEGER;
    if ((begins(at, "0x") || begins(at, "0X")) && strspn(at + 2, HEX_DIGITS) > 0) {
        at += 2 + strspn(at + 2, HEX_DIGITS);
    } else {
        const char *whole_end = at + strspn(at, DIGITS);
        at = whole_end;
        if (at[0] == '.' && at[1] != '.')
            at += 1 + strspn(at + 1, DIGITS);
        at = skip_exponent(at);
        if (at != whole_end)
            next->kind = TOKEN_FLOAT;
        if (*at == 'j') {
            next->kind = TOKEN_IMAGINARY;
            at++;
        }
    }
    if (is_letter(*at) || (at[0] == '.' && is_digit(at[1])))
        return lexer_fail(lx, at, "unexpected '%c' in a number", *at);
    next->length = (size_t)(at - next->start);
    return PK_OK;
}

static pk_status scan_raw_string(lexer *lx, token *next)
{
    const char *at = next->start + 3;
    for (; !begins(at, TRIPLE_QUOTE); at++) {
        if ((lx->ran_out = *at == '\0'))
            return lexer_fail(lx, next->start, "this string has no closing " TRIPLE_QUOTE);
    }
    /* The last three quotes of a run close the string, so its text may end in a quote. */
    next->length = (size_t)(at - next->start) + strspn(at, "\"");
    return PK_OK;
}

static pk_status scan_string(lexer *lx, token *next)
{
    next->kind = TOKEN_STRING;
    if (begins(next->start, TRIPLE_QUOTE))
        return scan_raw_string(lx, next);
    const char *at = next->start + 1;
    for (; *at != '"'; at++) {
        if (*at == '\\')
            at++;
        if (*at == '\0' || is_line_end(*at))
            return lexer_fail(lx, next->start,
                              "this string has no closing quote on its line (text of several "
                              "lines goes in " TRIPLE_QUOTE ")");
    }
    next->length = (size_t)(at + 1 - next->start);
    return PK_OK;
}

static pk_status fail_encoding(const lexer *lx, const char *at)
{
    return lexer_fail(lx, at, "byte 0x%02X is not UTF-8; save the text as UTF-8",
                      (unsigned char)*at);
}

static pk_status fail_character(const lexer *lx, const char *at)
{
    uint32_t code;
    if (!utf8_decode(at, &code))
        return fail_encoding(lx, at);
    bool is_curly_quote = code >= 0x2018 && code <= 0x201F;
    return lexer_fail(lx, at, "unexpected character U+%04X%s", (unsigned)code,
                      is_curly_quote ? "; strings take straight quotes (\")" : "");
}

static pk_status scan(lexer *lx, token *next)
{
    const char *at = next->start;
    if (is_digit(*at) || (*at == '.' && is_digit(at[1])))
        return scan_number(lx, next);
    if (*at == '"')
        return scan_string(lx, next);
    if (is_letter(*at)) {
        next->kind = TOKEN_NAME;
        while (is_letter(at[next->length]) || is_digit(at[next->length]))
            next->length++;
        return PK_OK;
    }
    if (*at <= ' ' || *at > '~')
        return fail_character(lx, at);
    next->kind = TOKEN_SYMBOL;
    bool is_comparison = at[1] == '=' && strchr("=!<>", *at);
    next->length = is_comparison || begins(at, "::") || begins(at, "..") ? 2 : 1;
    next->length += begins(at, "...") && !is_digit(at[3]);
    return PK_OK;
}

pk_status lexer_next(lexer *lx)
{
    const char *previous_end = lx->token.start + lx->token.length;
    token next = {.kind = TOKEN_END, .start = previous_end};
    TRY(skip_blanks(lx, &next));
    if ((lx->ran_out = *next.start == '\0'))
        next.start = previous_end;
    else
        TRY(scan(lx, &next));
    lx->token = next;
    return PK_OK;
}

pk_status lexer_check_size(const char *source)
{
    enum { MAX_MIB = 64 };
    if (strnlen(source, (MAX_MIB << 20) + 1) > MAX_MIB << 20)
        return error_set(PK_ERR_VALUE, "the source is longer than %d MiB", MAX_MIB);
    return PK_OK;
}

pk_status lexer_start(lexer *lx, const char *source)
{
    *lx = (lexer){.source = source, .token.start = source};
    TRY(lexer_check_size(source));
    return lexer_next(lx);
}

bool lexer_at(const lexer *lx, const char *spelling)
{
    return begins(lx->token.start, spelling) && strlen(spelling) == lx->token.length;
}

void lexer_report_expected(const lexer *lx, const char *what)
{
    const token *found = &lx->token;
    bool is_long = found->length > LONGEST_QUOTED_TOKEN;
    if (found->kind == TOKEN_END)
        error_format("expected %s, found the end of the text", what);
    else if (found->kind == TOKEN_STRING)
        error_format("expected %s, found a string", what);
    else
        error_format("expected %s, found '%.*s%s'", what,
                     is_long ? LONGEST_QUOTED_TOKEN : (int)found->length, found->start,
                     is_long ? "..." : "");
    diagnostic_locate(lx->source, found->start);
}

pk_status lexer_expect(lexer *lx, const char *spelling, const char *context)
{
    if (lexer_at(lx, spelling))
        return lexer_next(lx);
    char what[160];
    snprintf(what, sizeof what, "'%s'%s%s", spelling, context ? " " : "", context ? context : "");
    return lexer_expected(lx, what);
}

/* ---- Literals ---- */

pk_status lexer_integer(const lexer *lx, uint64_t *out)
{
    const char *start = lx->token.start;
    bool is_hex = begins(start, "0x") || begins(start, "0X");
    errno = 0;
    *out = strtoull(start, NULL, is_hex ? 16 : 10);
    return errno ? lexer_fail(lx, start, "this integer does not fit in 64 bits") : PK_OK;
}

pk_status lexer_float(const lexer *lx, double *out)
{
    locale_t c_locale = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    if (!c_locale)
        return error_no_memory();
    *out = strtod_l(lx->token.start, NULL, c_locale);
    freelocale(c_locale);
    if (isinf(*out))
        return lexer_fail(lx, lx->token.start, "this number is too large for a float");
    return PK_OK;
}

/* Reads the escape at *cursor, and moves past it. */
static pk_status read_escape(const lexer *lx, const char **cursor, uint32_t *code)
{
    static const char letters[] = "nrt\\\"'", meanings[] = "\n\r\t\\\"'";
    const char *at = *cursor;
    const char *letter = strchr(letters, at[1]);
    if (letter) {
        *code = (uint32_t)meanings[letter - letters];
        *cursor += 2;
        return PK_OK;
    }
    size_t digits = at[1] == 'x' ? 2 : at[1] == 'u' ? 4 : at[1] == 'U' ? 8 : 0;
    if (digits == 0)
        return lexer_fail(lx, at, "unknown escape; a backslash is written \\\\");
    if (strspn(at + 2, HEX_DIGITS) < digits)
        return lexer_fail(lx, at, "\\%c needs %zu hexadecimal digits", at[1], digits);
    char number[sizeof "0010FFFF"] = "";
    *code = (uint32_t)strtoul(memcpy(number, at + 2, digits), NULL, 16);
    if (*code == 0 || !utf8_is_character(*code))
        return lexer_fail(lx, at, "a string cannot hold U+%04X", (unsigned)*code);
    *cursor += 2 + digits;
    return PK_OK;
}

pk_status lexer_string(const lexer *lx, text *out)
{
    bool is_raw = begins(lx->token.start, TRIPLE_QUOTE);
    size_t quotes = is_raw ? 3 : 1;
    const char *end = lx->token.start + lx->token.length - quotes;
    for (const char *at = lx->token.start + quotes; at < end;) {
        uint32_t code;
        if (*at == '\\' && !is_raw) {
            TRY(read_escape(lx, &at, &code));
        } else if (*at == '\r') { /* A script means the same however its lines end. */
            at += at[1] == '\n' ? 2 : 1;
            code = '\n';
        } else {
            size_t length = utf8_decode(at, &code);
            if (length == 0)
                return fail_encoding(lx, at);
            at += length;
        }
        utf8_append(out, code);
    }
    return text_status(out);
}
