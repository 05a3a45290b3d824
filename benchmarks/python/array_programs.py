"""Array programs as people write them, once for any library `xp`.

A program is start(n, rng) -> (state, constants), and step(xp, put, *state, *constants) -> state.
put(a, key, v) is `a[key] = v; return a`, which JAX spells `a.at[key].set(v)`.
"""

from typing import Any

import numpy as np

S, F = np.s_, np.float32


def heat_start(n: int, rng: Any) -> Any:
    return [rng.random((n, n), F)], []


def heat(xp: Any, put: Any, u: Any) -> Any:
    inner = u[1:-1, 1:-1]
    return (
        put(
            u,
            S[1:-1, 1:-1],
            inner + 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * inner),
        ),
    )


def cg_start(n: int, rng: Any) -> Any:
    b = rng.random(n) - 0.5
    return [np.zeros(n), b, np.pad(b, 1), (b * b).sum(keepdims=True)], []


def cg(xp: Any, put: Any, x: Any, r: Any, p: Any, rs: Any) -> Any:
    d = p[1:-1]
    q = 2.01 * d - p[2:] - p[:-2]
    alpha = rs / xp.sum(d * q, keepdims=True)
    x, r = x + alpha * d, r - alpha * q
    new = xp.sum(r * r, keepdims=True)
    return x, r, put(p, S[1:-1], r + new / rs * d), new


def kmeans_start(n: int, rng: Any, k: int = 16, d: int = 8) -> Any:
    points = (20 * rng.random((k, d), F))[np.arange(n) % k] + rng.random((n, d), F)
    return [points[:k].copy()], [points, np.arange(k)]


def kmeans(xp: Any, put: Any, centres: Any, points: Any, ids: Any) -> Any:
    gap = points.reshape(points.shape[0], 1, -1) - centres
    labels = xp.argmin(xp.sum(gap * gap, axis=2), axis=1)
    member = (labels.reshape(-1, 1) == ids).astype("float32")
    return (member.T @ points / xp.sum(member, axis=0).reshape(-1, 1),)


def option_start(n: int, rng: Any) -> Any:
    return [np.full(n, 100, F), np.zeros(n, F), np.zeros(1, F)], [rng.standard_normal(n, F)]


def option(xp: Any, put: Any, s: Any, average: Any, price: Any, z: Any) -> Any:
    s = s * xp.exp(1e-4 + 0.01 * z)
    s = xp.where(s > 102.0, 204.0 - s, s)
    average = 0.5 * average + 0.5 * s
    return s, average, xp.mean(xp.maximum(average - 80.0, 0.0), keepdims=True)


SMALL_AND_LARGE = {
    heat: (64, 4096),
    cg: (4096, 1 << 24),
    kmeans: (512, 1 << 20),
    option: (4096, 1 << 25),
}
