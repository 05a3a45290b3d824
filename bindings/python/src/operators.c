/* operators.c: Python's operators on arrays, each a call of the builtin that NumPy would name. */
#include "binding.h"

static bool is_array(PyObject *object)
{
    return Py_IS_TYPE(object, &array_type);
}

/* Anything else gets its own turn, and `==` falls back on identity. */
static bool is_operand(PyObject *object)
{
    if (is_array(object) || PyFloat_Check(object) || PyLong_Check(object))
        return true;
    /* The runtime would see a complex number as a list of two. */
    if (PyUnicode_Check(object) || PyComplex_Check(object) ||
        strncmp(Py_TYPE(object)->tp_name, "numpy.c", strlen("numpy.c")) == 0)
        return false;
    return PyNumber_Check(object) || PySequence_Check(object);
}

/* `right` and `out` may be NULL. *interned keeps the name from one call to the next. */
static PyObject *apply(const char *name, PyObject **interned, PyObject *left, PyObject *right,
                       PyObject *out)
{
    if (!is_operand(left) || (right && !is_operand(right)))
        Py_RETURN_NOTIMPLEMENTED;
    if (!*interned && !(*interned = PyUnicode_InternFromString(name)))
        return NULL;
    PyObject *function =
        PyObject_GetAttr(value_context(is_array(left) || !right ? left : right), *interned);
    if (!function)
        return NULL;
    PyObject *args[] = {left, right, out};
    PyObject *result = PyObject_Vectorcall(function, args, out ? 3 : right ? 2 : 1, NULL);
    Py_DECREF(function);
    if (result && out)
        Py_SETREF(result, Py_NewRef(out));
    return result;
}

#define UNARY(name)                                                                                \
    static PyObject *operator_##name(PyObject *self)                                               \
    {                                                                                              \
        static PyObject *interned;                                                                 \
        return apply(#name, &interned, self, NULL, NULL);                                          \
    }

#define BINARY(name)                                                                               \
    static PyObject *name##_interned;                                                              \
    static PyObject *operator_##name(PyObject *left, PyObject *right)                              \
    {                                                                                              \
        return apply(#name, &name##_interned, left, right, NULL);                                  \
    }                                                                                              \
    static PyObject *in_place_##name(PyObject *left, PyObject *right)                              \
    {                                                                                              \
        return apply(#name, &name##_interned, left, right, left);                                  \
    }

UNARY(negative)
UNARY(copy)
UNARY(abs)
UNARY(invert)
BINARY(add)
BINARY(subtract)
BINARY(multiply)
BINARY(divide)
BINARY(floor_divide)
BINARY(remainder)
BINARY(power)
BINARY(matmul)
BINARY(bitwise_and)
BINARY(bitwise_or)
BINARY(bitwise_xor)
BINARY(left_shift)
BINARY(right_shift)

static PyObject *raise_to(PyObject *left, PyObject *right, PyObject *modulus)
{
    return modulus == Py_None ? operator_power(left, right) : Py_NewRef(Py_NotImplemented);
}

static PyObject *raise_in_place(PyObject *left, PyObject *right, PyObject *modulus)
{
    return modulus == Py_None ? in_place_power(left, right) : Py_NewRef(Py_NotImplemented);
}

PyObject *operators_compare(PyObject *left, PyObject *right, int comparison)
{
    static const char *const names[] = {
        [Py_LT] = "less",      [Py_LE] = "less_equal", [Py_EQ] = "equal",
        [Py_NE] = "not_equal", [Py_GT] = "greater",    [Py_GE] = "greater_equal"};
    static PyObject *interned[Py_GE + 1];
    return apply(names[comparison], &interned[comparison], left, right, NULL);
}

/* By identity, so arrays serve as keys although `==` compares elements. */
Py_hash_t operators_hash(PyObject *self)
{
    return PyBaseObject_Type.tp_hash(self);
}

PyNumberMethods operators_on_arrays = {
    .nb_bool = array_truth,
    .nb_negative = operator_negative,
    .nb_positive = operator_copy,
    .nb_absolute = operator_abs,
    .nb_invert = operator_invert,
    .nb_add = operator_add,
    .nb_subtract = operator_subtract,
    .nb_multiply = operator_multiply,
    .nb_true_divide = operator_divide,
    .nb_floor_divide = operator_floor_divide,
    .nb_remainder = operator_remainder,
    .nb_power = raise_to,
    .nb_matrix_multiply = operator_matmul,
    .nb_and = operator_bitwise_and,
    .nb_or = operator_bitwise_or,
    .nb_xor = operator_bitwise_xor,
    .nb_lshift = operator_left_shift,
    .nb_rshift = operator_right_shift,
    .nb_inplace_add = in_place_add,
    .nb_inplace_subtract = in_place_subtract,
    .nb_inplace_multiply = in_place_multiply,
    .nb_inplace_true_divide = in_place_divide,
    .nb_inplace_floor_divide = in_place_floor_divide,
    .nb_inplace_remainder = in_place_remainder,
    .nb_inplace_power = raise_in_place,
    .nb_inplace_matrix_multiply = in_place_matmul,
    .nb_inplace_and = in_place_bitwise_and,
    .nb_inplace_or = in_place_bitwise_or,
    .nb_inplace_xor = in_place_bitwise_xor,
    .nb_inplace_lshift = in_place_left_shift,
    .nb_inplace_rshift = in_place_right_shift,
};
