"""Quantised weights."""

import numpy as np
from hypothesis import strategies as st

from . import arrays, call, case


def quantize(weight, bits=8, group_size=32):
    """The scheme as the manual states it, for weights of ordinary size."""
    rows, columns = weight.shape
    size = columns if bits == 8 else group_size
    groups = weight.astype(np.float64).reshape(rows, 1 if bits == 8 else columns // size, size)
    below, above = -groups.min(2, initial=0), groups.max(2, initial=0)
    far, near = np.maximum(below, above), np.minimum(below, above)
    if bits == 8:
        scales = (far / 127).astype(weight.dtype)
    else:
        scales = np.maximum(far / 8, near / 7.5).astype(weight.dtype)
        real = np.promote_types(weight.dtype, np.float32)
        scales = np.where(near.astype(real) / scales > 7.5, np.nextafter(scales, np.inf), scales)
        scales = np.where(above > below, -scales, scales)
    real = np.promote_types(weight.dtype, np.float32)
    integers = np.rint(np.nan_to_num(groups.astype(real) / scales[..., None])).reshape(weight.shape)
    if bits == 8:
        return integers.astype(np.int8), scales[:, 0]
    nibbles = (integers.clip(-8, 7) + 8).astype(np.uint8)
    return nibbles[:, ::2] | nibbles[:, 1::2] << 4, scales


def dequantize(values, scales):
    """The exact weights, as float64."""
    scales = scales.astype(np.float64)
    if values.dtype == np.int8:
        return values * scales[:, None]
    nibbles = np.stack([values & 15, values >> 4], 2).reshape(len(values), 2 * values.shape[1])
    return (nibbles - 8.0) * scales.repeat(nibbles.shape[1] // max(scales.shape[1], 1), 1)


@case("nn.quantize", reference=lambda name, *args, **keywords: quantize(*args, **keywords))
def weights(draw, name):
    rows = draw(st.integers(0, 5))
    if draw(st.booleans()):
        return call(draw(arrays("float32", (rows, draw(st.integers(0, 40))))))
    size = draw(st.sampled_from([2, 6, 32]))
    weight = draw(arrays("float16", (rows, size * draw(st.integers(0, 3)))))
    return call(weight, 4, group_size=size)


@case("nn.dequantize", reference=lambda name, pair: dequantize(*pair).astype(pair[1].dtype))
def pairs(draw, name):
    rows, groups, size = (draw(st.integers(low, 4)) for low in (0, 0, 1))
    if draw(st.booleans()):
        values = draw(arrays("int8", (rows, groups * size), -128, 127))
        return call((values, draw(arrays("float32", (rows,)))))
    values = draw(arrays("uint8", (rows, groups * size), 0, 255))
    return call([values, draw(arrays("float16", (rows, groups)))])
