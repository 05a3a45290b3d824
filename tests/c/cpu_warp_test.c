/* cpu_warp_test.c: divergence, barriers and waiting on the CPU back end. */
#include "support/cpu_device.h"

#define KERNEL(...) "extern \"C\" __global__ void k(int *out) {" #__VA_ARGS__ "}"

enum { MAX_RESULTS = 1024 };
static int out[MAX_RESULTS];

static void run(test_device *d, const char *source, uint32_t blocks, uint32_t threads)
{
    backend_function *kernel = device_compile(d, source);
    backend_ptr buffer = device_buffer(d, NULL, sizeof out);
    assert_ok(device_launch(d, d->queue, kernel, blocks, threads, buffer));
    device_read(d, out, buffer, sizeof out);
}

static void threads_that_returned_do_not_hold_up_a_barrier(void **state)
{
    run(*state,
        KERNEL(__shared__ int s[70]; int t = threadIdx.x; if (t >= 70) return; s[t] = t * t;
               __syncthreads(); out[t] = s[69 - t] + __syncthreads_count(t % 7 == 0);),
        1, 200);
    for (int t = 0; t < 70; t++)
        assert_int_equal(out[t], (69 - t) * (69 - t) + 10);
}

static int collatz_steps(int n)
{
    int steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

static void lanes_exchange_without_a_barrier_after_a_divergent_loop(void **state)
{
    run(*state,
        KERNEL(__shared__ volatile int s[64]; int t = threadIdx.x, steps = 0;
               for (int n = t + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2; s[t] = steps;
               s[t] = s[t ^ 1]; out[t] = s[t ^ 16]; out[64 + t] = __activemask();),
        1, 64);
    for (int t = 0; t < 64; t++) {
        assert_int_equal(out[t], collatz_steps((t ^ 17) + 1));
        assert_int_equal(out[64 + t], -1);
    }
}

static void a_full_shuffle_in_a_loop_waits_only_for_live_lanes(void **state)
{
    run(*state, KERNEL(for (int row = threadIdx.x / 4; row < 21; row += blockDim.x / 4) {
        int sum = 0;
        for (int i = threadIdx.x % 4; i <= row * 5; i += 4)
            sum += i;
        for (int step = 2; step; step /= 2)
            sum += __shfl_down_sync(~0u, sum, step);
        if (threadIdx.x % 4 == 0)
            out[row] = sum;
    }),
        1, 32);
    for (int row = 0; row < 21; row++)
        assert_int_equal(out[row], row * 5 * (row * 5 + 1) / 2);
}

static void lanes_meet_from_different_branches(void **state)
{
    run(*state,
        KERNEL(int t = threadIdx.x; if (t % 2) out[t] = __shfl_xor_sync(~0u, t * 10, 1);
               else atomicAdd(out + t, __shfl_xor_sync(~0u, -t, 1));),
        1, 32);
    for (int t = 0; t < 32; t++)
        assert_int_equal(out[t], t % 2 ? 1 - t : (t + 1) * 10);
}

static void a_lock_passes_between_lanes_warps_and_blocks(void **state)
{
    run(*state,
        KERNEL(while (atomicCAS(out, 0, 1)) continue; ++*(volatile int *)(out + 1); __threadfence();
               atomicExch(out, 0);),
        3, 70);
    assert_int_equal(out[1], 210);
}

static void a_thread_may_spin_on_a_later_one_in_its_block(void **state)
{
    run(*state,
        KERNEL(volatile int *turn = out; int t = threadIdx.x;
               while (*turn != blockDim.x - 1 - t) continue; out[1 + t] = *turn;
               *turn = *turn + 1;),
        1, 40);
    for (int t = 0; t < 40; t++)
        assert_int_equal(out[1 + t], 39 - t);
}

static void a_block_may_wait_for_an_earlier_one(void **state)
{
    run(*state,
        KERNEL(volatile int *sums = out; int b = blockIdx.x; while (b && !sums[b - 1]) continue;
               sums[b] = (b ? sums[b - 1] : 1) + b;),
        100, 1);
    assert_int_equal(out[99], 1 + 99 * 100 / 2);
}

static void recursion_keeps_each_lanes_values(void **state)
{
    run(*state,
        "__device__ __noinline__ long long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - "
        "2); }" KERNEL(out[threadIdx.x] = fib(threadIdx.x % 15);),
        1, 45);
    for (int t = 0; t < 45; t++)
        assert_int_equal(out[t], t % 15 < 2 ? t % 15 : out[t - 1] + out[t - 2]);
}

static void a_called_function_may_hold_a_barrier(void **state)
{
    run(*state,
        "struct pair { double a; char b; };"
        "__device__ __noinline__ pair swap(pair p, pair *s) {"
        "    s[threadIdx.x] = p; __syncthreads(); p = s[63 - threadIdx.x]; __syncthreads(); return "
        "p; }" KERNEL(__shared__ pair s[64]; int t = threadIdx.x;
                      pair p = swap({t * 2.0, char(-t)}, s); out[t] = p.a;
                      out[64 + t] = swap(p, s).b;),
        1, 64);
    for (int t = 0; t < 64; t++) {
        assert_int_equal(out[t], 2 * (63 - t));
        assert_int_equal(out[64 + t], -t);
    }
}

static void a_loop_with_two_entries_runs(void **state)
{
    run(*state,
        KERNEL(int t = threadIdx.x, n = 0; if (t % 2) goto second; first
               : n += 3;
               out[t]++; second
               : n += 1 + out[t] / 1000;
               if (n < t * 9) goto first; out[t] = __shfl_xor_sync(~0u, n, 1);),
        1, 32);
    for (int t = 0; t < 32; t++) {
        int n = t % 2 ? 1 : 4;
        while (n < t * 9)
            n += 4;
        assert_int_equal(out[t ^ 1], n);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        device_test(threads_that_returned_do_not_hold_up_a_barrier),
        device_test(lanes_exchange_without_a_barrier_after_a_divergent_loop),
        device_test(a_full_shuffle_in_a_loop_waits_only_for_live_lanes),
        device_test(lanes_meet_from_different_branches),
        device_test(a_lock_passes_between_lanes_warps_and_blocks),
        device_test(a_thread_may_spin_on_a_later_one_in_its_block),
        device_test(a_block_may_wait_for_an_earlier_one),
        device_test(recursion_keeps_each_lanes_values),
        device_test(a_called_function_may_hold_a_barrier),
        device_test(a_loop_with_two_entries_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
