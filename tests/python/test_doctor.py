"""polykern doctor, and --help and --version after every command."""

import os
import re
import subprocess

import pytest
from conftest import default_backend
from locations import COMMAND

import polykern as pk

CHECKS = [
    "driver",
    "GPUs",
    "NVRTC",
    "headers",
    "cuBLAS",
    "cuSPARSE",
    "OpenBLAS",
    "compiler",
    "cache",
    "kernel",
]


def polykern(*arguments, **env):
    env = {**os.environ, **env}
    return subprocess.run([COMMAND, *arguments], env=env, capture_output=True, text=True)


def doctor(*arguments, **env):
    result = polykern("doctor", *arguments, **env)
    rows = re.findall(r"^(\w+) +(ok|missing|FAILED) +(.*(?:\n +.*)*)", result.stdout, re.M)
    assert [row[0] for row in rows] == CHECKS
    return result.returncode, {name: (verdict, report) for name, verdict, report in rows}


def test_working_machine_ends_with_a_kernel(cache_dir):
    status, rows = doctor()
    on_gpu = default_backend() == "cuda"
    assert status == 0
    assert rows["kernel"] == ("ok", f"compiled, and ran on the {'GPU' if on_gpu else 'CPU'}")
    assert rows["NVRTC"][0] == "ok" and os.path.isdir(rows["NVRTC"][1].split(", in ")[1])
    assert rows["cache"] == ("ok", f"{cache_dir}, with 0 entries")
    assert not on_gpu or re.match(r"0: .*, sm_\d+, \d+ MiB", rows["GPUs"][1])


def test_gaps_say_where_it_looked_and_what_to_do_but_need_not_fail(tmp_path):
    (tmp_path / "file").touch()
    status, rows = doctor(
        "--backend=cpu", f"--cache-dir={tmp_path}/file/cache", PATH=str(tmp_path / "bin")
    )
    assert (status, rows["compiler"][0], rows["cache"][0]) == (0, "missing", "missing")
    assert f"{tmp_path}/bin" in rows["compiler"][1] and "apt install gcc" in rows["compiler"][1]
    assert f"{tmp_path}/file" in rows["cache"][1] and "POLYKERN_CACHE_DIR=" in rows["cache"][1]


def test_broken_driver_is_reported_and_fails_the_kernel(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("no library")
    status, rows = doctor("--backend=auto", LD_LIBRARY_PATH=str(tmp_path))
    assert (status, rows["driver"][0], rows["kernel"][0]) == (1, "missing", "FAILED")
    assert str(tmp_path) in rows["driver"][1] and "install nvidia-driver" in rows["driver"][1]


def test_bad_option_is_a_usage_error():
    assert polykern("doctor", "--backend=abacus").returncode == 2


def test_every_command_has_help_and_version():
    listed = polykern("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    names = re.findall(r"^  (\w+)", listed, re.M)
    assert "doctor" in names
    for name in names:
        assert polykern(name, "--help").stdout.startswith(f"Usage: polykern {name} ")
        assert polykern(name, "--version").stdout == f"polykern {pk.__version__}\n"


@pytest.mark.parametrize(("flag", "start"), [("--help", "usage: "), ("--version", "polykern ")])
def test_the_python_launcher_has_them_too(run_python, flag, start):
    result = run_python("-m", "polykern", flag)
    assert result.returncode == 0 and result.stdout.startswith(start)
