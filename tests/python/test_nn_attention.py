"""nn.scaled_dot_product_attention: its tiles, its edge values and its errors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpy_cases.nn_attention import attend

import polykern as pk

# A 16-bit result has the error of its rounding, and a little more from rounded weights.
TOLERANCES = {"bfloat16": 2**-7, "float16": 2**-10, "float32": 2**-18, "float64": 2**-46}


def normal(cu, dtype, *shapes):
    generator = np.random.default_rng(1)
    return [cu.array(generator.standard_normal(shape)).astype(dtype) for shape in shapes]


def operands(cu, dtype, tokens, keys, heads=(2, 1), sizes=(32, 32), batch=1):
    """Transposed views of [batch, tokens, heads, size], as a model has them."""
    shapes = (tokens, heads[0], sizes[0]), (keys, heads[1], sizes[0]), (keys, heads[1], sizes[1])
    return [x.swapaxes(1, 2) for x in normal(cu, dtype, *((batch, *shape) for shape in shapes))]


def on_host(x):
    if x is None or isinstance(x, np.ndarray):
        return x
    return np.asarray(x if x.dtype == "bool" else x.astype("float64"))


def check(cu, query, key, value, mask=None, **options):
    ours = cu.nn.scaled_dot_product_attention(query, key, value, mask, enable_gqa=True, **options)
    theirs = attend(*map(on_host, (query, key, value, mask)), enable_gqa=True, **options)
    assert (ours.dtype, ours.shape) == (query.dtype, theirs.shape)
    tolerance = TOLERANCES[str(query.dtype)]
    assert_allclose(on_host(ours), theirs, tolerance, tolerance)
    return on_host(ours)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    ("tokens", "keys", "heads", "batch"),
    [
        pytest.param(3, 5, (2, 2), 40, id="tiny heads"),
        pytest.param(1, 3001, (6, 2), 1, id="one token, split"),
        pytest.param(21, 131, (3, 1), 2, id="more keys"),
        pytest.param(131, 70, (2, 2), 1, id="more queries"),
        pytest.param(1030, 1030, (1, 1), 1, id="a prompt, split"),
        pytest.param(67, 67, (4, 2), 33, id="large tiles"),
    ],
)
def test_each_size_of_tile(cu, dtype, is_causal, tokens, keys, heads, batch):
    check(cu, *operands(cu, dtype, tokens, keys, heads, batch=batch), is_causal=is_causal)


@pytest.mark.parametrize(
    ("dtype", "sizes"), [("float16", (72, 41)), ("bfloat16", (256, 272)), ("float64", (3, 20))]
)
def test_head_sizes(cu, dtype, sizes):
    check(cu, *operands(cu, dtype, 5, 140, sizes=sizes))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("dtype", "size"),
    [("bfloat16", size) for size in (8, 64, 80, 128, 256, 576)]
    + [("float16", 64), ("float16", 128), ("float32", 64), ("float32", 256), ("float64", 128)],
)
def test_large_shapes_give_the_same_bits_each_time(ctx, dtype, size):
    for tokens, keys, heads in (400, 400, (48, 16)), (100, 1500, (2, 2)), (1, 9000, (4, 2)):
        arrays = operands(ctx, dtype, tokens, keys, heads, (size, size))
        first = check(ctx, *arrays, is_causal=tokens == keys)
        again = ctx.nn.scaled_dot_product_attention(
            *arrays, None, 0, tokens == keys, enable_gqa=True
        )
        assert_array_equal(first, on_host(again))


@pytest.mark.gpu
@pytest.mark.parametrize(("size", "mask_type"), [(64, "bool"), (64, "float32"), (128, "bfloat16")])
def test_large_masks(ctx, size, mask_type):
    (mask,) = normal(ctx, "float32", (3, 1, 301, 333))
    mask = mask > 0 if mask_type == "bool" else mask.astype(mask_type)
    check(ctx, *operands(ctx, "bfloat16", 301, 333, (20, 4), (size, size), batch=3), mask)


@pytest.mark.gpu
def test_more_than_2_to_the_31_elements(ctx):
    query = ctx.zeros((2**17 + 1, 2, 64, 128), "bfloat16")
    query[-1], key, value = normal(ctx, "bfloat16", (2, 64, 128), (2, 9, 128), (2, 9, 128))
    ours = ctx.nn.scaled_dot_product_attention(query, key, value)[-2:]
    assert_allclose(on_host(ours), attend(*map(on_host, (query[-2:], key, value))), 2**-7, 2**-7)


@pytest.mark.parametrize("shape", [(2, 4, 21, 144), (2, 1, 1, 144), (21, 139), (4, 21, 1), ()])
@pytest.mark.parametrize("is_boolean", [False, True])
def test_masks_broadcast(cu, shape, is_boolean):
    keys = 139 if 139 in shape else 144
    mask = np.random.default_rng(2).standard_normal(shape)
    mask = np.array(mask > -0.5 if is_boolean else np.where(mask > -1, mask, -np.inf), "f4")
    mask = mask.astype(bool) if is_boolean else mask
    check(cu, *operands(cu, "bfloat16", 21, keys, (4, 2), batch=2), mask, is_causal=keys == 139)


@pytest.mark.parametrize("keys", [70, 600])
def test_a_hidden_row_is_zeros_but_the_lowest_bias_hides_nothing(cu, keys):
    mask = np.zeros((20, keys), "f4")
    mask[0], mask[1], mask[2, :-1] = -np.inf, np.finfo("f4").min, -np.inf
    query, key, value = operands(cu, "bfloat16", 20, keys)
    ours = check(cu, query, key, value, mask)
    assert not ours[:, :, 0].any()
    assert_allclose(ours[0, 0, 1], on_host(value)[0, 0].mean(0), 2**-7, 2**-12)
    assert_array_equal(ours[0, 0, 2], on_host(value)[0, 0, -1])


@pytest.mark.parametrize("scale", [0, -0.3, 1e-30])
def test_any_scale(cu, scale):
    check(cu, *operands(cu, "float32", 5, 40), is_causal=True, scale=scale)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("scores", [np.arange(200), -np.arange(200), np.arange(200) % 7 - 3e4])
@pytest.mark.parametrize("scale", [0.03, 1, 1.1e7])
def test_scores_of_any_size(cu, dtype, scores, scale):
    query, key = np.zeros((1, 1, 32)), np.zeros((1, 200, 32))
    query[..., 0], key[..., 0] = 1, scores
    arrays = [cu.array(x).astype(dtype) for x in (query, key)] + normal(cu, dtype, key.shape)
    check(cu, *arrays, scale=scale)


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_nan_and_infinity_reach_only_their_rows_and_columns(cu, dtype):
    query, key, value = operands(cu, dtype, 5, 150, (2, 2))
    query[0, 0, 1, 3], query[0, 0, 2, 0], value[0, 1, 149, 7] = np.nan, np.inf, np.inf
    with np.errstate(invalid="ignore"):
        ours = check(cu, query, key, value)
    assert (np.isnan(ours).sum(), np.isinf(ours).sum()) == (2 * 32, 5)


def test_any_view(cu):
    wide, tall = normal(cu, "float32", (2, 40, 70), (1, 32, 40))
    check(cu, wide[:, :7, 1:33], tall.swapaxes(1, 2), wide[::-1, ::-1, 6::2])
    check(cu, wide[:, :7, :32], cu.broadcast_to(wide[:1, :, :1], (2, 40, 32)), wide[:, ::-1, :32])


def test_the_key_and_the_value_may_have_different_heads(cu):
    check(cu, *normal(cu, "float32", (6, 2, 32), (2, 9, 32), (3, 9, 32)))


def test_leading_dimensions_broadcast(cu):
    arrays = normal(cu, "float32", (2, 1, 2, 1, 3, 32), (3, 1, 1, 4, 32), (2, 1, 1, 5, 4, 32))
    ours = cu.nn.scaled_dot_product_attention(*arrays)
    assert_allclose(on_host(ours), attend(*map(on_host, arrays)), atol=1e-5)


def test_host_sequences_and_heads_of_size_0(cu):
    ours = cu.nn.scaled_dot_product_attention([[]], [[], []], [[1.0, 2.0], [3.0, 6.0]])
    assert ours.tolist() == [[2, 4]]


def test_a_models_call_is_one_launch_with_no_copy(cu):
    query, key, value = operands(cu, "bfloat16", 20, 20, (4, 2), batch=2)
    cu.synchronize()
    before = cu.stats()
    heads = cu.nn.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
    joined = heads.swapaxes(1, 2).reshape(2, 20, 128)
    cu.synchronize()
    after = cu.stats()
    assert after["launches"] - before["launches"] == 1
    assert after["bytes_downloaded"] == before["bytes_downloaded"]
    assert_array_equal(on_host(joined)[1, 3, 32:64], on_host(heads)[1, 1, 3])


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_shared_memory_has_no_race(dtype):
    with pk.Context(backend="cpu", check="race") as context:
        check(context, *operands(context, dtype, 20, 150))


@pytest.mark.parametrize(
    ("shapes", "options", "error", "message"),
    [
        ([(4,), (3, 4), (3, 4)], {}, ValueError, "at least 2 dimensions"),
        ([(2, 4), (3, 5), (3, 4)], {}, ValueError, "differ in head size"),
        ([(2, 4), (3, 4), (2, 4)], {}, ValueError, "differ in tokens"),
        ([(4, 2, 4), (2, 3, 4), (2, 3, 4)], {}, ValueError, "pass enable_gqa"),
        ([(4, 2, 4), (3, 3, 4), (3, 3, 4)], {}, ValueError, "do not broadcast"),
        ([(4, 2, 4), (3, 3, 4), (3, 3, 4)], {"enable_gqa": True}, ValueError, "no multiple"),
        ([(2, 4), (3, 4), (3, 4), (3, 2)], {}, ValueError, "does not broadcast to the scores"),
        ([(2, 4), (3, 4), (3, 4), (5, 2, 3)], {}, ValueError, "does not broadcast to the scores"),
        ([(2, 4)] * 3, {"attn_mask": [[0, 1]]}, TypeError, "booleans or floats"),
        ([(2, 4)] * 2, {"value": np.ones((2, 4))}, TypeError, "float32, float32 and float64"),
        ([(2, 4)] * 3, {"dropout_p": 0.1}, pk.Error, "'dropout_p' must be 0"),
        ([(2, 8192)] * 3, {}, pk.Error, "head size of 8192 needs more shared memory"),
        ([(2, 2**17)] * 3, {}, pk.Error, "at most 65536 elements"),
        ([(2,) * 11, (2, 1) * 4 + (2,) * 3, (2, 2)], {}, pk.Error, "more than 8 leading"),
    ],
)
def test_errors(cu, shapes, options, error, message):
    with pytest.raises(error, match=message):
        cu.nn.scaled_dot_product_attention(*(cu.zeros(s, "float32") for s in shapes), **options)
