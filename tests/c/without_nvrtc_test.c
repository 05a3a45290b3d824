/* A program that brings its own compiled kernels assigns and multiplies without NVRTC. */
#include "array/array.h"
#include "compile/nvrtc/nvrtc.h"
#include "support/fixture.h"
#include "support/gpu.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
pk_status __wrap_nvrtc_toolkit(bool must_load, const toolkit **out);

pk_status __wrap_nvrtc_toolkit(bool must_load, const toolkit **out)
{
    (void)must_load, (void)out;
    return error_set(PK_ERR_DRIVER, "cannot find NVRTC");
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void views_of_device_arrays_are_assigned_through_the_host(void **state)
{
    (void)state;
    pk_context *context;
    pk_value x, wide, sum;
    assert_ok(pk_open((const char *[]){"backend=cpu", NULL}, NULL, &context));
    assert_ok(pk_eval(context, "x = int[2][2]; x[:] = [[1, 2], [3, 4]]; x", &x));
    assert_ok(array_prefetch(value_array(x), 4 * sizeof(int32_t), 0));
    assert_ok(pk_eval(context,
                      "y = int[2][2]; y[:] = x; y[:, 0] = y[1]; y[:, 1] = 7;"
                      "wide = long[4]; wide.copyFrom(y); wide",
                      &wide));
    const int64_t expected[] = {3, 7, 4, 7};
    for (int64_t i = 0; i < 4; i++)
        assert_int_equal(fixture_get(wide, i), expected[i]);
    assert_true(context_stat(context, "bytes_downloaded") > 0);
    assert_int_equal(pk_eval(context, "x + y", &sum), PK_ERR_DRIVER);
    pk_release(x);
    pk_release(wide);
    assert_ok(pk_close(context));
}

static void a_small_product_on_a_gpu_goes_to_the_library(void **state)
{
    (void)state;
    require_gpu();
    pk_context *context;
    pk_value product;
    assert_ok(pk_open((const char *[]){"backend=cuda", NULL}, NULL, &context));
    assert_ok(pk_eval(context,
                      "x = float[2][2]; x[:] = [[1, 2], [3, 4]];"
                      "whole = long[4]; whole.copyFrom(matmul(x, x)); whole",
                      &product));
    const int64_t expected[] = {7, 10, 15, 22};
    for (int64_t i = 0; i < 4; i++)
        assert_int_equal(fixture_get(product, i), expected[i]);
    pk_release(product);
    assert_ok(pk_close(context));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_of_device_arrays_are_assigned_through_the_host),
        cmocka_unit_test(a_small_product_on_a_gpu_goes_to_the_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
