"""A runner takes the steps of one case with one library."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from array_cases import Case, put
from optional_imports import Message, Unavailable, require

NOT_FOUND_STATUS = 127
# The shell outlives this process if that is interrupted, and the files may be large.
CLEAN_UP_AFTER = """trap 'rm -rf "$0"' EXIT; trap exit INT; sh "$@" """
TINY_KERNEL = """
extern "C" __global__ void add(float *y, const float *x, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] += x[i];
}"""


class Runner:
    """Runners are made, warmed up and checked side by side, on threads. They are timed alone."""

    # A run must be so long that the wait at its end does not matter.
    least_seconds, most_steps = 0.01, 1024
    xp: Any
    state: Sequence[Any] = ()

    def __init__(self, case: Case) -> None:
        self.case = case
        if case.is_one_call:
            self.most_steps = 1
        self.first, self.constants = ([self.upload(a) for a in some] for some in case.inputs())

    def upload(self, array: Any) -> Any:
        return self.xp.array(array)

    def download(self, array: Any) -> Any:
        return np.asarray(array)

    def copy(self, array: Any) -> Any:
        return array.copy()

    def wait(self) -> None:
        raise NotImplementedError

    def advance(self, steps: int) -> None:
        step, xp, constants = self.case.step, self.xp, self.constants
        state, self.state = self.state, ()
        for _ in range(steps):
            state = step(xp, put, *state, *constants)
        self.state = state

    def run(self, steps: int) -> float:
        """Times `steps` steps from the first state."""
        self.state = [self.copy(a) for a in self.first]
        self.wait()
        start = time.perf_counter()
        self.advance(steps)
        self.wait()
        return time.perf_counter() - start

    def results(self) -> list[Any]:
        return [self.download(a) for a in self.state]

    def is_compiling(self) -> bool:
        return False

    def take_over(self) -> None:
        """Called once no other runner is at work."""

    def close(self) -> Message:
        """Returns further fields for the row."""
        self.state = self.first = self.constants = []
        return {}


class Polykern(Runner):
    def __init__(self, case: Case, options: Message) -> None:
        self.context = require("polykern").Context(**options)
        # The builtins are looked up once, as they are for the module `polykern`.
        names = [name for name in dir(self.context) if not name.startswith("_")]
        self.xp = SimpleNamespace(**{name: getattr(self.context, name) for name in names})
        super().__init__(case)

    def upload(self, array: Any) -> Any:
        return self.context.array(array).copy()  # The copy is made on the device.

    def wait(self) -> None:
        self.context.synchronize()

    def is_compiling(self) -> bool:
        return bool(self.context.stats()["compiling"])

    def close(self) -> Message:
        counters = self.context.stats()
        self.context.close()
        return {**super().close(), "counters": counters}


class Fused(Polykern):
    least_seconds = 0.05  # The device starts late, once operations have gathered.


class FirstStep(Polykern):
    """Each run is one step in a new context, which finds its kernels in the disk cache."""

    least_seconds, most_steps = 0, 1

    def __init__(self, case: Case, options: Message) -> None:
        super().__init__(case, options)
        self.options = options

    def run(self, steps: int) -> float:
        self.context.close()
        super().__init__(self.case, self.options)
        return super().run(steps)


class CuPy(Runner):
    def __init__(self, case: Case) -> None:
        self.xp = require("cupy")
        super().__init__(case)

    def download(self, array: Any) -> Any:
        return array.get()

    def wait(self) -> None:
        self.xp.cuda.get_current_stream().synchronize()

    def close(self) -> Message:
        fields = super().close()
        self.xp.get_default_memory_pool().free_all_blocks()
        return fields


class Jax(Runner):
    """One jitted step. With `donates`, it may store the new state over the old."""

    def __init__(self, case: Case, donates: bool) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Others need memory too.
        self.jax, self.xp, self.donates = require("jax"), require("jax.numpy"), donates
        if self.jax.default_backend() != "gpu":
            raise Unavailable("jax finds no GPU")
        first = case.inputs()[0]
        self.needs_x64 = any(a.dtype == "float64" for a in first)

        def step(*arrays: Any) -> Any:
            return case.step(self.xp, lambda a, key, value: a.at[key].set(value), *arrays)

        self.step = self.jax.jit(step, donate_argnums=range(len(first)) if donates else ())
        with self.precision():
            super().__init__(case)

    def precision(self) -> Any:
        home = self.jax if hasattr(self.jax, "enable_x64") else require("jax.experimental")
        return home.enable_x64(self.needs_x64)

    def wait(self) -> None:
        self.jax.block_until_ready(self.state)

    def advance(self, steps: int) -> None:
        step, constants, state = self.step, self.constants, self.state
        for _ in range(steps):
            state = step(*state, *constants)
        self.state = state

    def run(self, steps: int) -> float:
        with self.precision():
            return super().run(steps)

    def close(self) -> Message:
        return {**super().close(), "donates": self.donates}


class OnTorch(Runner):
    def __init__(self, case: Case) -> None:
        self.xp = require("torch")
        if not self.xp.cuda.is_available():
            raise Unavailable("torch finds no GPU")
        super().__init__(case)

    def upload(self, array: Any) -> Any:
        return self.xp.from_numpy(array).cuda()

    def download(self, array: Any) -> Any:
        return array.cpu().numpy()

    def copy(self, array: Any) -> Any:
        return array.clone()

    def wait(self) -> None:
        self.xp.cuda.synchronize()


class TorchGraph(OnTorch):
    """A step as one CUDA graph. Each replay starts from the first state, which saves a copy."""

    graph: Any = None

    def take_over(self) -> None:
        """Another thread's allocations could break a capture. Until this, steps run eagerly."""
        self.graph = self.xp.cuda.CUDAGraph()
        with self.xp.cuda.graph(self.graph, capture_error_mode="thread_local"):
            self.outputs = self.case.step(self.xp, put, *self.first, *self.constants)
        self.run(1)
        self.case.check(self.results())

    def advance(self, steps: int) -> None:
        if not self.graph:
            return super().advance(steps)
        for _ in range(steps):
            self.graph.replay()
        self.state = self.outputs


class PolykernOnTorch(OnTorch):
    def __init__(self, case: Case, options: Message) -> None:
        super().__init__(case)
        self.context = require("polykern").Context(**options)
        self.add = self.context.buildkernel(TINY_KERNEL, "add")

    def advance(self, steps: int) -> None:
        add, (y,), (x,), n = self.add, self.state, self.constants, self.case.n
        for _ in range(steps):
            add(4, 256)(y, x, n)

    def close(self) -> Message:
        counters = self.context.stats()
        self.context.close()
        return {**super().close(), "counters": counters}


class CuPyOnTorch(OnTorch):
    """CuPy gets bare addresses. It shares the default stream with torch, which keeps the order."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.add = require("cupy").RawKernel(TINY_KERNEL, "add")

    def advance(self, steps: int) -> None:
        add, (y,), (x,), n = self.add, self.state, self.constants, np.int32(self.case.n)
        for _ in range(steps):
            add((4,), (256,), (y.data_ptr(), x.data_ptr(), n))


class Language(Runner):
    """A program in another language. docs/internals/benchmarks.md has the protocol."""

    least_seconds = 0.1  # Every run must have its share of garbage collections.

    def __init__(self, case: Case, options: Message, script: str | None) -> None:
        if not script:
            raise Unavailable("its program was not built beside this command")
        self.case, self.folder = case, tempfile.TemporaryDirectory(prefix="polykern-bench-")
        first, constants = case.inputs()
        paths = [Path(self.folder.name, f"{i}.npy") for i in range(len(first) + len(constants))]
        for path, array in zip(paths, [*first, *constants], strict=True):
            np.save(path, array)
        self.state_paths = paths[: len(first)]
        variables = {f"POLYKERN_{name.upper()}": value for name, value in options.items()}
        self.process = subprocess.Popen(
            [
                "sh",
                "-c",
                CLEAN_UP_AFTER,
                self.folder.name,
                script,
                case.name,
                str(len(first)),
                *paths,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | variables,
            text=True,
        )

    def ask(self, request: str) -> float:
        assert self.process.stdin and self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            os.write(self.process.stdin.fileno(), f"{request}\n".encode())
        if reply := self.process.stdout.readline():
            return float(reply)
        if self.process.wait() == NOT_FOUND_STATUS:
            raise Unavailable("its runtime is missing")
        raise RuntimeError(f"its program ended with status {self.process.returncode}")

    def run(self, steps: int) -> float:
        return self.ask(str(steps))

    def results(self) -> list[Any]:
        self.ask("save")
        results = [np.load(path) for path in self.state_paths]
        self.folder.cleanup()
        return results

    def is_compiling(self) -> bool:
        return self.ask("compiling") > 0

    def close(self) -> Message:
        self.process.communicate()
        self.folder.cleanup()
        return {}
