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
