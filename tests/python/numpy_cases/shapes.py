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


def as_full(_, x, value):
    return np.full_like(x, value)


def stride_tricks(name, *args):
    return getattr(np.lib.stride_tricks, name)(*args)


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


@case("fill_diagonal", run=changed)
def filled_diagonal(draw, _):
    x = draw(arrays(shape=small_shapes(2, 2) | st.just((3, 3, 3))))
    return call(x, draw(st.sampled_from([2.5, [1, 2], np.arange(9.0)])))


@case("fill", run=lambda xp, _, x, value: (xp.fill(x, value), x)[1], reference=as_full)
def filled(draw, _):
    return call(some(draw), draw(OFFSETS))


@case("tril_indices triu_indices tril_indices_from triu_indices_from")
def triangle_positions(draw, name):
    if name.endswith("from"):
        return call(some(draw, 2, 2), draw(OFFSETS))
    return call(draw(SIZES), draw(OFFSETS), draw(st.none() | SIZES))


@case("vander")
def powers(draw, _):
    x = some(draw, 1, 1, "int32 float64")
    return call(x, draw(st.none() | SIZES), draw(st.booleans()))


@case("arange")
def ranges(draw, _):
    numbers = OFFSETS | st.sampled_from([-2.5, 0.1, 0.7, 3.0])
    steps = st.lists(numbers.filter(bool), max_size=2)
    return call(draw(numbers), *draw(steps), dtype=draw(TYPES))


@case("linspace")
def spaced(draw, _):
    ends = st.floats(-9, 9) | OFFSETS
    options = {"endpoint": draw(st.booleans()), "retstep": draw(st.booleans())}
    return call(draw(ends), draw(ends), draw(st.integers(0, 40)), **options, dtype=draw(TYPES))


@case("linspace logspace geomspace", tolerance=64)
def spaced_between_arrays(draw, _):
    start = draw(st.sampled_from([2, 1 + 2j]) | arrays("float32", small_shapes(0, 1), 1, 3))
    stop = draw(st.sampled_from([0.5, 3]))
    return call(start, stop, draw(SIZES), draw(st.booleans()), axis=draw(st.sampled_from([0, -1])))


@case("meshgrid ix_")
def grids(draw, name):
    vectors = draw(st.lists(arrays("bool int32", small_shapes(1, 1)), max_size=3))
    if name == "ix_":
        return call(*(x for x in vectors if x.size))
    return call(*vectors, indexing=draw(st.sampled_from(["xy", "ij"])), sparse=draw(st.booleans()))


@case("indices")
def positions(draw, _):
    return call(draw(small_shapes()), sparse=draw(st.booleans()))


@case("fromfunction")
def computed(draw, _):
    return call(lambda *i: i[0] * 10 - i[-1], draw(small_shapes(1)), dtype=draw(TYPES) or "int64")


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


@case("sliding_window_view", reference=stride_tricks)
def windows(draw, _):
    x = some(draw, 1)
    along = draw(st.none() | several_axes(x.ndim))
    sizes = x.shape if along is None else [x.shape[axis] for axis in along]
    return call(x, [draw(st.integers(0, size)) for size in sizes], along)


@case("as_strided", reference=stride_tricks)
def strided(draw, _):
    shape = draw(small_shapes())
    return call(np.arange(30.0), shape, [8 * draw(st.integers(0, 3)) for _ in shape])


def of_two_slices(xp, name, first, second):
    x = xp.zeros((6, 7))
    return getattr(xp, name)(x[first], x.T[second])


@case("shares_memory may_share_memory", run=of_two_slices)
def overlapping(draw, _):
    part = st.builds(slice, st.integers(0, 5), st.none(), st.sampled_from([-3, -2, 1, 2, 3]))
    return call(draw(st.tuples(part, part)), draw(st.tuples(part, part)))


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


@case("split array_split vsplit hsplit dsplit")
def split(draw, name):
    x = some(draw, 3 if name[0] in "vhd" else 1, 3)
    axis = "vhd".index(name[0]) if name[0] in "vhd" else draw(axes(x.ndim))
    sections = st.integers(1, 5).filter(lambda n: name[0] == "a" or x.shape[axis] % n == 0)
    cuts = draw(sections | st.lists(OFFSETS, max_size=3))
    return call(x, cuts) if name[0] in "vhd" else call(x, cuts, axis)


# Repeating, shifting and padding


@case("tile resize")
def tiled(draw, _):
    return call(some(draw), draw(SIZES | small_shapes()))


@case("repeat")
def repeated(draw, _):
    x = some(draw)
    axis = draw(st.none() | axes(x.ndim))
    counts = arrays("int32", (x.size if axis is None else x.shape[axis],), 0, 3)
    return call(x, draw(SIZES | st.just([2]) | counts), axis)


@case("roll")
def rolled(draw, _):
    x = some(draw, 1)
    along = draw(st.lists(axes(x.ndim), min_size=1, max_size=2))
    shift = draw(OFFSETS | st.just([draw(OFFSETS) for _ in along]))
    return call(x, shift, draw(st.sampled_from([None, along, along[0]])))


@case("pad")
def padded(draw, _):
    mode = draw(st.sampled_from(["constant", "edge", "wrap", "symmetric", "reflect"]))
    x = some(draw, 1, 2, min_side=mode != "constant")
    width = st.integers(0, 12)
    pair = st.tuples(width, width)
    widths = width | pair | st.lists(pair, min_size=x.ndim, max_size=x.ndim)
    if mode == "constant":
        return call(x, draw(widths), constant_values=draw(st.just(0) | widths))
    return call(x, draw(widths), mode)


@case("insert delete")
def edited(draw, name):
    x = some(draw, 1, 2, min_side=1)
    axis = draw(st.none() | axes(x.ndim))
    length = x.size if axis is None else x.shape[axis]
    one = st.integers(-length, length - (name == "delete"))
    at = draw(one | st.lists(one, max_size=3) | arrays("bool", (length,)))
    if name == "delete":
        return call(x, at, axis)
    count = len(np.arange(length + 1)[:-1][at]) if isinstance(at, np.ndarray) else np.size(at)
    values = [np.arange(count) + 20.0] if axis is None else []
    return call(x, at, draw(st.sampled_from([7, *values])), axis)


# Computing along an axis


@case("diff")
def differences(draw, _):
    x = some(draw, 1, 2, "bool int32 float64")
    ends = draw(st.fixed_dictionaries({}, optional={"prepend": st.just(2), "append": st.just(x)}))
    return call(x, draw(st.integers(0, 5)), draw(axes(x.ndim)), **ends)


@case("ediff1d")
def flat_differences(draw, _):
    ends = st.sampled_from([None, 2, [[3, 4]]])
    return call(some(draw), draw(ends), draw(ends))


@case("unwrap", tolerance=64)
def phases(draw, _):
    x = some(draw, 1, 2, "int32 float64")
    keywords = draw(st.sampled_from([{}, {"period": 4}, {"period": 5}, {"discont": 7.5}]))
    return call(x, axis=draw(axes(x.ndim)), **keywords)


@case("gradient", tolerance=64)
def slopes(draw, _):
    x = some(draw, 1, 2, "int32 float64", min_side=3, max_side=5)
    places = [np.arange(n) ** 2 for n in x.shape]
    spacings = draw(st.sampled_from([[], [0.5], places]))
    axis = None if spacings is places else draw(st.none() | axes(x.ndim))
    return call(x, *spacings, axis=axis, edge_order=draw(st.integers(1, 2)))


@case("apply_along_axis")
def applied(draw, _):
    x = some(draw, 1, 3, min_side=1, max_side=3)
    functions = [lambda r, k: r.sum() + k, lambda r, k: r[0] * k, lambda r, _: r.reshape(1, -1)]
    return call(draw(st.sampled_from(functions)), draw(axes(x.ndim)), x, 2)


@case("select")
def selected(draw, _):
    shape = draw(small_shapes())
    choices = draw(st.lists(arrays("float32", shape) | OFFSETS, min_size=1, max_size=3))
    return call([draw(arrays("bool", shape)) for _ in choices], choices, draw(OFFSETS))
