"""embedding, rope and the paged cache. test_nn_decoding.py shares the references."""

import numpy as np
from hypothesis import strategies as st

from . import arrays, call, case, small_shapes


def rope(x, positions, frequencies=None, base=10000, interleaved=False):
    """In float64, but for the angles, which are float32 products unless `x` is float64."""
    real = np.float64 if x.dtype == np.float64 else np.float32
    if frequencies is None:
        exponents = np.arange(0, x.shape[-1], 2).astype(real) / real(x.shape[-1])
        frequencies = 1 / (float(real(base)) ** exponents.astype(np.float64)).astype(real)
    angles = np.asarray(positions).astype(real)[..., None, None] * frequencies.astype(real)
    pairs = len(frequencies)
    first = 2 * np.arange(pairs) if interleaved else np.arange(pairs)
    second = first + (1 if interleaved else pairs)
    result = x.astype(np.float64)
    turned = (result[..., first] + 1j * result[..., second]) * np.exp(1j * angles.astype(float))
    result[..., first], result[..., second] = turned.real, turned.imag
    return result


def cache_write(cache, key, value, slots):
    for token, slot in enumerate(slots):
        if slot != -1:
            block, offset = divmod(int(slot), cache.shape[3])
            cache[block, :, :, offset] = key[token], value[token]
    return cache


def paged_attention(query, cache, table, lengths, scale=None):
    _, _, heads, block_size, size = cache.shape
    result = np.zeros(query.shape)
    for row in np.flatnonzero(lengths):
        blocks, offsets = np.divmod(np.arange(lengths[row]), block_size)
        key, value = cache[table[row, blocks], :, :, offsets].astype(float).transpose(1, 2, 0, 3)
        scores = query[row].astype(float).reshape(heads, -1, size) @ key.swapaxes(1, 2)
        scores *= size**-0.5 if scale is None else scale
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        result[row] = (weights / weights.sum(-1, keepdims=True) @ value).reshape(-1, size)
    return result


def rounded(reference):
    return lambda name, x, *args, **keywords: reference(x, *args, **keywords).astype(x.dtype)


@case("nn.embedding", reference=lambda name, ids, weight: weight[ids])
def embedding(draw, name):
    rows, columns = draw(st.integers(1, 9)), draw(st.sampled_from([0, 1, 5, 600]))
    ids = draw(arrays("int64", low=0, high=rows - 1))
    return call(ids, draw(arrays("float16 float32", (rows, columns))))


@case("nn.rope", reference=rounded(rope), tolerance=4)
def rotation(draw, name):
    rows = draw(small_shapes(min_dims=1, max_side=3))
    heads, size = draw(st.integers(0, 5)), draw(st.sampled_from([2, 6, 64]))
    positions = draw(arrays("int64", rows[draw(st.integers(0, len(rows) - 1)) :], high=200_000))
    keywords = {"interleaved": draw(st.booleans())}
    if draw(st.booleans()):
        keywords["frequencies"] = draw(arrays("float32", (draw(st.integers(0, size // 2)),)))
        size += draw(st.integers(0, 1))
    else:
        keywords["base"] = draw(st.sampled_from([10000, 500000.0]))
    return call(draw(arrays("float32", (*rows, heads, size))), positions, **keywords)


@case("nn.kv_cache", reference=lambda name, n, b, h, s, dtype: np.zeros((n, 2, h, b, s), dtype))
def cache(draw, name):
    sizes = [draw(st.integers(least, 4)) for least in (0, 1, 1, 1)]
    return call(*sizes, draw(st.sampled_from(["float16", "float32"])))


def write_and_give_cache(xp, name, cache, *args):
    assert xp.nn.cache_write(cache, *args) is None
    return cache


@case("nn.cache_write", run=write_and_give_cache, reference=lambda name, *args: cache_write(*args))
def writing(draw, name):
    blocks, heads, block_size, size, tokens = (draw(st.integers(1, 4)) for _ in range(5))
    key, value = (draw(arrays("float32", (tokens - 1, heads, size))) for _ in range(2))
    slots = draw(arrays("int64", (tokens - 1,), -1, blocks * block_size - 1))
    return call(draw(arrays("float32", (blocks, 2, heads, block_size, size))), key, value, slots)


@case("nn.paged_attention", reference=rounded(paged_attention), tolerance=16)
def attention(draw, name):
    rows, width = draw(st.integers(0, 3)), draw(st.integers(0, 9))
    blocks, heads, block_size = (draw(st.integers(1, most)) for most in (4, 2, 9))
    return call(
        draw(arrays("float32", (rows, 3 * heads, 6), -2, 2)),
        draw(arrays("float32", (blocks, 2, heads, block_size, 6), -2, 2)),
        draw(arrays("int32", (rows, width), 0, blocks - 1)),
        draw(arrays("int64", (rows,), 0, width * block_size)),
        scale=draw(st.sampled_from([None, -0.5])),
    )
