/* string_tools.c: the builtins str, number and fail, which scripts use to read their
 * arguments and input. */
#include "lang/builtins/string_tools.h"

#include "parser/lexer.h"

#include <math.h>
#include <string.h>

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

/* Accepts a numeric literal of the language, inf or nan, with an optional sign. */
static bool read_number(const char *digits, pk_value *out)
{
    digits += strspn(digits, STRING_BLANKS);
    bool is_negative = *digits == '-';
    digits += is_negative || *digits == '+';
    lexer lx;
    if (lexer_start(&lx, digits) != PK_OK || lx.token.start != digits)
        return false;
    const char *end = digits + lx.token.length;
    if (end[strspn(end, STRING_BLANKS)] != '\0')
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
