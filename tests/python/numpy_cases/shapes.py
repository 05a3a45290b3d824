"""Making arrays, and views and copies in other shapes."""

import numpy as np
from hypothesis import strategies as st

from numpy_cases import arrays, axes, call, case, small_shapes

TYPES = st.sampled_from([None, "int32", "float64"])
ORDERS = st.sampled_from("CF")
SIZES = st.integers(0, 4)
OFFSETS = st.integers(-5, 5)


def some(draw, low=0, high=3, types="float64", **sides):
    return draw(arrays(types, small_shapes(low, high, **sides)))


def several_axes(rank, count=None):
    chosen = st.permutations(range(-rank, 0))
    counts = st.integers(0, rank) if count is None else st.just(count)
    return st.tuples(chosen, counts).map(lambda pair: tuple(pair[0][: pair[1]]))


def method(_, name, x, *args, **keywords):
    member = getattr(x, name[1:])
    return member(*args, **keywords) if callable(member) else member


def changed(xp, name, x, *args, **keywords):
    x = x.copy()
    assert getattr(xp, name)(x, *args, **keywords) is None
    return x


def as_zeros(name, *args, **keywords):
    return getattr(np, name.replace("empty", "zeros"))(*args, **keywords)


# Making arrays


@case("zeros ones empty full", reference=as_zeros)
def from_shape(draw, name):
    value = [draw(st.sampled_from([2.5, -3, True, [7]]))] if name == "full" else []
    shape = draw(SIZES | small_shapes(1 if value == [[7]] else 0))
    return call(shape, *value, dtype=draw(TYPES), order=draw(ORDERS))


@case("zeros_like ones_like empty_like full_like", reference=as_zeros)
def from_model(draw, name):
    value = [2.5] if name == "full_like" else []
    shape = draw(st.none() | small_shapes())
    return call(some(draw, types="int32 float64"), *value, dtype=draw(TYPES), shape=shape)


@case("asarray ascontiguousarray asfortranarray")
def from_data(draw, _):
    x = some(draw, types="int32 float64", min_side=1)
    rows = [x, x.tolist()] if x.ndim else [x.tolist()]
    return call(draw(st.sampled_from([x, x.tolist(), rows])), draw(TYPES))


@case("copy")
def copied(draw, _):
    return call(some(draw), order=draw(st.sampled_from("CFAK")))


@case("copyto", run=changed)
def copied_to(draw, _):
    x = some(draw)
    mask = draw(st.just(True) | arrays("bool", x.shape))
    return call(x, draw(st.just(3) | arrays("int32", x.shape[1:])), where=mask)


@case("eye tri")
def banded(draw, _):
    return call(draw(SIZES), draw(st.none() | SIZES), draw(OFFSETS), dtype=draw(TYPES))


@case("identity diag_indices")
def square(draw, _):
    return call(draw(SIZES))


@case("tril triu diag diagflat")
def with_offset(draw, name):
    return call(some(draw, 1, 2 if name == "diag" else 3, "bool float64"), draw(OFFSETS))


@case("diagonal")
def diagonals(draw, _):
    x = some(draw, 2, 4)
    return call(x, draw(OFFSETS), *draw(several_axes(x.ndim, 2)))


# Views


@case("transpose permute_dims")
def permuted(draw, _):
    x = draw(arrays("int32 float64"))
    return call(x, draw(st.none() | st.permutations(range(x.ndim))))


@case("matrix_transpose fliplr flipud")
@case(".T .mT", run=method)
def of_matrices(draw, _):
    return call(some(draw, 2))


@case("swapaxes")
def swapped(draw, _):
    x = some(draw, 1)
    return call(x, draw(axes(x.ndim)), draw(axes(x.ndim)))


@case("moveaxis")
def moved(draw, _):
    x = some(draw, 0, 4)
    source = draw(several_axes(x.ndim))
    return call(x, source, draw(several_axes(x.ndim, len(source))))


@case("flip")
def flipped(draw, _):
    x = some(draw)
    return call(x, draw(st.none() | axes(x.ndim) | several_axes(x.ndim)))


@case("rot90")
def turned(draw, _):
    x = some(draw, 2)
    return call(x, draw(OFFSETS), draw(several_axes(x.ndim, 2)))


@case("expand_dims")
def expanded(draw, _):
    x = some(draw)
    return call(x, draw(axes(x.ndim + 1) | several_axes(x.ndim + 2, 2)))


@case("squeeze")
def squeezed(draw, _):
    x = some(draw, max_side=2)
    ones = tuple(d for d in range(x.ndim) if x.shape[d] == 1)
    return call(x, draw(st.sampled_from([None, ones, ones[:1], *ones])))


@case("atleast_1d atleast_2d atleast_3d")
def raised(draw, _):
    return call(*draw(st.lists(arrays() | st.just(1.5), min_size=1, max_size=2)))


@case("reshape")
def reshaped(draw, _):
    x = some(draw)
    shape = draw(st.permutations([*x.shape, 1]) | st.just(-1))
    return call(x, shape, order=draw(ORDERS), copy=draw(st.sampled_from([None, True])))


@case("ravel")
@case(".flatten", run=method)
def flattened(draw, _):
    return call(some(draw), draw(ORDERS))


@case("shape ndim size")
def measured(draw, name):
    x = some(draw)
    return call(x, draw(st.none() | axes(x.ndim))) if name == "size" else call(x)


@case("broadcast_to broadcast_arrays broadcast_shapes")
def broadcast(draw, name):
    shape = draw(small_shapes())
    part = tuple(draw(st.sampled_from([1, n])) for n in shape[draw(SIZES) :])
    if name == "broadcast_shapes":
        return call(part, shape, 1)
    return call(draw(arrays(shape=part)), shape if name == "broadcast_to" else np.ones(shape))


# Joining and splitting


def parts(draw, shape, axis):
    """Arrays whose shapes differ only along the axis."""
    lengths = draw(st.lists(SIZES, min_size=1, max_size=3))
    shapes = [(*shape[:axis], n, *shape[axis:][1:]) for n in lengths]
    return [draw(arrays("int32 float64", shape)) for shape in shapes]


@case("concat append")
def joined(draw, name):
    shape = draw(small_shapes(1))
    axis = draw(axes(len(shape)))
    xs = parts(draw, shape, axis)
    return call(
        *([xs] if name == "concat" else [xs[0], xs[-1]]), draw(st.sampled_from([axis, None]))
    )


@case("stack vstack hstack dstack column_stack")
def stacked(draw, name):
    shape = draw(small_shapes())
    xs = draw(st.lists(arrays("int32 float64", shape), min_size=1, max_size=3))
    return call(xs, draw(axes(len(shape) + 1))) if name == "stack" else call(xs)


@case("block")
def blocks(draw, _):
    row = parts(draw, draw(small_shapes(1)), -1)
    return call(draw(st.sampled_from([row[0], row, [row, row[::-1]], [[[1, 2]], [[3, 4.5]]]])))


@case("unstack")
def unstacked(draw, _):
    x = some(draw, 1)
    return call(x, axis=draw(axes(x.ndim)))


@case("array_split")
def split(draw, name):
    x = some(draw, 3 if name[0] in "vhd" else 1, 3)
    axis = "vhd".index(name[0]) if name[0] in "vhd" else draw(axes(x.ndim))
    sections = st.integers(1, 5).filter(lambda n: name[0] == "a" or x.shape[axis] % n == 0)
    cuts = draw(sections | st.lists(OFFSETS, max_size=3))
    return call(x, cuts) if name[0] in "vhd" else call(x, cuts, axis)
