"""Multiplies matrices with CUTLASS 3 on a Hopper GPU. It needs only that library's headers:

pip install --no-deps nvidia-cutlass
"""

import importlib.util
from pathlib import Path

import numpy as np

import polykern as pk

package = importlib.util.find_spec("cutlass_library")
if not package or not package.origin:
    raise SystemExit(__doc__)
multiply = pk.buildkernel(
    Path(__file__).with_suffix(".cu").read_text(),
    "multiply",
    include_dirs=[str(Path(package.origin).parent / "source" / "include")],
    options=["-arch=sm_90a"],
)

# No size is a multiple of the tile's. A tensor map gives zeros beyond its array's edges.
m, n, k = 1000, 904, 520
random = np.random.default_rng(0)
a, b = (pk.array(random.standard_normal((rows, k)).astype("float16")) for rows in (m, n))
d = pk.zeros((m, n), "float32")

# CUTLASS indexes a batch of matrices, and keeps tiles of 128 x 64 in swizzled rows of 128 bytes.
maps = [pk.TensorMap(x[None], box=(1, 128, 64), swizzle=128) for x in (a, b)]
multiply((-(-m // 128), -(-n // 128)), 256, 97 * 1024)(*maps, d, m, n, k)

reference = np.asarray(a, "float64") @ np.asarray(b, "float64").T
print(f"largest error: {np.abs(np.asarray(d) - reference).max():.1e}")
