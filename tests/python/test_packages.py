"""A wheel, the sdist and a git URL each install into a clean environment, and run the example.

Their sources are gone by then. With ccache, the three builds compile the library only once.
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from locations import ROOT
from test_install import check_notices

EXAMPLE_OUTPUT = "y[-1] = 1999.0\ny[:4] = [1. 3. 5. 7.]\n"
TOOLS = "build", "pip>=22.3"

# Every header here comes from one of NVIDIA's wheels. It prints what the process has loaded.
USES_HEADERS = """
import polykern as pk
source = '''
#include <cooperative_groups.h>
#include <cuda/std/limits>
#include <cuda_fp16.h>
__global__ void k(float *x) {
    x[cooperative_groups::this_thread_block().thread_rank()] =
        __half2float(__float2half(cuda::std::numeric_limits<signed char>::max()));
    x[1] = __CUDACC_VER_MAJOR__;
}'''
x = pk.DeviceArray("float", 2)
pk.buildkernel(source, "k")(1, 1)(x)
print(x.tolist())
print(open("/proc/self/maps").read())
"""


class Sandbox:
    """Runs commands in a folder of its own, with no variable that leads to a toolkit or here."""

    def __init__(self, folder):
        self.folder, self.tools = folder, folder / "tools" / "bin" / "python"
        hidden = ("POLYKERN_", "CUDA_HOME", "CUDA_PATH", "PYTHON", "VIRTUAL_ENV", "CONDA_", "GIT_")
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith(hidden)},
            "TMPDIR": str(folder),
            "POLYKERN_CACHE": "off",
            "POLYKERN_BACKEND": "cpu",  # a driver may be too old for either extra
            "SKBUILD_BUILD_DIR": "build",  # so that paths differ in nothing that ccache sees
        }
        if shutil.which("ccache"):
            self.environment.update(
                CMAKE_C_COMPILER_LAUNCHER="ccache",
                CCACHE_DIR=str(folder / "ccache"),
                CCACHE_BASEDIR=str(folder),
                CCACHE_NOHASHDIR="1",  # or the files that have debug information would miss
            )

    def attempt(self, *command):
        options = {"capture_output": True, "text": True, "timeout": 900}
        return subprocess.run(command, cwd=self.folder, env=self.environment, **options)

    def run(self, *command):
        result = self.attempt(*command)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def install(self, name, requirement):
        """Makes an environment. It needs no pip of its own, which would take seconds to add."""
        self.run(sys.executable, "-m", "venv", "--without-pip", name)
        python = self.folder / name / "bin" / "python"
        pip = self.tools, "-m", "pip", "--python", python
        self.run(*pip, "install", "--no-compile", requirement)
        return python


def build_packages(box, source):
    made = box.attempt(sys.executable, "-m", "venv", "tools")
    if "ensurepip" in made.stdout + made.stderr:
        pytest.skip("needs python3-venv")
    found = box.attempt(box.tools, "-m", "pip", "install", "--retries=1", "--timeout=15", *TOOLS)
    if "No matching distribution" in found.stderr:
        pytest.skip("needs a package index")
    box.run(box.tools, "-m", "build", "--sdist", "--wheel", "--outdir", "dist", source)
    return next(box.folder.glob("dist/*.whl")), next(box.folder.glob("dist/*.tar.gz"))


def check_with_extra(box, python, major):
    prefix = python.parents[1]
    assert box.run(python, "saxpy.py") == EXAMPLE_OUTPUT
    result, *regions = box.run(python, "-c", USES_HEADERS).splitlines()
    assert result == f"[127.0, {major}.0]"
    files = {Path(region.split()[-1]) for region in regions if "/" in region}
    ours = {path for path in files if "polykern" in path.name or "nvrtc" in path.name}
    assert len(ours) >= 2 and all(path.is_relative_to(prefix) for path in ours), ours
    assert not any(path.is_relative_to(ROOT) for path in files)
    report = box.run(python.with_name("polykern"), "doctor")
    assert re.search(rf"^headers +ok +{prefix}/", report, re.M), report
    assert major == 12 or re.search(rf"^nvcc +ok +{prefix}/", report, re.M), report


def check_commands(box, python):
    assert "The set covers about 1.5" in box.run(python, "-m", "polykern", "demo.py")
    assert box.run(python.with_name("polykern"), "bench", "element-set").count("/element") == 2


def test_each_package_works_without_the_checkout_or_a_toolkit(tmp_path):
    if not shutil.which("git"):
        pytest.skip("needs git")
    box, source = Sandbox(tmp_path), tmp_path / "source"
    skipped = shutil.ignore_patterns("build", ".git", ".*_cache", ".hypothesis", "__pycache__")
    shutil.copytree(ROOT, source, ignore=skipped)
    for step in ["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]:
        box.run("git", "-C", source, "-c", "user.name=test", "-c", "user.email=", *step)
    wheel, sdist = build_packages(box, source)
    repository = source.rename(tmp_path / "repository")
    wanted = {"wheel": f"{wheel}[cu13-nvcc]", "sdist": f"{sdist}[cu12]"}
    wanted["git"] = f"git+{repository.as_uri()}"
    with ThreadPoolExecutor() as pool:
        from_wheel, from_sdist, from_git = pool.map(box.install, wanted, wanted.values())
    shutil.rmtree(repository)

    for example in "saxpy.py", "demo.py":
        shutil.copy(ROOT / "examples" / example, tmp_path)
    with ThreadPoolExecutor() as pool:
        checks = [
            pool.submit(check_commands, box, from_wheel),
            pool.submit(check_with_extra, box, from_wheel, 13),
            pool.submit(check_with_extra, box, from_sdist, 12),
        ]
    for check in checks:
        check.result()
    box.environment["POLYKERN_CUDA_PATH"] = str(from_wheel.parents[1])  # it has no extra
    for python in from_git, from_sdist, from_wheel:
        check_notices(python.parents[1])
    assert box.run(from_git, "saxpy.py") == EXAMPLE_OUTPUT
    for python in from_sdist, from_wheel:
        shutil.rmtree(python.parents[1])  # NVRTC is large
