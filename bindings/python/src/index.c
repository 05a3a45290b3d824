/* index.c: hands Python's subscripts to the runtime, and has fast paths for elements. */
#include "binding.h"

/* There may be one for each dimension, a new axis for each dimension, and an ellipsis. */
typedef struct {
    pk_subscript items[2 * PyBUF_MAX_NDIM + 1];
    size_t count;
} subscripts;

/* The fast path, for an int that is in range. For any other key it is negative. */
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

/* An integer beyond 64 bits is clamped, as Python does. */
static inline int read_bound(PyObject *bound, pk_value *out)
{
    *out = pk_nil();
    if (bound == Py_None)
        return 0;
    int overflow = 0;
    int64_t number = PyLong_AsLongAndOverflow(bound, &overflow);
    *out = pk_int(overflow ? overflow * INT64_MAX : number < -INT64_MAX ? -INT64_MAX : number);
    return number == -1 && PyErr_Occurred() ? -1 : 0;
}

/* The runtime takes a whole float for an integer, which Python does not. */
static int read_value(PyObject *array, PyObject *key, pk_value *out)
{
    int overflow = 0;
    if (PyLong_CheckExact(key)) {
        *out = pk_int(PyLong_AsLongAndOverflow(key, &overflow));
    } else if (convert_in(value_context(array), key, out) < 0) {
        return -1;
    } else if (out->tag == PK_FLOAT ||
               (scalar_check(key) && pk_type_kind(array_layout(key)->type) >= PK_KIND_FLOAT)) {
        errors_format(PK_ERR_TYPE, "an index must be an integer, a slice or an array, not a float");
        return -1;
    }
    if (!overflow && out->tag != PK_UINT)
        return 0;
    errors_format(PK_ERR_INDEX, "index %S is out of range for any array", key);
    return -1;
}

static inline int read_subscript(PyObject *array, PyObject *key, pk_subscript *out)
{
    out->value = pk_nil();
    if (!PySlice_Check(key)) {
        out->kind = key == Py_Ellipsis ? PK_SUBSCRIPT_ELLIPSIS : PK_SUBSCRIPT_VALUE;
        return key == Py_Ellipsis || key == Py_None ? 0 : read_value(array, key, &out->value);
    }
    const PySliceObject *slice = (PySliceObject *)key;
    out->kind = PK_SUBSCRIPT_SLICE;
    if (read_bound(slice->start, &out->value) < 0 || read_bound(slice->stop, &out->stop) < 0)
        return -1;
    return read_bound(slice->step, &out->step);
}

static void release_subscripts(const subscripts *all)
{
    for (const pk_subscript *s = all->items; s < all->items + all->count; s++) {
        if (s->value.tag >= PK_STRING)
            pk_release(s->value);
    }
}

static inline int read_subscripts(PyObject *array, PyObject *key, subscripts *out)
{
    PyObject *const *keys = PyTuple_Check(key) ? &PyTuple_GET_ITEM(key, 0) : &key;
    size_t count = PyTuple_Check(key) ? (size_t)PyTuple_GET_SIZE(key) : 1;
    if (count > Py_ARRAY_LENGTH(out->items)) {
        errors_format(PK_ERR_INDEX, "%zu subscripts are too many for any array", count);
        return -1;
    }
    for (out->count = 0; out->count < count; keys++) {
        if (read_subscript(array, *keys, &out->items[out->count++]) < 0) {
            release_subscripts(out);
            return -1;
        }
    }
    return 0;
}

static PyObject *get_selection(PyObject *array, PyObject *key)
{
    int64_t indices[PyBUF_MAX_NDIM];
    subscripts all;
    pk_value result;
    const pk_memory *layout = array_layout(array);
    if (layout->rank && plain_element(key, layout, indices))
        return convert_result(value_context(array),
                              pk_array_get(value_of(array), indices, layout->rank, &result),
                              &result);
    if (read_subscripts(array, key, &all) < 0)
        return NULL;
    pk_status status = pk_index_get(value_of(array), all.items, all.count, &result);
    PyObject *selected = convert_result(value_context(array), status, &result);
    release_subscripts(&all);
    return selected;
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
    subscripts all;
    if (read_subscripts(array, key, &all) < 0)
        return -1;
    int result = errors_check(pk_index_set(value_of(array), all.items, all.count, source));
    release_subscripts(&all);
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
