/* errors.c: turns a pk_status into one of the exceptions of polykern._errors. */
#include "binding.h"

static PyObject *classes; /* the module polykern._errors */

static const char *const class_names[] = {
    [PK_ERR_SYNTAX] = "ParseError",      [PK_ERR_NAME] = "UndefinedError",
    [PK_ERR_TYPE] = "ArgumentTypeError", [PK_ERR_VALUE] = "ArgumentValueError",
    [PK_ERR_INDEX] = "BoundsError",      [PK_ERR_MEMORY] = "OutOfMemoryError",
    [PK_ERR_COMPILE] = "CompileError",   [PK_ERR_DRIVER] = "DriverError",
    [PK_ERR_FAULT] = "FaultError",       [PK_ERR_STATE] = "StateError",
    [PK_ERR_IO] = "FileError",           [PK_ERR_UNSUPPORTED] = "UnsupportedError",
};

int errors_init(void)
{
    classes = PyImport_ImportModule("polykern._errors");
    return classes ? 0 : -1;
}

static const char *class_name(pk_status status)
{
    bool known = status != PK_OK && (size_t)status < sizeof class_names / sizeof *class_names;
    return known ? class_names[status] : "Error";
}

/* Takes over `message`, which is NULL if making it failed. */
static void *raise_as(const char *name, PyObject *message)
{
    PyObject *class = message ? PyObject_GetAttrString(classes, name) : NULL;
    if (class)
        PyErr_SetObject(class, message);
    Py_XDECREF(class);
    Py_XDECREF(message);
    return NULL;
}

static void *raise_last_error(const char *name)
{
    if (PyErr_Occurred())
        return NULL;
    const char *message = pk_last_error();
    return raise_as(name, PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace"));
}

void *errors_raise(pk_status status)
{
    return raise_last_error(class_name(status));
}

void *errors_raise_member(pk_status status)
{
    return raise_last_error(status == PK_ERR_NAME ? "MemberError" : class_name(status));
}

void *errors_missing_member(PyObject *owner, PyObject *name)
{
    return raise_as("MemberError", PyUnicode_FromFormat("%U has no member '%U'", owner, name));
}

int errors_check_sharing(pk_status status)
{
    if (status != PK_ERR_UNSUPPORTED)
        return errors_check(status);
    raise_last_error("SharingError");
    return -1;
}

void *errors_format(pk_status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    PyObject *message = PyUnicode_FromFormatV(format, args);
    va_end(args);
    return raise_as(class_name(status), message);
}

pk_status errors_from_callback(void)
{
    return pk_fail(PK_ERR_HOST, "Python raised an exception");
}
