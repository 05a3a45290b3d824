"""Keeps a pool of processes alive when a value in a task or a result cannot be unpickled.

A pool unpickles outside the `try` that guards a task. An error there kills the worker, or the
thread that collects results, and Pool.map then waits for ever. So the error is raised at the
value's first use instead. In a worker, that is inside the task.
"""

import functools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from polykern._core import Array

_POOLS = ("multiprocessing.pool", "multiprocessing.spawn", "concurrent.futures.process")
_TRANSPORTS = ("multiprocessing.connection", "multiprocessing.queues")
_OF_THE_CLASS = ("__doc__", "__new__", "__class_getitem__")


def _is_pool(frame: FrameType | None) -> bool:
    while frame and frame.f_globals.get("__name__") in _TRANSPORTS:
        frame = frame.f_back
    return frame is not None and frame.f_globals.get("__name__") in _POOLS


def _placeholder(error: Exception, reduced: tuple[Any, ...]) -> object:
    """Gives an object that raises the error on any use. It can be shown, hashed and pickled."""

    def fail(*args: object, **keywords: object) -> NoReturn:
        raise error

    special = [name for name in vars(Array) if name.startswith("__") and name not in _OF_THE_CLASS]
    members: dict[str, object] = dict.fromkeys(
        [*special, "__call__", "__str__", "__format__", "__getattr__", "__setattr__"], fail
    )
    members.update(
        __class__=property(fail),  # for isinstance()
        __getattribute__=object.__getattribute__,
        __hash__=object.__hash__,
        __reduce_ex__=lambda self, protocol: reduced,
        __repr__=lambda self: f"<a polykern value that could not be loaded: {error}>",
    )
    return type("Unloaded", (), members)()


def deferring_errors(load: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps the function that pickles call. Outside a pool, its errors are raised at once."""

    @functools.wraps(load)
    def wrapper(*args: Any) -> Any:
        try:
            return load(*args)
        except Exception as error:
            if not _is_pool(sys._getframe().f_back):
                raise
            return _placeholder(error, (wrapper, args))

    return wrapper
