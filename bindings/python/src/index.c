/* index.c: NumPy's basic indexing, spelled as the runtime's ranges. */
#include "binding.h"

enum { MAX_RANGES = PyBUF_MAX_NDIM };

typedef struct {
    pk_range ranges[MAX_RANGES];
    size_t count;
    bool is_element; /* no dimension is left */
} selection;

static int read_range(PyObject *key, int64_t length, pk_range *out)
{
    if (!PySlice_Check(key)) {
        *out = (pk_range){.count = 1};
        return value_index(key, length, &out->start);
    }
    Py_ssize_t start = 0, stop = 0, step = 0;
    if (PySlice_Unpack(key, &start, &stop, &step) < 0)
        return -1;
    Py_ssize_t count = PySlice_AdjustIndices(length, &start, &stop, step);
    /* Python allows any start for no elements, and any step for one. */
    *out = (pk_range){count > 0 ? start : 0, count, count > 1 ? step : 1};
    return 0;
}

static int read_selection(PyObject *array, PyObject *key, selection *out)
{
    const pk_memory *layout = array_layout(array);
    if (!layout)
        return -1;
    PyObject *const *keys = PyTuple_Check(key) ? &PyTuple_GET_ITEM(key, 0) : &key;
    size_t key_count = PyTuple_Check(key) ? (size_t)PyTuple_GET_SIZE(key) : 1, given = 0;
    for (size_t i = 0; i < key_count; i++)
        given += keys[i] != Py_Ellipsis;
    if (key_count > given + 1) {
        errors_format(PK_ERR_INDEX, "an index can have only one ellipsis");
        return -1;
    }
    if (given > layout->rank || layout->rank > MAX_RANGES) {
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
    out->is_element = axis > 0 && dropped == layout->rank;
    return 0;
}

static void element_indices(const selection *element, int64_t *out)
{
    for (size_t i = 0; i < element->count; i++)
        out[i] = element->ranges[i].start;
}

/* A plain index that the runtime can check for itself, or else a negative number. */
static int64_t plain_index(PyObject *key)
{
    int overflow = 0;
    return PyLong_CheckExact(key) ? PyLong_AsLongLongAndOverflow(key, &overflow) : -1;
}

static PyObject *get_selection(PyObject *array, PyObject *key)
{
    selection chosen;
    if (read_selection(array, key, &chosen) < 0)
        return NULL;
    pk_value result;
    pk_status status;
    if (chosen.is_element) {
        int64_t indices[MAX_RANGES];
        element_indices(&chosen, indices);
        status = pk_array_get(value_of(array), indices, chosen.count, &result);
    } else {
        status = pk_slice(value_of(array), chosen.ranges, chosen.count, &result);
    }
    return convert_result(value_context(array), status, &result);
}

PyObject *index_get(PyObject *array, PyObject *key)
{
    int64_t index = plain_index(key);
    return index >= 0 ? value_item(array, index) : get_selection(array, key);
}

static int set_selection(PyObject *array, PyObject *key, pk_value source)
{
    selection chosen;
    if (read_selection(array, key, &chosen) < 0)
        return -1;
    if (chosen.is_element && source.tag < PK_STRING) {
        int64_t indices[MAX_RANGES];
        element_indices(&chosen, indices);
        return errors_check(pk_array_set(value_of(array), indices, chosen.count, source));
    }
    if (chosen.is_element)
        chosen.ranges[0].step = 1; /* a view of the element, for a buffer that holds one number */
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
    /* The first assignment takes the long way, which fills in the rank. */
    int64_t index = plain_index(key);
    if (index >= 0 && source.tag < PK_STRING && ((array_object *)array)->layout.rank == 1)
        return errors_check(pk_set(value_of(array), index, source));
    int result = set_selection(array, key, source);
    pk_release(source);
    return result;
}
