"""Making and rearranging arrays: views, errors, large sizes, and what stays on the device.

numpy_cases/shapes.py compares each function with NumPy.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import polykern as pk


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def cu(request):
    with pk.Context(backend=request.param, fusion="eager") as context:
        yield context


def assert_same(ours, theirs):
    assert_array_equal(np.asarray(ours), theirs, strict=True)


def counted(cu, name, work):
    before = cu.stats()[name]
    result = work()
    return cu.stats()[name] - before, result


@pytest.mark.parametrize(
    ("source", "error", "message"),
    [
        ("zeros([2, -1])", ValueError, "a size"),
        ('zeros(2, order="K")', ValueError, "order"),
        ('ones(2, device="tpu")', ValueError, "'device' must be"),
        ('full(2, 300, "int8")', ValueError, "300"),
        ("full(2, [1, 2, 3])", ValueError, r"\[3\] does not broadcast to \[2\]"),
        ('asarray([1, 300], "int8")', ValueError, "element 1: 300"),
        ('asarray([1j], "float64")', (TypeError, ValueError), "float64"),
        ("asarray([[1], [2, 3]])", ValueError, "this row has 2"),
        ("asarray([1], copy=false)", ValueError, "must be copied"),
        ('asarray(ones(2), "int8", copy=false)', ValueError, "needs a copy"),
        ("reshape(ones([2, 3]).T, 6, copy=false)", ValueError, "need a copy"),
        ('copyto(ones(2, "int8"), 1.5)', TypeError, "use astype"),
        ("copyto([1], 1)", TypeError, "must be an array"),
        ('arange(0, 1e30, 1e29, dtype="int64")', ValueError, "does not fit"),
        ("linspace(0, 1, -1)", ValueError, "num"),
        ("geomspace(0, 1)", ValueError, "cannot include 0"),
        ("broadcast_to(1, [1e15, 1e15])", ValueError, "too large"),
        ("broadcast_shapes([2], [3])", ValueError, "do not broadcast"),
        ("expand_dims(ones(2), 2)", IndexError, "no axis 2"),
        ("squeeze(ones([1, 2]), 1)", ValueError, "axis 1 has the size 2"),
        ("moveaxis(ones([1, 2]), [0, 1], 0)", ValueError, "as many axes"),
        ("ones(2).mT", ValueError, "at least 2 dimensions"),
        ("fliplr(ones(2))", ValueError, "no axis 1"),
        ("diagonal(eye(2), 0, 1, 1)", ValueError, "must differ"),
        ("fill_diagonal(ones([2, 2, 3]), 0)", ValueError, "must be equal"),
        ("concat([])", ValueError, "at least one array"),
        ("concat([1, 2])", ValueError, "see stack"),
        ("concat([ones([2, 2]), ones([2, 3])])", ValueError, r"\[2\]\[2\] and \[2\]\[3\]"),
        ("stack([ones(2), ones(3)])", ValueError, "differ"),
        ("block([[1], 2])", ValueError, "equally deep"),
        ("split(ones(5), 2)", ValueError, "see array_split"),
        ("repeat(ones(2), [1, -1])", ValueError, "negative"),
        ("repeat(ones(2), [1, 2, 3])", ValueError, "1 element or 2"),
        ("repeat(ones(2), [1.5, 2])", TypeError, "integers"),
        ("tile(ones(1e6), 1e15)", ValueError, "too many"),
        ("roll(eye(2), [1, 2, 3], [0, 1])", ValueError, "one for each axis"),
        ("pad(ones(2), -1)", ValueError, "a width"),
        ("pad(ones(2), [1, 2, 3])", ValueError, "one pair"),
        ('pad(ones(0), 1, "wrap")', ValueError, "is empty"),
        ('pad(ones(2), 1, "mean")', ValueError, "must be one of"),
        ("insert(ones(2), 3, 0)", IndexError, "position 3"),
        ("insert(ones(2), [0, -3], 0)", IndexError, "out of range"),
        ("delete(ones(2), 2)", IndexError, "position 2"),
        ("delete(ones(2), [true])", ValueError, "mask"),
        ("diff(1)", ValueError, "no axis"),
        ("gradient(ones(2), edge_order=2)", ValueError, "more elements"),
        ("gradient(ones(3), ones(2))", ValueError, "spacing"),
        ("sliding_window_view(ones(2), 3)", ValueError, "larger than"),
        ("as_strided(ones(4), [3], [16])", IndexError, "outside"),
        ("as_strided(ones(4), [2], [-8])", IndexError, "outside"),
        ("as_strided(ones(4), [1e15], [8e15])", IndexError, "outside"),
        ("as_strided(ones(4), [2], [4])", ValueError, "multiples of 8"),
        ("select([ones(2)], [1])", TypeError, "not boolean"),
        ("apply_along_axis(sum, 1, ones([0, 2]))", ValueError, "no row"),
    ],
)
def test_bad_input_names_its_cause(cu, source, error, message):
    with pytest.raises(error, match=message):
        cu.eval(source)


def test_asarray_copies_only_if_it_must(cu):
    x = cu.ones((2, 3))
    for same in (cu.asarray(x, "float64", copy=False), cu.ascontiguousarray(x), cu.ravel(x)):
        assert cu.shares_memory(same, x)
    for other in (cu.asarray(x, copy=True), cu.asfortranarray(x), x.flatten(), cu.roll(x, 0)):
        assert not cu.shares_memory(other, x)
    assert cu.asfortranarray(x).order == cu.ones_like(cu.zeros((2, 3), order="F")).order == "F"
    assert cu.ascontiguousarray(cu.asfortranarray(x)).order == "C"


def test_asarray_converts_as_numpy_does(cu):
    for data, dtype in [
        ([1.5, -2.5], "int32"),
        ([0, 2], "bool"),
        ([2**64 - 1, 1], "uint64"),
        (np.array([300]), "int8"),
        (1 + 2j, None),
        ([], "int32"),
    ]:
        assert_same(cu.asarray(data, dtype), np.asarray(data, dtype))


def test_asarray_copies_from_another_context(cu):
    with pk.Context(backend="cpu") as other:
        assert_same(cu.asarray(other.array([1, 2], "int32")) + 1, np.array([2, 3], "int32"))


def test_writes_reach_the_array_through_views(cu):
    def write(xp):
        x = xp.zeros((3, 4))
        xp.flip(xp.moveaxis(xp.expand_dims(x, 0), 0, 2))[0, 0] = 1
        xp.split(x, [1], axis=1)[0][...] = 2
        xp.unstack(xp.rot90(x))[1][...] = 3
        return x

    assert_same(write(cu), write(np))


@pytest.mark.parametrize("source", ["broadcast_to(x, [2, 6])", "sliding_window_view(x, 3)"])
def test_elements_that_share_memory_are_not_written(cu, source):
    cu.eval("x = arange(6.0)")
    view = cu.eval(source)
    for write in (
        lambda: view.__setitem__(..., np.ones(view.shape)),
        lambda: view.__iadd__(1),
        lambda: view.fill(1),
        lambda: view.copyFrom(np.ones(view.shape)),
        lambda: cu.matmul(view, cu.eye(view.shape[1]), out=view),
        lambda: cu.cumsum(view, 0, out=view),
        lambda: cu.put(view, [0], 9),
    ):
        with pytest.raises(ValueError, match="share their memory"):
            write()
    assert_same(cu.eval("x"), np.arange(6.0))


def test_elements_that_share_memory_are_read(cu):
    host = np.arange(400.0) % 7
    windows = np.lib.stride_tricks.sliding_window_view(host, 200)
    ours = cu.sliding_window_view(cu.arange(400.0) % 7, 200)
    assert_same(ours @ ours.T, windows @ windows.T)
    rows = cu.broadcast_to(ours[0], (201, 200))
    assert_same(rows @ ours.T, np.broadcast_to(windows[0], (201, 200)) @ windows.T)


def test_large_arrays_stay_on_the_device(cu):
    def rearrange(xp):
        x = xp.arange(301 * 257.0).reshape(301, 257)
        x = xp.pad(xp.concat([xp.triu(x), xp.roll(x, (5, -3), (0, 1))], axis=1), 3, "reflect")
        return xp.diff(xp.repeat(xp.tile(x, (2, 1)), 2, axis=0), axis=0, prepend=1.0)

    downloaded, ours = counted(cu, "bytes_downloaded", lambda: rearrange(cu))
    assert downloaded == 0
    assert_same(ours, rearrange(np))


def test_uneven_repeats_read_only_the_size(cu):
    def repeat(xp):
        x = xp.arange(3000)
        return xp.repeat(x, xp.where(x == 7, 50_000, x % 3))

    downloaded, ours = counted(cu, "bytes_downloaded", lambda: repeat(cu))
    assert downloaded <= 8
    assert_same(ours, repeat(np))


@pytest.mark.parametrize(("axis", "dtype"), [(0, "uint8"), (1, "uint8"), (2, "complex128")])
def test_many_small_arrays_share_launches(cu, axis, dtype):
    generator = np.random.default_rng(0)
    shapes = [np.insert([3, 20], axis, i % 7) for i in range(200)]
    parts = [generator.integers(0, 99, shape).astype(dtype) for shape in shapes]
    parts[50] = parts[50].astype(bool)
    ours = [cu.asarray(part) for part in parts]
    ours[99], parts[99] = ours[99][::-1], parts[99][::-1]
    launches, whole = counted(cu, "launches", lambda: cu.concat(ours, axis))
    assert launches < 20
    assert_same(whole, np.concatenate(parts, axis))
    # The parts were only read, so the host still has them.
    assert counted(cu, "bytes_downloaded", lambda: np.asarray(ours[1]))[0] == 0
    rows = np.arange(60).astype(dtype).reshape(20, 3)
    assert_same(cu.stack(list(cu.asarray(rows) * 1), axis=axis % 2), np.stack(rows, axis % 2))


def test_a_wide_border_takes_few_launches(cu):
    x = cu.arange(3.0)
    launches, ours = counted(cu, "launches", lambda: cu.pad(x, 100_000, "symmetric"))
    assert launches < 50
    assert_same(ours, np.pad(np.arange(3.0), 100_000, "symmetric"))


def laplacian(xp, u):
    return xp.roll(u, 1, 0) + xp.roll(u, -1, 0) + xp.roll(u, 1, 1) + xp.roll(u, -1, 1) - 4 * u


def test_rolls_share_a_kernel(cu):
    host = np.arange(300 * 260, dtype="float32").reshape(300, 260) % 17
    u = cu.asarray(host)
    launches, ours = counted(cu, "launches", lambda: laplacian(cu, u))
    assert launches == 1
    assert_same(ours, laplacian(np, host))


def test_rolls_keep_the_order_of_reads_and_writes(cu):
    def program(xp):
        u = xp.arange(300 * 260).reshape(300, 260) % 17
        kept = xp.roll(u, 7, 1)
        total = (kept * 2).sum(axis=1)
        for _ in range(2):
            u += xp.roll(u, 1, 1)
            u[...] = xp.roll(xp.roll(u * 3, -1, 0).T, 2, 0).T
        return u, kept, total, xp.roll(u[::-2, :5], 2, 1).argmax(axis=1)

    for ours, theirs in zip(program(cu), program(np), strict=True):
        assert_same(ours, theirs)


@pytest.mark.gpu
def test_more_elements_than_32_bits_count():
    with pk.Context(backend="cuda") as cu:
        x = cu.pad(cu.ones(3, "uint8"), (2**31, 0))
        assert cu.roll(x, 1)[:2].tolist() == [1, 0]
        assert int(cu.roll(x, -1).argmax()) == 2**31 - 1
        assert int(cu.concat([x, x])[2**32 :].sum()) == 3


def test_the_greatest_rank(cu):
    host = np.arange(2.0).reshape((1,) * 63 + (2,))
    x = cu.asarray(host)
    assert_same(cu.tile(x, 2), np.concatenate([host, host], -1))
    assert_same(cu.moveaxis(cu.roll(x, 1, -1), -1, 0), np.moveaxis(host[..., ::-1], -1, 0))
    with pytest.raises(ValueError, match="at most 64"):
        cu.stack([x, x], -1)


def test_split_still_takes_strings(cu):
    assert list(cu.split("a,b", ",")) == list(cu.split(" a b")) == ["a", "b"]


@pytest.mark.parametrize("where", [np.s_[-4::2], np.s_[::-2], np.s_[2:3], np.s_[4:1]])
def test_insert_and_delete_take_a_slice(cu, where):
    assert_same(cu.delete(cu.arange(6), where), np.delete(np.arange(6), where))
    assert_same(cu.insert(cu.arange(6), where, 9), np.insert(np.arange(6), where, 9))


def test_copy_takes_an_order_second(cu):
    x = cu.arange(6).reshape(2, 3)
    assert x.copy("F").strides == cu.copy(x.T, "K").T.copy("F").strides == (8, 16)
    assert x.copy("F").tolist() == x.tolist()
    with pytest.raises(TypeError, match="order"):
        x.copy("F", order="C")


def test_the_order_a_means_columns_only_if_they_alone_are_packed(cu):
    def program(xp):
        f = xp.asfortranarray(xp.arange(24).reshape(2, 3, 4))
        return [x.reshape(2, -1, order="A") for x in (f, f.T, f[:, ::2], f[:, :, 0], f[:, :1, 0])]

    for ours, theirs in zip(program(cu), program(np), strict=True):
        assert_same(ours, theirs)


def test_no_values_leave_a_diagonal_as_it_is(cu):
    x = cu.eye(2)
    cu.fill_diagonal(x, [])
    assert x.tolist() == [[1, 0], [0, 1]]
