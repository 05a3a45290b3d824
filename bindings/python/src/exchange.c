/* exchange.c: DLPack capsules, in and out. polykern._sharing implements the protocols.
 *
 * Every tensor is passed inside a tensor_wrapper. Its deleter may run on any thread, or after the
 * interpreter has shut down. It never waits for the GIL: its caller may hold a lock for which the
 * GIL's holder is waiting. */
#include "binding.h"

#include <stdatomic.h>

static const char versioned_name[] = "dltensor_versioned", legacy_name[] = "dltensor";

typedef struct tensor_wrapper {
    union {
        dlpack_managed versioned;
        dlpack_legacy legacy;
    } outer;                  /* first, so that a deleter's argument is also the wrapper */
    dlpack_managed *exported; /* for an export, the runtime's tensor */
    PyObject *kept;           /* the owner of the stream and, for an import, of the memory */
    struct tensor_wrapper *next;
} tensor_wrapper;

static _Atomic(tensor_wrapper *) awaiting_gil;

static int release_awaiting(void *Py_UNUSED(unused))
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    for (tensor_wrapper *next = atomic_exchange(&awaiting_gil, NULL), *self; (self = next);
         free(self)) {
        next = self->next;
        Py_DECREF(self->kept);
    }
    PyErr_Restore(type, value, traceback);
    return 0;
}

static void wrapper_release(tensor_wrapper *self)
{
    if (self->exported)
        self->exported->deleter(self->exported);
    if (self->kept == Py_None) {
        free(self);
        return;
    }
    self->next = atomic_load(&awaiting_gil);
    while (!atomic_compare_exchange_weak(&awaiting_gil, &self->next, self))
        continue;
    if (!Py_IsInitialized())
        return;
    if (PyGILState_Check())
        release_awaiting(NULL);
    else
        Py_AddPendingCall(release_awaiting, NULL); /* if this fails, the next call frees both */
}

static void delete_versioned(dlpack_managed *outer)
{
    wrapper_release((tensor_wrapper *)outer);
}

static void delete_legacy(dlpack_legacy *outer)
{
    wrapper_release((tensor_wrapper *)outer);
}

static tensor_wrapper *wrapper_new(PyObject *kept)
{
    tensor_wrapper *self = calloc(1, sizeof *self);
    if (!self)
        return (tensor_wrapper *)PyErr_NoMemory();
    self->kept = kept == Py_None ? kept : Py_NewRef(kept);
    return self;
}

void exchange_release_object(void *object)
{
    if (Py_IsInitialized() && PyGILState_Check()) {
        Py_DECREF((PyObject *)object);
        return;
    }
    tensor_wrapper *self = calloc(1, sizeof *self);
    if (!self)
        return; /* It can only be leaked. */
    self->kept = object;
    wrapper_release(self);
}

static int read_pointer(PyObject *number, void *out)
{
    *(void **)out = PyLong_AsVoidPtr(number);
    return !PyErr_Occurred();
}

/* ---- Out ---- */

/* A consumer renames the capsule when it takes the tensor. */
static void capsule_destroy(PyObject *capsule)
{
    const char *name = PyCapsule_GetName(capsule);
    if (name == versioned_name || name == legacy_name)
        wrapper_release(PyCapsule_GetPointer(capsule, name));
}

static int export_into(tensor_wrapper *self, PyObject *array, void *stream, bool is_versioned,
                       bool is_copied)
{
    if (errors_check_sharing(pk_array_to_dlpack(value_of(array), stream, &self->exported)) < 0)
        return -1;
    if (is_versioned) {
        self->outer.versioned = *self->exported;
        self->outer.versioned.deleter = delete_versioned;
        self->outer.versioned.flags |= is_copied ? DLPACK_IS_COPIED : 0;
        return 0;
    }
    self->outer.legacy = (dlpack_legacy){self->exported->tensor, NULL, delete_legacy};
    if (!(self->exported->flags & DLPACK_READ_ONLY))
        return 0;
    return errors_check_sharing(
        pk_fail(PK_ERR_UNSUPPORTED, "the array is read-only, which needs DLPack 1.0 or later"));
}

PyObject *exchange_export(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *array = NULL, *kept = NULL, *capsule = NULL;
    void *stream = NULL;
    int is_versioned = 0, is_copied = 0;
    if (!PyArg_ParseTuple(args, "O!O&Opp", &array_type, &array, read_pointer, &stream, &kept,
                          &is_versioned, &is_copied))
        return NULL;
    tensor_wrapper *self = wrapper_new(kept);
    if (self && export_into(self, array, stream, is_versioned, is_copied) == 0)
        capsule = PyCapsule_New(self, is_versioned ? versioned_name : legacy_name, capsule_destroy);
    if (self && !capsule)
        wrapper_release(self);
    return capsule;
}

PyObject *exchange_locate(PyObject *Py_UNUSED(module), PyObject *capsule)
{
    const dlpack_managed *managed = PyCapsule_GetPointer(capsule, versioned_name);
    if (!managed)
        return NULL;
    return Py_BuildValue("(KO)", (unsigned long long)(uintptr_t)managed->tensor.data,
                         managed->flags & DLPACK_READ_ONLY ? Py_True : Py_False);
}

/* ---- In ---- */

int exchange_adopt(PyObject *context, const dlpack_managed *given, void *stream, PyObject *kept,
                   pk_value *out)
{
    tensor_wrapper *self = wrapper_new(kept);
    if (!self)
        return -1;
    self->outer.versioned = *given;
    self->outer.versioned.deleter = delete_versioned;
    if (context_import(context, &self->outer.versioned, stream, out) == 0)
        return 0;
    wrapper_release(self);
    return -1;
}

static PyObject *adopt(PyObject *context, const dlpack_managed *given, void *stream, PyObject *kept)
{
    pk_value array;
    return exchange_adopt(context, given, stream, kept, &array) < 0 ? NULL
                                                                    : convert_out(context, array);
}

/* The capsule is kept instead of consumed, so that its own destructor calls the deleter. */
PyObject *exchange_adopt_capsule(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *context = NULL, *capsule = NULL, *kept = NULL;
    void *stream = NULL;
    if (!PyArg_ParseTuple(args, "O!OO&O", &context_type, &context, &capsule, read_pointer, &stream,
                          &kept))
        return NULL;
    dlpack_managed given = {.major = DLPACK_MAJOR};
    if (PyCapsule_IsValid(capsule, versioned_name)) {
        const dlpack_managed *managed = PyCapsule_GetPointer(capsule, versioned_name);
        if (managed->major == DLPACK_MAJOR)
            given = *managed;
        given.major = managed->major;
    } else if (PyCapsule_IsValid(capsule, legacy_name)) {
        given.tensor = ((dlpack_legacy *)PyCapsule_GetPointer(capsule, legacy_name))->tensor;
    } else {
        return errors_format(PK_ERR_TYPE, "__dlpack__ gave %R, and no unused capsule", capsule);
    }
    PyObject *both = PyTuple_Pack(2, capsule, kept);
    PyObject *array = both ? adopt(context, &given, stream, both) : NULL;
    Py_XDECREF(both);
    return array;
}

PyObject *exchange_adopt_address(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *context = NULL, *dimensions = NULL, *kept = NULL;
    dlpack_tensor given = {.device_type = DLPACK_CUDA, .type.lanes = 1};
    void *stream = NULL;
    int is_read_only = 0;
    if (!PyArg_ParseTuple(args, "O!O&pbbO!O&O", &context_type, &context, read_pointer, &given.data,
                          &is_read_only, &given.type.code, &given.type.bits, &PyTuple_Type,
                          &dimensions, read_pointer, &stream, &kept))
        return NULL;
    size_t rank = (size_t)PyTuple_GET_SIZE(dimensions) / 2;
    int64_t *numbers = PyMem_New(int64_t, 2 * rank);
    if (!numbers)
        return PyErr_NoMemory();
    for (size_t i = 0; i < 2 * rank && !PyErr_Occurred(); i++)
        numbers[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(dimensions, i));
    given.rank = (int32_t)rank;
    given.shape = numbers;
    given.strides = numbers + rank;
    dlpack_managed managed = {
        .major = DLPACK_MAJOR, .flags = is_read_only ? DLPACK_READ_ONLY : 0, .tensor = given};
    PyObject *array = PyErr_Occurred() ? NULL : adopt(context, &managed, stream, kept);
    PyMem_Free(numbers);
    return array;
}
