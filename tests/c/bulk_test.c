/* Bulk copies, at sizes that reach the ring, the copy threads and the early transfers. */
#include "api/context.h"
#include "array/memory/buffer.h"
#include "core/os/clock.h"
#include "support/fixture.h"
#include "support/gpu.h"
#include "support/random.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In elements. VAST goes more than once around the ring. */
enum { SMALL = 2000, MEDIUM = 100003, LARGE = 800003, VAST = 13500001 };

/* The linker routes this through here, so that a small machine has several copy threads too.
 * NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
size_t __real_thread_usable_cores(void);
size_t __wrap_thread_usable_cores(void);

size_t __wrap_thread_usable_cores(void)
{
    size_t cores = __real_thread_usable_cores();
    return cores > 6 ? cores : 6;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static unsigned *numbers(int64_t count, unsigned seed)
{
    unsigned *data = malloc((size_t)count * sizeof *data);
    if (!data)
        abort();
    /* A prime period, so that a misplaced chunk shows; sanitizers make memcpy the quick way. */
    enum { PERIOD = 10007 };
    for (int64_t i = 0; i < count && i < PERIOD; i++)
        data[i] = seed + (unsigned)i * 2654435761U;
    for (int64_t i = PERIOD; i < count; i += PERIOD)
        memcpy(data + i, data, (size_t)(count - i < PERIOD ? count - i : PERIOD) * sizeof *data);
    return data;
}

static pk_status copy(pk_status (*how)(pk_value, const pk_memory *), pk_value x, void *data)
{
    int64_t length = 0;
    pk_length(x, &length);
    pk_memory memory = {
        .size = sizeof memory, .data = data, .type = PK_TYPE_UINT32, .rank = 1, .shape = &length};
    return how(x, &memory);
}

/* The source is gone on return, so a late snapshot would show. */
static pk_status write_numbers(pk_value x, int64_t count, unsigned seed)
{
    unsigned *data = numbers(count, seed);
    pk_status status = copy(pk_array_write, x, data);
    explicit_bzero(data, (size_t)count * sizeof *data);
    free(data);
    return status;
}

static bool holds(pk_value x, const unsigned *expected, int64_t count)
{
    unsigned *found = calloc((size_t)count, sizeof *found);
    bool same = found && copy(pk_array_read, x, found) == PK_OK &&
                memcmp(found, expected, (size_t)count * sizeof *found) == 0;
    free(found);
    return same;
}

static bool holds_numbers(pk_value x, int64_t count, unsigned seed)
{
    unsigned *expected = numbers(count, seed);
    bool same = holds(x, expected, count);
    free(expected);
    return same;
}

/* What fixture_launch() leaves in one element, from an input of these numbers. */
static unsigned digest(int64_t count, unsigned seed)
{
    unsigned out = 0, *in = numbers(count, seed);
    mix_on_host(&(mix_arguments){.out = &out, .a = in, .out_count = 1, .a_count = (int)count});
    free(in);
    return out;
}

static void map_and_unmap(pk_value x, pk_access access)
{
    pk_value mapping;
    pk_memory memory = {sizeof memory};
    assert_ok(pk_array_map(x, access, &memory, &mapping));
    assert_ok(pk_array_unmap(mapping));
    pk_release(mapping);
}

static bool has_host_copy(pk_value x)
{
    return value_array(x)->buffer->host != NULL;
}

/* ---- The ring ---- */

static void vast_round_trip_needs_no_host_copy(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, VAST), out = fixture_array(f, 1);
    assert_ok(write_numbers(x, VAST, 1));
    fixture_launch(f, out, x, 0);
    assert_true(holds_numbers(x, VAST, 1));
    assert_int_equal(fixture_stat(f, "bytes_uploaded"), 4 * VAST);
    assert_int_equal(fixture_stat(f, "bytes_downloaded"), 4 * VAST);
    assert_in_range(fixture_stat(f, "streams"), 1, 3);
    assert_false(has_host_copy(x));
    assert_int_equal(fixture_get(out, 0), digest(VAST, 1));
}

static void write_does_not_wait_for_readers_of_the_old_contents(void **state)
{
    static const int64_t counts[] = {SMALL, MEDIUM, LARGE};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        fixture *f = fixture_open((unruly_settings){0}, NULL, NULL);
        pk_value x = fixture_array(f, counts[i]), outs[3];
        for (unsigned round = 0; round < COUNT_OF(outs); round++) {
            assert_ok(write_numbers(x, counts[i], round));
            fixture_launch(f, outs[round] = fixture_array(f, 1), x, 0);
        }
        assert_int_equal(fixture_launches_run(f), 0);
        assert_int_equal(has_host_copy(x), counts[i] < LARGE);
        for (unsigned round = 0; round < COUNT_OF(outs); round++)
            assert_int_equal(fixture_get(outs[round], 0), digest(counts[i], round));
        fixture_close(f);
    }
}

static void full_device_makes_a_write_wait_or_stay_on_the_host(void **state)
{
    (void)state;
    fixture *f = fixture_open((unruly_settings){.memory_bytes = 6 << 20}, NULL, NULL);
    pk_value x = fixture_array(f, LARGE), y = fixture_array(f, LARGE), out = fixture_array(f, 1);
    assert_ok(write_numbers(x, LARGE, 1));
    fixture_launch(f, out, x, 0);
    assert_ok(write_numbers(x, LARGE, 2));
    assert_ok(write_numbers(y, LARGE, 3));
    assert_int_equal(fixture_get(out, 0), digest(LARGE, 1));
    assert_true(holds_numbers(x, LARGE, 2) && holds_numbers(y, LARGE, 3));
    fixture_close(f);
}

/* ---- The user's pinned memory ---- */

static const void *pinned_memory;

static bool is_pinned(backend *device, const void *host, size_t bytes)
{
    (void)device, (void)bytes;
    return host == pinned_memory;
}

static void pinned_memory_is_copied_directly(void **state)
{
    static backend_ops ops;
    fixture *f = *state;
    ops = *f->device->ops;
    ops.is_pinned = is_pinned;
    f->device->ops = &ops;
    unsigned *data = numbers(LARGE, 1);
    pinned_memory = data;
    assert_ok(ops.pin(f->device, data, LARGE * sizeof *data));
    pk_value x = fixture_array(f, LARGE);
    assert_ok(copy(pk_array_write, x, data));
    unsigned last = data[LARGE - 1];
    memset(data, 0, LARGE * sizeof *data);
    fixture_launch(f, fixture_slice(f, x, 0, 1), f->none, 10);
    assert_ok(copy(pk_array_read, x, data));
    assert_null(value_array(x)->buffer->arrays->host.regions);
    assert_int_equal(data[0], 10);
    assert_int_equal(data[LARGE - 1], last);
    assert_true(holds(x, data, LARGE));
    ops.unpin(f->device, data);
    free(data);
}

/* ---- Interrupts, closing and faults ---- */

static bool resume_and_interrupt(void *user)
{
    fixture *f = *(fixture **)user; /* NULL while the fixture's kernel compiles */
    if (f)
        unruly_stall(f->device, false);
    return f != NULL;
}

static void interrupted_copies_lose_nothing(void **state)
{
    (void)state;
    fixture *f = NULL;
    pk_hooks hooks = {.size = sizeof hooks, .user = &f, .interrupted = resume_and_interrupt};
    f = fixture_open((unruly_settings){0}, NULL, &hooks);
    pk_value x = fixture_array(f, VAST);
    unruly_stall(f->device, true);
    assert_fails(write_numbers(x, VAST, 1), PK_ERR_INTERRUPTED, "interrupted");
    unsigned *data = numbers(VAST, 0);
    unruly_stall(f->device, true);
    assert_fails(copy(pk_array_read, x, data), PK_ERR_INTERRUPTED, "interrupted");
    free(data);
    assert_true(holds_numbers(x, VAST, 1));
    fixture_close(f);
}

static bool close_context(void *user)
{
    fixture *f = *(fixture **)user;
    if (!f)
        return false;
    unruly_stall(f->device, false);
    assert_ok(pk_close(f->context));
    f->context = NULL;
    return true;
}

static void closing_during_a_copy_fails_it_cleanly(void **state)
{
    (void)state;
    fixture *f = NULL;
    pk_hooks hooks = {.size = sizeof hooks, .user = &f, .interrupted = close_context};
    f = fixture_open((unruly_settings){0}, NULL, &hooks);
    pk_value x = fixture_array(f, VAST);
    fixture_launch(f, x, f->none, 0);
    unruly_stall(f->device, true);
    assert_fails(write_numbers(x, VAST, 1), PK_ERR_STATE, "closed");
    fixture_close(f);
}

static void fault_fails_a_read_and_leaves_writes_to_the_host(void **state)
{
    (void)state;
    fixture *f = fixture_open((unruly_settings){0}, NULL, NULL);
    pk_value x = fixture_array(f, LARGE), crash = fixture_keep(f, mix_build(f->context, "crash"));
    assert_ok(mix_launch(crash, x, f->none, f->none, 0, 0));
    unsigned *data = numbers(LARGE, 1);
    assert_fails(copy(pk_array_read, x, data), PK_ERR_FAULT, "crash");
    assert_ok(copy(pk_array_write, x, data));
    assert_true(holds(x, data, LARGE));
    free(data);
    fixture_close(f);
}

/* ---- Early transfers ---- */

static int64_t downloaded_by_launches(fixture *f, pk_value x, int launches)
{
    int64_t before = fixture_stat(f, "bytes_downloaded");
    for (int i = 0; i < launches; i++)
        fixture_launch(f, x, f->none, 1);
    return fixture_stat(f, "bytes_downloaded") - before;
}

static void download_follows_the_last_write_before_a_read(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, SMALL);
    assert_int_equal(downloaded_by_launches(f, x, 1000), 0);
    map_and_unmap(x, PK_READ);
    for (int round = 2; round <= 4; round++) {
        assert_int_equal(downloaded_by_launches(f, x, 999), 0);
        assert_int_equal(downloaded_by_launches(f, x, 1), 4 * SMALL);
        map_and_unmap(x, PK_READ);
        assert_int_equal(fixture_stat(f, "bytes_downloaded"), round * 4 * SMALL);
    }
}

static void wasted_downloads_stop_until_the_pattern_is_steady(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, SMALL);
    int64_t early = 0;
    for (int round = 1; round <= 20; round++) {
        early += downloaded_by_launches(f, x, round);
        map_and_unmap(x, PK_READ);
    }
    assert_int_equal(early, 4 * SMALL);
    for (int round = 0; round < 4; round++) {
        early = downloaded_by_launches(f, x, 2);
        map_and_unmap(x, PK_READ);
    }
    assert_int_equal(early, 4 * SMALL);
}

static void upload_starts_when_a_mapping_ends_if_kernels_used_the_last(void **state)
{
    (void)state;
    fixture *f = fixture_open((unruly_settings){0}, NULL, NULL);
    pk_value x = fixture_array(f, LARGE), out = fixture_array(f, 1);
    map_and_unmap(x, PK_WRITE);
    assert_int_equal(fixture_stat(f, "bytes_uploaded"), 0);
    fixture_launch(f, out, x, 0);
    fixture_get(out, 0);
    for (int i = 0; i < 3; i++) {
        map_and_unmap(x, PK_WRITE);
        assert_int_equal(fixture_stat(f, "bytes_uploaded"), 2 * 4 * LARGE);
    }
    fixture_close(f);
}

static size_t pins;
static __typeof__(((backend_ops *)NULL)->pin) real_pin;

static pk_status count_pin(backend *device, void *host, size_t bytes)
{
    pins++;
    return real_pin(device, host, bytes);
}

static void synchronising_keeps_the_rings_pinned(void **state)
{
    static backend_ops ops;
    fixture *f = *state;
    ops = *f->device->ops;
    real_pin = ops.pin;
    ops.pin = count_pin;
    f->device->ops = &ops;
    enum { WORDS = 12 << 20 }; /* a ring of the largest size */
    unsigned *data = calloc(WORDS, sizeof *data);
    pk_memory memory = {sizeof memory, data, PK_TYPE_UINT32, 0, 1, &(int64_t){WORDS}};
    pk_value arrays[] = {fixture_array(f, WORDS), fixture_array(f, WORDS)};
    for (int round = 0; round < 2; round++) {
        pins = 0;
        for (size_t i = 0; i < COUNT_OF(arrays); i++)
            assert_ok(pk_array_write(arrays[i], &memory));
        assert_ok(pk_synchronize(f->context));
        assert_int_equal(pins > 0, round == 0);
    }
    free(data);
}

static void pieces_of_one_transfer_share_a_stream(void **state)
{
    fixture *f = *state;
    pk_value x = fixture_array(f, VAST);
    map_and_unmap(x, PK_WRITE);
    fixture_launch(f, x, f->none, 0);
    map_and_unmap(x, PK_READ);
    assert_int_equal(fixture_stat(f, "streams"), 1);
    /* After the upload, the clearing of the slack, the launch and the download. */
    assert_in_range(fixture_stat(f, "events"), 1, 4);
}

/* ---- Random programs, on several threads at once ---- */

typedef struct {
    fixture *f;
    pk_value x;
    uint32_t seed;
    bool is_right;
} program;

static bool run_step(const program *p, int64_t kind, random_source *random, pk_value view,
                     unsigned *model, int64_t count)
{
    unsigned salt = (unsigned)random_below(random, 1000), *data = NULL;
    pk_value mapping;
    pk_memory memory = {sizeof memory};
    switch (kind) {
    case 0:
        data = numbers(count, salt);
        memcpy(model, data, (size_t)count * sizeof *model);
        free(data);
        return write_numbers(view, count, salt) == PK_OK;
    case 1:
        return holds(view, model, count);
    case 2:
        if (pk_array_map(view, PK_READ_WRITE, &memory, &mapping) != PK_OK)
            return false;
        ((unsigned *)memory.data)[count / 2] += salt;
        model[count / 2] += salt;
        bool same = memcmp(memory.data, model, (size_t)count * sizeof *model) == 0;
        same &= pk_array_unmap(mapping) == PK_OK;
        pk_release(mapping);
        return same;
    case 3:
        model[count - 1] = salt;
        return pk_set(view, count - 1, pk_int(salt)) == PK_OK;
    default:
        mix_on_host(&(mix_arguments){model, model, NULL, (int)count, (int)count, 0, salt});
        return mix_launch(p->f->mix, view, view, p->f->none, salt, 20000) == PK_OK;
    }
}

static void *run_program(void *data)
{
    static const pk_range views[] = {
        {0, LARGE, 1}, {5, LARGE - MEDIUM, 1}, {LARGE - MEDIUM, MEDIUM, 1}, {1, SMALL, 1}};
    program *p = data;
    random_source random = random_seeded(p->seed);
    unsigned *model = calloc(LARGE, sizeof *model);
    p->is_right = model != NULL;
    for (int step = 0; p->is_right && step < 40; step++) {
        const pk_range *range = &views[random_below(&random, COUNT_OF(views))];
        pk_value view;
        int64_t kind = random_below(&random, 6);
        p->is_right = pk_slice(p->x, range, 1, &view) == PK_OK &&
                      run_step(p, kind, &random, view, model + range->start, range->count);
        if (!p->is_right)
            fprintf(stderr, "program %u, step %d of kind %d on view %d is wrong. Last error: %s\n",
                    p->seed, step, (int)kind, (int)(range - views), pk_last_error());
        pk_release(view);
    }
    p->is_right = p->is_right && holds(p->x, model, LARGE);
    free(model);
    return NULL;
}

/* Two of the threads share a buffer. */
static void check_programs(fixture *f, uint32_t seed)
{
    pk_value shared = fixture_array(f, 2L * LARGE);
    program programs[] = {{f, fixture_slice(f, shared, 0, LARGE), seed},
                          {f, fixture_slice(f, shared, LARGE, LARGE), seed + 1},
                          {f, fixture_array(f, LARGE), seed + 2}};
    pthread_t threads[COUNT_OF(programs)];
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_program, &programs[i]), 0);
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        assert_true(programs[i].is_right);
    fixture_close(f);
}

typedef struct {
    pk_value view, mapping;
} neighbour;

/* Stands for another thread, which gets in while the lock is free. */
static void *map_neighbour_once(void *user)
{
    neighbour *n = user;
    pk_value view = n->view;
    n->view = pk_nil();
    if (view.tag != PK_NIL)
        assert_ok(pk_array_map(view, PK_READ_WRITE, &(pk_memory){sizeof(pk_memory)}, &n->mapping));
    return NULL;
}

static void an_element_is_no_conflict_with_a_mapping_made_beside_it_meanwhile(void **state)
{
    (void)state;
    for (int reads = 0; reads < 2; reads++) {
        neighbour n = {0};
        pk_hooks hooks = {sizeof hooks, &n, .before_wait = map_neighbour_once};
        fixture *f = fixture_open((unruly_settings){0}, NULL, &hooks);
        pk_value x = fixture_array(f, 16);
        if (reads)
            fixture_launch(f, x, f->none, 10);
        n.view = fixture_slice(f, x, 8, 8);
        if (!reads)
            assert_ok(pk_set(x, 7, pk_int(17)));
        assert_int_equal(fixture_get(x, 7), 17);
        assert_int_equal(n.mapping.tag, PK_OBJECT);
        pk_release(n.mapping);
        fixture_close(f);
    }
}

/* Runs wherever the lock is freed, so that other threads get in there even on one core. */
static void *dawdle(void *user)
{
    (void)user;
    usleep((unsigned)(clock_now_ns() / 64 % 500));
    return NULL;
}

static void programs_give_the_sequential_result_in_any_order(void **state)
{
    static const char *const policies[] = {NULL, NULL, NULL, "execution=sync",
                                           "parent_stream_policy=same-as-parent"};
    (void)state;
    static const pk_hooks hooks = {sizeof hooks, .before_wait = dawdle};
    const char *given = getenv("BULK_PROGRAMS");
    for (uint32_t i = 0; i < (given ? strtoul(given, NULL, 10) : COUNT_OF(policies)); i++) {
        unruly_settings settings = {i, (int)i % 3 * 35};
        check_programs(fixture_open(settings, policies[i % COUNT_OF(policies)], &hooks), 3 * i);
    }
}

static void programs_give_the_sequential_result_on_the_cpu(void **state)
{
    (void)state;
    check_programs(fixture_open_real("backend=cpu"), 20);
}

static void programs_give_the_sequential_result_on_the_gpu(void **state)
{
    (void)state;
    require_gpu();
    for (uint32_t seed = 0; seed < 30; seed += 3)
        check_programs(fixture_open_real("backend=cuda"), seed);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        fixture_test(vast_round_trip_needs_no_host_copy),
        cmocka_unit_test(write_does_not_wait_for_readers_of_the_old_contents),
        cmocka_unit_test(full_device_makes_a_write_wait_or_stay_on_the_host),
        fixture_test(pinned_memory_is_copied_directly),
        cmocka_unit_test(interrupted_copies_lose_nothing),
        cmocka_unit_test(closing_during_a_copy_fails_it_cleanly),
        cmocka_unit_test(fault_fails_a_read_and_leaves_writes_to_the_host),
        fixture_test(download_follows_the_last_write_before_a_read),
        fixture_test(wasted_downloads_stop_until_the_pattern_is_steady),
        cmocka_unit_test(upload_starts_when_a_mapping_ends_if_kernels_used_the_last),
        fixture_test(synchronising_keeps_the_rings_pinned),
        fixture_test(pieces_of_one_transfer_share_a_stream),
        cmocka_unit_test(an_element_is_no_conflict_with_a_mapping_made_beside_it_meanwhile),
        cmocka_unit_test(programs_give_the_sequential_result_in_any_order),
        cmocka_unit_test(programs_give_the_sequential_result_on_the_cpu),
        cmocka_unit_test(programs_give_the_sequential_result_on_the_gpu),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
