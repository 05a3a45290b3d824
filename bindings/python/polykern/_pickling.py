"""Pickling and copying values. The extension imports this on first need.

Every pickle, except that of a 0-d array, is the call `load(version, kind, *fields)`. People store
pickles, so that function must keep its name and its module, and must read every version that was
ever written. The kinds and their fields are:

    array       type name, shape, "C" or "F", the packed little-endian elements
    kernel      builder, code, name, parameters, options, kernels: see runtime/kernel/recipe.h
    configured  kernel, grid, block, shared bytes
    clustered   kernel, cluster, grid, block, shared bytes
"""

import functools
import hashlib
import os
import pickle
import uuid
from typing import Any

from polykern import _core, _default, _numpy, _pools
from polykern._core import Array, Context, Value
from polykern._errors import ArgumentTypeError, UnsupportedError

_VERSION = 1

# ---- Arrays ----


def _blank_like(array: Array) -> Array:
    return _numpy.blank(array._context, array._type_name, array.shape, array.order)


def _copy_of_array(array: Array) -> Array:
    copy = _blank_like(array)
    copy[...] = array
    return copy


def _is_packed(array: Array) -> bool:
    steps = zip(array.strides, _blank_like(array).strides, array.shape, strict=True)
    return all(actual == packed for actual, packed, n in steps if n > 1)


def _array_state(array: Array, protocol: int) -> tuple[Any, ...]:
    mapping = _core.map_bytes(array if _is_packed(array) else _copy_of_array(array))
    # A Pickler keeps its buffers, so staying mapped would lock the array. The mapping still
    # holds the host copy, which changes only after the array is written.
    try:
        data = pickle.PickleBuffer(mapping) if protocol >= 5 else bytes(mapping)
    finally:
        mapping.unmap(False)
    return "array", array._type_name, array.shape, array.order, data


def _load_array(type_name: str, shape: tuple[int, ...], order: str, data: object) -> Array:
    array: Array = _default.context().DeviceArray(type_name, *shape, order)
    _core.write_bytes(array, data)
    return array


# ---- Kernels ----


def _kernel_state(value: Value) -> tuple[Any, ...]:
    try:
        recipe = _core.recipe(value)
    except UnsupportedError as error:
        raise ArgumentTypeError(f"cannot pickle {value!r}: {error}") from None
    if recipe is None:
        raise ArgumentTypeError(
            f"cannot pickle {value!r:.100}: only arrays, kernels and fused expressions can be "
            "pickled, so make it in the process that needs it"
        )
    if "kernel" in recipe:
        shape = tuple(recipe["grid"]), tuple(recipe["block"]), recipe["shared_bytes"]
        if "cluster" in recipe:
            return "clustered", recipe["kernel"], tuple(recipe["cluster"]), *shape
        return "configured", recipe["kernel"], *shape
    names = (recipe[field] for field in ("builder", "code", "name", "parameters"))
    return "kernel", *names, tuple(recipe["options"] or ()), tuple(recipe["kernels"] or ())


# A context keeps what it has compiled until it closes, so a limit here would free little.
@functools.cache
def _load_kernel(
    builder: str,
    code: bytes,
    name: str | None,
    parameters: str | None,
    options: tuple[str, ...],
    kernels: tuple[str, ...],
) -> Any:
    context = _default.context()
    if builder == "bindkernel":
        return context.bindkernel(code, name, parameters)
    source = code.decode(errors="replace")
    if builder == "fuse":
        return context.fuse(source)
    if builder == "buildkernel":
        return context.buildkernel(source, name, parameters, options=options)
    module = context.buildmodule(source.split("\0"), options=options, kernels=kernels)
    return module.kernel(name, parameters)


os.register_at_fork(after_in_child=_load_kernel.cache_clear)


def _load_configured(kernel: Value, *launch_shape: object) -> Any:
    return kernel(*launch_shape)


def _load_clustered(kernel: Value, cluster: object, *launch_shape: object) -> Any:
    return kernel(*launch_shape, cluster=cluster)


# ---- What pickle, copy and Dask call ----


def _state(value: Value, protocol: int) -> tuple[Any, ...]:
    return _array_state(value, protocol) if isinstance(value, Array) else _kernel_state(value)


def reduce(self: Value | Context, protocol: int) -> tuple[Any, ...]:
    if isinstance(self, Context):
        raise ArgumentTypeError("cannot pickle or copy a Context: each process opens its own")
    if isinstance(self, Array) and not self.ndim:
        # As NumPy's scalar, so that a process can take a worker's sum without opening a context.
        return _numpy.to_numpy(self).dtype.type, (self.item(),)
    return load, (_VERSION, *_state(self, protocol))


@_pools.deferring_errors
def load(version: int, *state: Any) -> Any:
    if version > _VERSION:
        raise UnsupportedError(
            f"the pickle has format {version}, and polykern {_core.version} reads up to format "
            f"{_VERSION}: use a newer polykern"
        )
    loaders: dict[str, Any] = {
        "array": _load_array,
        "kernel": _load_kernel,
        "configured": _load_configured,
        "clustered": _load_clustered,
    }
    return loaders[state[0]](*state[1:])


def copy_of(self: Value, memo: object = None, /) -> Value:
    if isinstance(self, Array):
        return _copy_of_array(self)
    if callable(self):
        return self
    raise ArgumentTypeError(f"cannot copy {self!r:.100}: only arrays and functions can be copied")


def token_of(self: Value) -> object:
    try:
        state = _state(self, 5)
    except ArgumentTypeError:
        return uuid.uuid4().hex  # as Dask does for whatever it cannot pickle
    digest = hashlib.sha256()
    for field in state:
        if isinstance(field, (bytes, pickle.PickleBuffer)):
            digest.update(field)
        else:
            digest.update(repr(token_of(field) if isinstance(field, Value) else field).encode())
    return "polykern", digest.hexdigest()
