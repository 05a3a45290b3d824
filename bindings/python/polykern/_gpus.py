"""Shares out a machine's GPUs among its processes, without starting CUDA.

A process claims a GPU by locking a file, and the lock ends with the process. So a worker that
replaces a dead one finds its GPU free, and no list of claims is needed.
"""

import fcntl
import itertools
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import IO
from urllib.parse import quote

from polykern import _default
from polykern._errors import DriverError, StateError

_VARIABLE = "CUDA_VISIBLE_DEVICES"

_claim: IO[str] | None = None


def _installed() -> list[str]:
    """Gives UUIDs, since nvidia-smi and CUDA number the GPUs differently."""
    program = shutil.which("nvidia-smi")
    if not program:
        return []
    result = subprocess.run([program, "-L"], capture_output=True, text=True, timeout=60)
    if result.returncode and "No devices" not in result.stdout:
        problem = (result.stdout + result.stderr).strip()
        raise DriverError(f"nvidia-smi cannot list the GPUs, so set {_VARIABLE}: {problem}")
    names = re.findall(r"UUID: ([^)\s]+)", result.stdout)
    # A GPU that is split into MIG instances is listed ahead of them, and cannot be used whole.
    return [
        name
        for name, following in itertools.pairwise([*names, ""])
        if name.startswith("MIG") or not following.startswith("MIG")
    ]


def _visible() -> list[str]:
    if _VARIABLE not in os.environ:
        return _installed()
    names = (name.strip() for name in os.environ[_VARIABLE].split(","))
    # As for CUDA, the list ends at the first entry that names no device, such as -1.
    return list(itertools.takewhile(re.compile(r"\d+$|GPU-|MIG-").match, names))


def _lock_least_used(names: list[str]) -> tuple[str, IO[str]]:
    folder = Path(tempfile.gettempdir(), f"polykern-gpus-{os.getuid()}-{socket.gethostname()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise StateError(f"{folder} belongs to another user: remove it, or set TMPDIR")
    sharers = 0
    while True:
        for name in names:
            file = (folder / f"{quote(name, safe='')}.{sharers}").open("a")
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.close()
            else:
                return name, file
        sharers += 1


def claim_one() -> None:
    """Restricts this process to one GPU: the first of those with the fewest claims."""
    global _claim
    names = [] if _claim else _visible()
    if len(names) > 1 and _default.is_open():
        raise StateError(
            "this worker has used polykern already, so its GPU is fixed: register GpuPerWorker "
            "before the first task, or restart the workers"
        )
    if names:
        os.environ[_VARIABLE], _claim = _lock_least_used(names)
