"""Array operations give NumPy's types and values, on the CPU and, where there is one, on a GPU.

Each distinct kernel costs a compile. So a test draws many shapes and values for one set of types,
and the tests share their contexts.
"""

import itertools
import math
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64"]
TYPES = ["bool", *INTEGERS, *FLOATS]


def words(text):
    return text.split()


EXACT = words("""add subtract multiply divide floor_divide remainder negative abs sign square
minimum maximum equal not_equal less less_equal greater greater_equal isnan isinf isfinite
logical_and logical_or logical_not bitwise_and bitwise_or bitwise_xor invert left_shift right_shift
floor ceil trunc rint sqrt copysign positive fabs conj fmin heaviside fmax isposinf isneginf isreal
iscomplex signbit logical_xor deg2rad fmod gcd nextafter lcm reciprocal real imag""")
ROUNDED = words("""power cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos
arctan arctan2 sinh cosh tanh hypot arcsinh arccosh arctanh logaddexp rad2deg
float_power angle""")
REDUCTIONS = ["sum", "prod", "mean", "min", "max", "argmin", "argmax", "all", "any"]

# OPERATIONS_EXHAUSTIVE=1 tries every operation with every type, in some minutes.
EXHAUSTIVE = bool(os.environ.get("OPERATIONS_EXHAUSTIVE"))
few = settings(max_examples=12, database=None)


def sample(names, types, usual):
    """Every pair, or else the usual ones and one more type for each name."""
    if EXHAUSTIVE:
        return list(itertools.product(names, types))
    return [*zip(names, itertools.cycle(types)), *usual]


def edges(name):
    dtype = np.dtype(name)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        info = np.finfo(dtype)
        sizes = [0, 0.5, 1, 2, 2.5, 7, np.inf, info.max, info.smallest_subnormal]
        return np.array([np.nan, *sizes, *(-float(size) for size in sizes)], dtype)
    info = np.iinfo(dtype)
    small = [n for n in (-7, -2, -1, 0, 1, 2, 7, info.bits) if n >= info.min]
    return np.array([info.min, info.max, *small], dtype)


@st.composite
def views(draw, name, shape, elements=None):
    """NumPy's elements, and a function that gives the same in a view with the same strides."""
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 2, -1])) for _ in shape]
    start = draw(st.integers(0, 1))
    sizes = [start + size * abs(step) for size, step in zip(shape, steps, strict=True)]
    base = draw(hnp.arrays(name, [sizes[d] for d in order], elements=elements))
    back = [int(d) for d in np.argsort(order)]

    def view(array):
        array = array.transpose(back)[(slice(start, None),) * len(shape)]
        return array[tuple(slice(None, None, step) for step in steps)]

    return view(base), lambda context: view(context.array(base))


def assert_same(actual, expected, tolerance=0):
    expected = np.asarray(expected)
    actual = np.asarray(actual)
    if tolerance and expected.dtype.kind == "f":
        info = np.finfo(expected.dtype)
        assert_allclose(actual, expected, tolerance * info.eps, info.tiny, strict=True)
    else:
        assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("name", "dtype"),
    sample(
        EXACT,
        TYPES if EXHAUSTIVE else ["int8", "float32", "uint64", "int32", "float16", "float64"],
        [
            *itertools.product(["floor_divide", "remainder"], ["int64", "uint8", "float32"]),
            *[("power", "int16"), ("abs", "int32"), ("add", "bool"), ("invert", "bool")],
            *[("left_shift", "int32"), ("right_shift", "int8"), ("maximum", "float32")],
            *[
                ("nextafter", "float16"),
                ("nextafter", "float64"),
                ("gcd", "int8"),
                ("lcm", "int64"),
            ],
            *[
                ("fmod", "int32"),
                ("heaviside", "float32"),
                ("fmin", "float32"),
                ("signbit", "float32"),
            ],
        ],
    )
    + sample(ROUNDED, FLOATS[1:] + (["float16", "int16"] if EXHAUSTIVE else []), []),
)
def test_each_operation_on_every_pair_of_edge_values(cu, name, dtype):
    ufunc = getattr(np, name)
    operands = [grid.ravel() for grid in np.meshgrid(*[edges(dtype)] * getattr(ufunc, "nin", 1))]
    if name == "power" and dtype not in FLOATS:
        operands[1] = operands[1].clip(0)
    if name == "reciprocal" and dtype not in FLOATS:  # NumPy leaves 1 / 0 undefined.
        operands[0] = operands[0][operands[0] != 0]
    try:
        expected = ufunc(*operands)
    except TypeError:
        with pytest.raises(TypeError):
            getattr(cu, name)(*map(cu.array, operands))
        return
    actual = getattr(cu, name)(*map(cu.array, operands))
    assert_same(actual, expected, 8 if name in ROUNDED else 0)


def test_every_pair_of_types_promotes_as_in_numpy(cu):
    """A result that a boolean cannot hold is named in the refusal, which needs no compile."""
    out = cu.DeviceArray("bool", 1)
    numbers = [True, 1, 1.0]
    for name in ["multiply", "divide", "floor_divide", "arctan2"]:
        for left, right in itertools.product(TYPES, [*TYPES, *numbers]):
            operands = [np.ones(1, x) if isinstance(x, str) else x for x in (left, right)]
            expected = getattr(np, name)(*operands).dtype
            if expected.kind != "b":
                with pytest.raises(TypeError, match=f"the result is {expected},"):
                    getattr(cu, name)(*operands, out=out)


@pytest.mark.parametrize(
    ("source", "left", "right"),
    [
        ("a - b", "uint8", "int8"),
        ("a < b", "int64", "uint64"),
        ("a * b", "float16", "int16"),
        ("where(a > b, a, b)", "float32", "float32"),
    ],
)
@few
@given(data=st.data())
def test_views_broadcast_together(cu, source, left, right, data):
    shapes = data.draw(
        hnp.mutually_broadcastable_shapes(num_shapes=2, min_dims=1, max_dims=3, min_side=0)
    )
    (a, place_a), (b, place_b) = map(data.draw, map(views, (left, right), shapes.input_shapes))
    expected = eval(source, {"a": a, "b": b, "where": np.where})
    assert_same(cu.fuse(source)(place_a(cu), place_b(cu)), expected)


@pytest.mark.parametrize(
    ("name", "dtype"),
    sample(
        REDUCTIONS,
        TYPES if EXHAUSTIVE else ["int8", "uint16", "float16", "int64", "float32", "float64"],
        [("argmax", "float32"), ("sum", "float32")],
    ),
)
@few
@given(data=st.data())
def test_reductions_of_views(cu, name, dtype, data):
    shape = data.draw(hnp.array_shapes(max_dims=3, min_side=0, max_side=9))
    # Sums and products of these are exact in any order.
    exact = st.sampled_from([0.0, 1.0, -1.0, 1.0, -1.0, np.nan, np.inf])
    is_summed = name == "mean" or (name in ("sum", "prod") and dtype in FLOATS)
    elements = (exact if dtype in FLOATS else st.integers(0, 1)) if is_summed else None
    a, place = data.draw(views(dtype, shape, elements))
    axes = st.none() | st.integers(-a.ndim, a.ndim - 1)
    if not name.startswith("arg"):
        axes |= hnp.valid_tuple_axes(a.ndim)
    options = {"axis": data.draw(axes), "keepdims": data.draw(st.booleans())}
    try:
        expected = getattr(a, name)(**options)
    except ValueError:
        with pytest.raises(ValueError, match="no elements"):
            getattr(place(cu), name)(**options)
        return
    assert_same(getattr(place(cu), name)(**options), expected, 1)


@pytest.mark.parametrize("shape", [(70001,), (3, 40000), (40000, 3), (520, 260), (5, 7, 1200)])
def test_long_reductions_use_every_element_once(cu, shape):
    a = np.random.default_rng(1).integers(-999, 999, shape).astype("float32")
    x = cu.array(a)
    for axis in [None, *range(a.ndim)]:
        assert_same(x.sum(axis=axis), a.sum(axis=axis, dtype="float64").astype("float32"))
        assert_same(x.argmax(axis=axis), a.argmax(axis=axis))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_packs_end_anywhere(cu, dtype):
    a = (np.arange(9000) % 251).astype(dtype)
    x = cu.array(a)
    for start, length in itertools.product([0, 1, 16], [0, 1, 15, 16, 17, 2048, 2051, 8200]):
        part = slice(start, start + length)
        assert_same(x[part] + x[:length], a[part] + a[:length])
    for width in [16, 48, 50]:
        m, y = a[: 90 * width].reshape(90, width), x[: 90 * width].reshape(90, width)
        assert_same(y + y[0], m + m[0])
        assert_same(y + y[:, :1], m + m[:, :1])


@pytest.mark.parametrize(
    ("source", "target"),
    list(itertools.product(TYPES, TYPES))
    if EXHAUSTIVE
    else [("float64", "float16"), ("float32", "int8"), ("int64", "uint8"), ("float16", "bool")],
)
@few
@given(data=st.data())
def test_casts(cu, source, target, data):
    # What a float outside an integer type becomes is undefined in NumPy.
    inside = st.floats(0, 127, width=16) if source in FLOATS and target in INTEGERS else None
    a = data.draw(hnp.arrays(source, st.integers(2, 40), elements=inside))
    assert_same(cu.array(a).astype(np.dtype(target)), a.astype(target))


@pytest.mark.parametrize(
    ("source", "target"),
    list(itertools.product(FLOATS, INTEGERS))
    if EXHAUSTIVE
    else [("float32", "int8"), ("float16", "uint8"), ("float32", "int32"), ("float64", "int64"),
          ("float64", "uint64")],
)  # fmt: skip
def test_floats_saturate_as_integers_and_nan_gives_zero(cu, source, target):
    info = np.iinfo(target)
    ends = np.array([info.min, info.max], "float64").astype(source)
    a = np.concatenate(
        [edges(source), ends, *(np.nextafter(ends, way) for way in (-np.inf, np.inf))]
    )
    expected = [0 if math.isnan(v) else int(min(max(v, info.min), info.max)) for v in a.tolist()]
    assert cu.array(a).astype(target).tolist() == expected


@settings(max_examples=40, database=None)
@given(data=st.data())
def test_in_place_operators_read_before_they_write(cu, data):
    a = np.arange(600, dtype="int32")
    x = cu.array(a)
    length = data.draw(st.integers(1, 250))
    to, source = (
        (slice(data.draw(st.integers(0, 3)), None, step), slice(length))
        for step in data.draw(st.tuples(*[st.sampled_from([1, 2])] * 2))
    )
    flip = slice(None, None, data.draw(st.sampled_from([1, -1])))
    for array in (a, x):
        array[to[0]][to[1]] += array[source[0]][source[1]][flip]
    assert_same(x, a)


@settings(max_examples=60, database=None)
@given(data=st.data())
def test_reshape_gives_a_view_when_numpy_does(cu, data):
    a, place = data.draw(views("int32", data.draw(hnp.array_shapes(max_dims=3, max_side=6))))
    sizes, left = [], a.size
    for _ in range(data.draw(st.integers(0, 3))):
        sizes.append(data.draw(st.sampled_from([n for n in range(1, left + 1) if left % n == 0])))
        left //= sizes[-1]
    shape = data.draw(st.permutations([*sizes, -1]))
    x = place(cu)
    expected, actual = a.reshape(shape), x.reshape(shape)
    assert_same(actual, expected)
    expected[...] = actual[...] = 7
    assert_same(x, a)


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int16"])
@settings(max_examples=20, database=None)
@given(data=st.data())
def test_matmul(cu, dtype, data):
    shapes = data.draw(
        hnp.mutually_broadcastable_shapes(
            signature=np.matmul.signature, max_dims=1, min_side=0, max_side=5
        )
    )
    whole = st.integers(-8, 8).map(np.dtype(dtype).type)
    (a, place_a), (b, place_b) = (data.draw(views(dtype, s, whole)) for s in shapes.input_shapes)
    assert_same(place_a(cu) @ place_b(cu), a @ b)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_matmul_of_blocks_and_transposes(cu, dtype):
    a = np.random.default_rng(2).integers(-1, 2, (2, 3, 96, 128))
    x = cu.array(a, dtype)
    for pick in [
        lambda m: m @ m[0, 0].T,
        lambda m: m[0, 0].T @ m[1, 1],
        lambda m: m[0, :, 1:50, 3:67] @ m[1, :, 2:66, 1:],
        lambda m: m[0, 0] @ m[1, 0, 5],
        lambda m: m[0, 0, :, 7] @ m[1],
    ]:
        assert str(pick(x).dtype) == dtype
        assert_array_equal(np.asarray(pick(x)), pick(a))


@few
@given(data=st.data())
def test_dot_along_an_axis(cu, data):
    shape = data.draw(hnp.array_shapes(max_dims=2, min_side=0, max_side=9))
    (a, place_a), (b, place_b) = (data.draw(views("int32", shape)) for _ in "ab")
    axis = data.draw(st.integers(0, a.ndim - 1))
    assert_same(cu.dot(place_a(cu), place_b(cu), axis=axis), np.vecdot(a, b, axis=axis))


@given(st.integers(-50, 50), st.integers(-50, 50), st.sampled_from([1, 3, -2, 0.1, -0.7]))
def test_arange(cu, start, stop, step):
    assert_same(cu.arange(start, stop, step), np.arange(start, stop, step))


def test_functions_that_numpy_has_no_ufunc_for(cu):
    a = np.linspace(-3, 3, 13)
    assert_same(cu.erf(a), np.array([math.erf(x) for x in a]), 4)
    assert_same(cu.clip(a, -1, a[::-1]), np.clip(a, -1, a[::-1]))
