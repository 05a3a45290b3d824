"""Assignment and strided copies leave data on the device, and follow the rules of the host's."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import polykern as pk

S = np.s_


@pytest.fixture(scope="module")
def cu():
    with pk.Context() as context:
        yield context


def on_device(cu, a):
    """An array that only the device holds."""
    x = cu.array(a)
    cu.cudaMemPrefetchAsync(x, a.nbytes, 0)
    result = cu.array(x)
    cu.synchronize()
    return result


def ramp(*shape, dtype="float32"):
    return np.arange(np.prod(shape)).astype(dtype).reshape(shape)


@contextlib.contextmanager
def moves_at_most(cu, up=0, down=0):
    before = cu.stats()
    yield
    cu.synchronize()
    after = cu.stats()
    assert after["bytes_uploaded"] - before["bytes_uploaded"] <= up
    assert after["bytes_downloaded"] - before["bytes_downloaded"] <= down


@pytest.mark.parametrize(
    ("target", "source"),
    [
        (S[1:-1, 1:-1], S[2:, :-2]),
        (S[:, 3], S[2, :]),
        (S[::-1, ::2], S[:, 1::2]),
        (S[1:, :], S[0, :]),
        (S[:, 1:], S[:, :1]),
        (S[1:], S[:-1]),
    ],
)
def test_views_are_assigned_on_the_device_even_if_they_overlap(cu, target, source):
    a, b = ramp(10, 10), -ramp(10, 10)
    x, y = on_device(cu, a), on_device(cu, b)
    with moves_at_most(cu):
        y[target] = x[source]
        x[target] = x[source]
    b[target] = a[source]
    a[target] = a[source].copy()
    assert_array_equal(x, a)
    assert_array_equal(y, b)


def test_scripts_and_bulk_copies_stay_on_the_device(cu):
    a = ramp(10, 10)
    x, y = on_device(cu, a), on_device(cu, a)
    cu.TOOLS.assign("x", x)
    with moves_at_most(cu, up=4 * 10):
        cu.eval("x[1:-1, 1:-1] = x[2:, :-2]; x[0, :] = 7; x[9, 9] = sum(x[0])")
        y[:, 0].copyFrom(x[1])
        x[2].copyTo(y[:, 1])
    b = a.copy()
    a[1:-1, 1:-1], a[0, :], a[9, 9] = b[2:, :-2], 7, 70
    b[:, 0], b[:, 1] = a[1], a[2]
    assert_array_equal(x, a)
    assert_array_equal(y, b)


def test_host_values_move_only_themselves(cu):
    a = ramp(1024, 512)
    x = on_device(cu, a)
    column, row = -ramp(1024), ramp(512, dtype="float64")
    with moves_at_most(cu, up=4 * (1024 + 512)):
        for each in a, x:
            each[0, :] = 0
            each[:, -1] = 2.5
            each[:, 3] = column
            each[5:900] = row
    with moves_at_most(cu, down=4 * 1024):
        assert_array_equal(np.asarray(x[:, 3]), a[:, 3])
    assert_array_equal(x, a)


def test_an_element_takes_a_0d_array_without_waiting(cu):
    x, history = on_device(cu, ramp(4)), cu.DeviceArray("float32", 2, 2)
    with moves_at_most(cu):
        history[0, 1] = cu.sum(x)
        history[1][0] = cu.sum(x)
    assert history.tolist() == [[0, 6], [6, 0]]


def test_new_arrays_are_made_on_the_device(cu):
    a = ramp(10, 10)
    x = on_device(cu, a)
    with moves_at_most(cu):
        made = [cu.array(x.T), cu.array(x, order="F"), cu.array(x, "float64")]
        rows = cu.array([[x[0], x[:, 1]], [x[2], x[3]]])
        x[:2] = [x[1], x[0]]
    for ours, theirs in zip(made, [a.T, a, a.astype("float64")], strict=True):
        assert_array_equal(ours, theirs, strict=True)
    assert_array_equal(rows, np.array([[a[0], a[:, 1]], [a[2], a[3]]]), strict=True)
    assert_array_equal(x[:2], a[[1, 0]])


def test_a_list_of_bfloat16_arrays_keeps_its_type(cu):
    x = cu.array([1.5, 2], "bfloat16")
    assert cu.array([x, x]).dtype == "bfloat16"
    assert_array_equal(cu.array([x, x], "float32"), np.array([[1.5, 2]] * 2, "f"), strict=True)


def test_data_on_the_host_needs_no_kernel(ctx):
    a = ramp(10, 10)
    x = ctx.array(a)
    x[1:-1, 1:-1] = x[2:, :-2]
    x[:, 0] = 3
    x[1:3] = [x[4], x[5]]
    assert ctx.array(x.T, "int16")[0].tolist() == [3] * 10
    assert ctx.stats()["launches"] == ctx.stats()["bytes_uploaded"] == 0


def test_a_view_that_is_assigned_to_itself_is_not_copied(cu):
    x = on_device(cu, ramp(10, 10))
    before = cu.stats()["launches"]
    x[1:, ::2] = x[1:, ::2]
    cu.synchronize()
    assert cu.stats()["launches"] == before


def test_every_bit_of_a_half_is_kept(cu):
    bits = np.array([[0x7C01, 0xFE55], [0x8000, 0x7FFF]], "uint16")
    x = on_device(cu, bits.view("float16"))
    with moves_at_most(cu):
        y = cu.array(x.T)
        x[:] = y.copy()
    for each in x, y:
        assert_array_equal(np.asarray(each).view("uint16"), bits.T)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_an_assignment_is_fused_with_the_operations_before_it(dtype):
    a = ramp(10, 10, dtype=dtype)
    with pk.Context(fusion="eager") as cu:
        x, y = on_device(cu, a), on_device(cu, a)

        def launches():
            before = cu.stats()["launches"]
            y[1:-1, 1:-1] = 2 * x[2:, 2:] + 1
            return cu.stats()["launches"] - before

        assert min(launches() for _ in range(10)) == 1  # A pause can split the window.
        assert_array_equal(y[1:-1, 1:-1], 2 * a[2:, 2:] + 1)


@pytest.mark.parametrize(
    ("source", "target", "fitting", "refused"),
    [
        ("float32", "int32", [-(2.0**31), -0.0, 88], [2.0**31, 1.5, np.nan, -np.inf]),
        ("float64", "uint64", [2.0**53 - 1], [2.0**53, -1]),
        ("int64", "uint8", [0, 255], [-1, 256]),
        ("uint64", "int64", [2**63 - 1], [2**63]),
        ("int64", "float32", [2**62, 2**24 + 1, -(2**53)], [2**53 + 1, 2**63 - 1]),
        ("int8", "bool", [0, 1], [2, -1]),
        ("float32", "bool", [-0.0, 1], [0.5, np.nan]),
    ],
)
def test_the_device_refuses_what_the_host_refuses(cu, source, target, fitting, refused):
    if fitting:
        a = np.array(fitting * 4096, source)
        x = on_device(cu, a)
        with moves_at_most(cu, down=1):
            y = cu.array(x, target)
        assert_array_equal(y, a.astype(target), strict=True)
    for value in refused:
        a = np.array([0, 1, value, 1], source)
        y = on_device(cu, np.ones(4, target))
        with pytest.raises((ValueError, TypeError)) as on_the_host:
            y[:] = a
        with pytest.raises(on_the_host.type) as raised:
            y[:] = on_device(cu, a)
        assert str(raised.value) == str(on_the_host.value)
        assert y.tolist() == [1] * 4
