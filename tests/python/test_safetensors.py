"""load and save of .safetensors files, held to the format's own package in both directions."""

import json
import os
import struct
import threading

import numpy as np
import pytest
import safetensors
import safetensors.numpy
from numpy.testing import assert_array_equal

import polykern as pk

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8"]
ARRAYS = {
    **{f"layer.{code}": np.arange(-3, 3).reshape(2, 3).astype(code) for code in TYPES},
    'größe \U0001f600 "quoted"\\\n': np.arange(5, dtype="i1"),
    "": np.ones((1,) * 20, "f4"),
    "empty": np.zeros((0, 3), "f2"),
    "one": np.array(2.5, "f2"),
    "keys": np.arange(700_001, dtype="u4"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def tensor(dtype, shape, begin, end):
    return {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}


def encoded(header, data=b""):
    header = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(header)) + header + data


def assert_holds(data, expected):
    assert sorted(data) == sorted(expected)
    for name, array in expected.items():
        assert_array_equal(np.asarray(data[name]), array, strict=True)


def test_loads_what_the_package_writes(cu, path):
    for arrays in {}, ARRAYS:
        safetensors.numpy.save_file(arrays, path, metadata={"format": "np", "note": "\0"})
        assert_holds(cu.load(path), arrays)
    assert cu.eval(f'load("{path}")["layer.f4"][1][2] + load("{path}").one') == 4.5


def test_the_package_loads_what_is_saved(cu, path):
    views = {"columns": ARRAYS["layer.i4"].T, "backwards": ARRAYS["keys"][::-2]}
    given = {
        **ARRAYS,
        "columns": cu.array(ARRAYS["layer.i4"]).T,
        "backwards": cu.array(ARRAYS["keys"])[::-2],
    }
    cu.save(path, given)
    assert_holds(safetensors.numpy.load_file(path), ARRAYS | views)
    assert list(cu.load(path)) == list(given)
    contents = path.read_bytes()
    (size,) = struct.unpack_from("<Q", contents)
    for name, fields in json.loads(contents[8 : 8 + size]).items():
        assert (8 + size + fields["data_offsets"][0]) % given[name].itemsize == 0
    cu.save(path, cu.load(path))
    assert path.read_bytes() == contents
    cu.save(path, {})
    assert safetensors.numpy.load_file(path) == {}


@pytest.mark.parametrize(
    ("code", "name", "data"),
    [
        ("BF16", "bfloat16", b"\xc0\x3f\x00\xc0"),
        ("F8_E4M3", "float8_e4m3fn", b"\x3c\xc0"),
        ("F8_E5M2", "float8_e5m2", b"\x3e\xc0"),
    ],
)
def test_types_that_numpy_lacks(cu, path, code, name, data):
    path.write_bytes(encoded({"x": tensor(code, [2], 0, len(data))}, data))
    x = cu.load(path).x
    assert (str(x.dtype), x[0], x[1]) == (name, 1.5, -2)
    cu.save(path, {"x": x})
    saved = {"dtype": code, "shape": [2], "data": data}
    assert safetensors.deserialize(path.read_bytes()) == [("x", saved)]


@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 4099), (3, 1)])
def test_padding_escapes_and_unaligned_tensors(cu, path, before, after):
    wide = np.arange(300_000.0)
    header = {
        "wide \U0001f600": tensor("F64", [wide.size], 3, 3 + wide.nbytes) | {"unknown": 1},
        "__metadata__": None,
        "flags": tensor("BOOL", [3], 0, 3),
        "none": tensor("U8", [0], 3, 3),
    }
    padded = b" " * before + json.dumps(header).encode() + b" " * after
    contents = encoded(padded, b"\0\1\7" + wide.tobytes())
    path.write_bytes(contents)
    data = cu.load(path)
    assert list(data) == ["wide \U0001f600", "flags", "none"]
    assert_array_equal(data["wide \U0001f600"], wide)
    assert data.flags.tobytes() == b"\0\1\1"
    assert path.read_bytes() == contents


@pytest.mark.parametrize("size", [0x4B50, ord("<"), ord("{"), 0x088B1F])
def test_the_format_is_known_by_its_bytes_even_if_they_start_as_another(ctx, path, size):
    header = json.dumps({"x": tensor("U8", [], 0, 1)}, separators=",:").ljust(size)
    blob = path.with_name("5af571cb")
    blob.write_bytes(encoded(header.encode(), b"\7"))
    path.symlink_to(blob.name)
    assert ctx.load(path).x == ctx.load(blob).x == 7


def test_arrays_and_their_file_are_independent(cu, path):
    arrays = {"small": np.arange(9), "large": np.arange(1 << 19)}
    safetensors.numpy.save_file(arrays, path)
    contents = path.read_bytes()
    written, kept = cu.load(path), cu.load(path)
    for name, array in arrays.items():
        written[name][1:] = -1
        assert_array_equal(written[name], -np.sign(array))
    assert path.read_bytes() == contents
    with path.open("r+b") as file:
        file.write(bytes(len(contents)))
        file.truncate(0)
    path.unlink()
    assert_holds(kept, arrays)


def test_tensors_of_any_size_go_straight_to_the_device(backend, path):
    arrays = {"small": np.ones(300, "f4"), "large": np.ones(1 << 20, "f4")}
    safetensors.numpy.save_file(arrays, path)
    with pk.Context(backend=backend) as cu:
        data = cu.load(path)
        assert cu.stats()["bytes_uploaded"] == sum(a.nbytes for a in arrays.values())
        assert [data[name].sum() for name in arrays] == [a.size for a in arrays.values()]
        assert cu.stats()["bytes_uploaded"] == sum(a.nbytes for a in arrays.values())


def test_a_model_may_be_larger_than_the_device(backend, path):
    arrays = {str(i): np.full(1 << 18, i, "f4") for i in range(12)}
    safetensors.numpy.save_file(arrays, path)
    with pk.Context(backend=backend, memory_limit=4 << 20) as cu:
        data = cu.load(path)
        assert [data[name].sum() for name in arrays] == [i << 18 for i in range(12)]


@pytest.mark.parametrize("size", [130 << 20, pytest.param(4100 << 20, marks=pytest.mark.gpu)])
def test_a_large_tensor(ctx, path, size):
    header = {"large": tensor("U8", [size], 0, size), "last": tensor("I16", [1], size, size + 2)}
    marks = [0, (128 << 20) - 1, 128 << 20, size - 1]
    with path.open("wb") as file:
        start = file.write(encoded(header))
        for value, at in enumerate(marks, 1):
            os.pwrite(file.fileno(), bytes([value]), start + at)
        os.pwrite(file.fileno(), b"\5\0", start + size)
    data = ctx.load(path)
    path.unlink()
    assert [data.large[at] for at in marks] + [data.last[0]] == [1, 2, 3, 4, 5]


PAIR = tensor("U8", [2], 0, 2)
LONG_NAME = 'model.layers.0.\\"mlp\\".down_proj.weight'
TWICE = f'"{LONG_NAME}":{json.dumps(PAIR)}'
DAMAGED = [
    (b"", "it is empty"),
    (b"version https://git-lfs.github.com/spec/v1\noid sha256:5a\nsize 269\n", "Git LFS pointer"),
    (b"\xef\xbb\xbf\n<!DOCTYPE html>\n<html>", "HTML or XML page"),
    (b'{"metadata": {}, "weight_map": {}}', "JSON text"),
    (b"GGUF\3\0\0\0\1\0", "GGUF"),
    (b"\x1f\x8b\x08\0\0\0\0\0\0\3", "gzip"),
    (b"Entry not found", "no .safetensors file"),
    (b"\xff" * 8 + b"{}", "claims 18446744073709551615 bytes"),
    (encoded({"x": PAIR})[:30], r"cut short: its header has 22 of \d+ bytes"),
    (encoded({"x": PAIR}, b"1"), "cut short: its data has 1 of 2 bytes"),
    (encoded({"x": PAIR}, b"12345"), "3 bytes follow its last tensor"),
    (bytes(100), "bad JSON after 0 bytes"),
    (encoded(b'{"x": }'), "bad JSON after 7 bytes"),
    (encoded(b'{"\xff": 1}'), "bad JSON.*0xff"),
    (encoded(b"[" * 100_000), "bad JSON.*depth"),
    (encoded(b"[]"), "not a JSON object"),
    (encoded(f"{{{TWICE},{TWICE}}}".encode(), b"12"), r'duplicate name "model.*proj.weight"$'),
    (encoded({"x": PAIR, "y": tensor("U8", [2], 1, 3)}, b"123"), "'x' and 'y' overlap"),
    (encoded({"x": PAIR, "y": tensor("U8", [1], 5, 6)}, b"123456"), "hole of 3 bytes before.*'y'"),
    (encoded({"x": tensor("U8", [1], 1, 2)}, b"12"), "hole of 1 bytes before.*'x'"),
    (encoded({"x": tensor("F32", [2], 0, 2)}, b"12"), "'x' has 2 bytes, but .* need 8"),
    (encoded({"x": tensor("F32", [2**31, 2**31], 0, 0)}), "'x' overflows"),
    (encoded({"x": tensor("F32", [0, 2**62, 2**62], 0, 0)}), "'x': .*overflows"),
    (encoded({"x": tensor("U8", [2**64], 0, 0)}), "too big integer"),
    (encoded({"x": tensor("U8", [1] * 65, 0, 1)}, b"1"), "'x' has 65 dimensions"),
    (encoded({"x": 1}), "'x' needs a \"dtype\""),
    (encoded({"x": tensor("U8\0", [2], 0, 2)}, b"12"), "'x' needs a \"dtype\""),
    *[
        (encoded({"x": PAIR | {"shape": shape}}, b"12"), "'x' needs a \"shape\"")
        for shape in (None, 2, [-1, -2], [2.0])
    ],
    *[
        (encoded({"x": PAIR | {"data_offsets": offsets}}, b"12"), "'x' needs \"data_offsets\"")
        for offsets in (None, [0], [2, 0], [-2, 0], [0, 2, 4])
    ],
    (encoded({"x": tensor("F4", [4], 0, 2)}, b"12"), "'x' has the type F4, which polykern lacks"),
]


@pytest.mark.parametrize(("contents", "message"), DAMAGED, ids=range(len(DAMAGED)))
def test_a_refusal_names_the_cause(cu, path, contents, message):
    path.write_bytes(contents)
    with pytest.raises(pk.Error, match=f"cannot load .*model.safetensors: .*{message}"):
        cu.load(path)


def test_every_cut_is_refused_as_one(ctx, path):
    whole = safetensors.numpy.save({"x": np.arange(3), "y": np.ones(2, "f2")})
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short"):
            ctx.load(path)


def test_a_folder_is_refused(ctx, path):
    path.mkdir()
    with pytest.raises(OSError, match="not a regular file"):
        ctx.load(path)


def test_a_file_that_changes_during_the_load_is_refused(ctx, path):
    safetensors.numpy.save_file({str(i): np.ones(4096) for i in range(100)}, path)
    done = threading.Event()

    def touch():
        while not done.is_set():
            os.utime(path, ns=(0, path.stat().st_mtime_ns + 1))

    def keep_loading():
        for _ in range(1000):
            ctx.load(path)

    thread = threading.Thread(target=touch)
    thread.start()
    try:
        with pytest.raises(OSError, match="changed while it was being read"):
            keep_loading()
    finally:
        done.set()
        thread.join()


def test_sizes_whose_sum_overflows_are_refused(ctx, path):
    huge = ctx.broadcast_to(ctx.zeros(1, "uint8"), (2**60,))
    with pytest.raises(MemoryError):
        ctx.save(path, dict.fromkeys("abcdefghijklmnop", huge))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (np.ones(2), "holds arrays by name"),
        ([np.ones(2)], "holds arrays by name"),
        (1, "holds arrays by name"),
        ({"x": np.ones(2, "c16")}, "'x': the format has no type complex128"),
        ({"__metadata__": 1}, "'__metadata__': that name is taken"),
        ({"x": 1, "y": "text"}, "cannot save the tensor 'y'"),
    ],
)
def test_a_refused_save_keeps_the_old_file(ctx, path, arrays, message):
    path.write_text("old")
    with pytest.raises(pk.Error, match=message):
        ctx.save(path, arrays)
    assert os.listdir(path.parent) == [path.name]
    assert path.read_text() == "old"
