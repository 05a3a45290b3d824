"""The default context. It opens on first use, so that importing touches no driver."""

import os
import threading

from polykern._core import Context

_context: Context | None = None
_opening = threading.RLock()


def context(**options: str) -> Context:
    """Returns the default context. The options count only in the call that opens it."""
    global _context
    if _context is None:
        with _opening:
            if _context is None:
                _context = Context(**options)
    return _context


def is_open() -> bool:
    return _context is not None


def _renew_lock() -> None:
    """A thread that held the lock at a fork does not exist in the child."""
    global _opening
    _opening = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)
