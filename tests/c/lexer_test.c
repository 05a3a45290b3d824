/* lexer_test.c: tokens, literals, and where a diagnostic puts its caret. */
#include "parser/lexer.h"
#include "support/check.h"

#include <string.h>

/* `expected` has a space between tokens, or a newline where a line ended. */
static void assert_tokens(const char *source, const char *expected)
{
    lexer lx;
    text seen = {0};
    assert_ok(lexer_start(&lx, source));
    while (lx.token.kind != TOKEN_END) {
        if (seen.length)
            text_add(&seen, lx.token.starts_line ? "\n" : " ");
        text_append(&seen, lx.token.start, lx.token.length);
        assert_ok(lexer_next(&lx));
    }
    assert_string_equal(text_string(&seen), expected);
    text_free(&seen);
}

static pk_status read_string(const char *source, text *out)
{
    lexer lx;
    TRY(lexer_start(&lx, source));
    return lexer_string(&lx, out);
}

static void assert_string_literal(const char *source, const char *expected)
{
    text contents = {0};
    assert_ok(read_string(source, &contents));
    assert_string_equal(text_string(&contents), expected);
    text_free(&contents);
}

static void assert_refused(const char *source, const char *fragment)
{
    text contents = {0};
    assert_fails(read_string(source, &contents), PK_ERR_SYNTAX, fragment);
    text_free(&contents);
}

/* The diagnostic for the '@' in `source`. */
static const char *diagnose(const char *source)
{
    (void)diagnostic_syntax(source, strchr(source, '@'), "here");
    return pk_last_error();
}

static void splits_names_numbers_and_symbols(void **state)
{
    (void)state;
    assert_tokens("$a_1::b(0x1F,1.5e-3,.5)[0..n]", "$a_1 :: b ( 0x1F , 1.5e-3 , .5 ) [ 0 .. n ]");
    assert_tokens("", "");
}

static void skips_comments_marks_and_every_line_end(void **state)
{
    (void)state;
    assert_tokens("\xEF\xBB\xBF"
                  "a\r\nb\rc\t/* é */d// \xE9\ne/*\n*/f // last",
                  "a\nb\nc d\ne\nf");
    assert_tokens("#!/usr/bin/env -S polykern run\na #!", "a # !");
}

static void strings_decode_escapes_unless_raw(void **state)
{
    (void)state;
    assert_string_literal("\"a\\n\\\"\\\\\\x41\\u00e9\\U0001F600 日\"", "a\n\"\\Aé😀 日");
    assert_string_literal("\"\"\"printf(\"\\n\");\r\n// \"x\"\"\"\"", "printf(\"\\n\");\n// \"x\"");
    assert_string_literal("\"\"", "");
}

static void malformed_tokens_name_their_fault(void **state)
{
    (void)state;
    assert_refused("\"abc\ndef\"", "1:1: this string has no closing quote");
    assert_refused("\"abc\\", "no closing quote");
    assert_refused("\"\"\"abc\"\"", "no closing \"\"\"");
    assert_refused("\n /*/", "2:2: this comment has no closing");
    assert_refused("\"C:\\data\"", "1:4: unknown escape");
    assert_refused("\"\\u12\"", "4 hexadecimal digits");
    assert_refused("\"\\x00\"", "cannot hold U+0000");
    assert_refused("\"\\uD800\"", "cannot hold U+D800");
    assert_refused("\"caf\xE9\"", "1:5: byte 0xE9 is not UTF-8");
    assert_refused("\"\xC0\x80\"", "not UTF-8");
    assert_refused("“a”", "straight quotes");
    assert_refused("1.5f", "1:4: unexpected 'f' in a number");
}

static void caret_lines_up_under_tabs_and_wide_text(void **state)
{
    (void)state;
    assert_string_equal(diagnose("a\r\n\tb @\r\nc"), "2:4: here\n  \tb @\n  \t  ^");
    assert_string_equal(diagnose("\xEF\xBB\xBFé日 @"), "1:4: here\n  é日 @\n      ^");
    assert_string_equal(diagnose("\xFF\x1B@"), "1:3: here\n  ??@\n    ^");
}

static void long_lines_are_cropped_around_the_caret(void **state)
{
    (void)state;
    char line[2001] = {0};
    memset(line, 'x', 2000);
    line[1000] = '@';
    const char *message = diagnose(line);
    const char *excerpt = strchr(message, '\n'), *margin = strrchr(message, '\n');
    assert_non_null(strstr(message, "1:1001: here\n  ...x"));
    assert_non_null(strstr(message, "x...\n"));
    assert_int_equal(strchr(excerpt, '@') - excerpt, strchr(margin, '^') - margin);
    assert_true(strlen(message) < 250);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(splits_names_numbers_and_symbols),
        cmocka_unit_test(skips_comments_marks_and_every_line_end),
        cmocka_unit_test(strings_decode_escapes_unless_raw),
        cmocka_unit_test(malformed_tokens_name_their_fault),
        cmocka_unit_test(caret_lines_up_under_tabs_and_wide_text),
        cmocka_unit_test(long_lines_are_cropped_around_the_caret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
