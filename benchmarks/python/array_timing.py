"""Warms up, checks and times the rows of the group `arrays`. suite/arrays.c asks for them.

Compiling takes far longer than timing. So the rows of several cases are prepared side by side, as
many as the device's memory allows, and only then is each row timed with nothing else running.
"""

import gc
import json
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial

import array_runners as runners
from array_cases import Case
from array_runners import Runner
from optional_imports import Message, require

BYTES_FOR_A_CASE = 6 << 30  # for all the contenders of a large one
THREADS, JAX_THREADS = 8, 16  # More would only queue for the GIL and the driver.
COMPILING_PROCESSES = 4  # for each library; a GPU is slow to open for more
RUNS = 7
STEADY_RUNS, GAIN = 2, 0.97
FIRST = "-first"

Row = tuple[str, str, str]  # the benchmark, the size and the contender


def variants(row: Row, case: Case, request: Message) -> list[Callable[[], Runner]]:
    """The ways to run a row, of which the fastest counts."""
    benchmark, _, contender = row
    options = request["options"] | ({"fusion": "off"} if contender == "polykern-unfused" else {})
    if benchmark == "torch-launch" and contender == "cupy":
        return [partial(runners.CuPyOnTorch, case)]
    if benchmark == "torch-launch":
        return [partial(runners.PolykernOnTorch, case, options)]
    if benchmark.endswith(FIRST):
        return [partial(runners.FirstStep, case, options)]
    if contender == "cupy":
        return [partial(runners.CuPy, case)]
    if contender == "jax":
        return [partial(runners.Jax, case, donates) for donates in (False, True)]
    if contender == "torch-graph":
        return [partial(runners.TorchGraph, case)]
    if contender in ("javascript", "java"):
        return [partial(runners.Language, case, options, request["scripts"].get(contender))]
    return [
        partial(runners.Polykern if options["fusion"] == "off" else runners.Fused, case, options)
    ]


def most_warm_ups(request: Message) -> int:
    """On the CPU nearly all the time is in the kernels, so there is little to warm up."""
    return 1 if request["options"]["backend"] == "cpu" else 30


def waited_for_compiler(runner: Runner) -> bool:
    was_compiling = runner.is_compiling()
    while runner.is_compiling():
        time.sleep(0.005)
    return was_compiling


def prepare(make: Callable[[], Runner], request: Message) -> Runner:
    """Checks the results only after the fused kernels have been compiled."""
    runner = make()
    try:
        for _ in range(most_warm_ups(request)):
            runner.run(min(4 * runner.case.checked_steps, runner.most_steps))
            if not waited_for_compiler(runner):
                break
        runner.run(runner.case.checked_steps)
        runner.case.check(runner.results())
    except BaseException:
        runner.close()
        raise
    return runner


def warm_up(runner: Runner, most_runs: int) -> tuple[int, int]:
    """Runs until the time stops falling. Returns the steps of a run, and the number of runs."""
    steps, best, steady, count = 1, float("inf"), 0, 0
    while steady < STEADY_RUNS and count < most_runs:
        seconds, count = runner.run(steps), count + 1
        is_falling = waited_for_compiler(runner) or seconds < GAIN * best
        steady, best = 0 if is_falling else steady + 1, min(best, seconds)
        while best < runner.least_seconds and steps < runner.most_steps:
            steps, best, steady = 2 * steps, 2 * best, 0
    return steps, count


def measure(runner: Runner, request: Message) -> Message:
    try:
        runner.take_over()
        steps, warm_ups = warm_up(runner, most_warm_ups(request))
        times = [runner.run(steps) / steps for _ in range(request["runs"] or RUNS)]
    finally:
        fields = runner.close()
    fields |= {"n": runner.case.n, "steps": steps}
    return {"times": times, "warm_ups": warm_ups, "fields": fields}


def cases_at_once(options: Message) -> int:
    if options["backend"] == "cpu":
        return 1
    with require("polykern").Context(**options) as context:
        return max(1, int(context.getdevice(0).properties.freeDeviceMemory) // BYTES_FOR_A_CASE)


prepared: dict[Row, list[Future[Runner]]] = {}


def fill_disk_cache(rows: list[Row], request: Message) -> None:
    """Runs rows in a worker of their own, since NVRTC compiles little in parallel within one."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        for row in rows:
            ours.sendall(json.dumps(request | {"rows": [row], "runs": 1}).encode() + b"\n")
        ours.shutdown(socket.SHUT_WR)
        subprocess.run([sys.executable, *sys.orig_argv[1:]], stdin=theirs.fileno(), check=False)


def load_ahead(cases: dict[Row, Case], request: Message) -> None:
    """Imports the libraries, while other processes compile and NumPy works out the answers."""
    programs = sorted({case.name for case in cases.values()} - {"torch-launch"})
    is_worth_it = len(programs) > 1 and request["options"]["backend"] != "cpu"
    with ThreadPoolExecutor(len(cases) + 2 * COMPILING_PROCESSES) as threads:
        for library in {"polykern-python", "cupy"} & {row[2] for row in cases if is_worth_it}:
            rows = [(name, "small", library) for name in programs]
            for first in range(min(COMPILING_PROCESSES, len(rows))):
                threads.submit(fill_disk_cache, rows[first::COMPILING_PROCESSES], request)
        for case in set(cases.values()):
            threads.submit(case.answer)
        for module in ("cupy", "jax", "torch"):
            if any(module in name for row in cases for name in row):
                threads.submit(require, module)


def next_batch(rows: list[Row], options: Message) -> dict[Row, Case]:
    """The first of the rows and as many of the others as fit, with their cases."""
    case_of, most_large = cache(Case), cases_at_once(options)
    batch: dict[Row, Case] = {}
    large: set[str] = set()
    for row in rows:
        name, size = row[0].removesuffix(FIRST), row[1]
        if size == "large":
            large.add(name)
        if len(large) > most_large:
            break
        batch[row] = case_of(name, size)
    return batch


def prepare_batch(cases: dict[Row, Case], request: Message) -> None:
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)  # Otherwise each call of a library waits 5 ms to get the GIL back.
    load_ahead(cases, request)
    # XLA chooses its kernels by timing them, so no other library may use the GPU meanwhile.
    for is_jax in (False, True):
        with ThreadPoolExecutor(JAX_THREADS if is_jax else THREADS) as threads:
            for row, case in cases.items():
                if (row[2] == "jax") == is_jax:
                    ways = variants(row, case, request)
                    prepared[row] = [threads.submit(prepare, way, request) for way in ways]
    sys.setswitchinterval(interval)
    gc.collect()
    gc.freeze()  # Otherwise one library's collections would search the objects of all.


def serve(request: Message) -> Message:
    """Measures the first of request["rows"]. The others will be asked for next."""
    rows: list[Row] = [tuple(row) for row in request["rows"]]
    if rows[0] not in prepared:
        prepare_batch(next_batch(rows, request["options"]), request)
    results = [measure(way.result(), request) for way in prepared.pop(rows[0])]
    return min(results, key=lambda result: statistics.median(result["times"]))
