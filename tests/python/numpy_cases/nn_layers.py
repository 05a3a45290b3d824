"""nn's activations and norms against their formulas in float64, and its greedy choice."""

import math

import numpy as np
from hypothesis import strategies as st

from . import arrays, axes, call, case, small_shapes


def relu(x):
    return np.maximum(x, 0)


def silu(x):
    return x / (1 + np.exp(-x))


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return x / 2 * np.vectorize(math.erfc, otypes="d")(-x / math.sqrt(2))


def log_softmax(x, dim=-1):
    shifted = x - x.max(dim, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))


def softmax(x, dim=-1):
    return np.exp(log_softmax(x, dim))


def rms_norm(x, shape, weight=None, eps=2.0**-23):
    last = tuple(range(-np.size(shape), 0))
    return x / np.sqrt((x * x).mean(last, keepdims=True) + eps) * (1 if weight is None else weight)


def layer_norm(x, shape, weight=None, bias=0, eps=1e-5):
    last = tuple(range(-np.size(shape), 0))
    return rms_norm(x - x.mean(last, keepdims=True), shape, weight, eps) + bias


def in_float64(name, x, *args, **keywords):
    formula = globals()[name.removeprefix("nn.")]
    return np.asarray(formula(x.astype("float64"), *args, **keywords)).astype(x.dtype)


@case("nn.relu nn.silu", reference=in_float64, tolerance=2)
def activations(draw, name):
    return call(draw(arrays("float32", (2, 3))))


@case("nn.gelu", reference=in_float64, tolerance=2)
def gelus(draw, name):
    return call(draw(arrays("float32", (6,))), approximate=draw(st.sampled_from(["none", "tanh"])))


@case("nn.softmax nn.log_softmax", reference=in_float64, tolerance=4)
def softmaxes(draw, name):
    return call(draw(arrays("float32", (3, draw(st.sampled_from([0, 1, 20]))))), draw(axes(2)))


@case("nn.layer_norm nn.rms_norm", reference=in_float64, tolerance=4)
def norms(draw, name):
    shape = draw(st.sampled_from([(4,), (3, 4)]))
    parameters = [draw(arrays("float32", shape)) for _ in range(1 + (name == "nn.layer_norm"))]
    return call(draw(arrays("float32", (2, 3, 4))), shape, *parameters, eps=0.25)


@case("nn.sample", reference=lambda name, logits, **settings: logits.argmax(-1))
def greedy_choices(draw, name):
    shape = (*draw(small_shapes(max_dims=2)), draw(st.integers(1, 40)))
    settings = draw(st.sampled_from([{"temperature": 0}, {"top_k": 1}, {"top_p": 1e-6}]))
    return call(draw(arrays("float32", shape)), **settings)
