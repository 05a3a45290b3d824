"""Finishes queued work at exit, where a fault that nobody saw makes the process fail."""

import atexit
import contextlib
import os
import sys
import threading
from typing import NoReturn

from polykern import _core


def _cover_multiprocessing_child() -> None:
    """Such a child ends in os._exit, which runs no exit handler, and has no hook for its status."""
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
    # The only hook that every version runs at the end of such a child. It refuses during an exit.
    with contextlib.suppress(RuntimeError):
        threading._register_atexit(_cover_multiprocessing_child)  # type: ignore[attr-defined]
