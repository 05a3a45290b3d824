"""Random shapes, layouts, indices and assignments give what NumPy gives."""

import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal

import polykern as pk

# Examples share a context, but no arrays.
shared_context = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

shapes = hnp.array_shapes(min_side=0, max_side=6, max_dims=4)
orders = st.sampled_from("CF")
dtypes = st.one_of(
    hnp.boolean_dtypes(),
    hnp.integer_dtypes(),
    hnp.unsigned_integer_dtypes(),
    hnp.floating_dtypes(),
)


@st.composite
def host_arrays(draw):
    array = draw(hnp.arrays(dtypes, shapes))
    array = array.transpose(draw(st.permutations(range(array.ndim))))
    return array[tuple(slice(None, None, draw(st.sampled_from([1, 2, -1]))) for _ in array.shape)]


def keys(shape):
    return hnp.basic_indices(shape, allow_newaxis=False)


def ramp(shape, start=0):
    return np.arange(start, start + math.prod(shape), dtype="int32").reshape(shape)


@shared_context
@given(host_arrays(), orders)
def test_round_trip_keeps_every_element(ctx, source, order):
    x = ctx.array(source, order=order)
    assert_array_equal(np.asarray(x), source.astype(source.dtype.newbyteorder("=")), strict=True)
    np.testing.assert_equal(x.tolist(), source.tolist())


@shared_context
@given(host_arrays(), orders)
def test_copy_to_fills_any_host_layout(ctx, target, order):
    source = (ramp(target.shape) % 101).astype(target.dtype)
    ctx.array(source, order=order).copyTo(target)
    assert_array_equal(target, source)


@shared_context
@given(st.data(), shapes, orders)
def test_views_of_views_select_the_same_elements(ctx, data, shape, order):
    expected = ramp(shape)
    view = ctx.array(expected, order=order)
    for _ in range(3):
        key = data.draw(keys(expected.shape))
        view, expected = view[key], expected[key]
        if expected.ndim == 0:
            assert view == expected
            return
        assert view.shape == expected.shape
        assert view.tolist() == expected.tolist()
        assert_array_equal(np.asarray(view), expected)
        with view.mapped("r") as mapped:
            assert_array_equal(mapped, expected)


@shared_context
@given(st.data(), shapes, orders)
def test_assignments_broadcast_and_accumulate(ctx, data, shape, order):
    expected = np.zeros(shape, "int32")
    x = ctx.DeviceArray("int32", *shape, order)
    for step in range(1, 5):
        key = data.draw(keys(shape))
        selected = expected[key].shape
        trailing = selected[data.draw(st.integers(0, len(selected))) :]
        source = ramp([data.draw(st.sampled_from([n, 1])) for n in trailing], 10000 * step)
        forms = [source, source.astype(">f8")]
        if source.size:
            forms.append(source.tolist())
        if source.ndim:
            forms.append(ctx.array(source, data.draw(st.sampled_from(["int32", "double"]))))
        x[key] = forms[data.draw(st.integers(0, len(forms) - 1))]
        expected[key] = source
    assert_array_equal(np.asarray(x), expected)


@shared_context
@given(st.data(), st.integers(1, 40))
def test_overlapping_slices_copy_as_if_through_a_temporary(ctx, data, length):
    expected = ramp([length])
    x = ctx.array(expected)
    to, source = data.draw(st.slices(length)), data.draw(st.slices(length))
    count = min(len(expected[to]), len(expected[source]))
    x[to][:count] = x[source][:count]
    expected[to][:count] = expected[source][:count].copy()
    assert x.tolist() == expected.tolist()


@shared_context
@given(hnp.arrays(hnp.integer_dtypes(sizes=(8, 16, 32)), 3), hnp.unsigned_integer_dtypes())
def test_conversion_keeps_the_value_or_is_refused(ctx, source, dtype):
    if all(0 <= number <= np.iinfo(dtype).max for number in source.tolist()):
        assert ctx.array(source, dtype).tolist() == source.tolist()
    else:
        with pytest.raises(pk.ArgumentValueError):
            ctx.array(source, dtype)


@shared_context
@given(hnp.arrays("float64", 8), st.sampled_from(["float16", "float32"]))
def test_narrowing_rounds_as_numpy_does(ctx, source, dtype):
    with np.errstate(all="ignore"):
        assert_array_equal(np.asarray(ctx.array(source, dtype)), source.astype(dtype))


@pytest.mark.parametrize("order", "CF")
def test_large_strided_copies_keep_every_element(ctx, order):
    expected = ramp([1500, 1100])
    x = ctx.array(expected, order=order)
    x[::3, ::-2] = expected[::3, ::-2] = -ramp([550, 500]).T
    assert_array_equal(np.asarray(x[1400:2:-7]), expected[1400:2:-7])
    assert_array_equal(np.asarray(x), expected)
