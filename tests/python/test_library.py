"""The shared library offers exactly its header, and needs no CUDA to load."""

import re
import subprocess
from pathlib import Path

import pytest
from locations import ROOT

import polykern as pk

HEADER = ROOT / "include" / "polykern.h"


def run(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture
def library():
    """The very file that the package under test loaded."""
    return re.search(r"/.*/libpolykern\.so.*", Path("/proc/self/maps").read_text())[0]


def test_exports_are_exactly_the_functions_of_the_header(library):
    declared = set(re.findall(r"^PK_API [^(]*?(pk_\w+)\(", HEADER.read_text(), re.MULTILINE))
    exported = {
        line.split()[-1] for line in run("nm", "-D", "--defined-only", library).splitlines()
    }
    assert exported == declared


def test_no_cuda_library_is_linked(library):
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "-d", library))
    assert needed
    assert not [name for name in needed if name.startswith(("libcu", "libnv"))]


def test_soname_carries_a_version(library):
    assert re.search(r"\(SONAME\).*\[libpolykern\.so\.\d+\]", run("readelf", "-d", library))


def test_importing_loads_no_cuda_library(run_python):
    result = run_python("-c", "import polykern; print(open('/proc/self/maps').read())")
    assert "libpolykern" in result.stdout, result.stderr
    assert not re.search(r"/lib(cuda|nvrtc)", result.stdout)


def test_version_is_that_of_the_header():
    parts = re.findall(r"^#define PK_VERSION_\w+ (\d+)", HEADER.read_text(), re.MULTILINE)
    assert pk.__version__ == ".".join(parts)


@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_header_compiles_alone(language, standard):
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only"]
    run("cc", "-x", language, f"-std={standard}", *strict, HEADER)
