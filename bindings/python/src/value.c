/* value.c: any runtime value as a Python object, through the value protocol alone.
 *
 * Python tells what an object can do from its type, so Value has one subtype
 * for each combination of traits. */
#include "binding.h"

enum { STACK_ARGUMENTS = 32, MAX_READINGS = 16 };

/* ---- Calls ---- */

static int keywords_in(PyObject *context, PyObject *names, PyObject *const *objects, bool is_nested,
                       pk_value *out);

/* A dict that is a keyword's value becomes a record. NOLINTNEXTLINE(misc-no-recursion) */
static int keyword_in(PyObject *context, PyObject *object, bool is_nested, pk_value *out)
{
    if (is_nested || !PyDict_Check(object))
        return convert_in(context, object, out);
    PyObject *keys = PyDict_Keys(object), *items = keys ? PyDict_Values(object) : NULL;
    PyObject *names = items ? PyList_AsTuple(keys) : NULL;
    int result = names ? keywords_in(context, names, PySequence_Fast_ITEMS(items), true, out) : -1;
    Py_XDECREF(names);
    Py_XDECREF(items);
    Py_XDECREF(keys);
    return result;
}

/* One level deep. NOLINTNEXTLINE(misc-no-recursion) */
static int keywords_in(PyObject *context, PyObject *names, PyObject *const *objects, bool is_nested,
                       pk_value *out)
{
    size_t count = (size_t)PyTuple_GET_SIZE(names), done = 0;
    const char *few_texts[STACK_ARGUMENTS];
    pk_value few_values[STACK_ARGUMENTS];
    bool are_few = count <= STACK_ARGUMENTS;
    const char **texts = are_few ? few_texts : PyMem_Calloc(count, sizeof *texts);
    pk_value *values = are_few ? few_values : PyMem_Calloc(count, sizeof *values);
    int result = -1;
    if (texts && values) {
        while (done < count &&
               (texts[done] = convert_text(PyTuple_GET_ITEM(names, done), "a keyword")) &&
               keyword_in(context, objects[done], is_nested, &values[done]) == 0)
            done++;
        if (done == count)
            result = errors_check(pk_record(texts, values, count, out));
        while (done)
            pk_release(values[--done]);
    } else {
        PyErr_NoMemory();
    }
    if (!are_few) {
        PyMem_Free(texts);
        PyMem_Free(values);
    }
    return result;
}

/* The caller keeps its arguments alive, so an array needs no reference of ours. */
static bool is_borrowed(PyObject *argument)
{
    return Py_IS_TYPE(argument, &array_type);
}

typedef struct {
    size_t count;
    tensor_reading items[MAX_READINGS];
} reading_list;

/* A launch takes a tensor as it is, which is quicker than as an array. */
static int argument_in(PyObject *context, pk_value function, PyObject *object,
                       reading_list *readings, pk_value *out)
{
    const tensor_reader *reader = reader_of(object);
    if (!reader || readings->count == MAX_READINGS || !pk_takes_tensors(function))
        return convert_in(context, object, out);
    tensor_reading *next = &readings->items[readings->count];
    int was_read = reader_begin(reader, object, readings->count ? next - 1 : NULL, next);
    if (was_read <= 0)
        return was_read < 0 ? -1 : convert_in(context, object, out);
    readings->count++;
    *out = pk_tensor_value(&next->argument);
    return 0;
}

/* So that `asarray(x) is x`, and a function with `out` gives that very object. */
static PyObject *argument_that_is(pk_value result, PyObject *const *args, size_t count)
{
    for (size_t i = 0; result.tag == PK_ARRAY && i < count; i++) {
        if (array_check(args[i]) && value_of(args[i]).as.object == result.as.object)
            return args[i];
    }
    return NULL;
}

PyObject *value_call_with(PyObject *context, pk_value function, PyObject *wrapped,
                          PyObject *const *args, size_t count, PyObject *keywords, pk_value *values)
{
    PyObject *result = NULL;
    reading_list readings;
    size_t done = readings.count = 0;
    for (; done < count; done++) {
        if (is_borrowed(args[done]))
            values[done] = value_of(args[done]);
        else if (argument_in(context, function, args[done], &readings, &values[done]) < 0)
            break;
    }
    if (done == count &&
        (!keywords || keywords_in(context, keywords, args + count, false, &values[count]) == 0)) {
        pk_value out;
        pk_status status = pk_call(function, values, count + (keywords != NULL), &out);
        /* A launch gives the configured kernel back, which needs no second Python object. */
        bool is_function = out.tag == PK_OBJECT && out.as.object == function.as.object;
        size_t total = count + (keywords ? (size_t)PyTuple_GET_SIZE(keywords) : 0);
        PyObject *known = is_function ? wrapped : argument_that_is(out, args, total);
        if (known) {
            pk_release(out);
            result = Py_NewRef(known);
        } else if (status != PK_OK && readings.count) {
            errors_check_sharing(status);
        } else {
            result = convert_result(context, status, &out);
        }
        if (keywords)
            pk_release(values[count]);
    }
    for (size_t i = 0; i < done; i++) {
        if (values[i].tag >= PK_STRING && !is_borrowed(args[i]))
            pk_release(values[i]);
    }
    while (readings.count)
        reader_end(&readings.items[--readings.count]);
    return result;
}

static PyObject *value_call(PyObject *self, PyObject *const *args, size_t flagged_count,
                            PyObject *keywords)
{
    size_t count = (size_t)PyVectorcall_NARGS(flagged_count);
    pk_value on_stack[STACK_ARGUMENTS];
    pk_value *values = count < STACK_ARGUMENTS ? on_stack : PyMem_New(pk_value, count + 1);
    if (!values)
        return PyErr_NoMemory();
    if (keywords && PyTuple_GET_SIZE(keywords) == 0)
        keywords = NULL;
    PyObject *result =
        value_call_with(value_context(self), value_of(self), self, args, count, keywords, values);
    if (values != on_stack)
        PyMem_Free(values);
    return result;
}

/* ---- Members ---- */

/* Trying Python's own look-up first would raise an exception for every member of the runtime's. */
bool value_type_has(PyObject *self, PyObject *name)
{
    if (!PyUnicode_Check(name))
        return true;
    /* Libraries probe for Python's special names, and expect nothing but an AttributeError. */
    Py_ssize_t length = PyUnicode_GET_LENGTH(name);
    if (length > 4 && PyUnicode_READ_CHAR(name, 0) == '_' &&
        PyUnicode_READ_CHAR(name, length - 1) == '_')
        return true;
    return _PyType_Lookup(Py_TYPE(self), name) != NULL;
}

int value_member(pk_value value, PyObject *name, pk_value *out)
{
    const char *text = convert_text(name, "a member's name");
    if (!text)
        return -1;
    pk_status status = pk_member(value, text, out);
    if (status != PK_OK)
        errors_raise_member(status);
    return status == PK_OK ? 0 : -1;
}

PyObject *value_directory(PyObject *self, PyObject *context, pk_value members)
{
    PyObject *own = PyObject_Dir((PyObject *)Py_TYPE(self));
    PyObject *names = own ? PySet_New(own) : NULL;
    Py_XDECREF(own);
    if (!names)
        return NULL;
    pk_value list;
    pk_status status = pk_members(members, &list);
    if (status == PK_ERR_STATE)
        return names; /* a closed value still has its type's names */
    PyObject *more = convert_result(context, status, &list);
    PyObject *all = more ? PyObject_CallMethod(names, "union", "(O)", more) : NULL;
    Py_XDECREF(more);
    Py_DECREF(names);
    return all;
}

static PyObject *value_getattr(PyObject *self, PyObject *name)
{
    if (value_type_has(self, name))
        return PyObject_GenericGetAttr(self, name);
    pk_value member;
    if (value_member(value_of(self), name, &member) == 0)
        return convert_out(value_context(self), member);
    if (PyUnicode_CompareWithASCIIString(name, "LinAlgError") != 0)
        return NULL;
    PyErr_Clear();
    return module_forward(HELPER_HELP, "linalg_error", self, NULL, NULL);
}

static PyObject *value_dir(PyObject *self, PyObject *Py_UNUSED(unused))
{
    return value_directory(self, value_context(self), value_of(self));
}

static PyObject *value_str(PyObject *self)
{
    pk_value text;
    return convert_result(value_context(self), pk_describe(value_of(self), &text), &text);
}

/* Debuggers and tracebacks show values whatever state they are in. */
static PyObject *value_repr(PyObject *self)
{
    pk_value text;
    pk_status status = pk_describe(value_of(self), &text);
    if (status != PK_OK && !PyErr_Occurred())
        return PyUnicode_FromFormat("<%s: %s>", Py_TYPE(self)->tp_name, pk_last_error());
    return convert_result(value_context(self), status, &text);
}

/* ---- Sequences ---- */

Py_ssize_t value_length(PyObject *self)
{
    int64_t length = 0;
    return errors_check(pk_length(value_of(self), &length)) < 0 ? -1 : length;
}

PyObject *value_item(PyObject *self, Py_ssize_t index)
{
    pk_value item;
    return convert_result(value_context(self), pk_get(value_of(self), index, &item), &item);
}

int value_index(PyObject *key, int64_t length, int64_t *out)
{
    bool is_array = scalar_check(key);
    if (!PyIndex_Check(key) || PyBool_Check(key) || PySequence_Check(key) ||
        (is_array && array_layout(key)->type == PK_TYPE_BOOL)) {
        errors_format(PK_ERR_TYPE, "an index must be an integer or a slice, not %s",
                      is_array ? pk_type_name(array_layout(key)->type) : Py_TYPE(key)->tp_name);
        return -1;
    }
    Py_ssize_t index = PyNumber_AsSsize_t(key, NULL);
    if (index == -1 && PyErr_Occurred())
        return -1;
    if (index < -length || index >= length) {
        errors_format(PK_ERR_INDEX, "index %S is out of range for length %zd", key,
                      (Py_ssize_t)length);
        return -1;
    }
    *out = index < 0 ? index + length : index;
    return 0;
}

static PyObject *sequence_slice(PyObject *self, PyObject *slice, Py_ssize_t length)
{
    Py_ssize_t start = 0, stop = 0, step = 0;
    if (PySlice_Unpack(slice, &start, &stop, &step) < 0)
        return NULL;
    Py_ssize_t count = PySlice_AdjustIndices(length, &start, &stop, step);
    return convert_items(value_context(self), value_of(self), (pk_range){start, count, step});
}

static PyObject *sequence_get(PyObject *self, PyObject *key)
{
    Py_ssize_t length = value_length(self);
    int64_t index = 0;
    if (length < 0)
        return NULL;
    if (PySlice_Check(key))
        return sequence_slice(self, key, length);
    return value_index(key, length, &index) < 0 ? NULL : value_item(self, index);
}

static int sequence_set(PyObject *self, PyObject *key, PyObject *item)
{
    if (!item) {
        errors_format(PK_ERR_TYPE, "the elements of a polykern value cannot be deleted");
        return -1;
    }
    Py_ssize_t length = value_length(self);
    int64_t index = 0;
    pk_value value;
    if (length < 0 || value_index(key, length, &index) < 0 ||
        convert_in(value_context(self), item, &value) < 0)
        return -1;
    int result = errors_check(pk_set(value_of(self), index, value));
    pk_release(value);
    return result;
}

PyObject *value_subscript(PyObject *self, PyObject *key)
{
    if (PyUnicode_Check(key)) {
        const char *name = convert_text(key, "a member's name");
        return name ? convert_member(value_context(self), value_of(self), name) : NULL;
    }
    if (!PyIndex_Check(key))
        return errors_format(PK_ERR_TYPE, "an index must be an integer or a member's name, not %s",
                             Py_TYPE(key)->tp_name);
    Py_ssize_t index = PyNumber_AsSsize_t(key, PyExc_IndexError);
    return index == -1 && PyErr_Occurred() ? NULL : value_item(self, index);
}

/* ---- The types ---- */

static void value_dealloc(PyObject *object)
{
    value_object *self = (value_object *)object;
    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    pk_release(self->value);
    Py_DECREF(self->context);
    Py_TYPE(object)->tp_free(object);
}

METHOD_IN_PYTHON(HELPER_PICKLING, reduce)
METHOD_IN_PYTHON(HELPER_PICKLING, copy_of)
METHOD_IN_PYTHON(HELPER_PICKLING, token_of)
METHOD_IN_PYTHON(HELPER_NOTEBOOK, html_of)

static PyObject *value_get_context(PyObject *self, void *Py_UNUSED(closure))
{
    return Py_NewRef(value_context(self));
}

static PyGetSetDef value_properties[] = {{"_context", value_get_context}, {NULL}};

PROPERTY_IN_PYTHON(HELPER_HELP, name_of)
PROPERTY_IN_PYTHON(HELPER_HELP, doc_of)
PROPERTY_IN_PYTHON(HELPER_HELP, signature_of)
PROPERTY_IN_PYTHON(HELPER_HELP, members_of)

static PyObject *module_name(PyObject *Py_UNUSED(self), void *Py_UNUSED(closure))
{
    return PyUnicode_FromString("polykern");
}

PyGetSetDef value_function_properties[] = {
    {"__name__", name_of},           {"__doc__", doc_of},     {"__module__", module_name},
    {"__signature__", signature_of}, {"__all__", members_of}, {NULL},
};

PyObject *value_unbound(PyObject *self, PyObject *Py_UNUSED(instance), PyObject *Py_UNUSED(owner))
{
    return Py_NewRef(self);
}

static PyMethodDef value_methods[] = {
    {"__reduce_ex__", WITH_KEYWORDS(reduce), "Pickles an array or a kernel."},
    {"__copy__", WITH_KEYWORDS(copy_of), "Copies an array; a function is its own copy."},
    {"__deepcopy__", WITH_KEYWORDS(copy_of), "The same as __copy__."},
    {"__dask_tokenize__", WITH_KEYWORDS(token_of), "Identifies the value by its contents."},
    {"_repr_html_", WITH_KEYWORDS(html_of), "Shows a recording in a notebook; else None."},
    {"__dir__", value_dir, METH_NOARGS, "Lists the value's members."},
    {NULL},
};

PyTypeObject value_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "polykern.Value",
    .tp_doc = "A value of the runtime: a kernel, function, namespace, record or array.\n\n"
              "Its members are attributes. It can be called or indexed if the runtime's value can.",
    .tp_basicsize = sizeof(value_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_weaklistoffset = offsetof(value_object, weak_references),
    .tp_dealloc = value_dealloc,
    .tp_getattro = value_getattr,
    .tp_repr = value_repr,
    .tp_str = value_str,
    .tp_methods = value_methods,
    .tp_getset = value_properties,
};

static PySequenceMethods sequence_methods = {.sq_length = value_length, .sq_item = value_item};
static PyMappingMethods subscript_methods = {value_length, sequence_get, sequence_set};
static PyMappingMethods unbounded_methods = {.mp_subscript = value_subscript};

enum { ALL_TRAITS = PK_CALLABLE | PK_SEQUENCE };

static PyTypeObject subtypes[ALL_TRAITS + 1]; /* by traits */

int value_init(void)
{
    for (unsigned traits = 0; traits <= ALL_TRAITS; traits++) {
        PyTypeObject *type = &subtypes[traits];
        *type = (PyTypeObject){
            .ob_base = {PyObject_HEAD_INIT(NULL) 0},
            .tp_name = value_type.tp_name,
            .tp_doc = value_type.tp_doc,
            .tp_flags = Py_TPFLAGS_DEFAULT,
            .tp_base = &value_type,
            .tp_as_mapping = &unbounded_methods,
        };
        if (traits & PK_CALLABLE) {
            type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
            type->tp_vectorcall_offset = offsetof(value_object, call);
            type->tp_call = PyVectorcall_Call;
            type->tp_descr_get = value_unbound;
            type->tp_getset = value_function_properties;
        }
        if (traits & PK_SEQUENCE) {
            type->tp_as_sequence = &sequence_methods;
            type->tp_as_mapping = &subscript_methods;
            type->tp_iter = PySeqIter_New;
        }
        if (PyType_Ready(type) < 0)
            return -1;
    }
    return PyType_Ready(&record_type);
}

PyObject *value_wrap_as(PyTypeObject *type, PyObject *context, pk_value value)
{
    value_object *self = PyObject_New(value_object, type);
    if (!self) {
        pk_release(value);
        return NULL;
    }
    self->value = value;
    self->context = Py_NewRef(context);
    self->call = value_call;
    self->weak_references = NULL;
    return (PyObject *)self;
}

PyObject *value_wrap(PyObject *context, pk_value value)
{
    if (value.tag == PK_ARRAY)
        return array_wrap(context, value);
    return value_wrap_as(value.tag == PK_RECORD ? &record_type
                                                : &subtypes[pk_traits(value) & ALL_TRAITS],
                         context, value);
}
