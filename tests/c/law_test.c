/* The law: every program gives the result of running its calls one after another.
 *
 * The linker routes two internal functions through this file, so that it can break the scheduler
 * on purpose. */
#include "api/context.h"
#include "array/memory/pool.h"
#include "core/os/clock.h"
#include "schedule/history.h"
#include "support/fixture.h"
#include "support/gpu.h"
#include "support/law_program.h"
#include "support/mix_kernel.h"
#include "support/stand_in.h"
#include "support/unruly_backend.h"

#include <inttypes.h>

#define PATIENCE (20 * SECONDS)

static unsigned dropped_hazards;
static bool forgets_freed_memory, ignores_graph_edges;
static int64_t launches, replayed; /* in the context that was closed last */

/* What programs must go on to show. Replay needs a host that is not kept waiting, so on a busy
 * machine it takes more of them. */
typedef enum { SEEK_NOTHING, SEEK_REPLAY, SEEK_VIOLATION } goal;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __real_history_collect(sched_access, unsigned, const uint64_t *, task_set *);
void __wrap_history_collect(sched_access, unsigned, const uint64_t *, task_set *);
void __real_pool_release(pool *, pool_block *);
void __wrap_pool_release(pool *, pool_block *);

void __wrap_history_collect(sched_access access, unsigned hazards, const uint64_t *finished,
                            task_set *needs)
{
    /* The pool's own question, whether a block is idle, is left alone. */
    if (access.range.end != SIZE_MAX)
        hazards &= ~dropped_hazards;
    __real_history_collect(access, hazards, finished, needs);
}

void __wrap_pool_release(pool *p, pool_block *block)
{
    if (forgets_freed_memory && block && block->users == 1)
        block->resource.count = 0;
    __real_pool_release(p, block);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static const char *const policies[] = {
    "execution=sync",
    "replay=off",
    "execution=async",
    "dependency_policy=no-const",
    "new_stream_policy=always-new",
    "parent_stream_policy=same-as-parent",
};

static bool is_met(goal sought, pk_context *context, uint32_t violations)
{
    if (sought == SEEK_REPLAY)
        return context_stat(context, "replayed") > 0;
    return sought == SEEK_NOTHING || violations > 0;
}

/* Runs at least so many programs one after another, and closes the context. */
static uint32_t count_violations(pk_context *context, uint32_t programs, unsigned traits,
                                 goal sought)
{
    pk_value mix = mix_build(context, "mix");
    uint32_t violations = 0;
    uint64_t deadline = 0;
    for (uint32_t seed = 0;
         seed < programs || (!is_met(sought, context, violations) && clock_now_ns() < deadline);
         seed++) {
        bool holds = law_program_holds(context, mix, seed, traits);
        if (!holds && sought != SEEK_VIOLATION)
            print_error("program %u differs from the sequential model\n", seed);
        violations += !holds;
        if (seed < programs)
            deadline = clock_now_ns() + PATIENCE;
    }
    pk_release(mix);
    launches = context_stat(context, "launches");
    replayed = context_stat(context, "replayed");
    assert_ok(pk_close(context));
    return violations;
}

static void check_policy(pk_context *context, size_t policy, unsigned traits)
{
    goal sought = policy < 2 ? SEEK_NOTHING : SEEK_REPLAY; /* The first two rule replay out. */
    assert_int_equal(count_violations(context, law_program_count(), traits, sought), 0);
    assert_int_equal(replayed > 0, sought == SEEK_REPLAY);
}

static pk_context *open_unruly(const char *policy, unruly_settings settings)
{
    pk_context *context;
    assert_ok(
        context_open_on(unruly_open(settings), (const char *[]){policy, NULL}, NULL, &context));
    stand_in_adapt(context);
    return context;
}

static void law_holds_in_any_order_under_every_policy(void **state)
{
    (void)state;
    static const int eagerness[] = {0, 30, 70};
    for (uint32_t i = 0; i < COUNT_OF(policies) * COUNT_OF(eagerness); i++) {
        unruly_settings settings = {i, eagerness[i % COUNT_OF(eagerness)]};
        pk_context *context = open_unruly(policies[i / COUNT_OF(eagerness)], settings);
        check_policy(context, i / COUNT_OF(eagerness), 0);
    }
}

static void law_holds_when_graphs_fail(void **state)
{
    (void)state;
    pk_context *context =
        open_unruly(NULL, (unruly_settings){.eagerness = 70, .graph_failures = 3});
    assert_int_equal(count_violations(context, law_program_count(), 0, SEEK_REPLAY), 0);
    assert_true(replayed > 0);
}

static void law_holds_when_busy_memory_must_be_reused(void **state)
{
    (void)state;
    for (int eagerness = 0; eagerness <= 40; eagerness += 20) {
        pk_context *context = open_unruly(NULL, (unruly_settings){1, eagerness, 4 << 20});
        assert_int_equal(count_violations(context, law_program_count(), 0, SEEK_NOTHING), 0);
    }
}

static void law_holds_when_the_driver_refuses_launches(void **state)
{
    (void)state;
    for (int eagerness = 0; eagerness <= 70; eagerness += 35) {
        uint64_t before = law_spoiled_reads();
        pk_context *context = open_unruly(NULL, (unruly_settings){2, eagerness});
        assert_int_equal(count_violations(context, law_program_count(), LAW_REFUSALS, SEEK_REPLAY),
                         0);
        print_message("%" PRIu64 " reads were of spoiled elements\n", law_spoiled_reads() - before);
    }
    assert_true(law_spoiled_reads() > 0);
}

/* Three of the five arrays fit, and the driver needs the room of one. */
static void law_holds_when_the_driver_needs_memory_on_a_full_device(void **state)
{
    (void)state;
    backend *device = unruly_open(
        (unruly_settings){3, 30, 4 * LAW_LONGEST_BYTES, .driver_bytes = LAW_LONGEST_BYTES / 2});
    pk_context *context;
    assert_ok(context_open_on(device, NULL, NULL, &context));
    stand_in_adapt(context);
    pk_value mix = mix_build(context, "mix");
    for (uint32_t seed = 0; seed < law_program_count() + 10; seed++)
        assert_true(law_program_holds(context, mix, seed,
                                      LAW_LARGE_ARRAYS | LAW_SHORT_ARGUMENTS | LAW_NEW_KERNELS));
    unruly_counters counters = unruly_count(device);
    assert_true(counters.driver_shortages > 0);
    assert_in_range(counters.modules_alive, 1, 100);
    pk_release(mix);
    assert_ok(pk_close(context));
}

static void restore_edges(void)
{
    dropped_hazards = 0;
    forgets_freed_memory = ignores_graph_edges = false;
}

static void expect_violations(const char *edge)
{
#ifdef __SANITIZE_THREAD__
    restore_edges();
    skip(); /* A dropped edge is a race with the thread that sends held launches. */
#endif
    pk_context *context =
        open_unruly(NULL, (unruly_settings){.eagerness = 20, .ignores_edges = ignores_graph_edges});
    uint32_t violations = count_violations(context, 1, 0, SEEK_VIOLATION);
    restore_edges();
    if (!violations)
        fail_msg("no program fails without %s", edge);
}

static void dropping_read_after_write_breaks_it(void **state)
{
    (void)state;
    dropped_hazards = HAZARD_READ_AFTER_WRITE;
    expect_violations("read after write");
}

static void dropping_write_after_read_breaks_it(void **state)
{
    (void)state;
    dropped_hazards = HAZARD_WRITE_AFTER_READ;
    expect_violations("write after read");
}

static void dropping_write_after_write_breaks_it(void **state)
{
    (void)state;
    dropped_hazards = HAZARD_WRITE_AFTER_WRITE;
    expect_violations("write after write");
}

static void reusing_freed_memory_at_once_breaks_it(void **state)
{
    (void)state;
    forgets_freed_memory = true;
    expect_violations("ordering the reuse of freed memory");
}

static void dropping_the_edges_inside_graphs_breaks_it(void **state)
{
    (void)state;
    ignores_graph_edges = true;
    expect_violations("the edges inside graphs");
}

static void check_real_backend(const char *choice)
{
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        pk_context *context;
        assert_ok(pk_open((const char *[]){choice, policies[i], NULL}, NULL, &context));
        check_policy(context, i, LAW_DELAYS);
        print_message("%s: %" PRId64 " of %" PRId64 " launches replayed\n", policies[i], replayed,
                      launches);
    }
}

static void law_holds_on_the_cpu(void **state)
{
    (void)state;
    check_real_backend("backend=cpu");
}

static void law_holds_on_the_cpu_when_kernels_fault(void **state)
{
    (void)state;
    static const char *const settings[] = {"execution=async", "execution=sync", "devices=3",
                                           "memory_limit=490000"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        uint64_t before = law_spoiled_reads();
        pk_context *context;
        assert_ok(pk_open((const char *[]){"backend=cpu", settings[i], NULL}, NULL, &context));
        unsigned traits = LAW_FAULTS | (i == 3 ? LAW_LARGE_ARRAYS : 0);
        assert_int_equal(count_violations(context, law_program_count() / 2, traits, SEEK_NOTHING),
                         0);
        assert_true(law_spoiled_reads() > before);
    }
}

static void law_holds_on_the_gpu(void **state)
{
    (void)state;
    require_gpu();
    check_real_backend("backend=cuda");
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(law_holds_in_any_order_under_every_policy),
        cmocka_unit_test(law_holds_when_graphs_fail),
        cmocka_unit_test(law_holds_when_busy_memory_must_be_reused),
        cmocka_unit_test(law_holds_when_the_driver_refuses_launches),
        cmocka_unit_test(law_holds_when_the_driver_needs_memory_on_a_full_device),
        cmocka_unit_test(dropping_read_after_write_breaks_it),
        cmocka_unit_test(dropping_write_after_read_breaks_it),
        cmocka_unit_test(dropping_write_after_write_breaks_it),
        cmocka_unit_test(reusing_freed_memory_at_once_breaks_it),
        cmocka_unit_test(dropping_the_edges_inside_graphs_breaks_it),
        cmocka_unit_test(law_holds_on_the_cpu),
        cmocka_unit_test(law_holds_on_the_cpu_when_kernels_fault),
        cmocka_unit_test(law_holds_on_the_gpu),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
