/* string_tools.c: the builtins str, split, number and fail, which scripts use to read their
 * arguments and input. */
#include "lang/builtins/string_tools.h"

#include "parser/lexer.h"

#include <math.h>
#include <string.h>

#define BLANKS " \t\n\r\f\v"

pk_status strings_append(const pk_value *values, size_t count, const char *separator, text *out)
{
    pk_status status = PK_OK;
    for (size_t i = 0; i < count && status == PK_OK; i++) {
        text_add(out, i > 0 ? separator : "");
        size_t length;
        const char *string = pk_string_text(values[i], &length);
        if (string)
            text_append(out, string, length);
        else
            status = value_describe(values[i], out);
    }
    if (status != PK_OK)
        text_free(out);
    return status;
}

pk_status strings_join(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l;
    text joined = {0};
    TRY(strings_append(args, count, "", &joined));
    return value_from_text(&joined, out);
}

pk_status strings_fail(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l, (void)out;
    text message = {0};
    TRY(strings_append(args, count, " ", &message));
    error_format("%s", text_string(&message));
    text_free(&message);
    return PK_ERR_VALUE;
}

/* Returns the next piece and moves *rest past it, or returns NULL at the end. If `separator` is
 * NULL, any run of blanks separates two pieces. */
static const char *next_piece(const char **rest, const char *separator, size_t *length)
{
    const char *start = *rest;
    if (!start)
        return NULL;
    if (!separator) {
        start += strspn(start, BLANKS);
        *length = strcspn(start, BLANKS);
        *rest = start + *length;
        return *length ? start : NULL;
    }
    const char *end = strstr(start, separator);
    *length = end ? (size_t)(end - start) : strlen(start);
    *rest = end ? end + strlen(separator) : NULL;
    return start;
}

pk_status strings_split(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l;
    const char *whole, *separator = NULL;
    TRY(value_read_string(args[0], "the text to split", &whole));
    if (count > 1)
        TRY(value_read_string(args[1], "the separator", &separator));
    if (separator && !*separator)
        return error_set(PK_ERR_VALUE, "the separator cannot be empty");
    size_t piece_count = 0, length = 0;
    for (const char *rest = whole; next_piece(&rest, separator, &length);)
        piece_count++;
    pk_value *pieces = NULL;
    pk_status status = value_new_list(piece_count, &pieces, out);
    for (size_t i = 0; i < piece_count && status == PK_OK; i++) {
        const char *piece = next_piece(&whole, separator, &length);
        status = pk_string(piece, length, &pieces[i]);
    }
    return value_keep_if(status, out);
}

/* Accepts a numeric literal of the language, inf or nan, with an optional sign. */
static bool read_number(const char *digits, pk_value *out)
{
    digits += strspn(digits, BLANKS);
    bool is_negative = *digits == '-';
    digits += is_negative || *digits == '+';
    lexer lx;
    if (lexer_start(&lx, digits) != PK_OK || lx.token.start != digits)
        return false;
    const char *end = digits + lx.token.length;
    if (end[strspn(end, BLANKS)] != '\0')
        return false;
    uint64_t whole;
    if (lx.token.kind == TOKEN_INTEGER) {
        if (lexer_integer(&lx, &whole) != PK_OK || (is_negative && whole > (uint64_t)INT64_MIN))
            return false;
        *out = is_negative ? pk_int((int64_t)(0 - whole)) : pk_uint(whole);
        return true;
    }
    double real = lexer_at(&lx, "inf") ? INFINITY : NAN;
    if (!lexer_at(&lx, "inf") && !lexer_at(&lx, "nan") &&
        (lx.token.kind != TOKEN_FLOAT || lexer_float(&lx, &real) != PK_OK))
        return false;
    *out = pk_float(is_negative ? -real : real);
    return true;
}

pk_status strings_number(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l, (void)count;
    const char *digits;
    TRY(value_read_string(args[0], "the text of a number", &digits));
    if (!read_number(digits, out))
        return error_set(PK_ERR_VALUE, "\"%s\" is no number that fits in 64 bits", digits);
    return PK_OK;
}
