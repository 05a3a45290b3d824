/* A context under stress: faults, full memory, interrupts, threads, closing, a million launches. */
#include "support/fixture.h"
#include "support/gpu.h"
#include "support/law_program.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { THREADS = 8 };

static void fault_names_the_suspects_and_spares_host_data(void **state)
{
    fixture *f = *state;
    pk_value crash = fixture_keep(f, mix_build(f->context, "crash")), element;
    pk_value input = fixture_array(f, 8), on_device = fixture_array(f, 8), x = fixture_array(f, 8);
    assert_ok(pk_set(input, 0, pk_int(7)));
    fixture_launch(f, on_device, input, 0);
    assert_ok(pk_synchronize(f->context));
    fixture_launch(f, x, input, 0);
    assert_ok(mix_launch(crash, x, input, f->none, 0, 0));
    fixture_launch(f, x, input, 0);

    assert_fails(pk_get(x, 0, &element), PK_ERR_FAULT, "kernels were crash, mix");
    assert_fails(pk_get(x, 0, &element), PK_ERR_FAULT, "earlier fault: the device trapped");
    assert_fails(pk_get(on_device, 0, &element), PK_ERR_FAULT, "earlier fault");
    assert_fails(mix_launch(f->mix, input, x, x, 0, 0), PK_ERR_FAULT, "earlier fault");
    assert_int_equal(fixture_get(input, 0), 7);
    assert_ok(pk_set(input, 1, pk_int(8)));
    assert_int_equal(fixture_get(input, 1), 8);
}

static void sync_execution_names_the_one_that_faulted(void **state)
{
    (void)state;
    fixture *f = fixture_open((unruly_settings){0}, "execution=sync", NULL);
    pk_value crash = fixture_keep(f, mix_build(f->context, "crash")), x = fixture_array(f, 8);
    fixture_launch(f, x, f->none, 0);
    assert_fails(mix_launch(crash, x, x, x, 0, 0), PK_ERR_FAULT, "kernel was crash");
    fixture_close(f);
}

static void closing_reports_a_fault_that_nobody_saw(void **state)
{
    fixture *f = *state;
    pk_value crash = fixture_keep(f, mix_build(f->context, "crash")), x = fixture_array(f, 8);
    assert_ok(mix_launch(crash, x, x, x, 0, 0));
    assert_fails(pk_close(f->context), PK_ERR_FAULT, "crash");
    f->context = NULL;
}

static void release_garbage(void *garbage)
{
    pk_release(*(pk_value *)garbage);
    *(pk_value *)garbage = pk_nil();
}

static void full_device_asks_the_host_to_collect_before_failing(void **state)
{
    (void)state;
    pk_value garbage;
    pk_hooks hooks = {sizeof hooks, &garbage, .collect = release_garbage};
    fixture *f = fixture_open((unruly_settings){.memory_bytes = 10 << 20}, NULL, &hooks);
    assert_ok(pk_eval(f->context, "uint32[1500000]", &garbage));
    fixture_launch(f, garbage, f->none, 0);
    pk_value fits = fixture_array(f, 2000000), too_much = fixture_array(f, 2000000);
    fixture_launch(f, fits, f->none, 10);
    assert_int_equal(garbage.tag, PK_NIL);

    assert_ok(pk_set(too_much, 0, pk_int(3)));
    assert_fails(mix_launch(f->mix, too_much, fits, fits, 0, 0), PK_ERR_MEMORY,
                 "need 16000000 bytes at once, and the device has 10485760");
    assert_int_equal(fixture_get(too_much, 0), 3);
    assert_int_equal(fixture_get(fits, 0), 10);
    fixture_close(f);
}

static bool read_flag(void *user)
{
    return *(bool *)user;
}

static void interrupted_wait_loses_nothing(void **state)
{
    (void)state;
    bool interrupts = false; /* not yet, or the fixture's compile would end */
    pk_hooks hooks = {sizeof hooks, &interrupts, .interrupted = read_flag};
    fixture *f = fixture_open((unruly_settings){0}, NULL, &hooks);
    interrupts = true;
    pk_value x = fixture_array(f, 8), element;
    fixture_launch(f, x, f->none, 10);
    unruly_stall(f->device, true);
    assert_fails(pk_get(x, 0, &element), PK_ERR_INTERRUPTED, "interrupted");
    assert_fails(pk_synchronize(f->context), PK_ERR_INTERRUPTED, "interrupted");
    unruly_stall(f->device, false);
    assert_int_equal(fixture_get(x, 0), 10);
    fixture_close(f);
}

static void values_and_mapped_memory_outlive_their_context(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, 8), element, mapping;
    pk_memory memory = {sizeof memory};
    fixture_launch(f, x, f->none, 10);
    assert_ok(pk_array_map(x, PK_READ_WRITE, &memory, &mapping));
    assert_ok(pk_close(f->context));
    f->context = NULL;
    assert_fails(pk_get(x, 0, &element), PK_ERR_STATE, "closed");
    assert_fails(mix_launch(f->mix, x, x, x, 0, 0), PK_ERR_STATE, "closed");
    assert_int_equal(((unsigned *)memory.data)[7], 17);
    pk_release(mapping);
}

static void array_of_another_context_is_refused(void **state)
{
    fixture *f = *state, *other = fixture_open((unruly_settings){0}, NULL, NULL);
    pk_value foreign = fixture_array(other, 8), own = fixture_array(f, 8);
    assert_fails(mix_launch(f->mix, foreign, own, own, 0, 0), PK_ERR_STATE, "another context");
    fixture_launch(other, foreign, other->none, 10);
    assert_ok(pk_assign(own, foreign));
    assert_int_equal(fixture_get(own, 2), 12);
    fixture_close(other);
}

/* ---- Threads. They count their failures, as cmocka's assertions are for one thread. ---- */

typedef struct {
    fixture *f;
    pk_value shared;
    atomic_uint started, failures;
} team;

static void run_team(team *t, void *(*work)(void *), void (*meanwhile)(team *))
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, t), 0);
    if (meanwhile)
        meanwhile(t);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(t->failures, 0);
}

/* With salt 1 and no input, a launch turns x into 3x + 1, so the total counts them. */
static void *launch_and_read(void *argument)
{
    team *t = argument;
    for (int i = 0; i < 500; i++) {
        pk_value element;
        t->failures += mix_launch(t->f->mix, t->shared, t->f->none, t->f->none, 1, 0) != PK_OK;
        if (i % 7 == 0)
            t->failures += pk_get(t->shared, 0, &element) != PK_OK;
    }
    return NULL;
}

static void check_exact_total(fixture *f)
{
    team t = {f, fixture_array(f, 1)};
    run_team(&t, launch_and_read, NULL);
    unsigned expected = 0;
    for (int i = 0; i < THREADS * 500; i++)
        expected = 3 * expected + 1;
    assert_int_equal(fixture_get(t.shared, 0), expected);
    fixture_close(f);
}

static void *run_programs(void *argument)
{
    team *t = argument;
    uint32_t first = 1000 + 10 * t->started++;
    for (uint32_t seed = first; seed < first + 4; seed++)
        t->failures += !law_program_holds(t->f->context, t->f->mix, seed, 0);
    return NULL;
}

static void check_threads(fixture *f)
{
    run_team(&(team){f}, run_programs, NULL);
    check_exact_total(f);
}

static void threads_share_a_context(void **state)
{
    (void)state;
    check_threads(fixture_open((unruly_settings){.eagerness = 30}, NULL, NULL));
    check_threads(fixture_open_real("backend=cpu"));
}

static void threads_share_a_context_on_the_gpu(void **state)
{
    (void)state;
    require_gpu();
    check_threads(fixture_open_real("backend=cuda"));
}

static void *work_until_closed(void *argument)
{
    team *t = argument;
    pk_status status = PK_OK;
    for (int i = 0; status == PK_OK; i++) {
        pk_value element;
        status = mix_launch(t->f->mix, t->shared, t->shared, t->f->none, 1, 0);
        if (status == PK_OK)
            status = i % 2 ? pk_get(t->shared, 0, &element) : pk_assign(t->shared, pk_int(i));
        t->started += i == 0;
    }
    t->failures += status != PK_ERR_STATE || !strstr(pk_last_error(), "closed");
    return NULL;
}

static void close_once_started(team *t)
{
    while (t->started < THREADS)
        usleep(100);
    assert_ok(pk_close(t->f->context));
}

static void closing_under_busy_threads_fails_them_cleanly(void **state)
{
    (void)state;
    for (uint32_t seed = 0; seed < 10; seed++) {
        fixture *f = fixture_open((unruly_settings){seed, 30}, NULL, NULL);
        run_team(&(team){f, fixture_array(f, 50000)}, work_until_closed, close_once_started);
        f->context = NULL;
        fixture_close(f);
    }
}

/* ---- Memory over time ---- */

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
/* A sanitizer holds freed memory back and is slow, so it counts bytes over fewer launches. */
size_t __sanitizer_get_current_allocated_bytes(void);
#define memory_in_use __sanitizer_get_current_allocated_bytes
enum { LAUNCHES = 100000 };
#else
enum { LAUNCHES = 1000000 };

static size_t memory_in_use(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_true(file && fgets(line, sizeof line, file));
    fclose(file);
    const char *resident_pages = line + strcspn(line, " ");
    return strtoul(resident_pages, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}
#endif

/* Three chains that share an input, with no wait from first to last. The backlog and the
 * graph cache may reach their bounds late, but a leak would show in every round. */
static void check_memory_stays_flat(const char *choice)
{
    fixture *f = fixture_open_real(choice);
    pk_value input = fixture_array(f, 1);
    pk_value chains[] = {fixture_array(f, 1), fixture_array(f, 1), fixture_array(f, 1)};
    long long growth = 1 << 20;
    for (int round = 0; round < 4 && growth >= 1 << 20; round++) {
        size_t warm = 0;
        for (int i = -20000; i < LAUNCHES; i++) {
            if (i == 0)
                warm = memory_in_use();
            fixture_launch(f, chains[abs(i) % 3], input, 1);
        }
        growth = (long long)memory_in_use() - (long long)warm;
        print_message("%s: %d launches changed memory by %lld bytes\n", choice, LAUNCHES, growth);
    }
    assert_true(growth < 1 << 20);
    fixture_close(f);
}

static void million_launches_leave_memory_flat(void **state)
{
    (void)state;
    check_memory_stays_flat("backend=cpu");
}

static void million_launches_leave_memory_flat_on_the_gpu(void **state)
{
    (void)state;
    require_gpu();
    check_memory_stays_flat("backend=cuda");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(fault_names_the_suspects_and_spares_host_data),
        cmocka_unit_test(sync_execution_names_the_one_that_faulted),
        fixture_test(closing_reports_a_fault_that_nobody_saw),
        cmocka_unit_test(full_device_asks_the_host_to_collect_before_failing),
        cmocka_unit_test(interrupted_wait_loses_nothing),
        fixture_test(values_and_mapped_memory_outlive_their_context),
        fixture_test(array_of_another_context_is_refused),
        cmocka_unit_test(threads_share_a_context),
        cmocka_unit_test(threads_share_a_context_on_the_gpu),
        cmocka_unit_test(closing_under_busy_threads_fails_them_cleanly),
        cmocka_unit_test(million_launches_leave_memory_flat),
        cmocka_unit_test(million_launches_leave_memory_flat_on_the_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
