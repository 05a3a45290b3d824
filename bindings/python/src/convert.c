/* convert.c: Python objects as runtime values, and back.
 *
 * Numbers and strings convert exactly. The runtime checks whether a number fits an element or a
 * parameter. */
#include "binding.h"

static int integer_in(PyObject *integer, pk_value *out)
{
    int overflow = 0;
    *out = pk_int(PyLong_AsLongLongAndOverflow(integer, &overflow));
    if (!overflow)
        return 0;
    *out = pk_uint(PyLong_AsUnsignedLongLong(integer));
    if (!PyErr_Occurred())
        return 0;
    PyErr_Clear();
    errors_format(PK_ERR_VALUE, "an integer %s does not fit in 64 bits",
                  overflow > 0 ? "above 2**64 - 1" : "below -2**63");
    return -1;
}

static int index_in(PyObject *object, pk_value *out)
{
    PyObject *integer = PyNumber_Index(object);
    int result = integer ? integer_in(integer, out) : -1;
    Py_XDECREF(integer);
    return result;
}

static int float_in(PyObject *object, pk_value *out)
{
    *out = pk_float(PyFloat_AsDouble(object));
    return out->as.f == -1 && PyErr_Occurred() ? -1 : 0;
}

static int complex_in(PyObject *object, pk_value *out)
{
    Py_complex number = PyComplex_AsCComplex(object);
    if (number.real == -1 && PyErr_Occurred())
        return -1;
    return errors_check(pk_complex(number.real, number.imag, out));
}

static int string_in(PyObject *string, pk_value *out)
{
    Py_ssize_t length = 0;
    const char *text = PyUnicode_AsUTF8AndSize(string, &length);
    return text ? errors_check(pk_string(text, (size_t)length, out)) : -1;
}

static int path_in(PyObject *path, pk_value *out)
{
    PyObject *bytes = NULL;
    if (!PyUnicode_FSConverter(path, &bytes))
        return -1;
    pk_status status = pk_string(PyBytes_AS_STRING(bytes), (size_t)PyBytes_GET_SIZE(bytes), out);
    int result = errors_check(status);
    Py_DECREF(bytes);
    return result;
}

static bool is_tensor(PyObject *object)
{
    static PyObject *dlpack, *interface;
    if (!interface) {
        dlpack = PyUnicode_InternFromString("__dlpack__");
        interface = dlpack ? PyUnicode_InternFromString("__cuda_array_interface__") : NULL;
        PyErr_Clear();
    }
    return interface && !PyType_Check(object) &&
           (PyObject_HasAttr(object, dlpack) || PyObject_HasAttr(object, interface));
}

static int tensor_in(PyObject *context, PyObject *tensor, pk_value *out)
{
    PyObject *converted =
        module_forward_one(HELPER_SHARING, "argument", context, Py_NewRef(tensor));
    int result = converted ? 0 : -1;
    if (converted && array_check(converted))
        *out = pk_retain(value_of(converted));
    else if (converted)
        result = host_wrap(context, converted, out);
    Py_XDECREF(converted);
    return result;
}

static int ndarray_in(PyObject *context, PyObject *array, pk_value *out)
{
    if (!numpy_is_masked(array))
        return host_wrap(context, array, out);
    errors_format(PK_ERR_TYPE, MASKS_REFUSAL);
    return -1;
}

static int generator_in(PyObject *context, PyObject *generator, pk_value *out)
{
    PyObject *items = PySequence_Tuple(generator);
    int result = items ? host_wrap(context, items, out) : -1;
    Py_XDECREF(items);
    return result;
}

/* Other libraries' arrays also convert to numbers, so the tests for arrays must come first. */
static int other_in(PyObject *context, PyObject *object, pk_value *out)
{
    if (PyTuple_Check(object) || PyList_Check(object))
        return host_wrap(context, object, out);
    int was_read = reader_import(context, object, out);
    if (was_read)
        return was_read < 0 ? -1 : 0;
    if (numpy_is_array(object))
        return ndarray_in(context, object, out);
    if (numpy_read_scalar(object, out))
        return 0;
    if (numpy_type_name(object))
        return host_wrap(context, object, out);
    if (is_tensor(object))
        return tensor_in(context, object, out);
    if (PySequence_Check(object))
        return host_wrap(context, object, out);
    if (object == Py_Ellipsis)
        return errors_check(pk_string("...", 3, out));
    if (PyGen_Check(object))
        return generator_in(context, object, out);
    if (PyIndex_Check(object))
        return index_in(object, out);
    if (PyComplex_Check(object) || numpy_is_complex(object))
        return complex_in(object, out);
    const PyNumberMethods *number = Py_TYPE(object)->tp_as_number;
    if (number && number->nb_float)
        return float_in(object, out);
    if (PyObject_HasAttrString((PyObject *)Py_TYPE(object), "__fspath__"))
        return path_in(object, out);
    return host_wrap(context, object, out);
}

int convert_in(PyObject *context, PyObject *object, pk_value *out)
{
    *out = pk_nil();
    if (PyFloat_CheckExact(object))
        *out = pk_float(PyFloat_AS_DOUBLE(object));
    else if (PyBool_Check(object))
        *out = pk_bool(object == Py_True);
    else if (PyLong_Check(object))
        return integer_in(object, out);
    else if (numpy_read_recent_scalar(object, out))
        return 0;
    else if (PyUnicode_Check(object))
        return string_in(object, out);
    else if (Py_IS_TYPE(object, &builtin_type) && builtin_open(object) < 0)
        return -1;
    else if (PyObject_TypeCheck(object, &value_type))
        *out = pk_retain(value_of(object));
    else if (object != Py_None)
        return other_in(context, object, out);
    return 0;
}

PyObject *convert_items(PyObject *context, pk_value sequence, pk_range range)
{
    PyObject *items = PyList_New(range.count);
    for (int64_t i = 0; items && i < range.count; i++) {
        pk_value value;
        pk_status status = pk_get(sequence, range.start + i * range.step, &value);
        PyObject *item = convert_result(context, status, &value);
        if (item)
            PyList_SET_ITEM(items, i, item);
        else
            Py_CLEAR(items);
    }
    return items;
}

static PyObject *list_out(PyObject *context, pk_value list)
{
    int64_t length = 0;
    if (errors_check(pk_length(list, &length)) < 0 ||
        Py_EnterRecursiveCall(" while converting a polykern list"))
        return NULL;
    PyObject *items = convert_items(context, list, (pk_range){0, length, 1});
    Py_LeaveRecursiveCall();
    const char *fields = pk_tuple_fields(list);
    if (items && fields)
        Py_SETREF(items, *fields ? module_forward_one(HELPER_STANDARD, "named_tuple", items,
                                                      PyUnicode_FromString(fields))
                                 : PyList_AsTuple(items));
    return items;
}

static PyObject *handle_out(PyObject *context, pk_value value)
{
    PyObject *result = NULL;
    const double *parts = NULL;
    if (value.tag == PK_STRING) {
        size_t length = 0;
        const char *text = pk_string_text(value, &length);
        result = PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace");
        if (result && pk_is_type_name(value))
            Py_SETREF(result, module_forward(HELPER_NUMPY, "dtype_named", result, NULL, NULL));
    } else if (value.tag == PK_LIST) {
        result = list_out(context, value);
    } else if (value.tag == PK_HOST && (result = host_object(value))) {
        Py_INCREF(result);
    } else if (value.tag == PK_OBJECT && (parts = pk_complex_parts(value))) {
        result = PyComplex_FromDoubles(parts[0], parts[1]);
    } else {
        return value_wrap(context, value);
    }
    pk_release(value);
    return result;
}

PyObject *convert_out(PyObject *context, pk_value value)
{
    switch (value.tag) {
    case PK_NIL:
        Py_RETURN_NONE;
    case PK_BOOL:
        return PyBool_FromLong(value.as.i != 0);
    case PK_INT:
        return PyLong_FromLongLong(value.as.i);
    case PK_UINT:
        return PyLong_FromUnsignedLongLong(value.as.u);
    case PK_FLOAT:
        return PyFloat_FromDouble(value.as.f);
    default:
        return handle_out(context, value);
    }
}

PyObject *convert_member(PyObject *context, pk_value value, const char *name)
{
    pk_value member;
    return convert_result(context, pk_member(value, name, &member), &member);
}

/* A recipe's code may be a compiled file, which decoding as text would damage. */
static PyObject *recipe_field(PyObject *context, pk_value recipe, const char *name)
{
    if (strcmp(name, "code") != 0)
        return convert_member(context, recipe, name);
    pk_value field;
    if (errors_check(pk_member(recipe, name, &field)) < 0)
        return NULL;
    size_t length = 0;
    const char *code = pk_string_text(field, &length);
    PyObject *bytes = PyBytes_FromStringAndSize(code, (Py_ssize_t)length);
    pk_release(field);
    return bytes;
}

/* Takes over `record`. */
static PyObject *dict_of(PyObject *context, pk_value record,
                         PyObject *(*convert)(PyObject *, pk_value, const char *))
{
    pk_value value;
    PyObject *names = convert_result(context, pk_members(record, &value), &value);
    PyObject *dict = names ? PyDict_New() : NULL;
    for (Py_ssize_t i = 0; dict && i < PyList_GET_SIZE(names); i++) {
        PyObject *name = PyList_GET_ITEM(names, i);
        const char *text = PyUnicode_AsUTF8(name);
        PyObject *item = text ? convert(context, record, text) : NULL;
        if (!item || PyDict_SetItem(dict, name, item) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(item);
    }
    Py_XDECREF(names);
    pk_release(record);
    return dict;
}

PyObject *convert_record(PyObject *context, pk_status status, const pk_value *record)
{
    return status == PK_OK ? dict_of(context, *record, convert_member) : errors_raise(status);
}

PyObject *convert_recipe(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *self = NULL;
    if (!PyArg_ParseTuple(args, "O!", &value_type, &self))
        return NULL;
    pk_value recipe;
    pk_status status = pk_member(value_of(self), "_recipe", &recipe);
    if (status != PK_OK && status != PK_ERR_NAME && status != PK_ERR_TYPE)
        return errors_raise(status);
    /* Check the tag, because an argument spec of Map answers to every member name. */
    if (recipe.tag == PK_RECORD)
        return dict_of(value_context(self), recipe, recipe_field);
    pk_release(recipe);
    Py_RETURN_NONE;
}

const char *convert_text(PyObject *string, const char *what)
{
    if (!PyUnicode_Check(string))
        return errors_format(PK_ERR_TYPE, "%s must be a str, not %s", what,
                             Py_TYPE(string)->tp_name);
    Py_ssize_t length = 0;
    const char *text = PyUnicode_AsUTF8AndSize(string, &length);
    if (text && strlen(text) != (size_t)length)
        return errors_format(PK_ERR_VALUE, "%s holds a NUL character", what);
    return text;
}
