"""Reproducible inputs. Random numbers are exact in float32, so both sides see the same ones."""

from typing import Any

import numpy as np

FEATURES, CLASSES, OPTIONS = 200, 10, 24


def uniform(seed: int, *shape: int) -> Any:
    return np.random.default_rng(seed).random(shape, dtype=np.float32).astype(np.float64)


def classifier(n: int) -> tuple[Any, ...]:
    """The samples, the Bayes and ridge weights, the prior and the intercept."""
    samples = (10 * uniform(0, n, FEATURES)).astype(int)
    weights = uniform(1, 2, CLASSES, FEATURES)
    return samples, weights[0], weights[1], uniform(2, CLASSES), uniform(3, CLASSES)


def edges(n: int) -> tuple[Any, Any]:
    """The rows and columns of three distinct off-diagonal entries a row."""
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(n), 3)
    steps = np.concatenate([1 + rng.choice(n - 1, 3, replace=False) for _ in range(n)])
    return rows, (rows + steps) % n


def positive_definite(n: int) -> tuple[Any, Any, Any]:
    """The rows, columns and values of a symmetric matrix with a dominant diagonal."""
    i, j = edges(n)
    values, diagonal = uniform(1, 3 * n), np.arange(n)
    weight = np.ceil(1 + np.bincount(i, values, n) + np.bincount(j, values, n))
    return np.r_[i, j, diagonal], np.r_[j, i, diagonal], np.r_[values, values, weight]


def csr(n: int, rows: Any, columns: Any, values: Any) -> tuple[Any, Any, Any]:
    order = np.argsort(rows, kind="stable")
    return np.searchsorted(rows[order], np.arange(n + 1)), columns[order], values[order]


def gaussian(diameter: int, sigma: float) -> Any:
    line = np.exp(-((np.arange(diameter) - diameter / 2) ** 2) / (2 * sigma**2))
    return np.outer(line, line) / line.sum() ** 2


def tower(n: int, index: int) -> tuple[Any, Any, Any]:
    """An image and the weights of its two convolutions."""
    first, second = uniform(10 + index, 8, 3, 3, 1), uniform(20 + index, 16, 3, 3, 8)
    return uniform(index, n, n, 1), 2 * first - 1, 2 * second - 1


def dense(length: int) -> Any:
    return (2 * uniform(30, length) - 1) / length
