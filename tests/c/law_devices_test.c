/* The law, with 1 to 4 devices, under every placement policy, and with memory limits. */
#include "core/value.h"
#include "support/child.h"
#include "support/fake_driver.h"
#include "support/fixture.h"
#include "support/gpu.h"
#include "support/law_program.h"

#include <inttypes.h>

#ifdef __SANITIZE_THREAD__
enum { SETTING_STRIDE = 13 }; /* The threads are the same in each, and all would take minutes. */
#else
enum { SETTING_STRIDE = 1 };
#endif

static const char *const counts[] = {"devices=1", "devices=2", "devices=3", "devices=4"};

static const char *const device_policies[] = {
    "device_policy=balanced",
    "device_policy=single-gpu",
    "device_policy=round-robin",
    "device_policy=stream-aware",
    "device_policy=min-transfer-size",
    "device_policy=minmin-transfer-time",
    "device_policy=minmax-transfer-time",
};

static const char *const parent_policies[] = {
    "parent_stream_policy=multigpu-early-disjoint",
    "parent_stream_policy=multigpu-disjoint",
    "parent_stream_policy=disjoint",
    "parent_stream_policy=same-as-parent",
};

/* Room for three of the five arrays, and for little more than one. */
static const struct {
    const char *option;
    unsigned traits;
} limits[] = {
    {"memory_limit=0", 0},
    {"memory_limit=490000", LAW_LARGE_ARRAYS},
    {"memory_limit=190000", LAW_LARGE_ARRAYS | LAW_SHORT_ARGUMENTS},
};

typedef struct {
    const char *backend;
    unsigned traits;
    fake_driver *driver; /* may be NULL */
    uint32_t seed;
    int64_t launches, replayed, moved, evicted;
} law_run;

static void check_setting(law_run *s, const char *const *settings, unsigned traits)
{
    fixture *f = fixture_open_with(settings);
    /* One program alone may stay within a limit. */
    uint32_t least = s->seed + law_program_count() / 30 + 1, most = least + 10;
    for (; s->seed < (traits && !fixture_stat(f, "bytes_evicted") ? most : least); s->seed++) {
        if (!law_program_holds(f->context, f->mix, s->seed, s->traits | traits))
            fail_msg("program %u differs from the sequential model under %s %s %s %s", s->seed,
                     settings[0], settings[1], settings[2], settings[3]);
    }
    s->launches += fixture_stat(f, "launches");
    s->replayed += fixture_stat(f, "replayed");
    s->moved += fixture_stat(f, "bytes_between_devices");
    s->evicted += fixture_stat(f, "bytes_evicted");
    if (traits)
        assert_true(fixture_stat(f, "bytes_evicted") > 0);
    fixture_close(f);
}

/* Every count meets every pair of policies. The limits take turns, and there being three, each
 * meets every count and every policy. */
static void check_all_settings(law_run *s)
{
    enum { PAIRS = COUNT_OF(device_policies) * COUNT_OF(parent_policies) };
    for (size_t i = 0; i < PAIRS * COUNT_OF(counts); i += SETTING_STRIDE) {
        const char *settings[] = {counts[i / PAIRS],
                                  device_policies[i % PAIRS / COUNT_OF(parent_policies)],
                                  parent_policies[i % COUNT_OF(parent_policies)],
                                  limits[i % COUNT_OF(limits)].option,
                                  s->backend,
                                  "cache=on",
                                  NULL};
        if (s->driver) {
            s->driver->machine.allows_peer_access = i % 5 < 3;
            s->driver->machine.eagerness = (int)(i % 11 * 8);
        }
        check_setting(s, settings, limits[i % COUNT_OF(limits)].traits);
    }
    print_message("%u programs, %" PRId64 " launches, %" PRId64 " replayed; %" PRId64
                  " MB between devices, %" PRId64 " MB evicted\n",
                  s->seed, s->launches, s->replayed, s->moved / 1000000, s->evicted / 1000000);
    assert_true(s->moved > 0);
}

static void check_stand_in(void *unused)
{
    (void)unused;
    law_run s = {"backend=cuda", .driver = fake_driver_install((fake_machine){.gpu_count = 4})};
    check_all_settings(&s);
    assert_true(s.driver->peer_copies > 0 && s.driver->graph_launches > 0);
    for (int gpu = 0; gpu < 4; gpu++)
        assert_true(s.driver->launches[gpu] > 0);
    fake_driver_assert_clean();
}

static void law_holds_in_any_order_on_four_stand_ins(void **state)
{
    (void)state;
    child_must_pass_silently(check_stand_in, NULL);
}

/* No limit is set: the driver refuses memory. */
static void check_full_stand_in(void *unused)
{
    (void)unused;
    law_run s = {"backend=cuda", LAW_LARGE_ARRAYS};
    s.driver = fake_driver_install((fake_machine){2, .memory_bytes = 640000, .eagerness = 30});
    for (size_t i = 0; i < 8; i++) {
        const char *settings[] = {counts[i % 2], device_policies[i % 3], s.backend, "cache=on",
                                  NULL};
        check_setting(&s, settings, 0);
    }
    assert_true(s.evicted > 0);
    fake_driver_assert_clean();
}

static void law_holds_on_stand_ins_that_fill_up(void **state)
{
    (void)state;
    child_must_pass_silently(check_full_stand_in, NULL);
}

static void law_holds_on_the_cpu(void **state)
{
    (void)state;
    check_all_settings(&(law_run){"backend=cpu", LAW_DELAYS});
}

static void law_holds_on_the_gpu(void **state)
{
    (void)state;
    require_gpu();
    check_all_settings(&(law_run){"backend=cuda", LAW_DELAYS});
}

int main(int argc, char **argv)
{
    /* The stand-in must be loaded before the real driver is. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(law_holds_in_any_order_on_four_stand_ins),
        cmocka_unit_test(law_holds_on_stand_ins_that_fill_up),
        cmocka_unit_test(law_holds_on_the_cpu),
        cmocka_unit_test(law_holds_on_the_gpu),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
