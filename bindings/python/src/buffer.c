/* buffer.c: Python's buffer protocol as pk_memory, and a mapped array as a buffer. */
#include "binding.h"

/* ---- Python's buffers, going in ---- */

/* What a letter means depends on the format's prefix, so the item size picks among these. */
static const struct {
    const char *format; /* mappings export a type's first */
    pk_type type;
} formats[] = {
    {"f", PK_TYPE_FLOAT32},     {"d", PK_TYPE_FLOAT64}, {"i", PK_TYPE_INT32},
    {"l", PK_TYPE_INT64},       {"?", PK_TYPE_BOOL},    {"b", PK_TYPE_INT8},
    {"B", PK_TYPE_UINT8},       {"c", PK_TYPE_UINT8},   {"h", PK_TYPE_INT16},
    {"H", PK_TYPE_UINT16},      {"l", PK_TYPE_INT32},   {"I", PK_TYPE_UINT32},
    {"L", PK_TYPE_UINT32},      {"q", PK_TYPE_INT64},   {"n", PK_TYPE_INT64},
    {"L", PK_TYPE_UINT64},      {"Q", PK_TYPE_UINT64},  {"N", PK_TYPE_UINT64},
    {"P", PK_TYPE_UINT64},      {"e", PK_TYPE_FLOAT16}, {"Zf", PK_TYPE_COMPLEX64},
    {"Zd", PK_TYPE_COMPLEX128},
};

enum { FORMAT_COUNT = sizeof formats / sizeof *formats };

static bool find_type(const char *format, Py_ssize_t item_size, pk_type *out)
{
    for (size_t i = 0; i < FORMAT_COUNT; i++) {
        if (*formats[i].format == *format && strcmp(formats[i].format, format) == 0 &&
            pk_type_size(formats[i].type) == (size_t)item_size) {
            *out = formats[i].type;
            return true;
        }
    }
    return false;
}

/* 'T' is a struct with fields, and 'x' one with only padding. ctypes gives "B" for a packed one. */
static bool is_struct(const char *format)
{
    return *format == 'T' || strchr(format, 'x') || strcmp(format, "B") == 0;
}

bool buffer_describe(const Py_buffer *view, pk_memory *out)
{
    const char *format = view->format ? view->format : "B";
    bool big_endian = *format == '>' || *format == '!';
    format += strspn(format, "@=<>!^");
    *out = (pk_memory){
        .size = sizeof *out,
        .data = view->buf,
        .flags = view->readonly ? PK_MEMORY_READ_ONLY : 0,
        .rank = (size_t)view->ndim,
        .shape = (const int64_t *)view->shape,
        .strides = (const int64_t *)view->strides,
    };
    if (find_type(format, view->itemsize, &out->type)) {
        if (big_endian == PY_LITTLE_ENDIAN && view->itemsize > 1)
            out->flags |= PK_MEMORY_SWAPPED;
        return true;
    }
    if (view->ndim != 0 || !is_struct(format))
        return false;
    out->type = PK_TYPE_UINT8;
    out->flags |= PK_MEMORY_RECORD;
    out->rank = 1;
    out->shape = (const int64_t *)&view->len;
    out->strides = NULL;
    return true;
}

PyObject *buffer_read(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *array = NULL, *target = NULL;
    Py_buffer view;
    if (!PyArg_ParseTuple(args, "O!O", &array_type, &array, &target) ||
        PyObject_GetBuffer(target, &view, PyBUF_RECORDS) < 0)
        return NULL;
    pk_memory memory;
    if (buffer_describe(&view, &memory))
        errors_check(pk_array_read(value_of(array), &memory));
    else
        errors_format(PK_ERR_TYPE, "there is no element type for the format '%s'", view.format);
    PyBuffer_Release(&view);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

PyObject *buffer_write_bytes(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *array = NULL;
    Py_buffer view;
    if (!PyArg_ParseTuple(args, "O!y*", &array_type, &array, &view))
        return NULL;
    pk_memory memory = *array_layout(array);
    memory.data = view.buf;
    if ((size_t)view.len == array_byte_count(&memory))
        errors_check(pk_array_write(value_of(array), &memory));
    else
        errors_format(PK_ERR_VALUE, "the array needs %zu bytes, and its buffer has %zd",
                      array_byte_count(&memory), view.len);
    PyBuffer_Release(&view);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

/* ---- Mappings, coming out ---- */

/* Whatever views the memory holds this object, and so keeps the memory addressable. */
typedef struct {
    PyObject ob_base;
    PyObject *array;
    pk_value mapping;
    pk_memory memory;
    bool read_only;
    const char *format; /* NULL: the elements are shown as one row of bytes */
} mapping_object;

static PyObject *mapping_new(PyObject *array, pk_access access, const char *format)
{
    mapping_object *self = (mapping_object *)mapping_type.tp_alloc(&mapping_type, 0);
    if (!self)
        return NULL;
    self->array = Py_NewRef(array);
    self->memory.size = sizeof self->memory;
    self->read_only = !(access & PK_WRITE);
    self->format = format;
    if (errors_check(pk_array_map(value_of(array), access, &self->memory, &self->mapping)) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

PyObject *buffer_map_bytes(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *array = NULL;
    return PyArg_ParseTuple(args, "O!", &array_type, &array) ? mapping_new(array, PK_READ, NULL)
                                                             : NULL;
}

PyObject *buffer_map(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *array = NULL;
    int reads = 0, writes = 0;
    if (!PyArg_ParseTuple(args, "O!pp", &array_type, &array, &reads, &writes))
        return NULL;
    const pk_memory *layout = array_layout(array);
    size_t row = 0;
    while (row < FORMAT_COUNT && formats[row].type != layout->type)
        row++;
    if (row == FORMAT_COUNT)
        return errors_format(PK_ERR_TYPE,
                             "NumPy has no %s, so this array cannot be mapped; numpy.asarray() "
                             "gives a float32 copy",
                             pk_type_name(layout->type));
    pk_access access = (reads ? PK_READ : 0) | (writes ? PK_WRITE : 0);
    return mapping_new(array, access, formats[row].format);
}

static void mapping_dealloc(PyObject *object)
{
    mapping_object *self = (mapping_object *)object;
    pk_release(self->mapping);
    Py_DECREF(self->array);
    Py_TYPE(object)->tp_free(object);
}

static int mapping_get_buffer(PyObject *object, Py_buffer *view, int flags)
{
    mapping_object *self = (mapping_object *)object;
    const pk_memory *memory = &self->memory;
    Py_ssize_t bytes = (Py_ssize_t)array_byte_count(memory);
    if (!self->format)
        return PyBuffer_FillInfo(view, object, memory->data, bytes, self->read_only, flags);
    bool plain =
        (flags & ~PyBUF_WRITABLE) != PyBUF_FULL_RO && (flags & ~PyBUF_WRITABLE) != PyBUF_RECORDS_RO;
    if (plain || (self->read_only && (flags & PyBUF_WRITABLE))) {
        view->obj = NULL;
        PyErr_SetString(PyExc_BufferError, plain ? "a mapping may be strided" : "it is read-only");
        return -1;
    }
    *view = (Py_buffer){
        .obj = Py_NewRef(object),
        .buf = memory->data,
        .len = bytes,
        .itemsize = (Py_ssize_t)pk_type_size(memory->type),
        .readonly = self->read_only,
        .format = (char *)self->format,
        .ndim = (int)memory->rank,
        .shape = (Py_ssize_t *)memory->shape,
        .strides = (Py_ssize_t *)memory->strides,
    };
    return 0;
}

static PyObject *mapping_unmap(PyObject *object, PyObject *may_be_written)
{
    pk_value mapping = ((mapping_object *)object)->mapping;
    pk_status status =
        may_be_written == Py_False ? pk_array_unmap_in_place(mapping) : pk_array_unmap(mapping);
    return status == PK_OK ? Py_NewRef(Py_None) : errors_raise(status);
}

static PyMethodDef mapping_methods[] = {
    {"unmap", mapping_unmap, METH_O, "Unmaps it. Pass True if it may still be written."},
    {NULL},
};

PyTypeObject mapping_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "polykern._core.Mapping",
    .tp_doc = "The host copy of an array, as a buffer.",
    .tp_basicsize = sizeof(mapping_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = mapping_dealloc,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = mapping_get_buffer},
    .tp_methods = mapping_methods,
};
