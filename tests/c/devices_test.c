/* devices_test.c: where launches run, and how bytes get there, on a stand-in for four GPUs. */
#include "core/value.h"
#include "support/fake_driver.h"
#include "support/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LENGTH = 1 << 20, BYTES = LENGTH * sizeof(unsigned) };

static fake_driver *driver;

#define OPEN(...) fixture_open_with((const char *[]){"cache=on", __VA_ARGS__, NULL})

static int set_up(void **state)
{
    (void)state;
    driver->machine = (fake_machine){.gpu_count = 4, .allows_peer_access = true};
    driver->peer_copies = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    fake_driver_assert_clean();
    return 0;
}

static int64_t launches_on(fixture *f, unsigned device)
{
    char name[32];
    snprintf(name, sizeof name, "device%u_launches", device);
    return fixture_stat(f, name);
}

/* Gives the device that ran it. */
static unsigned launch_where(fixture *f, unsigned count, pk_value out, pk_value a, pk_value b)
{
    int64_t before[FAKE_MAX_GPUS];
    for (unsigned i = 0; i < count; i++)
        before[i] = launches_on(f, i);
    assert_ok(mix_launch(f->mix, out, a, b, 0, 0));
    unsigned device = 0;
    while (device < count && launches_on(f, device) == before[device])
        device++;
    return device;
}

static pk_value array_on_host(fixture *f, int64_t length)
{
    pk_value array = fixture_array(f, length), mapping;
    pk_memory memory = {sizeof memory};
    assert_ok(pk_array_map(array, PK_WRITE, &memory, &mapping));
    for (int64_t i = 0; i < length; i++)
        ((unsigned *)memory.data)[i] = (unsigned)i;
    pk_release(mapping);
    return array;
}

static void independent_chains_spread_and_stay(void **state)
{
    (void)state;
    fixture *f = OPEN("devices=4");
    pk_value chains[8];
    for (int i = 0; i < 8; i++)
        chains[i] = array_on_host(f, LENGTH);
    for (unsigned step = 0; step < 8 * 50; step++)
        fixture_launch(f, chains[step % 8], f->none, 1);
    for (unsigned device = 0; device < 4; device++)
        assert_int_equal(launches_on(f, device), 100);
    assert_int_equal(fixture_stat(f, "bytes_between_devices"), 0);
    assert_int_equal(fixture_stat(f, "bytes_uploaded"), 8 * BYTES);
    fixture_close(f);
}

static void only_the_first_of_many_like_joins_moves_a_result(void **state)
{
    (void)state;
    fixture *f = OPEN("devices=4");
    for (int i = 0; i < 8; i++) {
        pk_value left = fixture_array(f, LENGTH), right = fixture_array(f, LENGTH);
        fixture_launch(f, left, f->none, 1);
        fixture_launch(f, right, f->none, 2);
        launch_where(f, 4, fixture_array(f, LENGTH), left, right);
    }
    assert_int_equal(fixture_stat(f, "bytes_between_devices"), BYTES);
    for (unsigned device = 0; device < 4; device++)
        assert_in_range(launches_on(f, device), 5, 7);

    /* After a pair that nothing joins, placement no longer expects a join. */
    unsigned devices = 0;
    for (int i = 0; i < 3 + 4; i++) {
        unsigned device = launch_where(f, 4, fixture_array(f, LENGTH), f->none, f->none);
        devices |= (unsigned)(i >= 3) << device;
    }
    assert_true(__builtin_popcount(devices) >= 3);
    fixture_close(f);
}

static void slices_of_one_array_run_side_by_side(void **state)
{
    (void)state;
    fixture *f = OPEN("devices=4");
    pk_value whole = fixture_array(f, 4 * (int64_t)LENGTH), slices[4];
    for (int64_t i = 0; i < 4; i++)
        slices[i] = fixture_slice(f, whole, i * LENGTH, LENGTH);
    for (unsigned i = 0; i < 4 * 5; i++)
        fixture_launch(f, slices[i % 4], f->none, 10 * (i % 4));
    /* Nothing runs here but what a wait depends on. */
    size_t others = driver->launches[0] + driver->launches[1] + driver->launches[2];
    assert_int_equal(fixture_get(slices[3], 0), 30);
    assert_int_equal(driver->launches[0] + driver->launches[1] + driver->launches[2], others);
    for (unsigned device = 0; device < 4; device++) {
        assert_int_equal(launches_on(f, device), 5);
        assert_int_equal(fixture_get(whole, (int64_t)device * LENGTH), 10 * device);
    }
    assert_int_equal(fixture_stat(f, "bytes_between_devices"), 0);
    fixture_close(f);
}

static void what_is_only_read_is_sent_to_each_device_once(void **state)
{
    (void)state;
    fixture *f = OPEN("devices=4");
    pk_value table = array_on_host(f, LENGTH / 16), outputs[4];
    for (int i = 0; i < 4; i++)
        outputs[i] = array_on_host(f, LENGTH);
    for (unsigned i = 0; i < 40; i++)
        fixture_launch(f, outputs[i % 4], table, 0);
    for (unsigned device = 0; device < 4; device++)
        assert_int_equal(launches_on(f, device), 10);
    assert_int_equal(fixture_stat(f, "bytes_uploaded") + fixture_stat(f, "bytes_between_devices"),
                     4 * (BYTES + BYTES / 16));
    fixture_close(f);
}

static void check_route(bool has_peers)
{
    bool shares_gpu = driver->machine.gpu_count == 1;
    driver->machine.allows_peer_access = has_peers;
    fixture *f = OPEN("devices=2", "device_policy=round-robin");
    pk_value x = fixture_array(f, LENGTH), y = fixture_array(f, 1);
    fixture_launch(f, x, f->none, 6);
    fixture_launch(f, y, x, 0);
    assert_int_equal(fixture_stat(f, "bytes_between_devices"), BYTES);
    assert_int_equal(fixture_stat(f, "bytes_downloaded"), has_peers ? 0 : BYTES);
    unsigned expected = 0;
    for (unsigned i = 0; i < 48; i++)
        expected = expected * 31 + 6 + i;
    assert_int_equal(fixture_get(y, 0), expected);
    assert_int_equal(driver->peer_copies, has_peers && !shares_gpu);
    fixture_close(f);
}

static void bytes_go_from_peer_to_peer_or_else_through_the_host(void **state)
{
    (void)state;
    check_route(false);
    check_route(true);
}

static void logical_devices_copy_within_their_gpu(void **state)
{
    (void)state;
    driver->machine.gpu_count = 1;
    check_route(true);
}

/* With no data anywhere, GrCUDA's policies take the devices in turn. Then a launch reads
 * a small array of device 0 and a large one of device 1. */
static unsigned device_of_join(const char *policy, const char *option)
{
    fixture *f = OPEN("devices=3", policy, option);
    pk_value small = fixture_array(f, LENGTH / 2), large = fixture_array(f, LENGTH);
    fixture_launch(f, small, f->none, 0);
    fixture_launch(f, large, f->none, 0);
    unsigned device = launch_where(f, 3, fixture_array(f, 1), small, large);
    fixture_close(f);
    return device;
}

static void each_policy_places_a_join_by_its_own_rule(void **state)
{
    (void)state;
    assert_int_equal(device_of_join("device_policy=balanced", NULL), 1);
    assert_int_equal(device_of_join("device_policy=single-gpu", NULL), 0);
    assert_int_equal(device_of_join("device_policy=round-robin", NULL), 2);
    assert_int_equal(device_of_join("device_policy=stream-aware", NULL), 2);
    assert_int_equal(device_of_join("device_policy=min-transfer-size", NULL), 1);
    assert_int_equal(device_of_join("device_policy=minmin-transfer-time", NULL), 1);
    assert_int_equal(device_of_join("device_policy=minmax-transfer-time", NULL), 1);
    assert_int_equal(device_of_join("device_policy=min-transfer-size", "data_threshold=0.9"), 2);
}

static void parent_policies_keep_a_child_with_its_parents(void **state)
{
    (void)state;
    const char *spreads = "device_policy=stream-aware";
    assert_int_equal(device_of_join(spreads, "parent_stream_policy=same-as-parent"), 0);
    assert_int_equal(device_of_join(spreads, "parent_stream_policy=disjoint"), 0);
    assert_int_equal(
        device_of_join("device_policy=min-transfer-size", "parent_stream_policy=multigpu-disjoint"),
        1);
    assert_in_range(device_of_join(spreads, "parent_stream_policy=multigpu-disjoint"), 0, 1);
}

static const char *links_option(const char *rows)
{
    static char option[64];
    strcpy(option, "bandwidth_matrix=/tmp/polykern-links-XXXXXX");
    FILE *file = fdopen(mkstemp(strchr(option, '/')), "w");
    assert_non_null(file);
    fprintf(file, "From,To,Bandwidth\n%s", rows);
    fclose(file);
    return option;
}

static void a_slow_link_in_the_bandwidth_file_moves_a_join(void **state)
{
    (void)state;
    const char *option = links_option("0,1,1\n0,2,100\n1,2,100\n"), *path = strchr(option, '/');
    assert_int_equal(device_of_join("device_policy=balanced", option), 2);
    assert_int_equal(device_of_join("device_policy=min-transfer-size", option), 1);
    unlink(path);
    pk_context *context;
    assert_fails(pk_open((const char *[]){option, NULL}, NULL, &context), PK_ERR_IO, path);
}

/* Both inputs are on the host too, from which only device 0 has a fast link. */
static void minmin_counts_on_the_best_link_and_minmax_on_the_worst(void **state)
{
    (void)state;
    const char *option = links_option("-1,0,100\n-1,1,10\n0,1,10\n");
    static const char *const policies[] = {"device_policy=minmin-transfer-time",
                                           "device_policy=minmax-transfer-time"};
    for (unsigned i = 0; i < 2; i++) {
        fixture *f = OPEN("devices=2", policies[i], option);
        pk_value small = array_on_host(f, LENGTH / 2), large = array_on_host(f, LENGTH);
        fixture_launch(f, f->none, small, 0);
        fixture_launch(f, f->none, large, 0);
        assert_int_equal(launch_where(f, 2, f->none, small, large), i);
        fixture_close(f);
    }
    unlink(strchr(option, '/'));
}

static void queued_work_outweighs_a_small_transfer(void **state)
{
    (void)state;
    fixture *f = OPEN("devices=2");
    pk_value small = fixture_array(f, 100), busy = fixture_array(f, LENGTH);
    assert_int_equal(launch_where(f, 2, small, f->none, f->none), 0);
    assert_int_equal(launch_where(f, 2, busy, small, f->none), 0);
    for (int i = 0; i < 100; i++)
        assert_int_equal(launch_where(f, 2, busy, f->none, f->none), 0);
    assert_int_equal(launch_where(f, 2, fixture_array(f, 1), small, f->none), 1);
    fixture_close(f);
}

static void an_array_whose_address_is_out_stays_on_the_first_device(void **state)
{
    (void)state;
    fixture *f = OPEN("devices=2", "device_policy=round-robin");
    pk_value x = fixture_array(f, 10), address;
    fixture_launch(f, fixture_array(f, 1), f->none, 0);
    assert_int_equal(launch_where(f, 2, x, f->none, f->none), 1);
    assert_ok(pk_member(x, "pointer", &address));
    for (int i = 0; i < 3; i++)
        assert_int_equal(launch_where(f, 2, fixture_array(f, 1), x, f->none), 0);
    assert_int_equal(fixture_get(x, 9), 9);
    fixture_close(f);
}

static void a_fault_on_one_device_stops_them_all(void **state)
{
    (void)state;
    fixture *f = OPEN("devices=2");
    pk_value x = fixture_array(f, 1), y = fixture_array(f, 1);
    fixture_launch(f, x, f->none, 0);
    assert_ok(mix_launch(fixture_keep(f, mix_build(f->context, "crash")), y, y, y, 0, 0));
    assert_int_equal(launches_on(f, 1), 1);
    assert_fails(pk_synchronize(f->context), PK_ERR_FAULT, "crash");
    assert_fails(mix_launch(f->mix, x, x, x, 0, 0), PK_ERR_FAULT, "crash");
    pk_close(f->context);
    f->context = NULL;
    fixture_close(f);
}

static int64_t device_count_under(const char *option)
{
    fixture *f = OPEN(option);
    pk_value settings, count;
    assert_ok(pk_eval(f->context, "getoptions()", &settings));
    assert_ok(pk_member(fixture_keep(f, settings), "grcuda.NumberOfGPUs", &count));
    int64_t number = *pk_string_text(fixture_keep(f, count), NULL) - '0';
    fixture_close(f);
    return number;
}

static void only_our_own_option_opens_logical_devices(void **state)
{
    (void)state;
    driver->machine.gpu_count = 3;
    assert_int_equal(device_count_under(NULL), 1);
    assert_int_equal(device_count_under("devices=all"), 3);
    assert_int_equal(device_count_under("devices=8"), 8);
    assert_int_equal(device_count_under("grcuda.NumberOfGPUs=8"), 3);
    assert_int_equal(device_count_under("grcuda.NumberOfGPUs=2"), 2);
}

static void unlike_gpus_are_refused(void **state)
{
    (void)state;
    driver->machine.architectures[2] = 90;
    pk_context *context;
    assert_fails(pk_open((const char *[]){"devices=all", NULL}, NULL, &context), PK_ERR_UNSUPPORTED,
                 "is sm_90; choose among them with CUDA_VISIBLE_DEVICES");
    assert_int_equal(device_count_under("devices=2"), 2);
}

int main(void)
{
    driver = fake_driver_install((fake_machine){0});
#define devices_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        devices_test(independent_chains_spread_and_stay),
        devices_test(only_the_first_of_many_like_joins_moves_a_result),
        devices_test(slices_of_one_array_run_side_by_side),
        devices_test(what_is_only_read_is_sent_to_each_device_once),
        devices_test(bytes_go_from_peer_to_peer_or_else_through_the_host),
        devices_test(logical_devices_copy_within_their_gpu),
        devices_test(each_policy_places_a_join_by_its_own_rule),
        devices_test(parent_policies_keep_a_child_with_its_parents),
        devices_test(a_slow_link_in_the_bandwidth_file_moves_a_join),
        devices_test(minmin_counts_on_the_best_link_and_minmax_on_the_worst),
        devices_test(queued_work_outweighs_a_small_transfer),
        devices_test(an_array_whose_address_is_out_stays_on_the_first_device),
        devices_test(only_our_own_option_opens_logical_devices),
        devices_test(unlike_gpus_are_refused),
        devices_test(a_fault_on_one_device_stops_them_all), /* last, since the fault stays */
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
