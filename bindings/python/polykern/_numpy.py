"""What Array and Context do with NumPy. The extension imports this on first need."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy
from numpy.typing import DTypeLike, NDArray

from polykern import _core
from polykern._core import Array, Context
from polykern._errors import ArgumentTypeError, ArgumentValueError


def dtype_of(self: Array) -> "numpy.dtype[Any] | str":
    name = self._type_name
    return name if name == "bfloat16" else numpy.dtype(name)


def to_numpy(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
    if copy is False:
        raise ArgumentValueError("NumPy gets a copy of an array; mapped() gives it without one")
    name = "float32" if self._type_name == "bfloat16" else self._type_name
    # Keeping the order makes it one plain copy.
    column_major = abs(self.strides[0]) < abs(self.strides[-1])
    result = numpy.empty(self.shape, name, order="F" if column_major else "C")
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
    name = dtype if isinstance(dtype, str) else numpy.dtype(dtype).name
    result: Array = self.DeviceArray(name, *shape, order)
    result[...] = source
    return result
