/* What need not wait does not: the back end here runs only what a wait depends on,
 * so the count of launches run shows exactly what the host waited for. */
#include "support/fixture.h"

static void host_read_runs_only_its_writer(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, 8), y = fixture_array(f, 8);
    fixture_launch(f, x, f->none, 10);
    fixture_launch(f, y, f->none, 20);
    assert_int_equal(fixture_launches_run(f), 0);
    assert_int_equal(fixture_get(y, 1), 21);
    assert_int_equal(fixture_launches_run(f), 1);
}

static void host_read_does_not_wait_for_a_later_reader(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, 8);
    fixture_launch(f, x, f->none, 10);
    fixture_launch(f, fixture_array(f, 8), x, 0);
    assert_int_equal(fixture_get(x, 0), 10);
    assert_int_equal(fixture_launches_run(f), 1);
}

static void disjoint_slices_do_not_wait_for_each_other(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, 16);
    fixture_launch(f, fixture_slice(f, x, 0, 8), f->none, 10);
    fixture_launch(f, fixture_slice(f, x, 8, 8), f->none, 20);
    assert_int_equal(fixture_get(x, 8), 20);
    assert_int_equal(fixture_launches_run(f), 1);
    assert_int_equal(fixture_get(x, 7), 17);
}

/* One writer, then two readers; how many run when the second's result is needed? */
static size_t launches_behind_second_reader(const char *option)
{
    fixture *f = fixture_open((unruly_settings){0}, option, NULL);
    pk_value x = fixture_array(f, 8), first = fixture_array(f, 8), second = fixture_array(f, 8);
    fixture_launch(f, x, f->none, 10);
    fixture_launch(f, first, x, 0);
    fixture_launch(f, second, x, 0);
    fixture_get(second, 0);
    size_t run = fixture_launches_run(f);
    fixture_close(f);
    return run;
}

static void readers_run_side_by_side_unless_a_policy_forbids(void **state)
{
    (void)state;
    assert_int_equal(launches_behind_second_reader(NULL), 2);
    assert_int_equal(launches_behind_second_reader("grcuda.DependencyPolicy=no-const"), 3);
    assert_int_equal(launches_behind_second_reader("parent_stream_policy=same-as-parent"), 3);
}

static void sync_execution_finishes_each_launch_on_one_stream(void **state)
{
    (void)state;
    fixture *f = fixture_open((unruly_settings){0}, "execution=sync", NULL);
    for (size_t i = 1; i <= 3; i++) {
        fixture_launch(f, fixture_array(f, 8), f->none, 0);
        assert_int_equal(fixture_launches_run(f), i);
    }
    assert_int_equal(fixture_stat(f, "streams"), 1);
    fixture_close(f);
}

static int64_t streams_for_ten_separate_launches(const char *option)
{
    fixture *f = fixture_open((unruly_settings){0}, option, NULL);
    for (int i = 0; i < 10; i++) {
        fixture_launch(f, fixture_array(f, 8), f->none, 0);
        assert_ok(pk_synchronize(f->context));
    }
    int64_t streams = fixture_stat(f, "streams");
    fixture_close(f);
    return streams;
}

static void idle_streams_are_reused_unless_a_policy_forbids(void **state)
{
    (void)state;
    assert_int_equal(streams_for_ten_separate_launches(NULL), 1);
    assert_int_equal(streams_for_ten_separate_launches("new_stream_policy=always-new"), 10);
}

static void expect_chain_on_one_stream(const char *option, int most_events)
{
    fixture *f = fixture_open((unruly_settings){0}, option, NULL);
    pk_value x = fixture_array(f, 8);
    for (int i = 0; i < 320; i++)
        fixture_launch(f, x, x, 1);
    assert_int_equal(fixture_stat(f, "streams"), 1);
    assert_in_range(fixture_stat(f, "events"), 1, most_events);
    fixture_close(f);
}

static void chain_stays_on_one_stream_with_few_events(void **state)
{
    (void)state;
    expect_chain_on_one_stream("replay=off", 11);
    /* A graph may get an event too, and on a slow host it has as few as six tasks. */
    expect_chain_on_one_stream(NULL, 11 + 320 / 6);
}

static void expect_backlog(const char *option, size_t most)
{
    fixture *f = fixture_open((unruly_settings){0}, option, NULL);
    pk_value x = fixture_array(f, 8);
    for (int i = 0; i < 50000; i++) {
        fixture_launch(f, x, x, 1);
        assert_in_range(unruly_count(f->device).steps_queued, 1, most);
    }
    fixture_close(f);
}

static void host_that_outruns_the_device_is_slowed(void **state)
{
    (void)state;
    expect_backlog("replay=off", 500);
    expect_backlog("replay=on", 7500); /* 125 graphs of 60 */
}

/* Readers of one array, each with a new output, spread over every stream. */
static void host_that_outruns_the_device_with_unrelated_work_is_slowed(void **state)
{
    (void)state;
    fixture *f = fixture_open((unruly_settings){0}, "replay=off", NULL);
    pk_value in = fixture_array(f, 1);
    for (int i = 0; i < 30000; i++) {
        pk_value out;
        assert_ok(pk_array_new(f->context, PK_TYPE_UINT32, &(int64_t){1}, 1, PK_ORDER_C, &out));
        fixture_launch(f, out, in, 1);
        pk_release(out);
        assert_in_range(unruly_count(f->device).steps_queued, 1, 32 * 1000);
    }
    fixture_close(f);
}

static void small_write_between_launches_does_not_wait(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, 1), y = fixture_array(f, 1);
    for (int i = 0; i < 50; i++) {
        assert_ok(pk_set(x, 0, pk_int(i)));
        fixture_launch(f, y, x, 0);
    }
    assert_int_equal(fixture_launches_run(f), 0);
    assert_int_equal(fixture_get(y, 0), 49);
}

static void long_run_of_writes_does_not_wait_and_uploads_once(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, 100000);
    fixture_launch(f, x, f->none, 0);
    for (int i = 0; i < 50000; i++)
        assert_ok(pk_set(x, i, pk_int(i)));
    assert_int_equal(fixture_launches_run(f), 0);
    fixture_launch(f, fixture_array(f, 1), x, 0);
    assert_int_equal(fixture_stat(f, "bytes_uploaded"), 50000 * 4);
    assert_int_equal(fixture_stat(f, "bytes_downloaded"), 0);
    assert_in_range(unruly_count(f->device).steps_queued, 1, 30);
}

static void fresh_array_is_never_transferred(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, 100000);
    assert_int_equal(fixture_get(x, 5), 0);
    assert_int_equal(unruly_count(f->device).bytes_allocated, 0);
    fixture_launch(f, fixture_array(f, 1), x, 0);
    assert_int_equal(fixture_get(x, 99999), 0);
    assert_int_equal(fixture_stat(f, "bytes_uploaded") + fixture_stat(f, "bytes_downloaded"), 0);
}

static void reads_fetch_a_window_that_grows(void **state)
{
    enum { LENGTH = 5000000 }; /* several pinned granules */
    fixture *f = *state;
    pk_value x = fixture_array(f, LENGTH);
    fixture_launch(f, x, f->none, 10);
    assert_int_equal(fixture_get(x, 0), 10);
    assert_in_range(fixture_stat(f, "bytes_downloaded"), 4, 4096);
    int64_t sum = 0;
    for (int64_t i = 0; i < LENGTH; i++)
        sum += fixture_get(x, i);
    assert_int_equal(sum, 48 * 10 + 47 * 48 / 2);
    assert_int_equal(fixture_stat(f, "bytes_downloaded"), LENGTH * 4);
    assert_in_range(fixture_stat(f, "events"), 1, 30);
}

static void mapping_elsewhere_does_not_shrink_the_windows(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, 20000), mapping;
    pk_memory memory = {sizeof memory};
    fixture_launch(f, x, f->none, 10);
    assert_ok(pk_array_map(fixture_slice(f, x, 19000, 1), PK_READ_WRITE, &memory, &mapping));
    for (int64_t i = 0; i < 19000; i++)
        assert_ok(pk_set(x, i, pk_int(fixture_get(x, i) + 1)));
    assert_in_range(fixture_stat(f, "events"), 1, 40);
    pk_value element;
    assert_fails(pk_get(x, 19000, &element), PK_ERR_STATE, "mapped");
    assert_fails(pk_set(x, 19000, pk_int(1)), PK_ERR_STATE, "mapped");
    pk_release(mapping);
    assert_int_equal(fixture_get(x, 0), 11);
}

static void rows_read_in_any_order_become_resident(void **state)
{
    enum { ROWS = 2000, COLUMNS = 32 };
    fixture *f = *state;
    pk_value table = fixture_array(f, (int64_t)ROWS * COLUMNS), out = fixture_array(f, 1);
    assert_ok(pk_assign(table, pk_int(1)));
    for (int64_t i = 0; i < 3L * ROWS; i++) {
        pk_value row;
        assert_ok(pk_slice(table, &(pk_range){i * 733 % ROWS * COLUMNS, COLUMNS, 1}, 1, &row));
        fixture_launch(f, out, row, 0);
        fixture_get(out, 0);
        pk_release(row);
    }
    assert_int_equal(fixture_stat(f, "bytes_uploaded"), ROWS * COLUMNS * 4);
}

static void freeing_does_not_wait_nor_hold_up_the_next_array(void **state)
{
    fixture *f = *state;
    pk_value dropped;
    assert_ok(pk_eval(f->context, "uint32[8]", &dropped));
    fixture_launch(f, dropped, f->none, 10);
    pk_release(dropped);
    pk_value next = fixture_array(f, 8);
    fixture_launch(f, next, f->none, 20);
    assert_int_equal(fixture_get(next, 0), 20);
    assert_int_equal(fixture_launches_run(f), 1);
}

static void temporaries_of_a_host_that_runs_ahead_share_memory(void **state)
{
    fixture *f = *state;
    for (int i = 0; i < 100; i++) {
        pk_value temporary;
        assert_ok(pk_eval(f->context, "uint32[4000000]", &temporary));
        fixture_launch(f, temporary, f->none, 0);
        pk_release(temporary);
    }
    assert_in_range(unruly_count(f->device).bytes_allocated, 1, 100 << 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(host_read_runs_only_its_writer),
        fixture_test(host_read_does_not_wait_for_a_later_reader),
        fixture_test(disjoint_slices_do_not_wait_for_each_other),
        cmocka_unit_test(readers_run_side_by_side_unless_a_policy_forbids),
        cmocka_unit_test(sync_execution_finishes_each_launch_on_one_stream),
        cmocka_unit_test(idle_streams_are_reused_unless_a_policy_forbids),
        cmocka_unit_test(chain_stays_on_one_stream_with_few_events),
        cmocka_unit_test(host_that_outruns_the_device_is_slowed),
        cmocka_unit_test(host_that_outruns_the_device_with_unrelated_work_is_slowed),
        fixture_test(small_write_between_launches_does_not_wait),
        fixture_test(long_run_of_writes_does_not_wait_and_uploads_once),
        fixture_test(fresh_array_is_never_transferred),
        fixture_test(reads_fetch_a_window_that_grows),
        fixture_test(mapping_elsewhere_does_not_shrink_the_windows),
        fixture_test(rows_read_in_any_order_become_resident),
        fixture_test(freeing_does_not_wait_nor_hold_up_the_next_array),
        fixture_test(temporaries_of_a_host_that_runs_ahead_share_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
