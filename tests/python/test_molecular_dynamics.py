"""examples/molecular_dynamics.py: its cell lists miss no pair, and its steps conserve energy."""

import runpy

import numpy as np
import pytest
from locations import ROOT

import polykern as pk

PATH = ROOT / "examples" / "molecular_dynamics.py"
EXAMPLE = runpy.run_path(str(PATH))


def all_pairs(position, box, cutoff=EXAMPLE["CUTOFF"]):
    """The forces and the potential energy."""
    gap = position[:, None] - position
    gap -= box * np.rint(gap / box)
    r2 = (gap**2).sum(axis=2)
    np.fill_diagonal(r2, np.inf)
    is_near = r2 < cutoff**2
    push = is_near * (48 * r2**-7 - 24 * r2**-4)
    energy = is_near * 4 * (r2**-6 - r2**-3 - cutoff**-12 + cutoff**-6)
    return (push[..., None] * gap).sum(axis=1), energy.sum() / 2


def test_the_forces_are_those_of_all_pairs_and_energy_is_conserved():
    fluid = EXAMPLE["Fluid"](10)
    assert fluid.cells == 4  # With 3, every cell would be a neighbour of every other.
    fluid.position[:] = (fluid.position + fluid.box * 0.049) % fluid.box  # close to three walls
    fluid.find_forces()
    first, kinetic = np.array(fluid.position), fluid.energies()[0]
    total, downloaded = sum(fluid.energies()), pk.stats()["bytes_downloaded"]
    for _ in range(40):
        fluid.step()
    assert pk.stats()["bytes_downloaded"] - downloaded < 40 * 1024  # only sizes and checks

    position = np.array(fluid.position)
    assert (abs(position - first) > fluid.box / 2).any(), "no atom crossed a wall"
    assert ((position >= 0) & (position < fluid.box)).all()
    force, potential = all_pairs(position, fluid.box)
    np.testing.assert_allclose(np.array(fluid.force), force, rtol=1e-10, atol=1e-10)
    assert float(fluid.potential) == pytest.approx(potential, rel=1e-12)
    assert abs(fluid.energies()[0] - kinetic) > 0.1
    assert sum(fluid.energies()) == pytest.approx(total, abs=2e-3)


def test_it_prints_its_energies(run_python):
    result = run_python(PATH, "--side=7", "--steps=0")
    assert (result.returncode, result.stderr) == (0, "")
    step, kinetic, potential, total = map(float, result.stdout.splitlines()[1].split())
    assert (step, kinetic, total) == pytest.approx((0, 1.5, 1.5 + potential), abs=0.15)
