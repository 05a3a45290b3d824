"""Finishes queued work at exit, where an unreported fault makes the process fail."""

import atexit
import contextlib
import os
import sys
import threading
from typing import NoReturn

from polykern import _core


def _finish_in_multiprocessing_child() -> None:
    """Wraps os._exit. Such a child ends with it, and so runs no atexit handler."""
    process = sys.modules.get("multiprocessing.process")
    if process is None or process.parent_process() is None:
        return
    exit_at_once = os._exit

    def finish_and_exit(status: int) -> NoReturn:
        has_failed = _core.finish_all()
        exit_at_once(status or int(has_failed))

    os._exit = finish_and_exit


def register() -> None:
    atexit.register(_core.finish_all)
    # This is the only hook that every Python version runs at the end of a multiprocessing child.
    # Registering raises RuntimeError if the interpreter is already shutting down.
    with contextlib.suppress(RuntimeError):
        threading._register_atexit(_finish_in_multiprocessing_child)  # type: ignore[attr-defined]
