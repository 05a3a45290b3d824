"""The names that Python adds to the builtins, on the module and on every Context.

Each is found when it is first used, so that importing polykern does not import NumPy.
"""

import importlib
import math
import types
from typing import Any

from polykern._core import Array
from polykern._errors import MemberError

CONSTANTS: dict[str, Any] = {
    "__array_api_version__": "2025.12",
    "e": math.e,
    "euler_gamma": 0.5772156649015329,
    "inf": math.inf,
    "nan": math.nan,
    "ndarray": Array,
    "newaxis": None,
    "pi": math.pi,
    # NumPy lacks these types, so their names stand for them.
    "bfloat16": "bfloat16",
}

# NumPy's own objects serve wherever no array is involved.
_FROM_NUMPY = """
    bool bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64
    complex128 byte ubyte short ushort intc uintc int_ uint intp uintp long ulong longlong ulonglong
    half single double csingle cdouble dtype generic integer signedinteger unsignedinteger inexact
    floating complexfloating
"""

_HOMES = {
    **dict.fromkeys(_FROM_NUMPY.split(), "numpy"),
    "__array_namespace_info__": "polykern._standard",
}

NAMES = frozenset({*CONSTANTS, *_HOMES})


def member(xp: Any, name: str) -> Any:
    """The value of a name that is no builtin. xp is the module or a Context."""
    if name not in NAMES:
        raise MemberError(f"{xp.__name__} has no attribute '{name}'")
    if name in CONSTANTS:
        return CONSTANTS[name]
    found = getattr(importlib.import_module(_HOMES[name]), name)
    return found if _HOMES[name] == "numpy" else types.MethodType(found, xp)
