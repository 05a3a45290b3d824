"""What scripts mean, seen through the polykern command."""

import itertools
import re

import pytest
from command import run_command
from locations import ROOT

import polykern as pk


def run(source):
    return run_command("run", "--backend=cpu", "-", input=source)


def output(source):
    done = run(source)
    assert done.returncode == 0, done.stderr
    return done.stdout.removesuffix("\n")


@pytest.mark.parametrize(
    ("expression", "printed"),
    [
        ("1 + 2 * 3, (1 + 2) * 3, 10 - 3 - 2, 100 / 10 / 5", "7 9 5 2"),
        ("7 / 2, -7 / 2, -7 % 2, 7 % -2", "3 -3 -1 1"),
        ("7 / 2.0, 1e3, .5, 5.5 % 2, 1.0 / 0, - -0.0", "3.5 1000.0 0.5 1.5 inf 0.0"),
        ("2147483647 + 1, 010, 0xff", "2147483648 10 255"),
        ("-9223372036854775808, -9223372036854775808 % -1", "-9223372036854775808 0"),
        ("18446744073709551615", "18446744073709551615"),
        ('true, false, nil, "a", ["a", [1]], []', 'true false nil a ["a", [1]] []'),
        ('"""printf("\\n");"""', 'printf("\\n");'),
        ("[1, 2, 3][-1], len([1, 2,]), [[1], [2]][1][0]", "3 2 2"),
        ("1, b=2, a=[3]", "1 {b: 2, a: [3]}"),
        ("::len([1]), CU::len([1]), CU::CU::CU.len([1])", "1 1 1"),
        (
            "len(float[2 + 3]), len(int[0]), len((int[2][3])[0]), len((int[2, 4])[1])",
            "5 0 3 4",
        ),
        ('len(DeviceArray("float")(6.0)), len(DeviceArray("int", 3, 0)[2])', "6 0"),
        (
            'DeviceArray.map("double", [1, 2])[1], DeviceArray.map("int")([4.0])[0]',
            "2.0 4",
        ),
        ('DeviceArray.map("float", DeviceArray.map("int", [7, 8])[::-1])[0]', "8.0"),
        ('len(DeviceArray.map("int", []))', "0"),
        ('getoptions()["grcuda.ExecutionPolicy"]', "async"),
    ],
)
def test_expression(expression, printed):
    assert output(f"print({expression})") == printed


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("x = 1; x = x + 1\nprint(x)", "2"),
        ("x = int[3]; y = x; y[-1] = 4.0; print(x[0], x[2])", "0 4"),
        ("m = int[2][3]; m[1][2] = 5; m[0, -1] = 6; print(m[1, 2], m[:, 2][0])", "5 6"),
        ("x = int[4]; view = x[1:3]; view[0] = 9; print(x[1])", "9"),
        ("m = int[2][2]; m[0] = [1, 2]; m[1, :] = 7; print(m[0][1], m[1][0])", "2 7"),
        ('x = int[1]; DeviceArray.map("int", x)[0] = 3; print(x[0])', "3"),
        ("half = [5]; len = 2; print(half[0], len, ::len(half))", "5 2 1"),
        ("i = 1; n = 2; x = [0, 1, 2, 3]; print(x[i::n], x[::n])", "[1, 3] [0, 2]"),
        ("[print(1), print(2)]", "1\n2"),
    ],
)
def test_statements(source, printed):
    assert output(source) == printed


def test_every_documented_type_makes_an_array():
    table = (ROOT / "docs/reference/arrays.md").read_text().split("| Type |", 1)[1].split("\n\n")[0]
    names = re.findall(r"`(\w+)`", table)
    assert len(names) > 25
    zeros = output("\n".join(f"x = {name}[2][2]; print(x[1][1])" for name in names)).split()
    assert set(zeros) == {"0", "0.0", "0.0+0.0j", "false"}


def test_slices_agree_with_python():
    values = [10, 11, 12, 13, 14]
    bounds = [None, -(2**63), -6, -5, -2, 0, 1, 4, 5, 2**63 - 1]
    lines = [f'list = {values}; array = DeviceArray.map("int", list)']
    expected = []
    for parts in itertools.product(bounds, bounds, [None, 1, 2, -1, -3, 2**63 - 1]):
        subscript = ":".join("" if part is None else str(part) for part in parts)
        part = values[slice(*parts)]
        items = ", ".join(f"view[{i}]" for i in range(len(part)))
        lines.append(f"view = array[{subscript}]; print(list[{subscript}], len(view), [{items}])")
        expected.append(f"{part} {len(part)} {part}")
    assert output("\n".join(lines)).splitlines() == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("1 / 0", "1:3: division by zero"),
        ("1 % 0", "1:3: division by zero"),
        ("9223372036854775807 + 1", "1:21: the result of '+' overflows"),
        ("-9223372036854775808 / -1", "overflows"),
        ("- -9223372036854775808", "1:1: the result of '-' overflows"),
        ("18446744073709551615 * 18446744073709551615", "overflows"),
        ('1 + "a"', "'+' needs two numbers (got integer and string)"),
        ("-true", "'-' needs a number"),
        ("x = 1\nprint(x, y)", "2:10: unknown name 'y'"),
        (
            "flaot[3]",
            "1:1: no variable is named 'flaot', and 'flaot' is no element type",
        ),
        ("DeviceArray(float, 3)", "1:13: 'float' is an element type"),
        ("float[2][-1]", "1:10: an array's size: -1"),
        ("float[1.5]", "not a whole number"),
        ("float" + "[1]" * 65, "at most 64 dimensions"),
        ("x = int[3]; x[-4]", "1:14: index -4 is out of range for length 3"),
        ("x = int[3]; x[0] = 1.5", "not a whole number"),
        ("x = int[3]; x[0, 0]", "2 subscripts are too many"),
        ("[1][::0]", "step cannot be 0"),
        ("x = [1]; x[0] = 2", "a list is read-only"),
        ('getoptions()["grcuda.ExecutionPolicy"] = "sync"', "a record is read-only"),
        ("3[0]", "cannot be indexed"),
        ("3(0)", "cannot be called"),
        ("CU::absent", "1:5: namespace CU has no member 'absent'"),
        ("DeviceArray::map", "'::' needs a namespace"),
        ("DeviceArray.float", "DeviceArray has no member 'float'"),
        ("len()", "len takes 1 argument, but got 0"),
        ("DeviceArray(3)", "an element type is a name"),
        ('DeviceArray("float")()', "at least 1 argument"),
        ('DeviceArray("float", "F")', "at least one size"),
        ('DeviceArray("float", 2, "X")', 'must be "C" or "F", not "X"'),
        ('DeviceArray("float", "C", 2, "F")', "takes one order"),
        ('DeviceArray("float", 2, layout="F")', "the only keyword"),
        ('DeviceArray.map("int", int[2][2])', "takes one dimension"),
        ('DeviceArray.map("int", 5)', "has no length"),
        ('DeviceArray.map("int", [1.5])', "not a whole number"),
    ],
)
def test_error_names_its_cause_and_place(source, message):
    done = run(source)
    assert done.returncode == 1
    assert message in done.stderr


def test_a_syntax_error_runs_nothing():
    done = run("print(1)\nprint(2))")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("<stdin>:2:9: ")


LONG = 300_000


@pytest.mark.parametrize(
    "source",
    [
        "print(0" + " + 1" * LONG + ")",
        "print(len([" + "1," * LONG + "]))",
        "print(CU" + "::CU" * LONG + f".len(char[{LONG}]))",
        "v0 = 0\n" + "".join(f"v{i + 1} = v{i} + 1\n" for i in range(LONG)) + f"print(v{LONG})",
        "x = 0\n" + "x = [x]\n" * LONG + f"print({LONG})",
        "print(" + "(" * 199 + str(LONG) + ")" * 200,
    ],
    ids=[
        "operators",
        "items",
        "suffixes",
        "variables",
        "nested values",
        "deepest brackets",
    ],
)
def test_long_scripts_run(source):
    assert output(source) == str(LONG)


@pytest.mark.parametrize(
    "source",
    [
        "-2 ** 2",
        "2 ** 3 ** 2",
        "2.0 ** -1 * 3",
        "(-1) ** 1001",
        "1 + 2 * 3 - 4 < 4",
        "1 | 6 ^ 3 & 2 + 1 == 5",
        "~5 & 0xFF",
        "(1 <= 1) & (2 != 2.0)",
        "9007199254740993 > 9007199254740992.0",
    ],
)
def test_powers_comparisons_and_bits_are_as_in_python(ctx, source):
    assert repr(ctx.eval(source)) == repr(eval(source))


@pytest.mark.parametrize(
    ("source", "message"),
    [("1 < 2 < 3", "do not chain"), ("2 ** 63", "overflows"), ("1.5 & 1", "needs integers")],
)
def test_misused_operators_say_why(ctx, source, message):
    with pytest.raises(pk.Error, match=message):
        ctx.eval(source)
