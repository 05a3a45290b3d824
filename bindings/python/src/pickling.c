/* pickling.c: the hooks of pickle, copy and Dask, and the recipes that kernels are pickled as. */
#include "binding.h"

PyObject *pickling_reduce(PyObject *self, PyObject *args)
{
    return module_forward(HELPER_PICKLING, "reduce", self, args, NULL);
}

PyObject *pickling_copy(PyObject *self, PyObject *Py_UNUSED(memo))
{
    return module_forward(HELPER_PICKLING, "copy_of", self, NULL, NULL);
}

PyObject *pickling_token(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return module_forward(HELPER_PICKLING, "token_of", self, NULL, NULL);
}

/* The code may be a compiled file, which decoding as text would damage. */
static PyObject *field_of(PyObject *context, pk_value recipe, const char *name)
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

PyObject *pickling_recipe(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *self = NULL;
    if (!PyArg_ParseTuple(args, "O!", &value_type, &self))
        return NULL;
    pk_value recipe;
    pk_status status = pk_member(value_of(self), "_recipe", &recipe);
    if (status != PK_OK && status != PK_ERR_NAME && status != PK_ERR_TYPE)
        return errors_raise(status);
    /* Check the tag, because an argument spec of Map answers to every member name. */
    PyObject *result = recipe.tag == PK_RECORD
                           ? convert_record(value_context(self), recipe, field_of)
                           : Py_NewRef(Py_None);
    pk_release(recipe);
    return result;
}
