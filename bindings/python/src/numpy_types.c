/* numpy_types.c: tells NumPy's arrays and scalars apart, without importing NumPy.
 *
 * None of them can exist before the program imports it. */
#include "binding.h"

/* NumPy's C API lays every scalar out as the object's head, and then the element. */
typedef struct {
    PyObject ob_base;
    char element[2 * sizeof(double)];
} numpy_scalar;

/* `longlong` is a type of its own, though it has the size of `int64`. */
static struct {
    const char *name;
    pk_type element;
    PyTypeObject *type;
    PyObject *dtype; /* NULL until it is needed */
} scalars[] = {
    {"float64", PK_TYPE_FLOAT64},     {"float32", PK_TYPE_FLOAT32},
    {"int64", PK_TYPE_INT64},         {"int32", PK_TYPE_INT32},
    {"bool_", PK_TYPE_BOOL},          {"float16", PK_TYPE_FLOAT16},
    {"int8", PK_TYPE_INT8},           {"uint8", PK_TYPE_UINT8},
    {"int16", PK_TYPE_INT16},         {"uint16", PK_TYPE_UINT16},
    {"uint32", PK_TYPE_UINT32},       {"uint64", PK_TYPE_UINT64},
    {"longlong", PK_TYPE_INT64},      {"ulonglong", PK_TYPE_UINT64},
    {"complex64", PK_TYPE_COMPLEX64}, {"complex128", PK_TYPE_COMPLEX128},
};

enum { SCALAR_COUNT = sizeof scalars / sizeof *scalars };

static PyTypeObject *ndarray, *dtype, *generic, *long_double, *complex_floating;
static size_t recent; /* the row last read, which a loop is likely to need again */

/* Borrowed; NULL if the module is not imported, or not as far as that type. */
static PyTypeObject *find_type(const char *module_name, const char *name)
{
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
    PyObject *type = module && PyModule_Check(module)
                         ? PyDict_GetItemString(PyModule_GetDict(module), name)
                         : NULL;
    return type && PyType_Check(type) ? (PyTypeObject *)type : NULL;
}

/* NumPy's types are static, so they need no references. */
static bool find_types(void)
{
    if (ndarray)
        return true;
    for (size_t i = 0; i < SCALAR_COUNT; i++) {
        if (!(scalars[i].type = find_type("numpy", scalars[i].name)))
            return false;
    }
    generic = find_type("numpy", "generic");
    long_double = find_type("numpy", "longdouble");
    complex_floating = find_type("numpy", "complexfloating");
    dtype = find_type("numpy", "dtype");
    if (dtype && generic && long_double && complex_floating)
        ndarray = find_type("numpy", "ndarray");
    return ndarray != NULL;
}

static bool read_row(PyObject *object, size_t row, pk_value *out)
{
    *out = pk_typed_number(scalars[row].element, ((numpy_scalar *)object)->element);
    recent = row;
    return true;
}

bool numpy_read_recent_scalar(PyObject *object, pk_value *out)
{
    return Py_IS_TYPE(object, scalars[recent].type) && read_row(object, recent, out);
}

bool numpy_read_scalar(PyObject *object, pk_value *out)
{
    if (!find_types() || !PyObject_TypeCheck(object, generic))
        return false;
    for (size_t row = 0; row < SCALAR_COUNT; row++) {
        if (Py_IS_TYPE(object, scalars[row].type))
            return read_row(object, row, out);
    }
    for (size_t row = 0; row < SCALAR_COUNT; row++) {
        if (PyObject_TypeCheck(object, scalars[row].type))
            return read_row(object, row, out);
    }
    if (!PyObject_TypeCheck(object, long_double))
        return false;
    double nearest = PyFloat_AsDouble(object);
    *out = pk_typed_number(PK_TYPE_FLOAT64, &nearest);
    return true;
}

const char *numpy_type_name(PyObject *object)
{
    static const struct {
        PyTypeObject *type;
        const char *name;
    } own[] = {
        {&PyFloat_Type, "float64"}, {&PyLong_Type, "int64"}, {&PyComplex_Type, "complex128"}};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++) {
        if (object == (PyObject *)own[i].type)
            return own[i].name;
    }
    bool is_dtype = find_types() && PyObject_TypeCheck(object, dtype);
    for (size_t row = 0; row < SCALAR_COUNT && (is_dtype || PyType_Check(object)); row++) {
        PyObject *type = (PyObject *)scalars[row].type;
        if (is_dtype && !scalars[row].dtype &&
            !(scalars[row].dtype = PyObject_CallOneArg((PyObject *)dtype, type)))
            PyErr_Clear();
        if (is_dtype ? object == scalars[row].dtype
                     : type && PyType_IsSubtype((PyTypeObject *)object, scalars[row].type))
            return pk_type_name(scalars[row].element);
    }
    return NULL;
}

bool numpy_is_array(PyObject *object)
{
    return find_types() && PyObject_TypeCheck(object, ndarray);
}

bool numpy_is_complex(PyObject *object)
{
    return find_types() && PyObject_TypeCheck(object, complex_floating);
}

bool numpy_is_masked(PyObject *array)
{
    PyTypeObject *masked = Py_IS_TYPE(array, ndarray) ? NULL : find_type("numpy.ma", "MaskedArray");
    return masked && PyObject_TypeCheck(array, masked);
}
