import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .runner import BFLOAT16, HALF, SINGLE, floats


def _softmax(x):
    powers = np.exp(x.astype(float))
    return powers / powers.sum(-1, keepdims=True)


def _from_bfloat16(bits):
    return (bits.astype(np.uint32) << 16).view(np.float32)


def softmax(t):
    x = t.normal((5, 333)) + 100  # which overflows unless the largest is taken off
    t.expect(t.launch("softmax", (5, 96), x, 333), _softmax(x), SINGLE)


def cross_entropy(t):
    logits, labels = 3 * t.normal((12, 101)), t.integers(0, 101, 12, np.int64)
    losses = t.launch("cross_entropy", (3, (32, 4)), logits, labels, floats(12), 101)
    t.expect(losses, -np.log(_softmax(logits)[range(12), labels]), SINGLE)


def layer_norm(t):
    x, (gain, bias) = t.normal((6, 300)) + 2, t.normal((2, 300))
    centred = x - x.mean(1, float, keepdims=True)
    expected = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * gain + bias
    t.expect(t.launch("layer_norm", (6, 128), x, gain, bias, 300), expected, SINGLE)


def rms_norm_half2(t):
    x, gain = t.normal((4, 128), np.float16), t.normal(128, np.float16)
    expected = x / np.sqrt((x.astype(float) ** 2).mean(1, keepdims=True)) * gain
    t.expect(t.launch("rms_norm_half2", (4, 64), x, gain), expected, HALF)


def gelu_bfloat16(t):
    bits = (t.normal(512).view(np.uint32) >> 16).astype(np.uint16)
    x = _from_bfloat16(bits).astype(float)
    expected = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
    t.expect(_from_bfloat16(t.launch("gelu_bfloat16", (1, 64), bits)), expected, BFLOAT16)


def attention(t):
    q, k, v = t.normal((3, 2, 64, 8))
    scores = np.where(np.tri(64), q.astype(float) @ k.transpose(0, 2, 1) / np.sqrt(8), -np.inf)
    out = t.launch("attention<8>", ((2, 2), 32), q, k, v, floats(2, 64, 8), 64)
    t.expect(out, _softmax(scores) @ v, SINGLE)


def rotary_embedding(t):
    x = t.normal((10, 48))
    turns = np.exp(1j * np.outer(range(10), 10000 ** -(np.arange(24) / 24)))
    out = t.launch("rotary_embedding", (10, 24), x)
    t.expect(out.view(np.complex64), x.view(np.complex64) * turns, SINGLE)


def convolve_relu(t):
    x, weights = t.normal((3, 12, 12)), t.normal((4, 3, 3, 3))
    patches = sliding_window_view(x.astype(float), (3, 3), (1, 2))
    out = t.launch("convolve_relu", (2, 64), x, weights, floats(4, 10, 10), 4, 3, 12)
    t.expect(out, np.einsum("cyxij,fcij->fyx", patches, weights).clip(0), SINGLE)


def adam(t):
    weights, g, m, v = abs(t.normal((4, 300)))
    results = t.launch("adam", (2, 64), weights, g, m, v, 300, 30)
    m, v = 0.9 * m + 0.1 * g.astype(float), 0.99 * v + 0.01 * g.astype(float) ** 2
    weights = weights - 0.1 * m / (1 - 0.9**30) / (np.sqrt(v / (1 - 0.99**30)) + 1e-8)
    t.expect(np.stack(results), [weights, m, v], SINGLE)


def embedding_gradient(t):
    tokens, gradients = t.integers(0, 6, 40), t.integers(-9, 9, (40, 33)).astype(np.float16)
    table = t.launch(
        "embedding_gradient", (40, 33), tokens, gradients, np.zeros((6, 33), np.float16)
    )
    t.expect(table, np.eye(6)[tokens].T @ gradients)


def quantize_rows(t):
    x = t.normal((5, 96))
    out, scales = t.launch("quantize_rows", (5, 96), x, np.zeros((5, 96), np.int8), floats(5))
    t.expect(scales, abs(x).max(1) / np.float32(127))
    t.expect(out, np.rint(x / scales[:, None]))


def product_four_bit(t):
    words, x = t.integers(0, 2**32, (9, 32), np.uint32), t.normal(256, np.float16)
    weights = (words[..., None] >> np.arange(0, 32, 4) & 15).reshape(9, 256) - 8.0
    t.expect(t.launch("product_four_bit", (9, 32), words, x, floats(9)), weights @ x, HALF)
