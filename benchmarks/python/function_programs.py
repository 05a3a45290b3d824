"""One array function each, in the form of array_programs.py. The result replaces the state."""

from typing import Any

import numpy as np

F = np.float32
NO_RESULT = [np.zeros(1, F)]


def sort_start(n: int, rng: Any) -> Any:
    return NO_RESULT, [rng.random(n, F)]


def sort(xp: Any, put: Any, _: Any, x: Any) -> Any:
    return (xp.sort(x),)


argsort_start = sort_start


def argsort(xp: Any, put: Any, _: Any, x: Any) -> Any:
    return (stable_order(x) if xp is np else xp.argsort(x),)


def stable_order(x: Any) -> Any:
    """Many times as fast as NumPy's stable argsort. Positive floats sort as their bits do."""
    keys = x.view("int32").astype("int64") << 32 | np.arange(len(x))
    return np.sort(keys) & 0xFFFFFFFF


def cumsum_start(n: int, rng: Any) -> Any:
    """Small whole numbers, whose sums are exact in any order."""
    return NO_RESULT, [rng.integers(-4, 5, n, "int8").astype(F)]


def cumsum(xp: Any, put: Any, _: Any, x: Any) -> Any:
    return (xp.cumsum(x),)


def gather_start(n: int, rng: Any) -> Any:
    """Each run gets a new copy of the state, so polykern cannot remember the indices' range."""
    return [rng.integers(0, n, n)], [rng.random(n, F)]


def gather(xp: Any, put: Any, indices: Any, x: Any) -> Any:
    return (x[indices],)


def mask_start(n: int, rng: Any) -> Any:
    return [rng.integers(0, 2, n, "bool")], [rng.random(n, F)]


def mask(xp: Any, put: Any, is_kept: Any, x: Any) -> Any:
    return (x[is_kept],)


def fft_start(n: int, rng: Any) -> Any:
    return NO_RESULT, [(rng.random(2 * n, F) - F(0.5)).view("complex64")]


def fft(xp: Any, put: Any, _: Any, x: Any) -> Any:
    return (xp.fft.fft(x),)


SMALL_AND_LARGE = dict.fromkeys([sort, argsort, cumsum, gather, mask, fft], (4096, 1 << 26))
