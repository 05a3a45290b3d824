"""What `cmake --install` and `pip install .` lay down works away from the checkout."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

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


def test_example_builds_through_find_package(prefix, tmp_path):
    shutil.copy(EXAMPLE, tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\n"
        "project(example C)\n"
        f"find_package(polykern {pk.__version__} REQUIRED)\n"
        "add_executable(saxpy saxpy.c)\n"
        "target_link_libraries(saxpy PRIVATE polykern::polykern)\n"
    )
    run(*configure(tmp_path, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}"))
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build" / "saxpy") == EXAMPLE_OUTPUT


@pytest.mark.parametrize("program", ["example", "manual"])
def test_program_builds_through_pkg_config(program, prefix, tmp_path):
    require("pkg-config")
    (description,) = prefix.rglob("polykern.pc")

    def ask(*questions):
        answer = run("pkg-config", *questions, "polykern", PKG_CONFIG_PATH=str(description.parent))
        return shlex.split(answer)

    source, output = EXAMPLE, EXAMPLE_OUTPUT
    if program == "manual":
        source, output = tmp_path / "first.c", "31.5\n"
        manual = (ROOT / "docs" / "c-api.md").read_text()
        source.write_text(manual.split("```c\n")[1].split("```")[0])

    assert ask("--modversion") == [pk.__version__]
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    rpath = f"-Wl,-rpath,{ask('--variable=libdir')[0]}"
    run("cc", *strict, source, "-o", tmp_path / "program", *ask("--cflags", "--libs"), rpath)
    assert run(tmp_path / "program") == output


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


def test_pip_install_works_outside_the_checkout(tmp_path):
    made = attempt(sys.executable, "-m", "venv", tmp_path / "venv")
    if "ensurepip" in made.stdout + made.stderr:
        pytest.skip("needs python3-venv")
    python = tmp_path / "venv" / "bin" / "python"
    fetch = ["download", "--no-deps", "--retries=1", "--timeout=15", "scikit-build-core"]
    fetched = attempt(python, "-m", "pip", *fetch, cwd=tmp_path)
    if "No matching distribution" in fetched.stderr:
        pytest.skip("needs a package index, for the build back end and NumPy")

    # The copy is gone before the package is used, so nothing can lead back to it.
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("build", ".*", "__pycache__"))
    run(python, "-m", "pip", "install", source)
    shutil.rmtree(source)

    where = run(python, "-c", "import polykern; print(polykern.__file__)", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(tmp_path / "venv")
    check_notices(tmp_path / "venv")
    shutil.copy(ROOT / "examples" / "demo.py", tmp_path)
    assert "The set covers about 1.5" in run(python, "-m", "polykern", "demo.py", cwd=tmp_path)
    table = run(python.with_name("polykern"), "bench", "element-set", cwd=tmp_path)
    assert table.count("/element") == 2
