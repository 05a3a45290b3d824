"""savez and load, held to NumPy in both directions."""

import io
import re
import subprocess
import zipfile

import numpy as np
import pytest
from command import evaluate_with_small_files
from locations import COMMAND
from numpy.testing import assert_array_equal

import polykern as pk

ARRAYS = {
    "x": np.arange(24.0).reshape(2, 3, 4),
    "by_columns": np.asfortranarray(np.arange(6, dtype="i2").reshape(2, 3)),
    "größe": np.array([1j, 2], "c8"),
    "empty": np.zeros((0, 3), "?"),
    "one": np.float32(2.5),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.npz"


def encoded(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def zipped(members, method=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, contents in members:
            archive.writestr(name, contents)
    return stream.getvalue()


def assert_holds(data, expected):
    assert list(data.keys()) == list(expected)
    for name, array in expected.items():
        assert_array_equal(np.asarray(data[name]), array, strict=np.ndim(array) > 0)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64_from", [zipfile.ZIP64_LIMIT, 0])
def test_loads_what_numpy_writes(ctx, path, monkeypatch, save, zip64_from):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_from)
    for arrays in {}, ARRAYS:
        save(path, **arrays)
        assert_holds(ctx.load(path, allow_pickle=True), arrays)
    assert ctx.eval(f'load("{path}").x[1][2][3] + load("{path}")["one"]') == 25.5


@pytest.mark.parametrize("name", ["savez", "savez_compressed"])
def test_numpy_loads_what_is_saved(ctx, path, name):
    long = np.arange(3_000_000) // 100_000
    getattr(ctx, name)(path.with_suffix(""), ctx.array(long)[::-1], [1, 2], **ARRAYS)
    expected = {**ARRAYS, "arr_0": long[::-1], "arr_1": np.array([1, 2])}
    with np.load(path) as data:
        assert_holds(data, expected)
        assert data["one"].dtype == "float32"
    assert_holds(ctx.load(path), expected)
    assert (path.stat().st_size < long.nbytes / 10) == (name == "savez_compressed")
    getattr(ctx, name)(path)
    assert_holds(ctx.load(path), {})


def test_members_that_are_no_arrays_are_left_out_with_a_warning(path):
    members = [("run/", ""), ("run/x.npy", encoded([1])), ("__MACOSX/run/._x.npy", "?")]
    path.write_bytes(zipped([*members, ("labels.npy", encoded(["a"])), ("notes.txt", "hello")]))
    command = [COMMAND, "eval", "--backend=cpu", f'load("{path}")']
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "run/x" in done.stdout
    labels, notes = done.stderr.splitlines()
    assert "leaves out labels.npy" in labels
    assert "strings" in labels
    assert "leaves out notes.txt" in notes


GOOD = encoded(np.arange(5))


def test_bytes_after_the_archive_do_no_harm(ctx, path):
    path.write_bytes(zipped([("x.npy", GOOD)]) + b"\n")
    assert ctx.load(path).x.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("members", "method", "message"),
    [
        ([("x.npy", GOOD)], zipfile.ZIP_LZMA, "x.npy: Compression method not supported"),
        ([("x.npy", GOOD[:-1])], zipfile.ZIP_DEFLATED, "x.npy: it is cut short"),
        ([("x.npy", GOOD), ("x.npy", GOOD)], zipfile.ZIP_STORED, "two members"),
        ([("folder/", "")], zipfile.ZIP_STORED, "no array in it"),
    ],
)
def test_a_refusal_names_the_member_and_the_cause(ctx, path, members, method, message):
    path.write_bytes(zipped(members, method))
    with pytest.raises(ValueError, match=f"cannot load .*data.npz: .*{message}"):
        ctx.load(path)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_no_cut_or_damaged_byte_gives_other_numbers(ctx, path, method):
    whole = zipped([("x.npy", GOOD), ("y.npy", GOOD)], method)
    cuts = [whole[:length] for length in range(len(whole))]
    flips = [
        whole[:i] + bytes([whole[i] ^ bit]) + whole[i + 1 :]
        for i in range(len(whole))
        for bit in (1, 0x80)
    ]
    refusals = []
    for contents in cuts + flips:
        path.write_bytes(contents)
        try:
            data = ctx.load(path)
        except pk.Error as error:
            refusals.append(str(error))
        else:
            assert all(array.tolist() == [0, 1, 2, 3, 4] for array in data.values())
    assert len(refusals) > len(cuts)
    assert all(message.startswith("cannot load") for message in refusals)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("int[2], x=bfloat16[2]", "x.npy: NumPy has no bfloat16"),
        ('int[2], "text"', "arr_1.npy: .*an array or a number"),
        ("1, arr_0=2", "arr_0.npy: File already exists"),
        ("float[100000]", "File too large"),
    ],
)
def test_a_failed_save_keeps_the_old_file(path, arguments, message):
    path.write_bytes(b"old")
    done = evaluate_with_small_files(f'savez("{path}", {arguments})')
    assert done.returncode == 1
    assert re.search(message, done.stderr)
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], b"old")
