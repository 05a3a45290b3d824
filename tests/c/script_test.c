/* script_test.c: where statements end, and what the parser refuses. */
#include "core/text.h"
#include "parser/script.h"
#include "support/check.h"

#include <stdlib.h>
#include <string.h>

static size_t count_statements(const char *source)
{
    script parsed;
    assert_ok(script_parse(source, &parsed));
    size_t count = 0;
    for (const node *statement = parsed.statements; statement; statement = statement->next)
        count++;
    script_free(&parsed);
    return count;
}

static void assert_refused(const char *source, const char *fragment)
{
    script parsed;
    assert_fails(script_parse(source, &parsed), PK_ERR_SYNTAX, fragment);
}

static void repeat(text *source, const char *piece, size_t times)
{
    while (times--)
        text_add(source, piece);
}

static void grcuda_expressions_may_break_anywhere(void **state)
{
    (void)state;
    assert_int_equal(count_statements("\nfloat\n[\n1\n+\n2\n]\n[\n3\n]\n"), 1);
    assert_int_equal(count_statements("// note\nf\n(\n\"a\"\n,\nb\n)\n"), 1);
    assert_int_equal(count_statements("NS\n::\nname"), 1);
    assert_int_equal(count_statements("\n::\nname"), 1);
}

static void a_line_end_closes_a_complete_statement(void **state)
{
    (void)state;
    assert_int_equal(count_statements("x = float[3]\n[x, x]"), 2);
    assert_int_equal(count_statements("f(1)\n(2)\n-3\n::g"), 4);
    assert_int_equal(count_statements("x =\n1 +\n2; ;y = [\n1,\n2,\n];"), 2);
    assert_int_equal(count_statements(" ;\n// nothing"), 0);
}

static void errors_say_where_and_what(void **state)
{
    (void)state;
    assert_refused("float[100)",
                   "1:10: expected ',' or ']', found ')'\n  float[100)\n           ^");
    assert_refused("x = 1\nf(2,\n3", "2:2: this '(' is never closed");
    assert_refused("1 +\n\n", "1:4: expected an expression, found the end");
    assert_refused("float[]", "expected an index or a size");
    assert_refused("1 2", "1:3: expected ';' or a new line");
    assert_refused("f(a=1, 2)", "1:8: keyword arguments must come after");
    assert_refused("f(a=1, a=2)", "1:8: 'a' is given twice");
    assert_refused("f() = 1", "only a variable or elements");
    assert_refused("true = 1", "only a variable or elements");
    assert_refused("CU = 1", "'CU' cannot be assigned");
    assert_refused("for = 1", "'for' is a reserved word");
    assert_refused("x[1:2:3:4]", "1:8: expected ',' or ']'");
    assert_refused("'a'", "double quotes");
    assert_refused("18446744073709551616", "does not fit in 64 bits");
    assert_refused("1e999", "too large for a float");
}

static void nesting_is_limited(void **state)
{
    (void)state;
    const char *openers[] = {
        "(", "[", "-", "f(", "x[", "f(k=", "x[:", "{a:", "not ", "k<<<", "if a {", "for i in a {"};
    for (size_t i = 0; i < sizeof openers / sizeof *openers; i++) {
        text source = {0};
        repeat(&source, openers[i], 100000);
        assert_refused(source.data, "nested more than 200 deep");
        text_free(&source);
    }
}

static void every_prefix_of_a_script_parses_or_is_refused(void **state)
{
    (void)state;
    const char *whole =
        "x = float[2][0x3] /* é */; x[-1, ::2] = [1.5e3, \"\\u00e9日\"]\r\n"
        "::f(\"\"\"a\"\"\", k=-(1 % 2)).m::n // end\n"
        "for i in 0..2 { if not a or b { k<int><<<1, 2>>>({a: 1}) } else { break } }";
    assert_int_equal(count_statements(whole), 4);
    for (size_t length = 0; length < strlen(whole); length++) {
        char *prefix = strndup(whole, length);
        script parsed;
        pk_status status = script_parse(prefix, &parsed);
        if (status != PK_OK)
            assert_fails(status, PK_ERR_SYNTAX, "^");
        script_free(&parsed);
        free(prefix);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grcuda_expressions_may_break_anywhere),
        cmocka_unit_test(a_line_end_closes_a_complete_statement),
        cmocka_unit_test(errors_say_where_and_what),
        cmocka_unit_test(nesting_is_limited),
        cmocka_unit_test(every_prefix_of_a_script_parses_or_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
