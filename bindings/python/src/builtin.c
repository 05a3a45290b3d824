/* builtin.c: a builtin such as polykern.sum, which follows the default context across a fork.
 *
 * Invariant: it is bound exactly while the default context is open. It then holds that context's
 * value itself, so a call costs nothing extra. polykern/_default.py binds and unbinds it. */
#include "binding.h"

typedef struct {
    value_object base; /* while unbound, the value is nil and the context is None */
    PyObject *path, *description;
    PyObject *members; /* a dict of those that need no context */
} builtin_object;

static bool is_bound(PyObject *self)
{
    return value_of(self).tag != PK_NIL;
}

int builtin_open(PyObject *self)
{
    if (is_bound(self))
        return 0;
    PyObject *module = PyImport_ImportModule("polykern._default");
    Py_XDECREF(module ? PyObject_CallMethod(module, "context", NULL) : NULL);
    Py_XDECREF(module);
    if (!PyErr_Occurred() && !is_bound(self))
        errors_format(PK_ERR_STATE, "the default context is still opening");
    return PyErr_Occurred() ? -1 : 0;
}

static PyObject *open_and_call(PyObject *self, PyObject *const *args, size_t flagged_count,
                               PyObject *keywords)
{
    if (builtin_open(self) < 0)
        return NULL;
    return ((value_object *)self)->call(self, args, flagged_count, keywords);
}

static PyObject *builtin_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords))
{
    PyObject *path, *description, *members;
    if (!PyArg_ParseTuple(args, "UUO!", &path, &description, &PyDict_Type, &members))
        return NULL;
    builtin_object *self = (builtin_object *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->base.context = Py_NewRef(Py_None);
    self->base.call = open_and_call;
    self->path = Py_NewRef(path);
    self->description = Py_NewRef(description);
    self->members = Py_NewRef(members);
    return (PyObject *)self;
}

static void builtin_dealloc(PyObject *object)
{
    builtin_object *self = (builtin_object *)object;
    Py_DECREF(self->path);
    Py_DECREF(self->description);
    Py_DECREF(self->members);
    value_type.tp_dealloc(object);
}

static PyObject *builtin_bind(PyObject *object, PyObject *target)
{
    value_object *self = (value_object *)object;
    value_object bound = {.context = Py_None, .call = open_and_call};
    if (PyObject_TypeCheck(target, &value_type))
        bound = *(value_object *)target;
    pk_value old = self->value;
    self->value = pk_retain(bound.value);
    self->call = bound.call;
    Py_SETREF(self->context, Py_NewRef(bound.context));
    pk_release(old);
    Py_RETURN_NONE;
}

static PyObject *builtin_holds(PyObject *self, PyObject *other)
{
    return PyBool_FromLong(PyObject_TypeCheck(other, &value_type) &&
                           value_of(other).as.object == value_of(self).as.object);
}

/* bindall can add to a namespace, but only to that of an open context. */
static PyObject *builtin_getattr(PyObject *object, PyObject *name)
{
    const builtin_object *self = (builtin_object *)object;
    PyObject *member = PyDict_GetItemWithError(self->members, name);
    if (member || PyErr_Occurred())
        return Py_XNewRef(member);
    if (is_bound(object) || value_type_has(object, name))
        return value_type.tp_getattro(object, name);
    return errors_missing_member(self->path, name);
}

static PyObject *builtin_subscript(PyObject *self, PyObject *name)
{
    PyObject *member = PyDict_GetItemWithError(((builtin_object *)self)->members, name);
    if (member || PyErr_Occurred())
        return Py_XNewRef(member);
    PyObject *plain =
        builtin_open(self) < 0 ? NULL : value_wrap(value_context(self), pk_retain(value_of(self)));
    member = plain ? PyObject_GetItem(plain, name) : NULL;
    Py_XDECREF(plain);
    return member;
}

static PyObject *builtin_dir(PyObject *self, PyObject *Py_UNUSED(unused))
{
    PyObject *members = ((builtin_object *)self)->members;
    if (!is_bound(self))
        return PyDict_Keys(members);
    PyObject *names = value_directory(self, value_context(self), value_of(self));
    if (names)
        Py_SETREF(names, PyObject_CallMethod(names, "union", "(O)", members));
    return names;
}

static PyObject *builtin_repr(PyObject *self)
{
    return Py_NewRef(((builtin_object *)self)->description);
}

/* A string makes pickle store a name in the module, as for Python's own functions. */
static PyObject *builtin_reduce(PyObject *self, PyObject *Py_UNUSED(protocol))
{
    return Py_NewRef(((builtin_object *)self)->path);
}

METHOD_IN_PYTHON(HELPER_HELP, is_instance)

static PyObject *builtin_union(PyObject *left, PyObject *right)
{
    return module_forward_one(HELPER_HELP, "union_of", left, Py_NewRef(right));
}

static PyObject *builtin_descriptions(PyObject *Py_UNUSED(none), PyObject *Py_UNUSED(unused))
{
    pk_value record;
    return convert_record(Py_None, pk_builtins(&record), &record);
}

static PyMethodDef builtin_methods[] = {
    {"_descriptions", builtin_descriptions, METH_NOARGS | METH_STATIC, "Describes each builtin."},
    {"_bind", builtin_bind, METH_O, "Binds it to a value, or unbinds it if given None."},
    {"_holds", builtin_holds, METH_O, "Tells whether it is bound to this value."},
    {"__reduce_ex__", builtin_reduce, METH_O, "Pickles it by name."},
    {"__instancecheck__", WITH_KEYWORDS(is_instance), "Lets it pass for NumPy's class."},
    {"__dir__", builtin_dir, METH_NOARGS, "Lists its members."},
    {NULL},
};

static PyMappingMethods builtin_mapping = {.mp_subscript = builtin_subscript};

PyTypeObject builtin_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "polykern._core.Builtin",
    .tp_doc = "A function or namespace of the default context, which opens at the first call.",
    .tp_basicsize = sizeof(builtin_object),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_base = &value_type,
    .tp_new = builtin_new,
    .tp_dealloc = builtin_dealloc,
    .tp_vectorcall_offset = offsetof(value_object, call),
    .tp_call = PyVectorcall_Call,
    .tp_getattro = builtin_getattr,
    .tp_as_number = &(PyNumberMethods){.nb_or = builtin_union},
    .tp_as_mapping = &builtin_mapping,
    .tp_repr = builtin_repr,
    .tp_str = builtin_repr,
    .tp_methods = builtin_methods,
    .tp_descr_get = value_unbound,
    .tp_getset = value_function_properties,
};
