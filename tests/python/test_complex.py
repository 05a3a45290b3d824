"""Complex numbers: as elements, in operations, in products, and as arguments of kernels."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import polykern as pk

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TYPES = ["complex64", "complex128"]
NAMES = """sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan
arcsinh arccosh arctanh conj negative square rint sign reciprocal abs angle"""
UNARY = NAMES.split()


def numbers(shape, dtype="complex128"):
    real, imaginary = np.random.default_rng(3).integers(-8, 9, (2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary).astype(dtype)


def grid(sizes, dtype):
    parts = [*sizes, *(-size for size in sizes)]
    return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)


def apply_each(cu, calls, *operands):
    """Gives a row for each call. They share one kernel, which saves most of the compile time."""
    text = "z * 0"
    for row, call in enumerate(calls):
        text = f"where(row == {row}, {call}, {text})"
    named = dict(zip("zw", map(cu.array, operands), strict=False))
    return np.asarray(cu.fuse(text)(row=np.arange(len(calls))[:, None], **named))


def assert_near(actual, expected, z, name):
    """Compares relative to the length, and so also finds the wrong side of a branch cut."""
    info = np.finfo(actual.dtype)
    is_far = ~(abs(actual - expected) <= 16 * info.eps * abs(expected) + info.tiny)
    is_far &= np.isfinite(expected.astype(actual.dtype))
    assert not is_far.any(), (name, z[is_far], actual[is_far], expected[is_far])


# ---- Operations ----


@pytest.mark.parametrize("dtype", TYPES)
def test_functions_of_finite_numbers(cu, dtype):
    info = np.finfo(dtype)
    z = grid([0.0, 1e-20, 1e-4, 0.3, 0.7, 1.0, 1.001, 2.5, 30.0, 1e12, info.max / 2], dtype)
    for name, row in zip(UNARY, apply_each(cu, [f"{n}(z)" for n in UNARY], z), strict=True):
        wide = z.astype(np.clongdouble)
        expected = getattr(np, name)(wide)
        if name == "log1p":  # NumPy adds 1 first.
            expected = np.where(
                abs(z) < 1e-3, sum(-((-wide) ** n) / n for n in range(1, 7)), expected
            )
        keep = abs(z) < {"exp2": 4, "square": 1e13, "reciprocal": 1e13}.get(name, np.inf)
        assert_near(row[keep], expected[keep], z[keep], name)


@pytest.mark.parametrize("dtype", TYPES)
def test_functions_of_infinities_and_nan(cu, dtype):
    z = grid([0.0, 0.5, 2.0, np.inf, np.nan], dtype)
    z = z[~np.isfinite(z)]
    for name, row in zip(UNARY, apply_each(cu, [f"{n}(z)" for n in UNARY], z), strict=True):
        if name in ("expm1", "reciprocal"):  # NumPy does not follow C here.
            continue
        expected = getattr(np, name)(z).astype(dtype)
        # C leaves open the sign of a result that comes from a NaN or from an infinite angle.
        is_open = np.isnan(z) | np.isnan(expected)
        for ours, theirs in (row.real, expected.real), (row.imag, expected.imag):
            ours, theirs = (np.where(is_open, abs(part), part) for part in (ours, theirs))
            assert_allclose(ours, theirs, 1e-6, err_msg=name)


def test_operators_on_pairs(cu):
    z, w = (each.ravel() for each in np.meshgrid(*[grid([0.0, 0.5, 3.0], "complex128")] * 2))
    calls = [f"z {symbol} w" for symbol in ["+", "-", "*", "/", "**", "==", "!=", "<", ">="]]
    calls += ["maximum(z, w)", "fmin(z, w)", "logical_and(z, w)", "z * (1 - 2j)", "sinc(z)"]
    calls += ["isreal(z)", "isinf(1 / z)", "isnan(z / w)", "isfinite(z / w)", "real(z) - imag(w)"]
    for call, row in zip(calls, apply_each(cu, calls, z, w), strict=True):
        assert_allclose(row, eval(call, {**vars(np), "z": z, "w": w}), 1e-14, 1e-15, err_msg=call)


def test_types_follow_numpy(cu):
    """A result that a boolean cannot hold is named in the refusal, which needs no compile."""
    out = cu.DeviceArray("bool", 1)
    arrays = [np.ones(1, name) for name in ["bool", "int16", "int32", "f2", "f4", "f8", *TYPES]]
    for a, b in itertools.product(arrays, [*arrays[-2:], 1j, np.complex64(1j), np.complex128(1j)]):
        for name, pair in itertools.product(["add", "divide", "float_power"], [(a, b), (b, a)]):
            with pytest.raises(TypeError, match=f"result is {getattr(np, name)(*pair).dtype},"):
                getattr(cu, name)(*pair, out=out)
    for name, a in itertools.product(["abs", "sqrt"], arrays[-2:]):
        with pytest.raises(TypeError, match=f"result is {getattr(np, name)(a).dtype},"):
            getattr(cu, name)(a, out=out)


@pytest.mark.parametrize(
    "source",
    ["cu.floor(z)", "z // 2", "z % 2", "z & z", "cu.hypot(z, 1)", "cu.signbit(z)",
     "cu.complex(z, 1)", "x[0] = 1j", "x[:] = 1j", "x[:] = z", "x.copyFrom(np.ones(2, complex))",
     "x += 1j", "x[0] = z[:1].reshape(())", "float(z[:1].reshape(()))"],
)  # fmt: skip
def test_what_needs_a_real_number_says_so(cu, source):
    x, z = cu.array([1.0, 2.0]), cu.array([1j, 2])
    with pytest.raises(TypeError, match="complex"):
        exec(source, {"cu": cu, "np": np, "x": x, "z": z})
    assert x.tolist() == [1, 2]


@pytest.mark.parametrize(("dtype", "name"), [("complex64", "sum"), ("complex128", "argmax")])
def test_long_reductions(cu, dtype, name):
    z = numbers(70001, dtype)
    assert getattr(cu.array(z), name)() == getattr(z, name)()


def test_short_reductions(cu):
    z = numbers((5, 4))
    actual = cu.fuse("prod(z, 1) + mean(z, 1)")(z)
    assert_array_equal(np.asarray(actual), z.prod(1) + z.mean(1), strict=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_matmul(cu, dtype):
    a = numbers((2, 33, 40), dtype)
    x = cu.array(a)
    for pick in [lambda m: m @ m[0].T, lambda m: m[0].T @ m[1], lambda m: m[0] @ m[1, 0]]:
        assert_array_equal(np.asarray(pick(x)), pick(a), strict=True)
    assert_array_equal(np.asarray(x.imag @ x[0].T), a.imag @ a[0].T, strict=True)


def test_fused_numbers_and_views_of_parts_keep_program_order(cu):
    def step(z, c):
        z = z * z + c
        z.imag[...] *= 0.5
        return z * z.real

    with pk.Context(backend=cu.array([1]).device, fusion="eager") as eager:
        z = numbers(64, "complex64")
        for c in 1j, 2 - 1j:
            assert_array_equal(np.asarray(step(eager.array(z), c)), step(z, c), strict=True)


# ---- Elements ----


@pytest.mark.parametrize("dtype", TYPES)
def test_elements_go_in_and_out(cu, dtype, tmp_path):
    a = numbers((3, 2), dtype)
    x = cu.array(a.astype(a.dtype.newbyteorder()), dtype)
    x[0, 0], x[1], x[2, 1] = a[0, 0], a[1], a[2, 1] = 0.5j, [1, 2j], np.complex64(3j)
    assert (type(x[0, 0]), x.tolist(), x.dtype) == (complex, a.tolist(), a.dtype)
    assert pickle.loads(pickle.dumps(x)).tolist() == cu.from_dlpack(x).tolist() == a.tolist()
    with x.mapped("r") as view:
        assert_array_equal(view, a, strict=True)
    path = tmp_path / "z.npy"
    cu.save(str(path), x)
    assert_array_equal(np.load(path), a, strict=True)
    np.save(path, a.astype(a.dtype.newbyteorder()))
    assert cu.load(str(path)).tolist() == a.tolist()


def test_a_result_with_no_dimensions_passes_for_a_complex_number(cu):
    total = cu.array([1 + 2j]).reshape(())
    assert (complex(total), total.item(), f"{total:.1f}") == (1 + 2j, 1 + 2j, "1.0+2.0j")
    x = cu.array([0j, 0j])
    x[1] = total
    assert x.tolist() == [0, 1 + 2j]


@pytest.mark.parametrize(
    ("source", "expected"),
    [("2j", 2j), ("-1.5e1j", -15j), ("1 + 2j - 3", -2 + 2j), ("(1 + 2j) * 2j / 4", -1 + 0.5j),
     ("1j ** 2", -1), ("2j ** -1", -0.5j), ("1j ** 0.5", pytest.approx(1j**0.5)),
     ("1j == 1j", True), ("1 + 0j != 1", False), ("str(1 - 2j)", "1.0-2.0j"),
     ("z = complex64[2]; z[1] = 0.1j; str(z)", "complex64[2] [0.0+0.0j, 0.0+0.1j]")],
)  # fmt: skip
def test_scripts(cu, source, expected):
    assert cu.eval(source) == expected


@pytest.mark.parametrize("source", ["1j < 2", "1j % 2", "1j + true", "~1j"])
def test_scripts_refuse_what_complex_numbers_lack(cu, source):
    with pytest.raises(TypeError, match="complex"):
        cu.eval(source)


# ---- Kernels and BLAS ----


def test_pointers_to_pairs_take_complex_arrays(cu):
    module = cu.buildmodule("""template <class T> struct complex { T re, im; };
    __global__ void pair(float2 *z, float2 c) { z[0] = {z[0].y + c.x, z[0].x + c.y}; }
    __global__ void named(complex<double> *z) { z[0].im = 7; }
    __global__ void real(float *x) {}""")
    single, double = cu.array([1 + 2j], "complex64"), cu.array([1 + 2j])
    module.kernel("pair")(1, 1)(single, double.reshape(()))
    module.kernel("named")(1, 1)(double)
    assert (single[0], double[0]) == (3 + 3j, 1 + 7j)
    with pytest.raises(TypeError, match="float64 or complex128, not of complex64"):
        module.kernel("named")(1, 1)(single)
    with pytest.raises(TypeError, match="float32, not of complex64"):
        module.kernel("real")(1, 1)(single)
    module.kernel("real")(1, 1)(single.view("float32"))


def test_blas_takes_complex_arrays(cu):
    a = numbers(4, "complex64")
    x, y = cu.array(a), cu.array(a)
    cu.BLAS.cublasCaxpy(3, 2j, x, 1, y, 1)
    cu.BLAS.cublasCaxpy(3, x[:1].reshape(()), x, 1, y, 1)
    cu.BLAS.cublasCaxpy(3, cu.array([1j]).reshape(()), x, 1, y, 1)
    assert y.tolist() == [*(a[:3] * (1 + 3j + a[0])), a[3]]
    with pytest.raises(ValueError, match="needs 5 elements"):
        cu.BLAS.cublasCaxpy(5, 1, x, 1, y, 1)
