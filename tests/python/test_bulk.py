"""Copies large enough to be split over threads, in every layout, against NumPy."""

import threading

import numpy as np
import pytest

SOURCE = """
__global__ void twice(float *x, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        x[i] *= 2;
}
"""

# One goes through the host copy, and one past it. Rows end in the middle of chunks.
SHAPES = [(7, 101, 131), (11, 211, 331)]

LAYOUTS = {
    "plain": lambda a: a,
    "column-major": np.asfortranarray,
    "reversed": lambda a: a[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
    "spread": lambda a: np.repeat(a, 2, axis=2)[:, :, ::2],
    "padded": lambda a: np.pad(a, 1)[1:-1, 1:-1, 1:-1],
    "double": lambda a: a.astype(np.float64),
    "swapped": lambda a: a.astype(">f4"),
    "integer": lambda a: a.astype(np.int32),
}


def numbers(shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def moved(ctx):
    stats = ctx.stats()
    return stats["bytes_uploaded"], stats["bytes_downloaded"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_layout_goes_in_and_comes_out(ctx, shape, order, layout):
    expected = numbers(shape)
    x = ctx.DeviceArray("float", *shape, order)
    x.copyFrom(layout(expected))
    assert np.array_equal(np.asarray(x), expected)
    target = layout(np.zeros_like(expected))
    x.copyTo(target)
    assert np.array_equal(target, expected)


def test_a_large_copy_goes_straight_to_the_device_and_back(ctx):
    expected = numbers((1 << 20,))
    x = ctx.array(expected)
    assert moved(ctx) == (expected.nbytes, 0)
    ctx.buildkernel(SOURCE, "twice")(8, 128)(x, x.size)
    assert np.array_equal(np.asarray(x), 2 * expected)
    assert moved(ctx) == (expected.nbytes, expected.nbytes)


def test_a_large_fill_of_a_slice_keeps_the_rest(ctx):
    expected = np.zeros(3_000_000, np.float32)
    x = ctx.DeviceArray("float", expected.size)
    x[7:2_000_000] = expected[7:2_000_000] = 5
    assert np.array_equal(np.asarray(x), expected)


def test_a_large_copy_that_refuses_its_last_element_writes_none(ctx):
    source = np.ones(1 << 20)
    source[-1] = 0.5
    x = ctx.DeviceArray("int", source.size)
    with pytest.raises((TypeError, ValueError), match=r"0\.5"):
        x.copyFrom(source)
    assert not np.asarray(x).any()


def test_helpers_start_late_rest_when_idle_and_spare_a_forked_child(run_python):
    script = """
import os, pathlib, time, numpy, polykern as pk

def helpers():
    tasks = pathlib.Path("/proc/self/task").glob("*/comm")
    return sum(name.read_text().strip() == "polykern-copy" for name in tasks)

pk.array(numpy.ones(1000))
assert helpers() == 0
x = pk.array(numpy.ones(1 << 20))
time.sleep(0.3)
start = time.process_time()
time.sleep(0.3)
assert time.process_time() - start < 0.1
if os.fork() == 0:
    try:
        x.copyFrom(numpy.ones(1 << 20))
    except pk.Error:
        os._exit(0)
    os._exit(1)
assert os.wait()[1] == 0 and numpy.asarray(x).all()
"""
    result = run_python("-c", script)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "length", [1000, 100_003, 600_001, pytest.param(30_000_001, marks=pytest.mark.gpu)]
)
def test_threads_reuse_their_sources_at_once(ctx, length):
    twice = ctx.buildkernel(SOURCE, "twice")(256, 256)
    base = numbers((length,))
    wrong = []

    def work(seed):
        x, y = ctx.DeviceArray("float", length), ctx.DeviceArray("float", length)
        source = np.empty_like(base)
        for step in range(seed, seed + 3):
            x.copyFrom(np.add(base, step, out=source))
            twice(x, length)
            y.copyFrom(x)
            x.copyFrom(np.negative(base, out=source))
            source[:] = 0
            wrong.append(not np.array_equal(np.asarray(y), 2 * (base + step)))
            wrong.append(not np.array_equal(np.asarray(x), -base))

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [False] * 18


@pytest.mark.gpu
def test_pinned_memory_is_a_source_and_a_destination(ctx):
    cupyx = pytest.importorskip("cupyx")
    expected = numbers((3_000_000,))
    pinned = cupyx.empty_like_pinned(expected)
    pinned[:] = expected
    x = ctx.array(pinned)
    pinned[:] = 0
    ctx.buildkernel(SOURCE, "twice")(256, 256)(x, x.size)
    x.copyTo(pinned)
    assert np.array_equal(pinned, 2 * expected)
