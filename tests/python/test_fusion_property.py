"""Random array programs give the same bits, and the same errors, with fusion on and off.

FUSION_PROGRAMS=200 runs more of them, and FUSION_PROGRAMS=200:300 a range of seeds.
"""

import os

import pytest
from random_programs import outcomes_of, write_program

import polykern as pk

SEEDS = range(*map(int, os.environ.get("FUSION_PROGRAMS", "4").split(":")))
STEPS = 24


def run(fusion, lines):
    """Gives the outcomes and the number of launches."""
    with pk.Context(fusion=fusion) as cu:
        outcomes = outcomes_of(cu, lines)
        return outcomes, cu.stats()["launches"]


def shrink(fusion, lines):
    """Removes lines for as long as the program still differs."""
    size = len(lines)
    while size := size // 2:
        for start in reversed(range(0, len(lines), size)):
            fewer = lines[:start] + lines[start + size :]
            if run(fusion, fewer)[0] != run("off", fewer)[0]:
                lines = fewer
    return lines


def check(fusion, lines, expected):
    """Gives the number of launches."""
    outcomes, launches = run(fusion, lines)
    if outcomes != expected:
        program = "\n".join(shrink(fusion, lines))
        pytest.fail(f"fusion={fusion} changes the outcome of:\n{program}", pytrace=False)
    return launches


@pytest.mark.parametrize("seed", SEEDS)
def test_fusion_changes_no_result(seed):
    with pk.Context(fusion="off") as cu:
        lines, expected = write_program(cu, seed, STEPS)
        unfused = cu.stats()["launches"]
    assert check("eager", lines, expected) < unfused
    check("auto", lines, expected)


@pytest.mark.parametrize(
    "line",
    [
        pytest.param("u[1:] += 1; see(u[1:] * u[:-1])", id="a shifted view of what is written"),
        pytest.param("t = u * 2; u += 1; t = t + u; see(t)", id="a write before a reader"),
        pytest.param("t = u * 2; s = t + 1; u += s; see(u); see(t)", id="a kept intermediate"),
    ],
)
def test_each_rule_is_needed_whatever_the_seeds(line):
    lines = ["u = cu.array(data(0, 300, 300), 'float32')", *[line] * 3]
    expected, unfused = run("off", lines)
    assert not any(isinstance(outcome, str) for _, outcome in expected)
    assert check("eager", lines, expected) <= unfused
