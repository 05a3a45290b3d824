"""Subscripts with masks and index arrays, and ufunc.at, give NumPy's results on the device.

INDEXING_EXAMPLES=2000 draws more subscripts.
"""

import contextlib
import os
import threading

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from numpy_cases import arrays, small_shapes

import polykern as pk

drawing = settings(
    max_examples=int(os.environ.get("INDEXING_EXAMPLES", "150")),
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def assert_same(ours, theirs):
    if isinstance(theirs, np.ndarray):
        assert isinstance(ours, pk.Array)
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    else:
        assert not isinstance(ours, pk.Array)
    assert_array_equal(np.asarray(ours), theirs)


def computed(cu, a):
    """An array that only the device has."""
    return cu.copy(cu.array(a))


def downloaded(cu, work):
    before = cu.stats()["bytes_downloaded"]
    work()
    return cu.stats()["bytes_downloaded"] - before


# ---- Random subscripts ----


@st.composite
def keys(draw, shape):
    """Most are valid. Index arrays share one shape, up to broadcasting."""
    common, items, axis = draw(small_shapes(1, 2, max_side=3)), [], 0
    for kind in draw(st.lists(st.sampled_from("iissaaammn.b"), max_size=len(shape) + 1)):
        size = shape[axis] if axis < len(shape) else 1
        reach = size + (draw(st.integers(0, 15)) == 7 or not size)
        if kind == "i":
            items.append(draw(st.integers(-reach, reach - 1)))
        elif kind == "s":
            items.append(draw(st.slices(size + 1)))
        elif kind == "a":
            own = tuple(draw(st.sampled_from([n, n, 1])) for n in common)[draw(st.booleans()) :]
            items.append(draw(arrays("int64", own or (1,), low=-reach, high=reach - 1)))
        elif kind == "m":
            items.append(draw(arrays("bool", shape[axis : axis + draw(st.integers(1, 3))])))
            axis += items[-1].ndim
        elif kind == "." and not any(item is ... for item in items):
            items.append(...)
            axis += draw(st.integers(0, max(0, len(shape) - axis - 1)))
        else:
            items.append(draw(st.booleans()) if kind == "b" else None)
        axis += kind in "isa"
    return tuple(items)


@st.composite
def problems(draw, cu):
    """An array and a key, first for NumPy and then for polykern."""
    a = draw(arrays("float64", small_shapes(max_dims=4, min_side=draw(st.sampled_from([2, 2, 0])))))
    a = np.arange(a.size, dtype=a.dtype).reshape(a.shape)
    x = cu.array(a.reshape(-1)).reshape(a.shape)
    if a.ndim > 1 and draw(st.booleans()):
        a, x = a.T[::-1], x.T[::-1]
    key = draw(keys(a.shape))
    forms = st.sampled_from([cu.asarray, np.asarray])
    ours = tuple(draw(forms)(item) if isinstance(item, np.ndarray) else item for item in key)
    return a, key, x, ours


@drawing
@given(data=st.data())
def test_reading_matches_numpy(cu, data):
    a, key, x, ours = data.draw(problems(cu))
    try:
        expected = a[key]
    except IndexError:
        with pytest.raises(IndexError):
            x[ours]
        return
    assert_same(x[ours], expected if a.ndim else np.asarray(expected))


@drawing
@given(data=st.data())
def test_writing_matches_numpy(cu, data):
    a, key, x, ours = data.draw(problems(cu))
    try:
        shape = np.shape(a[key])
    except IndexError:
        with pytest.raises(IndexError):
            x[ours] = -1
    else:
        shape = tuple(data.draw(st.sampled_from([n, n, 1])) for n in shape)
        shape = shape[data.draw(st.sampled_from([0, 0, 1, 9])) :]
        values = -np.arange(1.0, np.prod(shape) + 1).reshape(shape) if shape else -0.5
        if data.draw(st.integers(0, 2)):
            a[key] = x[ours] = values
        else:
            np.add.at(a, key, values)
            cu.add.at(x, ours, values)
    assert_array_equal(np.asarray(x), a)


# ---- Views and numbers ----


def test_new_axes_and_the_ellipsis_give_views(cu):
    x = cu.array(np.zeros((2, 3)))
    x[:, None][1, 0, 2] = 5
    element = x[1, 2, ...]
    assert element.shape == element[...].shape == element[()].shape == ()
    element[...] = element + 1
    assert x[1, 2] == element[()] == 6
    assert type(x[1, 2]) is float
    assert cu.copy(x, order="F")[None].order == "F"


def test_scripts_index_as_python_does(cu):
    cu.eval("m = arange(12).reshape(3, 4); m[m > 9] = -1; m[[0, 0], [1, 1]] = [7, 8]")
    assert cu.eval("m[[2, 0], 1:]").tolist() == [[9, -1, -1], [8, 2, 3]]
    assert cu.eval("m[nil, ..., newaxis, 0].shape") == [1, 3, 1]
    assert cu.eval("m[[true, false, true]][:, [3.0]]").tolist() == [[3], [-1]]
    assert cu.eval("add.at(m, [arange(2), [0, 0]], 10); m[:, 0]").tolist() == [10, 14, 8]
    with pytest.raises(TypeError, match="only an array can be indexed with"):
        cu.eval("[1, 2][...]")


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32", "complex128"])
def test_every_size_of_element_moves(cu, rng, dtype):
    a = rng.integers(0, 99, (40, 16)).astype(dtype)
    x, rows, mask = cu.array(a), rng.integers(-40, 40, 50), rng.random(a.shape) < 0.5
    for key in [rows, (rows, slice(1, 7)), (rows, 3), mask]:
        assert_same(x[key], a[key])
    x[rows, 2] = a[rows, 2] = a[0, 0]
    x[rows] = a[rows] = a[rows[::-1]]
    assert_same(x, a)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint64"])
def test_an_index_may_have_any_integer_type(cu, dtype):
    a, index = np.arange(300.0), np.array([127, 0, -1, 5]).astype(dtype)
    assert_same(cu.array(a)[computed(cu, index)], a[index])


def test_lists_are_indices(cu):
    a = np.arange(12.0).reshape(3, 4)
    x = cu.array(a)
    for key in [[], [[0, 1], [2, -1]], [True, False, True], (range(2), (1, 3)), np.True_]:
        assert_same(x[key], a[key])


# ---- Many blocks ----


@pytest.mark.parametrize("size", [2047, 70_001])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 1])
def test_a_long_mask(cu, rng, size, share):
    a, mask = rng.random(size), rng.random(size) < share
    x, m = cu.array(a), cu.array(mask)
    assert_same(x[m], a[mask])
    assert_same(x[3:][m[3:]], a[3:][mask[3:]])
    assert_same(cu.flatnonzero(m), np.flatnonzero(mask))
    x[m] += 1
    a[mask] += 1
    assert_same(x, a)


@pytest.mark.parametrize(("length", "spread"), [(3, 1), (5000, 1), (200_000, 100)])
def test_the_last_of_repeated_indices_wins(cu, rng, length, spread):
    a, values = np.zeros(length), rng.random(20_000)
    index = rng.integers(-length // spread, length // spread, values.size) * spread
    x = cu.array(a)
    x[computed(cu, index)] = a[index] = values
    assert_same(x, a)


@pytest.mark.parametrize("shape", [(3,), (900,), (70_000,), (5, 3)])
def test_add_at_keeps_numpys_order(cu, rng, shape):
    a, index = np.zeros(shape, "float32"), rng.integers(-shape[0], shape[0], 5000)
    values = (rng.normal(size=(index.size, *shape[1:])) * 1e3).astype("float32")
    x = cu.array(a)
    for operand in [values, np.float32(0.1), 0.1]:
        np.add.at(a, index, operand)
        cu.add.at(x, index, operand)
    assert np.asarray(x).tobytes() == a.tobytes()


@pytest.mark.parametrize(
    ("name", "dtype", "operand"),
    [
        ("add", "int32", "int64"),
        ("add", "complex128", "complex128"),
        ("add", "float32", "float64"),
        ("subtract", "uint64", "uint64"),
        ("multiply", "int8", "int8"),
        ("minimum", "int64", "int64"),
        ("maximum", "uint32", "uint32"),
        ("maximum", "float64", "float64"),
        ("bitwise_and", "int32", "int32"),
        ("bitwise_or", "int32", "int32"),
        ("bitwise_xor", "int32", "int32"),
        ("logical_or", "bool", "bool"),
        ("negative", "float64", None),
    ],
)
def test_other_functions_at(cu, rng, name, dtype, operand):
    a, index = rng.integers(-9, 9, 30).astype(dtype), rng.integers(0, 25, 70)
    operands = [rng.integers(-3, 4, index.size).astype(operand)] if operand else []
    x = cu.array(a)
    getattr(np, name).at(a, index, *operands)
    getattr(cu, name).at(x, index, *operands)
    assert_same(x, a)


@pytest.mark.parametrize("length", [1, 100, 50_000])
def test_bincount_of_many(cu, rng, length):
    a = rng.integers(0, length, 40_000)
    assert_same(cu.bincount(cu.array(a)), np.bincount(a))


def test_interp_at_infinities_and_nan(cu):
    xp, fp = [0, 1, 2, 2, 3, 4], [1, np.inf, np.inf, 5, 6, -np.inf]
    x = np.array([-np.inf, 0, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, np.inf, np.nan])
    assert_same(cu.interp(x, xp, fp), np.interp(x, xp, fp))


def test_the_source_and_the_index_may_overlap_the_target(cu, rng):
    a = rng.permutation(5000)
    x = cu.array(a)
    x[x] = x[::-1]
    a[a.copy()] = a[::-1].copy()
    x[x < 9999] = x[::-1]
    a = a[::-1].copy()
    cu.add.at(x, x, x)
    np.add.at(a, a.copy(), a.copy())
    assert_same(x, a)


# ---- Errors ----


@pytest.mark.parametrize("bad", [4, -5, 2**62, -(2**63)])
@pytest.mark.parametrize("form", [lambda cu, a: a.tolist(), computed], ids=["list", "device"])
def test_an_index_out_of_range_is_named_and_writes_nothing(cu, bad, form):
    x, index = cu.zeros((3, 4)), form(cu, np.array([0, bad, 1]))
    uses = [
        lambda: x[:, index],
        lambda: x.__setitem__((slice(None), index), 1),
        lambda: x.take(index, axis=1),
        lambda: cu.add.at(x, (..., index), 1),
        lambda: cu.take_along_axis(x, cu.asarray(index)[None], 1),
    ]
    for use in uses:
        with pytest.raises(IndexError, match=f"index {bad} .* for length 4 along axis 1"):
            use()
    assert not np.asarray(x).any()


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("x[0, 4]", IndexError, "index 4 is out of range for length 4 along axis 1"),
        ("x[2**70]", IndexError, "out of range"),
        ("x[[True, False]]", IndexError, "a mask of length 2 does not match length 3"),
        ("x[[0, 1], [0, 1, 2]]", IndexError, r"\[2\] and \[3\] do not broadcast"),
        ("x[np.ones(2)]", IndexError, "integers or booleans, not float64"),
        ("x[[0.5]]", ValueError, "an index: .*0.5"),
        ("x[x > 0, 0]", IndexError, "3 subscripts are too many"),
        ("x[(None,) * 63]", IndexError, "at most 64 dimensions"),
        ("x[np.zeros((1,) * 64, int)]", IndexError, "65 dimensions"),
        ("x[[0, 1]] = [1, 2, 3, 400]", ValueError, "400"),
        ("x[[0, 1], 0] = cu.array([1.0, 1.5]) * 1", ValueError, "1.5"),
        ("x[x == 0] = 0.5", ValueError, "0.5"),
        ("x[x == 0] = [1, 2]", ValueError, r"shape \[2\] into shape \[12\]"),
        ("cu.broadcast_to(x[0], (2, 4))[[0]] = 1", ValueError, "share"),
        ("x[:0].take([0], mode='clip')", IndexError, "length 0"),
        ("x.take([0], mode='drop')", ValueError, "'mode' must be one of"),
        ("x.put([12], 1)", IndexError, "index 12 is out of range for length 12"),
        ("cu.put(np.zeros(3), [0], 1)", TypeError, "only an array can be changed in place"),
        ("cu.putmask(x, [True], 1)", ValueError, "the mask has 1 elements"),
        ("cu.take_along_axis(x, [0], 0)", ValueError, "must have 2 dimensions"),
        ("cu.take_along_axis(x, [[0, 0]], 0)", IndexError, "do not match"),
        ("cu.add.at(x, [0])", TypeError, "add needs a second operand"),
        ("cu.power.at(x, [0], [-1])", pk.Error, "cannot be applied in place"),
        ("cu.compress([[True]], x)", ValueError, "1 dimension"),
        ("cu.choose([2], [1, 2])", ValueError, "index 2 is out of range"),
        ("cu.nonzero(1)", ValueError, "no dimensions"),
        ("cu.unravel_index([-1], (2, 2))", ValueError, "index -1 is out of range"),
        ("cu.ravel_multi_index(([0],), (2, 2))", ValueError, "1 indices do not match 2"),
        ("cu.bincount([1, -1])", ValueError, "no bin for -1"),
        ("cu.bincount([0.5])", TypeError, "only integers"),
        ("cu.bincount([1], [1, 2])", ValueError, "'weights' must have the shape"),
        ("cu.histogram([np.nan])", ValueError, "must be finite"),
        ("cu.histogram([1], [2, 1])", ValueError, "must not fall"),
        ("cu.histogram([1], 0)", ValueError, "'bins'"),
        ("cu.digitize([1], [1, 3, 2])", ValueError, "only rise, or only fall"),
        ("cu.interp([1], [], [])", ValueError, "at least one point"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(cu, code, error, message):
    x = cu.zeros((3, 4), "int8")
    with pytest.raises(error, match=message):
        exec(code, {"cu": cu, "np": np, "x": x})
    assert not np.asarray(x).any()


# ---- Waits ----


def test_known_ranges_read_nothing(cu, rng):
    x, bytes_ = cu.arange(256.0), computed(cu, rng.integers(0, 256, 900, "uint8"))
    (found,) = cu.nonzero(x > 3)
    wild = computed(cu, np.array([-7, 999]))

    def work():
        x[[1, -2]] = x[np.array([3, 4])]
        x[bytes_], x[found[::2]], x[cu.argsort(x)], x.take(wild, mode="clip")
        x[x > 100] = 0
        x[x > 50] = x.sum()

    assert downloaded(cu, work) == 0


def test_a_loop_reads_the_range_and_the_count_once(cu, rng):
    x, pairs = cu.arange(5000.0), computed(cu, rng.integers(0, 5000, (900, 2)))
    mask = x > 70

    def step():
        x[pairs[:, 0]] = x[pairs[:, 1]]
        x[mask] += 1

    assert downloaded(cu, step) == 2 * 24 + 8
    assert downloaded(cu, step) == 0


STORE = "__global__ void store(long long *p) { p[1] = 9; }"
STORE_AT = "__global__ void store(size_t p) { ((long long *)p)[1] = 9; }"


@pytest.mark.parametrize(
    ("before", "write"),
    [
        ("", "index[1] = 9"),
        ("for i in range(20): index[i] = 1", "index[1] = 9"),
        ("", "index += 9"),
        ("", "index[[1]] = 9"),
        ("", "index.copyFrom(np.full(20, 9))"),
        ("", "with index.mapped() as view: view[1] = 9"),
        ("", "cu.buildkernel(STORE, 'store')(1, 1)(index)"),
        ("p = index.pointer", "cu.buildkernel(STORE_AT, 'store')(1, 1)(p)"),
        ("alias = cu.from_dlpack(index)", "alias[1] = 9"),
    ],
)
def test_an_index_is_checked_again_after_any_write(cu, before, write):
    x, index = cu.arange(5.0), computed(cu, np.zeros(20, "int64"))
    names = {**globals(), "cu": cu, "index": index}
    exec(before, names)
    x[index], x[index[:9]]
    exec(write, names)
    for key in [index, index[:9]]:
        with pytest.raises(IndexError, match="index 9"):
            x[key]


def test_a_mask_is_counted_again_after_a_write(cu):
    x, mask = cu.arange(5.0), cu.arange(5) > 2
    assert x[mask].tolist() == [3, 4]
    mask[0] = True
    assert x[mask].tolist() == [0, 3, 4]


def test_a_mask_that_chooses_keeps_its_count(cu):
    x, mask = cu.arange(5.0), cu.arange(5) != 2
    for _ in range(2):
        assert cu.choose(mask, [x, -x]).tolist() == [0, -1, 2, -3, -4]
        assert x[mask].tolist() == [0, 1, 3, 4]


@pytest.mark.parametrize("rule", ["auto", "fd", "sturges", "sqrt"])
def test_a_rule_chooses_the_bins(cu, rng, rule):
    normal = rng.normal(size=(32, 32))
    for data in [normal, normal**5, (normal * 2).astype(int), np.ones(4), np.ones(0)]:
        for ends in [None, (-1, 2.5)]:
            ours = cu.histogram(cu.array(data), rule, ends)
            for mine, theirs in zip(ours, np.histogram(data, rule, ends), strict=True):
                assert_same(mine, theirs)
    with pytest.raises(TypeError, match="weighted"):
        cu.histogram(normal, rule, weights=normal)


def test_an_index_that_another_thread_changes_causes_no_stray_access(cu):
    x, index, done = cu.arange(5.0), computed(cu, np.zeros(900, "int64")), threading.Event()

    def change():
        while not done.is_set():
            index[...] = 2**40
            index[...] = 0

    thread = threading.Thread(target=change)
    thread.start()
    try:
        for _ in range(100):
            with contextlib.suppress(IndexError):
                x[index] = x[index]
    finally:
        done.set()
        thread.join()
    cu.synchronize()
    assert set(x.tolist()) <= {0, 1, 2, 3, 4}


@pytest.mark.gpu
def test_more_than_2_to_the_32_elements():
    with pk.Context(backend="cuda") as cu:
        x = cu.zeros(2**32 + 9, "uint8")
        x[[2**32 + 5, 7, 2**31, 7]] = [1, 2, 3, 4]
        assert x[x > 0].tolist() == [4, 3, 1]
        assert cu.flatnonzero(x).tolist() == [7, 2**31, 2**32 + 5]
        assert x[None][[0]][0, -4] == cu.arange(256)[x[-9:]][5] == 1
