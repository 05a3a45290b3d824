"""NumPy's names that rest on Python's slices, functions or classes. `xp` is the namespace."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy

from polykern import _help
from polykern._core import Array
from polykern._errors import ArgumentTypeError


def issubdtype(xp: Any, arg1: Any, arg2: Any) -> bool:
    """Tells whether a type is, or is one kind of, another: issubdtype(x.dtype, floating)."""
    return bool(numpy.issubdtype(arg1, numpy.number if _help.is_number(arg2) else arg2))


# ---- NumPy's functions, with copies ----


def uploading(xp: Any, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps a function so that its arrays of numbers become polykern's."""

    def uploaded(result: object) -> object:
        if isinstance(result, (tuple, list)):
            return type(result)(map(uploaded, result))
        is_numeric = isinstance(result, numpy.ndarray) and result.dtype.kind in "biufc"
        return xp.array(result) if is_numeric else result

    @functools.wraps(function)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        return uploaded(function(*args, **keywords))

    return wrapper


def taking_copies(function: Any) -> Any:
    """Wraps a function so that it gets NumPy's arrays in place of polykern's."""

    @functools.wraps(function)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        return function(
            *(numpy.asarray(a) if isinstance(a, Array) else a for a in args), **keywords
        )

    return function if isinstance(function, type) else wrapper


def vectorize(xp: Any, pyfunc: Any = None, *args: Any, **keywords: Any) -> Any:
    """Like numpy.vectorize: the function runs in Python, on a copy of each element."""
    if pyfunc is None:
        return functools.partial(vectorize, xp, **keywords)
    return uploading(xp, numpy.vectorize(pyfunc, *args, **keywords))


# ---- Arrays that are written as subscripts ----


def _points(xp: Any, key: object) -> Any:
    """The numbers of start:stop:step. An imaginary step is a count, and includes the stop."""
    if not isinstance(key, slice) or key.stop is None:
        raise ArgumentTypeError(f"a grid is made of slices that have a stop, not {key!r}")
    bounds = (key.start or 0, key.stop, 1 if key.step is None else key.step)
    start, stop, step = (b.item() if isinstance(b, (Array, numpy.generic)) else b for b in bounds)
    if isinstance(step, complex):
        return xp.linspace(start, stop, int(abs(step)))
    if all(isinstance(b, int) for b in (start, stop, step)):
        return xp.arange(start, stop, step)
    return xp.arange(math.ceil((stop - start) / step), dtype=float) * step + start


class _Subscripted:
    def __init__(self, xp: Any) -> None:
        self._xp = xp


class ogrid(_Subscripted):
    """ogrid[0:m, 0:n] gives the coordinates of a grid, as arrays that broadcast together."""

    def __getitem__(self, key: Any) -> Any:
        xp = self._xp
        if not isinstance(key, (tuple, list)):
            return _points(xp, key)
        axes = [_points(xp, each) for each in key]
        dtype = xp.result_type(*axes)
        return tuple(xp.meshgrid(*(xp.asarray(a, dtype) for a in axes), indexing="ij", sparse=True))


class mgrid(ogrid):
    """mgrid[0:m, 0:n] gives the coordinates of a grid, stacked in one array."""

    def __getitem__(self, key: Any) -> Any:
        axes = super().__getitem__(key)
        return self._xp.stack(self._xp.broadcast_arrays(*axes)) if isinstance(axes, tuple) else axes


class r_(_Subscripted):
    """r_[a, 0, 1:5] joins arrays, numbers and ranges along the first axis."""

    def _parts(self, key: Any) -> list[Any]:
        xp = self._xp
        parts = [
            _points(xp, part) if isinstance(part, slice)
            else part if isinstance(part, (int, float, complex))
            else xp.asarray(part)
            for part in (key if isinstance(key, tuple) else (key,))
        ]  # fmt: skip
        dtype = xp.result_type(*parts)
        return [xp.array(part, dtype, copy=None, ndmin=1) for part in parts]

    def __getitem__(self, key: Any) -> Any:
        return self._xp.concat(self._parts(key))


class c_(r_):
    """c_[a, b] joins vectors and matrices as columns."""

    def __getitem__(self, key: Any) -> Any:
        return self._xp.concat([p[:, None] if p.ndim == 1 else p for p in self._parts(key)], -1)
