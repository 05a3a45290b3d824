"""Scans, sorts, sets and order statistics: large shapes, edge values and errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polykern as pk


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def cu(request):
    with pk.Context(backend=request.param) as context:
        yield context


def random_bits(shape, dtype):
    """Any values of the type, with repeats. Floats include both zeros, infinities and NaNs."""
    generator = np.random.default_rng(1)
    size = int(np.prod(shape))
    x = generator.integers(0, 256, size * np.dtype(dtype).itemsize, np.uint8).view(dtype)
    special = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan] if x.dtype.kind == "f" else [0, 1]
    x[::3] = generator.choice(special, len(x[::3]))
    return x.reshape(shape)


def assert_same_bits(ours, theirs):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    assert np.asarray(ours).tobytes() == theirs.tobytes()


# ---- Scans ----

SCAN_SHAPES = [
    ((70001,), 0),
    ((3, 5000), 1),
    ((5000, 3), 0),
    ((5000, 3), 1),
    ((700, 17), 1),
    ((300, 70), 0),
    ((2, 9, 300), 1),
    ((3, 700, 5), 1),
]


@pytest.mark.parametrize(("shape", "axis"), SCAN_SHAPES)
def test_scans_of_many_tiles(cu, shape, axis):
    x = random_bits(shape, "int32")
    for initial in False, True:
        ours = cu.cumulative_sum(cu.array(x), axis=axis, include_initial=initial)
        assert_same_bits(ours, np.cumulative_sum(x, axis=axis, include_initial=initial))


def test_float32_sums_are_accumulated_in_float64(cu):
    x = np.random.default_rng(2).random(100_000, np.float32)
    assert_same_bits(cu.array(x).cumsum(), x.cumsum(dtype=np.float64).astype(np.float32))


@pytest.mark.gpu
def test_both_back_ends_give_the_same_bits():
    x = np.random.default_rng(3).normal(1, 0.01, (300, 1000))
    with pk.Context(backend="cpu") as cpu, pk.Context(backend="cuda") as gpu:
        for name, axis in ("cumsum", None), ("cumsum", 0), ("cumprod", None), ("cumprod", 1):
            ours, theirs = (getattr(c, name)(c.array(x), axis) for c in (gpu, cpu))
            assert_same_bits(ours, np.asarray(theirs))


def test_a_product_overflows_only_where_the_running_product_does(cu):
    assert_array_equal(cu.cumprod(cu.arange(5000.0)), np.zeros(5000))
    x = np.ones(100)
    x[[0, 50, 51, 98, 99]] = 1e-300, 1e300, 1e300, 1e300, 0
    ours = np.asarray(cu.cumprod(cu.array(x)))
    assert_allclose(ours[:98], np.cumprod(x[:98]), 1e-15)
    assert ours[98] == np.inf
    edges = [5e-324, 2.0, -0.0, 3.0, 1.0]
    assert_same_bits(cu.cumprod(edges), np.cumprod(edges))


# ---- Sorts ----


def check_sorts(cu, x, axis=-1):
    order = np.argsort(x, axis, stable=True)
    assert_same_bits(cu.argsort(cu.array(x), axis), order)
    assert_same_bits(cu.sort(cu.array(x), axis), np.take_along_axis(x, order, axis))


@pytest.mark.parametrize("shape", [(1,), (4096,), (4097,), (30000,), (300, 17), (3, 9000)])
def test_sorts_are_stable_and_keep_every_bit(cu, shape):
    check_sorts(cu, random_bits(shape, "float32"))
