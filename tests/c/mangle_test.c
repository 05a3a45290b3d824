/* mangle_test.c: mangled names, some of them known. The tests of bind compare many more with g++.
 */
#include "parser/mangle.h"
#include "support/check.h"

static text symbol;

static pk_status mangle(const char *source)
{
    signature parsed;
    text_free(&symbol);
    assert_ok(signature_parse(source, &parsed));
    pk_status status = mangle_symbol(&parsed, &symbol);
    signature_free(&parsed);
    return status;
}

static void assert_mangles(const char *source, const char *expected)
{
    assert_ok(mangle(source));
    assert_string_equal(text_string(&symbol), expected);
}

static void plain_name_is_its_own_symbol(void **state)
{
    (void)state;
    assert_mangles("f(float)", "f");
}

static void repeated_types_are_substituted(void **state)
{
    (void)state;
    assert_mangles("cxx f()", "_Z1fv");
    assert_mangles("cxx f(a: out pointer float, b: inout pointer float)", "_Z1fPfS_");
    assert_mangles("cxx f(string, a: in pointer char)", "_Z1fPKcS0_");
    assert_mangles("cxx f(half, a: in pointer half, const pointer)", "_Z1f6__halfPKS_PKv");
}

static void namespaces_take_slots(void **state)
{
    (void)state;
    assert_mangles("cxx n::g(pointer, pointer)", "_ZN1n1gEPvS0_");
    assert_mangles("cxx a::b::c::d::e::f::g::h::i::j::k::l(pointer, pointer)",
                   "_ZN1a1b1c1d1e1f1g1h1i1j1k1lEPvSA_");
    assert_mangles("cxx std::g(pointer, pointer)", "_ZSt1gPvS_");
}

static void what_cannot_be_mangled_is_refused(void **state)
{
    (void)state;
    assert_fails(mangle("cxx k<int>(float)"), PK_ERR_VALUE, "give the mangled symbol");
    assert_fails(mangle("cxx a::(float)"), PK_ERR_VALUE, "cannot mangle 'a::'");
    assert_fails(mangle("cxx k"), PK_ERR_VALUE, "without its parameters");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(plain_name_is_its_own_symbol),
        cmocka_unit_test(repeated_types_are_substituted),
        cmocka_unit_test(namespaces_take_slots),
        cmocka_unit_test(what_cannot_be_mangled_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
