/* reader.c: reads a GPU tensor without __dlpack__, which costs several times as much as a launch.
 *
 * polykern._sharing adds a *reader* for each type of tensor that it meets. A reader declines
 * whatever is unusual, and raises nothing. __dlpack__ then takes the tensor, or says what is wrong.
 */
#include "binding.h"

/* Each step is the name of an attribute, a pair of names for an attribute's attribute, or a
 * function of the tensor. */
struct tensor_reader {
    PyObject *type, *kept;
    PyObject *objection; /* a step that must give False, or None */
    const dlpack_exchange_table *table;
    /* With no table, these read a contiguous tensor. */
    PyObject *is_contiguous, *address, *count, *shape, *dtype;
    PyObject *types;          /* by dtype: DLPack's code in the second byte, and the bits */
    PyObject *current_stream; /* gives a handle, or an object that owns the handle `ptr` */
};

enum { MAX_READERS = 8 };

static tensor_reader readers[MAX_READERS];
static size_t reader_count;

const tensor_reader *reader_of(PyObject *object)
{
    /* A later reader replaces an earlier one. */
    for (size_t i = reader_count; i--;) {
        if (readers[i].type == (PyObject *)Py_TYPE(object))
            return &readers[i];
    }
    return NULL;
}

PyObject *reader_add(PyObject *Py_UNUSED(module), PyObject *args)
{
    tensor_reader r = {.kept = args};
    PyObject *way = NULL;
    if (!PyArg_ParseTuple(args, "OOO", &r.type, &r.objection, &way))
        return NULL;
    if (PyCapsule_IsValid(way, "dlpack_exchange_api"))
        r.table = PyCapsule_GetPointer(way, "dlpack_exchange_api");
    else if (PyTuple_Check(way) &&
             !PyArg_ParseTuple(way, "OOOOOO!O", &r.is_contiguous, &r.address, &r.count, &r.shape,
                               &r.dtype, &PyDict_Type, &r.types, &r.current_stream))
        return NULL;
    if (reader_count < MAX_READERS && (r.table ? r.table->major == DLPACK_MAJOR : !!r.types)) {
        Py_INCREF(args);
        readers[reader_count++] = r;
    }
    Py_RETURN_NONE;
}

/* ---- Reading ---- */

static PyObject *take(PyObject *step, PyObject *tensor)
{
    if (PyUnicode_CheckExact(step))
        return PyObject_GetAttr(tensor, step);
    if (!PyTuple_CheckExact(step))
        return PyObject_CallOneArg(step, tensor);
    PyObject *outer = PyObject_GetAttr(tensor, PyTuple_GET_ITEM(step, 0));
    PyObject *inner = outer ? PyObject_GetAttr(outer, PyTuple_GET_ITEM(step, 1)) : NULL;
    Py_XDECREF(outer);
    return inner;
}

static bool gives(PyObject *step, PyObject *tensor, PyObject *wanted)
{
    PyObject *result = take(step, tensor);
    Py_XDECREF(result);
    return result == wanted;
}

/* Takes over `number`, which may be NULL. */
static bool read_number(PyObject *number, int64_t *out)
{
    *out = number ? PyLong_AsLong(number) : -1;
    Py_XDECREF(number);
    return *out >= 0;
}

static void *as_pointer(int64_t number)
{
    return (void *)(uintptr_t)number; /* NOLINT(performance-no-int-to-ptr) */
}

/* As one dimension. */
static bool read_by_steps(const tensor_reader *r, PyObject *tensor, tensor_reading *out)
{
    int64_t address = 0, type = 0;
    if (!gives(r->is_contiguous, tensor, Py_True))
        return false;
    PyObject *dtype = take(r->dtype, tensor);
    PyObject *found = dtype ? Py_XNewRef(PyDict_GetItemWithError(r->types, dtype)) : NULL;
    Py_XDECREF(dtype);
    if (!read_number(found, &type) || !read_number(take(r->address, tensor), &address) ||
        !read_number(take(r->count, tensor), &out->count))
        return false;
    out->flat = (dlpack_managed){.major = DLPACK_MAJOR,
                                 .tensor = {.data = as_pointer(address),
                                            .device_type = DLPACK_CUDA,
                                            .rank = 1,
                                            .type = {(uint8_t)(type >> 8), (uint8_t)type, 1},
                                            .shape = &out->count}};
    out->managed = &out->flat;
    return true;
}

static bool read_by_table(const tensor_reader *r, PyObject *tensor, tensor_reading *out)
{
    dlpack_managed *managed = NULL;
    if (r->table->from_object(tensor, &managed) != 0)
        return false;
    out->managed = managed;
    return managed->major == DLPACK_MAJOR && !(managed->flags & DLPACK_IS_COPIED) &&
           managed->tensor.device_type == DLPACK_CUDA && managed->tensor.device_id == 0;
}

static bool read_stream(const tensor_reader *r, tensor_reading *out)
{
    static PyObject *ptr;
    if (r->table)
        return r->table->current_stream(DLPACK_CUDA, 0, &out->argument.stream) == 0;
    if (!ptr && !(ptr = PyUnicode_InternFromString("ptr")))
        return false;
    int64_t handle = 0;
    PyObject *stream = out->stream = PyObject_CallNoArgs(r->current_stream);
    bool is_read = stream && read_number(PyLong_Check(stream) ? Py_NewRef(stream)
                                                              : PyObject_GetAttr(stream, ptr),
                                         &handle);
    out->argument.stream = as_pointer(handle);
    return is_read;
}

int reader_begin(const tensor_reader *r, PyObject *tensor, const tensor_reading *previous,
                 tensor_reading *out)
{
    out->reader = r;
    out->managed = NULL;
    out->stream = NULL;
    out->argument = (pk_tensor){sizeof(pk_tensor), .release = exchange_release_object,
                                .owner = Py_NewRef(tensor)};
    bool knows_stream = previous && previous->reader == r;
    if (knows_stream)
        out->argument.stream = previous->argument.stream;
    if ((r->objection == Py_None || gives(r->objection, tensor, Py_False)) &&
        (r->table ? read_by_table(r, tensor, out) : read_by_steps(r, tensor, out)) &&
        (knows_stream || read_stream(r, out))) {
        out->argument.tensor = out->managed;
        return 1;
    }
    reader_end(out);
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return -1;
    PyErr_Clear();
    return 0;
}

void reader_end(tensor_reading *self)
{
    if (self->managed && self->managed->deleter)
        self->managed->deleter(self->managed);
    Py_XDECREF(self->stream);
    if (!self->argument.is_kept)
        Py_DECREF((PyObject *)self->argument.owner);
}

/* ---- Tensors that become arrays ---- */

enum { MAX_RANK = 8 };

static bool restore_shape(const tensor_reader *r, PyObject *tensor, dlpack_tensor *flat,
                          int64_t sizes[MAX_RANK])
{
    PyObject *shape = take(r->shape, tensor);
    bool is_read = shape && PyTuple_Check(shape) && PyTuple_GET_SIZE(shape) <= MAX_RANK;
    flat->rank = is_read ? (int32_t)PyTuple_GET_SIZE(shape) : 0;
    flat->shape = sizes;
    for (int32_t d = 0; is_read && d < flat->rank; d++)
        is_read = read_number(Py_NewRef(PyTuple_GET_ITEM(shape, d)), &sizes[d]);
    Py_XDECREF(shape);
    PyErr_Clear();
    return is_read;
}

int reader_import(PyObject *context, PyObject *tensor, pk_value *out)
{
    const tensor_reader *r = reader_of(tensor);
    tensor_reading reading;
    int64_t sizes[MAX_RANK];
    int result = r ? reader_begin(r, tensor, NULL, &reading) : 0;
    if (result <= 0)
        return result;
    result = 0;
    if (r->table || restore_shape(r, tensor, &reading.flat.tensor, sizes)) {
        PyObject *kept = PyTuple_Pack(reading.stream ? 2 : 1, tensor, reading.stream);
        void *stream = reading.argument.stream;
        result = kept && exchange_adopt(context, reading.managed, stream, kept, out) == 0 ? 1 : -1;
        Py_XDECREF(kept);
    }
    reader_end(&reading);
    return result;
}
