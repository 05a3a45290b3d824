"""load and save, held to NumPy in both directions; and show."""

import io
import itertools
import re
import subprocess

import numpy as np
import pytest
from command import evaluate_with_small_files
from locations import COMMAND, ROOT

import polykern as pk

TYPES = ["b1", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
SHAPES = [(5,), (1, 1), (2, 3, 4), (0,), (3, 0, 2), (1,) * 31 + (2,)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "é 日.npy"


def sample(code, shape):
    """Any bits at all, NaNs among them."""
    count = int(np.prod(shape))
    raw = np.random.default_rng(count).integers(0, 2 if "b" in code else 256, count * int(code[-1]))
    return raw.astype(np.uint8).view(code).reshape(shape)


def encoded(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


def assert_same(got, expected):
    native = expected.dtype.newbyteorder("=")
    if expected.dtype != native:
        expected = expected.byteswap().view(native)
    assert (got.dtype, got.shape) == (native, expected.shape)
    assert got.tobytes() == expected.tobytes()


@pytest.mark.parametrize("code", TYPES)
def test_loads_all_that_numpy_writes(ctx, path, code):
    for mark, shape, order, major in itertools.product("<>", SHAPES, "CF", [1, 2, 3]):
        expected = np.asarray(sample(mark + code, shape), order=order)
        path.write_bytes(encoded(expected, (major, 0)))
        assert_same(np.asarray(ctx.load(path)), expected)


@pytest.mark.parametrize("code", TYPES)
def test_numpy_loads_all_that_is_saved(ctx, path, code):
    for shape, order in itertools.product([(2, 3, 4), (3, 0)], "CF"):
        expected = np.asarray(sample(code, shape), order=order)
        path.write_bytes(encoded(expected))
        ctx.save(path, ctx.load(path))
        assert_same(np.load(path), expected)
        assert np.load(path).flags.f_contiguous == expected.flags.f_contiguous
        assert (path.stat().st_size - expected.nbytes) % 64 == 0


@pytest.mark.parametrize("part", [np.s_[1], np.s_[:, 2], np.s_[::-1, ::2], np.s_[1:, 1:]])
def test_saves_views(ctx, path, part):
    whole = sample("f4", (3, 5))
    ctx.save(path, ctx.array(whole)[part])
    assert_same(np.load(path), whole[part])


@pytest.mark.parametrize("number", [True, -3, 2**64 - 1, 1.5])
def test_no_dimensions_is_a_number(ctx, path, number):
    expected = np.array(number)
    path.write_bytes(encoded(expected.astype(expected.dtype.newbyteorder(">"))))
    assert repr(ctx.load(path)) == repr(number)
    ctx.save(path, number)
    assert_same(np.load(path), expected)


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode() + data


def test_loads_what_other_writers_spell(ctx, path):
    header = '{"shape":(2L,1L),"fortran_order":False,"descr":"u1"}'
    path.write_bytes(with_header(header, b"\7\x08") + encoded([1]))
    assert np.asarray(ctx.load(path)).tolist() == [[7], [8]]


GOOD = encoded(np.arange(3, dtype="<i2"))
HEAD = "{'descr': '<f8', 'fortran_order': False, 'shape': %s}"
REFUSED = [
    (encoded(np.array([None])), "Python objects"),
    (encoded(np.zeros(2, [("日", "f4")]), (3, 0)), "structured records"),
    (encoded(np.zeros(2, np.clongdouble)), "complex long doubles"),
    (encoded(["text"]), "strings"),
    (encoded(np.zeros(2, "M8[s]")), "dates"),
    (encoded(np.zeros(2, np.longdouble)), "long doubles"),
    (b"", "it is empty"),
    (b"1,2,3\n", "no .npy file"),
    (b"PK\3\4....", ".npz"),
    (GOOD[:6] + b"\4" + GOOD[7:], "version 4.0"),
    (GOOD[:-1], "its data has 5 of 6 bytes"),
    (GOOD + b"\0\0", "more data than its shape"),
    (b"\x93NUMPY\2\0\xff\xff\xff\xff", "claims 4294967295 bytes"),
    (with_header(HEAD % f"({2**50},)"), "cut short"),
    (with_header(HEAD % f"({2**40}, {2**40})"), "so large a shape"),
    (with_header(HEAD % "(-1,)"), "a size or"),
    (with_header(HEAD % str((1,) * 65)), "a size or"),
    (with_header("{'descr': '<f8', 'shape': (), }"), "once each"),
]


@pytest.mark.parametrize(("contents", "message"), REFUSED, ids=[row[1] for row in REFUSED])
def test_a_refusal_names_the_file_and_the_cause(ctx, path, contents, message):
    path.write_bytes(contents)
    with pytest.raises(pk.Error, match=f"cannot load .*{path.name}: .*{message}"):
        ctx.load(path)


def test_every_cut_and_every_damaged_byte_of_a_header_is_refused(ctx, path):
    cuts = [GOOD[:length] for length in range(len(GOOD))]
    flips = [GOOD[:i] + b"?" + GOOD[i + 1 :] for i in range(len(GOOD) - 6)]
    for contents in cuts + flips:
        path.write_bytes(contents)
        with pytest.raises(pk.Error, match="cannot load"):
            ctx.load(path)


def test_loads_from_a_pipe():
    command = [COMMAND, "eval", "--backend=cpu", 'load("/dev/stdin")[2]']
    assert subprocess.run(command, input=GOOD, capture_output=True, check=True).stdout == b"2\n"
    cut = subprocess.run(command, input=GOOD[:-1], capture_output=True, check=False)
    assert b"cut short" in cut.stderr


def test_a_failed_save_keeps_the_old_file(path):
    path.write_bytes(GOOD)
    done = evaluate_with_small_files(f'save("{path}", float[100000])')
    assert (done.returncode, "File too large" in done.stderr) == (1, True)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], GOOD)


@pytest.mark.parametrize("name", ["A.NPY", "plain", "step_0.5", ".hidden", "v1.x/plain"])
def test_a_name_may_have_the_extension_in_any_case_or_none(ctx, tmp_path, name):
    (tmp_path / "v1.x").mkdir()
    ctx.save(tmp_path / name, 7)
    assert np.load(tmp_path / name) == 7


def test_saving_keeps_a_link_and_the_permissions(ctx, path, tmp_path):
    path.touch(0o600)
    (tmp_path / "link").symlink_to(path)
    ctx.save(tmp_path / "link", 7)
    assert (np.load(path), path.stat().st_mode & 0o777) == (7, 0o600)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('save("a.npy", bfloat16[2])', "NumPy has no bfloat16"),
        ('save("a.npy", "text")', "an array or a number"),
        ('save(int[1], "a.npy")', "path"),
        ('save("absent/a.npy", 1)', "No such file"),
        ('save(".", 1)', "directory"),
        ('save("x.csv", int[2])', r"x\.csv: an array is saved as \.npy, not as \.csv"),
        ('save("x.npy.GZ", 1)', r"not as \.GZ"),
        ('save("x.npz", int[2])', r"not as \.npz"),
        ('save("x.np", int[2])', r"not as \.np\b"),
        ('x = int[1]; x.free(); save("a.npy", x)', "freed"),
        ('load("absent.npy")', "No such file"),
        ('load(".")', "directory"),
        ("show(int[1][1][1])", "not 3 dimensions"),
        ("show(1)", "needs an array"),
    ],
)
def test_misuse_says_why_and_writes_nothing(ctx, tmp_path, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pk.Error, match=message):
        ctx.eval(source)
    assert not list(tmp_path.iterdir())


def test_a_plot_misses_no_spike(ctx, capsys):
    values = np.zeros(100_000)
    values[[5, 50_001]] = [np.nan, 7]
    ctx.show(ctx.array(values))
    top, *_, bottom, axis, note = capsys.readouterr().out.splitlines()
    assert re.fullmatch(r" +7 ┤ {32}⡇", top)
    assert re.fullmatch(r" +0 ┤⣀{32}⣇⣀{31}", bottom)
    assert (axis.split(), "1 of 100000" in note) == (["0", "99999"], True)


def test_a_heat_map_has_its_rows_from_the_top(ctx, capsys):
    ctx.show(ctx.array(np.array([[np.nan, 4, -1], [0.5, 1.5, 2.5]]))[::-1])
    assert capsys.readouterr().out.splitlines()[:5] == [
        *["░░░░▒▒▒▒▓▓▓▓"] * 2,
        *["????████····"] * 2,
        "-1 ·░▒▓█ 4",
    ]


@pytest.mark.parametrize("shape", [(0,), (2, 0), (1,), (1, 1), (3000, 1), (1, 3000), (97, 131)])
def test_any_shape_and_range_fits_the_screen(ctx, capsys, shape):
    for extremes in [[0.0], [np.inf], [-1.7e308, 1.7e308], [0, 5e-324]]:
        ctx.show(ctx.array(np.resize(extremes, shape)))
        lines = capsys.readouterr().out.splitlines()
        assert 1 <= len(lines) <= 26
        assert max(map(len, lines)) <= 80


def test_the_heat_example_saves_what_numpy_works_out(path):
    command = [COMMAND, "run", ROOT / "examples" / "heat.pk", path]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert "█" in done.stdout and "\033" not in done.stdout
    plate = np.zeros((32, 64))
    plate[8:16, 10:26] = plate[20:26, 42:54] = 100
    for _ in range(40):
        around = plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
        plate[1:-1, 1:-1] = (plate[1:-1, 1:-1] + around) / 5
    np.testing.assert_allclose(np.load(path), plate, atol=1e-3)
