/* module.c: the extension module polykern._core. Importing it touches no driver. */
#include "binding.h"

PyObject *module_forward(module_helper helper, const char *name, PyObject *self, PyObject *args,
                         PyObject *keywords)
{
    static const char *const names[] = {
        "polykern._numpy",     "polykern._sharing",  "polykern._notebook",   "polykern._pickling",
        "polykern._namespace", "polykern._standard", "polykern._attributes", "polykern._help"};
    static PyObject *imported[sizeof names / sizeof *names];
    if (!imported[helper])
        imported[helper] = PyImport_ImportModule(names[helper]);
    PyObject *module = imported[helper];
    PyObject *function = module ? PyObject_GetAttrString(module, name) : NULL;
    PyObject *method = function ? PyMethod_New(function, self) : NULL;
    PyObject *result = NULL;
    if (method)
        result = args ? PyObject_Call(method, args, keywords) : PyObject_CallNoArgs(method);
    Py_XDECREF(method);
    Py_XDECREF(function);
    return result;
}

PyObject *module_forward_one(module_helper helper, const char *name, PyObject *self,
                             PyObject *argument)
{
    PyObject *args = Py_BuildValue("(N)", argument);
    PyObject *result = args ? module_forward(helper, name, self, args, NULL) : NULL;
    Py_XDECREF(args);
    return result;
}

static PyObject *module_options(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    pk_value rows;
    return convert_result(Py_None, pk_options(NULL, &rows), &rows);
}

static PyMethodDef functions[] = {
    {"options", module_options, METH_NOARGS, "Lists the options, with their defaults."},
    {"map", buffer_map, METH_VARARGS, "map(array, reads, writes): exposes the host copy."},
    {"read", buffer_read, METH_VARARGS, "read(array, target): fills a buffer of equal shape."},
    {"map_bytes", buffer_map_bytes, METH_VARARGS, "Exposes a packed array's host copy, to read."},
    {"write_bytes", buffer_write_bytes, METH_VARARGS, "Fills a packed array from its bytes."},
    {"swap", array_swap, METH_VARARGS, "Exchanges the values of two arrays of the same type."},
    {"recipe", convert_recipe, METH_VARARGS, "Says how to make a value again; else None."},
    {"export", exchange_export, METH_VARARGS, "Shares an array through a DLPack capsule."},
    {"locate", exchange_locate, METH_O, "Gives a capsule's address, and whether it is read-only."},
    {"adopt_capsule", exchange_adopt_capsule, METH_VARARGS, "Makes an array of a DLPack capsule."},
    {"adopt_address", exchange_adopt_address, METH_VARARGS, "Makes an array of GPU memory."},
    {"add_reader", reader_add, METH_VARARGS, "Says how to read a type's tensors quickly."},
    {"finish_all", context_finish_all, METH_NOARGS, "Waits for the work of every open context."},
    {NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "polykern._core",
    .m_doc = "The native part of polykern. Import what you need from the package itself.",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    host_init();
    /* This fails if Python's table is full. A leaked context then stays open, but its work ends. */
    (void)Py_AtExit(context_close_leftovers);
    PyObject *module = PyModule_Create(&definition);
    if (module && (errors_init() < 0 || PyModule_AddType(module, &value_type) < 0 ||
                   value_init() < 0 || PyModule_AddType(module, &array_type) < 0 ||
                   scalar_init() < 0 || PyModule_AddType(module, &mapping_type) < 0 ||
                   PyModule_AddType(module, &context_type) < 0 ||
                   PyModule_AddType(module, &builtin_type) < 0 ||
                   PyModule_AddStringConstant(module, "masks_refusal", MASKS_REFUSAL) < 0 ||
                   PyModule_AddStringConstant(module, "version", pk_version()) < 0))
        Py_CLEAR(module);
    return module;
}
