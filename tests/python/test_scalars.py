"""Single numbers: results with no dimensions, NumPy's scalars, complex numbers, and masks."""

import copy
import datetime
import json
import math
import pickle
import statistics
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import polykern as pk

SOURCE = """
__global__ void put(double *out, float a, int n, bool flag, const float *p, int2 pair) {
    out[0] = a; out[1] = n; out[2] = flag; out[3] = *p; out[4] = pair.y;
    out[5] = gridDim.x; out[6] = blockDim.y;
}
__global__ void parts(float *out, float2 z, int2 pair) { out[0] = z.x; out[1] = z.y; }
"""


@pytest.fixture(scope="module")
def cu():
    with pk.Context() as context:
        yield context


@pytest.fixture(scope="module")
def module(cu):
    return cu.buildmodule(SOURCE)


@pytest.fixture
def results(cu):
    counts = cu.array([1, 2], "int32")
    return {"s": cu.array([2, 0.5], "float32").sum(), "n": counts.sum(), "b": counts.all()}


def assert_as_in_numpy(cu, source, **arrays):
    expected = np.asarray(eval(source, {"xp": np, "np": np, **arrays}))
    ours = {name: cu.array(a) for name, a in arrays.items()}
    actual = eval(source, {"xp": cu, "np": np, **ours})
    assert isinstance(actual, pk.Array)
    assert_array_equal(np.asarray(actual), expected, strict=True)


# ---- Results with no dimensions ----


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "source",
    ["x * x.sum()", "~(x > 0).all()", "~(x.sum() > 0)", "z.sum() / z.sum()", "x.sum() // 0",
     "z * x.mean()", "x @ x", "xp.add(1, 2)", "xp.add([z.sum(), z.sum()], 1)", "x.sum().T",
     "x.sum().reshape(1)", "x[:1].reshape(())", "x.sum().sum()", "divmod(x.sum(), 7)[1]"],
)  # fmt: skip
def test_a_result_with_no_dimensions_gives_numpys_answers(cu, source):
    assert_as_in_numpy(cu, source, x=np.int32([100000, 200000]), z=np.zeros(2, "float32"))


def test_it_stays_on_the_device(cu, module):
    x, out = cu.array([1, 3], "float32"), cu.eval("double[7]")
    before = cu.stats()["bytes_downloaded"]
    y = x / x.sum()
    module.kernel("put")(1, 1)(out, 0, 0, False, x.sum(), (0, 0))
    cu.BLAS.cublasSaxpy(2, x.sum(), x, 1, y, 1)
    x.fill(x.sum())
    cu.synchronize()
    assert cu.stats()["bytes_downloaded"] == before
    assert (y.tolist(), out[3], x.tolist()) == ([4.25, 12.75], 4, [4, 4])


@pytest.mark.parametrize(
    "source",
    [
        "float(s), int(s), complex(s), bool(b), hex(n), json.dumps(float(s))",
        "str(s), repr([s, n, b]), f'{s:6.2f} {n:03d} {b}', '%d %.1f %s %x' % (s, s, b, n)",
        "round(s), round(s, 1), math.floor(s), math.ceil(s), math.trunc(s), math.sqrt(s)",
        "list(range(n)), 'abcd'[n], 'abcd'[:n], [0] * n, n * [0], 'ab' * n, 'ab'[b]",
        "hash(s), {3: 'a'}[n], n in (1, 3), bool(s < n), float(max(s, n)), n == None, n == 'a'",
        "s * 1j, n + 2**70, n == 2**70, Fraction(n), Fraction(1, 2) * n, pow(n, 2, 5)",
        "datetime.timedelta(seconds=2) * s, statistics.mean([s, s]), float(sum([s, s]))",
        "s.is_integer(), n.bit_length(), s.real",
        "s == approx(2.5), s == approx(3), [2.5] == approx([s]), 2.5 == approx(s)",
        "np.zeros(n).shape, np.arange(5)[n], np.array([s, n]).tolist(), np.isscalar(s)",
        "type(s * np.ones(2)), type(np.ones(2) < s), np.full(2, s).tolist()",
        "cu.DeviceArray('int', n, 2).shape, cu.arange(n).tolist(), cu.random((n, 1)).shape",
        "cu.arange(6)[n], cu.arange(6)[n:].tolist(), cu.arange(6).reshape(n, -1).shape",
        "cu.array([s, n], 'float').tolist(), cu.eval('int[2]').fill(n).tolist(), cu.str(s, b)",
        "cu.eval('int[1][1][1][2]').sum(axis=n, keepdims=b).shape",
    ],
)
def test_it_passes_for_the_python_number(cu, results, source):
    names = {"cu": cu, "np": np, "math": math, "json": json, "approx": pytest.approx}
    names |= {"Fraction": Fraction, "datetime": datetime, "statistics": statistics}
    assert isinstance(results["s"], pk.Array)
    assert eval(source, names | results) == eval(source, names | {"s": 2.5, "n": 3, "b": True})


@pytest.mark.parametrize(
    "source", ["len(s)", "iter(s)", "range(s)", "x[s]", "cu.len(s)", "x @ s", "s[0]"]
)
def test_it_is_no_sequence_and_only_an_integer_is_an_index(cu, results, source):
    assert results["s"].shape == ()
    with pytest.raises((TypeError, IndexError)):
        eval(source, {"cu": cu, "x": cu.arange(4), **results})


def test_it_passes_to_kernels_and_host_functions(cu, module, results):
    s, n, b = results.values()
    out = cu.eval("double[7]")
    module.kernel("put")(n, (1, n), n)(out, s, n, b, s, (0, n))
    assert out.tolist() == [2.5, 3, 1, 2.5, 3, 3, 3]
    with pytest.raises(ValueError, match=r"2\.5 is not a whole number"):
        module.kernel("put")(1, 1)(out, s, s, b, s, (0, n))
    out[0], out[1:] = n, s
    assert out.tolist() == [3, *[2.5] * 6]
    cu.BLAS.cublasDaxpy(1, s, out[1:], 1, out, 1)
    assert out[0] == 9.25
    assert cu.bind("libm.so.6", "ldexp(double, sint32): double")(s, n) == 20
    cu.buildkernel("__global__ void k() { static_assert(N == 3); }", "k", defines={"N": n})


def test_c_code_gets_numbers(cu, results):
    add = cu.buildfunction(
        """#include <polykern.h>
        double add(pk_value number, pk_value method) {
            pk_value sum;
            pk_call(method, 0, 0, &sum);
            return number.tag == PK_FLOAT && sum.tag == PK_INT ? number.as.f + sum.as.i : -1;
        }""",
        "add(number: value, method: value): double",
    )
    x = cu.array([1, 2], "int32")
    assert add(results["s"], x.sum) == 5.5
    assert add(1.0, lambda: x.sum().ndim) == 1
    assert x.sum().shape == ()


def test_an_in_place_operator_changes_no_other_name(results):
    total = first = results["n"]
    total += 1
    total /= 8
    assert (first.item(), total.item()) == (3, 0.5)


def test_it_can_take_a_result(cu, results):
    s = results["s"]
    twin = copy.copy(s)
    cu.array([1, 1], "float32").sum(out=s)
    assert (s[()], twin.tolist(), twin.shape) == (2, 2.5, ())
    s[...] = 7
    s.copyTo(host := [0])
    assert host == [7]


def test_it_joins_arrays_of_another_context(results):
    with pk.Context(backend="cpu") as other:
        x = other.array([1, 2], "int8")
        assert (results["n"] * x).dtype == (x * results["n"]).dtype == np.int64


def test_it_is_stored_with_its_type(cu, results, tmp_path):
    loaded = pickle.loads(pickle.dumps(list(results.values())))
    assert [(type(each), each) for each in loaded] == [
        (np.float32, 2.5), (np.int64, 3), (np.bool_, True)
    ]  # fmt: skip
    cu.save(tmp_path / "s.npy", results["s"])
    assert_array_equal(np.load(tmp_path / "s.npy"), np.float32(2.5), strict=True)
    assert cu.from_dlpack(results["s"]).tolist() == [2.5]


def test_scripts_use_it_as_a_number(cu, capsys):
    cu.eval("""
        x = int[2]; x[:] = [1, 2]; n = x.sum()
        for i in x.all() * 1..n { print(i, n, x.all(), n / 2, n.shape) }
        while n > 1 and x.all() { n = n - 1 }
        y = float[x.sum()]; y[n] = x.sum()
        if not (n == 2) { print(y[n:], [7, 8][n], {a: n}) }
    """)
    assert capsys.readouterr().out.splitlines() == [
        "1 3 true 1.5 []", "2 3 true 1.5 []", "float32[2] [3.0, 0.0] 8 {a: 1}"
    ]  # fmt: skip
    assert cu.eval("[x.sum()]")[0].dtype == np.int64
    assert type(cu.eval("x[0]")) is int


# ---- NumPy's scalars ----


@pytest.mark.parametrize(
    "source",
    ["u + np.int64(100)", "np.int64(100) + u", "f * np.float64(0.1)", "f * np.array(0.1)",
     "u + np.array(100, '>i8')", "xp.where(u > 100, u, np.int16(-1))", "u * np.float16(0.1)",
     "xp.clip(u, np.int64(-1), 150)", "u + [np.int8(1), np.int8(-2)]", "f == np.float64(0.1)"],
)  # fmt: skip
def test_numpys_scalars_keep_their_types(cu, source):
    assert_as_in_numpy(cu, source, u=np.uint8([100, 200]), f=np.float32([0.1, 3]))


def test_every_scalar_type_arrives_with_its_value_and_type(cu):
    class Derived(np.int16):
        pass

    flags, holder = cu.DeviceArray("bool", 1), cu.eval("double[1]")
    for kind in [*(np.dtype(code).type for code in "bBhHiIlLqQefd"), Derived]:
        holder[0] = number = kind(100)
        assert holder[0] == 100
        with pytest.raises(TypeError, match=f"the result is {number.dtype},"):
            cu.fuse("a * b")(flags, number, out=flags)
    with pytest.raises(ValueError, match="negative power"):
        cu.arange(2) ** np.int8(-1)


# ---- What has no place in an array ----


@pytest.mark.parametrize("z", [3 + 4j, np.complex64(3 + 4j), np.clongdouble(3 + 4j)], ids=repr)
@pytest.mark.parametrize(
    "source",
    ["x[:] = z", "x.copyFrom(z)", "cu.array([z], 'float')", "cu.random(z)", "k(z, 1)",
     "k(1, 1)(x, z, z)", "cu.DeviceArray.map('float', z)"],
)  # fmt: skip
def test_a_complex_number_is_no_list(cu, module, source, z):
    x = cu.eval("float[2]")
    with pytest.raises(TypeError, match="complex number"):
        exec(source, {"cu": cu, "np": np, "x": x, "z": z, "k": module.kernel("parts")})
    assert x.tolist() == [0, 0]


def test_a_complex_number_still_reaches_a_pair_of_floats_and_comes_back(cu, module):
    x = cu.eval("float[2]")
    module.kernel("parts")(1, 1)(x, 3 + 4j, (0, 0))
    assert x.tolist() == [3, 4]
    assert cu.Map(lambda z: z, cu.Map.arg("z"))(3 + 4j) == 3 + 4j


@pytest.mark.parametrize(
    "source",
    ["cu.array(m)", "cu.array(m, 'float')", "cu.array([[m], [m]])", "cu.array([1, np.ma.masked])",
     "cu.array(Reader())", "cu.sum(m)", "cu.sum([m])", "x + m", "x * np.ma.masked", "x[:] = m",
     "x[0] = m[1]", "x.copyFrom(m)", "x.copyTo(m)", "k(1, 1)(m, 0j, (0, 0))", "cu.from_dlpack(m)"],
)  # fmt: skip
def test_a_masked_array_is_refused(cu, module, source):
    m = np.ma.array([1, 2], "float32", mask=[False, True])

    class Reader:
        def __array__(self, dtype=None, copy=None):
            return m

    names = {"cu": cu, "np": np, "x": cu.eval("float[2]"), "k": module.kernel("parts")}
    with pytest.raises(TypeError, match=r"masked array: pass a\.filled"):
        exec(source, {"m": m, "Reader": Reader, **names})


def test_a_list_divided_by_it_is_an_array(cu):
    total = cu.arange(5).sum()
    assert (([1, 4] / total).tolist(), (total - [1, 4]).tolist()) == ([0.1, 0.4], [9, 6])
