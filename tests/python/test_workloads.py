"""Programs in GrCUDA's idiom give NumPy's results, in full, under every policy."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

PROGRAMS = Path(__file__).parents[2] / "benchmarks" / "grcuda"
SIZES = {
    "saxpy": (1001, 500_001),
    "b1": (1001, 500_001),
    "b5": (100, 20_001),
    "b6": (50, 2001),
    "b7": (101, 20_001),
    "b8": (37, 500),
    "b9": (101, 20_001),
    "b10": (60, 500),
}
POLICIES = [
    "",
    "ExecutionPolicy=sync",
    "DependencyPolicy=no-const RetrieveNewStreamPolicy=always-new RetrieveParentStreamPolicy=same-as-parent",
    "DependencyPolicy=with-const RetrieveParentStreamPolicy=disjoint InputPrefetch=true",
]


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("large", [False, pytest.param(True, marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", SIZES)
def test_program_matches_numpy(name, large, policy, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(PROGRAMS)
    n, saved = SIZES[name][large], tmp_path / "outputs.npz"
    flags = [f"--grcuda.{setting}" for setting in policy.split()]
    command = [sys.executable, "-m", "polykern", *flags, PROGRAMS / f"{name}.py", str(n), saved]
    subprocess.run(command, check=True, timeout=300)

    # b6 exponentiates float32 scores near 500, which magnifies their rounding.
    tolerance = {"b5": 1e-10, "b6": 1e-3}.get(name, 1e-4)
    with np.load(saved) as actual:
        for output, values in getattr(importlib.import_module("reference"), name)(n).items():
            for repetition in range(2):
                np.testing.assert_allclose(
                    actual[f"{output}.{repetition}"],
                    np.ravel(values),
                    rtol=tolerance,
                    atol=tolerance * np.abs(values).mean(),
                    err_msg=output,
                )
