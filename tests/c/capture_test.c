/* capture_test.c: work beside another library that captures a graph, on the driver's stand-in. */
#include "abi/dlpack.h"
#include "support/fake_driver.h"
#include "support/fixture.h"

static fake_driver *driver;
static backend_queue *their_stream;

static int set_up(void **state)
{
    backend *device = NULL;
    bool is_absent = false;
    assert_ok(cuda_backend_open(&device, &is_absent));
    assert_ok(device->ops->queue_create(device, &their_stream));
    *state = fixture_on(device, (const char *[]){NULL}, NULL);
    return 0;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    driver->capturing_stream = NULL;
    f->device->ops->queue_destroy(f->device, their_stream);
    fixture_close(f);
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

int main(void)
{
    driver = fake_driver_install((fake_machine){.gpu_count = 1});
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(unrelated_work_disturbs_no_capture, set_up, tear_down),
        cmocka_unit_test_setup_teardown(work_on_a_capturing_stream_is_refused, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
