/* driver_test.c: drivers that are old, broken or shutting down, played by the stand-in.
 *
 * The linker routes dlsym() through this file, so that the driver can lack any symbol. */
#include "abi/dlpack.h"
#include "backend/cuda/driver.h"
#include "core/value.h"
#include "support/child.h"
#include "support/fake_driver.h"
#include "support/fixture.h"
#include "support/law_program.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const char *hidden_symbols = ""; /* each is followed by a blank */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void *__real_dlsym(void *, const char *);
void *__wrap_dlsym(void *, const char *);

void *__wrap_dlsym(void *library, const char *symbol)
{
    for (const char *at = hidden_symbols; (at = strstr(at, symbol)); at++) {
        if (at[strlen(symbol)] == ' ')
            return NULL;
    }
    return __real_dlsym(library, symbol);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* `auto` must not hide a broken driver by taking the CPU. */
static void assert_refused(const char *fragment)
{
    static const char *const choices[] = {"backend=cuda", "backend=auto"};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        pk_context *context;
        assert_fails(pk_open((const char *[]){choices[i], NULL}, NULL, &context), PK_ERR_DRIVER,
                     fragment);
    }
}

static void assert_law_holds(const char *option)
{
    fixture *f = fixture_open_real(option);
    for (uint32_t seed = 0; seed < 3; seed++)
        assert_true(law_program_holds(f->context, f->mix, seed, 0));
    fixture_close(f);
}

static void lack_each_symbol(void *unused)
{
    (void)unused;
    fake_driver_install((fake_machine){.gpu_count = 1});
#define X(field, symbol, params)                                                                   \
    hidden_symbols = #symbol " ";                                                                  \
    assert_refused("lacks " #symbol ": update the driver");
    DRIVER_SYMBOLS(X)
#undef X
    assert_law_holds("backend=cpu");
}

static void lack_the_optional_symbols(void *unused)
{
    (void)unused;
    fake_driver *driver = fake_driver_install((fake_machine){1, 12000, .eagerness = 50});
#define X(field, symbol, params) #symbol " "
    hidden_symbols = DRIVER_OPTIONAL_SYMBOLS(X);
#undef X
    assert_law_holds("backend=cuda");
    assert_true(driver->launches[0] > 0);
    fake_driver_assert_clean();
}

static void be_older_than_nvrtc(void *unused)
{
    (void)unused;
    enum { UNSUPPORTED_PTX_VERSION = 222 };
    fake_driver *driver =
        fake_driver_install((fake_machine){1, 12020, .load_result = UNSUPPORTED_PTX_VERSION});
    static const char build[] = "buildkernel(\"__global__ void k() {}\", \"k\")(1, 1)()";
    pk_context *context;
    pk_value nothing;
    assert_ok(pk_open((const char *[]){"backend=cuda", NULL}, NULL, &context));
    assert_int_not_equal(pk_eval(context, build, &nothing), PK_OK);
    assert_non_null(strstr(pk_last_error(), "NVRTC 1"));
    assert_non_null(strstr(pk_last_error(), "CUDA 12.2"));
    assert_ok(pk_close(context));
    assert_int_equal(driver->launches[0], 0);
    fake_driver_assert_clean();
}

static void pass_a_tensor_map(int architecture, const char *refusal)
{
    static const char launch[] =
        "buildkernel(\"#include <cuda.h>\\n__global__ void k(const CUtensorMap *) {}\", \"k\")"
        "(1, 1)(TensorMap(half[4][64], [2, 16], swizzle=64, fill=\"nan\", l2_promotion=256))";
    fake_driver_install((fake_machine){1, .architectures = {architecture}});
    pk_context *context;
    pk_value result;
    assert_ok(pk_open((const char *[]){"backend=cuda", NULL}, NULL, &context));
    if (refusal)
        assert_fails(pk_eval(context, launch, &result), PK_ERR_UNSUPPORTED, refusal);
    else
        assert_ok(pk_eval(context, launch, &result));
    pk_release(result);
    assert_ok(pk_close(context));
    fake_driver_assert_clean();
}

static void have_tensor_maps_or_not(void *unused)
{
    (void)unused;
    pass_a_tensor_map(80, "a tensor map needs sm_90 or later, and the GPU is sm_80");
    pass_a_tensor_map(90, NULL);
}

static void fail_to_start_and_recover(void *unused)
{
    (void)unused;
    enum { KERNEL_MODULE_MISMATCH = 803 };
    fake_driver *driver =
        fake_driver_install((fake_machine){1, .init_result = KERNEL_MODULE_MISMATCH});
    assert_refused("cannot start the NVIDIA driver: unknown error (CUDA error, 803)");
    driver->machine.init_result = DRIVER_OK;
    assert_law_holds("backend=cuda");
    fake_driver_assert_clean();
}

static void have_no_gpu(void *machine)
{
    fake_driver *driver = fake_driver_install(*(fake_machine *)machine);
    pk_context *context;
    assert_fails(pk_open((const char *[]){"backend=cuda", NULL}, NULL, &context), PK_ERR_DRIVER,
                 driver->machine.init_result ? "stub" : "sees no GPU");
    for (int round = 0; round < 2; round++) {
        fixture *f = fixture_open_real("backend=auto");
        pk_value x = fixture_array(f, 4);
        fixture_launch(f, x, f->none, 10);
        assert_int_equal(fixture_get(x, 3), 13);
        fixture_close(f);
    }
    assert_int_equal(driver->misuses, 0);
}

static void without_a_gpu_auto_takes_the_cpu_and_says_so_once(void **state)
{
    (void)state;
    fake_machine machines[] = {{.gpu_count = 0}, {1, .init_result = DRIVER_STUB_LIBRARY}};
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        child_result result = child_must_pass(have_no_gpu, &machines[i]);
        assert_string_equal(result.errors, "polykern: no GPU was found, so kernels run on the CPU "
                                           "(backend=cpu silences this)\n");
    }
}

/* ---- Threads ---- */

enum { THREADS = 8, LAUNCHES_IN_THREAD = 20 };

typedef struct {
    fixture *f;
    pk_value total;
    const driver_api *api;
    CUcontext own; /* may be NULL */
    pthread_barrier_t *start;
} launcher;

static void *launch_under_own_context(void *data)
{
    const launcher *self = data;
    if (self->own)
        assert_int_equal(self->api->context_push(self->own), 0);
    pthread_barrier_wait(self->start);
    for (int i = 0; i < LAUNCHES_IN_THREAD; i++) {
        CUcontext current = NULL;
        fixture_launch(self->f, self->total, self->f->none, 1); /* x becomes 3x + 1 */
        if (i % 4 == 3)
            fixture_get(self->total, 0);
        assert_int_equal(self->api->context_current(&current), 0);
        assert_ptr_equal(current, self->own);
    }
    return NULL;
}

static void launch_from_threads(void *unused)
{
    (void)unused;
    fake_driver_install((fake_machine){.gpu_count = 2});
    fixture *f = fixture_open_real("backend=cuda");
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, THREADS);
    launcher without = {f, fixture_array(f, 1), .start = &start};
    bool absent;
    assert_ok(driver_load(&without.api, &absent));
    launcher with = without;
    assert_int_equal(with.api->primary_retain(&with.own, 1), 0);

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(
            pthread_create(&threads[i], NULL, launch_under_own_context, i % 2 ? &with : &without),
            0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    unsigned expected = 0;
    for (int i = 0; i < THREADS * LAUNCHES_IN_THREAD; i++)
        expected = 3 * expected + 1;
    assert_int_equal(fixture_get(with.total, 0), expected);
    assert_int_equal(with.api->primary_release(1), 0);
    fixture_close(f);
    fake_driver_assert_clean();
}

/* ---- Exit ---- */

static struct {
    fake_driver *driver;
    fixture *f;
    pk_value x;
    dlpack_managed *exported, imported;
    int deletions;
} left;

static void ignore_all(void)
{
}

static void release_and_close(void)
{
    while (left.f->kept_count)
        pk_release(left.f->kept[--left.f->kept_count]);
    pk_status status = pk_close(left.f->context);
    assert_true(status == PK_OK || status == PK_ERR_DRIVER);
    assert_true(left.driver->calls_after_shutdown > 0);
}

static void use_and_close(void)
{
    pk_value element;
    assert_fails(pk_get(left.x, 0, &element), PK_ERR_DRIVER, "driver shutting down");
    assert_fails(pk_synchronize(left.f->context), PK_ERR_DRIVER, "driver shutting down");
    release_and_close();
}

/* The handler is older than the driver's own, so it runs after that. */
static void exit_in_mid_loop(void *handler)
{
    atexit(*(void (**)(void))handler);
    left.driver = fake_driver_install((fake_machine){.gpu_count = 1});
    left.f = fixture_open_real("backend=cuda");
    left.x = fixture_array(left.f, 1000);
    for (unsigned i = 0; i < 205; i++) {
        fixture_launch(left.f, left.x, left.x, i);
        if (i % 10 == 9)
            fixture_get(left.x, 0);
    }
}

static void exit_is_silent_though_the_driver_has_shut_down(void **state)
{
    (void)state;
    void (*handlers[])(void) = {ignore_all, release_and_close, use_and_close};
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        child_must_pass_silently(exit_in_mid_loop, (void *)&handlers[i]);
}

static void count_deletion(dlpack_managed *managed)
{
    (void)managed;
    left.deletions++;
}

static void *delete_export(void *unused)
{
    left.exported->deleter(left.exported);
    return unused;
}

static void close_and_delete(void)
{
    pthread_t thread;
    release_and_close();
    assert_int_equal(pthread_create(&thread, NULL, delete_export, NULL), 0);
    pthread_join(thread, NULL);
    assert_int_equal(left.deletions, 1);
}

/* Another library has taken an array, and lent it back to a kernel that has yet to run. */
static void exit_with_memory_shared(void *unused)
{
    (void)unused;
    exit_in_mid_loop(&(void (*)(void)){close_and_delete});
    pk_value lent;
    assert_ok(pk_array_to_dlpack(left.x, NULL, &left.exported));
    left.imported = *left.exported;
    left.imported.deleter = count_deletion;
    assert_ok(pk_array_from_dlpack(left.f->context, &left.imported, NULL, &lent));
    fixture_launch(left.f, fixture_keep(left.f, lent), left.f->none, 0);
}

#define CHILD_TEST(name, body)                                                                     \
    static void name(void **state)                                                                 \
    {                                                                                              \
        (void)state;                                                                               \
        child_must_pass_silently(body, NULL);                                                      \
    }

CHILD_TEST(a_missing_symbol_is_named_and_the_cpu_still_works, lack_each_symbol)
CHILD_TEST(a_driver_for_cuda_12_0_is_enough, lack_the_optional_symbols)
CHILD_TEST(a_driver_too_old_for_the_code_names_both_versions, be_older_than_nvrtc)
CHILD_TEST(a_driver_that_did_not_start_is_tried_again, fail_to_start_and_recover)
CHILD_TEST(a_tensor_map_needs_a_gpu_that_has_them, have_tensor_maps_or_not)
CHILD_TEST(threads_keep_their_own_cuda_contexts, launch_from_threads)
CHILD_TEST(a_deleter_runs_once_at_exit, exit_with_memory_shared)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_symbol_is_named_and_the_cpu_still_works),
        cmocka_unit_test(a_driver_for_cuda_12_0_is_enough),
        cmocka_unit_test(a_driver_too_old_for_the_code_names_both_versions),
        cmocka_unit_test(a_driver_that_did_not_start_is_tried_again),
        cmocka_unit_test(without_a_gpu_auto_takes_the_cpu_and_says_so_once),
        cmocka_unit_test(exit_is_silent_though_the_driver_has_shut_down),
        cmocka_unit_test(a_deleter_runs_once_at_exit),
        cmocka_unit_test(a_tensor_map_needs_a_gpu_that_has_them),
        cmocka_unit_test(threads_keep_their_own_cuda_contexts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
