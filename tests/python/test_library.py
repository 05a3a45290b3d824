"""The shared library offers exactly its header, and needs no CUDA to load."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEADER = ROOT / "include" / "polykern.h"
LIBRARY = ROOT / "build" / "lib" / "libpolykern.so"


def run(*command):
    return subprocess.check_output(command, text=True)


def test_exports_are_exactly_the_functions_of_the_header():
    declared = set(re.findall(r"^PK_API .*?(pk_\w+)\(", HEADER.read_text(), re.MULTILINE))
    exported = {
        line.split()[-1] for line in run("nm", "-D", "--defined-only", LIBRARY).splitlines()
    }
    assert exported == declared


def test_no_cuda_library_is_linked():
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-d", LIBRARY))
    assert needed
    assert not [name for name in needed if name.startswith(("libcu", "libnv"))]


@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_header_compiles_alone(language, standard):
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    run("cc", "-x", language, f"-std={standard}", *strict, HEADER)
