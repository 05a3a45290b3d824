/* cpu_device.h: a CPU back end with one queue, for tests that go through backend.h. */
#ifndef SUPPORT_CPU_DEVICE_H
#define SUPPORT_CPU_DEVICE_H

#include "backend/backend.h"
#include "support/check.h"

enum { DEVICE_MAX_OBJECTS = 64 };

/* It owns all that the functions below create. */
typedef struct {
    backend *base;
    const backend_ops *ops;
    spoil_map spoiled;
    backend_queue *queue;
    backend_module *modules[DEVICE_MAX_OBJECTS];
    backend_ptr buffers[DEVICE_MAX_OBJECTS];
    size_t module_count, buffer_count;
} test_device;

int device_setup(void **state);
int device_teardown(void **state);
#define device_test(name) cmocka_unit_test_setup_teardown(name, device_setup, device_teardown)

/* Each loads a module and finds its kernel "k". Without NVRTC, the test is skipped. */
pk_status device_load_ptx(test_device *, const char *ptx, backend_function **out);
backend_function *device_compile(test_device *, const char *cuda);

/* Zeroed if `contents` is NULL. */
backend_ptr device_buffer(test_device *, const void *contents, size_t size);
void device_read(test_device *, void *to, backend_ptr from, size_t size);

/* Waits for a queue to drain. */
pk_status device_finish(test_device *, backend_queue *);

/* Enqueues a launch whose parameters all have 64 bits. */
#define device_launch(device, queue, kernel, blocks, threads, ...)                                 \
    (device)->ops->launch((device)->base, (queue),                                                 \
                          &(backend_launch){.function = (kernel),                                  \
                                            .grid = {(blocks), 1, 1},                              \
                                            .block = {(threads), 1, 1},                            \
                                            .args_size = sizeof((uint64_t[]){__VA_ARGS__}),        \
                                            .args = (uint64_t[]){__VA_ARGS__}})

#endif
