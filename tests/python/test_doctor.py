"""polykern doctor, and --help and --version after every command."""

import os
import re

import pytest
from command import run_command
from conftest import default_backend

import polykern as pk

CHECKS = [
    "driver",
    "GPUs",
    "NVRTC",
    "headers",
    "nvcc",
    "cuBLAS",
    "cuSPARSE",
    "cuSOLVER",
    "cuFFT",
    "OpenBLAS",
    "FFTW",
    "FFTWf",
    "libzip",
    "compiler",
    "cache",
    "kernel",
]


def polykern(*arguments, **env):
    return run_command(*arguments, env=env)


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


def links_in(csv):
    header, *rows = (line.split(",") for line in csv.splitlines())
    assert header == ["From", "To", "Bandwidth"]
    assert all(0 < float(rate) < 100_000 for _, _, rate in rows)
    return [(int(source), int(target)) for source, target, _ in rows]


def test_bandwidth_has_a_row_for_each_link():
    pairs = [(a, b) for a in range(-1, 3) for b in range(3) if a != b]
    assert links_in(polykern("doctor", "--bandwidth", "--devices=3").stdout) == pairs
    assert links_in(polykern("doctor", "--bandwidth", "-", POLYKERN_DEVICES="3").stdout) == pairs
    assert links_in(polykern("doctor", "--bandwidth", "--backend=cpu").stdout) == [(-1, 0)]


def test_bandwidth_replaces_a_damaged_file_with_one_that_a_context_reads(tmp_path):
    path = tmp_path / "links.csv"
    path.write_text("From,To,Bandwidth\n-1,0,fast\n")
    env = {"POLYKERN_BANDWIDTH_MATRIX": str(path), "POLYKERN_DEVICES": "2"}
    assert "line 2: Bandwidth must be a number" in polykern("eval", "1", **env).stderr
    done = polykern("doctor", "--bandwidth", path, **env)
    assert (done.returncode, done.stdout, os.listdir(tmp_path)) == (0, "", ["links.csv"])
    assert links_in(path.read_text()) == [(-1, 0), (-1, 1), (0, 1), (1, 0)]
    assert polykern("eval", "1", **env).stdout == "1\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["{}/links.csv"], 2, "only --bandwidth takes a file"),
        (["--bandwidth", "{}/links.csv", "--devices=none"], 2, "'none'"),
        (["--bandwidth", "{}/absent/links.csv"], 1, "absent/links.csv"),
        (["--bandwidth", "{}/links.json"], 1, "saved as .csv, not as .json"),
    ],
)
def test_bandwidth_that_fails_keeps_the_old_file(tmp_path, arguments, status, message):
    (tmp_path / "links.csv").write_text("kept")
    done = polykern("doctor", *(word.format(tmp_path) for word in arguments))
    assert (done.returncode, (tmp_path / "links.csv").read_text()) == (status, "kept")
    assert message in done.stderr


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
