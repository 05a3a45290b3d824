"""The parts of the array API standard that exist only in Python: namespaces and devices.

An array's namespace is its Context, or the module for the default context. A context has one
device, which is named as its back end is.
"""

import collections
import functools
from typing import Any

import polykern
from polykern import _default
from polykern._core import Array, Context
from polykern._errors import ArgumentValueError

_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_TYPES = """bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64
    complex128"""


def check_device(context: Context, device: object) -> None:
    if device is not None and device != context.backend:
        raise ArgumentValueError(f"the context's device is {context.backend!r}, not {device!r}")


def array_namespace(self: Array, /, *, api_version: str | None = None) -> Any:
    if api_version is not None and api_version not in _VERSIONS:
        raise ArgumentValueError(f"the API versions are {_VERSIONS}, not {api_version!r}")
    return polykern if _default.is_default(self._context) else self._context


def to_device(self: Array, device: str, /, *, stream: object = None) -> Array:
    check_device(self._context, device)
    return self


class Info:
    """What a namespace supports."""

    def __init__(self, xp: Any) -> None:
        self._xp = xp

    @property
    def _context(self) -> Context:
        return self._xp if isinstance(self._xp, Context) else _default.context()

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        return self._context.backend

    def devices(self) -> tuple[str, ...]:
        return (self.default_device(),)

    def default_dtypes(self, *, device: str | None = None) -> dict[str, Any]:
        types = self.dtypes(device=device)
        return {
            "real floating": types["float64"],
            "complex floating": types["complex128"],
            "integral": types["int64"],
            "indexing": types["int64"],
        }

    def dtypes(
        self, *, device: str | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, Any]:
        check_device(self._context, device)
        xp = self._xp
        names = [name for name in _TYPES.split() if kind is None or xp.isdtype(name, kind)]
        return {name: xp.dtype(name) for name in names}


def __array_namespace_info__(xp: Any) -> Info:
    """Returns an object that lists the devices, the element types and the capabilities."""
    return Info(xp)


@functools.cache
def _tuple_type(fields: str) -> Any:
    def reduce(self: tuple[Any, ...]) -> object:
        return named_tuple, (tuple(self), fields)

    base = collections.namedtuple("Result", fields)  # type: ignore[misc]
    return type("Result", (base,), {"__slots__": (), "__reduce__": reduce})


def named_tuple(items: tuple[Any, ...], fields: str) -> Any:
    return _tuple_type(fields)._make(items)
