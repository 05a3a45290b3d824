"""What Array and Context do with NumPy. The extension imports this on first need."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy
from numpy.typing import DTypeLike, NDArray

from polykern import _core
from polykern._core import Array, Context
from polykern._errors import ArgumentTypeError, ArgumentValueError


@functools.lru_cache(maxsize=64)
def _name_of(dtype: "numpy.dtype[Any]") -> str:
    """NumPy takes longer to work out a name than a small array takes to copy."""
    return dtype.name


def dtype_of(self: Array) -> "numpy.dtype[Any] | str":
    name = self._type_name
    return name if name == "bfloat16" else numpy.dtype(name)


def to_numpy(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
    if copy is False:
        raise ArgumentValueError("NumPy gets a copy of an array; mapped() gives it without one")
    name = "float32" if self._type_name == "bfloat16" else self._type_name
    # Keeping the order makes it one plain copy.
    strides = self.strides
    result = numpy.empty(self.shape, name, "F" if abs(strides[0]) < abs(strides[-1]) else "C")
    _core.read(self, result)
    return result if dtype is None else result.astype(dtype, copy=False)


@contextlib.contextmanager
def mapped(self: Array, mode: str = "rw") -> Iterator[NDArray[Any]]:
    if mode not in ("r", "w", "rw"):
        raise ArgumentValueError(f"the mode must be 'r', 'w' or 'rw', not {mode!r}")
    mapping = _core.map(self, "r" in mode, "w" in mode)
    try:
        yield numpy.asarray(mapping)
    finally:
        mapping.unmap()


def array(self: Context, /, data: Any, dtype: Any = None, *, order: str = "C") -> Array:
    if not isinstance(data, Array) and hasattr(data, "__cuda_array_interface__"):
        data = self.from_dlpack(data)
    try:
        source: Any = data if isinstance(data, Array) else numpy.asarray(data)
    except ValueError as error:
        raise ArgumentValueError(f"the data is no array: {error}") from error
    shape = source.shape
    if not shape:
        raise ArgumentTypeError(f"an array needs a sequence, not one {type(data).__name__}")
    if dtype is None:
        dtype = source.dtype
    elif isinstance(data, (list, tuple)) and source.size:
        # NumPy may have rounded the elements to a common type.
        source = data
    name = dtype if isinstance(dtype, str) else _name_of(numpy.dtype(dtype))
    result: Array = self.DeviceArray(name, *shape, order)
    result[...] = source
    return result
