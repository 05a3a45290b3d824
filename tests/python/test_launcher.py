"""`python -m polykern` runs scripts written for GraalVM."""

import pytest

import polykern as pk


@pytest.fixture
def launch(run_python, tmp_path):
    def run(source, *arguments, options=()):
        script = tmp_path / "script.py"
        script.write_text(source)
        return run_python("-m", "polykern", *options, script, *arguments)

    return run


def test_script_gets_polyglot_and_the_clock(launch):
    result = launch("""
import polyglot
import java.lang.System
from java.lang import System
start = System.nanoTime()
x = polyglot.eval(language="grcuda", string="float[3]")
x[-1] = 2
print(list(x), type(start).__name__, java.lang.System.nanoTime() > start)
""")
    assert (result.stdout, result.stderr) == ("[0.0, 0.0, 2.0] int True\n", "")


def test_script_runs_as_python_would_run_it(launch, tmp_path):
    (tmp_path / "neighbour.py").write_text("STATUS = 7")
    source = "import sys, neighbour\nprint(__name__, sys.argv[1:])\nsys.exit(neighbour.STATUS)"
    result = launch(source, "--help", "-b", "b1")
    assert (result.returncode, result.stdout) == (7, "__main__ ['--help', '-b', 'b1']\n")


def test_failing_script_shows_its_own_line(launch):
    result = launch("import polyglot\npolyglot.eval(language='grcuda', string='float[')")
    assert result.returncode == 1
    assert 'script.py", line 2' in result.stderr
    assert "polykern.ParseError" in result.stderr


@pytest.mark.parametrize("option", ["--execution=sync", "--grcuda.ExecutionPolicy=sync"])
def test_options_reach_the_default_context(launch, option):
    source = "import polykern\nprint(getattr(polykern.getoptions(), 'grcuda.ExecutionPolicy'))"
    assert launch(source, options=[option, "--grcuda.InputPrefetch"]).stdout == "sync\n"


def test_options_start_no_driver_and_reach_a_forked_child(launch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = """
import os, polyglot
cu = polyglot.eval(language="grcuda", string="CU")
os.chdir("/")
if os.fork():
    os.wait()
    print("libcuda" in open("/proc/self/maps").read())
else:
    options = cu.getoptions()
    print(options["grcuda.ExecutionPolicy"], options["grcuda.ExportDAG"])
"""
    options = ["--backend=auto", "--execution=sync", "--grcuda.ExportDAG=dag", "--grcuda.Other=1"]
    result = launch(source, options=options)
    assert result.stdout == f"sync {tmp_path}/dag.dot\nFalse\n"
    assert result.stderr.count("grcuda.Other") == 1 and result.stderr.count("no GPU") <= 1


def test_unknown_grcuda_option_only_warns(launch):
    result = launch("print('ran')", options=["--grcuda.Nothing=1"])
    assert (result.returncode, result.stdout) == (0, "ran\n")
    assert "grcuda.Nothing" in result.stderr


@pytest.mark.parametrize(
    ("option", "hint"),
    [("--speed=1", "backend"), ("--execution=x", "async"), ("--backend=x", "cpu"), ("-x", "usage")],
)
def test_bad_option_stops_before_the_script(launch, option, hint):
    result = launch("print('ran')", options=[option])
    assert (result.returncode, result.stdout) == (2, "")
    assert hint in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(("arguments", "hint"), [([], "usage"), (["absent.py"], "absent.py")])
def test_missing_script_is_named(run_python, arguments, hint):
    result = run_python("-m", "polykern", *arguments)
    assert result.returncode == 2
    assert hint in result.stderr and "Traceback" not in result.stderr


def test_help_lists_the_options(run_python):
    listed = run_python("-m", "polykern", "--help").stdout
    assert "--backend=auto|cuda|cpu" in listed and "(default: auto)" in listed
    assert "--bandwidth-matrix=VALUE" in listed and "(default: )" not in listed
    assert run_python("-m", "polykern", "--version").stdout == f"polykern {pk.__version__}\n"


def test_importing_the_package_adds_no_top_level_polyglot(run_python):
    result = run_python("-c", "import polykern, sys; print('polyglot' in sys.modules)")
    assert result.stdout == "False\n"
