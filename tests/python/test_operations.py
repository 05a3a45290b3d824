"""What array operations promise beyond NumPy's values: operators, fuse, and scheduling."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from timing import repeat_until

import polykern as pk


@pytest.fixture(scope="module")
def cu():
    with pk.Context() as context:
        yield context


def ramp(cu, *shape):
    a = np.arange(np.prod(shape), dtype="float32").reshape(shape)
    return a, cu.array(a)


def counted(cu, name, work):
    before = cu.stats()[name]
    work()
    cu.synchronize()
    return cu.stats()[name] - before


def test_the_left_array_decides_where_an_operator_runs(cu):
    a, x = ramp(cu, 4)
    for ours in [x + a, x + [0, 1, 2, 3], np.float32(2) * x, 2 * x]:  # noqa: RUF005
        assert isinstance(ours, pk.Array)
        assert ours.tolist() == [0, 2, 4, 6]
    assert isinstance(a + x, np.ndarray)
    same = a
    a += x
    assert a is same
    assert np.sum(x) == 6
    assert np.all(x == x)


def test_arrays_compare_by_element_and_hash_by_identity(cu):
    _, x = ramp(cu, 3)
    assert (x == 1).tolist() == [False, True, False]
    assert {x: 1, x[:]: 2}[x] == 1
    assert (x == None) is False  # noqa: E711
    assert (x != "text") is True
    with pytest.raises(ValueError, match="neither true nor false"):
        bool(x == x)
    with pytest.raises(TypeError):
        x + "1"


def test_host_integers_are_weak_but_compare_exactly(cu):
    x = cu.array([100, -100], "int8")
    assert (x + 100).tolist() == [-56, 0]
    assert (x < 300).tolist() == (x < 2**64 - 1).tolist() == [True, True]


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("int8[2] + 300", ValueError, "300 is not in the range -128 to 127"),
        ("int[2] ** -1", ValueError, "negative power"),
        ("float[2][3] + float[2]", ValueError, r"\[2\]\[3\] and \[2\] do not broadcast"),
        ("add(float[3], 1, out=float[1])", ValueError, r"shape \[3\], but 'out' has \[1\]"),
        ("add(int[3], 0.5, out=int[3])", TypeError, "float64, which an array of int32"),
        ("add(int[3], 1, out=[1])", TypeError, "'out' must be an array"),
        ('int[3] + "a"', TypeError, "array or a number"),
        ("add(int[3])", TypeError, "'b' is missing"),
        ("sum(int[3], axes=0)", TypeError, "no argument 'axes'"),
        ("sum(int[3], 1)", ValueError, "no axis 1"),
        ("sum(int[3], [0, -1])", ValueError, "twice"),
        ("x = int[3]; x.free(); x + x", pk.StateError, "freed"),
        ("fill(int[3], 1.5)", ValueError, "whole number"),
        ("reshape(int[6], 4, -1)", ValueError, "cannot become"),
        ("transpose(int[2][3], [0])", ValueError, "all 2 axes"),
        ("matmul(float[2][3], float[2][3])", ValueError, "do not fit"),
        ("dot(float[1], float[3])", ValueError, "do not fit"),
        ("dot(float[1], float[3], axis=0)", ValueError, "differ along"),
        ("arange(1, 5, 0)", ValueError, "step"),
        ('arange(300, dtype="int8")', ValueError, "299 is not in the range"),
        ('random(3, dtype="int")', TypeError, "floats"),
        ("random(3, seed=-1)", ValueError, "seed"),
        ("random.normal(5, 2, 3, 4)", TypeError, "argument 4 is one too many"),
        ("random.uniform(0, 1, 5, low=2)", TypeError, "given twice"),
        ('random(2, 3, dtype="float")', TypeError, "only the shape goes by position"),
        ('random(3, dtype="half", low=-6e4, high=6e4)', ValueError, "not finite as a float16"),
        ("dot(float[1][2], float[2], float[1])", TypeError, "give 'out' by name"),
        ("2 ** arange(-1, 2)", ValueError, "negative power"),
        ('fuse("1 + a ** (b - 1)")(2, arange(3))', ValueError, "negative power"),
        ('fuse("a ** -b")(int[2], 1)', ValueError, "negative power"),
        ('fuse("minimum(a, 2 * b)")(uint8[2], 200)', ValueError, "400 is not in the range"),
        ('fuse("a * 2**70")(float[2])', ValueError, "overflows"),
        ('fuse("a // b")', pk.ParseError, "floor_divide"),
        ('fuse("a[0]")', pk.ParseError, "can be fused"),
        ('fuse("")', pk.ParseError, "one expression"),
        ('fuse("f(a)")', pk.ParseError, "'f' is no"),
        ('fuse("sqrt(a, b)")', pk.ParseError, "1 operand"),
        ('fuse("sum(a, axis=k)")', pk.ParseError, "axis=INTEGER"),
        (f'fuse("{"a+" * 200}a")', pk.ParseError, "at most 255 terms"),
        ('fuse("a + b")(1)', TypeError, "'b' is missing"),
        ('fuse("a + b")(1, 2, int[1])', TypeError, "takes 2 arguments"),
        ('fuse("a + b")(1, a=2)', TypeError, "'a' is given twice"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(cu, source, error, message):
    with pytest.raises(error, match=message):
        cu.eval(source)


def test_an_array_of_another_context_is_refused(cu):
    with pk.Context() as other, pytest.raises(pk.StateError, match="another context"):
        ramp(cu, 4)[1] + ramp(other, 4)[1]


def test_operations_fail_cleanly_after_close():
    with pk.Context() as context:
        x, fused = context.eval("float[4]"), context.fuse("a + 1")
    for use in [lambda: x + x, lambda: x.T, lambda: x.sum(), lambda: fused(x)]:
        with pytest.raises(pk.StateError):
            use()


def test_fuse_is_one_launch_that_takes_arguments_in_order_or_by_name(cu):
    a, x = ramp(cu, 100)
    fused = cu.fuse("sum((a*a - b*b) * w)")
    assert fused.parameters == ["a", "b", "w"]
    expected = np.sum((a * a - 9) * a)
    assert fused(x, 3, x) == pytest.approx(expected)
    assert counted(cu, "launches", lambda: fused(w=x, b=3, a=x)) == 1
    out = cu.eval("float[1]")
    fused(x, b=3, w=x, out=out)
    assert out[0] == pytest.approx(expected)


def test_fusing_changes_no_bit(cu):
    a, b = np.random.default_rng(0).normal(size=(2, 999)).astype("float32")
    assert_array_equal(np.asarray(cu.fuse("a*a - b*0.1 + a**2")(a, b)), a * a - b * 0.1 + a**2)


def test_a_reduction_can_be_used_further(cu):
    a, x = ramp(cu, 3, 4)
    centred = cu.fuse("x - mean(x, axis=1, keepdims=true)")
    assert_array_equal(np.asarray(centred(x)), a - a.mean(axis=1, keepdims=True))
    assert cu.fuse("sqrt(float64(sum(x * x)))")(x) == pytest.approx(np.linalg.norm(a))


def test_sizes_and_numbers_need_no_new_kernel_and_loops_are_replayed(ctx, cache_dir):
    _, x = ramp(ctx, 5000)
    x * 0.5
    assert counted(ctx, "compiles", lambda: [x[:n] * (n / 7) for n in (1, 3, 4, 4999)]) == 0

    def loop():
        y = x[:64]
        for _ in range(1500):
            y = y * 1.0 + y * 0.0
        assert y[63] == 63

    # A busy machine makes the host pause, and replay then backs off for a while.
    repeat_until(lambda: counted(ctx, "replayed", loop) > 0)


def test_inputs_are_only_read_and_nothing_else_is_touched(cu):
    """A write to either mapped array would raise."""
    a, x = ramp(cu, 6, 8)
    bystander = cu.eval("float[4]")
    assert bystander.pointer
    with x.mapped("r"), bystander.mapped("rw"):
        results = [x + x, x[::-1, ::2] + x[0, :4], x.sum(axis=0), x.T.argmax(keepdims=True)]
        results += [cu.sin(x) ** x, x @ x.T]
    bystander.free()
    assert_array_equal(np.asarray(results[1]), a[::-1, ::2] + a[0, :4])


def test_tiny_quotients_are_rounded_once(cu):
    rng = np.random.default_rng(0)
    size = 200_000
    bits = rng.integers(0, 1 << rng.integers(1, 29, size)) | rng.integers(0, 2, size) << 31
    a = bits.astype("uint32").view("float32")
    b = (rng.uniform(-2, 2, size) * 2.0 ** rng.integers(-3, 4, size)).astype("float32")
    b[::5] = rng.choice([2, -4, 1e-20, 3e20, 0, np.inf, 2**-39, 2**39], size // 5)
    with np.errstate(all="ignore"):
        expected = a / b
    ours, is_number = np.array(cu.array(a) / cu.array(b)), ~np.isnan(expected)
    assert_array_equal(ours.view("uint32")[is_number], expected.view("uint32")[is_number])
    assert np.isnan(ours[~is_number]).all()


def test_out_is_not_uploaded_and_its_gaps_survive(cu):
    _, x = ramp(cu, 64)
    x + x
    out = cu.array(np.full(64, -1, "float32"))
    assert counted(cu, "bytes_uploaded", lambda: cu.add(x, x, out=out)) == 0
    out[...] = -1
    out[::2].fill(5)
    assert out.tolist() == [5, -1] * 32


def test_reductions_and_products_may_overwrite_their_operands(cu):
    a, x = ramp(cu, 8, 8)
    x @= x.T
    x.sum(axis=0, out=x[3])
    a = a @ a.T
    a[3] = a.sum(axis=0)
    assert_array_equal(np.asarray(x), a)


def test_bfloat16_rounds_to_nearest_even(cu):
    x = cu.array([1, 1, 256, np.nan, np.inf], "bfloat16")
    y = x + cu.array([2**-8, 3 * 2**-8, 1, 0, 0], "bfloat16")
    assert y.dtype == "bfloat16"
    assert_array_equal(np.asarray(y), [1, 1 + 2**-6, 256, np.nan, np.inf])
    assert (x + cu.DeviceArray("float16", 1)).dtype == "float32"
    near_ties = [1 + 2**-8 + 2**-40, -1 - 3 * 2**-8 + 2**-40, 1 + 2**-8]
    assert cu.astype(near_ties, "bfloat16").tolist() == [1 + 2**-7, -1 - 2**-7, 1]


def test_host_integers_are_computed_exactly_in_fuse(cu):
    x = cu.array([1, 2], "uint8")
    folded = cu.fuse("x + (-(a - 9) * 2**2 % -7 + 6 & ~1 | a ^ 1)")(x, 5)
    assert (folded.dtype, folded.tolist()) == ("uint8", [5, 6])
    assert cu.fuse("x * abs(a)")(x, -200).tolist() == [200, 400]


def test_only_a_signed_exponent_on_the_device_is_checked(cu):
    x = cu.array([0, 3], "int64")
    assert (2**x).tolist() == [1, 8]
    assert (2 ** x[:0]).tolist() == []
    assert counted(cu, "launches", lambda: x**2) == 1
    with pytest.raises(ValueError, match="negative power"):
        x **= x - 1
    assert x.tolist() == [0, 3]


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_both_back_ends_give_the_same_random_numbers_and_sums(cu, dtype):
    with pk.Context(backend="cpu") as cpu:
        for kind in ["uniform", "normal"]:
            x, y = (getattr(c.random, kind)(50001, seed=5, dtype=dtype) for c in (cu, cpu))
            assert_array_equal(np.asarray(x), np.asarray(y))
        assert x.sum() == y.sum()


@pytest.mark.gpu
def test_a_long_sum_is_accurate_and_repeatable(cu):
    x = cu.DeviceArray("float", 1 << 28).fill(0.1)
    assert {x.sum() for _ in range(3)} == {float(np.float32(0.1)) * 2**28}


@pytest.mark.gpu
def test_indices_have_64_bits(cu):
    size = 2**32 + 2**20
    x = cu.DeviceArray("int8", size).fill(1)
    x[size - 2] = 3
    x += 1
    assert (x.sum(), x.argmax()) == (2 * size + 2, size - 2)
    assert x.reshape(-1, 1024)[::-1, 1:].argmax() == 1021
    assert x.reshape(-1, 1024).sum(axis=1)[-1] == 2050
    x.free()


def test_rows_that_are_arrays_keep_their_type(cu):
    row = np.arange(3, dtype=np.float32)
    result = cu.add([cu.array(row), row], 1)
    assert (result.dtype, result.tolist()) == (np.float32, [[1, 2, 3]] * 2)
    with pytest.raises(ValueError, match="element 1"):
        cu.add([row, row[:2]], 1)
