"""DLPack and the CUDA array interface, both ways. The extension imports this on first need.

The runtime orders all work on shared memory against one stream for each exchange. Neither
protocol says which stream a library goes on to use, so torch and CuPy are asked directly.
"""

import functools
import math
import sys
import weakref
from typing import Any, NamedTuple

import numpy

from polykern import _core, _numpy, _standard
from polykern._core import Array, Context
from polykern._errors import ArgumentTypeError, ArgumentValueError, MemberError, SharingError

_CPU, _CUDA, _CUDA_HOST = 1, 2, 3  # DLPack's device types
_TYPE_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}  # DLPack's, by NumPy's kind
_VERSION = (1, 0)


class _Stream(NamedTuple):
    handle: int
    owner: object = None  # CuPy destroys a stream along with its object


_LEGACY = _Stream(1)


def _torch_stream() -> _Stream | None:
    cuda = sys.modules.get("torch.cuda")
    if cuda is None or not cuda.is_initialized():
        return None
    # torch.cuda.current_stream() costs more than a launch.
    return _Stream(sys.modules["torch"]._C._cuda_getCurrentRawStream(0) or _LEGACY.handle)


def _cupy_stream() -> _Stream | None:
    cuda = sys.modules.get("cupy.cuda")
    if cuda is None:
        return None
    stream = cuda.get_current_stream()
    return _Stream(stream.ptr, stream) if stream.ptr else _LEGACY


def current_streams(_: object, /) -> list[int]:
    """The streams to order a launch with, if it may reach a tensor by its address alone."""
    return list({stream.handle for stream in (_torch_stream(), _cupy_stream()) if stream})


def _is_instance(tensor: object, module: str, name: str) -> bool:
    return isinstance(tensor, getattr(sys.modules.get(module), name, ()))


def _current_stream_of(tensor: object) -> _Stream | None:
    if _is_instance(tensor, "torch", "Tensor"):
        return _torch_stream()
    return _cupy_stream() if _is_instance(tensor, "cupy", "ndarray") else None


# ---- Out ----


def device_of(self: Array) -> tuple[int, int]:
    return (_CUDA if self._context.backend == "cuda" else _CPU, 0)


def _consumers_stream(self: Array, handle: int | None) -> _Stream:
    # -1 leaves the ordering to the consumer, which cannot know the streams in use here.
    if handle is None or handle == -1:
        return _LEGACY
    if not isinstance(handle, int):
        raise ArgumentTypeError(f"the stream must be an int or None, not {type(handle).__name__}")
    if handle < 0 or device_of(self)[0] == _CPU:
        raise ArgumentValueError(f"{handle} is no stream of the {self._context.backend} back end")
    current = _cupy_stream()
    return current if current and current.handle == handle else _Stream(handle)


def to_dlpack(
    self: Array,
    /,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    is_versioned = max_version is not None and max_version[0] >= _VERSION[0]
    if dl_device is None or tuple(dl_device) == device_of(self):
        consumer = _consumers_stream(self, stream)
        source = self._context.array(self) if copy else self
        return _core.export(source, *consumer, is_versioned, bool(copy))
    if tuple(dl_device) != (_CPU, 0):
        raise SharingError(f"the array is on device {device_of(self)}, not on {tuple(dl_device)}")
    if copy is False:
        raise SharingError("the array is on the GPU, and cannot reach the CPU without a copy")
    with Context(backend="cpu") as host:
        return _core.export(host.array(self), *_LEGACY, is_versioned, True)


# __cuda_array_interface__ has no deleter. Its consumer keeps the Array alive, and the Array keeps
# its exports alive through this table. The key is id(), since a weak dictionary would use ==.
_interface_exports: dict[int, dict[int, object]] = {}


class _DataKey(str):
    """The key "data" of an interface, which detects when someone looks up the address.

    Only then does the Array take over the exports. If hasattr() or a debugger fetches the dict and
    drops it, the sharing ends with the dict.
    """

    array: "weakref.ref[Array]"
    exports: dict[int, object]

    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        is_equal = str.__eq__(self, other) is True
        if is_equal and (array := self.array()) is not None:
            if id(array) not in _interface_exports:
                weakref.finalize(array, _interface_exports.pop, id(array), None).atexit = False
            _interface_exports.setdefault(id(array), {}).update(self.exports)
            self.exports = {}
        return is_equal

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, ("data",)


def cuda_array_interface(self: Array) -> dict[str, Any]:
    if device_of(self)[0] != _CUDA or self._type_name in _numpy.NOT_IN_NUMPY:
        raise MemberError("only a GPU array of a NumPy type has __cuda_array_interface__")
    key = _DataKey("data")
    key.array, key.exports = weakref.ref(self), {}
    # The consumer is unknown, so export to every likely stream. Each new export also orders its
    # stream after the others' work.
    for stream in filter(None, (_torch_stream(), _cupy_stream(), _LEGACY)):
        key.exports[stream.handle] = _core.export(self, *stream, True, False)
    dtype = numpy.dtype(self._type_name)
    is_packed = self.strides == tuple(dtype.itemsize * n for n in _c_strides(self.shape))
    return {
        "version": 3,
        "shape": self.shape,
        "strides": None if is_packed or not self.size else self.strides,
        "typestr": dtype.str,
        key: _core.locate(key.exports[_LEGACY.handle]),
        "stream": _LEGACY.handle,
    }


def _c_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


# ---- In ----


def _named_stream(interface: dict[str, Any]) -> _Stream:
    return _Stream(interface.get("stream") or _LEGACY.handle)


def _from_interface(context: Context, tensor: Any) -> Array:
    interface = tensor.__cuda_array_interface__
    dtype, shape = numpy.dtype(interface["typestr"]), tuple(interface["shape"])
    if interface.get("mask") is not None:
        raise SharingError("a masked array cannot be shared")
    if dtype.kind not in _TYPE_CODES or not dtype.isnative or dtype.itemsize > 16:
        raise SharingError(f"no element type matches the array's {dtype.str!r}")
    strides = _c_strides(shape)
    if (in_bytes := interface.get("strides")) is not None:
        if len(in_bytes) != len(shape) or any(n % dtype.itemsize for n in in_bytes):
            raise SharingError(f"the strides {in_bytes} do not step through whole elements")
        strides = tuple(n // dtype.itemsize for n in in_bytes)
    address, is_read_only = interface["data"]
    return _core.adopt_address(
        context,
        address,
        is_read_only,
        _TYPE_CODES[dtype.kind],
        8 * dtype.itemsize,
        shape + strides,
        _named_stream(interface).handle,
        tensor,
    )


def _is_on_host(tensor: Any) -> bool:
    return hasattr(tensor, "__dlpack__") and tensor.__dlpack_device__()[0] in (_CPU, _CUDA_HOST)


def _capsule_of(tensor: Any, stream: int | None) -> object:
    try:
        return tensor.__dlpack__(stream=stream, max_version=_VERSION)
    except TypeError:  # a producer from before DLPack 1.0
        return tensor.__dlpack__(stream=stream)


def _from_gpu(context: Context, tensor: Any) -> Array:
    if not hasattr(tensor, "__dlpack__"):
        return _from_interface(context, tensor)
    if stream := _current_stream_of(tensor):
        return _core.adopt_capsule(context, _capsule_of(tensor, -1), *stream)
    stream = _named_stream(getattr(tensor, "__cuda_array_interface__", {}))
    return _core.adopt_capsule(context, _capsule_of(tensor, stream.handle), stream.handle, tensor)


def from_dlpack(
    self: Context, tensor: Any, /, *, device: str | None = None, copy: bool | None = None
) -> Array:
    _numpy.refuse_masks(tensor)
    _standard.check_device(self, device)
    must_move = device == "cuda" and copy is None and _is_on_host(tensor)
    if copy or must_move:
        return self.array(tensor if isinstance(tensor, Array) else argument(self, tensor))
    if _is_on_host(tensor):
        return _core.adopt_capsule(self, _capsule_of(tensor, None), *_LEGACY)
    if not hasattr(tensor, "__dlpack__") and not hasattr(tensor, "__cuda_array_interface__"):
        raise ArgumentTypeError(
            f"a {type(tensor).__name__} has neither __dlpack__ nor __cuda_array_interface__"
        )
    return _from_gpu(self, tensor)


# ---- Arguments ----
#
# The extension's reader.c explains readers. It takes a table, or else the steps that give a
# tensor's contiguity, address, count, shape and dtype, then DLPack's types and the current stream.

_TABLE = "__dlpack_c_exchange_api__"
_REAL_TYPES = {
    dtype: _TYPE_CODES[dtype.kind] << 8 | 8 * dtype.itemsize
    for dtype in map(numpy.dtype, "?bBhHiIlLqQefd")
}
_BFLOAT16 = 4 << 8 | 16


def _cupy_steps(cupy: Any) -> tuple[object, ...]:
    stream = cupy.cuda.get_current_stream
    return "_c_contiguous", ("data", "ptr"), "size", "shape", "dtype", _REAL_TYPES, stream


def _torch_steps(torch: Any) -> tuple[object, ...]:
    def is_contiguous(tensor: Any) -> object:
        return tensor.is_cuda and tensor.is_contiguous()

    types = {getattr(torch, dtype.name, dtype): code for dtype, code in _REAL_TYPES.items()}
    types[torch.bfloat16] = _BFLOAT16
    stream = functools.partial(torch._C._cuda_getCurrentRawStream, 0)
    return is_contiguous, torch.Tensor.data_ptr, torch.Tensor.numel, "shape", "dtype", types, stream


@functools.lru_cache(64)
def _add_reader(kind: type) -> None:
    """A subclass gets no reader, since it may give its tensors another meaning."""
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if cupy and kind is cupy.ndarray:
        _core.add_reader(kind, None, _cupy_steps(cupy))
    elif torch and kind in (torch.Tensor, torch.nn.Parameter):
        _core.add_reader(kind, "requires_grad", getattr(kind, _TABLE, None) or _torch_steps(torch))
    elif _TABLE in vars(kind):
        _core.add_reader(kind, None, vars(kind)[_TABLE])


def argument(self: Context, tensor: Any, /) -> object:
    """What the runtime is given for a tensor: a shared array, or else a host buffer."""
    if _is_on_host(tensor):
        if "bfloat16" in str(getattr(tensor, "dtype", "")):
            raise ArgumentTypeError(
                "a host tensor is read through NumPy, which has no bfloat16: convert it, move it "
                "to the GPU, or on the CPU back end pass from_dlpack(tensor)"
            )
        return numpy.from_dlpack(tensor)
    kind: type = type(tensor)
    _add_reader(kind)
    return _from_gpu(self, tensor)
