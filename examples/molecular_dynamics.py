"""Molecular dynamics of a Lennard-Jones fluid, with cell lists.

Atoms interact only within a cutoff. So the box is divided into cells at least that wide, and an
atom looks for partners in 27 cells, not in the whole box. Array functions sort the atoms into
cells, and a kernel adds up the forces. The atoms never leave the device.

The units make an atom's mass, its diameter and the depth of the potential all 1.
"""

import argparse

import polykern as pk

CUTOFF, DENSITY, TEMPERATURE, TIME_STEP = 2.5, 0.8, 1.0, 0.002

# One thread for each atom. The atoms of cell c are those from starts[c] up to starts[c + 1].
SOURCE = """
__device__ double pair_energy(double r2) {
    double s6 = 1 / (r2 * r2 * r2);
    return 4 * s6 * (s6 - 1);
}

__global__ void lennard_jones(int n, double box, double cutoff, const double3 *position,
                              const long *cell, const long *starts, const long *neighbours,
                              double3 *force, double *energy) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    double3 own = position[i], f = {0, 0, 0};
    double e = 0;
    for (int k = 0; k < 27; k++) {
        long c = neighbours[27 * cell[i] + k];
        for (long j = starts[c]; j < starts[c + 1]; j++) {
            double x = own.x - position[j].x, y = own.y - position[j].y, z = own.z - position[j].z;
            // The box is periodic, so take the nearest image of atom j.
            x -= box * rint(x / box), y -= box * rint(y / box), z -= box * rint(z / box);
            double r2 = x * x + y * y + z * z;
            if (j == i || r2 >= cutoff * cutoff) continue;
            double s6 = 1 / (r2 * r2 * r2), push = 24 * s6 * (2 * s6 - 1) / r2;
            f.x += push * x, f.y += push * y, f.z += push * z;
            e += (pair_energy(r2) - pair_energy(cutoff * cutoff)) / 2;  // half for each atom
        }
    }
    force[i] = f;
    energy[i] = e;
}
"""


def lattice(side: int) -> pk.Array:
    """The integer coordinates of a cube's side**3 points, one point in each row."""
    number: pk.Array = pk.arange(side**3)[:, None]
    return number // [side * side, side, 1] % side


class Fluid:
    def __init__(self, side: int) -> None:
        """Puts side**3 atoms on a lattice, with random velocities."""
        self.kernel = pk.buildkernel(SOURCE, "lennard_jones")
        self.box = side / DENSITY ** (1 / 3)
        self.cells = int(self.box / CUTOFF)  # along one edge
        if self.cells < 3:
            raise ValueError("the box must be at least three cutoffs wide")
        # For each cell, the numbers of the 27 cells around it. Broadcasting makes every pair.
        around = lattice(self.cells)[:, None] + (lattice(3) - 1)
        self.neighbours = self.cell_number(around)

        self.position = (lattice(side) + 0.5) * (self.box / side)
        self.velocity = pk.random.normal(size=(side**3, 3), scale=TEMPERATURE**0.5, seed=1)
        self.velocity -= self.velocity.mean(axis=0)
        self.find_forces()

    def cell_number(self, coordinates: pk.Array) -> pk.Array:
        """The inverse of lattice(). Coordinates outside the box wrap around."""
        number: pk.Array = (coordinates % self.cells * [self.cells**2, self.cells, 1]).sum(axis=-1)
        return number

    def find_forces(self) -> None:
        n = len(self.position)
        cell = self.cell_number((self.position * (self.cells / self.box)).astype(pk.int64))

        # The cell list: an order that groups the atoms by cell, and where each group starts.
        order = pk.argsort(cell)
        counts = pk.bincount(cell, minlength=self.cells**3)
        starts = pk.cumulative_sum(counts, include_initial=True)

        force, energy = pk.empty((n, 3)), pk.empty(n)
        launch = self.kernel(n // 128 + 1, 128)
        cell_list = self.position[order], cell[order], starts, self.neighbours
        launch(n, self.box, CUTOFF, *cell_list, force, energy)

        self.force = pk.empty_like(force)
        self.force[order] = force  # back in the atoms' own order
        self.potential = energy.sum()

    def step(self) -> None:
        """One step of velocity Verlet."""
        self.velocity += TIME_STEP / 2 * self.force
        self.position += TIME_STEP * self.velocity
        # An atom that leaves the box comes back in on the other side.
        self.position[self.position < 0] += self.box
        self.position[self.position >= self.box] -= self.box
        self.find_forces()
        self.velocity += TIME_STEP / 2 * self.force

    def energies(self) -> tuple[float, float]:
        """The kinetic and the potential energy of an average atom. Reading them waits."""
        n = len(self.position)
        return float((self.velocity**2).sum()) / 2 / n, float(self.potential) / n


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--side", type=int, default=10, help="atoms along an edge, at least 7")
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    fluid = Fluid(arguments.side)
    print("step   kinetic  potential     total")
    for step in range(arguments.steps + 1):
        if step % 50 == 0:
            kinetic, potential = fluid.energies()
            print(f"{step:4} {kinetic:9.4f} {potential:10.4f} {kinetic + potential:9.4f}")
        fluid.step()


if __name__ == "__main__":
    main()
