"""On a GPU, work overlaps exactly where the law allows. Each kernel here spins for 50 ms.

Its input is declared a plain `pointer`: that it is only read is inferred.
"""

import statistics
import time

import numpy as np
import pytest

pytestmark = pytest.mark.gpu

SOURCE = r"""
extern "C" __global__ void slow(int *out, int *in, long long ns) {
    long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start) :: "memory");
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) :: "memory");
    while (now - start < ns);
    *out += *in + 1;
}
"""


@pytest.fixture
def slow(ctx):
    launch = ctx.buildkernel(SOURCE, "slow", "pointer, pointer, sint64")(1, 1)
    return lambda out, source, ms=50: launch(out, source, ms * 1_000_000)


def arrays(ctx, count, length=4):
    return [ctx.eval(f"int[{length}]") for _ in range(count)]


def elapsed_ms(action):
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def median_ms(name, run_once):
    """The first run, which also allocates, is reported but not judged."""
    first, *times = (run_once() for _ in range(6))
    print(f"{name}: {statistics.median(times):.3f} ms (first run {first:.3f})")
    return statistics.median(times)


def pair_ms(ctx, slow, name, first, second):
    def both():
        slow(*first)
        slow(*second)
        ctx.synchronize()

    return median_ms(name, lambda: elapsed_ms(both))


def test_independent_kernels_overlap(ctx, slow):
    a, b, c, d = arrays(ctx, 4)
    assert 50 <= pair_ms(ctx, slow, "independent", (a, b), (c, d)) < 60
    assert (a[0], c[0]) == (6, 6)


def test_readers_of_one_array_overlap(ctx, slow):
    a, b, shared = arrays(ctx, 3)
    shared[0] = 2
    assert 50 <= pair_ms(ctx, slow, "two readers", (a, shared), (b, shared)) < 60
    assert (a[0], b[0]) == (18, 18)


def test_writers_of_disjoint_slices_overlap(ctx, slow):
    a, b = arrays(ctx, 2)
    assert 50 <= pair_ms(ctx, slow, "two slices", (a[:2], b), (a[2:], b)) < 60
    assert list(a) == [6, 0, 6, 0]


def test_writers_of_one_array_take_turns(ctx, slow):
    a, b, shared = arrays(ctx, 3)
    assert 100 <= pair_ms(ctx, slow, "two writers", (shared, a), (shared, b)) < 110
    assert shared[0] == 12


def while_kernels_run_ms(ctx, slow, name, before, during):
    a, b, shared = arrays(ctx, 3)

    def run_once():
        before(shared)
        slow(a, shared)
        slow(b, shared)
        ms = elapsed_ms(lambda: during(shared))
        assert elapsed_ms(ctx.synchronize) > 20, "the kernels were no longer running"
        return ms

    return median_ms(name, run_once)


def test_unrelated_array_is_read_at_once(ctx, slow):
    unrelated, zeros = arrays(ctx, 2)
    seen = []
    ms = while_kernels_run_ms(
        ctx,
        slow,
        "unrelated read",
        before=lambda _: slow(unrelated, zeros, ms=0),
        during=lambda _: seen.append(unrelated[0]),
    )
    assert ms < 1
    assert seen == [1, 2, 3, 4, 5, 6]


def test_array_that_kernels_only_read_is_read_and_written_at_once(ctx, slow):
    (zeros,) = arrays(ctx, 1)
    seen = []

    def read_then_write(shared):
        seen.append(shared[0])
        shared[0] = 10

    ms = while_kernels_run_ms(
        ctx, slow, "read, then write", lambda shared: slow(shared, zeros, ms=0), read_then_write
    )
    assert ms < 1
    assert seen == [1, 11, 11, 11, 11, 11]


def test_new_array_makes_a_round_trip_while_kernels_run(ctx, slow):
    data = np.arange(1 << 20, dtype=np.int32)
    kept = []

    def round_trip(shared):
        kept.append(ctx.array(data))
        slow(kept[-1], shared, ms=0)
        assert np.asarray(kept[-1])[:2].tolist() == [1, 1]

    assert while_kernels_run_ms(ctx, slow, "4 MiB round trip", lambda _: None, round_trip) < 20
