"""The functions on element types, the 8-bit floats, and the keywords of element-wise functions."""

import itertools
import pickle

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import polykern as pk

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TYPES = [np.dtype(code) for code in "?bBhHiIlLefdFD"]
FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]


# ---- Questions about types ----


def test_promotion_and_casting_are_numpys(cu):
    for a, b in itertools.product(TYPES, TYPES):
        assert cu.promote_types(a, b) == np.promote_types(a, b)
        assert cu.can_cast(a, b) == np.can_cast(a, b)
        for rule in "no", "same_kind", "unsafe":
            assert cu.can_cast(a, b, casting=rule) == np.can_cast(a, b, rule)
    numbers = [True, 1, 1.0, 1j, np.float32(1), np.ones(2, "int8")]
    for items in itertools.product(TYPES, [*TYPES, *numbers], [*TYPES, *numbers]):
        assert cu.result_type(*items) == np.result_type(*items), items
    assert cu.result_type(cu.array([1], "uint8"), [1.5], 1j) == "complex128"


def test_numpys_codes_name_types(cu):
    for dtype in TYPES:
        assert cu.DeviceArray(dtype.str, 1).dtype == cu.result_type(dtype.str[1:]) == dtype
        assert cu.result_type(dtype.char) == dtype
    assert cu.result_type("complex") == "complex128"
    with pytest.raises(ValueError, match="no element type"):
        cu.DeviceArray(">f4", 1)
    with pytest.raises(pk.Error, match="no variable is named 'f4'"):
        cu.eval("f4[2]")


def test_kinds(cu):
    kinds = ["bool", "signed integer", "unsigned integer", "integral", "real floating"]
    kinds += ["complex floating", "numeric", np.float32, ("bool", np.int8, "complex floating")]
    for dtype, kind in itertools.product(TYPES, kinds):
        assert cu.isdtype(dtype, kind) == np.isdtype(dtype, kind)


def test_limits(cu):
    for dtype in TYPES[1:9]:
        for name in "bits", "min", "max", "dtype":
            assert getattr(cu.iinfo(dtype), name) == getattr(np.iinfo(dtype), name)
    names = ["bits", "eps", "min", "max", "tiny", "smallest_normal", "smallest_subnormal", "nmant"]
    for dtype in [*map(str, TYPES[9:]), "bfloat16", *FLOAT8]:
        ours, theirs = cu.finfo(cu.DeviceArray(dtype, 1)), ml_dtypes.finfo(dtype)
        assert [getattr(ours, n) for n in names] == [float(getattr(theirs, n)) for n in names]
        assert str(ours.dtype) == str(theirs.dtype)


# ---- The 8-bit floats ----


@pytest.mark.parametrize("name", FLOAT8)
def test_float8_rounds_as_ml_dtypes_does(cu, name):
    dtype = getattr(ml_dtypes, name)
    halves = np.arange(1 << 16, dtype="uint16").view("float16").astype("float32")
    x = np.concatenate([halves, np.nextafter(halves, np.inf), [3e38, -1e-40]], dtype="float32")
    expected = x.astype(dtype).view("uint8")[~np.isnan(x)]
    for made in cu.array(x, name), cu.array(x).astype(name), cu.array(x, "float64").astype(name):
        assert_array_equal(np.asarray(made.view("uint8"))[~np.isnan(x)], expected)
        assert np.isnan(np.asarray(made)[np.isnan(x)]).all()
    codes = np.arange(256, dtype="uint8")
    every = cu.array(codes).view(name)
    for read in every, every.astype("float32"), pickle.loads(pickle.dumps(every)):
        assert_array_equal(np.asarray(read), codes.view(dtype).astype("float32"), strict=True)


def test_float8_is_computed_as_float(cu):
    x = cu.array([[1, 2], [3, 5]], "float8_e4m3fn")
    assert ((x * 5).dtype, (x * 5).tolist()) == ("float8_e4m3fn", [[5, 10], [15, 24]])
    assert (x @ x).tolist() == [[7, 12], [18, 32]]
    assert cu.from_dlpack(x).dtype == "float8_e4m3fn"
    assert cu.result_type(x, "float8_e5m2") == cu.result_type(x, "int8") == "float16"


# ---- Keywords, views and refusals ----


def test_where_keeps_the_other_elements_of_any_out(cu):
    x, out = cu.array([1.0, -1.0, 4.0]), np.full(3, 7.0)
    assert cu.sqrt(x, out=out, where=x > 0) is out
    assert out.tolist() == [1, 7, 2]
    assert cu.sqrt(x, where=x > 0).tolist() == [1, 0, 2]


def test_copy_false_gives_the_same_memory(cu):
    x = cu.array([np.nan, 1.0])
    cu.nan_to_num(x.astype("float64", copy=False).view(), copy=False)
    assert x.tolist() == [0, 1]


def test_nothing_is_downloaded(cu):
    x = cu.arange(6.0)
    before = cu.stats()["bytes_downloaded"]
    results = [cu.allclose(x, x), cu.array_equal(x, x), cu.fmax.reduce(x), x.round(1), x.imag]
    cu.synchronize()
    assert cu.stats()["bytes_downloaded"] == before
    assert [result.tolist() for result in results[:3]] == [True, True, 5]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("cu.add(x, 1, dtype='int32')", TypeError, "float64"),
        ("cu.add(x, 1, out=cu.arange(4), where=True)", TypeError, "float64"),
        ("cu.add(x, 1, casting='maybe')", ValueError, "same_kind"),
        ("cu.ldexp(x, x)", TypeError, "must be an integer"),
        ("cu.gcd(x, 2)", TypeError, "must be integers"),
        ("cu.where(x, x)", TypeError, "both"),
        ("cu.sqrt.outer(x, x)", ValueError, "two operands"),
        ("cu.subtract.reduce(x)", pk.Error, "order"),
        ("cu.gcd.reduce(cu.arange(0))", ValueError, "no elements"),
        ("x.astype('int32', casting='safe')", TypeError, "does not allow"),
        ("x[::2].view('float32')", ValueError, "contiguous"),
        ("x[:3].view('complex128')", ValueError, "whole number"),
        ("x[1:3].view('complex128')", ValueError, "aligned"),
        ("cu.result_type()", ValueError, "at least one"),
        ("cu.finfo('int8')", ValueError, "not a floating type"),
        ("cu.iinfo(x)", ValueError, "not an integer type"),
        ("cu.isdtype('int8', 'whole')", ValueError, "whole"),
    ],
)
def test_refusals(cu, source, error, message):
    with pytest.raises(error, match=message):
        eval(source, {"cu": cu, "x": cu.arange(4.0)})


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_frexp_is_exact_beside_powers_of_two(cu, dtype):
    limits = np.finfo(dtype)
    powers = np.ldexp(np.ones(1, dtype), np.arange(limits.minexp - limits.nmant, limits.maxexp))
    x = np.concatenate([powers, -np.nextafter(powers, 0), np.nextafter(powers, np.inf)])
    for ours, theirs in zip(cu.frexp(cu.array(x)), np.frexp(x), strict=True):
        np.testing.assert_array_equal(np.asarray(ours), theirs, strict=True)
