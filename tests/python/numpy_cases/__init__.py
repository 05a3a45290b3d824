"""Cases that hold array functions to NumPy. test_functions.py runs them.

A case draws arguments for a function. Each NumPy array among them, at any depth, reaches polykern
as an array with the same strides. Each kernel costs a compile, so a case draws few types.
"""

import dataclasses
import re
from collections.abc import Callable

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import polykern as pk


@dataclasses.dataclass
class Case:
    name: str
    draw: Callable
    run: Callable | None
    reference: Callable | None
    tolerance: float


CASES = []


def case(names, *, run=None, reference=None, tolerance=0):
    """Registers `draw(draw, name)`, which returns `call(...)`, for each of the names.

    `run(xp, name, ...)` replaces the plain call on both sides, and `reference(name, ...)` replaces
    NumPy's side. `tolerance` counts machine epsilons, relative to the result's largest element.
    """

    def register(draw):
        CASES.extend(Case(name, draw, run, reference, tolerance) for name in names.split())
        return draw

    return register


def array_functions():
    """Maps each array function's name to its signature and help, which its aliases share."""
    described = pk._core.Builtin._descriptions().items()
    found = {name: re.fullmatch(r"<function [\w.]+(\(.*)>", text) for name, text in described}
    return {name: match[1] for name, match in found.items() if match}


def call(*args, **keywords):
    return args, keywords


def small_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4):
    return hnp.array_shapes(
        min_dims=min_dims, max_dims=max_dims, min_side=min_side, max_side=max_side
    )


@st.composite
def arrays(draw, types="float64", shape=None, low=-9, high=9):
    """Small numbers of one of the types, often repeated, and sometimes in a strided view."""
    dtype = np.dtype(draw(st.sampled_from(types.split())))
    shape = shape if isinstance(shape, tuple) else draw(small_shapes() if shape is None else shape)
    generator = np.random.default_rng(draw(st.integers(0, 1000)))
    step = draw(st.sampled_from([1, 1, -2])) if shape else 1
    stored = (*shape[:-1], shape[-1] * abs(step)) if shape else ()
    if dtype.kind in "fc":
        real, imaginary = generator.integers(low * 4, high * 4 + 1, (2, *stored)) / 4
        values = real + 1j * imaginary if dtype.kind == "c" else real
    elif dtype.kind == "b":
        values = generator.integers(0, 2, stored)
    else:
        values = generator.integers(max(low, np.iinfo(dtype).min), high + 1, stored)
    values = np.array(values, dtype)
    return values[..., ::step] if shape else values


def axes(rank):
    return st.integers(-rank, rank - 1) if rank else st.none()
