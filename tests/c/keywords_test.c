/* keywords_test.c: defines that come as a record. */
#include "compile/keywords.h"
#include "core/value.h"
#include "support/check.h"

#include <math.h>

static pk_status read_defines(const pk_value *values, size_t count, keywords *out)
{
    pk_value defines, given;
    assert_ok(pk_record((const char *[]){"A", "B", "C", "D", "E"}, values, count, &defines));
    assert_ok(pk_record((const char *[]){"defines"}, &defines, 1, &given));
    pk_status status = keywords_read(given, false, out);
    pk_release(given);
    pk_release(defines);
    return status;
}

static void each_kind_of_value_is_spelled_as_c_reads_it(void **state)
{
    (void)state;
    pk_value values[] = {pk_int(-4), pk_float(2), pk_bool(true), pk_nil(), pk_nil()};
    assert_ok(value_string("unsigned int", &values[4]));
    keywords read;
    assert_ok(read_defines(values, COUNT_OF(values), &read));
    const char *expected[] = {"-DA=-4", "-DB=2.0", "-DC=1", "-DD", "-DE=unsigned int"};
    assert_int_equal(read.options.count, COUNT_OF(expected));
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_string_equal(read.options.items[i], expected[i]);
    keywords_free(&read);
    pk_release(values[4]);
}

static void value_with_no_spelling_is_refused_by_name(void **state)
{
    (void)state;
    keywords read;
    assert_fails(read_defines((pk_value[]){pk_int(1), pk_float(INFINITY)}, 2, &read), PK_ERR_TYPE,
                 "defines: B: ");
    keywords_free(&read);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_value_is_spelled_as_c_reads_it),
        cmocka_unit_test(value_with_no_spelling_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
