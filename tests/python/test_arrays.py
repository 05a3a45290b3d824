"""Arrays as a user sees them: types, shapes, views, assignment, copies, mapping and freeing."""

import array as stdlib_array
import ctypes
import gc
import math
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import polykern as pk

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64"]
NUMPY_TYPES = ["bool", *INTEGERS, *FLOATS]


def ramp(*shape, dtype="float32"):
    return np.arange(math.prod(shape)).reshape(shape).astype(dtype)


# ---- Elements ----


@pytest.mark.parametrize("dtype", [*NUMPY_TYPES, "bfloat16"])
def test_new_array_is_zeroed(ctx, dtype):
    x = ctx.eval(f"{dtype}[3][5]")
    assert (x.shape, x.ndim, x.size, len(x), str(x.dtype)) == ((3, 5), 2, 15, 3, dtype)
    assert x.tolist() == [[0] * 5] * 3


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("char", "i1"), ("short", "i2"), ("int", "i4"), ("long", "i8"), ("float", "f4"),
     ("double", "f8"), ("half", "f2"), ("boolean", "?"), ("sint32", "i4"), ("ull64", "u8")],
)  # fmt: skip
def test_grcuda_type_names_have_their_c_widths(ctx, name, dtype):
    assert ctx.DeviceArray(name, 1).dtype == np.dtype(dtype)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_keep_their_whole_range_and_refuse_the_rest(ctx, dtype):
    limits = np.iinfo(dtype)
    x = ctx.DeviceArray(dtype, 3)
    x[1], x[2] = limits.min, limits.max
    for outside in (limits.min - 1, limits.max + 1, 1.5, math.nan):
        with pytest.raises(pk.ArgumentValueError):
            x[1] = outside
    assert list(x) == [0, limits.min, limits.max]
    assert type(x[2]) is int


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_round_as_numpy_does(ctx, dtype):
    values = [0.1, -1 / 3, 2, 1e-7, math.inf, math.nan]
    x = ctx.DeviceArray(dtype, len(values))
    for i, value in enumerate(values):
        x[i] = value
    assert_array_equal(list(x), np.array(values, dtype).tolist())
    assert type(x[2]) is float


def test_whole_float_goes_into_an_integer_array(ctx):
    x = ctx.eval("int[1]")
    x[0] = 88.0
    assert x[0] == 88


def test_bfloat16_reads_out_as_float32(ctx):
    x = ctx.array([1.5, 3.14159, -256.0], "bfloat16")
    assert_array_equal(np.asarray(x), np.float32([1.5, 3.140625, -256]), strict=True)
    with pytest.raises(TypeError, match="bfloat16"), x.mapped():
        pass


@pytest.mark.parametrize("item", ["1", None, {}, object(), 1j, [1, 2]])
def test_what_is_no_number_is_refused(ctx, item):
    x = ctx.array([7.0, 8.0])
    with pytest.raises(pk.Error):
        x[0] = item
    assert x.tolist() == [7, 8]


def test_numpy_scalars_are_numbers(ctx):
    x = ctx.eval("double[5]")
    for i, item in enumerate([np.int8(-1), np.uint64(2), np.float16(1.5), np.True_, np.array(4)]):
        x[np.int64(i)] = item
    assert x.tolist() == [-1, 2, 1.5, 1, 4]


# ---- Shapes ----


@pytest.mark.parametrize("shape", [(0,), (0, 3), (3, 0), (2, 0, 2)])
def test_empty_arrays_work_throughout(ctx, shape):
    x = ctx.DeviceArray("float", *shape)
    x[...] = 1
    assert x.tolist() == np.zeros(shape).tolist()
    assert np.asarray(x).shape == ctx.array(np.zeros(shape)).shape == x[::-1].shape == shape
    with x.mapped() as view:
        assert view.shape == shape


def test_elements_past_two_to_the_31_are_reached(ctx):
    count = 2**31 + 8
    x = ctx.DeviceArray("int8", count)
    x[count - 1] = 7
    x[-4:-2] = [3, 4]
    assert (len(x), x[-1], x[7]) == (count, 7, 0)
    assert np.asarray(x[2**31 + 3 :]).tolist() == [0, 3, 4, 0, 7]


def test_a_kernel_reaches_elements_past_two_to_the_31(ctx):
    x = ctx.DeviceArray("int8", 2**31 + 8)
    x[-1] = 7
    ctx.buildkernel("__global__ void k(char *x) { x[6] = x[7] + 1; }", "k")(1, 1)(x[2**31 :])
    assert (x[-2], x[-1], x[6]) == (8, 7, 0)


@pytest.mark.parametrize("shape", [(2**32, 2**32), (2**62,), (2**21,) * 3, (-1,), (1,) * 65])
def test_impossible_shape_is_refused(ctx, shape):
    with pytest.raises(pk.Error):
        ctx.DeviceArray("double", *shape)


def test_order_decides_the_strides(ctx):
    assert ctx.DeviceArray("float", 3, 5).strides == (20, 4)
    assert ctx.DeviceArray("float", 3, 5, "F").strides == (4, 12)


def test_only_a_single_element_has_a_truth_value(ctx):
    assert ctx.array([[2]]) and not ctx.array([0])
    with pytest.raises(ValueError, match="2 elements"):
        bool(ctx.array([1, 1]))


# ---- Indexing ----


@pytest.mark.parametrize("order", "CF")
def test_rows_are_views(ctx, order):
    x = ctx.DeviceArray("int", 3, 4, order)
    for i, row in enumerate(x):
        for j in range(len(row)):
            row[j] = 4 * i + j
    assert_array_equal(x, ramp(3, 4))
    assert x[2][1] == x[2, 1] == x[-1, -3] == x[..., 1][2] == 9


def test_view_keeps_its_array_alive(ctx):
    view = ctx.array(ramp(10))[7:1:-2]
    gc.collect()
    assert list(view) == [7, 5, 3]
    assert list(reversed(view)) == [3, 5, 7]


@pytest.mark.parametrize("key", [3, -4, 2**63, -(2**70), (0, 4), (0, -5), (0, 0, 0), (..., ...)])
def test_index_out_of_range_is_an_index_error(ctx, key):
    x = ctx.eval("int[3][4]")
    with pytest.raises(pk.BoundsError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = 1


@pytest.mark.parametrize("key", [1.0, np.float32(1), 1j, "0", {0: 1}])
def test_other_kinds_of_index_are_refused(ctx, key):
    with pytest.raises(pk.ArgumentTypeError, match="index"):
        ctx.eval("int[3]")[key]


def test_elements_cannot_be_deleted(ctx):
    with pytest.raises(TypeError, match="deleted"):
        del ctx.eval("int[3]")[0]


def test_assignment_takes_scalars_sequences_and_arrays(ctx):
    x = ctx.eval("int[5][2]")
    x[0] = 7
    x[1] = (1, 2.0)
    x[2] = range(3, 5)
    x[3:] = ctx.array([[5.0], [6.0]])
    x[4, 1:] = np.array([9], ">i8")
    assert x.tolist() == [[7, 7], [1, 2], [3, 4], [5, 5], [6, 9]]


def test_overlapping_assignment_reads_before_it_writes(ctx):
    x = ctx.array(ramp(6))
    x[1:] = x[:-1]
    x[:] = x[::-1]
    assert x.tolist() == [4, 3, 2, 1, 0, 0]


@pytest.mark.parametrize(
    "source", [[1, 2], [1, 2, 300], [1, 2, "3"], [1, [2], 3], np.array([1, 2, 0.5]), 2**64]
)
def test_refused_assignment_writes_nothing(ctx, source):
    x = ctx.array([9, 9, 9], "int8")
    with pytest.raises(pk.Error):
        x[:] = source
    assert x.tolist() == [9, 9, 9]


def test_list_that_holds_itself_is_refused(ctx):
    endless = []
    endless.append(endless)
    with pytest.raises(pk.Error):
        ctx.eval("int[1]")[:] = endless


def test_arrays_can_be_weakly_referenced(ctx):
    x = ctx.eval("int[1]")
    reference = weakref.ref(x)
    assert reference() is x
    del x
    assert reference() is None


def test_repr_is_short_and_never_raises(ctx):
    assert "int32" in repr(ctx.array([1, 2], "int32"))
    x = ctx.eval("float[1000][1000]")
    assert len(repr(x)) < 2000
    x.free()
    assert "freed" in repr(x)


# ---- NumPy in and out ----


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "source",
    [
        ramp(4, 6).T,
        ramp(4, 6)[::-1, 1::2],
        np.broadcast_to(ramp(6), (4, 6)),
        np.asfortranarray(ramp(2, 3, 4)),
        ramp(4, 6, dtype=">f8"),
        np.frombuffer(bytes(range(17)), "i4", offset=1),
    ],
    ids=["transposed", "stepped", "broadcast", "fortran", "swapped", "unaligned"],
)
def test_any_numpy_layout_keeps_its_values(ctx, source, order):
    x = ctx.array(source, order=order)
    assert x.tolist() == source.tolist()
    assert_array_equal(np.asarray(x), source)
    assert x.dtype == source.dtype.newbyteorder("=")


def test_array_and_asarray_copy(ctx):
    source = ramp(3)
    x = ctx.array(source)
    twin = ctx.array(x)
    source[0] = np.asarray(x)[1] = twin[2] = 99
    assert x.tolist() == [0, 1, 2]


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="needs NumPy 2")
def test_asarray_cannot_avoid_the_copy(ctx):
    with pytest.raises(ValueError, match="mapped"):
        np.asarray(ctx.eval("int[2]"), copy=False)


def test_array_converts_by_value(ctx):
    assert ctx.array([2**62 + 1, 2.0], np.int64).tolist() == [2**62 + 1, 2]
    with pytest.raises(ValueError, match="1.5"):
        ctx.array(np.array([1.5]), "int")


@pytest.mark.parametrize("data", [None, [[1], [2, 3]], ["a"], np.zeros(2, np.clongdouble), [None]])
def test_array_refuses_what_it_cannot_hold(ctx, data):
    with pytest.raises(pk.Error):
        ctx.array(data)


def test_array_copies_between_contexts(ctx):
    with pk.Context(backend=ctx.backend) as other:
        x = ctx.array(other.array(ramp(2, 3)))
    assert_array_equal(x, ramp(2, 3))


# ---- copyFrom and copyTo ----


@pytest.mark.parametrize(
    "source",
    [[0, 1, 2, 3], range(4), ramp(4), ramp(4, dtype="i8"), ramp(8)[::2] / 2, bytes(range(4)),
     stdlib_array.array("h", range(4)), (ctypes.c_double * 4)(0, 1, 2, 3), ramp(4, dtype=object)],
    ids=lambda source: type(source).__name__,
)  # fmt: skip
def test_copy_from_a_host_sequence_converts(ctx, source):
    x = ctx.eval("float[4]")
    assert x.copyFrom(source) is None
    assert x.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "make", [lambda: [9] * 5, lambda: np.full(5, 9), lambda: np.full(10, 9.0)[::2]]
)
def test_copy_to_fills_just_the_count(ctx, make):
    target = make()
    ctx.array(ramp(4)).copyTo(target, 3)
    assert list(target) == [0, 1, 2, 9, 9]


def test_copies_take_raw_addresses(ctx):
    source, target = ramp(6), np.zeros(6, "f4")
    x = ctx.eval("float[6]")
    x.copyFrom(source.ctypes.data, 5)
    source[:] = -1
    x.copyTo(target.ctypes.data, 6)
    assert target.tolist() == [0, 1, 2, 3, 4, 0]


def test_copies_go_between_arrays_and_views(ctx):
    matrix, row = ctx.array(ramp(3, 4)), ctx.eval("float[4]")
    row.copyFrom(matrix[1], 4)
    row.copyTo(matrix[2], 2)
    matrix[0].copyFrom(row)
    assert matrix.tolist() == [[4, 5, 6, 7], [4, 5, 6, 7], [4, 5, 10, 11]]


def test_copies_honour_the_strides_of_a_column_major_row(ctx):
    matrix, row = ctx.array(ramp(3, 4), order="F"), ctx.eval("float[4]")
    row.copyFrom(matrix[1], 4)
    matrix[2].copyFrom(row, 4)
    assert matrix.tolist() == [[0, 1, 2, 3], [4, 5, 6, 7], [4, 5, 6, 7]]


@pytest.mark.parametrize(
    ("order", "rows"), [("C", [[0, 1, 2], [3, 4, 5]]), ("F", [[0, 2, 4], [1, 3, 5]])]
)
def test_flat_copy_fills_a_matrix_in_storage_order(ctx, order, rows):
    x = ctx.DeviceArray("int", 2, 3, order)
    x.copyFrom(list(range(6)), 6)
    assert x.tolist() == rows


@pytest.mark.parametrize("order", "CF")
def test_column_major_host_matrix_keeps_every_element(ctx, order):
    x, target = ctx.DeviceArray("float", 2, 3, order), np.zeros((2, 3), "f4", order="F")
    x.copyFrom(np.asfortranarray(ramp(2, 3)))
    x.copyTo(target)
    assert x.tolist() == target.tolist() == ramp(2, 3).tolist()


@pytest.mark.parametrize(
    "target", [np.zeros(3, "u1"), [0] * 3, bytes(4), (0,) * 4, np.broadcast_to(np.uint8(0), 4)]
)
def test_copy_to_a_short_or_read_only_target_writes_nothing(ctx, target):
    with pytest.raises(pk.Error):
        ctx.array([1, 2, 3, 4], "uint8").copyTo(target)
    assert not any(target)


@pytest.mark.parametrize(
    ("source", "count"), [([1] * 9, 5), ([1] * 2, 3), ([1] * 4, -1), (0, 4), (None, 4)]
)
def test_bad_copy_is_refused(ctx, source, count):
    x = ctx.eval("int[4]")
    with pytest.raises(pk.Error):
        x.copyFrom(source, count)
    assert x.tolist() == [0] * 4


def test_copy_never_runs_past_the_other_array(ctx):
    with pytest.raises(pk.Error):
        ctx.eval("int[4]").copyTo(ctx.eval("int[3]"), 4)


# ---- mapped ----


@pytest.mark.parametrize("dtype", NUMPY_TYPES)
def test_mapped_gives_the_array_itself(ctx, dtype):
    expected = ramp(3, 4, dtype=dtype)
    x = ctx.array(expected, order="F")
    with x[::-1, 1::2].mapped() as view:
        assert_array_equal(view, expected[::-1, 1::2], strict=True)
        view[0] = expected[2, 1::2] = 0
    assert_array_equal(x, expected)


def test_mapped_for_writing_keeps_the_elements_around_it(ctx):
    x = ctx.array(ramp(6))
    with x[1::2].mapped("w") as view:
        view[:] = -1
    assert x.tolist() == [0, -1, 2, -1, 4, -1]


def test_mapped_for_reading_allows_only_reads(ctx):
    x = ctx.array(ramp(4))
    with x.mapped("r") as view, x.mapped("r") as again:
        assert x[1] == view[1] == again[1] == 1
        assert not view.flags.writeable
        with pytest.raises(pk.StateError, match="mapped"):
            x[1] = 5


@pytest.mark.parametrize(
    "use",
    [lambda x: x[1], lambda x: x.__setitem__(1, 0), np.asarray, lambda x: x.copyFrom([0] * 8),
     lambda x: x[3:].mapped("r").__enter__(), lambda x: x.free()],
)  # fmt: skip
def test_mapped_elements_cannot_be_used_otherwise(ctx, use):
    x = ctx.array(ramp(8))
    x[1] = x[1]
    with x[:4].mapped():
        with pytest.raises(pk.StateError, match="mapped"):
            use(x)
        x[6] = x[7]
    assert x.tolist() == [0, 1, 2, 3, 4, 5, 7, 7]


def test_exception_in_the_block_unmaps(ctx):
    x = ctx.eval("int[2]")
    with pytest.raises(KeyError), x.mapped() as view:
        view[0] = 3
        raise KeyError
    assert x[0] == 3


def test_mapped_memory_outlives_the_array_and_the_context(ctx):
    x = ctx.eval("int[4000000]")
    with x.mapped() as view:
        alias = view[:]
    x.free()
    ctx.close()
    del x
    alias[:] = 1
    assert view.sum() == 4000000


def test_unknown_mapping_mode_is_refused(ctx):
    with pytest.raises(ValueError, match="'rw'"), ctx.eval("int[1]").mapped("x"):
        pass


# ---- free ----


@pytest.mark.parametrize(
    "use",
    [lambda x: x[0][0], lambda x: x.__setitem__((0, 0), 1), np.asarray, lambda x: x.free(),
     lambda x: x.copyFrom([1] * 4, 4), lambda x: x.mapped().__enter__(), lambda x: x.pointer],
)  # fmt: skip
def test_freed_array_cannot_be_used(ctx, use):
    x = ctx.array(ramp(2, 2))
    assert x.isMemoryFreed is False
    x.free()
    assert x.isMemoryFreed is True
    with pytest.raises(pk.StateError, match="freed"):
        use(x)


def test_views_are_freed_with_their_array_and_not_alone(ctx):
    x = ctx.array(ramp(2, 2))
    row = x[1]
    with pytest.raises(pk.Error, match="view"):
        row.free()
    assert row[0] == 2
    x.free()
    with pytest.raises(pk.StateError, match="freed"):
        row[0]


def test_pointer_of_a_view_is_its_first_element(ctx):
    x = ctx.eval("double[3][4]")
    assert x[2].pointer - x.pointer == 64


def test_flat_copy_of_an_f_array_has_one_order_in_both_directions(ctx):
    matrix = ctx.array(np.arange(6).reshape(2, 3), order="F")
    pushed, pulled = ctx.eval("long[6]"), ctx.eval("long[6]")
    matrix.copyTo(pushed)
    pulled.copyFrom(matrix)
    assert pushed.tolist() == pulled.tolist() == [0, 3, 1, 4, 2, 5]


def test_raw_bytes_are_not_taken_for_wider_elements(ctx):
    x = ctx.eval("float[4]")
    with pytest.raises(ValueError, match="view the bytes as float32"):
        x.copyFrom(np.ones(4, np.float32).tobytes())
    assert x.tolist() == [0] * 4


def test_copy_to_fills_nested_lists(ctx):
    rows = [[0] * 3, [0] * 3]
    ctx.array(np.arange(6).reshape(2, 3)).copyTo(rows)
    assert rows == [[0, 1, 2], [3, 4, 5]]


def test_address_keeps_its_array_until_it_is_freed(ctx):
    x, address = ctx.eval("long[2]"), ctx.array([7, 8]).pointer
    x.copyFrom(address)
    assert x.tolist() == [7, 8]
    stale = x.pointer
    x.free()
    with pytest.raises(ValueError, match="in no array"):
        ctx.eval("long[2]").copyFrom(stale)
