"""A NumPy array, or any other host buffer, is a valid argument for a pointer."""

import array
import ctypes

import numpy as np
import pytest

import polykern as pk

SOURCE = """
__global__ void ramp(int *x, int n) { for (int i = 0; i < n; i++) x[i] += 100 * i; }
__global__ void next(int *to, const int *from, int n) {
    for (int i = 0; i < n; i++) to[i] = from[i] + 1;
}
__global__ void both(int *a, int *b, int n) { for (int i = 0; i < n; i++) a[i] += 1, b[i] *= 2; }
__global__ void wide(int *narrow, int4 *v) { v->w += 1; narrow[0] += 1; }
__global__ void scale(float *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] *= 2;
}
struct Pair { int a; double b; };
__global__ void fill(Pair *p) { p->b = p->a; }
"""


@pytest.fixture(scope="module")
def context():
    with pk.Context() as context:
        yield context


@pytest.fixture(scope="module")
def module(context):
    return context.buildmodule(SOURCE)


@pytest.fixture
def run(module):
    return lambda name, *args: module.kernel(name)(1, 1)(*args)


@pytest.mark.parametrize("dtype", ["<i4", ">i4"])
@pytest.mark.parametrize(
    "view",
    [
        lambda m: m,
        lambda m: m[:1].T,
        lambda m: m[::-1, 1::2],
        lambda m: m.T[::2],
        lambda m: m[:, 2],
        lambda m: m[1, 2, ...],
        lambda m: m[:0],
    ],
)
def test_written_array_comes_back_in_any_layout(run, view, dtype):
    matrix = np.arange(24).astype(dtype).reshape(4, 6)
    expected = matrix.copy()
    part = view(expected)
    part += 100 * np.arange(part.size).reshape(part.shape)
    run("ramp", view(matrix), part.size)
    assert matrix.tolist() == expected.tolist()


def test_input_is_a_snapshot_and_is_not_fetched_back(context, run):
    out, source = context.DeviceArray("int", 100), np.arange(100, dtype="i4")
    before = context.stats()["bytes_downloaded"]
    run("next", out, source, 100)
    source[:] = -1
    context.synchronize()
    assert context.stats()["bytes_downloaded"] == before
    assert out.tolist() == list(range(1, 101))


def test_large_array_comes_back(module):
    x = np.arange(1 << 20, dtype="f4")
    module.kernel("scale")(x.size // 256, 256)(x, x.size)
    assert np.array_equal(x, 2 * np.arange(x.size))


@pytest.mark.parametrize("dtype", ["<i4", ">i4"])
def test_overlapping_arrays_alias_in_the_kernel(run, dtype):
    x = np.zeros(6, dtype)
    run("next", x[1:], x[:-1], 5)
    assert x.tolist() == [0, 1, 2, 3, 4, 5]
    run("both", x, x, 6)
    assert x.tolist() == [2, 4, 6, 8, 10, 12]
    run("both", x[::2], x[::2], 3)
    assert x.tolist() == [6, 4, 14, 8, 22, 12]


def test_overlapping_arrays_keep_the_strictest_alignment(run):
    x = np.zeros(5, "i4")
    run("wide", x, x[1:])
    assert x.tolist() == [1, 0, 0, 0, 1]


def test_columns_of_one_matrix_are_written_apart(run):
    matrix = np.full((3, 2), 5, "i4")
    run("both", matrix[:, 0], matrix[:, 1], 3)
    assert matrix.tolist() == [[6, 10]] * 3


def test_strided_input_is_read_before_the_output_is_written(run):
    x = np.arange(4, dtype="i4")
    run("next", x, x[::-1], 4)
    assert x.tolist() == [4, 3, 2, 1]


def test_outputs_that_overlap_in_different_layouts_are_refused(run):
    x = np.ones(6, "i4")
    with pytest.raises(ValueError, match=r"parameter 2 \(int\* b\): it overlaps"):
        run("both", x[::2], x[3:], 3)
    assert x.tolist() == [1] * 6


def test_read_only_array_is_only_an_input(run):
    frozen, out = np.broadcast_to(np.int32(7), 3), np.zeros(3, "i4")
    run("next", out, frozen, 3)
    assert out.tolist() == [8, 8, 8]
    with pytest.raises(ValueError, match=r"parameter 2 \(int\* b\): .*read-only"):
        run("both", out, frozen, 3)
    with pytest.raises(ValueError, match="broadcast"):
        run("ramp", np.lib.stride_tricks.as_strided(out, strides=[0]), 3)
    assert out.tolist() == [8, 8, 8]


def test_other_buffers_work_too(run):
    class Pair(ctypes.Structure):
        _fields_ = [("a", ctypes.c_int), ("b", ctypes.c_double)]

    numbers, pair = array.array("i", [1, 2]), Pair(3, 0)
    run("ramp", numbers, 2)
    run("fill", pair)
    assert (list(numbers), pair.b) == ([1, 102], 3)
