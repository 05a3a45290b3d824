/* scalar.c: arrays of rank 0, such as sums, which also act as Python numbers.
 *
 * Python tells a sequence, an index and a number from its type, so these are subtypes of Array:
 * one each for complex numbers, for floats, and for integers and booleans. Their operators are in
 * operators.c. */
#include "binding.h"

/* Takes over `number`, which may be NULL. */
static PyObject *convert(PyObject *number, unaryfunc conversion)
{
    PyObject *result = number ? conversion(number) : NULL;
    Py_XDECREF(number);
    return result;
}

static PyObject *scalar_str(PyObject *self)
{
    return convert(array_first(self), PyObject_Str);
}

/* A debugger shows a value whatever state it is in, as Array's own repr does. */
static PyObject *scalar_repr(PyObject *self)
{
    pk_value number;
    if (pk_array_get(value_of(self), NULL, 0, &number) == PK_OK)
        return convert(convert_out(value_context(self), number), PyObject_Repr);
    return PyErr_Occurred() ? NULL
                            : PyUnicode_FromFormat("<%s: %s>", array_type.tp_name, pk_last_error());
}

/* The hash is the number's, because the two compare equal. A NaN hashes by identity, as in Python.
 */
static Py_hash_t scalar_hash(PyObject *self)
{
    PyObject *number = array_first(self);
    if (!number)
        return -1;
    bool is_nan = PyFloat_Check(number) && isnan(PyFloat_AS_DOUBLE(number));
    Py_hash_t hash = is_nan ? operators_hash(self) : PyObject_Hash(number);
    Py_DECREF(number);
    return hash;
}

static PyObject *number_attribute(PyObject *self, const char *name)
{
    PyObject *number = array_first(self);
    PyObject *attribute = number ? PyObject_GetAttrString(number, name) : NULL;
    Py_XDECREF(number);
    return attribute;
}

/* What an array lacks comes from its number: real, is_integer, bit_length and so on. */
static PyObject *scalar_getattr(PyObject *self, PyObject *name)
{
    PyTypeObject *type = PyIndex_Check(self) ? &PyLong_Type : &PyFloat_Type;
    PyObject *attribute = array_type.tp_getattro(self, name);
    if (attribute || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return attribute;
    PyObject *kind, *error, *traceback;
    PyErr_Fetch(&kind, &error, &traceback);
    const char *text = PyUnicode_AsUTF8(name);
    if (!text || *text == '_' || !PyObject_HasAttr((PyObject *)type, name)) {
        PyErr_Restore(kind, error, traceback);
        return NULL;
    }
    Py_XDECREF(kind);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return number_attribute(self, text);
}

/* Python looks for these on the type, so scalar_getattr() cannot supply them. */
#define FORWARD(name)                                                                              \
    static PyObject *scalar_##name(PyObject *self, PyObject *args)                                 \
    {                                                                                              \
        PyObject *method = number_attribute(self, "__" #name "__");                                \
        PyObject *result = method ? PyObject_Call(method, args, NULL) : NULL;                      \
        Py_XDECREF(method);                                                                        \
        return result;                                                                             \
    }

FORWARD(format)
FORWARD(round)
FORWARD(floor)
FORWARD(ceil)
FORWARD(trunc)

/* The module `statistics` gives its results as type(item)(result). */
static PyObject *scalar_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *keywords)
{
    return PyObject_Call((PyObject *)&PyFloat_Type, args, keywords);
}

static PyMethodDef scalar_methods[] = {
    {"__format__", scalar_format, METH_VARARGS}, {"__round__", scalar_round, METH_VARARGS},
    {"__floor__", scalar_floor, METH_VARARGS},   {"__ceil__", scalar_ceil, METH_VARARGS},
    {"__trunc__", scalar_trunc, METH_VARARGS},   {NULL},
};

typedef struct {
    const char *abstract_class; /* in the module `numbers` */
    PyNumberMethods number_methods;
    PyTypeObject type;
} scalar_kind;

static scalar_kind complex_kind = {"Complex"};
static scalar_kind real = {"Real"};
static scalar_kind integral = {"Integral", {.nb_index = array_int}};

/* PyType_Ready() fills empty slots from the base type, so these are cleared after it. */
static int remove_sequence_slots(PyTypeObject *type)
{
    static PyMappingMethods subscripts = {.mp_subscript = index_get, .mp_ass_subscript = index_set};
    type->tp_as_mapping = &subscripts;
    type->tp_as_sequence = NULL;
    type->tp_iter = NULL;
    bool failed = PyDict_SetItemString(type->tp_dict, "__len__", Py_None) < 0 ||
                  PyDict_SetItemString(type->tp_dict, "__iter__", Py_None) < 0 ||
                  PyDict_SetItemString(type->tp_dict, "__contains__", Py_None) < 0;
    PyType_Modified(type);
    return failed ? -1 : 0;
}

static int prepare(scalar_kind *kind, PyObject *numbers)
{
    kind->type = (PyTypeObject){
        .ob_base = {PyObject_HEAD_INIT(NULL) 0},
        .tp_name = array_type.tp_name,
        .tp_doc = "An array with no dimensions, such as a sum.\n\n"
                  "It stays on the device, and is read where Python needs a number.",
        .tp_flags = Py_TPFLAGS_DEFAULT,
        .tp_base = &array_type,
        .tp_new = scalar_new,
        .tp_as_number = &kind->number_methods,
        .tp_getattro = scalar_getattr,
        .tp_str = scalar_str,
        .tp_repr = scalar_repr,
        .tp_hash = scalar_hash,
        .tp_richcompare = operators_compare,
        .tp_methods = scalar_methods,
    };
    if (PyType_Ready(&kind->type) < 0 || remove_sequence_slots(&kind->type) < 0)
        return -1;
    PyObject *abstract = PyObject_GetAttrString(numbers, kind->abstract_class);
    PyObject *done = abstract ? PyObject_CallMethod(abstract, "register", "O", &kind->type) : NULL;
    Py_XDECREF(abstract);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

int scalar_init(void)
{
    PyObject *numbers = PyImport_ImportModule("numbers");
    bool failed = !numbers || prepare(&complex_kind, numbers) < 0 || prepare(&real, numbers) < 0 ||
                  prepare(&integral, numbers) < 0;
    Py_XDECREF(numbers);
    return failed ? -1 : 0;
}

/* A switch with no default, so that the compiler reports a new kind. */
PyTypeObject *scalar_type_for(pk_type type)
{
    switch (pk_type_kind(type)) {
    case PK_KIND_COMPLEX:
        return &complex_kind.type;
    case PK_KIND_FLOAT:
        return &real.type;
    case PK_KIND_BOOL:
    case PK_KIND_UNSIGNED:
    case PK_KIND_SIGNED:
        return &integral.type;
    case PK_KIND_NONE:
        break;
    }
    return &array_type;
}
