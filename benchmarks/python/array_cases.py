"""A case is an array program at one size, with its inputs and NumPy's answer."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import array_programs
import function_programs
import more_programs
import numpy as np

# The error allowed, as a share of an array's largest element. JAX multiplies matrices in TF32.
TOLERANCES = {"float16": 2e-2, "float32": 1e-4, "float64": 1e-10, "kmeans": 1e-3, "logistic": 1e-3}
FUNCTIONS = [step.__name__ for step in function_programs.SMALL_AND_LARGE]
TOLERANCES |= dict.fromkeys(FUNCTIONS, 0) | {"fft": 1e-5}


def put(a: Any, key: Any, value: Any) -> Any:
    a[key] = value
    return a


def launch_start(n: int, rng: Any) -> Any:
    return [np.zeros(n, "float32")], [rng.integers(1, 8, n).astype("float32")]


def launch(xp: Any, put: Any, y: Any, x: Any) -> Any:
    """What the tiny kernel of torch-launch computes."""
    return (y + x,)


Program = tuple[Callable[..., Any], Callable[..., Any], Sequence[int]]

PROGRAMS: dict[str, Program] = {
    step.__name__: (getattr(module, f"{step.__name__}_start"), step, sizes)
    for module in (array_programs, more_programs, function_programs)
    for step, sizes in module.SMALL_AND_LARGE.items()
} | {"torch-launch": (launch_start, launch, [1024])}


class Case:
    def __init__(self, name: str, size: str) -> None:
        self.name = name
        self.start, self.step, sizes = PROGRAMS[name]
        self.n = sizes[size == "large"]
        # NumPy takes up to a second for a large step, and half precision soon drifts.
        self.checked_steps = 1 if name in ("layers", *FUNCTIONS) else 2 if size == "large" else 8
        # A function's calls are independent, so polykern could overlap them, or skip all but one.
        self.is_one_call = name in FUNCTIONS
        self.making_inputs, self.making_answer = threading.Lock(), threading.Lock()
        self._inputs: Any = None
        self._answer: Any = None

    def inputs(self) -> Any:
        """The first state and the constants. They are shared, so nothing may change them."""
        with self.making_inputs:
            if self._inputs is None:
                self._inputs = self.start(self.n, np.random.default_rng(0))
            return self._inputs

    def answer(self) -> Any:
        with self.making_answer:
            if self._answer is None:
                first, constants = self.inputs()
                state = [a.copy() for a in first]
                for _ in range(self.checked_steps):
                    state = self.step(np, put, *state, *constants)
                self._answer = state
            return self._answer

    def check(self, state: Sequence[Any]) -> None:
        for index, (actual, expected) in enumerate(zip(state, self.answer(), strict=True)):
            what = f"wrong result: array {index} of the state"
            if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
                found, wanted = (f"{a.dtype}{list(a.shape)}" for a in (actual, expected))
                raise ValueError(f"{what} is {found}, not {wanted}")
            tolerance = TOLERANCES[self.name if self.name in TOLERANCES else expected.dtype.name]
            error, largest = np.abs(actual - expected).max(), np.abs(expected).max()
            if not error <= tolerance * largest:
                raise ValueError(f"{what} is off by {error:.3g}, in values up to {largest:.3g}")
