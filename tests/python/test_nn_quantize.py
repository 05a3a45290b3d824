"""nn.quantize and nn.dequantize: their error, their edge cases and their refusals."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from numpy_cases.quantization import dequantize, quantize

import polykern as pk

TYPES = ["float16", "bfloat16", "float32", "float64"]
EACH_SCHEME = pytest.mark.parametrize("bits", [8, 4])


def exact(x):
    return np.asarray(x, np.float64)


def restored(pair):
    return dequantize(np.asarray(pair[0]), exact(pair[1]))


def steps(pair):
    """The size of each weight's scale."""
    ones = np.full(pair[0].shape, 1 if pair[0].dtype == np.int8 else 0x99, pair[0].dtype)
    return np.abs(dequantize(ones, exact(pair[1])))


def rounded(cu, values, dtype):
    return cu.array(values).astype(dtype)


@EACH_SCHEME
@pytest.mark.parametrize("dtype", TYPES)
def test_every_weight_is_within_half_a_step(cu, bits, dtype):
    """The rows' sizes run through the whole range of the type, subnormal numbers included."""
    about = cu.finfo(dtype)
    smallest = np.log2(float(about.smallest_normal)) + np.log2(float(about.eps))
    sizes = 2.0 ** np.linspace(smallest, np.log2(float(about.max)) - 4, 301)
    weight = rounded(cu, np.random.default_rng(0).normal(size=(301, 96)) * sizes[:, None], dtype)
    pair = values, scales = cu.nn.quantize(weight, bits)
    assert (values.shape, scales.shape) == (
        ((301, 96), (301,)) if bits == 8 else ((301, 48), (301, 3))
    )
    assert (values.dtype, scales.dtype) == ("int8" if bits == 8 else "uint8", weight.dtype)
    assert (np.abs(restored(pair) - exact(weight)) <= steps(pair) * 0.50001).all()
    result = cu.nn.dequantize(pair)
    assert result.dtype == weight.dtype
    assert_array_equal(exact(result), exact(rounded(cu, restored(pair), dtype)))


@pytest.mark.parametrize(("bits", "group_size"), [(8, None), (4, 2), (4, 70), (4, 700)])
def test_views_and_odd_sizes(cu, bits, group_size):
    whole = np.random.default_rng(1).normal(size=(1401, 45)).astype("f4")
    pair = cu.nn.quantize(cu.array(whole)[:0:-2].T, bits, group_size)
    for ours, theirs in zip(pair, quantize(whole[:0:-2].T, bits, group_size), strict=True):
        assert_array_equal(np.asarray(ours), theirs, strict=True)
    expected = restored(pair).astype("f4")
    assert_array_equal(cu.nn.dequantize([part[1::3] for part in pair]), expected[1::3])
    shifted = cu.zeros(pair.values.size + 1, pair.values.dtype)[1:].reshape(pair.values.shape)
    shifted[...] = pair.values
    assert_array_equal(cu.nn.dequantize((shifted, pair.scales)), expected)
    assert_array_equal(cu.nn.dequantize([np.asarray(part) for part in pair]), expected)


def test_four_bits_use_all_sixteen_integers(cu):
    weight = np.arange(-8, 8, dtype="f4") * np.array([[0.5], [-3]], "f4")
    values, scales = cu.nn.quantize(weight, 4, 16)
    assert values.tolist() == [[0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE]] * 2
    assert scales.tolist() == [[0.5], [-3]]


@EACH_SCHEME
@pytest.mark.parametrize("dtype", TYPES[:3])
def test_zeros_extremes_and_weights_that_are_not_finite(cu, bits, dtype):
    largest = float(cu.finfo(dtype).max)
    weight = np.ones((6, 96))
    weight[0] = 0
    weight[1, :2] = weight[2, 0] = largest
    weight[1, 1] *= -1
    weight[3:, 40] = np.nan, np.inf, -np.inf
    result = exact(cu.nn.dequantize(cu.nn.quantize(rounded(cu, weight, dtype), bits)))
    spoiled = np.zeros(weight.shape, bool)
    spoiled[3:, slice(None) if bits == 8 else slice(32, 64)] = True
    assert_array_equal(~np.isfinite(result), spoiled)
    assert np.isnan(result[spoiled]).all()
    assert not result[0].any()
    assert (np.abs(result[1:3] - weight[1:3]) <= largest / (100 if bits == 8 else 7)).all()


@pytest.mark.parametrize(
    ("size", "given", "wanted"),
    [(1, "float32", "float16"), (2.0**118, "bfloat16", "float64"), (1, "bfloat16", "float32")],
)
def test_another_type_is_rounded_once(cu, size, given, wanted):
    """Seven times each scale is next to a tie of float16."""
    values = np.arange(-128, 128, dtype="i1")[None].repeat(500, 0)
    scales = rounded(cu, np.arange(2049, 3049, 2) / 7 * size, given)
    result = cu.nn.dequantize((values, scales), wanted)
    assert_array_equal(np.asarray(result), restored((values, scales)).astype(wanted), strict=True)


@EACH_SCHEME
def test_each_is_one_launch_and_downloads_nothing(backend, bits):
    with pk.Context(backend=backend) as cu:
        weight = cu.array(np.ones((128, 64), "f4")).T
        cu.nn.dequantize(cu.nn.quantize(weight, bits))
        cu.synchronize()
        assert (cu.stats()["launches"], cu.stats()["bytes_downloaded"]) == (2, 0)


@pytest.mark.gpu
@EACH_SCHEME
def test_more_than_2_to_the_32_weights(ctx, bits):
    row = ctx.array(np.resize(np.arange(-8, 8, dtype="f2"), 1 << 16))
    row[::16] = -127 if bits == 8 else -8
    pair = ctx.nn.quantize(ctx.broadcast_to(row, (2**16 + 1, 2**16)), bits)
    assert (ctx.nn.dequantize(pair) == row).all()


WEIGHT, BYTES = np.ones((2, 48), "f4"), np.ones((2, 6), "i1")


@pytest.mark.parametrize(
    ("name", "arguments", "kind", "message"),
    [
        (
            "quantize",
            (WEIGHT, 4),
            ValueError,
            "row of 48 weights does not divide into groups of 32",
        ),
        ("quantize", (WEIGHT, 4, 3), ValueError, "must be even"),
        ("quantize", (WEIGHT, 4, 0), ValueError, "group_size"),
        ("quantize", (WEIGHT, 8, 16), ValueError, "one scale for each row"),
        ("quantize", (WEIGHT, 2), ValueError, "must be 8 or 4"),
        ("quantize", (WEIGHT[0],), ValueError, "2 dimensions"),
        ("quantize", (BYTES,), TypeError, "weight must be float16, .*got int8"),
        ("dequantize", (WEIGHT,), TypeError, r"pair \(values, scales\)"),
        ("dequantize", (WEIGHT.tolist(),), TypeError, r"pair \(values, scales\)"),
        ("dequantize", ((WEIGHT, WEIGHT),), TypeError, "values must be int8"),
        ("dequantize", ((BYTES, [1, 2]),), TypeError, "scales must be float16"),
        ("dequantize", ((BYTES, [1.0]),), ValueError, "a scale for each row"),
        ("dequantize", ((BYTES.view("u1"), [1.0, 2.0]),), ValueError, "a row of scales"),
        ("dequantize", ((BYTES.view("u1"), WEIGHT[:, :4]),), ValueError, "equal group"),
        ("dequantize", ((BYTES.view("u1"), WEIGHT[:, :0]),), ValueError, "equal group"),
        ("dequantize", ((BYTES, [1.0, 2.0]), "int8"), TypeError, "'dtype' must be"),
    ],
)
def test_a_refusal_names_the_cause(cu, name, arguments, kind, message):
    with pytest.raises(kind, match=f"{name}: .*{message}"):
        getattr(cu.nn, name)(*arguments)
