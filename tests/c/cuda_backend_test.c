/* cuda_backend_test.c: the CUDA back end's own logic, on a fake driver. */
#include "backend/cuda/driver.h"
#include "core/os/clock.h"
#include "kernel/launch.h"
#include "support/check.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHARED_LIMIT = 232448, STATIC_SHARED = 16 };

static char primary, foreign;
static struct fake_state {
    CUresult init_result, result; /* the second is for work */
    int devices;
    CUcontext contexts[4]; /* the thread's stack */
    int depth, pushes, fills, dynamic_shared;
    uint64_t done_at;
    unsigned char memory[128], args[64];
    size_t args_size;
} fake;
static driver_api api;
static backend *device;

/* Every call that needs a context ends here. */
static CUresult work(void)
{
    assert_ptr_equal(fake.contexts[fake.depth], &primary);
    return fake.result;
}

static CUresult fill(CUdeviceptr to, const void *word, size_t width, size_t count)
{
    assert_int_equal(to % width, 0);
    for (size_t i = 0; i < count; i++)
        memcpy(fake.memory + to + i * width, word, width);
    fake.fills++;
    return work();
}

static int attribute_value(CUdevice_attribute which)
{
    if (which == DRIVER_CAPABILITY_MAJOR)
        return 8;
    if (which == DRIVER_CAPABILITY_MINOR)
        return 6;
    return which == DRIVER_MAX_SHARED ? SHARED_LIMIT : 100 + (int)which;
}

static CUresult copy_args(void **extra)
{
    fake.args_size = extra ? *(size_t *)extra[3] : 0;
    if (extra)
        memcpy(fake.args, extra[1], fake.args_size);
    return work();
}

/* The driver's field, its parameters, and an expression that ends in its result. */
// clang-format off
#define FAKES(X)                                                                                   \
    X(init, (unsigned flags), fake.init_result)                                                    \
    X(version, (int *out), *out = 12040, 0)                                                        \
    X(error_name, (CUresult r, const char **out), *out = "CUDA_ERROR_X", 0)                        \
    X(error_string, (CUresult r, const char **out), *out = "it went wrong", 0)                     \
    X(device_count, (int *out), *out = fake.devices, 0)                                            \
    X(device_get, (CUdevice *out, int ordinal), *out = ordinal, 0)                                 \
    X(device_name, (char *out, int size, CUdevice d), memcpy(out, "Fake", 5), 0)                   \
    X(device_memory, (size_t *out, CUdevice d), *out = 1 << 30, 0)                                 \
    X(device_attribute, (int *out, CUdevice_attribute a, CUdevice d), *out = attribute_value(a), 0)\
    X(primary_retain, (CUcontext *out, CUdevice d), *out = (CUcontext)&primary, 0)                 \
    X(context_current, (CUcontext *out), *out = fake.contexts[fake.depth], 0)                      \
    X(context_push, (CUcontext c), fake.contexts[++fake.depth] = c, fake.pushes++, 0)              \
    X(context_pop, (CUcontext *out), *out = fake.contexts[fake.depth--], 0)                        \
    X(exchange_capture_mode, (CUstreamCaptureMode *mode), *mode = 0, 0)                            \
    X(alloc, (CUdeviceptr *out, size_t bytes), work())                                             \
    X(set8, (CUdeviceptr to, unsigned char v, size_t n, CUstream s), fill(to, &v, 1, n))           \
    X(set16, (CUdeviceptr to, unsigned short v, size_t n, CUstream s), fill(to, &v, 2, n))         \
    X(set32, (CUdeviceptr to, unsigned v, size_t n, CUstream s), fill(to, &v, 4, n))               \
    X(module_load, (CUmodule *out, const void *image, unsigned n, CUjit_option *o, void **v),      \
      work())                                                                                      \
    X(module_function, (CUfunction *out, CUmodule m, const char *name), work())                    \
    X(module_unload, (CUmodule m), work())                                                         \
    X(occupancy, (int *out, CUfunction f, int threads, size_t shared),\
      *out = 512 / threads, work()) \
    X(launch_cooperative, (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx,       \
                           unsigned by, unsigned bz, unsigned shared, CUstream s, void **list),    \
      fake.args[0] = *(unsigned char *)list[1], work())                                            \
    X(function_get, (int *out, CUfunction_attribute a, CUfunction f),                              \
      *out = a == DRIVER_FUNCTION_STATIC_SHARED ? STATIC_SHARED : 512, work())                     \
    X(function_set, (CUfunction f, CUfunction_attribute a, int v), fake.dynamic_shared = v, work())\
    X(function_parameter, (CUfunction f, size_t i, size_t *offset, size_t *size),                  \
      *offset = i == 1 ? 48 : 112, work())                                                         \
    X(launch, (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,      \
               unsigned bz, unsigned shared, CUstream s, void **list, void **extra),               \
      copy_args(extra))                                                                            \
    X(stream_create, (CUstream *out, unsigned flags), flags == DRIVER_STREAM_NON_BLOCKING ? 0 : 1) \
    X(stream_synchronize, (CUstream s), work())                                                    \
    X(stream_destroy, (CUstream s), work())                                                        \
    X(event_query, (CUevent e), clock_now_ns() < fake.done_at ? DRIVER_NOT_READY : work())
// clang-format on

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define X(field, params, ...)                                                                      \
    static CUresult fake_##field params                                                            \
    {                                                                                              \
        return __VA_ARGS__;                                                                        \
    }
FAKES(X)
#undef X
#pragma GCC diagnostic pop

static int set_up(void **state)
{
    (void)state;
    fake = (struct fake_state){.devices = 1};
#define X(field, params, ...) api.field = fake_##field;
    FAKES(X)
#undef X
    bool absent;
    return cuda_backend_open_on(&api, &device, &absent);
}

static int tear_down(void **state)
{
    (void)state;
    device->ops->close(device);
    return fake.depth;
}

static void device_limits_come_from_the_driver(void **state)
{
    (void)state;
    assert_string_equal(device->info.name, "Fake");
    assert_int_equal(device->info.architecture, 86);
    assert_int_equal(device->info.max_grid[2], 100 + DRIVER_MAX_GRID_Z);
    assert_int_equal(device->info.max_block[1], 100 + DRIVER_MAX_BLOCK_Y);
}

static void assert_open_fails(const char *fragment, bool expect_absent)
{
    backend *other;
    bool absent = !expect_absent;
    assert_fails(cuda_backend_open_on(&api, &other, &absent), PK_ERR_DRIVER, fragment);
    assert_int_equal(absent, expect_absent);
}

static void stub_or_no_gpu_is_absent_and_a_broken_driver_is_not(void **state)
{
    (void)state;
    fake.devices = 0;
    assert_open_fails("no GPU", true);
    fake.init_result = DRIVER_NO_DEVICE;
    assert_open_fails("no GPU", true);
    fake.init_result = DRIVER_STUB_LIBRARY;
    assert_open_fails("stub", true);
    fake.init_result = 803; /* the kernel module and the library differ */
    assert_open_fails("cannot start the NVIDIA driver: it went wrong (CUDA_ERROR_X, 803)", false);
}

static void child_of_fork_is_told_why_it_has_no_cuda(void **state)
{
    (void)state;
    pid_t child = fork();
    if (child == 0) {
        bool absent;
        _exit(driver_start(&api, &absent) == PK_OK || absent || !strstr(pk_last_error(), "fork"));
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
}

static void current_context_is_left_as_found(void **state)
{
    (void)state;
    void *const found[] = {NULL, &foreign, &primary};
    for (size_t i = 0; i < 3; i++) {
        fake.contexts[0] = found[i];
        fake.pushes = 0;
        fake.result = DRIVER_OK;
        assert_ok(device->ops->zero(device, NULL, 0, 4));
        fake.result = 1;
        assert_fails(device->ops->zero(device, NULL, 0, 4), PK_ERR_DRIVER, "cannot clear");
        assert_int_equal(fake.depth, 0);
        assert_int_equal(fake.pushes, found[i] == &primary ? 0 : 2);
    }
}

static void results_map_to_statuses(void **state)
{
    (void)state;
    backend_ptr address;
    bool done;
    fake.result = DRIVER_OUT_OF_MEMORY;
    assert_fails(device->ops->alloc(device, 1, &address), PK_ERR_MEMORY, "device memory");
    fake.result = DRIVER_ILLEGAL_ADDRESS;
    assert_fails(device->ops->alloc(device, 1, &address), PK_ERR_FAULT, "700");
    assert_fails(device->ops->event_wait(device, NULL, SECONDS, &done), PK_ERR_FAULT, "700");
    assert_false(done);
    static const int sticky[] = {226, 721, 810, 911};
    for (size_t i = 0; i < sizeof sticky / sizeof *sticky; i++) {
        fake.result = sticky[i];
        assert_int_equal(device->ops->alloc(device, 1, &address), PK_ERR_FAULT);
    }
    fake.result = 222;
    backend_module *module;
    assert_fails(device->ops->module_load(device, &(backend_image){""}, &module), PK_ERR_DRIVER,
                 "for CUDA 12.4, cannot load the PTX");
}

static void write_of_any_size_and_offset_changes_just_its_bytes(void **state)
{
    (void)state;
    unsigned char bytes[BACKEND_WRITE_MAX];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (unsigned char)(i < 20 ? 7 : i);
    for (size_t offset = 0; offset < 8; offset++) {
        for (size_t size = 0; size <= sizeof bytes; size++) {
            unsigned char expected[sizeof fake.memory] = {0};
            memcpy(expected + offset, bytes, size);
            memset(fake.memory, 0, sizeof fake.memory);
            assert_ok(device->ops->write(device, NULL, offset, bytes, size));
            assert_memory_equal(fake.memory, expected, sizeof expected);
        }
    }
    fake.fills = 0;
    assert_ok(device->ops->write(device, NULL, 8, bytes, 16));
    assert_int_equal(fake.fills, 1);
}

static void function_gets_all_the_shared_memory_that_fits(void **state)
{
    (void)state;
    backend_function *function;
    backend_function_info info;
    assert_ok(device->ops->module_function(device, NULL, "k", "k", &function, &info));
    assert_int_equal(info.max_threads, 512);
    assert_int_equal(info.static_shared_bytes, STATIC_SHARED);
    assert_int_equal(fake.dynamic_shared, SHARED_LIMIT - STATIC_SHARED);
    fake.result = DRIVER_NOT_FOUND;
    assert_fails(device->ops->module_function(device, NULL, "k", "k", &function, &info),
                 PK_ERR_NAME, "'k'");
}

static void launch_passes_the_packed_buffer(void **state)
{
    (void)state;
    assert_ok(device->ops->launch(device, NULL, &(backend_launch){.args = "abc", .args_size = 3}));
    assert_int_equal(fake.args_size, 3);
    assert_memory_equal(fake.args, "abc", 3);
}

static void event_wait_ends_at_the_mark_or_the_timeout(void **state)
{
    (void)state;
    bool done;
    uint64_t start = clock_now_ns();
    fake.done_at = UINT64_MAX;
    assert_ok(device->ops->event_wait(device, NULL, 0, &done));
    assert_false(done);
    assert_ok(device->ops->event_wait(device, NULL, 5 * MILLISECONDS, &done));
    assert_false(done);
    assert_true(clock_now_ns() - start >= 5 * MILLISECONDS);
    fake.done_at = clock_now_ns() + 5 * MILLISECONDS;
    assert_ok(device->ops->event_wait(device, NULL, UINT64_MAX, &done));
    assert_true(done);
}

static void over_aligned_parameter_is_placed_by_the_driver(void **state)
{
    (void)state;
    pk_object owner = {.references = 1};
    options settings = {0};
    pk_hooks hooks = {0};
    scheduler sched = {0};
    kernel_context *store;
    assert_ok(sched_open(&sched, &owner, device, &settings, &hooks));
    assert_ok(kernel_context_open(&sched, NULL, &store));
    unit code;
    program *loaded;
    assert_ok(unit_compile(
        &(unit_request){"struct alignas(64) A { int x; }; __global__ void k(char, A, int *) {}",
                        .wants_all = true, .architecture = 86},
        &code));
    assert_ok(programs_load(store, &code, &loaded));

    pk_value value;
    assert_ok(kernel_from_program(store, loaded, "k", NULL, &value));
    const kernel *built = value_as(value, &kernel_class);
    assert_int_equal(built->code.parameters.items[1].offset, 48);
    assert_int_equal(built->code.parameters.items[2].offset, 112);
    pk_release(value);
    api.function_parameter = NULL;
    assert_fails(kernel_from_program(store, loaded, "k", NULL, &value), PK_ERR_UNSUPPORTED,
                 "CUDA 12.4");

    assert_ok(sched_close(&sched));
    kernel_context_close(store);
    kernel_context_destroy(store);
    sched_destroy(&sched);
}

static void cooperative_launch_points_to_each_argument(void **state)
{
    (void)state;
    uint32_t limit;
    assert_ok(device->ops->resident_blocks(device, NULL, 128, 0, &limit));
    assert_int_equal(limit, 4 * attribute_value(DRIVER_MULTIPROCESSORS));
    backend_launch launch = {.args = (unsigned char[]){1, 0, 0, 0, 7, 0, 0, 0},
                             .args_size = 8,
                             .is_cooperative = true,
                             .arg_count = 2,
                             .arg_offsets = (uint32_t[]){0, 4}};
    assert_ok(device->ops->launch(device, NULL, &launch));
    assert_int_equal(fake.args[0], 7);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(cooperative_launch_points_to_each_argument),
        TEST(device_limits_come_from_the_driver),
        TEST(stub_or_no_gpu_is_absent_and_a_broken_driver_is_not),
        TEST(child_of_fork_is_told_why_it_has_no_cuda),
        TEST(current_context_is_left_as_found),
        TEST(results_map_to_statuses),
        TEST(write_of_any_size_and_offset_changes_just_its_bytes),
        TEST(function_gets_all_the_shared_memory_that_fits),
        TEST(launch_passes_the_packed_buffer),
        TEST(event_wait_ends_at_the_mark_or_the_timeout),
        TEST(over_aligned_parameter_is_placed_by_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
