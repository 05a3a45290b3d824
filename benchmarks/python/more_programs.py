"""More everyday programs, in the form of array_programs.py.

Each step feeds its results to the next, as a real loop would.
"""

from typing import Any

import numpy as np

F = np.float32
LAYERS = 24


def softmax_start(n: int, rng: Any, columns: int = 1024) -> Any:
    return [rng.random((n, columns), F)], [4 * rng.random(columns, F)]


def softmax(xp: Any, put: Any, p: Any, bias: Any) -> Any:
    scores = 100 * p + bias
    e = xp.exp(scores - xp.max(scores, axis=1, keepdims=True))
    return (e / xp.sum(e, axis=1, keepdims=True),)


def layernorm_start(n: int, rng: Any, columns: int = 768) -> Any:
    return [rng.random((n, columns), F)], [0.5 + rng.random(columns, F), rng.random(columns, F)]


def layernorm(xp: Any, put: Any, x: Any, gain: Any, shift: Any) -> Any:
    centred = x - xp.mean(x, axis=1, keepdims=True)
    variance = xp.mean(centred * centred, axis=1, keepdims=True)
    return (centred / xp.sqrt(variance + 1e-5) * gain + shift,)


def nbody_start(n: int, rng: Any) -> Any:
    return [rng.random((n, 3), F), np.zeros((n, 3), F)], [rng.random((n, 1), F) / n]


def nbody(xp: Any, put: Any, position: Any, velocity: Any, mass: Any) -> Any:
    gap = position - position.reshape(-1, 1, 3)
    square = xp.sum(gap * gap, axis=2, keepdims=True) + 0.01
    velocity = velocity + 0.01 * xp.sum(mass * gap / (square * xp.sqrt(square)), axis=1)
    return position + 0.01 * velocity, velocity


def adam_start(n: int, rng: Any) -> Any:
    return [rng.random(n, F), np.zeros(n, F), np.full(n, 0.01, F)], [rng.random(n, F)]


def adam(xp: Any, put: Any, w: Any, m: Any, v: Any, target: Any) -> Any:
    g = 2 * (w - target)
    m *= 0.9
    m += 0.1 * g
    v *= 0.999
    v += 0.001 * g * g
    w -= 0.01 * m / (xp.sqrt(v) + 1e-8)
    return w, m, v


def implied_start(n: int, rng: Any) -> Any:
    spot, years, quote = 97 + 6 * rng.random(n, F), 0.5 + rng.random(n, F), 9 + rng.random(n, F)
    return [np.full(n, 0.5, F)], [spot, years, quote]


def normal_cdf(xp: Any, x: Any) -> Any:
    """Approximation 26.2.16 of Abramowitz and Stegun, since NumPy has no erf."""
    t = 1 / (1 + 0.33267 * xp.abs(x))
    tail = 0.39894228 * xp.exp(-0.5 * x * x) * t * (0.4361836 + t * (-0.1201676 + t * 0.937298))
    return xp.where(x > 0, 1 - tail, tail)


def implied(xp: Any, put: Any, volatility: Any, spot: Any, years: Any, quote: Any) -> Any:
    """A step of Newton's method for the volatility at which Black-Scholes gives the quote."""
    strike, rate = 100.0, 0.02
    root = xp.sqrt(years)
    spread = volatility * root
    d = (xp.log(spot / strike) + rate * years) / spread + 0.5 * spread
    call = spot * normal_cdf(xp, d) - strike * xp.exp(-rate * years) * normal_cdf(xp, d - spread)
    vega = 0.39894228 * spot * root * xp.exp(-0.5 * d * d)
    return (volatility - (call - quote) / vega,)


def logistic_start(n: int, rng: Any, features: int = 32) -> Any:
    x = rng.random((n, features), F) - 0.5
    return [np.zeros(features, F), np.zeros(1, F)], [x, (x[:, 0] > x[:, 1]).astype(F)]


def logistic(xp: Any, put: Any, w: Any, loss: Any, x: Any, y: Any) -> Any:
    p = 1 / (1 + xp.exp(-(x @ w)))
    loss = -xp.mean(y * xp.log(p) + (1 - y) * xp.log(1 - p), keepdims=True)
    return w - 0.5 * (x.T @ (p - y) / x.shape[0] + 0.01 * w), loss


def layers_start(n: int, rng: Any) -> Any:
    weights = [(rng.random((n, n), F) - 0.5) * (2 / n**0.5) for _ in range(LAYERS)]
    return [(rng.random((1, n), F) - 0.5).astype("float16")], [w.astype("float16") for w in weights]


def layers(xp: Any, put: Any, h: Any, *weights: Any) -> Any:
    for w in weights:
        h = h + xp.tanh(h @ w)
    return (h,)


SMALL_AND_LARGE = {
    softmax: (8, 1 << 15),
    layernorm: (8, 1 << 15),
    nbody: (64, 4096),
    adam: (4096, 1 << 24),
    implied: (4096, 1 << 24),
    logistic: (512, 1 << 20),
    layers: (768, 2048),
}
