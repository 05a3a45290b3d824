/* binding.h: what the files of the Python extension share.
 *
 * Every function here needs the GIL, and fails as Python's own do: NULL or -1,
 * with an exception set. An exception raised in a callback stays set while the
 * runtime unwinds, so the caller gets that same exception. */
#ifndef BINDING_H
#define BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <abi/dlpack.h>
#include <polykern.h>

_Static_assert(sizeof(Py_ssize_t) == sizeof(int64_t), "shapes are shared with Python's buffers");

/* For a PyMethodDef whose function takes keywords. */
#define WITH_KEYWORDS(function)                                                                    \
    (PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS

/* ---- errors.c ---- */

int errors_init(void);

/* Raises the exception for a failed runtime call, unless a callback already has. */
void *errors_raise(pk_status);
void *errors_format(pk_status, const char *format, ...);

/* As errors_raise(), but a missing name becomes an AttributeError. */
void *errors_raise_member(pk_status);

/* Raises that AttributeError. Both arguments are strings. */
void *errors_missing_member(PyObject *owner, PyObject *name);

/* What a callback returns once Python has raised. */
pk_status errors_from_callback(void);

static inline int errors_check(pk_status status)
{
    if (status == PK_OK)
        return 0;
    errors_raise(status);
    return -1;
}

/* For an exchange of tensors, where Python expects a refusal to be a BufferError. */
int errors_check_sharing(pk_status);

/* ---- context.c ---- */

extern PyTypeObject context_type;
PyObject *context_finish_all(PyObject *module, PyObject *unused);

/* Finds a member of CU. The caller owns *out. */
int context_member(PyObject *context, PyObject *name, pk_value *out);

/* pk_array_from_dlpack(), on a Context. */
int context_import(PyObject *context, struct DLManagedTensorVersioned *, void *stream,
                   pk_value *out);

/* For Py_AtExit(): closes the contexts that outlived the interpreter. */
void context_close_leftovers(void);

/* ---- hooks.c ---- */

extern const pk_hooks hooks_for_python;

/* Records that the interpreter has shut down. Returns how many threads are still inside a wait. */
size_t hooks_detach(void);
bool hooks_are_detached(void);

/* ---- value.c ---- */

typedef struct {
    PyObject ob_base;
    pk_value value;
    PyObject *context; /* owned, so a context stays open for as long as it has values */
    vectorcallfunc call;
    PyObject *weak_references;
} value_object;

extern PyTypeObject value_type;
int value_init(void);

/* For the type of a callable value. They make `help` and `inspect` treat it as a function. */
extern PyGetSetDef value_function_properties[];
PyObject *value_unbound(PyObject *self, PyObject *instance, PyObject *owner);

static inline pk_value value_of(PyObject *self)
{
    return ((value_object *)self)->value;
}

static inline PyObject *value_context(PyObject *self)
{
    return ((value_object *)self)->context;
}

/* Takes over the handle `value`, even on failure. */
PyObject *value_wrap(PyObject *context, pk_value value);
PyObject *value_wrap_as(PyTypeObject *, PyObject *context, pk_value value);

/* `values` is scratch space for the positional arguments and one more. `keywords` may be NULL, and
 * so may `wrapped`, the function as a Python object. */
PyObject *value_call_with(PyObject *context, pk_value function, PyObject *wrapped,
                          PyObject *const *args, size_t count, PyObject *keywords,
                          pk_value *values);

/* Whether an attribute is Python's to find. If not, it is a member of the runtime's value. */
bool value_type_has(PyObject *self, PyObject *name);
int value_member(pk_value, PyObject *name, pk_value *out);

PyObject *value_directory(PyObject *self, PyObject *context, pk_value members);

Py_ssize_t value_length(PyObject *self);
PyObject *value_item(PyObject *self, Py_ssize_t index);

/* Reads an index into `length` items, counting negative ones from the end. */
int value_index(PyObject *key, int64_t length, int64_t *out);

/* A value with no length may still have elements, as Map's specs do. A str names a member. */
PyObject *value_subscript(PyObject *self, PyObject *key);

/* ---- record.c ---- */

extern PyTypeObject record_type;

/* ---- builtin.c ---- */

extern PyTypeObject builtin_type;

/* Opens the default context, after which value_of() works on the builtin. */
int builtin_open(PyObject *self);

/* ---- array.c ---- */

typedef struct {
    value_object base;
    pk_memory layout; /* of rank PyBUF_MAX_NDIM at most */
} array_object;

extern PyTypeObject array_type;
int array_truth(PyObject *self);

/* Python's conversions of an array of one element. */
PyObject *array_float(PyObject *self);
PyObject *array_int(PyObject *self);

/* The module's swap(), which exchanges the values of two Arrays. */
PyObject *array_swap(PyObject *module, PyObject *args);

/* Takes over `value`, even on failure. */
PyObject *array_wrap(PyObject *context, pk_value value);

/* The element whose indices are all 0, as a Python number. */
PyObject *array_first(PyObject *self);

static inline bool array_check(PyObject *object)
{
    return Py_IS_TYPE(object, &array_type) || Py_TYPE(object)->tp_base == &array_type;
}

static inline const pk_memory *array_layout(PyObject *self)
{
    return &((array_object *)self)->layout;
}

static inline size_t array_element_count(const pk_memory *layout)
{
    size_t count = 1;
    for (size_t i = 0; i < layout->rank; i++)
        count *= (size_t)layout->shape[i];
    return count;
}

static inline size_t array_byte_count(const pk_memory *layout)
{
    return array_element_count(layout) * pk_type_size(layout->type);
}

/* ---- scalar.c ---- */

int scalar_init(void);

/* The subtype of Array for rank 0. */
PyTypeObject *scalar_type_for(pk_type);

static inline bool scalar_check(PyObject *object)
{
    return Py_TYPE(object)->tp_base == &array_type;
}

/* ---- numpy_types.c: these raise nothing ---- */

/* False unless the object is a real or boolean NumPy scalar. The first is a fast path, which
 * recognises only the type that was read last. */
bool numpy_read_recent_scalar(PyObject *object, pk_value *out);
bool numpy_read_scalar(PyObject *object, pk_value *out);

#define MASKS_REFUSAL                                                                              \
    "polykern takes no masked array: pass a.filled(value), or a.data to drop the mask"

/* For a scalar type such as float or numpy.float32, or its dtype, the element type's name; else
 * NULL. */
const char *numpy_type_name(PyObject *object);

bool numpy_is_complex(PyObject *object);
bool numpy_is_array(PyObject *object);
bool numpy_is_masked(PyObject *array); /* numpy_is_array() must be true of it */

/* ---- operators.c ---- */

extern PyNumberMethods operators_on_arrays;
PyObject *operators_compare(PyObject *left, PyObject *right, int comparison);
Py_hash_t operators_hash(PyObject *self);

/* ---- index.c ---- */

PyObject *index_get(PyObject *array, PyObject *key);
int index_set(PyObject *array, PyObject *key, PyObject *item);

/* ---- buffer.c ---- */

extern PyTypeObject mapping_type;
PyObject *buffer_map(PyObject *module, PyObject *args);
PyObject *buffer_read(PyObject *module, PyObject *args);
PyObject *buffer_map_bytes(PyObject *module, PyObject *args);
PyObject *buffer_write_bytes(PyObject *module, PyObject *args);

/* False if the runtime has no type for the elements. `out` points into `view`. */
bool buffer_describe(const Py_buffer *view, pk_memory *out);

/* ---- exchange.c ---- */

PyObject *exchange_export(PyObject *module, PyObject *args);
PyObject *exchange_locate(PyObject *module, PyObject *capsule);
PyObject *exchange_adopt_capsule(PyObject *module, PyObject *args);
PyObject *exchange_adopt_address(PyObject *module, PyObject *args);

/* Makes an array of a tensor, which is read only during the call. `kept` owns the memory. */
int exchange_adopt(PyObject *context, const dlpack_managed *, void *stream, PyObject *kept,
                   pk_value *out);

/* Drops a reference. It needs no GIL. */
void exchange_release_object(void *object);

/* ---- reader.c ---- */

typedef struct tensor_reader tensor_reader;

/* It points into itself, so it must not be copied. */
typedef struct {
    pk_tensor argument;
    const tensor_reader *reader;
    dlpack_managed *managed, flat;
    int64_t count;
    PyObject *stream; /* owns the stream; may be NULL */
} tensor_reading;

PyObject *reader_add(PyObject *module, PyObject *args);

/* NULL if the object's type has no reader. */
const tensor_reader *reader_of(PyObject *object);

/* Gives 0 if the reader declines. Otherwise it gives 1, and reader_end() must follow. `previous` is
 * NULL, or an earlier reading for the same call. */
int reader_begin(const tensor_reader *, PyObject *tensor, const tensor_reading *previous,
                 tensor_reading *out);
void reader_end(tensor_reading *);

/* Makes an array of a tensor, and gives 1. Gives 0 if there is no reader, or it declines. */
int reader_import(PyObject *context, PyObject *tensor, pk_value *out);

/* ---- host.c ---- */

void host_init(void);
int host_wrap(PyObject *context, PyObject *object, pk_value *out);

/* The object, borrowed, that host_wrap() made `value` from; NULL if it did not. */
PyObject *host_object(pk_value value);

/* ---- convert.c ---- */

/* The caller owns *out. */
int convert_in(PyObject *context, PyObject *object, pk_value *out);

/* Takes over `value`, even on failure. */
PyObject *convert_out(PyObject *context, pk_value value);

/* Converts the result that a runtime call stored in *value, or raises its failure. */
static inline PyObject *convert_result(PyObject *context, pk_status status, const pk_value *value)
{
    return status == PK_OK ? convert_out(context, *value) : errors_raise(status);
}

/* As convert_result(), but gives a dict of the record's fields. */
PyObject *convert_record(PyObject *context, pk_status, const pk_value *record);

PyObject *convert_member(PyObject *context, pk_value, const char *name);

/* A list of a sequence's items. */
PyObject *convert_items(PyObject *context, pk_value sequence, pk_range);

/* The module's recipe(): a dict that says how to make a kernel again, for pickles. */
PyObject *convert_recipe(PyObject *module, PyObject *args);

/* The string's UTF-8, for a runtime call that takes no length. Refuses a string with a NUL. */
const char *convert_text(PyObject *string, const char *what);

/* ---- module.c ---- */

/* The parts of the package that the extension calls, each imported on first need. */
typedef enum {
    HELPER_NUMPY,
    HELPER_SHARING,
    HELPER_NOTEBOOK,
    HELPER_PICKLING,
    HELPER_NAMESPACE,
    HELPER_STANDARD,
    HELPER_ATTRIBUTES,
    HELPER_HELP
} module_helper;

/* Calls the helper's `name`(self, *args, **keywords). The last two may be NULL. */
PyObject *module_forward(module_helper, const char *name, PyObject *self, PyObject *args,
                         PyObject *keywords);

/* Calls the helper's `name`(self, argument). Takes over `argument`, which is NULL after a failure.
 */
PyObject *module_forward_one(module_helper, const char *name, PyObject *self, PyObject *argument);

/* Defines the method `name`, which that function of the helper implements. Its PyMethodDef needs
 * WITH_KEYWORDS. */
#define METHOD_IN_PYTHON(helper, name)                                                             \
    static PyObject *name(PyObject *self, PyObject *args, PyObject *keywords)                      \
    {                                                                                              \
        return module_forward(helper, #name, self, args, keywords);                                \
    }

/* The same for the getter of a property. */
#define PROPERTY_IN_PYTHON(helper, name)                                                           \
    static PyObject *name(PyObject *self, void *Py_UNUSED(closure))                                \
    {                                                                                              \
        return module_forward(helper, #name, self, NULL, NULL);                                    \
    }

#endif
