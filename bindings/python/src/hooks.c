/* hooks.c: Python's pk_hooks. They release the GIL while the runtime waits, and do nothing once the
 * interpreter has shut down. */
#include "binding.h"

static size_t waiting; /* threads that released the GIL to wait; the GIL guards this count */
static bool detached;

size_t hooks_detach(void)
{
    detached = true;
    return waiting;
}

bool hooks_are_detached(void)
{
    return detached;
}

static void *before_wait(void *Py_UNUSED(user))
{
    if (detached)
        return NULL;
    waiting++;
    return PyEval_SaveThread();
}

static void after_wait(void *Py_UNUSED(user), void *token)
{
    if (!token)
        return;
    PyEval_RestoreThread(token);
    waiting--;
}

static bool interrupted(void *Py_UNUSED(user))
{
    return !detached && (PyErr_Occurred() || PyErr_CheckSignals() < 0);
}

/* Unlike PyGC_Collect(), gc.collect() works while automatic collection is off. */
static void collect(void *Py_UNUSED(user))
{
    if (detached)
        return;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *gc = PyImport_ImportModule("gc");
    Py_XDECREF(gc ? PyObject_CallMethod(gc, "collect", NULL) : NULL);
    Py_XDECREF(gc);
    PyErr_Restore(type, value, traceback);
}

static pk_status print(void *Py_UNUSED(user), const char *text, size_t length)
{
    PyObject *stream = detached ? NULL : Py_XNewRef(PySys_GetObject("stdout"));
    int result = 0;
    if (stream && stream != Py_None) {
        PyObject *string = PyUnicode_DecodeUTF8(text, (Py_ssize_t)length, "replace");
        result = string ? PyFile_WriteObject(string, stream, Py_PRINT_RAW) : -1;
        Py_XDECREF(string);
    }
    Py_XDECREF(stream);
    return result < 0 ? errors_from_callback() : PK_OK;
}

/* Most programs import neither torch nor CuPy, and then no Python code runs. */
static pk_status current_streams(void *Py_UNUSED(user), void **streams, size_t *count)
{
    size_t capacity = *count;
    *count = 0;
    if (detached)
        return PK_OK;
    PyObject *modules = PyImport_GetModuleDict();
    if (!PyDict_GetItemString(modules, "torch") && !PyDict_GetItemString(modules, "cupy"))
        return PK_OK;
    PyObject *handles = module_forward(HELPER_SHARING, "current_streams", modules, NULL, NULL);
    for (; handles && *count < capacity && *count < (size_t)PyList_GET_SIZE(handles); ++*count)
        streams[*count] = PyLong_AsVoidPtr(PyList_GET_ITEM(handles, *count));
    Py_XDECREF(handles);
    return PyErr_Occurred() ? errors_from_callback() : PK_OK;
}

static bool others_may_synchronize(void *Py_UNUSED(user))
{
    static const char *const libraries[] = {"torch", "cupy", "jax",    "tensorflow",
                                            "numba", "cuda", "pycuda", "warp"};
    if (detached || !PyThreadState_Next(PyInterpreterState_ThreadHead(PyInterpreterState_Get())))
        return false;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        if (PyDict_GetItemString(PyImport_GetModuleDict(), libraries[i]))
            return true;
    }
    return false;
}

const pk_hooks hooks_for_python = {
    .size = sizeof(pk_hooks),
    .before_wait = before_wait,
    .after_wait = after_wait,
    .interrupted = interrupted,
    .collect = collect,
    .print = print,
    .takes_rank_0 = true,
    .current_streams = current_streams,
    .others_may_synchronize = others_may_synchronize,
};
