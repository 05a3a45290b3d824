"""Statistics at the edges: accuracy, few elements, large arrays, and bad input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_a_variance_is_accurate_far_from_zero_and_downloads_nothing(cu):
    a = np.random.default_rng(1).normal(1e4, 1, (300, 1001)).astype("float32")
    x = cu.array(a)
    for axis in None, 0:
        before = cu.stats()["bytes_downloaded"]
        ours = x.var(axis, correction=1)
        assert cu.stats()["bytes_downloaded"] == before
        assert_allclose(np.asarray(ours), a.astype("float64").var(axis, ddof=1), 1e-5)


def test_a_deviation_does_not_overflow_a_small_type(cu):
    half = cu.array([-1000, 1000], "float16").std()
    assert (half.dtype, half) == ("float16", 1000)
    wide = cu.var(cu.array([0, 1], "float32"), dtype="float64")
    assert (wide.dtype, wide) == ("float64", 0.25)


def test_too_few_elements_give_nan(cu):
    x = cu.array([[np.nan, np.nan], [1, np.nan]], "float32")
    for function in cu.nanmean, cu.nanmin, cu.nanmax:
        assert_array_equal(np.asarray(function(x, axis=1)), [np.nan, 1])
    assert_array_equal(np.asarray(cu.nanvar(x, axis=1, ddof=1)), [np.nan, np.nan])
    assert np.isnan(float(cu.var([1.0, 2.0], ddof=2)))
    assert np.isnan(float(cu.var(cu.zeros(0))))


def test_initial_is_the_extreme_of_no_elements(cu):
    out = cu.zeros(2, "int8")
    cu.max(cu.zeros((2, 0), "int8"), 1, out, initial=-3)
    assert out.tolist() == [-3, -3]
    assert cu.nanargmax([3, 5, 4]) == 1


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("sum(float[2], where=int[2])", TypeError, "booleans, not int32"),
        ("sum(float[2], where=bool[3][2])", ValueError, "broadcast"),
        ("sum(float[2], initial=[1, 2])", ValueError, "one number"),
        ("min(float[2], where=bool[2])", ValueError, "give 'initial'"),
        ("nanargmin([nan, nan])", ValueError, "all the elements of a slice are NaN"),
        ("var(float[2], 1)", ValueError, "no axis 1"),
        ('var(float[2], ddof="1")', TypeError, "'correction' must be a number"),
        ("average(float[2][3], weights=float[3])", ValueError, "the array's shape"),
        ("average(float[2][3], 0, float[3])", ValueError, "length of its 'axis'"),
        ("cov(float[2][2][2])", ValueError, "3 dimensions"),
        ("cov(float[2][3], fweights=[1, 2])", ValueError, "one weight for each"),
        ("trapezoid(1)", ValueError, "no axis"),
    ],
)
def test_bad_input_names_its_cause(cu, source, error, message):
    with pytest.raises(error, match=message):
        cu.eval(source)
