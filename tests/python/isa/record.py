"""Records a GPU's answers to every instruction form: `python -m isa.record FILE`.

Workers compile and run the batches. One that fails is split, and tried again by new workers, since
a fault ends a process's use of the GPU. Forms that stay unanswered are listed, and the rest saved.
"""

import argparse
import functools
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import polykern as pk

from . import answers
from .forms import Form

MOST_WORKERS = 8  # each takes a context, and the driver makes those one at a time
PARTS = 7


class Worker:
    """The state of one process of the pool."""

    context: pk.Context | None = None
    faulted = False


def attempt(backend: str, batch: list[Form]) -> tuple[list[Form], list[bytes] | str | None]:
    """Gives the batch back, with its answers, an error, or None if it was not tried."""
    if Worker.faulted:
        return batch, None
    try:
        Worker.context = Worker.context or pk.Context(backend=backend)
        return batch, answers.run(Worker.context, batch)
    except pk.Error as error:
        Worker.faulted = isinstance(error, pk.FaultError)
        return batch, str(error)


def split(batch: list[Form]) -> list[list[Form]]:
    return [batch[i::PARTS] for i in range(min(PARTS, len(batch)))]


def record(backend: str, forms: list[Form], seconds: float) -> dict[Form, bytes]:
    deadline = time.monotonic() + seconds
    found: dict[Form, bytes] = {}
    errors: dict[Form, str] = {}
    pending = answers.batches(forms)
    while pending and time.monotonic() < deadline:
        workers = min(MOST_WORKERS, len(os.sched_getaffinity(0)), len(pending))
        with multiprocessing.get_context("fork").Pool(workers) as pool:
            outcomes = pool.imap_unordered(functools.partial(attempt, backend), pending)
            count, pending = len(pending), []
            for _ in range(count):
                try:
                    batch, outcome = outcomes.next(max(deadline - time.monotonic(), 0))
                except multiprocessing.TimeoutError:
                    break
                if outcome is None:
                    pending.append(batch)
                elif isinstance(outcome, str):
                    errors.update(dict.fromkeys(batch, outcome))
                    pending += split(batch) if len(batch) > 1 else []
                else:
                    found.update(zip(batch, outcome, strict=True))
    for form in forms:
        if form not in found:
            print(f"no answer to {form.code}: {errors.get(form, 'out of time')}", file=sys.stderr)
    return found


def device_name(backend: str) -> str:
    if backend != "cuda" or not shutil.which("nvidia-smi"):
        return f"an unnamed {backend} device"
    query = ["nvidia-smi", "--id=0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    return subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--backend", default="cuda")
    parser.add_argument("--seconds", type=float, default=120, help="when to stop and save")
    options = parser.parse_args()
    forms = list(dict.fromkeys(form for family in answers.FAMILIES.values() for form in family()))
    device = device_name(options.backend)
    found = record(options.backend, forms, options.seconds)
    if found:
        answers.save(options.file, device, {answers.key(f): found[f] for f in forms if f in found})
    print(f"{device} answered {len(found)} of {len(forms)} forms")
    return int(len(found) < len(forms))


if __name__ == "__main__":
    sys.exit(main())
