"""Programs in GrCUDA's idiom give NumPy's results, in full, under every policy."""

import functools
import importlib

import numpy as np
import pytest
from locations import ROOT

PROGRAMS = ROOT / "benchmarks" / "grcuda"
REPETITIONS = 2

# The small size and the large one. Few are whole warps or blocks, so that the edges count.
SIZES = {
    "saxpy": (1501, 500_001),
    "b1": (1001, 500_001),
    "b5": (601, 20_001),
    "b6": (50, 2001),
    "b7": (601, 20_001),
    "b8": (37, 500),
    "b9": (1101, 20_001),
    "b10": (80, 500),
}

# Between them, these give each of GrCUDA's single-GPU options each of its values.
POLICIES = {
    "default": [],
    "sync": ["--execution=sync"],
    "grcuda-defaults": [
        "--grcuda.ExecutionPolicy=async",
        "--grcuda.DependencyPolicy=no-const",
        "--grcuda.RetrieveNewStreamPolicy=reuse",
        "--grcuda.RetrieveParentStreamPolicy=same-as-parent",
    ],
    "always-new": [
        "--grcuda.DependencyPolicy=with-const",
        "--grcuda.RetrieveNewStreamPolicy=always-new",
        "--grcuda.RetrieveParentStreamPolicy=disjoint",
        "--grcuda.InputPrefetch=true",
        "--grcuda.ForceStreamAttach=true",
    ],
}

# An element may be off by this share of its own size, plus its output's mean size where terms
# cancel. The unit is one rounding. Sums have no fixed order, so the bounds leave a few times the
# error that is seen at the large sizes.
SINGLE, DOUBLE = 2.0**-24, 2.0**-53
TOLERANCES = {
    "saxpy": {"y": 0},  # small integers are exact
    # The input rounds once and is squared. The total has 16 warps' sums, each of 5 shuffles.
    "b1": {"x1": 4 * SINGLE, "y1": 4 * SINGLE, "total": 32 * SINGLE},
    "b5": {"prices": 256 * DOUBLE},  # a price is a difference of two terms 4 times its size
    # Both exponentiate sums of 200 terms, so an absolute error in the sum becomes a relative one.
    # The Bayes sums are near 450, and the ridge sums near 10.
    "b6": {"r1": 4096 * SINGLE, "r2": 1024 * SINGLE},
    "b7": {"authorities": 64 * SINGLE, "hubs": 64 * SINGLE},  # five rounds of sum and divide
    "b8": {"image": 128 * SINGLE},  # Sobel takes differences of blurs, which are then stretched
    "b9": {"x": 256 * SINGLE},  # x falls from 1 to about 0.1, and keeps the errors of the start
    "b10": {"features": 64 * SINGLE, "score": 32 * SINGLE},  # the weights have both signs
}
CANCELLING = {"b8", "b9", "b10"}

# Starting Python costs more than a program does, so one process runs them all.
RUN_EACH = """
import runpy, sys
sys.path.insert(0, {folder!r})
for sys.argv in {commands!r}:
    sys.modules.pop("harness", None)  # it holds the outputs of the program before
    runpy.run_path(sys.argv[0], run_name="__main__")
"""


@functools.cache
def numpy_results(name, n):
    return getattr(importlib.import_module("reference"), name)(n)


def check_labels(labels, r1, r2):
    """A near-tie may go either way, so labels must follow exactly from the checked scores."""
    votes = r1.astype(np.float32) + r2.astype(np.float32)
    np.testing.assert_array_equal(labels, votes.reshape(labels.size, -1).argmax(1))


def check_outputs(name, outputs, expected):
    assert expected.keys() == TOLERANCES[name].keys()
    for repetition in range(REPETITIONS):
        for output, tolerance in TOLERANCES[name].items():
            values, key = np.ravel(expected[output]), f"{output}.{repetition}"
            floor = tolerance * np.abs(values).mean() if name in CANCELLING else 0
            assert values.any()
            np.testing.assert_allclose(
                outputs[key], values, tolerance, floor, False, f"{name} {key}"
            )
        if name == "b6":
            check_labels(*(outputs[f"{key}.{repetition}"] for key in ("labels", "r1", "r2")))


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("size", ["small", pytest.param("large", marks=pytest.mark.gpu)])
def test_every_program_matches_numpy(size, policy, run_python, tmp_path, monkeypatch):
    sizes = {name: both[size == "large"] for name, both in SIZES.items()}
    commands = [[f"{PROGRAMS}/{name}.py", str(n), f"{name}.npz"] for name, n in sizes.items()]
    (tmp_path / "each.py").write_text(RUN_EACH.format(folder=str(PROGRAMS), commands=commands))
    result = run_python("-m", "polykern", *POLICIES[policy], "each.py", cwd=tmp_path, timeout=600)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr

    monkeypatch.syspath_prepend(PROGRAMS)
    for name, n in sizes.items():
        with np.load(tmp_path / f"{name}.npz") as outputs:
            check_outputs(name, outputs, numpy_results(name, n))


def test_demo_draws_the_set_and_finds_its_area(run_python):
    result = run_python(PROGRAMS.parents[1] / "examples" / "demo.py")
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    assert "@" * 20 in result.stdout
    area = float(result.stdout.split("covers about ")[1].split(";")[0])
    assert 1.50 <= area <= 1.56  # points that escape late count as inside
    assert "refused" in result.stdout
