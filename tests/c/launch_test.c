/* launch_test.c: pk_launch, and builds that race, through the embedding API. */
#include "support/fixture.h"

#include <pthread.h>

enum { THREADS = 8, LAUNCHES = 50 };

static const char build[] = "buildkernel(\"__global__ void add(int *total, int2 by) "
                            "{ atomicAdd(total, by.x * by.y); }\", \"add\")";

static pk_context *context;
static pk_value total, by;

static pk_launch_config shape(uint32_t blocks, uint32_t threads)
{
    return (pk_launch_config){sizeof(pk_launch_config), {blocks, 1, 1}, {threads, 1, 1}};
}

static int set_up(void **state)
{
    (void)state;
    assert_ok(pk_open(NULL, NULL, &context));
    assert_ok(pk_eval(context, "int[1]", &total));
    assert_ok(pk_list((pk_value[]){pk_int(2), pk_float(3)}, 2, &by));
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    pk_release(total);
    pk_release(by);
    return pk_close(context);
}

static int64_t read_total(void)
{
    pk_value value;
    assert_ok(pk_get(total, 0, &value));
    return value.as.i;
}

static void checks_its_kernel_shape_and_arguments(void **state)
{
    (void)state;
    pk_value kernel, args[] = {total, by};
    assert_ok(pk_eval(context, build, &kernel));
    pk_launch_config good = shape(2, 5), empty = shape(1, 0), wide = shape(1, 2048), large = good;
    large.shared_bytes = UINT32_MAX;
    assert_fails(pk_launch(total, &good, args, 2), PK_ERR_TYPE, "needs a kernel");
    assert_fails(pk_launch(kernel, NULL, args, 2), PK_ERR_VALUE, "pk_launch_config.size");
    assert_fails(pk_launch(kernel, &empty, args, 2), PK_ERR_VALUE, "0 threads");
    assert_fails(pk_launch(kernel, &wide, args, 2), PK_ERR_VALUE, "the limit is 1024");
    assert_fails(pk_launch(kernel, &large, args, 2), PK_ERR_VALUE, "shared memory");
    pk_launch_config x_alone = {sizeof x_alone, .grid = {32}, .block = {5, 1, 1}};
    assert_fails(pk_launch(kernel, &x_alone, args, 2), PK_ERR_VALUE, "y and z, to 1");
    x_alone = (pk_launch_config){sizeof x_alone, .grid = {32, 1, 1}, .block = {5}};
    assert_fails(pk_launch(kernel, &x_alone, args, 2), PK_ERR_VALUE, "y and z, to 1");
    assert_fails(pk_launch(kernel, &good, args, 1), PK_ERR_TYPE, "takes 2 arguments");
    assert_ok(pk_launch(kernel, &good, args, 2));
    assert_int_equal(read_total(), 60);
    good.cluster[0] = 4, good.cluster[1] = good.cluster[2] = 1;
    assert_fails(pk_launch(kernel, &good, args, 2), PK_ERR_VALUE, "multiple of the cluster's, 4");
    good.size = offsetof(pk_launch_config, cluster); /* as a program that is older than clusters */
    assert_ok(pk_launch(kernel, &good, args, 2));
    assert_int_equal(read_total(), 120);
    pk_release(kernel);
}

static void kernel_may_outlive_its_context(void **state)
{
    (void)state;
    pk_value kernel;
    pk_launch_config config = shape(1, 1);
    assert_ok(pk_eval(context, build, &kernel));
    assert_ok(pk_close(context));
    context = NULL;
    assert_fails(pk_launch(kernel, &config, (pk_value[]){total, by}, 2), PK_ERR_STATE, "closed");
    pk_release(kernel);
}

static void *build_and_launch(void *result)
{
    pk_value kernel;
    pk_launch_config config = shape(1, 1);
    pk_status status = pk_eval(context, build, &kernel);
    for (int i = 0; i < LAUNCHES && status == PK_OK; i++)
        status = pk_launch(kernel, &config, (pk_value[]){total, by}, 2);
    pk_release(kernel);
    *(pk_status *)result = status;
    return NULL;
}

static void threads_share_one_compile_and_lose_no_launch(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    pk_status results[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, build_and_launch, &results[i]), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(results[i], PK_OK);
    assert_int_equal(read_total(), THREADS * LAUNCHES * 6);

    assert_int_equal(context_stat(context, "compiles"), 1);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(checks_its_kernel_shape_and_arguments),
        TEST(kernel_may_outlive_its_context),
        TEST(threads_share_one_compile_and_lose_no_launch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
