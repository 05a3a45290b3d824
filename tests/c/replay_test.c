/* replay_test.c: when launches are held and replayed, and when they are not.
 * That replay keeps the sequential result is law_test's business.
 *
 * What is held depends on the host's pace, so all but the last few tests run on a steady clock. */
#include "core/os/clock.h"
#include "core/value.h"
#include "schedule/replay/chain.h"
#include "schedule/replay/graph_cache.h"
#include "support/fixture.h"
#include "support/gpu.h"
#include "support/mix_library.h"
#include "support/random.h"
#include "support/steady_clock.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LENGTH = 32, WARM_UP = 8, ROUNDS = 20, ATTEMPTS = 50 };

typedef struct {
    fixture *f;
    pk_value a, b;
    unsigned round;
} loop;

typedef void loop_body(loop *);

static loop loop_on(fixture *f)
{
    return (loop){f, fixture_array(f, LENGTH), fixture_array(f, LENGTH)};
}

static void run(loop *l, loop_body *body, int rounds)
{
    for (int i = 0; i < rounds; i++, l->round++) {
        body(l);
        assert_ok(pk_synchronize(l->f->context));
    }
}

/* The share of launches that a warm loop replays, in the best of several rounds. */
static double replayed_share(loop *l, loop_body *body)
{
    double best = 0;
    run(l, body, WARM_UP);
    for (int attempt = 0; attempt < ATTEMPTS && best < 0.95; attempt++) {
        int64_t launches = fixture_stat(l->f, "launches"),
                replayed = fixture_stat(l->f, "replayed");
        run(l, body, 1);
        double share = (double)(fixture_stat(l->f, "replayed") - replayed) /
                       (double)(fixture_stat(l->f, "launches") - launches);
        best = share > best ? share : best;
    }
    return best;
}

static void launch_chain(loop *l, int count, unsigned salt)
{
    for (int i = 0; i < count; i++)
        fixture_launch(l->f, l->a, l->f->none, salt);
}

static void short_chain(loop *l)
{
    launch_chain(l, 5, 2);
}

static void changing_scalars(loop *l)
{
    launch_chain(l, 5, 2 * l->round);
    assert_int_equal(fixture_get(l->a, 1), 2 * l->round + 1);
}

static void swapping_buffers(loop *l)
{
    for (int i = 0; i < 1000; i++)
        fixture_launch(l->f, i % 2 ? l->a : l->b, i % 2 ? l->b : l->a, 1);
}

static void writing_and_reading(loop *l)
{
    for (int i = 0; i < 4; i++) {
        assert_ok(pk_set(l->b, 0, pk_int(l->round)));
        fixture_launch(l->f, l->a, l->b, 1);
    }
    fixture_get(l->a, 0);
}

static void nested_loops(loop *l)
{
    for (int outer = 0; outer < 100; outer++) {
        launch_chain(l, 10, 1);
        assert_ok(pk_set(l->a, 0, pk_int(outer)));
    }
}

static void with_temporaries(loop *l)
{
    for (int i = 0; i < 200; i++) {
        pk_value temporary;
        assert_ok(pk_array_new(l->f->context, PK_TYPE_UINT32, &(int64_t){LENGTH}, 1, PK_ORDER_C,
                               &temporary));
        fixture_launch(l->f, temporary, l->a, 1);
        fixture_launch(l->f, l->a, temporary, 1);
        pk_release(temporary);
    }
}

static void copying_in_and_out(loop *l)
{
    unsigned data[LENGTH] = {l->round};
    pk_memory memory = {sizeof memory, data, PK_TYPE_UINT32, .rank = 1,
                        .shape = &(int64_t){LENGTH}};
    assert_ok(pk_array_write(l->b, &memory));
    fixture_launch(l->f, l->a, l->b, 1);
    assert_ok(pk_assign(l->b, l->a));
    fixture_launch(l->f, l->a, l->b, 1);
    assert_ok(pk_array_read(l->a, &memory));
}

static void two_chains(loop *l)
{
    for (int i = 0; i < 1000; i++)
        fixture_launch(l->f, i % 2 ? l->a : l->b, l->f->none, 1);
}

static void never_the_same(loop *l)
{
    random_source random = random_seeded(l->round);
    for (int i = 0; i < 5000; i++)
        fixture_launch(l->f, random_below(&random, 2) ? l->a : l->b, l->f->none, 1);
}

static void call(loop *l, mix_routine routine, pk_value out, pk_value in)
{
    assert_ok(mix_routine_call(routine, l->f->mix, out, in, l->f->none, 1));
}

static void with_library_calls(loop *l)
{
    for (int i = 0; i < 4; i++) {
        fixture_launch(l->f, l->b, l->a, 1);
        call(l, ROUTINE_ONE_KERNEL, l->a, l->b);
    }
}

static void with_calls_of_several_nodes(loop *l)
{
    for (int i = 0; i < 4; i++) {
        fixture_launch(l->f, l->b, l->a, 1);
        call(l, ROUTINE_WITH_ZEROING, l->a, l->b);
    }
}

/* Its nodes are more than one batch holds. */
static void with_many_calls(loop *l)
{
    for (int i = 0; i < 300; i++) {
        fixture_launch(l->f, l->b, l->a, 1);
        for (int j = 0; j < 2 + i % 50 / 49; j++)
            call(l, ROUTINE_WITH_ZEROING, l->a, l->b);
    }
}

static void with_calls_that_drift(loop *l)
{
    pk_value part;
    assert_ok(pk_slice(l->b, &(pk_range){l->round % 16, 8 + l->round % 7, 1}, 1, &part));
    fixture_launch(l->f, l->b, l->a, 1);
    call(l, ROUTINE_ONE_KERNEL, l->a, part);
    pk_release(part);
}

static void around_a_call_that_cannot_be_captured(loop *l)
{
    short_chain(l);
    call(l, ROUTINE_WITH_WRITE, l->a, l->b);
    short_chain(l);
}

/* `replayed` counts the kernels of calls, and `launches` does not. */
static void expect_calls_replayed(fixture *(*open)(void))
{
    static const struct {
        loop_body *body;
        double kernels_for_each_launch;
    } loops[] = {{with_library_calls, 2},
                 {with_calls_of_several_nodes, 3},
                 {with_many_calls, 4.5},
                 {with_calls_that_drift, 2},
                 {around_a_call_that_cannot_be_captured, 1}};
    for (size_t i = 0; i < COUNT_OF(loops); i++) {
        loop l = loop_on(open());
        run(&l, loops[i].body, ROUNDS);
        double share = replayed_share(&l, loops[i].body);
        if (share < loops[i].kernels_for_each_launch)
            fail_msg("loop %zu: %.2f kernels were replayed for each launch", i, share);
        fixture_close(l.f);
    }
}

static void expect_all_kinds_replayed(fixture *(*open)(void))
{
    loop_body *bodies[] = {short_chain,         changing_scalars, swapping_buffers,
                           writing_and_reading, nested_loops,     with_temporaries,
                           copying_in_and_out,  two_chains,       never_the_same};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        loop l = loop_on(open());
        double share = replayed_share(&l, bodies[i]);
        if (share < 0.8)
            fail_msg("loop %zu: a share of %.2f was replayed", i, share);
        fixture_close(l.f);
    }
}

static fixture *open_eager(void)
{
    return fixture_open((unruly_settings){.eagerness = 100}, NULL, NULL);
}

static const backend_ops *gpu_ops;

/* On a card that another process keeps busy, all work takes long, and graphs are rightly set aside.
 * So these two wait while the steady clock stands still, and the card seems quick. */
static bool time_as_if_quick(backend *device, backend_graph *graph, uint64_t *ns)
{
    while (!gpu_ops->graph_time(device, graph, ns))
        sched_yield();
    *ns = 1;
    return true;
}

static pk_status wait_as_if_quick(backend *device, backend_event *event, uint64_t timeout_ns,
                                  bool *done)
{
    (void)timeout_ns;
    pk_status status;
    steady_clock_hold(true);
    do
        status = gpu_ops->event_wait(device, event, 0, done);
    while (status == PK_OK && !*done);
    steady_clock_hold(false);
    return status;
}

static fixture *open_gpu(void)
{
    static backend_ops ops;
    backend *device = NULL;
    bool is_absent = false;
    assert_ok(cuda_backend_open(&device, &is_absent));
    gpu_ops = device->ops;
    ops = *gpu_ops;
    ops.graph_time = time_as_if_quick;
    ops.event_wait = wait_as_if_quick;
    device->ops = &ops;
    return fixture_on(device, (const char *[]){NULL}, NULL);
}

static void loops_of_every_kind_are_replayed(void **state)
{
    (void)state;
    expect_all_kinds_replayed(open_eager);
}

static void loops_of_every_kind_are_replayed_on_the_gpu(void **state)
{
    (void)state;
    require_gpu();
    expect_all_kinds_replayed(open_gpu);
}

static void library_calls_are_replayed(void **state)
{
    (void)state;
    expect_calls_replayed(open_eager);
}

static void library_calls_are_replayed_on_the_gpu(void **state)
{
    (void)state;
    require_gpu();
    expect_calls_replayed(open_gpu);
}

static void slow_host(loop *l)
{
    for (int i = 0; i < 600; i++) {
        fixture_launch(l->f, i % 3 ? l->a : l->b, i % 3 ? l->b : l->a, 1);
        steady_clock_pause(12 * MICROSECONDS);
    }
}

static void a_host_that_is_too_slow_for_long_runs_gets_short_ones(void **state)
{
    (void)state;
    loop l = loop_on(open_eager());
    assert_true(replayed_share(&l, slow_host) > 0.9);
    fixture_close(l.f);
}

static void a_call_is_captured_once_and_only_if_it_repeats(void **state)
{
    loop l = loop_on(*state);
    run(&l, with_library_calls, 1);
    assert_int_equal(unruly_count(l.f->device).captures, 0);
    run(&l, with_library_calls, ROUNDS);
    assert_int_equal(unruly_count(l.f->device).captures, 1);
    assert_int_equal(unruly_count(l.f->device).patches, 0);
    run(&l, around_a_call_that_cannot_be_captured, WARM_UP);
    size_t captures = unruly_count(l.f->device).captures;
    run(&l, around_a_call_that_cannot_be_captured, ROUNDS);
    assert_int_equal(unruly_count(l.f->device).captures, captures);
}

static bool always(void *unused)
{
    (void)unused;
    return true;
}

static void no_call_is_captured_while_others_may_synchronize(void **state)
{
    (void)state;
    const pk_hooks hooks = {sizeof hooks, .others_may_synchronize = always};
    loop l = loop_on(fixture_open((unruly_settings){0}, NULL, &hooks));
    run(&l, with_library_calls, ROUNDS);
    assert_int_equal(unruly_count(l.f->device).captures, 0);
    fixture_close(l.f);
}

static void a_held_call_that_is_refused_spoils_its_output(void **state)
{
    loop l = loop_on(*state);
    pk_value element;
    run(&l, with_library_calls, WARM_UP);
    fixture_launch(l.f, l.b, l.a, 1);
    call(&l, ROUTINE_ONE_KERNEL, l.a, l.b);
    unruly_refuse_launches(l.f->device, true);
    assert_fails(pk_synchronize(l.f->context), PK_ERR_FAULT, "refused an earlier launch");
    assert_fails(pk_get(l.a, 0, &element), PK_ERR_FAULT, "no memory to launch");
}

static void only_what_changed_is_patched(void **state)
{
    loop l = loop_on(*state);
    run(&l, short_chain, ROUNDS);
    assert_true(fixture_stat(l.f, "replayed") > 0);
    assert_int_equal(unruly_count(l.f->device).patches, 0);
    run(&l, changing_scalars, ROUNDS);
    assert_true(unruly_count(l.f->device).patches > 0);
}

/* Each round replaces `a`, and frees its temporaries in another order than it made them. */
static void carrying_an_array(loop *l)
{
    pk_value made[8];
    for (size_t i = 0; i < COUNT_OF(made); i++) {
        assert_ok(pk_array_new(l->f->context, PK_TYPE_UINT32, &(int64_t){LENGTH}, 1, PK_ORDER_C,
                               &made[i]));
        fixture_launch(l->f, made[i], i ? made[i - 1] : l->a, 1);
    }
    pk_release(l->a);
    for (size_t i = 0; i + 1 < COUNT_OF(made); i++)
        pk_release(made[i]);
    l->a = made[COUNT_OF(made) - 1];
}

static void addresses_that_take_turns_soon_need_no_patches(void **state)
{
    loop l = loop_on(*state);
    pk_retain(l.a);
    run(&l, carrying_an_array, 5 * ROUNDS);
    size_t patches = unruly_count(l.f->device).patches;
    int64_t replayed = fixture_stat(l.f, "replayed");
    run(&l, carrying_an_array, ROUNDS);
    assert_int_equal(fixture_stat(l.f, "replayed") - replayed, 8 * ROUNDS);
    assert_int_equal(unruly_count(l.f->device).patches, patches);
    pk_release(l.a);
}

/* The device runs only what the read depends on. */
static void reading_the_last_round_does_not_wait_for_this_one(void **state)
{
    loop l = loop_on(*state);
    pk_value results[] = {l.a, l.b};
    for (unsigned round = 0; round < 5 * ROUNDS; round++) {
        for (int i = 0; i < 5; i++)
            fixture_launch(l.f, results[round % 2], l.f->none, 2 * round);
        assert_int_equal(fixture_get(results[1 - round % 2], 0), round ? 2 * round - 2 : 0);
        assert_int_equal(fixture_launches_run(l.f), 5 * round);
    }
    assert_true(fixture_stat(l.f, "replayed") > 0);
}

static void slow_graphs_are_set_aside(void **state)
{
    loop l = loop_on(*state);
    unruly_set_node_time(l.f->device, SECONDS);
    run(&l, short_chain, 100);
    assert_int_equal(fixture_stat(l.f, "replayed"), 5);
}

static void a_graph_that_keeps_the_host_waiting_is_timed_at_once(void **state)
{
    loop l = loop_on(*state);
    assert_true(replayed_share(&l, short_chain) > 0.9);
    unruly_set_node_time(l.f->device, SECONDS);
    int64_t before = fixture_stat(l.f, "replayed");
    for (int round = 0; round < 10; round++) {
        steady_clock_pause(MILLISECONDS);
        run(&l, short_chain, 1);
    }
    assert_in_range(fixture_stat(l.f, "replayed") - before, 0, 5);
}

static void graphs_that_turn_slow_are_set_aside(void **state)
{
    loop l = loop_on(*state);
    assert_true(replayed_share(&l, short_chain) > 0.9);
    unruly_set_node_time(l.f->device, SECONDS);
    run(&l, short_chain, 200);
    assert_true(replayed_share(&l, short_chain) == 0);
}

/* The device never gets to them unasked, as with long kernels. */
static void unrelated_kernels_that_may_be_long_share_no_graph(void **state)
{
    loop l = loop_on(*state);
    for (int round = 0; round < 100; round++) {
        size_t before = fixture_launches_run(l.f);
        fixture_launch(l.f, l.a, l.f->none, 0);
        fixture_launch(l.f, l.b, l.f->none, 0);
        fixture_get(l.b, 0);
        assert_int_equal(fixture_launches_run(l.f), before + 1);
        steady_clock_pause(MILLISECONDS);
        assert_ok(pk_synchronize(l.f->context));
    }
}

/* Where a burst is cut depends on the kernel's address. Its last run can be so short that it
 * repeats by chance, and is then rightly tried as a graph of its own. So it is not counted. */
static void a_burst_of_slow_kernels_leaves_the_chain(void **state)
{
    (void)state;
    loop l = loop_on(open_eager());
    unruly_set_node_time(l.f->device, SECONDS);
    int64_t replayed = 0;
    for (; l.round < 5; l.round++) {
        int64_t before = fixture_stat(l.f, "replayed");
        never_the_same(&l);
        replayed += fixture_stat(l.f, "replayed") - before;
        assert_ok(pk_synchronize(l.f->context));
    }
    assert_int_equal(replayed, CHAIN_LENGTH);
    assert_int_equal(unruly_count(l.f->device).patches, 0); /* as any second use would need */
    fixture_close(l.f);
}

static void the_cache_is_bounded_and_stops_thrashing(void **state)
{
    loop l = loop_on(*state);
    for (int round = 0; round < 40; round++) {
        /* Each is a graph of its own: a chain, and a branch that joins it at some point. */
        for (int shape = 0; shape < 2 * CACHED_GRAPHS; shape++) {
            fixture_launch(l.f, l.b, l.f->none, 0);
            launch_chain(&l, shape / 12, 0);
            fixture_launch(l.f, l.a, l.b, 0);
            launch_chain(&l, shape % 12, 0);
            assert_ok(pk_synchronize(l.f->context));
        }
    }
    unruly_counters counters = unruly_count(l.f->device);
    assert_int_equal(counters.graphs_alive, CACHED_GRAPHS);
    assert_in_range(counters.graphs_built, CACHED_GRAPHS, 1000); /* of 5,120 runs */
}

/* Leaves two launches of a known run of five held. */
static void start_a_known_run(loop *l)
{
    run(l, short_chain, WARM_UP);
    launch_chain(l, 2, 40);
    assert_int_equal(unruly_count(l->f->device).steps_queued, 0);
    assert_int_equal(fixture_launches_run(l->f), 5 * WARM_UP);
}

static void a_read_releases_what_is_held(void **state)
{
    loop l = loop_on(*state);
    start_a_known_run(&l);
    assert_int_equal(fixture_get(l.a, 0), 40);
}

static void a_pause_releases_what_is_held(void **state)
{
    (void)state;
    uint64_t soonest = UINT64_MAX;
    for (int attempt = 0; attempt < 10 * ATTEMPTS && soonest > MILLISECONDS; attempt++) {
        loop l = loop_on(open_eager());
        run(&l, short_chain, WARM_UP);
        usleep(20000); /* until the alarm's thread has started, and gone to sleep */
        uint64_t start = clock_now_ns();
        launch_chain(&l, 2, 40);
        while (fixture_launches_run(l.f) < 5 * WARM_UP + 2 && clock_now_ns() - start < SECONDS)
            usleep(20);
        uint64_t delay = clock_now_ns() - start;
        soonest = delay < soonest ? delay : soonest;
        fixture_close(l.f);
    }
    assert_in_range(soonest, 0, MILLISECONDS);
}

static void a_host_that_keeps_pausing_is_seldom_delayed(void **state)
{
    (void)state;
    loop l = loop_on(open_eager());
    run(&l, short_chain, WARM_UP);
    int delayed = 0;
    for (int round = 0; round < 64; round++) {
        size_t before = fixture_launches_run(l.f);
        launch_chain(&l, 1, 0);
        delayed += fixture_launches_run(l.f) == before;
        steady_clock_pause(3 * MILLISECONDS);
        assert_ok(pk_synchronize(l.f->context));
    }
    assert_in_range(delayed, 1, 16);
    fixture_close(l.f);
}

static void an_idle_context_never_wakes(void **state)
{
    loop l = loop_on(*state);
    run(&l, short_chain, WARM_UP);
    /* This thread's own sleep, and a sanitizer's thread. The alarm would add 400. */
    enum { FEW = 10 };
    long wakings = FEW + 1;
    for (int attempt = 0; attempt < ATTEMPTS && wakings > FEW; attempt++) {
        struct rusage before, after;
        getrusage(RUSAGE_SELF, &before);
        usleep(200000);
        getrusage(RUSAGE_SELF, &after);
        wakings = after.ru_nvcsw - before.ru_nvcsw;
    }
    assert_in_range(wakings, 0, FEW);
}

/* Only a submission can meet the refusal. */
static void closing_submits_what_is_held(void **state)
{
    (void)state;
    loop l = loop_on(open_eager());
    start_a_known_run(&l);
    unruly_refuse_launches(l.f->device, true);
    assert_fails(pk_close(l.f->context), PK_ERR_FAULT, "an earlier launch of mix");
    l.f->context = NULL;
    fixture_close(l.f);
}

static void a_held_launch_that_is_refused_spoils_its_output_alone(void **state)
{
    fixture *f = *state;
    loop l = loop_on(f);
    pk_value derived = fixture_array(f, LENGTH), element;
    start_a_known_run(&l);
    unruly_refuse_launches(f->device, true);
    assert_fails(pk_synchronize(f->context), PK_ERR_FAULT, "refused an earlier launch of mix");
    unruly_refuse_launches(f->device, false);
    assert_ok(pk_synchronize(f->context));

    fixture_launch(f, l.b, f->none, 60);
    fixture_launch(f, derived, l.a, 0);
    assert_int_equal(fixture_get(l.b, 0), 60);
    assert_fails(pk_get(l.a, 0, &element), PK_ERR_FAULT, "no memory to launch");
    assert_fails(pk_get(derived, 0, &element), PK_ERR_FAULT, "no memory to launch");
    assert_ok(pk_assign(l.a, l.b));
    assert_int_equal(fixture_get(l.a, 0), 60);
}

static void what_a_fault_kept_from_running_is_never_read(void **state)
{
    (void)state;
    loop l = loop_on(open_eager());
    assert_true(replayed_share(&l, changing_scalars) > 0.9);
    launch_chain(&l, 5, 0);
    unruly_fault(l.f->device);
    for (int again = 0; again < 3; again++) {
        pk_value element;
        assert_fails(pk_get(l.a, 1, &element), PK_ERR_FAULT, "trapped");
    }
    fixture_close(l.f);
}

static int start_steady_clock(void **state)
{
    (void)state;
    steady_clock_start();
    return 0;
}

static int stop_steady_clock(void **state)
{
    (void)state;
    steady_clock_stop();
    return 0;
}

int main(void)
{
    const struct CMUnitTest steady[] = {
        cmocka_unit_test(loops_of_every_kind_are_replayed),
        cmocka_unit_test(loops_of_every_kind_are_replayed_on_the_gpu),
        cmocka_unit_test(library_calls_are_replayed),
        cmocka_unit_test(library_calls_are_replayed_on_the_gpu),
        cmocka_unit_test(a_host_that_is_too_slow_for_long_runs_gets_short_ones),
        fixture_test(a_call_is_captured_once_and_only_if_it_repeats),
        cmocka_unit_test(no_call_is_captured_while_others_may_synchronize),
        fixture_test(a_held_call_that_is_refused_spoils_its_output),
        fixture_test(only_what_changed_is_patched),
        fixture_test(addresses_that_take_turns_soon_need_no_patches),
        fixture_test(reading_the_last_round_does_not_wait_for_this_one),
        fixture_test(slow_graphs_are_set_aside),
        fixture_test(a_graph_that_keeps_the_host_waiting_is_timed_at_once),
        fixture_test(graphs_that_turn_slow_are_set_aside),
        fixture_test(unrelated_kernels_that_may_be_long_share_no_graph),
        cmocka_unit_test(a_burst_of_slow_kernels_leaves_the_chain),
        fixture_test(the_cache_is_bounded_and_stops_thrashing),
        fixture_test(a_read_releases_what_is_held),
        cmocka_unit_test(a_host_that_keeps_pausing_is_seldom_delayed),
        cmocka_unit_test(closing_submits_what_is_held),
        cmocka_unit_test(what_a_fault_kept_from_running_is_never_read),
        fixture_test(a_held_launch_that_is_refused_spoils_its_output_alone),
    };
    const struct CMUnitTest real_time[] = {
        cmocka_unit_test(a_pause_releases_what_is_held),
        fixture_test(an_idle_context_never_wakes),
    };
    int failures = cmocka_run_group_tests(steady, start_steady_clock, stop_steady_clock);
    return failures + cmocka_run_group_tests(real_time, NULL, NULL);
}
