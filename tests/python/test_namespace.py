"""The module as an array API namespace, and as a stand-in for NumPy's."""

import ast
import builtins
import inspect
import io
import math
import pickle
import pydoc
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import polykern as pk


@pytest.fixture(scope="module")
def cu():
    with pk.Context() as context:
        yield context


def plain(value):
    """Turns arrays of either library into values that compare by type, shape and elements."""
    if isinstance(value, (tuple, list)):
        return [plain(item) for item in value]
    if isinstance(value, (pk.Array, np.ndarray)):
        return value.dtype, value.shape, np.asarray(value).tolist()
    return value


def run(xp, source):
    """The value of the last statement. `m` is a matrix of integers."""
    names = {"np": xp, "io": io, "math": math, "m": xp.array([[0, 1, 2], [3, 4, 5]])}
    names["number"] = np.number if xp is np else pk.number
    *statements, last = source.split("; ")
    exec("\n".join(statements), names)
    return eval(last, names)


# ---- The standard ----


def test_an_array_gives_the_namespace_of_its_context(cu):
    assert pk.zeros(1).__array_namespace__() is pk
    xp = cu.zeros(1).sum().__array_namespace__(api_version="2023.12")
    assert xp is cu and xp.__array_api_version__ == pk.__array_api_version__ == "2025.12"
    assert (xp.pi, xp.newaxis, xp.float32) == (math.pi, None, np.float32)
    with pytest.raises(ValueError, match="2019.01"):
        cu.zeros(1).__array_namespace__(api_version="2019.01")


def test_a_context_has_one_device(cu):
    x, info = cu.zeros(2), cu.__array_namespace_info__()
    assert info.devices() == (info.default_device(),) == (x.device,) == (cu.backend,)
    assert x.to_device(x.device) is x and cu.zeros(1, device=x.device).device == x.device
    for use in (
        x.to_device,
        lambda d: info.dtypes(device=d),
        lambda d: cu.from_dlpack(x, device=d),
    ):
        with pytest.raises(ValueError, match="not 'tpu'"):
            use("tpu")


def test_the_inspection_object_agrees_with_numpys(cu):
    ours, theirs = cu.__array_namespace_info__(), np.__array_namespace_info__()
    assert ours.capabilities() == theirs.capabilities()
    assert ours.default_dtypes() == theirs.default_dtypes()
    for kind in (None, "integral", ("bool", "complex floating")):
        assert ours.dtypes(kind=kind) == theirs.dtypes(kind=kind)


def test_from_dlpack_copies_if_asked(cu):
    x, host = cu.zeros(2), np.zeros(2)
    shared, copied = cu.from_dlpack(x, copy=False), cu.from_dlpack(x, copy=True)
    uploaded = cu.from_dlpack(host, device=x.device, copy=True)
    x[0] = host[0] = 1
    assert (shared[0], copied[0], uploaded[0]) == (1, 0, 0)
    assert cu.from_dlpack(host, device=x.device).tolist() == [1, 0]


def test_types_come_back_as_dtypes(cu):
    for found in (cu.result_type("int8", "float"), cu.finfo(cu.complex64).dtype):
        assert isinstance(found, np.dtype) and found == np.float32
    assert cu.result_type(cu.bfloat16, bool) == "bfloat16"
    assert type(cu.eval('"float32"')) is str


def test_several_results_are_a_named_tuple(cu):
    result = cu.unique_counts([3, 1, 3])
    assert isinstance(result, tuple) and result._fields == ("values", "counts")
    assert pickle.loads(pickle.dumps(result)).counts.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("given", "name"),
    [(float, "float64"), (int, "int64"), (bool, "bool"), (complex, "complex128"),
     ("float", "float32"), (np.uint8, "uint8"), (np.dtype(">f4"), "float32"), ("i2", "int16")],
)  # fmt: skip
def test_every_spelling_of_a_type_works_everywhere(cu, given, name):
    made = [
        cu.zeros((1, 2), given),
        cu.DeviceArray(given, (1, 2)),
        cu.array([[True, False]], given),
    ]
    assert {(x.dtype.name, x.shape) for x in made} == {(name, (1, 2))}


# ---- NumPy's spellings ----


@pytest.mark.parametrize(
    "source",
    [
        "np.array(3.0), np.array(m, ndmin=3), np.array([1.7, -1.7], int), np.array([0, 2], bool)",
        "np.array(m / 2, np.int32), np.array([m[0] / 2, m[1] / 2], int), np.array(range(3))",
        "np.array(m, copy=False) is m, np.array(m, copy=None) is m, np.array(m, order='K') is m",
        "np.asarray(m) is m, np.add(m, 1, out=m) is m, np.add(m, 1) is m",
        "isinstance(m, np.ndarray), np.ndarray((2, 3), dtype=np.intp).shape, np.ndarray(1).dtype",
        "np.float32(1.1), np.double(2), np.bool_(2), np.dtype('f4'), m.dtype == np.int_",
        "np.int64(m)[0] = 7; np.float32(m), np.uint8(m * 1.5), np.bool(m), np.float32(m.sum())",
        "m.max() == [5, 1], [5, 1] != m.max(), (4, 6) < m.max(), m.max() - (1, 2), (0,) * m.max()",
        "np.isfortran(m), np.isfortran(m.T), np.isfortran(m[0])",
        "np.polyder(m[1]), np.polymul(m[1], [1, 2]), np.roots(np.poly(m[0, :2]))",
        "np.einsum('ij,ij->ij', m, m, order='F').strides, np.einsum('ji', m, order='C').shape",
        "np.einsum('ij->i', m / 2, dtype=int, casting='unsafe'), m",
        "np.add.reduceat(m / 2, [2, 0], 1), np.add.reduceat(m > 0, [0]), np.packbits(m[:0], 1)",
        "[np.issubdtype(m.dtype, k) for k in (np.integer, np.floating, np.number, np.generic)]",
        "[(np.isscalar(v), isinstance(v, number)) for v in (m, m.sum(), np.int8(1), None)]",
        "np.mgrid[0:2, 1:6:2], np.mgrid[0:1:3j, -1:1], np.mgrid[:3], np.ogrid[0:1:0.25, 0:m.max()]",
        "np.r_[0, m[1], 1:3, [7]], np.r_[m, m], np.r_[0.5, np.ones(1, np.float32), 0:1:3j]",
        "np.c_[m, m[:, 0]], np.c_[0:2, [5, 6]], m[np.s_[1:, ::2]], m[:, np.newaxis]",
        "list(np.ndindex(m.shape)), list(np.ndenumerate(m))",
        "np.vectorize(math.gcd)(m, 4), np.vectorize(otypes='dd')(divmod)(m, 2)",
        "f = io.StringIO(); np.savetxt(f, m); f.seek(0); np.loadtxt(f)",
        "np.frombuffer(m.tobytes(), int), np.fromiter(m.flat, float), m.T.tobytes('F')",
        "np.lib.stride_tricks.sliding_window_view(m[0], 2)",
        "m.item(4), m.item(-1), m.item((1, 0)), m.item(0, 2), m[:1, :1].item()",
        "m.itemsize, m.nbytes, m.flags.writeable",
        "[(a.flags.c_contiguous, a.flags['F']) for a in (m, m.T, m[:1], m[:, ::2], m[:0])]",
        "list(m.T.flat), m.T.flat[1], m.flat[-1], m.T.flat[1:4], m.flat[[0, 4]], len(m.flat)",
        "m.T.flat[1] = 9; m.T.flat[::2] += 10; m.flat[[1, 5]] = 7; m",
        "m.flat = [8, 9]; m",
        "row = m[1]; m.shape = 3, -1; m[2, 1] = 9; m, row, len(m)",
        "z = m + 0j; z.imag = m; z.real = 1; m.real = 2; z, m",
        "4 in m, 6 in m, 2.5 in m, None in m, [3, 4, 5] in m",
        "str(m), str(m / 3), f'{m > 2}', str(m[:0])",
        "str(m[0]), str(np.arange(6000).reshape(3, 40, 50)[::-1] / 7)",
        "np.arange(600).reshape(2, -1).T.tolist(), m / math.factorial(25), m * 1.0 < 2**70",
    ],
)
def test_it_is_spelt_as_in_numpy(cu, source):
    result = run(cu, source)
    assert plain(result) == plain(run(np, source))
    assert not any(isinstance(item, np.ndarray) for item in result)


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [("np.array([300], np.uint8)", ValueError, "300"), ("m.item()", ValueError, "6 elements"),
     ("float(m)", TypeError, "6 elements"), ("m.__index__()", TypeError, "integer"),
     ("m.flat[6]", IndexError, "6"), ("m.T.shape = 6; 0", ValueError, "copy"),
     ("m[:1, 0].shape = (); 0", ValueError, "reshape"), ("m.imag = 1; 0", AttributeError, "imag"),
     ("m.size = 1; 0", AttributeError, "size"), ("np.mgrid[1:]", TypeError, "stop"),
     ("isinstance(1, np.sum)", TypeError, "class|type"), ("m.sum(axis=2)", pk.AxisError, "axis"),
     ("np.add.reduceat(m, [2])", IndexError, "2"), ("np.add.reduceat(m, [-1])", IndexError, "neg"),
     ("np.add.reduceat(m, 0)", ValueError, "one dimension"),
     ("np.sin.reduceat(m, [0])", ValueError, "two operands"),
     ("np.unpackbits(m)", TypeError, "uint8"), ("np.packbits(m / 2)", TypeError, "float"),
     ("np.fft.LinAlgError", AttributeError, "only linalg"),
     ("np.linalg.inv(m)", pk.linalg.LinAlgError, "square"),
     ("np.testing.assert_equal([1], m)", AssertionError, "not equal")],
)  # fmt: skip
def test_what_cannot_be_done_is_refused(cu, source, error, message):
    with pytest.raises(error, match=message):
        run(cu, source)


@pytest.mark.parametrize("name", ["float32", "double", "intc", "bool_", "longlong", "complex64"])
def test_a_scalar_type_passes_for_numpys(cu, name):
    ours, theirs = getattr(pk, name), getattr(np, name)
    assert ours == theirs == ours == cu.zeros(1, ours).dtype == ours != pk.int8 != theirs
    assert ours is getattr(cu, name) is pickle.loads(pickle.dumps(ours)) and ours in {theirs}
    assert np.dtype(ours).type is np.zeros(1, ours).dtype.type is type(ours(1)) is theirs
    assert isinstance(theirs(1), ours) and not isinstance(np.int8(1), ours)
    assert np.issubdtype(theirs, ours) and np.issubdtype(ours, theirs)
    assert np.isdtype(ours, theirs) and not np.issubdtype(np.int8, ours)


def test_a_scalar_type_converts_an_array_on_the_device(cu):
    before = cu.stats()["bytes_downloaded"]
    x = pk.float32(cu.arange(1000))
    assert isinstance(x, pk.Array) and cu.stats()["bytes_downloaded"] == before
    assert x.dtype == np.float32 and x[999] == 999
    assert np.finfo(pk.float32).eps == cu.finfo(pk.float32).eps


def test_a_context_has_the_error_of_linalg(cu):
    assert cu.linalg.LinAlgError is pk.linalg.LinAlgError


def test_the_maker_of_generators_passes_for_their_class():
    kind = pk.random.Generator
    assert isinstance(pk.random.default_rng(1), kind) and not isinstance(1, kind)
    assert kind | None == None | kind == pk.Value | None


def test_one_element_is_a_number_and_a_generator_is_a_sequence(cu):
    one = cu.array([[2.5]])
    assert (float(one), int(one), complex(one)) == (2.5, 2, 2.5)
    assert cu.sum(i for i in range(4)) == cu.array(i for i in (2, 4)).sum() == 6


def test_printing_and_searching_leave_a_large_array_on_the_device(cu):
    x = cu.arange(1 << 22)
    before = cu.stats()["bytes_downloaded"]
    assert str(x) == str(np.arange(1 << 22)) and 77 in x
    assert cu.stats()["bytes_downloaded"] - before < x.nbytes / 8


def test_an_npz_file_is_used_as_in_numpy(cu, tmp_path):
    np.savez(tmp_path / "a.npz", x=[1], values=[2])
    with cu.load(tmp_path / "a.npz") as found:
        assert found.files == ["x", "values"] and found.values.tolist() == [2]
        assert {name: a.tolist() for name, a in found.items()} == {"x": [1], "values": [2]}
    assert found.close() is None and len(found) == 2 and not hasattr(found, "y")


def test_the_option_of_savez_is_no_member(cu, tmp_path):
    cu.savez(tmp_path / "a.npz", [1], allow_pickle=False, x=[2])
    assert cu.load(tmp_path / "a.npz").files == ["x", "arr_0"]


def test_imports_need_neither_numpy_nor_a_context(run_python):
    source = """
import sys, inspect
import polykern.linalg, polykern.testing, polykern.typing
from polykern import pi, ndarray
from polykern.fft import *
from polykern.lib.stride_tricks import as_strided
from polykern.nn import relu
from polykern.random import default_rng
assert fft is polykern.fft.fft and "axis" in inspect.signature(polykern.add.reduce).parameters
assert "numpy" not in sys.modules
from polykern import *
from polykern.typing import NDArray
assert zeros is polykern.zeros and float32(0.5) == 0.5 and len([1]) == 1 and ndarray[int]
assert not polykern._default.is_open()
"""
    result = run_python("-c", source)
    assert (result.returncode, result.stderr) == (0, "")


def test_importing_everything_hides_no_builtin_or_module_of_python():
    taken = {*dir(builtins), *sys.stdlib_module_names, "nn"}
    assert taken & set(pk.__all__) == {"array", "eval"}


# ---- Help ----


def help_on(thing):
    return pydoc.render_doc(thing, renderer=pydoc.plaintext)


def test_a_function_has_a_name_a_signature_and_a_purpose(cu):
    for function in (pk.expand_dims, cu.expand_dims):
        assert function.__name__ == "expand_dims"
        assert "expand_dims(x, axis=0)\n    Gives a view" in help_on(function)
    assert str(inspect.signature(cu.zeros(1).reshape)) == "(shape, *sizes, order='C', copy=None)"
    assert pk.add.outer.__name__ == "outer" and "outer(" in pk.add.__doc__
    assert str(inspect.signature(pk.buildkernel)) == "(*args, **keywords)"


def test_help_and_dir_show_every_function(cu):
    page = help_on(pk)
    for name in {*pk.__all__, *pk._default.builtins}:
        assert name in page and name in dir(pk)
    for owner in (pk, pk.linalg, pk.fft, pk.nn, pk.random):
        page = help_on(owner)
        for name in set(owner.__all__) - {"LinAlgError"}:
            if isinstance(function := getattr(owner, name), pk.Value) and "(" in repr(function):
                assert f"{name}{inspect.signature(function)}" in page
    assert {"sum", "T", "cumsum", "tolist", "free"} <= set(dir(cu.zeros(1)))
    assert {"float32", "mgrid", "sum"} <= set(dir(cu))


def test_the_stub_of_nn_has_its_signatures():
    stub = ast.parse(Path(pk.__file__).with_name("nn.pyi").read_text())
    declared = {}
    for function in (node for node in stub.body if isinstance(node, ast.FunctionDef)):
        for parameter in (*function.args.args, *function.args.kwonlyargs):
            parameter.annotation = None
        declared[function.name] = f"({ast.unparse(function.args)})"
    assert declared == {n: str(inspect.signature(getattr(pk.nn, n))) for n in pk.nn.__all__}


@pytest.mark.parametrize(
    ("source", "near"),
    [("pk.zerso", "zeros"), ("cu.flaot32", "float32"), ("pk.linalg.slove", "solve"),
     ("cu.fft.rftt", "rfft"), ("x.cumsun", "cumsum"), ("x.sum().itme", "item"), ("pk.NaN", "nan")],
)  # fmt: skip
def test_a_missing_name_suggests_the_nearest(cu, source, near):
    with pytest.raises(pk.MemberError) as caught:
        eval(source, {"pk": pk, "cu": cu, "x": cu.zeros(1)})
    assert str(caught.value).endswith(f"did you mean '{near}'?")
    assert traceback.format_exception_only(caught.value)[0].count("you mean") == 1
