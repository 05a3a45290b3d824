"""Scans, sorts, sets and order statistics: large shapes, edge values and errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polykern as pk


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


def test_complex_scans(cu):
    x = np.exp(1j * np.arange(3000)).astype(np.complex64)
    assert_allclose(cu.cumsum(cu.array(x)), np.cumsum(x, dtype=complex), atol=1e-6)
    assert_allclose(cu.cumprod(cu.array(x)), np.cumprod(x, dtype=complex), atol=1e-6)


def test_the_type_of_a_scan(cu):
    x = np.array([200, 100, 0, 3, 1], np.uint8)
    for dtype in None, "int8", "float16", "bool":
        assert_same_bits(cu.cumsum(cu.array(x), dtype=dtype), np.cumsum(x, dtype=dtype))
    assert_same_bits(cu.cumsum(cu.array(x > 2)), np.cumsum(x > 2))
    assert_same_bits(cu.cumsum([-0.0, -0.0, 0.0]), np.cumsum([-0.0, -0.0, 0.0]))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("minimum", "int16"), ("maximum", "float32"), ("fmin", "float32"), ("bitwise_xor", "uint8")],
)
def test_accumulate(cu, name, dtype):
    x = np.random.default_rng(4).normal(100, 30, 9000).astype(dtype)
    if x.dtype.kind == "f":
        x[[0 if name == "fmin" else 8000, 8500]] = np.nan
    assert_array_equal(getattr(cu, name).accumulate(cu.array(x)), getattr(np, name).accumulate(x))


def test_the_out_of_a_scan(cu):
    x = cu.arange(10000)
    cu.cumsum(x, out=x)
    assert_array_equal(x, np.arange(10000).cumsum())
    assert cu.cumsum(np.array([200, 200], np.uint8), out=x[:2]).tolist() == [200, 400]
    with pytest.raises(TypeError, match="float64"):
        cu.cumsum([0.5, 0.5], out=x[:2])


# ---- Sorts ----


def check_sorts(cu, x, axis=-1):
    order = np.argsort(x, axis, stable=True)
    assert_same_bits(cu.argsort(cu.array(x), axis), order)
    assert_same_bits(cu.sort(cu.array(x), axis), np.take_along_axis(x, order, axis))


@pytest.mark.parametrize("shape", [(1,), (4096,), (4097,), (30000,), (300, 17), (3, 9000)])
def test_sorts_are_stable_and_keep_every_bit(cu, shape):
    check_sorts(cu, random_bits(shape, "float32"))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "float16", "int64", "float64"])
def test_sorts_of_other_types(cu, dtype):
    check_sorts(cu, random_bits(9000, dtype))
    check_sorts(cu, random_bits((50, 3), dtype), 0)


@pytest.mark.parametrize("mask", [0, 0xFF, 0xFF00, 0xFF00FF, 0x7F00FF00FF000000])
def test_bytes_that_never_vary_are_skipped(cu, mask):
    check_sorts(cu, random_bits(9000, "int64") & mask)


@pytest.mark.parametrize("size", [500, 9000])
@pytest.mark.parametrize("dtype", ["int64", "float32"])
def test_a_descending_sort_is_stable_with_nan_last(cu, dtype, size):
    x = random_bits(size, dtype)
    order = np.argsort(-x if dtype == "float32" else ~x, stable=True)
    assert_same_bits(cu.argsort(cu.array(x), descending=True), order)
    assert_same_bits(cu.sort(cu.array(x), descending=True), x[order])


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
def test_sorts_of_floats_that_numpy_lacks(cu, dtype):
    x = np.array([np.nan, 448, -np.nan, 0.5, -448, 256, -0.25, 0], np.float32)
    assert_array_equal(cu.sort(cu.array(x).astype(dtype)).astype("float32"), np.sort(x))


def test_complex_numbers_are_ordered_by_their_parts(cu):
    x = np.random.default_rng(5).choice([-1, 0, 2, np.nan], (200, 2)).view(complex)[:, 0]
    check_sorts(cu, x)
    for side in "left", "right":
        assert_array_equal(cu.searchsorted(np.sort(x), x, side), np.sort(x).searchsorted(x, side))
    assert_array_equal(cu.sort([1j, np.nan, 2, 1 + 1j], descending=True), [2, 1 + 1j, 1j, np.nan])


def test_the_method_sorts_a_view_in_place(cu):
    expected = random_bits((6, 8), "int64")
    x = cu.array(expected)
    assert x[::-1, 1::2].sort(axis=0) is None
    expected[::-1, 1::2].sort(axis=0)
    assert_array_equal(x, expected)


def test_sorts_have_no_race_in_shared_memory():
    with pk.Context(backend="cpu", check="race") as cu:
        x = random_bits(9000, "uint16")
        assert_same_bits(cu.argsort(x), np.argsort(x, stable=True))
        assert_same_bits(cu.sort(x[:100]), np.sort(x[:100]))
        assert_same_bits(cu.cumsum(x), np.cumsum(x))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_rows_of_more_tiles_than_a_gpu_runs_at_once(dtype):
    x = random_bits(1 << 22, dtype)
    with pk.Context(backend="cuda") as cu:
        check_sorts(cu, x)
        if dtype == "int64":
            assert_same_bits(cu.cumsum(x), np.cumsum(x))


def test_searchsorted(cu):
    x = random_bits(3000, "float32")
    order = np.argsort(x)
    for side in "left", "right":
        ours = cu.array(x).searchsorted(x, side=side, sorter=order)
        assert_same_bits(ours, x.searchsorted(x, side=side, sorter=order))
    assert cu.searchsorted(np.array([2**62, 2**62 + 1], np.uint64), 2**62 + 1) == 1
    assert cu.searchsorted(np.array([1, 2], np.uint8), 300) == 2


# ---- Sets and order statistics ----


def test_unique_of_a_long_array(cu):
    x = random_bits((90, 100), "int64") % 1000
    for ours, theirs in zip(cu.unique_all(x), np.unique_all(x), strict=True):
        assert_same_bits(ours, theirs)
    assert cu.unique_all(x)._fields == np.unique_all(x)._fields


def test_isin_is_exact_between_signed_and_unsigned(cu):
    x, members = np.array([2**62 + 1, 2**62 + 2, -1]), np.array([2**62, 2**62 + 1, 2**64 - 1], "u8")
    assert cu.isin(x, members).tolist() == [True, False, False]


def test_edges_of_order_statistics(cu):
    assert np.isnan(cu.median(cu.zeros((3, 0)), axis=1).tolist()).tolist() == [True] * 3
    assert cu.median(cu.zeros((0, 3)), axis=1).shape == (0,)
    assert cu.median(7) == 7
    assert cu.median([1j, 3j, 2, 5]) == 1 + 1.5j
    assert cu.quantile([1, 2, np.inf], [0.5, 1]).tolist() == [2, np.inf]
    x = np.arange(5, dtype=np.float32)
    for q in 0.3, [0.3], np.float32(0.25), np.float64(0.25):
        assert cu.quantile(x, q).dtype == np.quantile(x, q).dtype


def test_only_sizes_are_downloaded(cu):
    x = cu.array(random_bits(9000, "float32"))
    cu.synchronize()
    before = cu.stats()["bytes_downloaded"]
    cu.searchsorted(cu.sort(x), x), x.argsort(), x.cumsum(), cu.lexsort((x, x)), cu.isin(x, x)
    cu.median(x), cu.percentile(x, [10, 90])
    assert cu.stats()["bytes_downloaded"] == before
    cu.unique_all(x)
    assert cu.stats()["bytes_downloaded"] - before <= 64


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda cu, x: cu.cumulative_sum(x), ValueError, "needs an axis"),
        (lambda cu, x: cu.cumsum(x, 2), ValueError, "axis"),
        (lambda cu, x: cu.cumsum(x, out=x), ValueError, "shape"),
        (lambda cu, x: cu.add.accumulate(x, None), ValueError, "needs an axis"),
        (lambda cu, x: cu.power.accumulate(x), ValueError, r"one of add.*\(got power"),
        (lambda cu, x: cu.bitwise_or.accumulate(x), TypeError, "integers or booleans"),
        (lambda cu, x: cu.sort(x, -3), ValueError, "axis"),
        (lambda cu, x: cu.sort(x[0, 0]), ValueError, "axis"),
        (lambda cu, x: cu.sort(x, kind="bubble"), ValueError, "'kind'"),
        (lambda cu, x: x.sort(None), TypeError, "axis"),
        (lambda cu, x: cu.partition(x, [0, 3]), ValueError, "kth"),
        (lambda cu, x: cu.lexsort(()), TypeError, "one key"),
        (lambda cu, x: cu.lexsort((x, x.T)), ValueError, "same shape"),
        (lambda cu, x: cu.searchsorted(x, 1), ValueError, "one dimension"),
        (lambda cu, x: cu.searchsorted(x[0], 1, side="up"), ValueError, "'side'"),
        (lambda cu, x: cu.searchsorted(x[0], 1, sorter=[0]), ValueError, "'sorter'"),
        (lambda cu, x: cu.searchsorted(x[0], 1, sorter=[0, 1, 3]), IndexError, "3"),
        (lambda cu, x: cu.unique(x, axis=2), ValueError, "axis"),
        (lambda cu, x: cu.quantile(x, 1.5), ValueError, r"from 0 to 1 \(got 1.5"),
        (lambda cu, x: cu.percentile(x, [5, np.nan]), ValueError, "from 0 to 100"),
        (lambda cu, x: cu.quantile(x, 0.5, method="hazen"), ValueError, "'method'"),
        (lambda cu, x: cu.quantile([1j], 0.5), TypeError, "complex"),
        (lambda cu, x: cu.median(x, (0, 0)), ValueError, "axis"),
    ],
)
def test_bad_arguments(cu, call, error, message):
    with pytest.raises(error, match=message):
        call(cu, cu.ones((2, 3)))
