"""Describes records to the runtime: NumPy's, ctypes structures, and arrays of either.

The format of a layout is that of runtime/compile/types/fields.h.
The extension imports this when a record is first passed for a struct.
"""

import ctypes
import dataclasses
import functools
import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from polykern._errors import ArgumentTypeError

_SWAPPED, _IN_UNION, _RAW = 1, 4, 8

_CTYPES_RECORDS = ctypes.Structure, ctypes.Union

_ELEMENTS = {
    ("b", 1): "bool",
    **{("i", size): f"int{8 * size}" for size in (1, 2, 4, 8)},
    **{("u", size): f"uint{8 * size}" for size in (1, 2, 4, 8)},
    **{("f", size): f"float{8 * size}" for size in (2, 4, 8)},
    ("bfloat16", 2): "bfloat16",
}

# The types of ml_dtypes that the runtime has too.
_EXTENDED = "bfloat16", "float8_e4m3fn", "float8_e5m2"

# The kind of each simple ctypes type, by its letter.
_KINDS = {
    letter: kind
    for letters, kind in [("?", "b"), ("bhilq", "i"), ("BHILQPzZu", "u"), ("fd", "f"), ("c", "V")]
    for letter in letters
}


def _line(
    name: str, offset: int, kind: str, size: int, count: int, flags: int, bits: str = "0 0"
) -> str:
    if kind in ("V", "S"):
        kind, size, count, flags = "u", 1, size * count, flags | _RAW
    if (kind, size) not in _ELEMENTS:
        raise ArgumentTypeError(f"the record's field '{name}' is of a type that no kernel has")
    name = " ".join(name.splitlines())
    return f"{offset} {_ELEMENTS[kind, size]} {count} {bits} {flags} {name}\n" if count else ""


def _within(parent: str, name: object) -> str:
    return f"{parent}.{name}" if parent else str(name)


def _items(name: str, offset: int, size: int, count: int) -> Iterator[tuple[str, int]]:
    for index in range(count):
        yield _within(name, index) if count > 1 else name, offset + index * size


def _dtype_lines(dtype: Any, name: str, offset: int) -> Iterator[str]:
    count = 1
    while dtype.subdtype:
        dtype, count = dtype.subdtype[0], count * math.prod(dtype.shape)
    if dtype.names is None:
        parts = {"c": 2, "U": dtype.itemsize // 4 or 1}.get(dtype.kind, 1)
        kind = {"c": "f", "U": "u"}.get(dtype.kind, dtype.kind)
        if dtype.type.__module__ == "ml_dtypes":
            kind = "bfloat16" if dtype.name == "bfloat16" else "V"
        flags = 0 if dtype.isnative else _SWAPPED
        yield _line(name, offset, kind, dtype.itemsize // parts, count * parts, flags)
        return
    for item, start in _items(name, offset, dtype.itemsize, count):
        for field in dtype.names:
            field_type, field_offset = dtype.fields[field][:2]
            yield from _dtype_lines(field_type, _within(item, field), start + field_offset)


def _bits_of(descriptor: Any) -> str:
    """Before Python 3.14, a bit-field's `size` holds both numbers."""
    if hasattr(descriptor, "bit_size"):
        return f"{descriptor.bit_offset} {descriptor.bit_size}"
    return f"{descriptor.size & 0xFFFF} {descriptor.size >> 16}"


def _ctypes_lines(
    c_type: Any, name: str, offset: int, flags: int, bits: str = "0 0"
) -> Iterator[str]:
    count = 1
    while issubclass(c_type, ctypes.Array):
        count, c_type = count * c_type._length_, c_type._type_
    size = ctypes.sizeof(c_type)
    if not issubclass(c_type, _CTYPES_RECORDS):
        letter = getattr(c_type, "_type_", None)
        kind = _KINDS.get(letter, "") if isinstance(letter, str) else "u"  # else it is a pointer
        is_swapped = size > 1 and issubclass(c_type, getattr(c_type, "__ctype_be__", ()))
        yield _line(name, offset, kind, size, count, flags | _SWAPPED * is_swapped, bits)
        return
    flags |= _IN_UNION * issubclass(c_type, ctypes.Union)
    for item, start in _items(name, offset, size, count):
        for base in reversed(c_type.__mro__):
            fields = vars(base).get("_fields_", ())
            if len({field[0] for field in fields}) < len(fields):
                raise ArgumentTypeError(f"{base.__name__} has two fields of one name")
            for field, field_type, *width in fields:
                descriptor = vars(base)[field]
                inner = item if field in getattr(base, "_anonymous_", ()) else _within(item, field)
                place = _bits_of(descriptor) if width else "0 0"
                yield from _ctypes_lines(field_type, inner, start + descriptor.offset, flags, place)


@functools.lru_cache(maxsize=256)
def _layout_of_dtype(dtype: Any) -> str | None:
    return "".join(_dtype_lines(dtype, "", 0)) if dtype.names else None


@functools.lru_cache(maxsize=256)
def _layout_of_ctype(c_type: Any) -> str:
    return "".join(_ctypes_lines(c_type, "", 0, 0))


def _ctype_of(value: Any) -> Any:
    """The type of a ctypes structure, or of the structures in an array; else None."""
    c_type: Any = type(value)
    while issubclass(c_type, ctypes.Array):
        c_type = c_type._type_
    return c_type if issubclass(c_type, _CTYPES_RECORDS) else None


def bytes_of(records: Any) -> Any:
    """A view of records as uint8, with one more axis. None for any other buffer."""
    if c_type := _ctype_of(records):
        size = ctypes.sizeof(c_type)
        view = memoryview((ctypes.c_ubyte * ctypes.sizeof(records)).from_buffer(records))
        return view.cast("B").cast("B", (view.nbytes // size, size)) if view.nbytes else None
    dtype = getattr(records, "dtype", None)
    if dtype is None or dtype.kind != "V" or dtype.type.__module__ != "numpy":
        return None
    _layout_of_dtype(dtype)  # It names a field that holds objects, which cannot be viewed.
    return sys.modules["numpy"].asarray(records)[..., None].view("uint8")


def bits_of(array: Any) -> tuple[Any, str] | None:
    """For a NumPy array of a type of ml_dtypes: a view of it as integers, and the type's name."""
    dtype = array.dtype
    if dtype.name not in _EXTENDED or not dtype.isnative:
        return None
    return array.view(f"u{dtype.itemsize}"), dtype.name


def names_of(value: Any) -> list[str]:
    """The names of an object's fields. A plain object's methods are among them."""
    if isinstance(value, (Sequence, ctypes.Array)):
        return list(getattr(value, "_fields", ()))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [field.name for field in dataclasses.fields(value)]
    return dir(value)


def layout_of(record: Any) -> str | None:
    """Of one record, or of each in an array. None for raw bytes."""
    if c_type := _ctype_of(record):
        return _layout_of_ctype(c_type)
    if isinstance(record, memoryview):
        return layout_of(record.obj)
    dtype = getattr(record, "dtype", None)
    if dtype is None:
        raise ArgumentTypeError(
            f"the fields of a {type(record).__name__} cannot be checked: pass its bytes()"
        )
    return _layout_of_dtype(dtype)
