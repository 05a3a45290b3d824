"""What launches, elements and copies cost from Python. See docs/internals/benchmarks.md."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

import numpy as np

import polykern as pk


@contextmanager
def timed(measure: str) -> Iterator[None]:
    start = perf_counter()
    yield
    print(measure, perf_counter() - start)


def check(measure: str, actual: object, expected: float) -> None:
    if actual != expected:
        sys.exit(f"{measure}: got {actual}, not {expected}")


def time_launches(bump: Any, rounds: int, launches: int) -> None:
    x = pk.DeviceArray("double", 32)
    for turn in range(rounds):
        with timed("launch"):
            for _ in range(launches):
                bump(x)
            pk.synchronize()
        check("launch", x[31], (turn + 1) * launches)


def time_elements(rounds: int, count: int) -> None:
    x = pk.DeviceArray("double", count)
    for turn in range(rounds):
        with timed("set"):
            for i in range(count):
                x[i] = i + turn
        check("set", x[count - 1], count - 1 + turn)
        total = 0.0
        with timed("get"):
            for i in range(count):
                total += x[i]
        check("get", total, count * (count - 1) // 2 + count * turn)


def time_copies(bump: Any, rounds: int, count: int) -> None:
    x = pk.DeviceArray("double", count)
    source, target = np.arange(count, dtype=np.float64), np.full(count, -1.0)
    for _ in range(rounds):
        with timed("copy-in"):
            x.copyFrom(source)
            bump(x)
            pk.synchronize()
        check("copy-in", x[0], 1)
        check("copy-in", x[count - 1], count - 1)
    for turn in range(rounds):
        bump(x)
        pk.synchronize()
        with timed("copy-out"):
            x.copyTo(target)
        check("copy-out", target[0], turn + 2)
        check("copy-out", target[-1], count - 1)


def main(source: str, rounds: int, launches: int, elements: int, doubles: int) -> None:
    bump = pk.buildkernel(source, "bump")(1, 32)
    time_launches(bump, rounds, launches)
    time_elements(rounds, elements)
    time_copies(bump, rounds, doubles)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
