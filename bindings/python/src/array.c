/* array.c: the Array type. What involves other libraries is forwarded to Python. */
#include "binding.h"

enum { KNOWN_TYPES = 32 }; /* more than there are: a later runtime may add some */
enum { LONG_LIST = 256 };  /* From this many elements on, NumPy makes a list sooner. */

METHOD_IN_PYTHON(HELPER_NUMPY, to_numpy)
METHOD_IN_PYTHON(HELPER_NUMPY, mapped)
METHOD_IN_PYTHON(HELPER_SHARING, to_dlpack)
METHOD_IN_PYTHON(HELPER_SHARING, device_of)
METHOD_IN_PYTHON(HELPER_STANDARD, array_namespace)
METHOD_IN_PYTHON(HELPER_STANDARD, to_device)
METHOD_IN_PYTHON(HELPER_ATTRIBUTES, to_bytes)
METHOD_IN_PYTHON(HELPER_ATTRIBUTES, to_file)
PROPERTY_IN_PYTHON(HELPER_SHARING, cuda_array_interface)
PROPERTY_IN_PYTHON(HELPER_ATTRIBUTES, flags_of)
PROPERTY_IN_PYTHON(HELPER_ATTRIBUTES, flat_of)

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

static PyObject *array_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    return module_forward(HELPER_ATTRIBUTES, "new_array", (PyObject *)type, args, keywords);
}

PyObject *array_swap(PyObject *Py_UNUSED(module), PyObject *args)
{
    array_object *a = NULL, *b = NULL;
    if (!PyArg_ParseTuple(args, "O!O!", &array_type, &a, &array_type, &b))
        return NULL;
    array_object former = *a;
    a->base.value = b->base.value;
    a->layout = b->layout;
    b->base.value = former.base.value;
    b->layout = former.layout;
    Py_RETURN_NONE;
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

static PyObject *array_itemsize(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromSize_t(pk_type_size(array_layout(self)->type));
}

static PyObject *array_nbytes(PyObject *self, void *Py_UNUSED(closure))
{
    return PyLong_FromSize_t(array_byte_count(array_layout(self)));
}

static PyObject *array_is_read_only(PyObject *self, void *Py_UNUSED(closure))
{
    return PyBool_FromLong(array_layout(self)->flags & PK_MEMORY_READ_ONLY);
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

static PyObject *array_tolist(PyObject *self, PyObject *Py_UNUSED(unused))
{
    if (!array_layout(self)->rank)
        return array_first(self);
    if (array_element_count(array_layout(self)) >= LONG_LIST)
        return module_forward(HELPER_ATTRIBUTES, "to_list", self, NULL, NULL);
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
    PyObject *answer = module_forward_one(HELPER_ATTRIBUTES, "contains", self, Py_NewRef(item));
    int found = answer ? answer == Py_True : -1;
    Py_XDECREF(answer);
    return found;
}

static PyObject *item_at(PyObject *self, PyObject *index)
{
    return value_item(self, PyLong_AsSsize_t(index));
}

/* Python's own iterators end at any IndexError, and so would hide one that a kernel reported. */
static PyObject *iterate(PyObject *self, bool is_reversed)
{
    static PyMethodDef method = {"item_at", item_at, METH_O};
    Py_ssize_t length = PyObject_Length(self);
    if (length < 0)
        return NULL;
    PyObject *range = (PyObject *)&PyRange_Type;
    PyObject *indices = is_reversed ? PyObject_CallFunction(range, "nii", length - 1, -1, -1)
                                    : PyObject_CallFunction(range, "n", length);
    return indices ? PyObject_CallFunction((PyObject *)&PyMap_Type, "NN",
                                           PyCFunction_New(&method, self), indices)
                   : NULL;
}

static PyObject *array_iterate(PyObject *self)
{
    return iterate(self, false);
}

static PyObject *array_reversed(PyObject *self, PyObject *unused)
{
    (void)unused;
    return iterate(self, true);
}

static PyObject *array_str(PyObject *self)
{
    return module_forward(HELPER_ATTRIBUTES, "text_of", self, NULL, NULL);
}

static int array_setattr(PyObject *self, PyObject *name, PyObject *value)
{
    if (!value)
        return PyObject_GenericSetAttr(self, name, value);
    PyObject *args = PyTuple_Pack(2, name, value);
    PyObject *done =
        args ? module_forward(HELPER_ATTRIBUTES, "set_attribute", self, args, NULL) : NULL;
    Py_XDECREF(args);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

/* ---- One element, as a number ---- */

static PyObject *array_item(PyObject *self, PyObject *index)
{
    if (PyTuple_GET_SIZE(index) || array_element_count(array_layout(self)) != 1)
        return module_forward(HELPER_ATTRIBUTES, "item_at", self, index, NULL);
    return array_first(self);
}

static PyObject *as_number(PyObject *self, PyTypeObject *type)
{
    size_t count = array_element_count(array_layout(self));
    if (count != 1)
        return errors_format(PK_ERR_TYPE, "an array of %zu elements is no %s", count,
                             type->tp_name);
    PyObject *number = array_first(self);
    if (number && !Py_IS_TYPE(number, type))
        Py_SETREF(number, PyObject_CallOneArg((PyObject *)type, number));
    return number;
}

PyObject *array_float(PyObject *self)
{
    return as_number(self, &PyFloat_Type);
}

PyObject *array_int(PyObject *self)
{
    return as_number(self, &PyLong_Type);
}

static PyObject *array_complex(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return as_number(self, &PyComplex_Type);
}

/* The standard wants this method on every array, but the slot would make each pass for an index. */
static PyObject *array_index(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return PyNumber_Index(self);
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

/* ---- The type ---- */

static PyGetSetDef array_properties[] = {
    {"shape", array_shape, NULL, "The length of each dimension."},
    {"strides", array_strides, NULL, "The bytes from one index to the next, in each dimension."},
    {"ndim", array_ndim, NULL, "The number of dimensions."},
    {"size", array_size, NULL, "The number of elements."},
    {"itemsize", array_itemsize, NULL, "The bytes of one element."},
    {"nbytes", array_nbytes, NULL, "The bytes of all elements."},
    {"flags", flags_of, NULL, "Whether it is c_contiguous, f_contiguous and writeable."},
    {"flat", flat_of, NULL, "The elements, numbered in C order, to read or to assign."},
    {"dtype", array_dtype, NULL, "The element type: a NumPy dtype, or its name if NumPy has none."},
    {"device", array_device, NULL, "Where its kernels run: 'cuda' or 'cpu'."},
    {"__cuda_array_interface__", cuda_array_interface, NULL,
     "The array's GPU memory, in version 3. Looking up its data shares it while this object\n"
     "lives, on the legacy default stream and on the current streams of torch and CuPy."},
    {"__array_priority__", array_priority},
    {"_type_name", array_type_name},
    {"_is_read_only", array_is_read_only},
    {NULL},
};

static PyMethodDef array_methods[] = {
    {"tolist", array_tolist, METH_NOARGS,
     "tolist($self, /)\n--\n\nReturns the elements as nested lists."},
    {"item", array_item, METH_VARARGS,
     "item($self, /, *index)\n--\n\nReturns the only element, or that at an index, as a number."},
    {"to_numpy", WITH_KEYWORDS(to_numpy),
     "to_numpy($self, /, dtype=None)\n--\n\nReturns a NumPy copy. matplotlib looks for this name."},
    {"tobytes", WITH_KEYWORDS(to_bytes),
     "tobytes($self, /, order='C')\n--\n\nReturns a copy of the elements' bytes."},
    {"tofile", WITH_KEYWORDS(to_file),
     "tofile($self, /, fid, sep='', format='%s')\n--\n\nWrites the elements, as NumPy does."},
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
    {"__complex__", array_complex, METH_NOARGS, "__complex__($self, /)\n--\n\n"},
    {"__index__", array_index, METH_NOARGS, "__index__($self, /)\n--\n\n"},
    {"__reversed__", array_reversed, METH_NOARGS, "__reversed__($self, /)\n--\n\n"},
    {"__class_getitem__", Py_GenericAlias, METH_O | METH_CLASS},
    {"__sizeof__", array_sizeof, METH_NOARGS, "Counts the elements once, wherever they are."},
    {"__dlpack_device__", WITH_KEYWORDS(device_of),
     "__dlpack_device__($self, /)\n--\n\nReturns DLPack's device type and number."},
    {NULL},
};

PyTypeObject array_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "polykern.Array",
    .tp_doc =
        "Array(shape, dtype=None, *, order='C')\n--\n\n"
        "An array that kernels and Python share, or a view of one. It is also polykern.ndarray.\n\n"
        "It is indexed as in NumPy. Reading waits for the kernels that write those elements;\n"
        "numpy.asarray() gives a copy. dir() of an array lists its other methods.",
    .tp_basicsize = sizeof(array_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_base = &value_type,
    .tp_new = array_new,
    .tp_str = array_str,
    .tp_setattro = array_setattr,
    .tp_iter = array_iterate,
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
