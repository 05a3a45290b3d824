"""Call CUDA kernels as plain sequential functions, with or without a GPU.

    import polykern as pk

    x = pk.eval("float[1000]")
    kernel = pk.buildkernel(source, "fill", "pointer, sint32")
    kernel(8, 128)(x, 1000)  # returns at once
    print(x[0])              # waits for the kernel

The module is also an array library: it follows the array API standard, and has NumPy's everyday
names, so that many programs run after `import polykern as np`.

The members of the namespace CU are attributes of this module. They use a default context, which
opens at the first call. A child of fork() opens its own. Here they are:

"""

import os as _os
import sys as _sys
import typing as _typing

from polykern import _core, _default, _exit, _namespace, polyglot
from polykern._core import Array, Context, Value
from polykern._errors import (
    ArgumentTypeError,
    ArgumentValueError,
    BoundsError,
    CompileError,
    DriverError,
    Error,
    FaultError,
    FileError,
    MemberError,
    OutOfMemoryError,
    ParseError,
    SharingError,
    StateError,
    UndefinedError,
    UnsupportedError,
)

if _typing.TYPE_CHECKING:
    from polykern import nn as nn

__version__: str = _core.version

# help() puts the pages of NumPy's classes before the functions, so the docstring lists those too.
__doc__ = (__doc__ or "") + "\n".join(
    f"    {builtin!r}".replace("<function ", "", 1).replace("<namespace ", "namespace ", 1)[:-1]
    for builtin in _default.builtins.values()
)

__all__ = [
    "ArgumentTypeError",
    "ArgumentValueError",
    "Array",
    "BoundsError",
    "CompileError",
    "Context",
    "DriverError",
    "Error",
    "FaultError",
    "FileError",
    "MemberError",
    "OutOfMemoryError",
    "ParseError",
    "SharingError",
    "StateError",
    "UndefinedError",
    "UnsupportedError",
    "Value",
    "array",
    "eval",
    "from_dlpack",
    "polyglot",
    "stats",
    "synchronize",
]
# `import *` must not hide Python's builtins, its standard modules, matplotlib's show or torch's nn.
_TAKEN = """
    abs all any bool complex divmod help input len max min pow print round str sum
    copy random select trace typing show nn
"""
__all__.extend(
    sorted(
        {name for name in (*_default.builtins, *_namespace.NAMES) if not name.startswith("_")}
        - set(_TAKEN.split())
    )
)


def eval(source: str, /) -> _typing.Any:
    """Runs source, such as "float[1000]", and returns the value of its last statement."""
    return _default.evaluate(source)


def array(
    data: object,
    dtype: object = None,
    *,
    copy: bool | None = True,
    order: str = "C",
    ndmin: int = 0,
) -> Array:
    """Returns a new array with the shape and elements of data.

    data is an Array, a NumPy array, or anything that numpy.asarray takes. dtype defaults to that of
    data. A type such as int or numpy.float32 converts as in NumPy, but the integers of an array
    must fit. With one of polykern's type names, in which "float" is float32, elements convert by
    value or are refused. order is "C" or "F", whatever the layout of data. copy and ndmin are
    NumPy's.
    """
    return _default.context().array(data, dtype, copy=copy, order=order, ndmin=ndmin)


def from_dlpack(tensor: object, /, *, device: str | None = None, copy: bool | None = None) -> Array:
    """Returns an array that shares the memory of a torch tensor, a CuPy array or the like.

    tensor has __dlpack__ or __cuda_array_interface__, and is on device 0. Every use of
    the array is ordered, before and after, on the stream that is now current in that library.
    With copy=True, or a device that the tensor is not on, the array is a copy.
    """
    return _default.context().from_dlpack(tensor, device=device, copy=copy)


def synchronize() -> None:
    """Waits for all queued work."""
    _default.context().synchronize()


def stats() -> dict[str, int]:
    """Returns counters such as launches and bytes_uploaded. Later versions may add some."""
    return _default.context().stats()


# The names that bindall has added to CU, and that were asked for here.
_added: list[str] = []


def __getattr__(name: str) -> _typing.Any:
    if _default.has_added(name):
        member = getattr(_default.context(), name)
        _added.append(name)
    elif name in _default.builtins:
        member = _default.builtins[name]
    elif name == "dask":  # `from polykern import dask` asks here first
        raise MemberError("polykern.dask is a module, which needs `import polykern.dask`")
    else:
        member = _namespace.member(_sys.modules[__name__], name)
    globals()[name] = member  # Cache it: __getattr__ costs more than a launch.
    return member


def __dir__() -> list[str]:
    members = set(dir(_default.builtins["CU"])) - set(dir(_core.Builtin))
    return sorted({*__all__, "__version__", *members, *_namespace.NAMES})


def _forget_added() -> None:
    while _added:
        globals().pop(_added.pop(), None)


_os.register_at_fork(after_in_child=_forget_added)
_namespace.register_submodules()
_exit.register()
