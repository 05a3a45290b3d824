"""Cases for the functions that take, put and bin elements."""

import numpy as np
from hypothesis import strategies as st

from numpy_cases import arrays, axes, call, case, small_shapes

MODES = st.sampled_from(["raise", "wrap", "clip"])
FILLED = small_shapes(min_dims=1, min_side=1)


def vectors(types="float64", least=0, most=12, **limits):
    return arrays(types, st.tuples(st.integers(least, most)), **limits)


def indices(length, shape=None, mode="raise"):
    reach = length if mode == "raise" else 3 * length
    return arrays("int64", shape, low=-reach, high=reach - 1)


def changed(xp, name, a, *args, **keywords):
    a = a.copy()
    assert getattr(xp, name)(a, *args, **keywords) is None
    return a


@case("take")
def taking(draw, name):
    a, mode = draw(arrays(shape=FILLED)), draw(MODES)
    axis = draw(st.none() | axes(a.ndim))
    length = a.size if axis is None else a.shape[axis]
    return call(a, draw(indices(length, small_shapes(max_dims=2), mode)), axis=axis, mode=mode)


def along_axis(draw):
    a = draw(arrays(shape=FILLED))
    axis = draw(axes(a.ndim))
    if a.flags.c_contiguous and draw(st.integers(0, 3)) == 3:
        return a, draw(indices(a.size, (3,))), None
    shape = [draw(st.sampled_from([1, size, size])) for size in a.shape]
    shape[axis] = draw(st.integers(0, 4))
    return a, draw(indices(a.shape[axis], tuple(shape))), axis


@case("take_along_axis")
def taking_along(draw, name):
    a, chosen, axis = along_axis(draw)
    return call(a, chosen, axis=axis)


@case("put_along_axis", run=changed)
def putting_along(draw, name):
    a, chosen, axis = along_axis(draw)
    return call(a, chosen, draw(st.just(0.5) | arrays(shape=chosen.shape)), axis)


@case("put", run=changed)
def putting(draw, name):
    a, mode = draw(arrays(shape=FILLED)), draw(MODES)
    chosen = draw(indices(a.size, small_shapes(max_dims=2), mode))
    return call(a, chosen, draw(st.just(0.5) | vectors()), mode=mode)


@case("putmask", run=changed)
def masking(draw, name):
    a = draw(arrays(shape=FILLED))
    return call(a, draw(arrays("bool", a.shape)), draw(st.just(0.5) | vectors()))


@case("nonzero flatnonzero argwhere")
def positions(draw, name):
    return call(draw(arrays("bool float64", small_shapes(name == "nonzero"), low=0, high=1)))


@case("count_nonzero")
def counting(draw, name):
    a = draw(arrays(low=0, high=1))
    return call(a, axis=draw(st.none() | axes(a.ndim)), keepdims=draw(st.booleans()))


@case("compress")
def compressing(draw, name):
    a = draw(arrays(shape=FILLED))
    axis = draw(st.none() | axes(a.ndim))
    length = a.size if axis is None else a.shape[axis]
    return call(draw(vectors("bool", length - 1, length)), a, axis)


@case("extract")
def extracting(draw, name):
    a = draw(arrays())
    return call(draw(arrays("bool", a.shape)), a)


@case("choose")
def choosing(draw, name):
    mode = draw(MODES)
    which = draw(arrays("int64", (2, 3), low=0 if mode == "raise" else -4, high=2))
    return call(
        which, [1.5, draw(arrays("float32", (3,))), draw(arrays("int8", (2, 1)))], mode=mode
    )


@case("unravel_index")
def unravelling(draw, name):
    shape = draw(FILLED)
    return call(draw(vectors("int64", low=0, high=np.prod(shape) - 1)), shape)


@case("ravel_multi_index")
def ravelling(draw, name):
    shape, mode = draw(FILLED), draw(MODES)
    extra = 0 if mode == "raise" else 5
    parts = (draw(arrays("int64", (5,), low=-extra, high=n - 1 + extra)) for n in shape)
    return call(tuple(parts), shape, mode=mode)


@case("bincount")
def counting_bins(draw, name):
    x = draw(vectors("int64", least=1, low=0))
    return call(x, draw(st.none() | arrays(shape=x.shape)), minlength=draw(st.integers(0, 12)))


def edges(draw):
    return np.unique([-1.0, 1.0, *draw(vectors())])


@case("histogram", tolerance=4)
def binning(draw, name):
    a = draw(arrays("float32 int64", st.tuples(st.integers(0, 20), st.just(2))))
    return call(
        a,
        draw(st.integers(1, 9)) if draw(st.booleans()) else edges(draw),
        range=draw(st.sampled_from([None, (-3, 4.1), (2, 2)])),
        density=draw(st.booleans()),
        weights=draw(st.none() | arrays(shape=a.shape, low=1)),
    )


@case("histogram2d", tolerance=4)
def binning_points(draw, name):
    x = draw(vectors(most=30))
    return call(
        x,
        draw(arrays(shape=x.shape)),
        draw(st.sampled_from([3, (2, 5), (edges(draw), 4), np.array([-2.0, 0.5, 7.0])])),
        range=draw(st.sampled_from([None, [(-3, 4.1), (0, 9)]])),
        density=draw(st.booleans()),
        weights=draw(st.none() | arrays(shape=x.shape, low=1)),
    )


@case("digitize")
def digitizing(draw, name):
    bins = edges(draw)[:: draw(st.sampled_from([1, -1]))]
    return call(draw(arrays()), bins, right=draw(st.booleans()))


@case("interp", tolerance=4)
def interpolating(draw, name):
    xp = edges(draw)
    keywords = draw(st.sampled_from([{}, {"left": -99, "right": 99.5}, {"period": 4.1}]))
    return call(draw(vectors()), xp, draw(arrays(shape=xp.shape)), **keywords)
