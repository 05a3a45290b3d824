"""Call CUDA kernels as plain sequential functions, with or without a GPU.

    import polykern as pk

    x = pk.eval("float[1000]")
    kernel = pk.buildkernel(source, "fill", "pointer, sint32")
    kernel(8, 128)(x, 1000)  # returns at once
    print(x[0])              # waits for the kernel

The members of the namespace CU, such as `buildkernel` and `DeviceArray`, are attributes of this
module. They and the functions below use a default context, which opens on first use.
"""

import atexit as _atexit
import typing as _typing

from polykern import _core, _default, polyglot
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

__version__: str = _core.version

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


def eval(source: str, /) -> _typing.Any:
    """Runs source, such as "float[1000]", and returns the value of its last statement."""
    return _default.context().eval(source)


def array(data: object, dtype: object = None, *, order: str = "C") -> Array:
    """Returns a new array with the shape and elements of data.

    data is an Array, a NumPy array, or anything that numpy.asarray takes. dtype is a NumPy type
    or one of polykern's type names, in which "float" is float32; it defaults to that of data.
    Elements convert by value or are refused. order is "C" or "F", whatever the layout of data.
    """
    return _default.context().array(data, dtype, order=order)


def from_dlpack(tensor: object, /) -> Array:
    """Returns an array that shares the memory of a torch tensor, a CuPy array or the like.

    tensor has __dlpack__ or __cuda_array_interface__, and is on device 0. Every use of
    the array is ordered, before and after, on the stream that is now current in that library.
    """
    return _default.context().from_dlpack(tensor)


def synchronize() -> None:
    """Waits for all queued work."""
    _default.context().synchronize()


def stats() -> dict[str, int]:
    """Returns counters such as launches and bytes_uploaded. Later versions may add some."""
    return _default.context().stats()


def __getattr__(name: str) -> _typing.Any:
    # Tools probe modules for private names, which is no reason to start a driver.
    if name.startswith("_") or hasattr(Context, name):
        raise MemberError(f"module 'polykern' has no attribute '{name}'")
    if name == "dask":  # `from polykern import dask` asks here first
        raise MemberError("polykern.dask is a module, which needs `import polykern.dask`")
    member = getattr(_default.context(), name)
    # Coming here costs more than a launch, and the default context never changes.
    globals()[name] = member
    return member


def __dir__() -> list[str]:
    try:
        members = set(dir(_default.context())) - set(dir(Context))
    except Error:
        members = set()
    return sorted({*__all__, "__version__", *members})


_atexit.register(_core.finish_all)
