"""The polykern command: arguments, files, exit statuses and Ctrl-C."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from locations import BUILD, COMMAND, ROOT

ENVIRONMENT = {**os.environ, "POLYKERN_BACKEND": "cpu"}
POLICY = 'getoptions()["grcuda.DependencyPolicy"]'


def polykern(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "env": ENVIRONMENT, "input": "", **options}
    return subprocess.run(
        [COMMAND, *arguments],
        stderr=subprocess.PIPE,
        encoding="utf-8",
        timeout=120,
        check=False,
        **options,
    )


def outcome(*arguments, **options):
    done = polykern(*arguments, **options)
    return done.returncode, done.stdout, done.stderr


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("6 * 7", "42\n"),
        ("-1", "-1\n"),
        ('"a b"', "a b\n"),
        ("print(1)", "1\n"),
        ("", ""),
    ],
)
def test_eval_prints_the_value_unless_it_is_nil(source, printed):
    assert outcome("eval", source) == (0, printed, "")


def test_run_reads_standard_input_and_prints_only_on_request():
    assert outcome("run", "-", input="print(1)\n2") == (0, "1\n", "")
    assert outcome("run", "-", input="") == (0, "", "")


def test_errors_start_with_the_file_name(tmp_path):
    (tmp_path / "my script.pk").write_text("print(1)\nprint(2 / 0)\n")
    assert outcome("run", "my script.pk", cwd=tmp_path) == (
        1,
        "1\n",
        "my script.pk:2:9: division by zero\n  print(2 / 0)\n          ^\n",
    )
    assert polykern("run", "-", input="?").stderr.startswith("<stdin>:1:1: ")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_scripts_mean_the_same_however_they_are_saved(tmp_path, encoding, line_end):
    lines = ["#!/usr/bin/env -S polykern run", '\ts = """é', '日""" // ü', "print([s])"]
    (tmp_path / "a.pk").write_bytes(line_end.join(lines).encode(encoding))
    assert outcome("run", tmp_path / "a.pk") == (0, '["é\\n日"]\n', "")


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        *[
            ("print(1)".encode(e), "a.pk: line 1 has a NUL byte, so this is not UTF-8")
            for e in ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]
        ],
        (b"print(1)\nprint(2)\0print(3)", "a.pk: line 2 has a NUL byte"),
        ('print(1); print("é")'.encode("latin-1"), "is not UTF-8"),
    ],
)
def test_a_file_that_is_not_text_runs_nothing(tmp_path, contents, message):
    (tmp_path / "a.pk").write_bytes(contents)
    status, printed, errors = outcome("run", tmp_path / "a.pk")
    assert (status, printed) == (1, "")
    assert message in errors


@pytest.mark.parametrize(("name", "cause"), [("absent.pk", "No such file"), (".", "directory")])
def test_an_unreadable_file_names_the_cause(tmp_path, name, cause):
    status, _, errors = outcome("run", name, cwd=tmp_path)
    assert status == 1
    assert f"cannot read {name}" in errors
    assert cause in errors


@pytest.mark.parametrize("before", [[], ["eval"], ["run"], ["run", "absent.pk"]])
def test_help_and_version_work_everywhere(before):
    status, printed, errors = outcome(*before, "--help")
    assert (status, errors) == (0, "")
    assert "--backend=auto|cuda|cpu" in printed
    assert "--grcuda.ExecutionPolicy" in printed
    status, printed, _ = outcome(*before, "--version")
    assert status == 0
    assert re.fullmatch(r"polykern \d+\.\d+\.\d+\n", printed)


@pytest.mark.parametrize(
    "arguments",
    [
        ["--dependency-policy=no-const", "eval", POLICY],
        ["eval", "--dependency_policy", "no-const", POLICY],
        ["eval", POLICY, "--grcuda.DependencyPolicy=no-const"],
        ["--dependency-policy", "no-const", "eval", "--", POLICY],
    ],
)
def test_every_spelling_of_an_option_arrives(arguments):
    assert outcome(*arguments) == (0, "no-const\n", "")


def test_a_bare_grcuda_flag_takes_no_argument_and_an_unknown_one_only_warns():
    assert outcome("--grcuda.InputPrefetch", "eval", "1") == (0, "1\n", "")
    status, printed, errors = outcome("--grcuda.Absent=1", "eval", "1")
    assert (status, printed) == (0, "1\n")
    assert "grcuda.Absent" in errors


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["walk"], "unknown command 'walk'"),
        (["eval"], "eval needs EXPR"),
        (["eval", "1", "2"], "unexpected argument '2'"),
        (["eval", "--fast", "1"], "unknown option '--fast'; the options are --backend"),
        (["eval", "-x", "1"], "unknown option '-x'"),
        (["eval", "1", "--backend"], "--backend needs a value"),
        (["eval", "1", "--backend=tpu"], "auto, cuda, cpu"),
    ],
)
def test_bad_usage_exits_with_2(arguments, message):
    status, printed, errors = outcome(*arguments)
    assert (status, printed) == (2, "")
    assert message in errors


@pytest.mark.parametrize("arguments", [["eval", "1"], ["eval", "print(1)"], ["--help"]])
def test_a_failed_write_is_an_error(arguments):
    with Path("/dev/full").open("w") as full:
        status, _, errors = outcome(*arguments, stdout=full)
    assert status == 1
    assert "cannot write to standard output" in errors


ENDLESS_KERNEL = '''
spin = buildkernel("""__global__ void spin(volatile int *x) { while (x[0] == 0) x[1] = 1; }""",
                   "spin", "pointer")
x = int[2]
spin(1, 1)(x)
print("ready")
'''


@pytest.mark.parametrize(
    "source",
    [
        'print("ready")\n' * 100_000,
        ENDLESS_KERNEL + "print(x[1])",
        ENDLESS_KERNEL,
        'print("ready"); while true { }',
    ],
    ids=["printing", "reading", "finishing", "looping"],
)
def test_ctrl_c_exits_with_130(tmp_path, source):
    (tmp_path / "a.pk").write_text(source)
    with subprocess.Popen(
        [COMMAND, "run", tmp_path / "a.pk"],
        stdout=subprocess.PIPE,
        env=ENVIRONMENT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
    ) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            process.send_signal(signal.SIGINT)
            rest, _ = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode == 130
    assert rest.count(b"\n") < 50_000


@pytest.mark.parametrize(
    ("name", "printed"), [("saxpy.pk", "2.5 8.5\n"), ("rows.pk", "total: 1498500\n")]
)
def test_examples_run_on_the_default_back_end(name, printed):
    status, output, errors = outcome("run", ROOT / "examples" / name, env=None)
    assert (status, output) == (0, printed), errors


def test_the_installed_command_can_be_moved(tmp_path):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "a"], check=True)
    moved = (tmp_path / "a").rename(tmp_path / "b") / "bin" / "polykern"
    assert subprocess.check_output([moved, "eval", "1"], env=ENVIRONMENT) == b"1\n"
    assert str(tmp_path / "b") in subprocess.check_output(["ldd", moved], text=True)
