"""The activations and norms of nn, against their formulas in float64."""

import math

import numpy as np
from hypothesis import strategies as st

from . import arrays, call, case


def relu(x):
    return np.maximum(x, 0)


def silu(x):
    return x / (1 + np.exp(-x))


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * np.vectorize(math.erfc, otypes="d")(-x / math.sqrt(2))


def in_float64(name, x, *args, **keywords):
    formula = globals()[name.removeprefix("nn.")]
    return np.asarray(formula(x.astype("float64"), *args, **keywords)).astype(x.dtype)


@case("nn.relu nn.silu", reference=in_float64, tolerance=2)
def activations(draw, name):
    return call(draw(arrays("float32", (2, 3))))


@case("nn.gelu", reference=in_float64, tolerance=2)
def gelus(draw, name):
    return call(draw(arrays("float32", (6,))), approximate=draw(st.sampled_from(["none", "tanh"])))
