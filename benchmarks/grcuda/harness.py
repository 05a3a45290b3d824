"""What the programs share. Each runs as `python -m polykern PROGRAM [SIZE [OUTPUT.npz]]`."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import polyglot

REPETITIONS = 2
KERNELS = Path(__file__).parent.parent / "kernels"
IN, OUT, INT = "const pointer", "pointer", "sint32"
_saved: dict[str, Any] = {}


def size(default: int) -> int:
    return int(sys.argv[1]) if len(sys.argv) > 1 else default


def array(declaration: str) -> Any:
    return polyglot.eval(language="grcuda", string=declaration)


def fill(target: Any, values: Any) -> None:
    for i, value in enumerate(values.ravel().tolist()):
        target[i] = value


def upload(element: str, values: Any) -> Any:
    result = array(f"{element}[{values.size}]")
    fill(result, values)
    return result


def kernel(file: str, name: str, *parameters: str) -> Any:
    buildkernel = polyglot.eval(language="grcuda", string="buildkernel")
    return buildkernel((KERNELS / f"{file}.cu").read_text(), name, ", ".join(parameters))


def report(repetition: int, **outputs: Any) -> None:
    """Prints the end of each output, and saves all of it if a file was named."""
    for name, output in outputs.items():
        values = np.array([x if isinstance(x, (int, float)) else list(x) for x in output]).ravel()
        print(f"repetition {repetition}: {name} ends with {values[-1]:g}")
        _saved[f"{name}.{repetition}"] = values
    if len(sys.argv) > 2:
        np.savez(sys.argv[2], **_saved)
