/* pressure_test.c: when the runtime runs the host's collector. Writing an element gives an array
 * all its memory, which costs nothing while it is not touched. */
#include "support/check.h"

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

int main(void)
{
#define heap_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        heap_test(garbage_stays_bounded),
        heap_test(arrays_that_are_kept_are_collected_ever_more_rarely),
        heap_test(loop_that_frees_its_arrays_collects_in_its_first_round_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
