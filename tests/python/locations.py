"""Where the checkout is, and the build that made the package under test."""

from pathlib import Path

import polykern as pk

ROOT = Path(__file__).parents[2]
BUILD = Path(pk.__file__).parents[2]
COMMAND = BUILD / "bin" / "polykern"
