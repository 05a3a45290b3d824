/* record.c: the subtype of Value for records, which Python reads as it reads a mapping. */
#include "binding.h"

static PyObject *record_keys(PyObject *self, PyObject *Py_UNUSED(unused))
{
    pk_value names;
    return convert_result(value_context(self), pk_members(value_of(self), &names), &names);
}

static PyObject *record_iterate(PyObject *self)
{
    PyObject *keys = record_keys(self, NULL);
    PyObject *iterator = keys ? PyObject_GetIter(keys) : NULL;
    Py_XDECREF(keys);
    return iterator;
}

static Py_ssize_t record_length(PyObject *self)
{
    PyObject *keys = record_keys(self, NULL);
    Py_ssize_t length = keys ? PyList_GET_SIZE(keys) : -1;
    Py_XDECREF(keys);
    return length;
}

static PyObject *record_getattr(PyObject *self, PyObject *name)
{
    if (value_type_has(self, name))
        return PyObject_GenericGetAttr(self, name);
    PyObject *found = value_type.tp_getattro(self, name);
    if (found || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return found;
    PyErr_Clear();
    return module_forward_one(HELPER_ATTRIBUTES, "record_member", self, Py_NewRef(name));
}

static PyObject *record_enter(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return Py_NewRef(self);
}

static PyObject *record_exit(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(exception))
{
    Py_RETURN_NONE;
}

static PyMethodDef record_methods[] = {
    {"keys", record_keys, METH_NOARGS, "Lists the record's names, so that dict() takes it."},
    {"__enter__", record_enter, METH_NOARGS},
    {"__exit__", record_exit, METH_VARARGS},
    {NULL},
};

PyTypeObject record_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "polykern.Value",
    .tp_doc = "A record of the runtime. Its fields are attributes, and dict() copies them.",
    .tp_base = &value_type,
    .tp_as_mapping = &(PyMappingMethods){record_length, value_subscript},
    .tp_getattro = record_getattr,
    .tp_iter = record_iterate,
    .tp_methods = record_methods,
};
