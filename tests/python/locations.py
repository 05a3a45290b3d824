"""Where the checkout is, and the build that made the package under test."""

import os
import shutil
import sysconfig
from pathlib import Path

import polykern as pk

ROOT = Path(__file__).parents[2]
BUILD = Path(pk.__file__).parents[2]
COMMAND = BUILD / "bin" / "polykern"

_WHEEL = f"{sysconfig.get_path('purelib')}/nvidia/cu13/bin"
NVCC = shutil.which("nvcc", path=f"{os.environ.get('PATH', '')}:/usr/local/cuda/bin:{_WHEEL}")
