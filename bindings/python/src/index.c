/* index.c: NumPy's basic indexing, translated to the runtime's ranges. */
#include "binding.h"

typedef struct {
    pk_range ranges[PyBUF_MAX_NDIM];
    size_t count;
    bool is_element; /* no dimension is left */
} selection;

/* The fast path, for an int that is in range. A negative result means: use value_index(). */
static int64_t plain_index(PyObject *key, int64_t length)
{
    if (!PyLong_CheckExact(key))
        return -1;
    int overflow = 0;
    int64_t index = PyLong_AsLongAndOverflow(key, &overflow);
    if (overflow || index >= length)
        return -1;
    return index < 0 ? index + length : index;
}

static int64_t first_index(PyObject *key, const pk_memory *layout)
{
    return layout->rank ? plain_index(key, layout->shape[0]) : -1;
}

/* Whether `key` names one element, with a plain index for each dimension. */
static bool plain_element(PyObject *key, const pk_memory *layout, int64_t *indices)
{
    if (!PyTuple_CheckExact(key) || (size_t)PyTuple_GET_SIZE(key) != layout->rank)
        return false;
    for (size_t i = 0; i < layout->rank; i++) {
        if ((indices[i] = plain_index(PyTuple_GET_ITEM(key, i), layout->shape[i])) < 0)
            return false;
    }
    return true;
}

/* The fast path for a slice's bound: None, or an int, which is clamped as Python does. */
static bool plain_bound(PyObject *bound, int64_t length, int64_t *position)
{
    if (!PyLong_CheckExact(bound))
        return bound == Py_None;
    int overflow = 0;
    int64_t at = PyLong_AsLongAndOverflow(bound, &overflow);
    at += at < 0 ? length : 0;
    *position = at < 0 ? 0 : at > length ? length : at;
    return !overflow;
}

static int read_range(PyObject *key, int64_t length, pk_range *out)
{
    if (!PySlice_Check(key)) {
        *out = (pk_range){.count = 1};
        return value_index(key, length, &out->start);
    }
    const PySliceObject *slice = (PySliceObject *)key;
    int64_t first = 0, end = length;
    if (slice->step == Py_None && plain_bound(slice->start, length, &first) &&
        plain_bound(slice->stop, length, &end)) {
        *out = first < end ? (pk_range){first, end - first, 1} : (pk_range){0, 0, 1};
        return 0;
    }
    Py_ssize_t start = 0, stop = 0, step = 0;
    if (PySlice_Unpack(key, &start, &stop, &step) < 0)
        return -1;
    Py_ssize_t count = PySlice_AdjustIndices(length, &start, &stop, step);
    /* Python allows any start for no elements, and any step for one. */
    *out = (pk_range){count > 0 ? start : 0, count, count > 1 ? step : 1};
    return 0;
}

static int read_selection(const pk_memory *layout, PyObject *key, selection *out)
{
    PyObject *const *keys = PyTuple_Check(key) ? &PyTuple_GET_ITEM(key, 0) : &key;
    size_t key_count = PyTuple_Check(key) ? (size_t)PyTuple_GET_SIZE(key) : 1, given = 0;
    for (size_t i = 0; i < key_count; i++)
        given += keys[i] != Py_Ellipsis;
    if (key_count > given + 1) {
        errors_format(PK_ERR_INDEX, "an index can have only one ellipsis");
        return -1;
    }
    if (given > layout->rank) {
        errors_format(PK_ERR_INDEX, "%zu indices are too many for an array of rank %zu", given,
                      layout->rank);
        return -1;
    }
    size_t axis = 0, dropped = 0;
    for (size_t i = 0; i < key_count; i++) {
        if (keys[i] == Py_Ellipsis) {
            for (size_t end = axis + layout->rank - given; axis < end; axis++)
                out->ranges[axis] = (pk_range){0, layout->shape[axis], 1};
        } else if (read_range(keys[i], layout->shape[axis], &out->ranges[axis]) == 0) {
            dropped += out->ranges[axis++].step == 0;
        } else {
            return -1;
        }
    }
    out->count = axis;
    out->is_element = dropped == layout->rank;
    return 0;
}

static PyObject *get_selection(PyObject *array, PyObject *key)
{
    int64_t indices[PyBUF_MAX_NDIM];
    selection chosen;
    pk_value result;
    pk_status status;
    const pk_memory *layout = array_layout(array);
    if (plain_element(key, layout, indices))
        status = pk_array_get(value_of(array), indices, layout->rank, &result);
    else if (read_selection(layout, key, &chosen) == 0)
        status = pk_slice(value_of(array), chosen.ranges, chosen.count, &result);
    else
        return NULL;
    return convert_result(value_context(array), status, &result);
}

PyObject *index_get(PyObject *array, PyObject *key)
{
    int64_t index = first_index(key, array_layout(array));
    return index >= 0 ? value_item(array, index) : get_selection(array, key);
}

static int set_selection(PyObject *array, PyObject *key, pk_value source)
{
    int64_t indices[PyBUF_MAX_NDIM];
    const pk_memory *layout = array_layout(array);
    if (source.tag < PK_STRING && plain_element(key, layout, indices))
        return errors_check(pk_array_set(value_of(array), indices, layout->rank, source));
    selection chosen;
    if (read_selection(layout, key, &chosen) < 0)
        return -1;
    if (!layout->rank)
        return errors_check(pk_assign(value_of(array), source));
    if (chosen.is_element)
        chosen.ranges[0].step = 1; /* to get a view of the element, not its value */
    pk_value view;
    pk_status status = pk_slice(value_of(array), chosen.ranges, chosen.count, &view);
    int result = errors_check(status == PK_OK ? pk_assign(view, source) : status);
    pk_release(view);
    return result;
}

int index_set(PyObject *array, PyObject *key, PyObject *item)
{
    if (!item) {
        errors_format(PK_ERR_TYPE, "the elements of an array cannot be deleted");
        return -1;
    }
    pk_value source;
    if (convert_in(value_context(array), item, &source) < 0)
        return -1;
    const pk_memory *layout = array_layout(array);
    int64_t index = first_index(key, layout);
    if (index >= 0 && source.tag < PK_STRING && layout->rank == 1)
        return errors_check(pk_set(value_of(array), index, source));
    int result = set_selection(array, key, source);
    pk_release(source);
    return result;
}
