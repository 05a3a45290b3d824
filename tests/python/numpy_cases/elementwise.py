"""Element-wise functions that are more than a row, their keywords and members, and types."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from . import arrays, axes, call, case, small_shapes

SPECIALS = st.sampled_from([0.0, -1.5, 2.25, 2.2500001, np.inf, -np.inf, np.nan])


def specials(shape=(5,)):
    return hnp.arrays("float64", shape, elements=SPECIALS)


def method(xp, name, x, *args, **keywords):
    member = getattr(x, name)
    return member(*args, **keywords) if callable(member) else member


@case("absolute asinh atan bitwise_invert conjugate degrees fix radians sinc spacing", tolerance=4)
def other_names(draw, name):
    return call(draw(arrays("int32", (6,))))


@case("atan2 bitwise_left_shift divmod ldexp mod pow true_divide", tolerance=4)
def other_names_with_two_operands(draw, name):
    return call(draw(arrays("int32", (6,))), draw(st.integers(1, 4)))


@case("complex", reference=lambda name, a, b: a + b * np.complex64(1j))
def from_parts(draw, name):
    return call(draw(arrays("float32", (3,))), draw(arrays("int8 float64", (3,))))


@case("real imag iscomplexobj isrealobj")
def parts(draw, name):
    return call(draw(arrays("complex64 int32")))


@case("real imag conj round", run=method)
def members(draw, name):
    return call(draw(arrays("complex128", (2, 3))))


@case("angle", tolerance=4)
def angles(draw, name):
    return call(draw(arrays("complex128", (4,))), deg=draw(st.booleans()))


@case("round around")
def rounding(draw, name):
    return call(draw(arrays("float64 int32", (5,), -200, 200)), draw(st.integers(-2, 2)))


@case("clip")
def bounds(draw, name):
    x, bound = draw(arrays("int8", (5,))), st.none() | st.integers(-5, 5)
    low, high = draw(bound | st.just(-300)), draw(bound | st.just(2**63))
    names = draw(st.sampled_from([("min", "max"), ("a_min", "a_max")]))
    return call(x, **dict(zip(names, (low, high), strict=True)))


@case("modf frexp")
def fractions(draw, name):
    return call(draw(specials()))


@case("nan_to_num")
def replacing(draw, name):
    x = draw(specials() | specials((2, 2)).map(lambda a: a.astype("f4").view("c8")))
    return call(x, **draw(st.sampled_from([{}, {"nan": 1, "posinf": 9.5}, {"neginf": -3.0}])))


@case("isclose allclose array_equal")
def comparing(draw, name):
    a = draw(specials())
    b = draw(st.just(a) | specials() | st.just(a[:1]) | st.integers(0, 1))
    return call(a, b, equal_nan=draw(st.booleans()))


@case("add less abs")
def keyword_dtype(draw, name):
    operands = [draw(arrays("int8", (4,), -128, 127)) for _ in range(getattr(np, name).nin)]
    return call(*operands, dtype="bool" if name == "less" else "int32")


@case("divide")
def keywords_where_and_casting(draw, name):
    a, b, out = draw(arrays(shape=(3,))), draw(arrays(shape=(3,))), draw(arrays("int32", (2, 3)))
    return call(a, b, out=out, where=b != 0, casting="unsafe")


@case("subtract.outer")
def outer(draw, name):
    return call(*(draw(arrays("int32", small_shapes(max_dims=2))) for _ in "ab"))


@case("add.reduce maximum.reduce logical_or.reduce bitwise_xor.reduce logical_xor.reduce")
def reduce(draw, name):
    x = draw(arrays("int32", small_shapes(1, 2, 1, 7)))
    return call(x, axis=draw(st.none() | axes(x.ndim)), keepdims=draw(st.booleans()))


@case("add.reduceat maximum.reduceat subtract.reduceat logical_or.reduceat")
def reduce_runs(draw, name):
    x = draw(arrays("int32", small_shapes(1, 2, 1, 7)))
    axis = draw(axes(x.ndim))
    indices = draw(st.lists(st.integers(0, x.shape[axis] - 1), max_size=4))
    return call(x, indices, axis)


@case("packbits unpackbits")
def bits(draw, name):
    x = draw(arrays("uint8", small_shapes(0, 2, 1, 10), 0, 2 if name == "packbits" else 255))
    count = {} if name == "packbits" else {"count": draw(st.none() | st.integers(-8, 20))}
    axis, order = draw(st.none() | axes(x.ndim)), draw(st.sampled_from(["big", "little"]))
    return call(x, axis, bitorder=order, **count)


@case("view", run=method)
def reinterpreting(draw, name):
    x = draw(arrays("int32 float32", (2, 4))).copy()
    return call(x, draw(st.sampled_from(["uint8", "uint32", "complex64", "complex128"])))


@case("astype", run=method)
def converting(draw, name):
    x, dtype = draw(arrays("float32", (4,))), draw(st.sampled_from(["f4", "<i8", "?", "c16"]))
    return call(x, dtype, copy=draw(st.booleans()))
