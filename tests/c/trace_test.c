/* Recordings on the unruly back end, whose times are exact and whose faults are for good. */
#include "support/fixture.h"

#include <string.h>

static pk_value invoke(fixture *f, pk_value object, const char *name, const pk_value *args,
                       size_t count)
{
    pk_value method, result;
    assert_ok(pk_member(object, name, &method));
    assert_ok(pk_call(fixture_keep(f, method), args, count, &result));
    return fixture_keep(f, result);
}

static const char *view(fixture *f, pk_value recording, const char *name)
{
    return pk_string_text(invoke(f, recording, name, NULL, 0), NULL);
}

static pk_value record(fixture *f)
{
    pk_value recording;
    assert_ok(pk_eval(f->context, "record()", &recording));
    return fixture_keep(f, recording);
}

static void device_time_is_the_devices_own(void **state)
{
    enum { LAUNCHES = 1000 };
    fixture *f = *state;
    pk_value x = fixture_array(f, 4), seconds;
    fixture_launch(f, x, f->none, 0);
    pk_value recording = record(f);
    for (unsigned i = 0; i < LAUNCHES; i++)
        fixture_launch(f, x, f->none, 2 * i);
    assert_ok(pk_member(recording, "device_time", &seconds));
    assert_true(seconds.as.f == (double)LAUNCHES * UNRULY_STEP_NS / 1e9);
}

static void bytes_that_are_not_utf8_are_spelled_out(void **state)
{
    static const char name[] = "caf\xe9 \xed\xa0\x80";
    fixture *f = *state;
    pk_value recording = record(f), args[2] = {fixture_array(f, 4)};
    assert_ok(pk_string(name, strlen(name), &args[1]));
    fixture_keep(f, args[1]);
    invoke(f, recording, "name", args, 2);
    fixture_launch(f, args[0], f->none, 0);
    assert_int_equal(fixture_get(args[0], 1), 1);
    assert_non_null(strstr(view(f, recording, "dag"), "caf\\\\xe9 \\\\xed\\\\xa0\\\\x80"));
    assert_non_null(strstr(view(f, recording, "timeline"), "caf\\\\xe9 \\\\xed\\\\xa0\\\\x80"));
    assert_non_null(strstr(view(f, recording, "svg"), "caf\\xe9 \\xed\\xa0\\x80"));
}

static void recording_is_readable_after_a_fault(void **state)
{
    fixture *f = *state;
    pk_value recording = record(f), x = fixture_array(f, 4);
    fixture_launch(f, x, f->none, 0);
    fixture_launch(f, x, f->none, 0);
    unruly_fault(f->device);
    assert_int_equal(pk_synchronize(f->context), PK_ERR_FAULT);
    invoke(f, recording, "stop", NULL, 0);
    assert_non_null(strstr(view(f, recording, "dag"), "n1 -> n2"));
    assert_non_null(strstr(view(f, recording, "summary"), "have no time: 3."));
}

static void recording_may_be_dropped_while_its_tasks_are_queued(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, 4), recording;
    assert_ok(pk_eval(f->context, "record()", &recording));
    fixture_launch(f, x, f->none, 2);
    pk_release(recording);
    assert_int_equal(fixture_launches_run(f), 0);
    assert_int_equal(fixture_get(x, 1), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(device_time_is_the_devices_own),
        fixture_test(bytes_that_are_not_utf8_are_spelled_out),
        fixture_test(recording_is_readable_after_a_fault),
        fixture_test(recording_may_be_dropped_while_its_tasks_are_queued),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
