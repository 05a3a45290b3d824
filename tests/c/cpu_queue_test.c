/* cpu_queue_test.c: the CPU back end's queues, events, threads and memory. */
#include "core/os/clock.h"
#include "support/cpu_device.h"

#include <dirent.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each adds 1 to its second argument. This one first waits for the first to be nonzero. */
static const char gated[] = "extern \"C\" __global__ void k(volatile int *gate, int *count)"
                            "{ while (!*gate) __nanosleep(100000); atomicAdd(count, 1); }";
static const char timed[] =
    "__device__ long long now() {"
    "    long long t; asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(t)); return t; }"
    "extern \"C\" __global__ void k(long long ns, int *count)"
    "{ for (long long end = now() + ns; now() < end;) continue; atomicAdd(count, 1); }";

static int read_int(test_device *d, backend_ptr from)
{
    int value;
    device_read(d, &value, from, sizeof value);
    return value;
}

static void open_gate(test_device *d, backend_ptr gate)
{
    assert_ok(d->ops->write(d->base, d->queue, gate, &(int){1}, sizeof(int)));
}

static void kernels_on_32_queues_run_side_by_side(void **state)
{
    test_device *d = *state;
    backend_function *kernel =
        device_compile(d, "extern \"C\" __global__ void k(int *count) { atomicAdd(count, 1);"
                          "while (*(volatile int *)count < 32) __nanosleep(100000); }");
    backend_ptr count = device_buffer(d, NULL, sizeof(int));
    backend_queue *queues[32];
    for (int i = 0; i < 32; i++) {
        assert_ok(d->ops->queue_create(d->base, &queues[i]));
        assert_ok(device_launch(d, queues[i], kernel, 1, 1, count));
    }
    for (int i = 0; i < 32; i++)
        d->ops->queue_destroy(d->base, queues[i]);
    assert_int_equal(read_int(d, count), 32);
}

static void a_copy_passes_a_kernel_that_fills_the_pool(void **state)
{
    test_device *d = *state;
    backend_function *kernel = device_compile(d, gated);
    backend_ptr gate = device_buffer(d, NULL, 4), count = device_buffer(d, NULL, 4);
    backend_ptr seven = device_buffer(d, &(int){7}, sizeof(int));
    backend_queue *busy;
    backend_event *end;
    assert_ok(d->ops->queue_create(d->base, &busy));
    assert_ok(d->ops->event_create(d->base, &end));
    assert_ok(device_launch(d, busy, kernel, 1000, 1, gate, count));
    /* Not `count` itself: ThreadSanitizer cannot see that the gate orders the kernel's writes. */
    assert_int_equal(read_int(d, seven), 7);
    bool done;
    assert_ok(d->ops->event_record(d->base, end, busy));
    assert_ok(d->ops->event_wait(d->base, end, 0, &done));
    assert_false(done);
    open_gate(d, gate);
    d->ops->queue_destroy(d->base, busy);
    d->ops->event_destroy(d->base, end);
    assert_int_equal(read_int(d, count), 1000);
}

static void a_queue_waits_for_the_mark_that_an_event_had(void **state)
{
    test_device *d = *state;
    backend_function *kernel = device_compile(d, gated);
    backend_ptr gate = device_buffer(d, NULL, 4), count = device_buffer(d, NULL, 4);
    backend_queue *first, *second;
    backend_event *event;
    assert_ok(d->ops->queue_create(d->base, &first));
    assert_ok(d->ops->queue_create(d->base, &second));
    assert_ok(d->ops->event_create(d->base, &event));

    int seen = -1;
    bool done;
    assert_ok(device_launch(d, first, kernel, 1, 5, gate, count));
    assert_ok(d->ops->event_record(d->base, event, first));
    assert_ok(d->ops->queue_wait(d->base, second, event));
    assert_ok(d->ops->download(d->base, second, &seen, count, sizeof seen));
    assert_ok(d->ops->event_wait(d->base, event, 20 * MILLISECONDS, &done));
    assert_false(done);

    open_gate(d, gate);
    d->ops->queue_destroy(d->base, first);
    assert_ok(d->ops->event_wait(d->base, event, 0, &done));
    assert_true(done);
    d->ops->event_destroy(d->base, event);
    d->ops->queue_destroy(d->base, second);
    assert_int_equal(seen, 5);
}

static uint64_t processor_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * SECONDS + (uint64_t)used.tv_nsec;
}

static void the_timer_tells_real_time_and_idle_threads_sleep(void **state)
{
    test_device *d = *state;
    backend_function *kernel = device_compile(d, timed);
    backend_ptr count = device_buffer(d, NULL, 4);
    uint64_t start = clock_now_ns();
    assert_ok(device_launch(d, d->queue, kernel, 4, 64, 10 * MILLISECONDS, count));
    assert_int_equal(read_int(d, count), 256);
    assert_true(clock_now_ns() - start >= 10 * MILLISECONDS);

    uint64_t before = processor_time();
    struct timespec pause = clock_timespec(200 * MILLISECONDS);
    nanosleep(&pause, NULL);
    assert_true(processor_time() - before < 20 * MILLISECONDS);
}

/* False unless the thread is one of the library's. */
static bool read_blocked_signals(const char *thread, unsigned long long *blocked)
{
    char line[300];
    snprintf(line, sizeof line, "/proc/self/task/%s/status", thread);
    FILE *status = fopen(line, "r");
    if (!status)
        return false;
    bool ours = false;
    while (fgets(line, sizeof line, status)) {
        ours |= strncmp(line, "Name:\tpolykern", 14) == 0;
        if (strncmp(line, "SigBlk:", 7) == 0)
            *blocked = strtoull(line + 7, NULL, 16);
    }
    fclose(status);
    return ours;
}

static void the_librarys_threads_block_signals(void **state)
{
    test_device *d = *state;
    backend_ptr count = device_buffer(d, NULL, 4);
    assert_ok(device_launch(d, d->queue, device_compile(d, timed), 8, 1, MILLISECONDS, count));
    assert_ok(device_finish(d, d->queue));
    DIR *threads = opendir("/proc/self/task");
    int found = 0;
    for (const struct dirent *thread; threads && (thread = readdir(threads));) {
        unsigned long long blocked = 0;
        if (!read_blocked_signals(thread->d_name, &blocked))
            continue;
        found++;
        assert_true(blocked >> (SIGINT - 1) & blocked >> (SIGTERM - 1) & 1);
    }
    if (threads)
        closedir(threads);
    assert_true(found > 0);
}

/* A full queue holds 32,768 items of 256 bytes, which is 8 MiB. All of these would take 73 MiB. */
static void a_flood_of_launches_keeps_memory_flat(void **state)
{
    enum { LAUNCHES = 300000 };
    test_device *d = *state;
    backend_function *kernel = device_compile(d, timed);
    backend_ptr count = device_buffer(d, NULL, 4);
    size_t before = mallinfo2().uordblks, peak = before;
    assert_ok(device_launch(d, d->queue, kernel, 1, 1, 100 * MILLISECONDS, count));
    for (int i = 1; i < LAUNCHES; i++) {
        assert_ok(device_launch(d, d->queue, kernel, 1, 1, 0, count));
        size_t used = i % 4096 ? 0 : mallinfo2().uordblks;
        peak = used > peak ? used : peak;
    }
    assert_in_range(peak - before, 0, 9 << 20);
    assert_int_equal(read_int(d, count), LAUNCHES);
}

static void memory_is_aligned_and_finite(void **state)
{
    test_device *d = *state;
    backend_ptr from = device_buffer(d, "abcdef", 7), to = device_buffer(d, NULL, 7), none;
    assert_int_equal((from | to) % BACKEND_ALIGNMENT, 0);
    assert_ok(d->ops->copy(d->base, d->queue, to, from + 2, 3));
    char copied[7];
    device_read(d, copied, to, sizeof copied);
    assert_string_equal(copied, "cde");
    assert_fails(d->ops->alloc(d->base, d->base->info.memory_bytes, &none), PK_ERR_MEMORY,
                 "device");
    assert_fails(d->ops->alloc(d->base, SIZE_MAX, &none), PK_ERR_MEMORY, "device");
}

static void a_fault_is_reported_once_and_the_queue_goes_on(void **state)
{
    test_device *d = *state;
    backend_function *failing =
        device_compile(d, "extern \"C\" __global__ void k(long long n)"
                          "{ assert(blockIdx.x * 100 + threadIdx.x != n); }");
    int value = 7;
    backend_ptr word = device_buffer(d, &value, sizeof value);
    assert_ok(device_launch(d, d->queue, failing, 9, 64, 737));
    assert_ok(d->ops->zero(d->base, d->queue, word, sizeof value));
    assert_fails(device_finish(d, d->queue), PK_ERR_FAULT,
                 "kernel 'k' failed an assertion in block (7, 0, 0), thread (37, 0, 0)");
    device_read(d, &value, word, sizeof value);
    assert_int_equal(value, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        device_test(kernels_on_32_queues_run_side_by_side),
        device_test(a_copy_passes_a_kernel_that_fills_the_pool),
        device_test(a_queue_waits_for_the_mark_that_an_event_had),
        device_test(the_timer_tells_real_time_and_idle_threads_sleep),
        device_test(the_librarys_threads_block_signals),
        device_test(a_flood_of_launches_keeps_memory_flat),
        device_test(memory_is_aligned_and_finite),
        device_test(a_fault_is_reported_once_and_the_queue_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
