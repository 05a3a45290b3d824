/* capture_test.c: work beside another library that captures a graph, on the driver's stand-in. */
#include "abi/dlpack.h"
#include "support/fake_driver.h"
#include "support/fixture.h"

#include <stdio.h>
#include <string.h>

static fake_driver *driver;
static backend_queue *their_stream;

enum { LENGTH = 8 };
static backend_ptr their_memory;
static int deletions;

static void count_deletion(dlpack_managed *unused)
{
    (void)unused;
    deletions++;
}

static unsigned *their_words(void)
{
    return (unsigned *)(uintptr_t)their_memory; /* NOLINT(performance-no-int-to-ptr) */
}

static dlpack_managed *their_tensor(void)
{
    static int64_t length = LENGTH;
    static dlpack_managed tensor;
    tensor = (dlpack_managed){
        .major = 1,
        .deleter = count_deletion,
        .tensor = {their_words(), DLPACK_CUDA, 0, 1, {DLPACK_UINT, 32, 1}, &length}};
    return &tensor;
}

static pk_value import_theirs(fixture *f, void *stream)
{
    pk_value array;
    assert_ok(pk_array_from_dlpack(f->context, their_tensor(), stream, &array));
    return array;
}

static pk_status launch_on_theirs(fixture *f, void *stream, pk_value kernel, pk_value in,
                                  unsigned salt)
{
    pk_tensor given = {sizeof given, their_tensor(), stream};
    return mix_launch(kernel, pk_tensor_value(&given), in, f->none, salt, 0);
}

static int set_up(void **state)
{
    backend *device = NULL;
    bool is_absent = false;
    assert_ok(cuda_backend_open(&device, &is_absent));
    assert_ok(device->ops->queue_create(device, &their_stream));
    assert_ok(device->ops->alloc(device, LENGTH * sizeof(unsigned), &their_memory));
    memset(their_words(), 0, LENGTH * sizeof(unsigned));
    deletions = 0;
    *state = fixture_on(device, (const char *[]){NULL}, NULL);
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    driver->capturing_stream = NULL;
    f->device->ops->queue_destroy(f->device, their_stream);
    assert_ok(pk_synchronize(f->context));
    f->device->ops->free(f->device, their_memory);
    fixture_close(f);
    if (driver->captured_launches)
        assert_int_equal(driver->alive--, 1); /* The captured module outlives the context. */
    driver->captured_launches = 0;
    fake_driver_assert_clean();
    return 0;
}

static void unrelated_work_disturbs_no_capture(void **state)
{
    fixture *f = *state;
    driver->capturing_stream = their_stream;
    fixture_keep(f, mix_build(f->context, "crash"));
    pk_value array = fixture_slice(f, fixture_array(f, 1 << 20), 0, 8);
    for (unsigned round = 0; round < 20; round++) {
        for (int i = 0; i < 8; i++)
            fixture_launch(f, array, f->none, 2 * round);
        assert_int_equal(fixture_get(array, 1), 2 * round + 1);
    }
    assert_ok(pk_synchronize(f->context));
}

static void work_on_a_capturing_stream_is_refused(void **state)
{
    fixture *f = *state;
    pk_value array = fixture_array(f, 8);
    dlpack_managed *tensor = NULL;
    assert_ok(pk_array_to_dlpack(array, their_stream, &tensor));
    fixture_launch(f, array, f->none, 10);
    driver->capturing_stream = their_stream;
    assert_fails(mix_launch(f->mix, array, f->none, f->none, 20, 0), PK_ERR_STATE, "capturing");
    driver->capturing_stream = NULL;
    assert_int_equal(fixture_get(array, 1), 11);
    fixture_launch(f, array, f->none, 30);
    assert_int_equal(fixture_get(array, 1), 31);
    tensor->deleter(tensor);
}

static void launch_on_a_tensor_is_captured(void **state)
{
    fixture *f = *state;
    pk_value earlier = fixture_keep(f, import_theirs(f, NULL));
    driver->capturing_stream = their_stream;
    pk_value brief = import_theirs(f, their_stream);
    fixture_launch(f, brief, f->none, 1);
    pk_release(brief);
    assert_ok(launch_on_theirs(f, their_stream, f->mix, fixture_slice(f, earlier, 0, 1), 3));
    assert_int_equal(deletions, 1); /* The graph's own allocator must get temporaries back. */
    driver->capturing_stream = NULL;
    assert_int_equal(driver->captured_launches, 2);
    assert_int_equal(fixture_stat(f, "launches"), 2);
    assert_int_equal(fixture_get(earlier, 0), 0);
    driver->replay_capture(their_stream);
    assert_ok(launch_on_theirs(f, their_stream, f->mix, f->none, 5));
    assert_int_equal(fixture_get(earlier, 0), 3 * (3 * 1 + 3 * 31 + 1) + 5);
}

static void refusal_leaves_the_capture_usable(void **state)
{
    fixture *f = *state;
    pk_value own = fixture_array(f, LENGTH), element;
    assert_ok(launch_on_theirs(f, their_stream, f->mix, own, 0));
    driver->capturing_stream = their_stream;
    assert_fails(launch_on_theirs(f, their_stream, f->mix, own, 2), PK_ERR_STATE,
                 "parameter 2 (const unsigned int* a): another library is capturing");
    assert_fails(pk_get(fixture_keep(f, import_theirs(f, their_stream)), 0, &element), PK_ERR_STATE,
                 "capturing");
    assert_ok(pk_synchronize(f->context)); /* It waits for the launch from before the capture. */
    assert_ok(launch_on_theirs(f, their_stream, f->mix, f->none, 4));
    driver->capturing_stream = NULL;
    assert_int_equal(driver->captured_launches, 1);
}

static pk_value build(fixture *f, const char *body)
{
    char script[512];
    pk_value kernel;
    snprintf(script, sizeof script,
             "buildkernel(\"__device__ unsigned total; __global__ void k(unsigned *out, "
             "unsigned *a, unsigned *b, int, int, int, unsigned, unsigned) { %s; }\", \"k\")",
             body);
    assert_ok(pk_eval(f->context, script, &kernel));
    return fixture_keep(f, kernel);
}

static void captured_kernel_shares_its_variables_with_the_default_stream(void **state)
{
    fixture *f = *state;
    pk_value tally = build(f, "total += *out"), own = fixture_array(f, LENGTH);
    driver->capturing_stream = their_stream;
    assert_ok(launch_on_theirs(f, their_stream, tally, f->none, 0));
    driver->capturing_stream = NULL;
    for (int i = 0; i < 200; i++)
        assert_ok(mix_launch(tally, own, f->none, f->none, 0, 0));
    assert_ok(pk_synchronize(f->context));
    assert_int_equal(fixture_stat(f, "replayed"), 0); /* Each went onto that stream. */
}

static void kernel_that_may_reach_an_escaped_array_is_not_captured(void **state)
{
    fixture *f = *state;
    pk_value follow = build(f, "**(unsigned **)out = 1"), address;
    driver->capturing_stream = their_stream;
    assert_ok(launch_on_theirs(f, their_stream, follow, f->none, 0));
    assert_ok(pk_member(fixture_array(f, LENGTH), "pointer", &address));
    assert_fails(launch_on_theirs(f, their_stream, follow, f->none, 0), PK_ERR_STATE,
                 "whose pointer was taken");
    assert_int_equal(driver->captured_launches, 1);
}

static void stream_may_end_once_its_tensor_is_released(void **state)
{
    fixture *f = *state;
    pk_value own = fixture_array(f, LENGTH);
    backend_queue *brief = NULL;
    assert_ok(f->device->ops->queue_create(f->device, &brief));
    assert_ok(launch_on_theirs(f, brief, f->mix, own, 0));
    f->device->ops->queue_destroy(f->device, brief);
    fixture_launch(f, own, f->none, 10);
    assert_ok(launch_on_theirs(f, their_stream, f->mix, f->none, 1));
    assert_ok(pk_synchronize(f->context));
    assert_int_equal(their_words()[1], 3 * 1 + 2);
}

int main(void)
{
    driver = fake_driver_install((fake_machine){.gpu_count = 1});
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(unrelated_work_disturbs_no_capture, set_up, tear_down),
        cmocka_unit_test_setup_teardown(work_on_a_capturing_stream_is_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(launch_on_a_tensor_is_captured, set_up, tear_down),
        cmocka_unit_test_setup_teardown(refusal_leaves_the_capture_usable, set_up, tear_down),
        cmocka_unit_test_setup_teardown(stream_may_end_once_its_tensor_is_released, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(
            captured_kernel_shares_its_variables_with_the_default_stream, set_up, tear_down),
        cmocka_unit_test_setup_teardown(kernel_that_may_reach_an_escaped_array_is_not_captured,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
