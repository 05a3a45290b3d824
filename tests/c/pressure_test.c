/* pressure_test.c: when the runtime runs the host's collector. Writing an element gives an array
 * all its memory, which costs nothing while it is not touched. */
#include "support/fixture.h"

#include <unistd.h>

enum { MAX_ARRAYS = 256, ARRAY_BYTES = 64 << 20, ARRAYS_PER_COLLECTION = 8 };

typedef struct {
    pk_context *context;
    pk_value arrays[MAX_ARRAYS];
    size_t count, collections;
    bool are_garbage;
} heap;

static void release_arrays(heap *h)
{
    while (h->count)
        pk_release(h->arrays[--h->count]);
}

static void collect(void *user)
{
    heap *h = user;
    h->collections++;
    if (h->are_garbage)
        release_arrays(h);
}

static void add_arrays(heap *h, size_t count)
{
    while (count--) {
        pk_value array;
        assert_ok(pk_array_new(h->context, PK_TYPE_UINT8, &(int64_t){ARRAY_BYTES}, 1, PK_ORDER_C,
                               &array));
        assert_ok(pk_set(array, 0, pk_int(1)));
        assert_true(h->count < MAX_ARRAYS);
        h->arrays[h->count++] = array;
    }
}

static int set_up(void **state)
{
    static heap h;
    h = (heap){0};
    pk_hooks hooks = {sizeof hooks, &h, .collect = collect};
    assert_ok(pk_open((const char *[]){"backend=cpu", NULL}, &hooks, &h.context));
    *state = &h;
    return 0;
}

static int tear_down(void **state)
{
    heap *h = *state;
    release_arrays(h);
    return pk_close(h->context);
}

static void garbage_stays_bounded(void **state)
{
    heap *h = *state;
    h->are_garbage = true;
    for (int i = 0; i < 1000; i++) {
        add_arrays(h, 1);
        assert_in_range(h->count, 1, ARRAYS_PER_COLLECTION);
    }
    assert_in_range(h->collections, 1, 1000 / ARRAYS_PER_COLLECTION);
}

static void arrays_that_are_kept_are_collected_ever_more_rarely(void **state)
{
    heap *h = *state;
    add_arrays(h, MAX_ARRAYS / 2);
    size_t early = h->collections;
    add_arrays(h, MAX_ARRAYS / 2);
    assert_in_range(early, 1, 8);
    assert_in_range(h->collections - early, 1, 2);
}

static void loop_that_frees_its_arrays_collects_in_its_first_round_alone(void **state)
{
    heap *h = *state;
    for (int round = 0; round < 10; round++) {
        add_arrays(h, ARRAYS_PER_COLLECTION + 2);
        release_arrays(h);
        assert_int_equal(h->collections, 1);
    }
}

enum { DEVICE_MIB = 64 };

static void collect_slowly(void *user)
{
    usleep(40 * 1000);
    collect(user);
}

/* Makes garbage on a device, a MiB at a time. Returns the most that there was at once. */
static size_t most_garbage_beside(int64_t foreign_mib)
{
    heap h = {.are_garbage = true};
    pk_hooks hooks = {sizeof hooks, &h, .collect = collect_slowly};
    fixture *f = fixture_open((unruly_settings){.memory_bytes = DEVICE_MIB << 20}, NULL, &hooks);
    uint64_t foreign; /* another library's memory, which the pool cannot see */
    assert_ok(f->device->ops->alloc(f->device, (size_t)foreign_mib << 20, &foreign));
    size_t most = 0;
    while (h.collections < 5) {
        pk_value array;
        assert_ok(pk_eval(f->context, "uint32[262000]", &array));
        fixture_launch(f, fixture_slice(f, array, 0, 1), f->none, 0);
        pk_release(f->kept[--f->kept_count]);
        h.arrays[h.count++] = array;
        most = h.count > most ? h.count : most;
    }
    assert_int_equal(fixture_stat(f, "bytes_evicted"), 0);
    release_arrays(&h);
    f->device->ops->free(f->device, foreign);
    fixture_close(f);
    return most;
}

static void slow_collector_lets_garbage_take_a_quarter_of_a_device(void **state)
{
    (void)state;
    /* The pool may also have had a sixteenth of the device in its bins. */
    assert_in_range(most_garbage_beside(1), DEVICE_MIB / 4, DEVICE_MIB / 4 + DEVICE_MIB / 16);
}

static void full_device_ends_the_pause_and_evicts_no_garbage(void **state)
{
    (void)state;
    assert_in_range(most_garbage_beside(DEVICE_MIB - 12), DEVICE_MIB / 8 + 1, 12);
}

int main(void)
{
#define heap_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        heap_test(garbage_stays_bounded),
        heap_test(arrays_that_are_kept_are_collected_ever_more_rarely),
        heap_test(loop_that_frees_its_arrays_collects_in_its_first_round_alone),
        cmocka_unit_test(slow_collector_lets_garbage_take_a_quarter_of_a_device),
        cmocka_unit_test(full_device_ends_the_pause_and_evicts_no_garbage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
