"""The names that Python adds to the builtins, on the module and on every Context.

Each is found when it is first used, so that importing polykern does not import NumPy.
"""

import functools
import importlib
import math
import sys
import types
from collections.abc import Callable
from typing import Any

from polykern import _default
from polykern._core import Array
from polykern._errors import ArgumentValueError, MemberError

_SCALAR_TYPES = """
    bool_ int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64
    complex128 byte ubyte short ushort intc uintc int_ uint intp uintp longlong ulonglong half
    single double csingle cdouble bool long ulong
"""
# NumPy's own objects serve wherever the work is the host's.
_FROM_NUMPY = """
    dtype generic integer signedinteger unsignedinteger inexact floating complexfloating True_
    False_ isscalar iterable s_ index_exp ndindex ndenumerate nditer errstate seterr geterr
    printoptions set_printoptions get_printoptions array2string array_str savetxt binary_repr
    base_repr format_float_positional format_float_scientific broadcast min_scalar_type poly1d
    polynomial isfortran
"""
_NEW_IN_NUMPY_2 = {"bool": "bool_", "long": "int_", "ulong": "uint"}
_UPLOADING = """
    frombuffer fromfile fromiter fromstring genfromtxt loadtxt
    poly polyadd polyder polydiv polyint polymul polysub roots
"""


def _attribute(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _submodule(name: str, find: Callable[[str], Any], **members: Any) -> types.ModuleType:
    """Makes a module that can be imported, and that asks `find` for the members that it lacks."""

    def missing(member: str) -> Any:
        if member.startswith("_"):  # Tools probe every module for such names.
            raise MemberError(f"{module.__name__} has no attribute '{member}'")
        return find(member)

    module = sys.modules[f"polykern.{name}"] = types.ModuleType(f"polykern.{name}")
    vars(module).update(members, __getattr__=missing)
    return module


def _in_numpy(module: str) -> Callable[[str], Any]:
    return functools.partial(_attribute, module)


def _in_builtins(name: str) -> Any:
    return getattr(_default.builtins["CU"], name)


def _assertion(name: str) -> Any:
    return _attribute("polykern._spellings", "taking_copies")(_attribute("numpy.testing", name))


_CONSTANTS: dict[str, Any] = {
    "__array_api_version__": "2025.12",
    "e": math.e,
    "euler_gamma": 0.5772156649015329,
    "inf": math.inf,
    "nan": math.nan,
    "newaxis": None,
    "pi": math.pi,
    "ndarray": Array,
    "AxisError": ArgumentValueError,
    "exceptions": _submodule(
        "exceptions", _in_numpy("numpy.exceptions"), AxisError=ArgumentValueError
    ),
    "lib": _submodule(
        "lib",
        _in_numpy("numpy.lib"),
        stride_tricks=_submodule("lib.stride_tricks", _in_builtins),
    ),
    "testing": _submodule("testing", _assertion),
    "typing": _submodule("typing", _in_numpy("numpy.typing")),
    # NumPy lacks these types, so their names stand for them.
    **{name: name for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2")},
}

# Each of these is a function or a class, whose first parameter is the namespace.
_OWN = {
    "__array_namespace_info__": "polykern._standard",
    **dict.fromkeys(
        ["issubdtype", "vectorize", "mgrid", "ogrid", "r_", "c_"], "polykern._spellings"
    ),
}

NAMES = frozenset({*_CONSTANTS, *_OWN, *(_SCALAR_TYPES + _FROM_NUMPY + _UPLOADING).split()})


def member(xp: Any, name: str) -> Any:
    """The value of a name that is no builtin. xp is the module or a Context."""
    if name not in NAMES:
        raise MemberError(f"{xp.__name__} has no attribute '{name}'")
    if name in _CONSTANTS:
        return _CONSTANTS[name]
    if name in _OWN:
        found = _attribute(_OWN[name], name)
        return found(xp) if isinstance(found, type) else types.MethodType(found, xp)
    found = _attribute("numpy", _NEW_IN_NUMPY_2.get(name, name))
    if name in _UPLOADING.split():
        return _attribute("polykern._spellings", "uploading")(xp, found)
    if name in _SCALAR_TYPES.split():
        return _attribute("polykern._scalar_types", "standing_for")(found)
    return found


def with_names(listed: set[str]) -> set[str]:
    return listed | NAMES


def register_submodules() -> None:
    """Lets `from polykern.random import normal` work, though these namespaces are builtins."""
    for name in {"fft", "linalg", "nn", "random"} & _default.builtins.keys():
        sys.modules[f"polykern.{name}"] = _default.builtins[name]  # type: ignore[assignment]
