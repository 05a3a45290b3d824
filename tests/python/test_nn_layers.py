"""nn's activations, softmax and norms: their accuracy, edge cases, errors and kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from numpy_cases import nn_layers as formulas
from test_fusion import assert_kernels

import polykern as pk

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INF = np.inf
# Half a step of the type, for its one rounding, and the error of the work before that.
ERRORS = {
    "bfloat16": (2**-8, 1e-6),
    "float16": (2**-11, 1e-6),
    "float32": (2**-24, 1e-6),
    "float64": (0, 1e-14),
}


def normal(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape)


def upload(cu, values, dtype="float32"):
    """Gives the array, and its rounded values."""
    array = cu.array(np.asarray(values, "float64")).astype(dtype)
    return array, np.asarray(array.astype("float64"))


def assert_rounded_once(ours, exact, dtype="float32", floor=1):
    rounding, work = ERRORS[dtype]
    assert str(ours.dtype) == dtype
    assert_allclose(np.asarray(ours.astype("float64")), exact, rounding + 2 * work, work * floor)


# ---- Activations ----


@pytest.mark.parametrize("dtype", ERRORS)
def test_activations(cu, dtype):
    specials = [0, 1e-4, -200, 200, 6e4, -6e4, INF, np.nan]
    x, values = upload(cu, [*np.linspace(-12, 12, 1000), *specials], dtype)
    assert_rounded_once(cu.nn.silu(x), formulas.silu(values), dtype)
    assert_rounded_once(cu.nn.gelu(x), formulas.gelu(values), dtype)
    assert_rounded_once(cu.nn.gelu(x, "tanh"), formulas.gelu(values, "tanh"), dtype)
    assert_array_equal(cu.nn.relu(x).astype("float64"), formulas.relu(values))


def test_activations_in_place(cu):
    x = cu.array([-1.0, -2.0, 3.0, -4.0])
    cu.nn.relu(x[1:], inplace=True)
    assert x.tolist() == [-1, 0, 3, 0]
    cu.nn.silu(x, True)
    assert_allclose(x, formulas.silu(np.array([-1, 0, 3, 0])))


def test_integers(cu):
    assert_array_equal(cu.nn.relu([-1, 2]), np.array([0, 2]), strict=True)
    assert_allclose(cu.nn.silu([-1, 2]), formulas.silu(np.array([-1, 2])))
    assert_array_equal(cu.nn.softmax([3, 3]), np.array([0.5, 0.5]), strict=True)
    assert_array_equal(cu.nn.layer_norm([1, 3], 2, [2, 2], [0, 1], 0), [-2.0, 3.0])


# ---- Softmax and norms ----


def check_rows(cu, shape, dtype):
    size = shape[-1]
    x, values = upload(cu, normal(*shape) * 3 + 1, dtype)
    (w, weight), (b, bias) = upload(cu, normal(size), dtype), upload(cu, normal(size) / 2, dtype)
    floor = 0.04 if dtype == "float16" else 0  # for its subnormal numbers
    assert_rounded_once(cu.nn.softmax(x, -1), formulas.softmax(values), dtype, floor)
    assert_rounded_once(cu.nn.log_softmax(x, -1), formulas.log_softmax(values), dtype)
    exact = formulas.rms_norm(values, size, weight, 2.0 ** (-52 if dtype == "float64" else -23))
    assert_rounded_once(cu.nn.rms_norm(x, size, w), exact, dtype)
    exact = formulas.layer_norm(values, size, weight, bias)
    assert_rounded_once(cu.nn.layer_norm(x, [size], w, b), exact, dtype)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((9, 1000), "bfloat16"), ((9, 7), "float16"), ((1, 70_001), "float32"), ((9, 33), "float64")],
)
def test_rows(cu, shape, dtype):
    check_rows(cu, shape, dtype)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
@pytest.mark.parametrize("shape", [(600, 4096), (3, 11, 50_257), (1, 128_256), (70_000, 12)])
def test_large_rows_in_fused_kernels(shape, dtype):
    with pk.Context(backend="cuda", fusion="eager") as cu:
        check_rows(cu, shape, dtype)


def test_other_axes_and_views(cu):
    x, values = upload(cu, normal(40, 3, 21))
    assert_rounded_once(cu.nn.softmax(x, axis=0), formulas.softmax(values, 0))
    exact = formulas.layer_norm(values.T[1:, :, ::-2], (3, 20))
    assert_rounded_once(cu.nn.layer_norm(x.T[1:, :, ::-2], (3, 20)), exact)


def test_softmax_of_infinities_and_extremes(cu):
    lowest = np.finfo("float32").min
    pairs = [[-INF, -INF], [0, -INF], [-INF, 5], [INF, 0], [0, np.nan], [lowest, lowest]]
    for repeats in (1, 300):
        x, values = upload(cu, np.repeat([*pairs, [3e38, 3e38]], repeats, axis=1))
        assert_rounded_once(cu.nn.softmax(x), formulas.softmax(values), floor=0)
        assert_rounded_once(cu.nn.log_softmax(x), formulas.log_softmax(values))


def test_softmax_converts_first(cu):
    x, values = upload(cu, normal(9, 1000), "bfloat16")
    assert_rounded_once(cu.nn.softmax(x, 1, "float32"), formulas.softmax(values), floor=0)


@pytest.mark.parametrize("mean", [1e3, 1e7])
def test_layer_norm_with_a_large_mean(cu, mean):
    x, values = upload(cu, np.stack([normal(3000) + mean, np.full(3000, mean)]))
    assert_rounded_once(cu.nn.layer_norm(x, 3000), formulas.layer_norm(values, 3000))


def test_norms_of_halves_neither_overflow_nor_take_their_type_from_the_weight(cu):
    x, values = upload(cu, normal(9, 64) * [[1e4], [1e-3], *[[1]] * 7], "float16")
    w, weight = upload(cu, normal(64))
    assert_rounded_once(cu.nn.rms_norm(x, 64, w), formulas.rms_norm(values, 64, weight), "float16")
    assert_rounded_once(cu.nn.layer_norm(x, 64), formulas.layer_norm(values, 64), "float16")


def test_no_elements_and_no_axes(cu):
    for shape in [(0, 4), (4, 0)]:
        x = cu.zeros(shape, "float32")
        assert cu.nn.softmax(x).shape == shape
        assert cu.nn.layer_norm(x, shape[1]).shape == cu.nn.rms_norm(x, shape[1]).shape == shape
    assert cu.nn.softmax(2.5, 0).tolist() == 1


@pytest.mark.parametrize(
    ("name", "arguments", "kernel"),
    [
        ("softmax", (), "add_exponentials_softmax_silu"),
        ("layer_norm", (500,), "add_moments_layer_norm_silu"),
        ("rms_norm", (500,), "add_mean_square_rms_norm_silu"),
    ],
)
def test_one_kernel_has_the_bits_of_several(backend, name, arguments, kernel):
    results = []
    for fusion in ("off", "eager"):
        with pk.Context(backend=backend, fusion=fusion) as cu:
            x, _ = upload(cu, normal(20, 500), "bfloat16")

            def layer(cu=cu, x=x):
                return cu.nn.silu(getattr(cu.nn, name)(x + x, *arguments))

            downloaded = cu.stats()["bytes_downloaded"]
            result = assert_kernels(cu, layer, [kernel]) if fusion == "eager" else layer()
            assert cu.stats()["bytes_downloaded"] == downloaded
            results.append(np.asarray(result.astype("float32")))
    assert_array_equal(*results)


ROW = [1.0, 2.0]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("relu", ([1j],), "complex numbers have no relu"),
        ("relu", (ROW, True), "'inplace' needs an array"),
        ("gelu", (ROW, "erf"), r"must be one of none\|tanh"),
        ("softmax", (ROW, 1), "axis 1"),
        ("softmax", (ROW, 0, "int32"), "'dtype' must be a floating type, not int32"),
        ("softmax", ([1j], 0, "float32"), "must be real"),
        ("layer_norm", (ROW, 3), r"is \[3\], but the input's shape \[2\] does not end"),
        ("layer_norm", (ROW, (1, 2)), "does not end with that"),
        ("layer_norm", (ROW, ()), "at least one size"),
        ("layer_norm", (ROW, 2, [1]), r"'weight' has shape \[1\]"),
        ("layer_norm", (ROW, 2, ROW, [ROW]), "'bias' has shape"),
        ("rms_norm", (ROW, 2, [1j, 1j]), "must be real"),
        ("rms_norm", (ROW, 2, ROW, -1), "'eps' must be 0 or more"),
    ],
)
def test_bad_arguments(cu, name, arguments, message):
    with pytest.raises(pk.Error, match=message):
        getattr(cu.nn, name)(*arguments)


def test_the_inner_terms_have_no_names(cu):
    for name in ("relu", "moments"):
        with pytest.raises(pk.Error, match=name):
            cu.fuse(f"{name}(x)")
