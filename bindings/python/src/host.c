/* host.c: lets the runtime use Python objects, through pk_host_ops.
 *
 * The runtime tells what a value can do from the slots that are filled in, so
 * there is one pk_host_ops for each combination of abilities. It calls back
 * only outside its waits, and therefore with the GIL held. */
#include "binding.h"

enum { READS = 1, WRITES = 2, CALLS = 4, HAS_MEMORY = 8, HAS_KEYS = 16, COMBINATIONS = 32 };

typedef struct {
    PyObject *object;
    PyObject *context;
    unsigned abilities;
    Py_buffer view; /* this and the next only with HAS_MEMORY */
    pk_memory memory;
} host;

static pk_host_ops all_ops[COMBINATIONS];

static void host_release(void *data)
{
    host *self = data;
    if (hooks_are_detached())
        return;
    if (self->abilities & HAS_MEMORY)
        PyBuffer_Release(&self->view);
    Py_DECREF(self->object);
    Py_DECREF(self->context);
    PyMem_Free(self);
}

/* Takes over `result`, which is NULL if Python raised. */
static pk_status convert_callback_result(const host *self, PyObject *result, pk_value *out)
{
    int converted = result ? convert_in(self->context, result, out) : -1;
    Py_XDECREF(result);
    if (converted == 0)
        return PK_OK;
    *out = pk_nil();
    return errors_from_callback();
}

/* Whether it is a tuple, or a subclass that reads as one does. Python reaches the items of such a
 * subclass, as of a named tuple, only by looking up __getitem__. */
static bool reads_as_tuple(PyObject *object)
{
    return PyTuple_Check(object) &&
           Py_TYPE(object)->tp_as_mapping->mp_subscript == PyTuple_Type.tp_as_mapping->mp_subscript;
}

static pk_status host_length(void *data, int64_t *out)
{
    const host *self = data;
    *out = PySequence_Size(self->object);
    return *out < 0 ? errors_from_callback() : PK_OK;
}

static pk_status host_get(void *data, int64_t index, pk_value *out)
{
    const host *self = data;
    ssizeargfunc get =
        reads_as_tuple(self->object) ? PyTuple_Type.tp_as_sequence->sq_item : PySequence_GetItem;
    return convert_callback_result(self, get(self->object, index), out);
}

static pk_status host_set(void *data, int64_t index, pk_value value)
{
    const host *self = data;
    PyObject *item = convert_out(self->context, pk_retain(value));
    int result = item ? PySequence_SetItem(self->object, index, item) : -1;
    Py_XDECREF(item);
    return result < 0 ? errors_from_callback() : PK_OK;
}

static PyObject *ask_records(const char *function, PyObject *object)
{
    static PyObject *module;
    if (!module && !(module = PyImport_ImportModule("polykern._records")))
        return NULL;
    return PyObject_CallMethod(module, function, "(O)", object);
}

static pk_status host_member(void *data, const char *name, pk_value *out)
{
    const host *self = data;
    /* The runtime asks for these before it passes a record, or an array of them, for a struct. */
    bool is_layout = strcmp(name, "_layout") == 0;
    if (is_layout || strcmp(name, "_bytes") == 0) {
        *out = pk_nil();
        return !PyObject_CheckBuffer(self->object)
                   ? PK_OK
                   : convert_callback_result(
                         self, ask_records(is_layout ? "layout_of" : "bytes_of", self->object),
                         out);
    }
    /* NumPy takes microseconds to work out a dtype's name. */
    const char *type_name = strcmp(name, "name") == 0 ? numpy_type_name(self->object) : NULL;
    if (type_name)
        return pk_string(type_name, strlen(type_name), out);
    bool keyed = self->abilities & HAS_KEYS;
    PyObject *member = keyed ? PyMapping_GetItemString(self->object, name)
                             : PyObject_GetAttrString(self->object, name);
    if (member || !PyErr_ExceptionMatches(keyed ? PyExc_KeyError : PyExc_AttributeError))
        return convert_callback_result(self, member, out);
    PyErr_Clear();
    char message[256];
    snprintf(message, sizeof message, "this Python %.80s has no %s '%.120s'",
             Py_TYPE(self->object)->tp_name, keyed ? "key" : "attribute", name);
    *out = pk_nil();
    return pk_fail(PK_ERR_NAME, message);
}

/* A list. Its methods would make a sequence seem to have names for its items. */
static PyObject *names_of(const host *self)
{
    PyObject *object = self->object;
    if (PyList_CheckExact(object) || PyTuple_CheckExact(object) || numpy_is_array(object) ||
        (self->abilities & HAS_MEMORY && self->abilities & READS))
        return PyList_New(0);
    return ask_records("names_of", object);
}

static pk_status host_members(void *data, pk_value *out)
{
    const host *self = data;
    bool keyed = self->abilities & HAS_KEYS;
    *out = pk_nil();
    PyObject *names = keyed ? PyMapping_Keys(self->object) : names_of(self);
    if (!names)
        return errors_from_callback();
    pk_value *items = PyMem_Calloc((size_t)PyList_GET_SIZE(names), sizeof *items);
    pk_status status = items ? PK_OK : pk_fail(PK_ERR_MEMORY, "out of host memory");
    size_t count = 0;
    for (Py_ssize_t i = 0; status == PK_OK && i < PyList_GET_SIZE(names); i++) {
        const char *name = convert_text(PyList_GET_ITEM(names, i), "a member's name");
        if (!name)
            status = errors_from_callback();
        else if (items && (keyed || name[0] != '_'))
            status = pk_string(name, strlen(name), &items[count++]);
    }
    if (status == PK_OK)
        status = pk_list(items, count, out);
    while (count)
        pk_release(items[--count]);
    PyMem_Free(items);
    Py_DECREF(names);
    return status;
}

static pk_status host_call(void *data, const pk_value *args, size_t count, pk_value *out)
{
    const host *self = data;
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *item = convert_out(self->context, pk_retain(args[i]));
        if (item)
            PyTuple_SET_ITEM(tuple, (Py_ssize_t)i, item);
        else
            Py_CLEAR(tuple);
    }
    PyObject *result = tuple ? PyObject_Call(self->object, tuple, NULL) : NULL;
    Py_XDECREF(tuple);
    return convert_callback_result(self, result, out);
}

static pk_status host_memory(void *data, pk_memory *out)
{
    const host *self = data;
    out->data = self->memory.data;
    out->type = self->memory.type;
    out->flags = self->memory.flags;
    out->rank = self->memory.rank;
    out->shape = self->memory.shape;
    out->strides = self->memory.strides;
    return PK_OK;
}

static const char *kind_name(unsigned abilities)
{
    if (abilities & HAS_MEMORY)
        return "Python buffer";
    if (abilities & HAS_KEYS)
        return "Python dict";
    if (abilities & READS)
        return abilities & WRITES ? "Python sequence" : "immutable Python sequence";
    return abilities & CALLS ? "Python callable" : "Python object";
}

void host_init(void)
{
    for (unsigned abilities = 0; abilities < COMBINATIONS; abilities++) {
        all_ops[abilities] = (pk_host_ops){
            .size = sizeof(pk_host_ops),
            .kind = kind_name(abilities),
            .release = host_release,
            .length = abilities & READS ? host_length : NULL,
            .get = abilities & READS ? host_get : NULL,
            .set = abilities & WRITES ? host_set : NULL,
            .member = host_member,
            .members = host_members,
            .call = abilities & CALLS ? host_call : NULL,
            .memory = abilities & HAS_MEMORY ? host_memory : NULL,
        };
    }
}

static unsigned abilities_of(PyObject *object)
{
    PyTypeObject *type = Py_TYPE(object);
    unsigned abilities = PyCallable_Check(object) ? CALLS : 0;
    if (PyType_HasFeature(type, Py_TPFLAGS_MAPPING))
        return abilities | HAS_KEYS;
    if (PySequence_Check(object) && type->tp_as_sequence->sq_length)
        abilities |= type->tp_as_sequence->sq_ass_item ? READS | WRITES : READS;
    return abilities;
}

/* The buffer protocol has no format for the floats of ml_dtypes, so this views them as integers. */
static bool acquire_extended(host *self, pk_type *type)
{
    PyErr_Clear();
    PyObject *found = numpy_is_array(self->object) ? ask_records("bits_of", self->object) : NULL;
    PyObject *bits = NULL;
    const char *name = "";
    bool is_known = found && found != Py_None && PyArg_ParseTuple(found, "Os", &bits, &name);
    while (is_known && (is_known = pk_type_name(*type)) && strcmp(pk_type_name(*type), name) != 0)
        ++*type;
    is_known = is_known && PyObject_GetBuffer(bits, &self->view, PyBUF_RECORDS_RO) == 0;
    Py_XDECREF(found);
    return is_known;
}

/* A buffer of elements that the runtime has no type for is still read as a sequence. */
static void acquire_buffer(host *self)
{
    pk_type type = PK_TYPE_BOOL;
    bool is_extended = PyObject_GetBuffer(self->object, &self->view, PyBUF_RECORDS_RO) < 0;
    if (is_extended && !acquire_extended(self, &type)) {
        PyErr_Clear();
        return;
    }
    if (self->view.ndim == 0)
        self->abilities &= ~(unsigned)(READS | WRITES);
    if (self->view.readonly)
        self->abilities &= ~(unsigned)WRITES;
    if (buffer_describe(&self->view, &self->memory))
        self->abilities |= HAS_MEMORY;
    else
        PyBuffer_Release(&self->view);
    if (is_extended)
        self->memory.type = type;
}

int host_wrap(PyObject *context, PyObject *object, pk_value *out)
{
    host *self = PyMem_Malloc(sizeof *self);
    if (!self) {
        PyErr_NoMemory();
        return -1;
    }
    self->object = Py_NewRef(object);
    self->context = Py_NewRef(context);
    self->abilities = abilities_of(object);
    if (PyObject_CheckBuffer(object))
        acquire_buffer(self);
    const pk_host_ops *ops = &all_ops[self->abilities];
    if (errors_check((PyTuple_Check(object) ? pk_host_tuple : pk_host)(ops, self, out)) == 0)
        return 0;
    host_release(self);
    return -1;
}

PyObject *host_object(pk_value value)
{
    for (unsigned abilities = 0; abilities < COMBINATIONS; abilities++) {
        const host *self = pk_host_self(value, &all_ops[abilities]);
        if (self)
            return self->object;
    }
    return NULL;
}
