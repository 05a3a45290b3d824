"""float32 and the like: NumPy's scalar types, except that they convert an Array on its device.

Each is a subclass that passes for NumPy's class. It has no instances, since it makes NumPy's.
"""

import functools
from typing import Any

from polykern._core import Array


class ScalarType(type):
    _numpy: type

    def __call__(cls, *args: Any) -> Any:
        if len(args) == 1 and type(args[0]) is Array:  # A 0-d array has a subclass.
            return args[0].astype(cls, copy=False)
        return cls._numpy(*args)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, cls._numpy)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls._numpy)

    def __eq__(cls, other: object) -> Any:
        return cls._numpy == (other._numpy if isinstance(other, ScalarType) else other)

    def __hash__(cls) -> int:
        return hash(cls._numpy)


@functools.cache
def standing_for(base: type) -> type:
    return ScalarType(base.__name__, (base,), {"__module__": "polykern", "_numpy": base})
