"""Attention, against its definition in float64."""

import numpy as np
from hypothesis import strategies as st

from . import arrays, call, case


def attend(query, key, value, attn_mask=None, is_causal=False, scale=None, enable_gqa=False):
    query, key, value = (np.asarray(x, np.float64) for x in (query, key, value))
    if enable_gqa:
        key, value = (x.repeat(query.shape[-3] // x.shape[-3], -3) for x in (key, value))
    scale = max(query.shape[-1], 1) ** -0.5 if scale is None else scale
    scores = query @ key.swapaxes(-1, -2) * scale
    if attn_mask is not None:
        mask = np.asarray(attn_mask)
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=np.finfo(float).min))
    totals = weights.sum(-1, keepdims=True)
    return weights / np.where(totals == 0, 1, totals) @ value


@case(
    "nn.scaled_dot_product_attention",
    reference=lambda name, *args, **keywords: attend(*args, **keywords).astype(args[0].dtype),
    tolerance=32,
)
def attention(draw, name):
    def some_of(*shape):
        return tuple(draw(st.sampled_from([size, 1])) for size in shape)

    batch = draw(st.sampled_from([(), (2,), (3, 2), (0,)]))
    heads, group = draw(st.integers(1, 2)), draw(st.integers(1, 2))
    tokens, keys = draw(st.integers(0, 4)), draw(st.sampled_from([5, 1, 0, 32, 150]))
    query = draw(arrays("float32", (*batch, heads * group, tokens, 6), -2, 2))
    key = draw(arrays("float32", (*some_of(*batch, heads), keys, 6), -2, 2))
    value = draw(arrays("float32", (*some_of(*batch, heads), keys, 3), -2, 2))
    mask_shape = some_of(*query.shape[:-1], keys)[draw(st.integers(0, 3)) :]
    return call(
        query,
        key,
        value,
        draw(st.none() | arrays("bool float32", mask_shape)),
        is_causal=draw(st.booleans()),
        scale=draw(st.sampled_from([None, 0.75])),
        enable_gqa=group > 1,
    )
