"""polykern bench: every benchmark gives its right answer, and the command reports faithfully."""

import json
import os
import re
import runpy
import shutil
import signal
import statistics
import subprocess
import sys

import pytest
from locations import BUILD, COMMAND, ROOT

SUITE = COMMAND.with_name("polykern-bench")
CHART = ROOT / "benchmarks" / "chart.py"
WORKLOADS = ["b1", "b5", "b6", "b7", "b8", "b9", "b10", "stencil"]
MULTI_GPU = ["b1m", "b5m", "b6m", "b9m", "b11m"]
POLICIES = ["polykern", "single-gpu", "round-robin", "stream-aware", "min-transfer-size"]
POLICIES += ["minmin-transfer-time", "minmax-transfer-time"]
MICRO = "chain four-chains no-repeat launch-read element-set element-get copy-from copy-to"
MAIN_PROGRAMS = ["heat", "cg", "kmeans", "option"]
FURTHER_PROGRAMS = ["softmax", "layernorm", "nbody", "adam", "implied", "logistic"]
FIRST_STEPS = [f"{name}-first" for name in MAIN_PROGRAMS]
FUNCTIONS = ["sort", "argsort", "cumsum", "gather", "mask", "fft"]
ARRAYS = [*MAIN_PROGRAMS, *FURTHER_PROGRAMS, "layers", "torch-launch", *FUNCTIONS, *FIRST_STEPS]
MODELS = ["llama", "llama-batch", "attention", "llama-first"]
LANGUAGES = ["c", "python", "javascript", "java", "ruby", "r"]
MEASURES = ["launch", "set", "get", "copy-in", "copy-out"]
# No test looks at speed, and threads that spin take the processors from the other tests.
IDLE_THREADS_SLEEP = {"OMP_WAIT_POLICY": "passive", "OPENBLAS_NUM_THREADS": "1"}


def bench(*arguments, backend="cpu", env=(), command=COMMAND):
    return subprocess.run(
        [command, "bench", "--backend", backend, "--python", sys.executable, *arguments],
        env={**os.environ, **IDLE_THREADS_SLEEP, **dict(env)},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )


def report_of(*arguments, status=0, **options):
    done = bench("--runs", "1", "--json", "-", *arguments, **options)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def allow_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def column(report, *keys):
    return [tuple(row[key] for key in keys) for row in report["rows"]]


def ratios(report):
    return {ratio["name"]: ratio["ratio"] for ratio in report["ratios"]}


def speedups(report, ours, rival):
    """The ratios that the report should have for this pair, computed from its rows."""
    keys = ("benchmark", "size", "memory", "contender")
    medians = {tuple(row[key] for key in keys): row.get("median") for row in report["rows"]}
    return {
        f"{', '.join(work)}: {ours} against {rival}": medians[(*work, rival)] / median
        for (*work, contender), median in medians.items()
        if contender == ours and (*work, rival) in medians
    }


def problems(report):
    return [row.get("problem", "") for row in report["rows"]]


def test_every_small_workload_is_right_from_c_and_from_python():
    report = report_of("workloads", "--size", "small")
    ways = [("host", c) for c in ("polykern", "polykern-sync", "polykern-python")]
    ways += [("pinned", c) for c in ("polykern", "polykern-sync")]
    assert column(report, "benchmark", "memory", "contender", "status") == [
        (name, *way, "ok") for name in WORKLOADS for way in ways
    ]


def test_every_large_workload_is_right():
    report = report_of("workloads", "--size=large", "--contender=polykern", "--memory=pinned")
    assert column(report, "benchmark", "status") == [(name, "ok") for name in WORKLOADS]


@pytest.mark.parametrize("devices", [2, 4])
def test_every_policy_is_right_and_the_default_keeps_partitions_apart_and_even(devices):
    policies = POLICIES[:3] if "LD_PRELOAD" in os.environ else POLICIES  # sanitizers are slow
    chosen = ["--size=small", f"--devices={devices}", "--contender", ",".join(policies)]
    report = report_of("multi-gpu", *chosen)
    assert column(report, "benchmark", "contender", "status") == [
        (name, policy, "ok") for name in MULTI_GPU for policy in policies
    ]
    traffic = {row[:2]: row[2] for row in column(report, "benchmark", "contender", "traffic")}
    launches = {"b1m": 48, "b5m": 24, "b6m": 87, "b9m": 1085, "b11m": 32}
    for (name, policy), run in traffic.items():
        assert (len(run["load"]), sum(run["launches"])) == (devices, launches[name])
        if policy == "single-gpu":
            assert (run["launches"][0], run["bytes_between_devices"]) == (launches[name], 0)
    assert traffic["b1m", "round-robin"]["bytes_between_devices"] > 0
    for name in ("b1m", "b5m"):
        run = traffic[name, "polykern"]
        assert run["bytes_between_devices"] == 0
        assert run["load"] == [pytest.approx(sum(run["load"]) / devices, rel=0.1)] * devices


def test_a_poor_placement_shows_in_the_table():
    chosen = ["b1m", "--size=small", "--contender=polykern", "--runs=1"]
    table = bench(*chosen, "--device-policy=single-gpu", env={"POLYKERN_DEVICES": "2"}).stdout
    assert re.search(r" 0 B +between devices, +0 B +at first; load 100% +0%", table)


def test_both_forms_of_eviction_are_right_and_move_each_byte_once():
    report = report_of("eviction", "--devices=2")
    assert column(report, "contender", "status") == [("polykern", "ok"), ("polykern-slices", "ok")]
    for data, limit, run in column(report, "units", "memory_limit", "traffic"):
        assert data == 4 * limit
        assert run["bytes_uploaded"] == run["bytes_downloaded"] == data // 2
        assert run["bytes_evicted"] >= data // 2 - limit


def test_the_cpus_baselines_are_right_and_polykern_is_compared_with_them():
    report = report_of("workloads", "--size=large", "--contender=openmp,polykern-libtcc")
    if "needs a C compiler with OpenMP" in problems(report):
        pytest.skip("needs a C compiler with OpenMP")
    expected = speedups(report, "polykern-libtcc", "openmp")
    mean = statistics.geometric_mean(expected.values())
    expected["geometric mean of 8 workloads: polykern-libtcc against openmp"] = mean
    assert ratios(report) == pytest.approx(expected, rel=1e-4)


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="PoCL is not clean under a sanitizer")
def test_pocl_is_right():
    cache = {"POCL_CACHE_DIR": str(BUILD / "cache" / "pocl")}
    report = report_of("--size=small", "--contender=pocl", env=cache)
    if any("needs PoCL" in problem for problem in problems(report)):
        pytest.skip("needs PoCL")
    assert column(report, "benchmark", "status") == [(b, "ok") for b in ("b1", "b5", "stencil")]


def test_every_micro_benchmark_is_right():
    report = report_of("micro")
    assert set(column(report, "benchmark", "status")) == {(name, "ok") for name in MICRO.split()}
    expected = speedups(report, "polykern-python", "numpy")
    assert len(expected) == 2 and ratios(report) == pytest.approx(expected, rel=1e-4)


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a preloaded sanitizer may crash sh")
def test_every_language_that_is_built_reports_its_costs():
    report = report_of("languages")
    built = [name for name in LANGUAGES if (COMMAND.parents[1] / "languages" / name).exists()]
    assert built[:2] == ["c", "python"]
    assert column(report, "benchmark", "contender", "status") == [
        (measure, name, "ok" if name in built else "not run")
        for measure in MEASURES
        for name in LANGUAGES
    ]
    expected = {k: v for name in built[1:] for k, v in speedups(report, name, "c").items()}
    assert ratios(report) == pytest.approx(expected, rel=1e-4)


def test_every_small_array_program_is_right_and_the_main_ones_have_their_own_mean():
    further = report_of(*FURTHER_PROGRAMS, "layers", "--contender=polykern-python")
    assert column(further, "benchmark", "size", "status") == [
        (name, "small", "ok") for name in [*FURTHER_PROGRAMS, "layers"]
    ]
    ways = ["polykern-python", "polykern-unfused"]
    report = report_of(*MAIN_PROGRAMS, "adam", "cg-first", "--contender", ",".join(ways))
    assert column(report, "benchmark", "contender", "status") == [
        (name, way, "ok") for name in [*MAIN_PROGRAMS, "adam", "cg-first"] for way in ways
    ]
    assert column(report, "n")[:8:2] == [(64,), (4096,), (512,), (4096,)]
    assert column(report, "steps")[-2:] == [(1,), (1,)]
    expected = speedups(report, *ways)
    name = "geometric mean of 4 main array programs, small: " + " against ".join(ways)
    expected[name] = statistics.geometric_mean(list(expected.values())[:4])
    assert ratios(report) == pytest.approx(expected, rel=1e-4)


def test_every_small_array_function_is_right_and_is_timed_one_call_at_a_time():
    report = report_of(*FUNCTIONS)
    assert column(report, "benchmark", "status", "steps") == [(name, "ok", 1) for name in FUNCTIONS]


@pytest.mark.gpu
def test_the_array_functions_have_their_own_mean_against_cupy():
    report = report_of(*FUNCTIONS, "--size=small", backend="cuda")
    if ("not run",) in column(report, "status"):
        pytest.skip(max(problems(report)))
    expected = speedups(report, "polykern-python", "cupy")
    name = "geometric mean of 6 array functions, small: polykern-python against cupy"
    expected[name] = statistics.geometric_mean(expected.values())
    assert ratios(report) == pytest.approx(expected, rel=1e-4)


def test_the_small_models_run_and_are_compared():
    report = report_of("models", "--contender=polykern-python,polykern-int8,device-copy")
    assert column(report, "benchmark", "status") == [
        (name, "ok") for name in ["llama", "llama", *MODELS]
    ]
    expected = speedups(report, "polykern-python", "device-copy")
    expected |= speedups(report, "polykern-int8", "polykern-python")
    assert ratios(report) == pytest.approx(expected, rel=1e-4)


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a preloaded sanitizer may crash sh")
@pytest.mark.parametrize("language", ["javascript", "java"])
def test_the_main_array_programs_are_right_from_other_languages(language, tmp_path):
    if not (COMMAND.parents[1] / "languages" / f"{language}-arrays").exists():
        pytest.skip(f"needs the binding for {language}")
    report = report_of("arrays", "--contender", language, env={"TMPDIR": str(tmp_path)})
    assert column(report, "benchmark", "status") == [(name, "ok") for name in MAIN_PROGRAMS]
    assert list(tmp_path.glob("polykern-bench-*")) == []


def test_an_array_program_with_a_wrong_result_or_a_missing_rival_has_no_time(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import numpy; numpy.maximum = numpy.minimum")
    (tmp_path / "torch.py").write_text("raise ImportError('not here')")
    chosen = ["option", "adam", "torch-launch", "--contender=polykern-python,jax"]
    report = report_of(*chosen, status=1, env={"PYTHONPATH": str(tmp_path)})
    assert [status for (status,) in column(report, "status")] == [
        *("failed", "not run"),
        *("ok", "not run"),
        "not run",
    ]
    assert "wrong result: array 2 of the state is off by" in problems(report)[0]
    assert problems(report)[3:] == ["needs a GPU", "cannot import torch: not here"]
    assert ratios(report) == {}


@pytest.mark.gpu
@pytest.mark.parametrize("rival", ["cupy", "jax", "torch-graph"])
def test_the_rivals_in_array_programs_are_right(rival):
    chosen = ["cg", "layers", "torch-launch", "--size=small", "--contender", rival]
    report = report_of(*chosen, backend="cuda")
    if ("not run",) in column(report, "status"):
        pytest.skip(max(problems(report)))
    assert set(column(report, "status")) == {("ok",)}


def test_a_languages_program_is_held_to_the_protocol(tmp_path):
    for folder in ("bin", "languages"):
        (tmp_path / folder).mkdir()
    (tmp_path / "lib").symlink_to(COMMAND.parents[1] / "lib")
    every = f"for n in 9 9 9 2; do for m in {' '.join(MEASURES)}; do echo $m $n; done; done"
    scripts = {
        "c": f'[ "$POLYKERN_EXECUTION $2" = "sync 4" ] && {every}',
        "python": f"{every}; exit 3",
        "javascript": "exec env no-such-runtime",
        "java": "echo launch soon",
        "ruby": "echo launch 1",
    }
    for name, script in scripts.items():
        (tmp_path / "languages" / name).write_text(script)
    shutil.copy(SUITE, tmp_path / "bin")
    command = shutil.copy(COMMAND, tmp_path / "bin")
    plain = {"LD_PRELOAD": ""}  # which could crash sh
    rows = report_of("languages", "--execution=sync", status=1, command=command, env=plain)["rows"]
    assert [(row["status"], row.get("problem", row.get("max"))) for row in rows[:6]] == [
        ("ok", 2),
        ("failed", "its program ended with status 3"),
        ("not run", "its runtime is missing"),
        ("failed", "its program printed the unexpected line 'launch soon'"),
        ("failed", "its program timed launch 1 times, not 4"),
        ("not run", "its program was not built beside this command"),
    ]


@pytest.mark.gpu
def test_the_baselines_are_right():
    contenders = "driver-stream,driver-streams,driver-graph"
    report = report_of("--size", "small", "--contender", contenders, backend="cuda")
    assert set(column(report, "contender", "status")) == {(c, "ok") for c in contenders.split(",")}


def test_the_table_and_the_file_come_together_and_options_reach_both_languages(tmp_path):
    path = tmp_path / "report.json"
    done = bench("chain", "--runs", "5", "--execution", "sync", "--json", path)
    report = json.loads(path.read_text())
    assert (done.returncode, report["version"], report["options"]["execution"]) == (0, 1, "sync")
    assert "[  2/2] chain" in done.stderr
    assert done.stdout.count("/launch") == 2
    for row in report["rows"]:
        times = [row[k] for k in ("min", "lower_quartile", "median", "upper_quartile", "max")]
        assert times == sorted(times) and times[0] > 0 and row["runs"] == 5
        assert row["counters"]["launches"] == row["units"] * (row["warm_ups"] + row["runs"])


def test_a_report_holds_no_path(tmp_path):
    paths = [f"--trace={tmp_path}/run.json", f"--export-dag={tmp_path}/run.dot"]
    report = report_of("chain", "--contender=polykern", *paths)
    assert (tmp_path / "run.json").exists()
    assert [value for value in report["options"].values() if "/" in value] == []


def test_what_is_missing_is_not_run_and_is_no_failure(tmp_path):
    chosen = ["chain", "--contender", "polykern,polykern-python,driver-graph"]
    report = report_of(*chosen, "--python", tmp_path / "none")
    assert column(report, "status") == [("ok",), ("not run",), ("not run",)]
    assert report["rows"][1]["problem"] == "needs a GPU"
    assert "No such file" in report["rows"][2]["problem"]

    (tmp_path / "numpy.py").write_text("raise ImportError('not here')")
    report = report_of("element-set", env={"PYTHONPATH": str(tmp_path)})
    assert column(report, "problem") == [("cannot import numpy: not here",)] * 2


def test_a_contender_that_dies_fails_its_own_rows_alone():
    report = report_of("chain", "four-chains", "--python", "false", status=1)
    assert column(report, "status") == [("ok",), ("failed",), ("ok",)]
    assert "Python gave no answer" in report["rows"][1]["problem"]


def test_a_run_goes_on_after_ctrl_z_and_fg(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, signal, time\n"
        "for number in (signal.SIGSTOP, signal.SIGCONT):\n"
        "    time.sleep(0.1)\n"
        "    os.kill(os.getppid(), number)\n"
    )
    report = report_of("element-set", "--contender=numpy", env={"PYTHONPATH": str(tmp_path)})
    assert column(report, "status") == [("ok",)]


def test_a_wrong_result_fails_and_has_no_time(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import numpy; numpy.copyto = lambda *_: None")
    chosen = ["b1", "--size", "small", "--contender", "polykern-python"]
    (row,) = report_of(*chosen, status=1, env={"PYTHONPATH": str(tmp_path)})["rows"]
    assert row["problem"].startswith("wrong result: total[0] is")
    assert "median" not in row


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["b2"], 2, "benchmark 'b2'; there are: workloads micro languages multi-gpu arrays models"),
        (["--size", "small,huge"], 2, "unknown size 'huge'"),
        (["--contender", "cuda"], 2, "unknown contender 'cuda'"),
        (["--runs", "0"], 2, "--runs takes a number"),
        (["--execution", "never"], 2, "never"),
        (["chain", "--size", "large"], 2, "no benchmark has that size"),
        (["--json", "/dev/null/report.json"], 1, "cannot write /dev/null/report.json"),
        (["--json", "/dev/null/report.csv"], 2, "the report is saved as .json"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(tmp_path, arguments, status, message):
    earlier = tmp_path / "earlier.json"
    earlier.write_text("kept")
    done = bench("--json", earlier, *arguments)
    assert (done.returncode, done.stdout, earlier.read_text()) == (status, "", "kept")
    assert message in done.stderr and "[  1/" not in done.stderr


def test_a_moved_install_finds_the_suite_through_a_link_or_says_that_it_is_missing(tmp_path):
    install = ["cmake", "--install", BUILD, "--prefix", tmp_path / "a"]
    subprocess.run(install, env={**os.environ, "LD_PRELOAD": ""}, check=True)
    suite = (tmp_path / "a").rename(tmp_path / "b") / "bin" / SUITE.name
    link = tmp_path / "link"
    link.symlink_to(suite.with_name("polykern"))
    assert bench("--list", command=link).stdout.startswith("chain ")

    suite.unlink()
    done = bench("--list", command=link)
    message = f"polykern: cannot run the benchmark suite, {suite}: No such file or directory\n"
    assert (done.returncode, done.stderr) == (1, message)


def test_ctrl_c_and_a_full_disk_give_the_commands_exit_statuses():
    command = [COMMAND, "bench", "chain", "--backend=cpu", "--contender=polykern", "--runs=100000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=allow_ctrl_c) as running:
        assert running.stderr.read(1) == b"["
        running.send_signal(signal.SIGINT)
        assert running.wait() == 130
    with open("/dev/full", "w") as full:
        done = subprocess.run([*command, "--list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "cannot write to standard output: No space" in done.stderr


def test_the_list_names_every_benchmark():
    lines = bench("--list").stdout.splitlines()
    names = [*MICRO.split(), *WORKLOADS, *ARRAYS, *MODELS, *MULTI_GPU, "eviction", "languages"]
    assert [line.split()[0] for line in lines[::2]] == names


@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a preloaded sanitizer breaks matplotlib")
def test_the_chart_shows_each_benchmark_and_refuses_another_version(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    path, picture = tmp_path / "report.json", tmp_path / "chart.svg"
    report = report_of("element-get", "b1", "--size", "small")
    path.write_text(json.dumps(report))
    monkeypatch.setattr(sys, "argv", [CHART.name, str(path), "-o", str(picture)])
    runpy.run_path(CHART, run_name="__main__")
    assert all(word in picture.read_text() for word in ("element-get", "b1", "NumPy", "pinned"))

    path.write_text(json.dumps({**report, "version": 2}))
    with pytest.raises(SystemExit, match="not a report of version 1"):
        runpy.run_path(CHART, run_name="__main__")
