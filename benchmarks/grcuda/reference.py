"""Each workload's outputs in float64, from NumPy alone."""

from typing import Any

import inputs
import numpy as np

Outputs = dict[str, Any]


def saxpy(n: int) -> Outputs:
    return {"y": 2.0 * np.arange(n) + 1}


def b1(n: int) -> Outputs:
    x = 1 / np.arange(1, n + 1)
    return {"x1": x**2, "y1": 4 * x**2, "total": -3 * (x**2).sum()}


def _normal_cdf(d: Any) -> Any:
    series = [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.31938153, 0]
    tail = (
        np.exp(-d * d / 2) / np.sqrt(2 * np.pi) * np.polyval(series, 1 / (1 + 0.2316419 * abs(d)))
    )
    return np.where(d > 0, 1 - tail, tail)


def b5(n: int) -> Outputs:
    x = 59.5 + inputs.uniform(0, inputs.OPTIONS, n)
    d1 = (np.log(x / 60) + 0.08 + 0.3**2 / 2) / 0.3
    return {"prices": x * _normal_cdf(d1) - 60 * np.exp(-0.08) * _normal_cdf(d1 - 0.3)}


def _softmax(x: Any) -> Any:
    powers = np.exp(x - x.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def b6(n: int) -> Outputs:
    x, bayes, ridge, prior, intercept = inputs.classifier(n)
    runs = x.reshape(-1, n)
    z = ((runs - runs.mean(1, keepdims=True)) / runs.std(1, keepdims=True)).reshape(x.shape)
    r1, r2 = _softmax(_softmax(x @ bayes.T + prior)), _softmax(z @ ridge.T + intercept)
    return {"r1": r1, "r2": r2}


def b7(n: int) -> Outputs:
    i, j = inputs.edges(n)
    a: Any = np.ones(n)
    h: Any = np.ones(n)
    for _ in range(5):
        a, h = np.bincount(j, h[i], n), np.bincount(i, a[j], n)
        a, h = a / a.sum(), h / h.sum()
    return {"authorities": a, "hubs": h}


def _correlate(image: Any, weights: Any) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(image, len(weights) // 2), weights.shape
    )
    return np.einsum("ijab,ab->ij", windows, weights)


def b8(n: int) -> Outputs:
    image, sobel = inputs.uniform(0, n, n), np.outer([-1, 0, 1], [1, 2, 1])
    small, large, soft = (_correlate(image, inputs.gaussian(*f)) for f in [(3, 1), (5, 10), (3, 5)])
    m1, m2 = (np.hypot(_correlate(b, sobel), _correlate(b, sobel.T)) for b in (small, large))
    m2 = np.minimum(1, 5 * m2 / m2.max())
    mixed = np.clip(1.5 * image - 0.5 * soft, 0, 1) * m2 + large * (1 - m2)
    return {"image": mixed * m1 + small * (1 - m1)}


def b9(n: int) -> Outputs:
    i, j, values = inputs.positive_definite(n)
    x: Any = np.ones(n)
    p = r = inputs.uniform(2, n) - np.bincount(i, values, n)
    for _ in range(4):
        y, before = np.bincount(i, values * p[j], n), r @ r
        alpha = before / (p @ y)
        x, r = x + alpha * p, r - alpha * y
        p = r + (r @ r) / before * p
    return {"x": x}


def _convolve(x: Any, weights: Any) -> Any:
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (0, 1))[::2, ::2]
    inner = np.maximum(0, np.einsum("ijlab,mabl->ijm", windows, weights))
    return np.pad(inner, [(0, 1), (0, 1), (0, 0)])


def b10(n: int) -> Outputs:
    towers = []
    for image, first, second in (inputs.tower(n, t) for t in range(2)):
        pooled = _convolve(image, first).reshape(n // 10, 5, n // 10, 5, 8).mean((1, 3))
        pooled[-2:] = pooled[:, -2:] = 0
        towers.append(_convolve(pooled, second).ravel())
    features = np.concatenate(towers)
    return {"features": features, "score": features @ inputs.dense(features.size)}
