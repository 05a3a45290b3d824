"""Times the programs that the scheduler's heuristics exist for, which the suite does not have.

    python benchmarks/heuristics.py [NAME...]

To learn what a heuristic gains, disable it in the source and run this again on the same GPU.
docs/internals/architecture.md says which program goes with which heuristic.
"""

import itertools
import random
import sys
import time
from collections.abc import Iterator

import numpy as np

import polykern as pk

SOURCE = """
extern "C" __global__ void spin(int *out, const int *in, long long microseconds) {
    long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start) :: "memory");
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now) :: "memory");
    while (now - start < 1000 * microseconds);
    *out += *in;
}
template <int N> __global__ void add(int *y, const int *x) { *y += *x + N; }
"""


def work(microseconds: float) -> None:
    until = time.perf_counter() + microseconds / 1e6
    while time.perf_counter() < until:
        pass


class Programs:
    """Each public method is a program, which yields after each round."""

    def __init__(self, context: pk.Context) -> None:
        names = [f"add<{n}>" for n in range(8)]
        module = context.buildmodule(SOURCE, kernels=names)
        self._context = context
        self._spin = module.kernel("spin")(1, 1)
        self._tiny = [module.kernel(name)(1, 1) for name in names]
        self._small = [context.DeviceArray("int", 32) for _ in names]
        self._large = context.DeviceArray("int", 4 << 20)
        self._random = random.Random(1)

    def host_works(self) -> Iterator[None]:
        for launch in itertools.count(1):
            self._spin(*self._small[:2], 25)
            work(25)
            if launch % 4 == 0:
                yield

    def unrelated_long(self, short_rounds: int = 0) -> Iterator[None]:
        a, b, c = self._small[:3]
        for number in itertools.count():
            microseconds = 0 if number < short_rounds else 1000
            self._spin(a, b, microseconds)
            self._spin(c, b, 0)
            work(c[0] + microseconds)
            yield

    def turns_long(self) -> Iterator[None]:
        return self.unrelated_long(short_rounds=200)

    def many_runs(self) -> Iterator[None]:
        runs = [self._random.choices(self._tiny, k=10) for _ in range(100)]
        while True:
            for run in runs:
                for kernel in run:
                    kernel(*self._small[:2])
                self._context.synchronize()
            yield

    def odd_period(self) -> Iterator[None]:
        choose, sample = self._random.choice, self._random.sample
        body = [(choose(self._tiny), *sample(self._small, 2)) for _ in range(67)]
        while True:
            for kernel, y, x in body * 150:
                kernel(y, x)
            yield

    def temporaries(self) -> Iterator[None]:
        y = x = self._context.DeviceArray("float", 1000)
        while True:
            for _ in range(200):
                y = (y * 0.5 + x) - x * 0.25
            yield

    def large_temporary(self) -> Iterator[None]:
        x = self._context.DeviceArray("float", 64 << 20)
        while True:
            (x + x).free()
            yield

    def write_then_work(self) -> Iterator[None]:
        while True:
            self._map("rw")
            work(400)
            self._spin(self._small[0], self._large, 0)
            yield

    def work_then_read(self) -> Iterator[None]:
        while True:
            self._spin(self._large, self._small[0], 0)
            work(400)
            self._map("r")
            yield

    def irregular_reads(self) -> Iterator[None]:
        while True:
            for launches in range(1, 6):
                for _ in range(launches):
                    self._spin(self._large, self._small[0], 0)
                self._map("r")
            yield

    def refill(self) -> Iterator[None]:
        data = np.ones(16 << 20, np.int32)
        x = self._context.array(data)
        while True:
            for _ in range(4):
                x.copyFrom(data)
                self._spin(self._small[0], x, 2000)
            yield

    def write_and_read_back(self) -> Iterator[None]:
        x, y = self._small[:2]
        while True:
            for _ in range(100):
                self._tiny[0](y, x)
                x[0] = 1 - x[0]
            yield

    def medium_copies(self) -> Iterator[None]:
        data = np.ones(1 << 19, np.int32)
        x = self._context.array(data)
        while True:
            x.copyFrom(data)
            self._spin(x, self._small[0], 0)
            x.copyTo(data)
            yield

    def _map(self, mode: str) -> None:
        with self._large.mapped(mode):
            pass


def seconds_for_a_round(context: pk.Context, program: Iterator[None]) -> float:
    """The mean over 0.1 s, since some heuristics pay only now and then."""
    start, rounds = time.perf_counter(), 0
    while not rounds or time.perf_counter() - start < 0.1:
        next(program)
        context.synchronize()
        rounds += 1
    return (time.perf_counter() - start) / rounds


def main() -> None:
    known = [name for name in vars(Programs) if not name.startswith("_")]
    for name in sys.argv[1:] or known:
        if name not in known:
            sys.exit(f"no program is called {name}; there are: {', '.join(known)}")
        # Fusion would remove the temporaries that two of the programs are about.
        with pk.Context(fusion="off") as context:
            program = getattr(Programs(context), name)()
            _warm_up, *times = (seconds_for_a_round(context, program) for _ in range(4))
            print(f"{name:<20}{sorted(times)[1] * 1e6:9.0f} µs")


if __name__ == "__main__":
    main()
