"""What `cmake --install` lays down works away from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from locations import BUILD, ROOT

import polykern as pk

EXAMPLE = ROOT / "examples" / "saxpy.c"
EXAMPLE_OUTPUT = "y[999] = 3996\n"


def attempt(*command, cwd=None, **variables):
    """Runs a command that sees none of the build tree but its NVRTC, if that came from pip."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment.setdefault("POLYKERN_CUDA_PATH", sys.prefix)
    environment.update(variables)
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=900
    )


def run(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def require(tool):
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")


def configure(source, folder, *options):
    generator = ["-G", "Ninja"] if shutil.which("ninja") else []
    return ["cmake", "-S", source, "-B", folder, *generator, *options]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed tree, moved afterwards so that no recorded path can hold."""
    require("cmake")
    if not (BUILD / "cmake_install.cmake").exists():
        pytest.skip("the package under test is not in a CMake build folder")
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def from_manual(language):
    return (ROOT / "docs/guide/c.md").read_text().split(f"```{language}\n")[1].split("```")[0]


@pytest.fixture(params=["example", "manual"])
def app_output(request, tmp_path):
    """Writes app.c into the test's folder, and gives what it should print."""
    is_example = request.param == "example"
    (tmp_path / "app.c").write_text(EXAMPLE.read_text() if is_example else from_manual("c"))
    return EXAMPLE_OUTPUT if is_example else "31.5\n"


def run_app(app, prefix, **variables):
    """Also checks that the program does not so much as search the checkout for a library."""
    result = attempt(app, cwd=app.parent, LD_DEBUG="libs", **variables)
    assert result.returncode == 0, result.stderr
    assert f"calling init: {prefix}/" in result.stderr
    # NVRTC may come from the virtual environment, which lies in the build folder.
    log = result.stderr.replace(sys.prefix, "")
    assert f"{ROOT}/" not in log and f"{BUILD}/" not in log
    return result.stdout


def test_installed_descriptions_do_not_lead_to_the_checkout(prefix):
    descriptions = [*prefix.rglob("polykern*.cmake"), *prefix.rglob("polykern.pc")]
    assert len(descriptions) >= 3
    for path in descriptions:
        assert f"{ROOT}/" not in path.read_text() and f"{BUILD}/" not in path.read_text()


def test_program_builds_through_find_package(app_output, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\n"
        "project(example C)\n"
        f"find_package(polykern {pk.__version__} EXACT REQUIRED)\n"
        "add_executable(app app.c)\n" + from_manual("cmake")
    )
    run(*configure(".", "build", f"-DCMAKE_PREFIX_PATH={prefix}"), cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    assert run_app(tmp_path / "build" / "app", prefix) == app_output


def test_program_builds_through_pkg_config(app_output, prefix, tmp_path):
    require("pkg-config")
    (description,) = prefix.rglob("polykern.pc")
    where = {"cwd": tmp_path, "PKG_CONFIG_PATH": str(description.parent)}
    assert run("pkg-config", "--modversion", "polykern", **where) == f"{pk.__version__}\n"
    strict = "-std=c99 -pedantic -Wall -Wextra -Werror"
    run("sh", "-c", f"{from_manual('sh').strip()} {strict}", **where)
    libraries = str(description.parents[1])
    assert run_app(tmp_path / "a.out", prefix, LD_LIBRARY_PATH=libraries) == app_output


def test_installed_command_finds_its_library(prefix):
    assert run(prefix / "bin" / "polykern", "eval", "6 * 7") == "42\n"


def check_notices(tree):
    (notice,) = tree.rglob("polykern*/**/NOTICE.md")
    for path in [ROOT / "NOTICE.md", *(ROOT / "licenses").iterdir()]:
        assert (notice.parent / path.relative_to(ROOT)).read_bytes() == path.read_bytes()


def test_notices_are_installed(prefix):
    check_notices(prefix)


@pytest.mark.parametrize(
    ("hidden", "package"),
    [
        ("libtcc.h", "libtcc-dev"),
        ("xxhash.h", "libxxhash-dev"),
        ("ffi.h", "libffi-dev"),
        ("cmocka.h", "libcmocka-dev"),
    ],
)
def test_cmake_names_a_missing_package(hidden, package, tmp_path):
    require("cmake")
    # CMake searches only this folder for headers, and it has all but one.
    headers = tmp_path / "root" / "usr" / "include"
    headers.mkdir(parents=True)
    for header in {"libtcc.h", "xxhash.h", "ffi.h", "jansson.h", "cmocka.h"} - {hidden}:
        (headers / header).touch()
    options = [
        f"-DCMAKE_FIND_ROOT_PATH={tmp_path / 'root'}",
        "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY",
        "-DPOLYKERN_PYTHON=OFF",
        "-DPOLYKERN_TESTS=ON",
    ]
    result = attempt(*configure(ROOT, tmp_path / "build", *options))
    assert result.returncode != 0
    assert package in result.stderr
