"""Starts worker.py. polykern-bench embeds this folder, and passes each file as an argument.

The arguments are the folder that holds the polykern package, and then each file's name and text.
"""

import sys

# The working directory must not supply modules.
sys.path[:] = filter(None, [sys.argv[1], *sys.path])

from importlib import abc, import_module, machinery  # noqa: E402
from types import ModuleType  # noqa: E402

SOURCES = dict(zip(sys.argv[2::2], sys.argv[3::2], strict=True))


class Embedded(abc.MetaPathFinder, abc.Loader):
    def find_spec(self, name: str, *_: object, **__: object) -> machinery.ModuleSpec | None:
        return machinery.ModuleSpec(name, self) if f"{name}.py" in SOURCES else None

    def exec_module(self, module: ModuleType) -> None:
        file = f"{module.__name__}.py"
        exec(compile(SOURCES[file], file, "exec"), vars(module))


sys.meta_path.insert(0, Embedded())
import_module("worker").serve()
