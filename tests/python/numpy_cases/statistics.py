"""Variances, averages, covariances, and reductions with `where`, `initial` or no NaN."""

import numpy as np
from hypothesis import strategies as st

from . import arrays, axes, call, case, small_shapes


def along_axes(draw, a):
    return {"axis": draw(st.none() | axes(a.ndim)), "keepdims": draw(st.sampled_from([0, 1, True]))}


@case("var std", tolerance=8)
def variance(draw, name):
    a = draw(arrays("int16" if name == "std" else "complex64", small_shapes(2, 2, min_side=2)))
    return call(a, ddof=draw(st.sampled_from([0, 1, 0.5])), **along_axes(draw, a))


@case("sum prod mean min max all any var", tolerance=8)
def masked(draw, name):
    a = draw(arrays("int8" if name == "sum" else "float32", small_shapes(2, 2)))
    keywords = {"where": draw(arrays("bool", a.shape[-1:])), **along_axes(draw, a)}
    if name in ("sum", "prod", "min", "max"):
        keywords["initial"] = draw(st.integers(-3, 3))
    return call(a, **keywords)


@case("nansum nanprod nanmean nanmin nanmax nanvar nanstd nanargmin nanargmax", tolerance=8)
def with_nan(draw, name):
    a = draw(arrays("float32", small_shapes(2, 2, min_side=1))).copy()
    a[a < -3] = np.nan
    if "arg" in name:
        a[0, :] = a[:, 0] = 1
    return call(a, **along_axes(draw, a))


@case("ptp")
def spread(draw, name):
    a = draw(arrays("int8", small_shapes(1, 2, min_side=1)))
    return call(a, **along_axes(draw, a))


@case("average", tolerance=8)
def weighted(draw, name):
    a = draw(arrays("int32", small_shapes(2, 2, min_side=1)))
    axis = draw(axes(a.ndim))
    shape = draw(st.sampled_from([a.shape, (a.shape[axis],)]))
    weights = draw(st.none() | arrays("uint8", shape, low=1))
    return call(a, axis, weights, draw(st.booleans()))


@case("trapezoid", tolerance=8)
def integral(draw, name):
    y = draw(arrays("float32", small_shapes(2, 2)))
    axis = draw(axes(y.ndim))
    x = draw(st.none() | arrays("float32", st.sampled_from([y.shape, (y.shape[axis],)])))
    return call(y, x, dx=0.25, axis=axis)


@case("cov corrcoef", tolerance=64)
def covariance(draw, name):
    x = draw(arrays("float32 complex128", small_shapes(1, 2, min_side=3)))
    rowvar = draw(st.booleans())
    keywords = {}
    if name == "cov":
        weights = st.none() | arrays("int64", (x.shape[-rowvar],), low=1)
        keywords = {
            "bias": draw(st.booleans()),
            "fweights": draw(weights),
            "aweights": draw(weights),
        }
    return call(x, draw(st.sampled_from([None, x**2])), rowvar, **keywords)
