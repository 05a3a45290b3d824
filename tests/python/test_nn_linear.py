"""nn.linear against float64 NumPy, and the kernels that it shares with its neighbours."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_fusion import assert_kernels

import polykern as pk

EPSILON = {"float32": 2**-20, "float16": 2**-10, "bfloat16": 2**-7}


@pytest.fixture(scope="module")
def cu(backend):
    with pk.Context(backend=backend, fusion="eager", matmul="kernel") as context:
        yield context


@pytest.fixture(scope="module")
def unfused(backend):
    with pk.Context(backend=backend, fusion="off", matmul="kernel") as context:
        yield context


def normal(cu, dtype, *shape, seed=0):
    values = np.random.default_rng([seed, *shape]).standard_normal(shape, "float32")
    return cu.array(values).astype(dtype)


def exact(x):
    return np.asarray(x.astype("float64"))


def assert_product(cu, dtype, bits, shape, rows, **keywords):
    x, w = normal(cu, dtype, *shape), normal(cu, dtype, rows, shape[-1], seed=1)
    weight = cu.nn.quantize(w, bits, **keywords) if bits else w
    w = cu.nn.dequantize(weight, "float64") if bits else w
    ours, theirs = cu.nn.linear(x, weight), exact(x) @ exact(w).T
    assert ours.shape == theirs.shape
    assert ours.dtype == x.dtype
    error = np.abs(exact(ours) - theirs).max(initial=0)
    # The second term is for a library that adds in order: each addition rounds a growing sum.
    assert error <= EPSILON[dtype] * 4 * shape[-1] ** 0.5 + shape[-1] * 2**-22, (shape, rows)


@pytest.mark.parametrize("bits", [0, 8, 4])
@pytest.mark.parametrize("dtype", EPSILON)
def test_few_tokens(cu, dtype, bits):
    for rows, terms in [(1, 32), (16, 64), (37, 608), (20, 8288)]:
        assert_product(cu, dtype, bits, (3, terms), rows)


@pytest.mark.parametrize(
    ("dtype", "bits", "tokens"),
    [("bfloat16", 0, 13), ("bfloat16", 8, 70), ("float32", 8, 19), ("bfloat16", 4, 130)],
)
def test_more_tokens(cu, dtype, bits, tokens):
    assert_product(cu, dtype, bits, (tokens, 96), 21)


@pytest.mark.parametrize(("dtype", "bits"), [("bfloat16", 8), ("float16", 4)])
def test_16_bits_without_tensor_cores(dtype, bits):
    with pk.Context(backend="cpu") as cu:
        assert_product(cu, dtype, bits, (3, 608), 37)


@pytest.mark.parametrize("shape", [(32,), (2, 1, 3, 32), (0, 32), (2, 0), (3, 7), (5, 20, 32)])
def test_shapes(cu, shape):
    assert_product(cu, "bfloat16", 0, shape, 5)


def test_a_block_takes_many_tiles(cu):
    assert_product(cu, "bfloat16", 0, (2, 32), 9001)


@pytest.mark.parametrize("group_size", [16, 96, 64])
def test_group_sizes(cu, group_size):
    assert_product(cu, "bfloat16", 4, (2, 192), 18, group_size=group_size)


@pytest.mark.gpu
@pytest.mark.parametrize("bits", [0, 8, 4])
@pytest.mark.parametrize("dtype", EPSILON)
def test_sizes_of_models(dtype, bits):
    with pk.Context() as cu:
        sizes = [(3072, 2048), (2048, 8192), (50257, 768), (100, 32768)]
        for tokens, (rows, terms) in itertools.product([1, 32, 300], sizes):
            if tokens * rows < 10**6:
                assert_product(cu, dtype, bits, (tokens, terms), rows)


@pytest.mark.parametrize("dtype", EPSILON)
def test_every_integer_is_decoded_exactly(cu, dtype):
    one_hot = cu.eye(32, dtype=dtype)[[0, 13, 30]]
    values = (np.arange(256)[:, None] + 7 * np.arange(32)).astype("uint8")
    for weight in [
        (cu.array(values.view("int8")), cu.ones(256, dtype)),
        (cu.array(values[:, :16].copy()), cu.ones((256, 1), dtype)),
    ]:
        expected = exact(cu.nn.dequantize(weight)).T[[0, 13, 30]]
        assert_array_equal(exact(cu.nn.linear(one_hot, weight)), expected)


def test_views(cu):
    x, w = normal(cu, "bfloat16", 3, 70), normal(cu, "bfloat16", 64, 64)
    for tokens, weight in [
        (x[:, 1:65], w[8:24]),
        (x[1, :64], w.T),
        (x[::-2, 6:], w[::2]),
        (x[0, :32], w.reshape(-1)[1:321].reshape(10, 32)),
    ]:
        error = exact(cu.nn.linear(tokens, weight)) - exact(tokens) @ exact(weight).T
        assert np.abs(error).max() < 0.25


def test_a_nan_stays_in_its_own_token_and_row(cu):
    x, w = normal(cu, "bfloat16", 3, 40), normal(cu, "bfloat16", 17, 40)
    x[2, 39], w[16, 0] = np.nan, np.nan
    expected = np.zeros((3, 17), bool)
    expected[2], expected[:, 16] = True, True
    assert_array_equal(np.isnan(exact(cu.nn.linear(x, w))), expected)


def test_a_token_has_the_same_bits_in_any_small_batch(cu):
    x, w = normal(cu, "bfloat16", 13, 1088), normal(cu, "bfloat16", 24, 1088)
    assert_array_equal(exact(cu.nn.linear(x[5], w)), exact(cu.nn.linear(x, w)[5]))


# ---- Fusion ----


def dense(nn, h, w, u, b):
    return h + nn.relu(nn.linear(h, w, b))


def gated(nn, h, w, u, b):
    x = nn.rms_norm(h, 48, b)
    return h + nn.linear(nn.silu(nn.linear(x, w)) * nn.linear(x, u), u)


def norm_is_kept(nn, h, w, u, b):
    x = nn.rms_norm(h, 48)
    return x, nn.linear(x, w), nn.linear(x, u[:16])


def norm_is_repeated(nn, h, w, u, b):
    x = nn.rms_norm(h, 48, b)
    return nn.linear(x, w), nn.linear(x, u[:16])


def in_place(nn, h, w, u, b):
    h += nn.linear(b, w)
    h += nn.linear(h, w)
    return h


def two_inputs(nn, h, w, u, b):
    return nn.linear(h, w) + nn.linear(-h, w)


def weights_change(nn, h, w, u, b):
    y = nn.linear(h, w)
    w *= 2
    return y + 1


def transposed(nn, h, w, u, b):
    return nn.linear(h, w).T.copy()


def reduced(nn, h, w, u, b):
    return nn.linear(h, w, b).max(axis=1, keepdims=True)


def after_norm(nn, h, w, u, b):
    x = nn.rms_norm(h, 48)
    return x + nn.linear(x, w)


@pytest.mark.parametrize(
    ("work", "expected"),
    [
        (dense, ["linear_add_relu_add"]),
        (gated, ["rms_norm_linear_silu_linear_multiply", "linear_add"]),
        (norm_is_kept, ["rms_norm_linear", "linear"]),
        (norm_is_repeated, ["rms_norm_linear"] * 2),
        (in_place, None),
        (two_inputs, None),
        (weights_change, None),
        (transposed, None),
        (reduced, ["linear_add", "max"]),
        (after_norm, None),
    ],
)
def test_fusion_changes_no_bit(cu, unfused, work, expected):
    def operands(context):
        shapes = [(3, 48), (48, 48), (48, 48), (48,)]
        made = [normal(context, "bfloat16", *shape, seed=i) for i, shape in enumerate(shapes)]
        context.synchronize()
        return context.nn, *made

    given = operands(cu)
    ours = assert_kernels(cu, lambda: work(*given), expected) if expected else work(*given)
    theirs = work(*operands(unfused))
    for mine, other in zip(ours, theirs, strict=True):
        assert_array_equal(exact(mine), exact(other))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 8), (3, 9)], r"\[2\]\[8\].*\[3\]\[9\].*last sizes"),
        ([(), (3, 1)], "last sizes"),
        ([(8,), (8,)], "'weight' must have 2 dimensions"),
        ([(2, 8), (3, 8), (8,)], r"'bias' has shape \[8\], but must have \[3\]"),
    ],
)
def test_wrong_shapes(cu, shapes, message):
    with pytest.raises(ValueError, match=message):
        cu.nn.linear(*(cu.ones(shape, "float32") for shape in shapes))


def test_wrong_types(cu):
    with pytest.raises(TypeError, match="'input' is float32, but 'weight' is bfloat16"):
        cu.nn.linear(cu.ones(8, "float32"), cu.ones((2, 8), "bfloat16"))
    with pytest.raises(TypeError, match="floating type"):
        cu.nn.linear(cu.ones(8, "int32"), cu.ones((2, 8), "int32"))
