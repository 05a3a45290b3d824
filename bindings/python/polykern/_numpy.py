"""What Array and Context do with NumPy. The extension imports this on first need."""

import contextlib
import functools
import sys
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy
from numpy.typing import DTypeLike, NDArray

from polykern import _core
from polykern._core import Array, Context
from polykern._errors import ArgumentTypeError, ArgumentValueError

NOT_IN_NUMPY = ("bfloat16", "float8_e4m3fn", "float8_e5m2")
_MAX_DIMENSIONS = 64
_CHEAP_COPY = 1 << 16  # bytes
_FLAT = (str, bytes, bytearray, memoryview, range)


@functools.lru_cache(maxsize=64)
def _name_of(dtype: "numpy.dtype[Any]") -> str:
    """Cached, because computing dtype.name takes longer than copying a small array."""
    return dtype.name


def dtype_named(name: str) -> "numpy.dtype[Any] | str":
    return name if name in NOT_IN_NUMPY else numpy.dtype(name)


def to_numpy(self: Array, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
    if copy is False:
        raise ArgumentValueError("NumPy gets a copy of an array; mapped() gives it without one")
    name = "float32" if self._type_name in NOT_IN_NUMPY else self._type_name
    # Keeping the order makes it one plain copy.
    strides = self.strides or (0,)
    result = numpy.empty(self.shape, name, "F" if abs(strides[0]) < abs(strides[-1]) else "C")
    _core.read(self, result)
    return result if dtype is None else result.astype(dtype, copy=False)


@contextlib.contextmanager
def mapped(self: Array, mode: str = "rw") -> Iterator[NDArray[Any]]:
    if mode not in ("r", "w", "rw"):
        raise ArgumentValueError(f"the mode must be 'r', 'w' or 'rw', not {mode!r}")
    mapping = _core.map(self, "r" in mode, "w" in mode)
    # Reference counts reveal aliases. Every slice of the view refers to `base`. `unshared` is the
    # baseline: it shows the count of an array that only a local variable holds.
    base = numpy.asarray(mapping)
    view, unshared = base.view(), base.view()
    try:
        yield view
    finally:
        slices = sys.getrefcount(base) - sys.getrefcount(unshared) - 2
        holders = sys.getrefcount(view) - sys.getrefcount(unshared)
        view.flags.writeable = base.flags.writeable = False
        # One holder is the name after `as`. Any other alias may still be written, so it needs
        # memory of its own, which costs a copy. A small array is copied even for that one holder.
        mapping.unmap(slices > 0 or holders > (view.nbytes > _CHEAP_COPY))


def blank(context: Context, dtype: object, shape: tuple[int, ...], order: str) -> Array:
    """Like DeviceArray, but the shape may have no dimensions."""
    made: Array = context.DeviceArray(dtype, *(shape or (1,)), order)
    return made if shape else made.reshape(())


def _holds(data: object, kind: type, depth: int = 0) -> bool:
    """Whether data is of this kind, or nested sequences hold one."""
    if isinstance(data, kind):
        return True
    if not isinstance(data, Sequence) or isinstance(data, _FLAT):
        return False
    if depth == _MAX_DIMENSIONS:
        raise ArgumentValueError(f"sequences are nested more than {depth} deep")
    may_hold = any(issubclass(each, (kind, Sequence)) for each in set(map(type, data)))
    return may_hold and any(_holds(item, kind, depth + 1) for item in data)


def refuse_masks(data: object) -> None:
    """NumPy drops masks when it converts a list, and so does DLPack."""
    masked = getattr(sys.modules.get("numpy.ma"), "MaskedArray", None)
    if masked and _holds(data, masked):
        raise ArgumentTypeError(_core.masks_refusal)


def _stacked(data: object, depth: int = 0) -> tuple[tuple[int, ...], str] | None:
    """The shape and type of nested lists of Arrays that are all alike; None for other data."""
    if isinstance(data, Array):
        return data.shape, data._type_name
    if not isinstance(data, (list, tuple)) or not data or depth == _MAX_DIMENSIONS:
        return None
    first = _stacked(data[0], depth + 1)
    if first is None or any(_stacked(item, depth + 1) != first for item in data[1:]):
        return None
    return (len(data), *first[0]), first[1]


def array(
    self: Context,
    /,
    data: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: str = "C",
    ndmin: int = 0,
) -> Array:
    if not isinstance(data, Array) and hasattr(data, "__cuda_array_interface__"):
        data = self.from_dlpack(data)
    if isinstance(data, Generator):
        data = list(data)
    layout = "C" if order in (None, "K", "A") else order
    result: Array = (
        _copied(self, data, dtype, layout) if copy else self.asarray(data, dtype, copy=copy)
    )
    missing = ndmin - result.ndim
    return result.reshape((1,) * missing + result.shape) if missing > 0 else result


def _is_integer(dtype: object) -> bool:
    return isinstance(dtype, numpy.dtype) and dtype.kind in "iu"


def _cast_for(data: object, dtype: Any) -> "numpy.dtype[Any] | None":
    """The type to convert to as NumPy does. None means by value: integers must not wrap."""
    if dtype is None or isinstance(dtype, str):
        return None
    cast: numpy.dtype[Any] = numpy.dtype(dtype)
    return None if _is_integer(cast) and _is_integer(getattr(data, "dtype", None)) else cast


def _copied(context: Context, data: Any, dtype: Any, order: str) -> Array:
    source, cast = data, _cast_for(data, dtype)
    if stacked := _stacked(data):
        shape, own_type = stacked
        if cast is not None and _name_of(cast) != own_type:
            packed = data if isinstance(data, Array) else _copied(context, data, None, order)
            made: Array = context.asarray(packed, cast, order)
            return made
    else:
        refuse_masks(data)
        try:
            converted = numpy.asanyarray(data, cast)
        except (ValueError, OverflowError) as error:
            raise ArgumentValueError(f"the data is no array: {error}") from error
        shape, own_type = converted.shape, _name_of(converted.dtype)
        if not shape and converted.dtype.kind not in "biufc":
            raise ArgumentTypeError(f"an array needs numbers, not one {type(data).__name__}")
        # NumPy may have rounded the elements of a list to a common type.
        if not (isinstance(dtype, str) and isinstance(data, (list, tuple)) and converted.size):
            source = converted
    result = blank(context, own_type if dtype is None or cast is not None else dtype, shape, order)
    result[...] = source
    return result
