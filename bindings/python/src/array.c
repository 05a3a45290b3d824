/* array.c: the Array type. What involves other libraries is forwarded to Python. */
#include "binding.h"

enum { KNOWN_TYPES = 32 }; /* more than there are: a later runtime may add some */

METHOD_IN_PYTHON(HELPER_NUMPY, to_numpy)
METHOD_IN_PYTHON(HELPER_NUMPY, mapped)
METHOD_IN_PYTHON(HELPER_SHARING, to_dlpack)
METHOD_IN_PYTHON(HELPER_SHARING, device_of)
METHOD_IN_PYTHON(HELPER_STANDARD, array_namespace)
METHOD_IN_PYTHON(HELPER_STANDARD, to_device)

PyObject *array_wrap(PyObject *context, pk_value value)
{
    pk_memory layout = {.size = sizeof layout};
    pk_status status = pk_array_layout(value, &layout);
    if (status == PK_OK && layout.rank > PyBUF_MAX_NDIM)
        status = pk_fail(PK_ERR_UNSUPPORTED, "the array has too many dimensions for Python");
    if (status != PK_OK) {
        pk_release(value);
        return errors_raise(status);
    }
    PyObject *self =
        value_wrap_as(layout.rank ? &array_type : scalar_type_for(layout.type), context, value);
    if (self)
        ((array_object *)self)->layout = layout;
    return self;
}

PyObject *array_first(PyObject *self)
{
    static const int64_t zeros[PyBUF_MAX_NDIM];
    pk_value element;
    pk_status status = pk_array_get(value_of(self), zeros, array_layout(self)->rank, &element);
    return convert_result(value_context(self), status, &element);
}

static PyObject *tuple_of(const int64_t *numbers, size_t count)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(numbers[i]);
        if (number)
            PyTuple_SET_ITEM(tuple, (Py_ssize_t)i, number);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *array_shape(PyObject *self, void *Py_UNUSED(closure))
{
    const pk_memory *layout = array_layout(self);
    return tuple_of(layout->shape, layout->rank);
}

static PyObject *array_strides(PyObject *self, void *Py_UNUSED(closure))
{
    const pk_memory *layout = array_layout(self);
    return tuple_of(layout->strides, layout->rank);
}

static PyObject *array_ndim(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromSize_t(array_layout(self)->rank);
}

static PyObject *array_size(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromSize_t(array_element_count(array_layout(self)));
}

static PyObject *array_type_name(PyObject *self, void *Py_UNUSED(closure))
{
    return PyUnicode_FromString(pk_type_name(array_layout(self)->type));
}

static PyObject *array_dtype(PyObject *self, void *Py_UNUSED(closure))
{
    static PyObject *known[KNOWN_TYPES];
    size_t type = array_layout(self)->type;
    if (type < KNOWN_TYPES && known[type])
        return Py_NewRef(known[type]);
    PyObject *dtype = array_type_name(self, NULL);
    if (dtype)
        Py_SETREF(dtype, module_forward(HELPER_NUMPY, "dtype_named", dtype, NULL, NULL));
    if (type < KNOWN_TYPES)
        Py_XSETREF(known[type], Py_XNewRef(dtype));
    return dtype;
}

static PyObject *array_device(PyObject *self, void *Py_UNUSED(closure))
{
    return PyObject_GetAttrString(value_context(self), "backend");
}

static PyObject *array_sizeof(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return PyLong_FromSize_t(sizeof(array_object) + array_byte_count(array_layout(self)));
}

/* This is above the priority of NumPy's scalars, so `scalar + array` runs our operator. It is below
 * that of NumPy's arrays, so `ndarray + array` runs NumPy's. */
static PyObject *array_priority(PyObject *Py_UNUSED(self), void *Py_UNUSED(closure))
{
    return PyFloat_FromDouble(-1);
}

static PyObject *array_cuda_interface(PyObject *self, void *Py_UNUSED(closure))
{
    return module_forward(HELPER_SHARING, "cuda_array_interface", self, NULL, NULL);
}

static PyObject *array_tolist(PyObject *self, PyObject *Py_UNUSED(unused))
{
    if (!array_layout(self)->rank)
        return array_first(self);
    Py_ssize_t length = value_length(self);
    PyObject *items = length < 0 ? NULL : PyList_New(length);
    for (Py_ssize_t i = 0; items && i < length; i++) {
        PyObject *item = value_item(self, i);
        if (item && Py_IS_TYPE(item, &array_type))
            Py_SETREF(item, array_tolist(item, NULL));
        if (item)
            PyList_SET_ITEM(items, i, item);
        else
            Py_CLEAR(items);
    }
    return items;
}

/* Python's own search would compare whole rows with the item. */
static int array_contains(PyObject *self, PyObject *item)
{
    PyObject *copy = to_numpy(self, NULL, NULL);
    int found = copy ? PySequence_Contains(copy, item) : -1;
    Py_XDECREF(copy);
    return found;
}

int array_truth(PyObject *self)
{
    const pk_memory *layout = array_layout(self);
    if (array_element_count(layout) != 1) {
        errors_format(PK_ERR_VALUE, "an array of %zu elements is neither true nor false",
                      array_element_count(layout));
        return -1;
    }
    PyObject *item = array_first(self);
    int truth = item ? PyObject_IsTrue(item) : -1;
    Py_XDECREF(item);
    return truth;
}

static PyGetSetDef array_properties[] = {
    {"shape", array_shape, NULL, "The length of each dimension."},
    {"strides", array_strides, NULL, "The bytes from one index to the next, in each dimension."},
    {"ndim", array_ndim, NULL, "The number of dimensions."},
    {"size", array_size, NULL, "The number of elements."},
    {"dtype", array_dtype, NULL, "The element type, as a NumPy dtype or the string 'bfloat16'."},
    {"device", array_device, NULL, "Where its kernels run: 'cuda' or 'cpu'."},
    {"__cuda_array_interface__", array_cuda_interface, NULL,
     "The array's GPU memory, in version 3. Looking up its data shares it while this object\n"
     "lives, on the legacy default stream and on the current streams of torch and CuPy."},
    {"__array_priority__", array_priority},
    {"_type_name", array_type_name},
    {NULL},
};

static PyMethodDef array_methods[] = {
    {"tolist", array_tolist, METH_NOARGS,
     "tolist($self, /)\n--\n\nReturns the elements as nested lists."},
    {"mapped", WITH_KEYWORDS(mapped),
     "mapped($self, /, mode='rw')\n--\n\n"
     "Returns a context manager that gives the array's host copy as a NumPy array.\n\n"
     "The mode is 'r', 'w' or 'rw'. Elements that are not written keep their values. Inside\n"
     "the block, any other use of those elements raises StateError unless both only read.\n"
     "After it, the NumPy array is read-only, and does not follow the array."},
    {"__array__", WITH_KEYWORDS(to_numpy),
     "__array__($self, /, dtype=None, copy=None)\n--\n\nReturns a copy, as a NumPy array."},
    {"__dlpack__", WITH_KEYWORDS(to_dlpack),
     "__dlpack__($self, /, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"
     "Returns a DLPack capsule, for another library's from_dlpack().\n\n"
     "While that library holds the memory, every use of it here is ordered on the stream."},
    {"__array_namespace__", WITH_KEYWORDS(array_namespace),
     "__array_namespace__($self, /, *, api_version=None)\n--\n\n"
     "Returns the module polykern, or the array's Context if that is not the default one."},
    {"to_device", WITH_KEYWORDS(to_device),
     "to_device($self, device, /, *, stream=None)\n--\n\n"
     "Returns the array itself, since a context has one device."},
    {"__sizeof__", array_sizeof, METH_NOARGS, "Counts the elements once, wherever they are."},
    {"__dlpack_device__", WITH_KEYWORDS(device_of),
     "__dlpack_device__($self, /)\n--\n\nReturns DLPack's device type and number."},
    {NULL},
};

PyTypeObject array_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "polykern.Array",
    .tp_doc = "An array that kernels and Python share, or a view of one.\n\n"
              "Integers, slices, tuples and ... index it as they do in NumPy. Reading waits for\n"
              "the kernels that write those elements; numpy.asarray() gives a copy.",
    .tp_basicsize = sizeof(array_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_base = &value_type,
    .tp_iter = PySeqIter_New,
    .tp_as_number = &operators_on_arrays,
    .tp_richcompare = operators_compare,
    .tp_hash = operators_hash,
    .tp_as_sequence = &(PySequenceMethods){.sq_length = value_length,
                                           .sq_item = value_item,
                                           .sq_contains = array_contains},
    .tp_as_mapping = &(PyMappingMethods){value_length, index_get, index_set},
    .tp_getset = array_properties,
    .tp_methods = array_methods,
};
