"""The attributes of NumPy's arrays that concern Python alone, and those of its .npz files."""

import dataclasses
import itertools
import operator
import weakref
from collections.abc import Iterator
from typing import Any

import numpy
from numpy.typing import NDArray

from polykern import _core, _default, _numpy
from polykern._core import Array, Value
from polykern._errors import ArgumentValueError, BoundsError, MemberError


def new_array(_: type, shape: Any, dtype: Any = None, *, order: str = "C") -> Any:
    return _default.context().empty(shape, dtype, order)


def to_bytes(self: Array, order: Any = "C") -> bytes:
    if self._type_name in _numpy.NOT_IN_NUMPY:
        return bytes(_core.map_bytes(self.copy(order=order)))
    return numpy.asarray(self).tobytes(order)


def to_file(self: Array, *args: Any, **keywords: Any) -> None:
    numpy.asarray(self).tofile(*args, **keywords)


def to_list(self: Array) -> Any:
    return numpy.asarray(self).tolist()


def item_at(self: Array, *index: Any) -> Any:
    if not index:
        raise ArgumentValueError(f"item() needs an index, since there are {self.size} elements")
    key = index[0] if len(index) == 1 else index
    return self[key] if isinstance(key, tuple) else Flat(self)[operator.index(key)]


def contains(self: Array, item: object) -> bool:
    found = self == item
    return bool(found.any() if hasattr(found, "any") else found)


# ---- Printing ----


def _edges(part: Array, count: int, axis: int = 0) -> NDArray[Any]:
    """A copy that has both ends of each long axis, with one element between them."""
    if axis == part.ndim:
        return numpy.asarray(part)
    if part.shape[axis] <= 2 * count + 1:
        return _edges(part, count, axis + 1)
    ends = slice(count + 1), slice(part.shape[axis] - count, None)
    parts = [_edges(part[(*[slice(None)] * axis, end)], count, axis + 1) for end in ends]
    return numpy.concatenate(parts, axis)


def text_of(self: Array) -> str:
    """As NumPy prints it. Of a large array, only the elements that are shown are read."""
    options = numpy.get_printoptions()
    if self.size <= options["threshold"]:
        return str(numpy.asarray(self))
    return numpy.array2string(_edges(self, options["edgeitems"]), threshold=0)


# ---- Layout ----


@dataclasses.dataclass(frozen=True)
class Flags:
    c_contiguous: bool
    f_contiguous: bool
    writeable: bool
    aligned: bool = True

    @property
    def contiguous(self) -> bool:
        return self.c_contiguous

    @property
    def fnc(self) -> bool:
        """What isfortran asks for."""
        return self.f_contiguous and not self.c_contiguous

    def __getitem__(self, key: str) -> Any:
        short = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}
        return getattr(self, short.get(key, key.lower()))


def _is_packed(self: Array, direction: int) -> bool:
    sizes, strides = self.shape[::direction], self.strides[::direction]
    packed = itertools.accumulate(sizes, operator.mul, initial=self.itemsize)
    return not self.size or all(
        n == 1 or a == b for n, a, b in zip(sizes, strides, packed, strict=False)
    )


def flags_of(self: Array) -> Flags:
    return Flags(_is_packed(self, -1), _is_packed(self, 1), not self._is_read_only)


class Flat:
    """The elements of an array, numbered in C order."""

    def __init__(self, base: Array) -> None:
        self.base = base

    def _position(self, key: Any) -> tuple[int, ...]:
        if not -len(self) <= key < len(self):
            raise BoundsError(f"index {key} is out of range for {len(self)} elements")
        return tuple(map(int, numpy.unravel_index(key % len(self), self.base.shape)))

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Any]:
        return map(self.base.__getitem__, itertools.product(*map(range, self.base.shape)))

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, (int, numpy.integer)):
            return self.base[self._position(key)]
        chosen = self.base.reshape(-1)[key]
        return chosen.copy() if isinstance(chosen, Array) else chosen

    def __setitem__(self, key: Any, values: Any) -> None:
        if isinstance(key, (int, numpy.integer)):
            self.base[self._position(key)] = values
        else:
            context = self.base._context
            is_slice = isinstance(key, slice)
            indices = (
                context.arange(*key.indices(len(self)))
                if is_slice
                else context.arange(len(self))[key]
            )
            context.put(self.base, indices, values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return _numpy.to_numpy(self.base, dtype, copy).reshape(-1)


def flat_of(self: Array) -> Flat:
    return Flat(self)


def _set_shape(self: Array, shape: Any) -> None:
    other = self.reshape(shape, copy=False)
    if (other.ndim == 0) != (self.ndim == 0):
        raise ArgumentValueError("only reshape() can make or undo an array with no dimensions")
    _core.swap(self, other)
    # A call on another thread may still be using the former value, which `other` now has.
    weakref.finalize(self, id, other).atexit = False


def set_attribute(self: Array, name: str, value: object) -> None:
    if name == "shape":
        _set_shape(self, value)
    elif name == "flat":
        Flat(self)[:] = value
    elif name == "real" or (name == "imag" and self._type_name.startswith("complex")):
        getattr(self, name)[...] = value
    else:
        raise MemberError(f"'{name}' cannot be assigned on this array")


# ---- Records ----


def record_member(self: Value, name: str) -> Any:
    """Lets the record that load() gives pass for NumPy's file. A field of the same name wins."""
    if name == "files":
        return self.keys()
    if name == "close":
        return lambda: None
    if name in ("get", "items", "values"):
        return getattr(dict(self), name)
    raise MemberError(f"this record has no member '{name}'")
