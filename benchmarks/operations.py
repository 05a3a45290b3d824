"""Times array operations against a device-to-device copy, CuPy and torch, and checks each result.

    python benchmarks/operations.py [--elements N] [--side N]

It needs a GPU, CuPy and torch. The exit status is 1 if a result is wrong.
"""

import argparse
import functools
import importlib
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import polykern as pk

Work = Callable[[], Any]

ROUNDS = 5
ROUND_SECONDS = 0.008
SLOW_SECONDS = 0.1  # a call that takes this long is timed once
EXPRESSION = "sum((a*a - b*b) * w)"


@dataclass
class Row:
    name: str
    seconds: float
    rival: str
    rival_seconds: float
    copy_share: float | None = None

    def __str__(self) -> str:
        share = "" if self.copy_share is None else f"{self.copy_share:.0%} of copy"
        return (
            f"{self.name:<26}{self.seconds * 1e3:9.4f} ms {share:>13}  {self.rival:<10}"
            f"{self.rival_seconds * 1e3:9.4f} ms {self.rival_seconds / self.seconds:7.2f}x"
        )


class Bench:
    def __init__(self, elements: int) -> None:
        self.cupy: Any = importlib.import_module("cupy")
        # With fusion, the repeats of an operation would share a kernel and its reads.
        self.context = pk.Context(backend="cuda", fusion="off")
        self.wrong: list[str] = []
        self.ours = self.inputs(self.context, elements)
        # CuPy gets copies, since each launch on shared memory would pay for synchronisation.
        self.theirs = [self.cupy.from_dlpack(x.copy()).copy() for x in self.ours]
        a, b = self.theirs[0], self.cupy.empty_like(self.theirs[0])
        (seconds,) = self.compare(lambda: b.data.copy_from_device_async(a.data, a.nbytes))
        self.copy_rate = 2 * a.nbytes / seconds

    @staticmethod
    def inputs(context: pk.Context, elements: int) -> list[Any]:
        return [
            context.random.uniform(elements, seed=seed, dtype="float32", high=high)
            for seed, high in enumerate([2, 1, 1])
        ]

    def time_calls(self, work: Work, calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        self.context.synchronize()
        self.cupy.cuda.Device().synchronize()
        return (time.perf_counter() - start) / calls

    def compare(self, *works: Work) -> list[float]:
        """The median seconds for a call of each. They alternate, so clock drift affects all."""
        for work in works:
            self.time_calls(work, 1)
        times = [[self.time_calls(work, 1)] for work in works]
        for _ in range(ROUNDS):
            for work, seen in zip(works, times, strict=True):
                if seen[0] < SLOW_SECONDS:
                    seen.append(self.time_calls(work, max(1, int(ROUND_SECONDS / seen[0]))))
        return [statistics.median(seen[1:] or seen) for seen in times]

    def check(self, name: str, ours: Any, expected: Any, tolerance: float) -> None:
        cupy = self.cupy
        actual = cupy.from_dlpack(ours) if isinstance(ours, pk.Array) else cupy.asarray(ours)
        expected = cupy.asarray(expected)
        if expected.dtype.kind == "f":
            is_close = cupy.allclose(actual, expected, rtol=tolerance, atol=0)
        else:
            is_close = cupy.array_equal(actual, expected)
        if actual.shape != expected.shape or not is_close:
            self.wrong.append(name)

    def line(self, source: str, bytes_each: int) -> Row:
        """Runs the same line of Python on both libraries' arrays."""
        code = compile(source, source, "eval")

        def bind(library: Any, arrays: list[Any]) -> Work:
            names = dict(zip("abw", arrays, strict=True))
            names |= {"xp": library, "m": arrays[0].reshape(-1, 4096)}
            return lambda: eval(code, names)

        ours, theirs = bind(self.context, self.ours), bind(self.cupy, self.theirs)
        is_sum = "sum" in source or "mean" in source or "dot" in source
        self.check(source, ours(), theirs(), 1e-3 if is_sum else 1e-6)
        seconds, rival = self.compare(ours, theirs)
        share = bytes_each * self.ours[0].size / seconds / self.copy_rate
        return Row(source, seconds, "CuPy", rival, share)

    def lines(self) -> Iterator[Row]:
        yield self.line("a + b", 12)
        yield self.line("a * 2.5", 8)
        yield self.line("a < b", 9)
        yield self.line("xp.exp(a)", 8)
        yield self.line("a.astype('float16')", 6)
        yield self.line("float(a.sum())", 4)
        yield self.line("float(a.mean())", 4)
        yield self.line("float(a.max())", 4)
        yield self.line("int(a.argmax())", 4)
        yield self.line("float(a.dot(b))", 8)
        yield self.line("a.sum(keepdims=True)", 4)
        yield self.line("m + b[:4096]", 8)
        yield self.line("m.sum(axis=0)", 4)
        yield self.line("m.sum(axis=1)", 4)
        yield self.line("a[1:] + b[:-1]", 12)

    def fusion(self) -> Iterator[Row]:
        def line(xp: Any, a: Any, b: Any, w: Any) -> Any:
            return xp.sum((a * a - b * b) * w)

        def line_in_cupy(a: Any, b: Any, w: Any) -> Any:  # cupy.fuse names its kernel after this.
            return line(self.cupy, a, b, w)

        theirs, (a, b, w) = self.cupy.fuse(line_in_cupy), self.theirs
        with pk.Context(backend="cuda", fusion="eager") as context:
            ours = self.inputs(context, a.size)
            expected = ((a * a - b * b) * w).sum(dtype="float64")
            self.check(EXPRESSION, float(line(context, *ours)), expected, 1e-6)
            seconds, plain, fused = self.compare(
                lambda: float(line(context, *ours)),
                lambda: float(line_in_cupy(a, b, w)),
                lambda: float(theirs(a, b, w)),
            )
        yield Row(EXPRESSION, seconds, "CuPy", plain, 3 * a.nbytes / seconds / self.copy_rate)
        yield Row(EXPRESSION, seconds, "cupy.fuse", fused)

    def overhead(self) -> Iterator[Row]:
        a, b, _ = self.inputs(self.context, 1024)
        c, d = (x[:1024] for x in self.theirs[:2])
        seconds, rival = self.compare(lambda: a + b, lambda: c + d)
        yield Row("a + b, 1024 elements", seconds, "CuPy", rival)

    def product(self, side: int, name: str) -> Row:
        torch: Any = importlib.import_module("torch")
        torch.set_float32_matmul_precision("highest")
        a, b = (self.context.random.normal((side, side), seed=s, dtype=name) for s in (1, 2))
        c, d = (torch.from_dlpack(x.copy()).clone() for x in (a, b))
        actual, expected = torch.from_dlpack(a @ b).float(), (c @ d).float()
        if not (actual - expected).norm() <= expected.norm() * (
            1e-5 if name == "float32" else 5e-3
        ):
            self.wrong.append(f"matmul of {name}")
        seconds, rival = self.compare(lambda: a @ b, lambda: c @ d)
        return Row(f"matmul {side} {name}", seconds, "torch", rival)

    def factorisations(self, *shape: int) -> Iterator[Row]:
        x = self.cupy.from_dlpack(self.context.random.uniform(shape, seed=1)).copy()
        theirs = [x + x.swapaxes(-1, -2) + 2 * shape[-1] * self.cupy.eye(shape[-1]), x[..., :1] + 1]
        ours = [self.context.array(a.get()) for a in theirs]
        for name, count in [("solve", 2), ("inv", 1), ("cholesky", 1)]:
            work = functools.partial(getattr(self.context.linalg, name), *ours[:count])
            rival = functools.partial(getattr(self.cupy.linalg, name), *theirs[:count])
            label = f"{name} {' x '.join(map(str, shape))}"
            if not self.cupy.allclose(self.cupy.from_dlpack(work()), rival(), atol=1e-12):
                self.wrong.append(label)
            seconds, rival_seconds = self.compare(work, rival)
            yield Row(label, seconds, "CuPy", rival_seconds)

    def rows(self, side: int) -> Iterator[Row]:
        yield from self.lines()
        yield from self.fusion()
        yield from self.overhead()
        for shape in [(4096, 4096), (64, 64), (100_000, 3, 3)]:
            yield from self.factorisations(*shape)
        for name in ("float32", "float16", "bfloat16"):
            yield self.product(side, name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--elements", type=int, default=1 << 28, help="a multiple of 4096")
    parser.add_argument("--side", type=int, default=8192, help="the side of the matrices")
    arguments = parser.parse_args()
    bench = Bench(arguments.elements)
    print(f"a device-to-device copy moves {bench.copy_rate / 1e9:.0f} GB/s")
    for row in bench.rows(arguments.side):
        print(row, flush=True)
    for name in bench.wrong:
        print(f"WRONG RESULT: {name}")
    return 1 if bench.wrong else 0


if __name__ == "__main__":
    sys.exit(main())
