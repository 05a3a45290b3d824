"""Replayed loops give the sequential result, with real kernels of many kinds."""

import random
import statistics
import time

import numpy as np
import pytest
from timing import repeat_until

import polykern as pk

SOURCE = r"""
#define I (blockIdx.x * blockDim.x + threadIdx.x)
struct Wide { unsigned values[200]; };
__global__ void add(unsigned *y, const unsigned *x, unsigned k) { y[I] += x[I] + k; }
__global__ void triple(unsigned *y) { y[I] *= 3; }
__global__ void reverse(unsigned *y, const unsigned *x, char unused, double k) {
    extern __shared__ unsigned tile[];
    tile[threadIdx.x] = x[I];
    __syncthreads();
    y[I] ^= tile[blockDim.x - 1 - threadIdx.x] + (unsigned)k;
}
__global__ void wide(Wide w, unsigned *y) { y[I] += w.values[I]; }
__global__ void local(unsigned *y, int at) {
    volatile unsigned stack[600];
    stack[at] = y[I] + 1;
    y[I] = stack[at];
}
__global__ void count(unsigned char *y, int n) { if (I < n) y[I]++; }
__global__ void stamp(unsigned long long *times, int at) {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(times[at]));
}
"""
N = 32


@pytest.fixture
def kernel(ctx):
    return ctx.buildmodule(SOURCE).kernel


def replayed(ctx):
    return ctx.stats()["replayed"]


def test_a_burst_that_never_repeats_keeps_its_order(ctx, kernel):
    add, triple, reverse, wide, local = map(kernel, ["add", "triple", "reverse", "wide", "local"])
    model = np.arange(6 * N, dtype=np.uint32).reshape(6, N)
    arrays = [ctx.array(row) for row in model]
    table = np.arange(200, dtype=np.uint32)
    draw = random.Random(1)
    steps = [(draw.randrange(5), *draw.sample(range(6), 2), k) for k in range(20000)]
    for kind, y, x, k in steps:
        if kind == 0:
            add(1 << k % 3, N >> k % 3)(arrays[y], arrays[x], k)
        elif kind == 1:
            triple(1, N)(arrays[y])
        elif kind == 2:
            reverse(1, N, 4 * N + k % 2 * 60000)(arrays[y], arrays[x], 0, k)
        elif kind == 3:
            wide(1, N)(table, arrays[y])
        else:
            local(1, N)(arrays[y], k % 600)
    for kind, y, x, k in steps:
        old, other = model[y], model[x]
        model[y] = (old + other + k, old * 3, old ^ other[::-1] + k, old + table[:N], old + 1)[kind]
    np.testing.assert_array_equal([np.asarray(a) for a in arrays], model)
    if ctx.backend == "cuda":  # The CPU's kernels take too long for a chain.
        assert replayed(ctx) > 1000


def test_swapping_buffers_and_a_changing_scalar_give_one_result_with_replay_on_and_off():
    source = """__global__ void step(const unsigned *from, unsigned *to, unsigned salt) {
        to[threadIdx.x] = from[(threadIdx.x + 1) % 32] * 3 + salt + threadIdx.x; }"""
    expected = np.zeros(32, np.uint32)
    for salt in range(3000):
        expected = np.roll(expected, -1) * 3 + salt + np.arange(32, dtype=np.uint32)
    for replay in "on", "off":
        with pk.Context(replay=replay) as context:
            step = context.buildkernel(source, "step")(1, 32)
            a, b = context.eval("uint32[32]"), context.eval("uint32[32]")
            for salt in range(3000):
                step(a, b, salt)
                a, b = b, a
            assert a.tolist() == expected.tolist()
            if replay == "off" or context.backend == "cuda":  # The CPU may find graphs too slow.
                assert (replayed(context) > 0) == (replay == "on")


def test_copies_of_any_size_and_alignment_travel_in_graphs(ctx, kernel):
    count = kernel("count")(1, 1)

    def check():
        model = np.zeros(12000, np.uint8)
        a, other = ctx.array(model), ctx.DeviceArray("uint8", model.size)
        draw = np.random.default_rng(1)
        for _ in range(600):
            unit = draw.choice([1, 4, 16])
            start, to, size = unit * draw.integers([0, 0, 256 // unit], [99, 99, 4000 // unit])
            data = draw.integers(0, 255, size, np.uint8)
            view, copy = a[start : start + size], other[to : to + size]
            out = np.empty_like(data)
            view.copyFrom(data)
            count(view, 1)
            copy.copyFrom(view)
            copy.copyTo(out)
            data[0] += 1
            model[start : start + size] = data
            np.testing.assert_array_equal(out, data)
        np.testing.assert_array_equal(a, model)
        return replayed(ctx) > 0

    repeat_until(check)


def test_temporaries_of_any_size_start_as_zeros(ctx, kernel):
    count = kernel("count")(1, 32)

    def check():
        sizes = [1 + 37 * i % 200 for i in range(400)]
        results = []
        for size in sizes:
            temporary = ctx.DeviceArray("uint8", size + 32)
            count(temporary[size:], 32)
            count(temporary, 32)
            results.append(np.asarray(temporary))
        for size, result in zip(sizes, results, strict=True):
            expected = np.zeros(size + 32, np.uint8)
            expected[size:] += 1
            expected[:32] += 1
            np.testing.assert_array_equal(result, expected)
        return replayed(ctx) > 0

    repeat_until(check)


@pytest.mark.gpu
def test_a_held_launch_starts_within_a_millisecond(ctx):
    """The first launch is of a kind that is never held, and marks the time of the second's call."""
    module = ctx.buildmodule(SOURCE)
    stamp, mark = module.kernel("stamp")(1, 1), ctx.buildkernel(SOURCE + "\n", "stamp")(1, 1)
    times, marks = ctx.eval("uint64[1]"), ctx.eval("uint64[1]")
    delays = []
    for _ in range(9):
        for _ in range(20):
            for _ in range(5):
                stamp(times, 0)
            ctx.synchronize()
        time.sleep(0.03)
        mark(marks, 0)
        ctx.synchronize()
        stamp(times, 0)
        time.sleep(0.01)
        delays.append((times[0] - marks[0]) / 1e6)
    print("delays in ms:", delays)
    assert 0.4 < statistics.median(delays) < 1


def test_exit_submits_what_is_held(run_python):
    source = """
import polykern as pk
say = pk.buildkernel('__global__ void say(int i) { if (i) printf("%d", i); }', "say")(1, 1)
for _ in range(10):
    for _ in range(5):
        say(0)
    pk.synchronize()
say(7)
"""
    result = run_python("-c", source)
    assert (result.returncode, result.stdout, result.stderr) == (0, "7", "")
