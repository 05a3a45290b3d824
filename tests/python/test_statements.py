"""Branches, loops, records, launches, and what a script knows of the world outside."""

import re
import subprocess

import pytest
from locations import COMMAND, ROOT

import polykern as pk


@pytest.fixture
def context():
    with pk.Context(backend="cpu") as opened:
        yield opened


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("t = 0; for i in 1..5 { t = t + i }; print(t, i)", "10 4"),
        ("n = 3; for i in -1..n - 1 { n = 9; print(i); i = 7 }", "-1 0 1"),
        ("for i in 2..2 { print(i) }; for i in 3..0 { print(i) }; for i in [] { print(i) }", ""),
        ("for i in 9223372036854775806..9223372036854775807 { print(i % 10) }", "6"),
        ('for s in ["a", 1.5] { print(s) }', "a 1.5"),
        ("m = int[2][2]; for row in m { row[1] = 4 }; for v in m[1] { print(v) }", "0 4"),
        ("i = 0\nwhile i < 3\n{\n  i = i + 1\n}\nprint(i)", "3"),
        ("for i in 0..9 { if i == 1 { continue }; if i > 2 { break }; print(i) }", "0 2"),
        ("for i in 0..2 { while true { break; print(9) }; print(i) }", "0 1"),
        (
            "for i in 0..3 { if i < 1 { print(7) } else if i < 2 { print(8) } else { print(9) } }",
            "7 8 9",
        ),
        ("print(false and 1 / 0, true or 1 / 0, not 1 > 2 and false or true)", "false true true"),
        (
            'print("a" == "a", "a" != "ab", nil == 0, [] != nil, true == false)',
            "true true false true false",
        ),
        ('r = {a: 1, "b c": {d: [2]},}; print(r.a, r["b c"].d[0], {})', "1 2 {}"),
        ("print({a: 1}, 2, {b: 3}, c=4)", "{a: 1} 2 {b: 3} {c: 4}"),
        (
            "a = [1]; b = 2; i = 0; print(a[i] < b, a[i]<b, b>a[i], [i < b, b > i])",
            "true true true [true, true]",
        ),
        ("b = bool[1]; if not b { print(1) }", "1"),
        (
            'print(str("f", 1, ".npy"), split(" a  b "), split("a,,b", ","))',
            'f1.npy ["a", "b"] ["a", "", "b"]',
        ),
        ('for s in split("-3 +0x10 1e3 -inf") { print(number(s)) }', "-3 16 1000.0 -inf"),
        ("if true { " * 199 + "print(1)" + " }" * 199, "1"),
        ("if false { }" + " else if false { }" * 5000 + " else { print(1) }", "1"),
    ],
    ids=lambda text: text[:40],
)
def test_script_prints(context, capsys, source, printed):
    context.eval(source)
    assert " ".join(capsys.readouterr().out.splitlines()) == printed


def test_a_launch_reads_as_in_cuda(context):
    context.eval("""
    k = buildkernel("__global__ void k(int *x) { atomicAdd(x, 1); }", "k")
    x = int[1]; n = 2
    k<<<n, 3>>>(x)
    k <<< [n, 2], [1, 5], 16 >>>
        (x)
    k<<<[4, 9][len([n > 1])], len([k<<<1, 100>>>(x)])>>>(x)
    """)
    assert context.eval("x[0]") == 6 + 20 + 100 + 9


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("if 1 { }", "1:4: a condition must be true or false (got integer)"),
        ("while bool[2] { }", "(got array)"),
        ("if x = 1 { }", "written '=='"),
        ("if true { }\nelse { }", "2:1: 'else' goes on the line of the '}'"),
        ("if true print(1)", "expected '{'"),
        ("while true {\n", "1:12: this '{' is never closed"),
        ("1 }", "expected ';' or a new line"),
        ("if true { break }", "'break' is outside any loop"),
        ("for i in 3 { }", "a range such as 0..n"),
        ("for i in 0..1.5 { }", "1:13: a range's bound"),
        ("for CU in 0..1 { }", "expected a variable"),
        ("for i in 0..2 {\n 1 / i }", "2:4: division by zero"),
        ("true && false", "write 'not', 'and' and 'or'"),
        ('{a: 1, "a": 2}', "'a' is given twice"),
        ("k<<<1, 2>>>", "the kernel's arguments"),
        ("k<<<1, 2", "this '<<<' is never closed"),
        ("len<a<b<int>>><<<1, 2>>>()", "is no template, so it takes no <a<b<int>>>"),
        ('number("1 2")', '"1 2" is no number'),
        ('number("")', "is no number"),
        ('split("a", "")', "cannot be empty"),
        ('fail("bad", 3)', "1:5: bad 3"),
        ("total = 1; totl", "unknown name 'totl'; did you mean 'total'?"),
        ("buildKernel", "did you mean 'buildkernel'?"),
        ("flaot[3]", "did you mean 'float'?"),
        ("int[1].lenght", "did you mean 'length'?"),
        ("x = 1; y", "unknown name 'y'\n"),
    ],
)
def test_error_names_its_cause(context, source, message):
    with pytest.raises(pk.Error, match=re.escape(message)):
        context.eval(source)


def test_every_builtin_has_help(context, capsys):
    context.eval("help()")
    rows = [line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines()[1:]]
    assert {"len", "buildkernel", "help"} <= {name for name, _ in rows}
    for name, summary in rows:
        context.eval(f'help({name}); help("{name}")')
        assert capsys.readouterr().out.count(summary) >= 2
    context.eval("help(len); help(int[1])")
    assert re.search(r"It takes 1 argument\.\n.*\nMembers: length, ", capsys.readouterr().out)


def test_an_endless_loop_lets_other_threads_run_and_sees_ctrl_c(run_python):
    program = """
import os, signal, threading, polykern as pk
signal.signal(signal.SIGINT, signal.default_int_handler)
pk.eval("1")
threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
pk.eval("while true { }")
"""
    assert "KeyboardInterrupt" in run_python("-c", program, timeout=30).stderr


@pytest.mark.parametrize(
    ("arguments", "lines", "status", "printed"),
    [
        (["2"], b"1 2\r\n\n3.5", 0, b"3 numbers, mean 4.333333333333333\n"),
        (["--", "-1"], b"4\n", 0, b"1 numbers, mean -4.0\n"),
        (["1"], b"", 1, b""),
        ([], b"4\n", 1, b""),
    ],
)
def test_a_script_takes_arguments_and_input(arguments, lines, status, printed):
    command = [COMMAND, "run", ROOT / "examples" / "mean.pk", *arguments]
    done = subprocess.run(command, input=lines, capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (status, printed), done.stderr
