/* signature_test.c: legacy and NIDL signatures. */
#include "parser/signature.h"
#include "support/check.h"

static signature parsed;

static pk_status list(const char *source)
{
    signature_free(&parsed);
    return signature_parse_list(source, &parsed);
}

static pk_status named(const char *source)
{
    signature_free(&parsed);
    return signature_parse(source, &parsed);
}

static void assert_list_reads(const char *source, const char *expected)
{
    assert_ok(list(source));
    assert_true(parsed.has_list);
    text described = {0};
    signature_describe_list(&parsed, &described);
    assert_string_equal(text_string(&described), expected);
    text_free(&described);
}

static void assert_name_reads(const char *source, const char *name, size_t count)
{
    assert_ok(named(source));
    assert_string_equal(parsed.name, name);
    assert_int_equal(parsed.count, count);
}

static void const_may_come_before_or_after(void **state)
{
    (void)state;
    assert_list_reads("const pointer, pointer const, pointer, const sint32, half const",
                      "const pointer, const pointer, pointer, sint32, half");
}

static void styles_mix_and_any_word_is_a_name(void **state)
{
    (void)state;
    const char *source = "in: in pointer float, pointer, const: out pointer void, "
                         "pointer: inout pointer bfloat16, float: uint64, string";
    assert_list_reads(source, source);
    assert_int_equal(parsed.parameters[3].type->element, PK_TYPE_BFLOAT16);
}

static void list_may_be_empty_or_enclosed(void **state)
{
    (void)state;
    assert_list_reads("", "");
    assert_list_reads(" ( ) ", "");
    assert_list_reads("saxpy(n: sint32, float): sint32", "n: sint32, float");
    assert_fails(list("((float))"), PK_ERR_SYNTAX, "1:2: expected a type");
    assert_fails(list("(float)(float)"), PK_ERR_SYNTAX, "1:8: a signature has one pair");
}

static void layout_and_comments_are_ignored(void **state)
{
    (void)state;
    assert_list_reads("\xEF\xBB\xBF\tx:in pointer/* (\xC3\xA9) */float,\r\n bool // end",
                      "x: in pointer float, bool");
}

static void name_is_a_cxx_expression(void **state)
{
    (void)state;
    assert_name_reads(" k ", "k", 0);
    assert_false(parsed.has_list);
    assert_name_reads("k()", "k", 0);
    assert_true(parsed.has_list);
    assert_name_reads("a::k<V<int, 2u>> (pointer, sint32): void", "a::k<V<int, 2u>>", 2);
    assert_name_reads("k<(3 > 2), 1 << 4, sizeof(int)>(bool)", "k<(3 > 2), 1 << 4, sizeof(int)>",
                      1);
    assert_name_reads("(void (*)(int))k(sint32)", "(void (*)(int))k", 1);
}

static void errors_point_at_their_place(void **state)
{
    (void)state;
    assert_fails(list("float,\n  x: pointer float"), PK_ERR_SYNTAX,
                 "2:6: expected 'in', 'out' or 'inout' before 'pointer'\n"
                 "    x: pointer float\n"
                 "       ^");
    assert_fails(list("pointer, int"), PK_ERR_SYNTAX, "1:10: 'int' is no signature type; they are");
    assert_fails(list("void"), PK_ERR_SYNTAX, "1:1: a parameter can point to void");
    assert_fails(list("float,"), PK_ERR_SYNTAX, "1:7: expected a type");
    assert_fails(list("pointer float"), PK_ERR_SYNTAX, "1:9: expected ','");
    assert_fails(list("const pointer const"), PK_ERR_SYNTAX, "1:15: expected ','");
    assert_fails(list("x: in float"), PK_ERR_SYNTAX, "1:7: expected 'pointer'");
    assert_fails(named("k(float"), PK_ERR_SYNTAX, "1:8: expected ',' or ')'");
    assert_fails(named(""), PK_ERR_SYNTAX, "expected a name");
    assert_fails(named("(float)"), PK_ERR_SYNTAX, "expected a name");
    assert_fails(named("(float): void"), PK_ERR_SYNTAX, "expected a name");
    assert_null(parsed.parameters);
}

static pk_status host(const char *source)
{
    signature_free(&parsed);
    return signature_parse_host(source, &parsed);
}

static void cxx_is_a_prefix_only_before_a_name(void **state)
{
    (void)state;
    assert_name_reads("cxx a::k(float)", "a::k", 1);
    assert_true(parsed.is_cxx);
    assert_name_reads("cxx::k(float)", "cxx::k", 1);
    assert_false(parsed.is_cxx);
    assert_name_reads("cxx(float)", "cxx", 1);
    assert_false(parsed.is_cxx);
}

static void pointer_may_be_on_the_device(void **state)
{
    (void)state;
    assert_list_reads(
        "device pointer const, x: in device pointer float, y: device pointer char",
        "const device pointer, x: in device pointer float, y: inout device pointer char");
    assert_fails(list("device float"), PK_ERR_SYNTAX, "1:8: expected 'pointer' after 'device'");
}

static void host_function_has_a_result_and_may_take_values(void **state)
{
    (void)state;
    assert_ok(host("f(k: value, value): pointer"));
    assert_int_equal(parsed.parameters[1].type->kind, SIGNATURE_HANDLE);
    assert_int_equal(parsed.result.passing, SIGNATURE_INOUT);
    assert_ok(host("f(): string"));
    assert_int_equal(parsed.result.type->kind, SIGNATURE_STRING);
    assert_fails(host("f"), PK_ERR_SYNTAX, "1:2: expected '('");
    assert_fails(host("f()"), PK_ERR_SYNTAX, "1:4: expected ':' and the result type");
    assert_fails(host("f(): void x"), PK_ERR_SYNTAX, "1:11: expected the end");
    assert_fails(host("f(x: in pointer value): void"), PK_ERR_SYNTAX, "not by pointer");
    assert_fails(named("k(value)"), PK_ERR_SYNTAX, "only host functions");
}

static void length_has_a_limit(void **state)
{
    (void)state;
    text source = {0};
    for (int i = 0; i < SIGNATURE_MAX_PARAMETERS; i++)
        text_add(&source, i ? ",bool" : "bool");
    assert_ok(list(text_string(&source)));
    assert_int_equal(parsed.count, SIGNATURE_MAX_PARAMETERS);
    text_add(&source, ",bool");
    assert_fails(list(text_string(&source)), PK_ERR_SYNTAX, "more than 32768 parameters");
    text_free(&source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(const_may_come_before_or_after),
        cmocka_unit_test(styles_mix_and_any_word_is_a_name),
        cmocka_unit_test(list_may_be_empty_or_enclosed),
        cmocka_unit_test(layout_and_comments_are_ignored),
        cmocka_unit_test(name_is_a_cxx_expression),
        cmocka_unit_test(errors_point_at_their_place),
        cmocka_unit_test(cxx_is_a_prefix_only_before_a_name),
        cmocka_unit_test(pointer_may_be_on_the_device),
        cmocka_unit_test(host_function_has_a_result_and_may_take_values),
        cmocka_unit_test(length_has_a_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
