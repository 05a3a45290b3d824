"""What fft promises beyond small values: large sizes, no copies, its plans, and clear errors."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polykern as pk


def noise(shape, dtype):
    real, imaginary = np.random.default_rng(1).normal(size=(2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_close(ours, theirs):
    assert ours.dtype == theirs.dtype
    error = 50 * np.finfo(theirs.dtype).eps * np.abs(theirs).max()
    assert_allclose(np.asarray(ours), theirs, 0, error)


@pytest.mark.parametrize("name", ["fftn", "ifftn", "rfftn", "irfftn"])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((65537,), (0,)),
        ((2**17,), (0,)),
        ((33, 4097), (1,)),
        ((4097, 33), (0,)),
        ((255, 257), (0, 1)),
        ((128, 129), (1, 0)),
        ((5, 64, 33), (1, 2)),
        ((64, 33, 5), (0, 1)),
        ((7, 129, 9), (1,)),
        ((16, 21, 33), (0, 1, 2)),
        ((6, 5, 4, 3, 9), (0, 1, 2, 3, 4)),
    ],
)
def test_a_large_transform_is_right_and_leaves_its_input(cu, name, shape, axes):
    for dtype in ("float32", "float64") if name == "rfftn" else ("complex64", "complex128"):
        a = noise(shape, dtype)
        x = cu.array(a)
        downloaded = cu.stats()["bytes_downloaded"]
        y = getattr(cu.fft, name)(x, axes=axes)
        cu.synchronize()
        assert cu.stats()["bytes_downloaded"] == downloaded
        assert_close(y, getattr(np.fft, name)(a, axes=axes))
        assert_array_equal(np.asarray(x.copy()), a)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((8,), None), ((3, 8), [1]), ((8, 3), [0]), ((3, 4, 6), [1, 2]), ((3, 4, 6), None)],
)
def test_packed_input_is_not_copied(cu, shape, axes):
    for function, dtype in (cu.fft.fftn, "complex64"), (cu.fft.rfftn, "float64"):
        x = cu.array(noise(shape, dtype))
        before = cu.stats()["launches"]
        function(x, axes=axes)
        assert cu.stats()["launches"] == before
        function(x[::-1], axes=axes)
        assert cu.stats()["launches"] == before + 1


def test_views_of_any_alignment_and_order(cu):
    a = noise((9, 7), "float32")
    x = cu.array(a)
    for view in lambda m: m[1], lambda m: m[1:], lambda m: m.T, lambda m: m[::-2, :1]:
        assert_close(cu.fft.rfft(view(x)), np.fft.rfft(view(a)))
    assert_close(cu.fft.fft(cu.broadcast_to(x[0], (3, 7))), np.fft.fft(a[[0, 0, 0]]))


def test_out_may_be_the_input_and_a_result_is_never_it(cu):
    x = cu.array([1, 2], "complex128")
    cu.fft.fft(x, out=x)
    cu.fft.fft(x, 1)[0] = 9
    assert x.tolist() == [3, -1]
    assert cu.fft.fft([1, 1]).tolist() == [2, 0]
    assert cu.fft.fft(cu.ones(2, "float16")).dtype == "complex64"


def test_a_loop_gives_the_same_bits_whatever_becomes_of_its_plans(backend):
    """It is replayed, and in between more plans are made than are kept."""

    def run(**options):
        with pk.Context(backend=backend, **options) as cu:
            x = cu.array(noise((1009,), "complex64"))
            for first in 2, 72:
                for _ in range(300):
                    x = cu.fft.fft(x, norm="ortho")
                for n in range(first, first + 70):
                    assert cu.fft.fft(x, n).shape == (n,)
            return np.asarray(x)

    result = run()
    assert_array_equal(result, run(execution="sync"))
    assert_allclose(result, noise((1009,), "complex64"), atol=0.01)


def test_threads_share_plans(cu):
    a = noise((100,), "complex128")
    x = cu.array(a)

    def transform(n):
        assert_close(cu.fft.fft(x[:n]), np.fft.fft(a[:n]))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(transform, [n for n in range(20, 100) for _ in range(3)]))


def test_a_convolution_of_integers_is_exact(cu):
    a, v = np.arange(3000) + 2**40, np.arange(700) * 3 + 1
    assert_array_equal(np.asarray(cu.convolve(a, v)), np.convolve(a, v))


def test_a_nan_spoils_only_the_sums_that_it_is_in(cu):
    a, v = [1.0, 2, 3, 4], [np.nan, 1, np.inf]
    assert_array_equal(np.asarray(cu.convolve(a, v)), np.convolve(a, v))


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("fft.fft(float[0])", ValueError, "axis 0 would have no points"),
        ("fft.irfft(float[1])", ValueError, "no points"),
        ("fft.fft(float[2], 0)", ValueError, "n: 0 is not in the range"),
        ("fft.fft(1)", ValueError, "no axis -1"),
        ("fft.fft2(float[2])", ValueError, "no axis -2"),
        ("fft.fftn(float[2][2], axes=[0, 0])", ValueError, "twice"),
        ("fft.fftn(float[2][2], [2], [0, 1])", ValueError, "1 sizes for 2 axes"),
        ("fft.rfftn(float[2], axes=[])", ValueError, "needs an axis"),
        ("fft.rfft(complex64[2])", TypeError, "must be real"),
        ('fft.fft(float[2], norm="unit")', ValueError, "backward.ortho.forward"),
        ("fft.fft(float[2], 2 ** 42 + 1)", MemoryError, "out of .*memory"),
        ("fft.fftfreq(4, 0)", ValueError, "spacing"),
        ('fft.fftfreq(4, dtype="int8")', TypeError, "floats"),
        ("convolve(float[2][2], float[2])", ValueError, "vector"),
        ("correlate(float[2], float[0])", ValueError, "not empty"),
    ],
)
def test_bad_input_names_its_cause(cu, source, error, message):
    with pytest.raises(error, match=message):
        cu.eval(source)
