"""What Dask's workers run. Dask may share any block or use it again, so none is ever written."""

import operator
import pickle
from typing import Any

import numpy

from polykern import _default
from polykern._core import Array
from polykern._errors import ArgumentValueError


def copy_to_device(block: Any, type_name: str) -> Array:
    return _default.context().array(block, type_name)


def zeros(type_name: str, shape: tuple[int, ...]) -> Array:
    array: Array = _default.context().DeviceArray(type_name, *shape)
    return array


def of_shape(block: Array, shape: tuple[int, ...]) -> Array:
    if block.shape != shape:
        raise ArgumentValueError(
            f"a block has the shape {block.shape}, and its Dask array's chunks say {shape}"
        )
    return block


def number(block: Any) -> Any:
    return numpy.asanyarray(block)[()]


def launch(code: bytes, shape: tuple[Any, ...], outputs: tuple[int, ...], *args: Any) -> Any:
    pickle.loads(code)(*shape)(*args)
    return operator.itemgetter(*outputs)(args)


def evaluate(code: bytes, out: Array, *args: Any) -> Any:
    return pickle.loads(code)(*args, out=out)
