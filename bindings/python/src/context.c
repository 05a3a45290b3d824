/* context.c: the Context type, from opening to the exit of the process.
 *
 * Invariant: pk_close() frees the handle, so it runs only once no call is using
 * it. The GIL guards the count of those calls and the list of open contexts. */
#include "binding.h"

enum { CACHED_MEMBERS = 128 };

typedef struct {
    PyObject *name; /* owned, and compared by identity */
    pk_value value;
} cached_member;

typedef struct context_object {
    PyObject ob_base;
    pk_context *handle; /* NULL after pk_close() */
    pk_value builtins;  /* CU */
    size_t users;
    bool closed;
    PyObject *backend;
    PyObject *weak_references;
    struct context_object *next, **link;   /* in open_contexts, until closed */
    cached_member members[CACHED_MEMBERS]; /* of CU, where a name never changes its value */
} context_object;

static context_object *open_contexts;
static pid_t failed_process; /* the process in which pk_finish() found a fault */

/* ---- Closing ---- */

static void mark_closed(context_object *self)
{
    self->closed = true;
    if (!self->link)
        return;
    *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
    self->link = NULL;
}

static int close_handle(context_object *self)
{
    pk_context *handle = self->handle;
    self->handle = NULL;
    return errors_check(pk_close(handle));
}

/* This and the next function run where no caller could catch an exception. */
static void finish(pk_context *handle)
{
    pk_status status = handle ? pk_finish(handle) : PK_OK;
    if (status != PK_OK && status != PK_ERR_INTERRUPTED)
        failed_process = getpid();
}

static void close_handle_and_log(context_object *self)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    finish(self->handle);
    if (close_handle(self) < 0 || PyErr_Occurred())
        PyErr_WriteUnraisable((PyObject *)&context_type);
    PyErr_Restore(type, value, traceback);
}

static int check_open(const context_object *self)
{
    if (!self->closed)
        return 0;
    errors_format(PK_ERR_STATE, "the context is closed");
    return -1;
}

static int begin_use(context_object *self)
{
    if (check_open(self) < 0)
        return -1;
    self->users++;
    return 0;
}

/* Returns `result`. The last user of a closed context closes its handle. */
static PyObject *end_use(context_object *self, PyObject *result)
{
    if (--self->users == 0 && self->closed)
        close_handle_and_log(self);
    return result;
}

static PyObject *none_if(int result)
{
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *context_close(PyObject *object, PyObject *Py_UNUSED(unused))
{
    context_object *self = (context_object *)object;
    if (self->closed)
        Py_RETURN_NONE;
    mark_closed(self);
    if (self->users == 0)
        return none_if(close_handle(self));
    /* Waiting for the other calls could deadlock, since one may be below us on this stack. */
    self->users++;
    return end_use(self, none_if(errors_check(pk_synchronize(self->handle))));
}

/* Runs among Python's exit handlers, where Ctrl-C still works. It closes nothing, because later
 * handlers, finalizers and daemon threads may yet use their values. Returns whether this process
 * has had a fault that no call reported. */
PyObject *context_finish_all(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused))
{
    PyObject *contexts = PyList_New(0);
    for (context_object *self = open_contexts; contexts && self; self = self->next) {
        if (PyList_Append(contexts, (PyObject *)self) < 0)
            Py_CLEAR(contexts);
    }
    if (!contexts)
        return NULL;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(contexts); i++) {
        context_object *self = (context_object *)PyList_GET_ITEM(contexts, i);
        if (self->closed)
            continue;
        self->users++;
        finish(self->handle);
        if (PyErr_Occurred())
            PyErr_WriteUnraisable((PyObject *)self);
        end_use(self, NULL);
    }
    Py_DECREF(contexts);
    return PyBool_FromLong(failed_process == getpid());
}

void context_close_leftovers(void)
{
    /* Python freezes daemon threads at exit. Closing could wait for ever for one that is in a wait.
     */
    if (hooks_detach() > 0)
        return;
    for (; open_contexts; open_contexts = open_contexts->next) {
        finish(open_contexts->handle);
        if (pk_close(open_contexts->handle) != PK_OK)
            fprintf(stderr, "polykern: %s\n", pk_last_error());
    }
}

static void forget(cached_member member)
{
    Py_XDECREF(member.name);
    pk_release(member.value);
}

static void context_dealloc(PyObject *object)
{
    context_object *self = (context_object *)object;
    mark_closed(self);
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    for (size_t i = 0; i < CACHED_MEMBERS; i++)
        forget(self->members[i]);
    pk_release(self->builtins);
    close_handle_and_log(self);
    Py_XDECREF(self->backend);
    Py_TYPE(object)->tp_free(object);
}

/* ---- Opening ---- */

static PyObject *setting_for(PyObject *name, PyObject *value)
{
    if (PyBool_Check(value))
        return PyUnicode_FromFormat("%U=%s", name, value == Py_True ? "true" : "false");
    return PyUnicode_FromFormat("%U=%S", name, value);
}

static int open_handle(context_object *self, PyObject *options)
{
    PyObject *items = options ? PyDict_Items(options) : PyList_New(0);
    if (!items)
        return -1;
    Py_ssize_t count = PyList_GET_SIZE(items), used = 0;
    const char **settings = PyMem_Calloc((size_t)count + 1, sizeof *settings);
    int result = settings ? 0 : -1;
    if (!settings)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; result == 0 && i < count; i++) {
        PyObject *pair = PyList_GET_ITEM(items, i);
        if (PyTuple_GET_ITEM(pair, 1) == Py_None)
            continue;
        /* Each setting takes its pair's place, so that the list keeps the text alive. */
        PyObject *setting = setting_for(PyTuple_GET_ITEM(pair, 0), PyTuple_GET_ITEM(pair, 1));
        if (!setting || PyList_SetItem(items, i, setting) < 0 ||
            !(settings[used++] = convert_text(setting, "an option")))
            result = -1;
    }
    if (result == 0)
        result = errors_check(pk_open(settings, &hooks_for_python, &self->handle));
    PyMem_Free(settings);
    Py_DECREF(items);
    return result;
}

static pk_status find_option(pk_context *handle, const char *wanted, pk_value *out)
{
    pk_value rows;
    pk_status status = pk_options(handle, &rows);
    *out = pk_nil();
    for (int64_t i = 0; status == PK_OK && out->tag == PK_NIL; i++) {
        pk_value row, name = pk_nil();
        status = pk_get(rows, i, &row);
        if (status == PK_OK)
            status = pk_member(row, "name", &name);
        if (status == PK_OK && strcmp(pk_string_text(name, NULL), wanted) == 0)
            status = pk_member(row, "value", out);
        pk_release(name);
        pk_release(row);
    }
    pk_release(rows);
    return status;
}

static PyObject *context_new(PyTypeObject *type, PyObject *args, PyObject *options)
{
    if (PyTuple_GET_SIZE(args) > 0)
        return errors_format(PK_ERR_TYPE, "Context() takes its options as keywords");
    PyObject *object = type->tp_alloc(type, 0);
    context_object *self = (context_object *)object;
    pk_value name;
    if (!self || open_handle(self, options) < 0 ||
        errors_check(pk_eval(self->handle, "CU", &self->builtins)) < 0 ||
        !(self->backend =
              convert_result(object, find_option(self->handle, "backend", &name), &name))) {
        Py_XDECREF(object);
        return NULL;
    }
    self->next = open_contexts;
    self->link = &open_contexts;
    if (self->next)
        self->next->link = &self->next;
    open_contexts = self;
    return object;
}

/* ---- Methods ---- */

static PyObject *context_eval(PyObject *object, PyObject *source)
{
    context_object *self = (context_object *)object;
    const char *text = convert_text(source, "the source");
    if (!text || begin_use(self) < 0)
        return NULL;
    pk_value result;
    return end_use(self, convert_result(object, pk_eval(self->handle, text, &result), &result));
}

static PyObject *context_synchronize(PyObject *object, PyObject *Py_UNUSED(unused))
{
    context_object *self = (context_object *)object;
    if (begin_use(self) < 0)
        return NULL;
    return end_use(self, none_if(errors_check(pk_synchronize(self->handle))));
}

static PyObject *context_stats(PyObject *object, PyObject *Py_UNUSED(unused))
{
    context_object *self = (context_object *)object;
    if (begin_use(self) < 0)
        return NULL;
    pk_value record;
    return end_use(self, convert_record(object, pk_stats(self->handle, &record), &record));
}

static PyObject *context_options(PyObject *object, PyObject *Py_UNUSED(unused))
{
    context_object *self = (context_object *)object;
    if (check_open(self) < 0)
        return NULL;
    pk_value rows;
    return convert_result(object, pk_options(self->handle, &rows), &rows);
}

METHOD_IN_PYTHON(HELPER_NUMPY, array)
METHOD_IN_PYTHON(HELPER_SHARING, from_dlpack)
METHOD_IN_PYTHON(HELPER_PICKLING, reduce)

int context_import(PyObject *context, struct DLManagedTensorVersioned *tensor, void *stream,
                   pk_value *out)
{
    context_object *self = (context_object *)context;
    if (begin_use(self) < 0)
        return -1;
    int result = errors_check_sharing(pk_array_from_dlpack(self->handle, tensor, stream, out));
    end_use(self, NULL);
    return result;
}

static PyObject *context_enter(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return check_open((context_object *)self) < 0 ? NULL : Py_NewRef(self);
}

int context_member(PyObject *context, PyObject *name, pk_value *out)
{
    context_object *self = (context_object *)context;
    cached_member *slot = &self->members[((uintptr_t)name >> 4) % CACHED_MEMBERS];
    if (slot->name == name && !self->closed) {
        *out = pk_retain(slot->value);
        return 0;
    }
    if (value_member(self->builtins, name, out) < 0)
        return -1;
    cached_member old = *slot;
    *slot = (cached_member){Py_NewRef(name), pk_retain(*out)};
    forget(old);
    return 0;
}

/* What neither the type nor CU has may be a name that Python adds, such as float32. */
static PyObject *context_getattr(PyObject *self, PyObject *name)
{
    pk_value member;
    PyObject *found = NULL;
    if (value_type_has(self, name))
        found = PyObject_GenericGetAttr(self, name);
    else if (context_member(self, name, &member) == 0)
        found = convert_out(self, member);
    if (found || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return found;
    PyErr_Clear();
    return module_forward_one(HELPER_NAMESPACE, "member", self, Py_NewRef(name));
}

static PyObject *context_dir(PyObject *self, PyObject *Py_UNUSED(unused))
{
    PyObject *names = value_directory(self, self, ((context_object *)self)->builtins);
    if (names)
        Py_SETREF(names, module_forward(HELPER_NAMESPACE, "with_names", names, NULL, NULL));
    return names;
}

static PyObject *context_backend(PyObject *self, void *Py_UNUSED(closure))
{
    return Py_NewRef(((context_object *)self)->backend);
}

/* Libraries tell namespaces apart by this. */
static PyObject *context_name(PyObject *Py_UNUSED(self), void *Py_UNUSED(closure))
{
    return PyUnicode_FromString(context_type.tp_name);
}

static PyObject *context_repr(PyObject *object)
{
    const context_object *self = (context_object *)object;
    return PyUnicode_FromFormat("<polykern.Context backend=%R%s>", self->backend,
                                self->closed ? " closed" : "");
}

static PyMethodDef context_methods[] = {
    {"eval", context_eval, METH_O,
     "eval($self, source, /)\n--\n\n"
     "Runs source, such as 'float[1000]', and returns the value of its last statement."},
    {"array", WITH_KEYWORDS(array),
     "array($self, /, data, dtype=None, *, copy=True, order='C', ndmin=0)\n--\n\n"
     "Returns a new array with the shape and elements of data. See polykern.array."},
    {"from_dlpack", WITH_KEYWORDS(from_dlpack),
     "from_dlpack($self, tensor, /, *, device=None, copy=None)\n--\n\n"
     "Returns an array that shares the tensor's memory. See polykern.from_dlpack."},
    {"synchronize", context_synchronize, METH_NOARGS,
     "synchronize($self, /)\n--\n\nWaits for all queued work."},
    {"stats", context_stats, METH_NOARGS,
     "stats($self, /)\n--\n\nReturns a dict of counters. Later versions may add some."},
    {"close", context_close, METH_NOARGS,
     "close($self, /)\n--\n\n"
     "Finishes queued work and frees the context's memory. Closing twice is harmless."},
    {"_options", context_options, METH_NOARGS, "Lists the options in force."},
    {"__reduce_ex__", WITH_KEYWORDS(reduce)},
    {"__enter__", context_enter, METH_NOARGS},
    {"__exit__", context_close, METH_VARARGS},
    {"__dir__", context_dir, METH_NOARGS},
    {NULL},
};

static PyGetSetDef context_properties[] = {
    {"backend", context_backend, NULL, "Where kernels run: 'cuda' or 'cpu'."},
    {"__name__", context_name},
    {NULL},
};

PyTypeObject context_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "polykern.Context",
    .tp_doc = "Context(**options)\n--\n\n"
              "A runtime with its own options, variables, arrays and kernels.\n\n"
              "The members of CU are its attributes. It stays open until close(), the end of a\n"
              "with block, or until neither it nor any of its values is left.\n"
              "`python -m polykern --help` lists the options.",
    .tp_basicsize = sizeof(context_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_weaklistoffset = offsetof(context_object, weak_references),
    .tp_new = context_new,
    .tp_dealloc = context_dealloc,
    .tp_getattro = context_getattr,
    .tp_repr = context_repr,
    .tp_methods = context_methods,
    .tp_getset = context_properties,
};
