"""Scans, sorts, searches, sets and order statistics."""

import numpy as np
from hypothesis import strategies as st

from numpy_cases import arrays, axes, call, case, small_shapes

SHAPES = small_shapes(min_dims=1, max_side=7)


@case("cumsum cumprod", tolerance=16)
def running(draw, _):
    x = draw(arrays("int32 float64", low=-2, high=2))
    return call(x, draw(st.none() | axes(x.ndim)))


@case("cumulative_sum cumulative_prod", tolerance=16)
def running_with_initial(draw, _):
    x = draw(arrays("int32 float64", SHAPES, low=-2, high=2))
    return call(x, axis=draw(axes(x.ndim)), include_initial=draw(st.booleans()))


@case("maximum.accumulate logical_and.accumulate")
def accumulated(draw, _):
    x = draw(arrays("float64", SHAPES, low=-1, high=1))
    return call(x, draw(axes(x.ndim)))


@case("sort argsort")
def ordered(draw, _):
    x = draw(arrays("int32 float64", SHAPES))
    return call(x, draw(st.none() | axes(x.ndim)), stable=True)


def kth_values(xp, name, x, kth, axis):
    result = np.asarray(getattr(xp, name)(x, kth, axis))
    if name == "argpartition":
        result = np.take_along_axis(np.asarray(x), result, axis)
    return np.take(result, kth, axis).tolist()


@case("partition argpartition", run=kth_values)
def partitioned(draw, _):
    x = draw(arrays("float64", small_shapes(min_dims=1, min_side=1)))
    axis = draw(axes(x.ndim))
    return call(x, draw(st.lists(axes(x.shape[axis]), min_size=1, max_size=2)), axis)


@case("lexsort")
def several_keys(draw, _):
    shape = draw(SHAPES)
    keys = draw(st.lists(arrays("int32 float64", shape, low=0, high=1), min_size=1, max_size=3))
    return call(tuple(keys), draw(axes(len(shape))))


@case("searchsorted")
def searched(draw, _):
    x = np.sort(draw(arrays("int32 float64", small_shapes(1, 1, max_side=20))))
    wanted = draw(arrays("float64") | st.integers(-9, 9))
    return call(x, wanted, draw(st.sampled_from(["left", "right"])))


@st.composite
def with_nans(draw, shape=None):
    x = draw(arrays("float64", shape, low=-1, high=1))
    return np.where(x == 1, np.nan, x)


def parts_of_unique_all(name, x):
    """Only NumPy's unique_all promises an order, both of the values and among NaNs."""
    whole = np.unique_all(x)
    return {
        "unique_all": whole,
        "unique_counts": (whole.values, whole.counts),
        "unique_inverse": (whole.values, whole.inverse_indices),
        "unique_values": whole.values,
    }[name]


@case("unique_all unique_counts unique_inverse unique_values", reference=parts_of_unique_all)
def distinct(draw, _):
    return call(draw(arrays("int32") | with_nans()))


@case("unique")
def distinct_slices(draw, _):
    x = draw(arrays("int32", small_shapes(min_side=1), low=0, high=1))
    axis = draw(st.none() | axes(x.ndim))
    if axis is None:
        x = draw(with_nans())
    return call(x, *draw(st.tuples(*[st.booleans()] * 3)), axis)


@case("isin intersect1d union1d setdiff1d")
def two_sets(draw, name):
    x, y = draw(arrays("int32", low=-3, high=3)), draw(arrays("int32") | with_nans())
    flag = {"isin": "invert", "intersect1d": "return_indices"}.get(name)
    return call(x, y, **({flag: draw(st.booleans())} if flag else {}))


@case("median nanmedian quantile nanquantile percentile nanpercentile", tolerance=2)
def order_statistic(draw, name):
    shape = small_shapes(min_dims=1, min_side=1)
    x = draw(arrays("int32", shape) | with_nans(shape))
    axis = draw(st.none() | axes(x.ndim) | st.just(tuple(range(0, x.ndim, 2))))
    if "median" in name:
        return call(x, axis, keepdims=draw(st.booleans()))
    numbers = st.integers(0, 20).map(lambda n: n * 5 if "percent" in name else n / 20)
    method = draw(st.sampled_from(["linear", "midpoint", "lower", "higher", "nearest"]))
    q = draw(numbers | st.lists(numbers, min_size=1, max_size=3))
    return call(x, q, axis, method=method, keepdims=draw(st.booleans()))
