"""The default context and its builtins.

It opens on first use, so that neither importing nor naming a builtin touches a driver. A child of
fork() opens its own, and the builtins follow.
"""

import operator
import os
import threading
from typing import Any

from polykern._core import Builtin, Context, Value
from polykern._errors import ArgumentValueError, StateError

# The options for the default context. They override the environment.
options: dict[str, str] = {}

_context: Context | None = None
_opening = threading.RLock()
_inherited: list[Context] = []  # A call that forked may still be using one.


def _make_builtins() -> tuple[dict[str, Builtin], dict[str, Builtin]]:
    by_path = {}
    members: dict[str, dict[str, Any]] = {"linalg": {"LinAlgError": ArgumentValueError}}
    for path, description in Builtin._descriptions().items():
        owner, _, name = path.rpartition(".")
        by_path[path] = Builtin(path, description, members.setdefault(path, {}))
        members.setdefault(owner or "CU", {})[name] = by_path[path]
    return by_path, members["CU"]


_by_path, builtins = _make_builtins()


def context() -> Context:
    global _context
    if _context is None:
        with _opening:
            if _context is None:
                opened = Context(**options)
                root = opened.eval("CU")  # A Context would remember names that bindall may hide.
                for path, builtin in _by_path.items():
                    builtin._bind(operator.attrgetter(path)(root))
                _context = opened
    return _context


def is_open() -> bool:
    return _context is not None


def is_default(given: Context) -> bool:
    return given is _context


def has_added(name: str) -> bool:
    """Whether bindall has put the name in CU, where it may hide an array function."""
    if _context is None or hasattr(Context, name):
        return False
    try:
        found = getattr(_context.CU, name, None)
    except StateError:  # It is closed.
        return False
    return isinstance(found, Value) and not (name in builtins and builtins[name]._holds(found))


def evaluate(source: str) -> Any:
    """A source that only names a builtin, such as "CU", gives a Builtin, which survives a fork."""
    path = source.removeprefix("CU::").replace("::", ".") if isinstance(source, str) else ""
    builtin = _by_path.get(path)
    if builtin is None:
        return context().eval(source)
    name = path.partition(".")[0]
    if _context and (has_added(name) or source.partition(".")[0] in _context.TOOLS.variables()):
        return _context.eval(source)
    return builtin


def _reset_after_fork() -> None:
    """Runs in a fork's child. The lock is replaced, since its holder may not exist there."""
    global _context, _opening
    _opening = threading.RLock()
    if _context is not None:
        _inherited.append(_context)
    _context = None
    for builtin in _by_path.values():
        builtin._bind(None)


os.register_at_fork(after_in_child=_reset_after_fork)
