"""Imports the libraries that the Python contenders need, and notes their versions."""

import importlib
import platform
import threading
from typing import Any

Message = dict[str, Any]

versions = {"python": platform.python_version()}
importing = threading.Lock()  # The large libraries import each other, in cycles.


class Unavailable(Exception):
    """Something is not installed."""


def require(name: str) -> Any:
    try:
        with importing:
            module = importlib.import_module(name)
    except ImportError as error:
        raise Unavailable(f"cannot import {name}: {error}") from error
    if hasattr(module, "__version__"):
        versions[name] = module.__version__
    return module
