/* eviction_test.c: what leaves a full device, and when. */
#include "support/fixture.h"
#include "support/law_program.h"

#include <pthread.h>
#include <semaphore.h>

enum { LENGTH = 1 << 18, BYTES = LENGTH * sizeof(unsigned), THREADS = 4 };

static int set_up(void **state)
{
    *state = fixture_open((unruly_settings){0}, "memory_limit=3M", NULL);
    return 0;
}

static pk_value written_on_device(fixture *f, unsigned salt)
{
    pk_value array = fixture_array(f, LENGTH);
    fixture_launch(f, array, f->none, salt);
    return array;
}

static void read_on_device(fixture *f, pk_value array)
{
    fixture_launch(f, f->none, array, 0);
}

static void the_least_recently_used_goes_and_nobody_waits(void **state)
{
    fixture *f = *state;
    pk_value a = written_on_device(f, 10), b = written_on_device(f, 20);
    pk_value c = written_on_device(f, 30);
    read_on_device(f, a);
    assert_int_equal(fixture_stat(f, "bytes_evicted"), 0);
    pk_value d = written_on_device(f, 40);
    assert_int_equal(fixture_stat(f, "bytes_evicted"), BYTES);
    assert_int_equal(fixture_stat(f, "bytes_downloaded"), BYTES);
    assert_int_equal(fixture_launches_run(f), 0);
    read_on_device(f, c);
    read_on_device(f, a);
    read_on_device(f, d);
    assert_int_equal(fixture_stat(f, "bytes_uploaded"), 0);
    assert_int_equal(fixture_get(b, 0), 20);
    assert_int_equal(fixture_stat(f, "bytes_downloaded"), BYTES);
}

static void clean_arrays_are_dropped(void **state)
{
    fixture *f = *state;
    pk_value arrays[6];
    for (unsigned i = 0; i < 6; i++)
        arrays[i] = written_on_device(f, 2 * i);
    for (int i = 0; i < 6 * 5; i++)
        read_on_device(f, arrays[i % 6]);
    assert_int_equal(fixture_stat(f, "bytes_downloaded"), 6 * BYTES);
    assert_int_equal(fixture_stat(f, "bytes_evicted"), 33 * BYTES);
    for (unsigned i = 0; i < 6; i++)
        assert_int_equal(fixture_get(arrays[i], 0), 2 * i);
    assert_in_range(unruly_count(f->device).bytes_allocated, 3 * BYTES, 3 * BYTES + 4096);
}

static void an_array_over_the_limit_is_used_in_slices(void **state)
{
    fixture *f = *state;
    pk_value whole = fixture_array(f, 12 * (int64_t)LENGTH), slices[12];
    for (unsigned i = 0; i < 12; i++) {
        slices[i] = fixture_slice(f, whole, (int64_t)i * LENGTH, LENGTH);
        fixture_launch(f, slices[i], f->none, 2 * i);
    }
    for (unsigned i = 0; i < 12; i++)
        fixture_launch(f, slices[i], f->none, 1);
    assert_int_equal(fixture_launches_run(f), 0);
    for (unsigned i = 0; i < 12; i++)
        assert_int_equal(fixture_get(whole, (int64_t)i * LENGTH), 2 * i * 3 + 1);
    assert_fails(mix_launch(f->mix, whole, f->none, f->none, 0, 0), PK_ERR_MEMORY,
                 "an array needs 12582912 bytes, and memory_limit is 3145728");
}

static void a_launch_that_cannot_fit_says_what_it_needs_and_loses_nothing(void **state)
{
    fixture *f = *state;
    pk_value a = written_on_device(f, 10), b = written_on_device(f, 20);
    pk_value large = fixture_array(f, LENGTH + 1);
    assert_fails(mix_launch(f->mix, large, a, b, 0, 0), PK_ERR_MEMORY,
                 "the arrays need 3145732 bytes at once, and memory_limit is 3145728");
    assert_int_equal(fixture_stat(f, "bytes_evicted"), 0);
    assert_ok(mix_launch(f->mix, fixture_slice(f, large, 0, LENGTH), a, b, 0, 0));
    assert_int_equal(fixture_get(a, 0), 10);
    assert_int_equal(fixture_get(b, 0), 20);
}

static void an_array_whose_address_is_out_is_never_evicted(void **state)
{
    fixture *f = *state;
    pk_value kept = written_on_device(f, 10), before, after;
    assert_ok(pk_member(kept, "pointer", &before));
    for (int i = 0; i < 5; i++)
        written_on_device(f, 0);
    assert_fails(mix_launch(f->mix, fixture_array(f, 3 * (int64_t)LENGTH), f->none, f->none, 0, 0),
                 PK_ERR_MEMORY, "1048576 bytes are in arrays whose pointer was read");
    assert_ok(pk_member(kept, "pointer", &after));
    assert_int_equal(before.as.u, after.as.u);
    assert_int_equal(fixture_get(kept, 0), 10);
}

static void a_mapped_array_is_evicted_and_stays_mapped(void **state)
{
    fixture *f = *state;
    pk_value mapped = written_on_device(f, 10), mapping;
    pk_memory memory = {sizeof memory};
    assert_ok(pk_array_map(mapped, PK_READ, &memory, &mapping));
    fixture_launch(f, fixture_array(f, 3 * (int64_t)LENGTH), f->none, 0);
    assert_ok(pk_synchronize(f->context));
    assert_int_equal(*(unsigned *)memory.data, 10);
    pk_release(mapping);
}

typedef struct {
    fixture *f;
    uint32_t seed, failures;
} worker;

static void *run_programs(void *argument)
{
    worker *w = argument;
    for (uint32_t i = 0; i < 3; i++)
        w->failures += !law_program_holds(w->f->context, w->f->mix, w->seed + i,
                                          LAW_LARGE_ARRAYS | LAW_DELAYS);
    return NULL;
}

/* The limit has room for one launch, and not for two. */
static void threads_evict_each_others_arrays(void **state)
{
    (void)state;
    static const char *const counts[] = {"devices=1", "devices=3"};
    for (size_t round = 0; round < 2; round++) {
        fixture *f = fixture_open_with(
            (const char *[]){"backend=cpu", "memory_limit=500000", counts[round], NULL});
        pthread_t threads[THREADS];
        worker workers[THREADS];
        for (uint32_t i = 0; i < THREADS; i++) {
            workers[i] = (worker){f, 100 * i};
            assert_int_equal(pthread_create(&threads[i], NULL, run_programs, &workers[i]), 0);
        }
        for (int i = 0; i < THREADS; i++) {
            pthread_join(threads[i], NULL);
            assert_int_equal(workers[i].failures, 0);
        }
        assert_true(fixture_stat(f, "bytes_evicted") > 0);
        fixture_close(f);
    }
}

static sem_t is_allocating, may_go_on;
static _Thread_local enum { CARRY_ON, PAUSE, RESUME_OTHER } at_next_wait;

static void *take_turns(void *user)
{
    if (at_next_wait == PAUSE) {
        sem_post(&is_allocating);
        sem_wait(&may_go_on);
    } else if (at_next_wait == RESUME_OTHER) {
        sem_post(&may_go_on);
    }
    at_next_wait = CARRY_ON;
    return user;
}

static void *allocate_slowly(void *argument)
{
    fixture *f = argument;
    pk_value array = fixture_array(f, LENGTH);
    at_next_wait = PAUSE;
    fixture_launch(f, array, f->none, 0);
    return NULL;
}

static void memory_that_another_thread_is_allocating_is_waited_for(void **state)
{
    (void)state;
    static const pk_hooks hooks = {sizeof hooks, .before_wait = take_turns};
    fixture *f = fixture_open((unruly_settings){0}, "memory_limit=3M", &hooks);
    pk_value all = fixture_array(f, 3 * (int64_t)LENGTH);
    fixture_launch(f, f->none, f->none, 0); /* so that the next wait is for memory */
    sem_init(&is_allocating, 0, 0);
    sem_init(&may_go_on, 0, 0);
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, allocate_slowly, f), 0);
    sem_wait(&is_allocating);
    at_next_wait = RESUME_OTHER;
    fixture_launch(f, all, f->none, 10);
    pthread_join(other, NULL);
    assert_int_equal(fixture_get(all, 0), 10);
    fixture_close(f);
}

static void a_loop_that_synchronises_each_round_keeps_its_memory(void **state)
{
    fixture *f = *state;
    size_t allocations = 0;
    for (int round = 0; round < 8; round++) {
        pk_value large;
        assert_ok(
            pk_array_new(f->context, PK_TYPE_UINT32, &(int64_t){20 << 20}, 1, PK_ORDER_C, &large));
        fixture_launch(f, large, f->none, 0);
        pk_release(large);
        assert_ok(pk_synchronize(f->context));
        if (round == 3)
            allocations = unruly_count(f->device).allocations;
    }
    assert_int_equal(unruly_count(f->device).allocations, allocations);
}

int main(void)
{
#define limit_test(test) cmocka_unit_test_setup_teardown(test, set_up, fixture_tear_down)
    const struct CMUnitTest tests[] = {
        limit_test(the_least_recently_used_goes_and_nobody_waits),
        limit_test(clean_arrays_are_dropped),
        limit_test(an_array_over_the_limit_is_used_in_slices),
        limit_test(a_launch_that_cannot_fit_says_what_it_needs_and_loses_nothing),
        limit_test(an_array_whose_address_is_out_is_never_evicted),
        limit_test(a_mapped_array_is_evicted_and_stays_mapped),
        fixture_test(a_loop_that_synchronises_each_round_keeps_its_memory),
        cmocka_unit_test(threads_evict_each_others_arrays),
        cmocka_unit_test(memory_that_another_thread_is_allocating_is_waited_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
