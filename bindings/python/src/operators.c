/* operators.c: Python's operators on arrays, which call the builtins that have NumPy's names. */
#include "binding.h"

typedef struct {
    const char *name;      /* of the builtin */
    binaryfunc on_numbers; /* the same operator on Python's own values */
    int comparison;        /* Py_LT or the like; used if `on_numbers` is NULL */
    PyObject *interned;    /* `name` as a Python string, made on first use */
} operation;

/* For other objects we return NotImplemented. Python then tries their reflected operator, and `==`
 * falls back on identity. */
static bool is_operand(PyObject *object)
{
    if (Py_IS_TYPE(object, &array_type) || PyLong_Check(object) || PyFloat_Check(object))
        return true;
    return !PyUnicode_Check(object) && (PyNumber_Check(object) || PySequence_Check(object));
}

/* Whether an operator between this and an array of rank 0 runs on the device. */
static bool is_device_operand(PyObject *object)
{
    if (array_check(object) || PyFloat_Check(object) || PyComplex_Check(object) ||
        numpy_is_complex(object) || numpy_read_scalar(object, &(pk_value){0}))
        return true;
    if (!PyLong_Check(object))
        return false;
    int overflow = 0;
    PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow || PyLong_AsUnsignedLongLong(object) != ULLONG_MAX || !PyErr_Occurred())
        return true;
    PyErr_Clear();
    return false;
}

/* `right` and `out` may be NULL. */
static PyObject *call_builtin(operation *op, PyObject *left, PyObject *right, PyObject *out)
{
    if (!op->interned && !(op->interned = PyUnicode_InternFromString(op->name)))
        return NULL;
    /* Use the context of an array with dimensions: one of rank 0 may be from another context. */
    bool is_left = !right || !array_check(right) ||
                   (array_check(left) && (array_layout(left)->rank || !array_layout(right)->rank));
    PyObject *context = value_context(is_left ? left : right), *args[] = {left, right, out};
    pk_value function, values[4];
    if (context_member(context, op->interned, &function) < 0)
        return NULL;
    PyObject *result = value_call_with(context, function, NULL, args,
                                       out     ? 3
                                       : right ? 2
                                               : 1,
                                       NULL, values);
    pk_release(function);
    return result;
}

static PyObject *as_number(PyObject *object)
{
    return scalar_check(object) ? array_first(object) : Py_NewRef(object);
}

/* For an array of rank 0 with a Fraction, a tensor and so on. */
static PyObject *apply_to_number(const operation *op, PyObject *left, PyObject *right)
{
    /* Leave these to the other operand: NumPy needs our element type, and `list * n` uses
     * __index__. */
    PyObject *other = scalar_check(left) ? right : left;
    if (numpy_is_array(other) || PyList_Check(other) || other == Py_None)
        Py_RETURN_NOTIMPLEMENTED;
    PyObject *a = as_number(left), *b = a ? as_number(right) : NULL, *result = NULL;
    if (b)
        result = op->on_numbers ? op->on_numbers(a, b) : PyObject_RichCompare(a, b, op->comparison);
    Py_XDECREF(a);
    Py_XDECREF(b);
    return result;
}

static bool is_huge_integer(PyObject *object)
{
    return PyLong_Check(object) && !is_device_operand(object);
}

/* With floats, NumPy takes an integer of any size, such as a factorial. */
static PyObject *apply_to_huge(operation *op, PyObject *left, PyObject *right, PyObject *out)
{
    bool is_left = array_check(right);
    bool is_rounded = op->on_numbers == PyNumber_TrueDivide ||
                      pk_type_kind(array_layout(is_left ? right : left)->type) >= PK_KIND_FLOAT;
    PyObject *huge = is_left ? left : right;
    PyObject *number = is_rounded ? PyNumber_Float(huge) : Py_NewRef(huge);
    PyObject *result =
        number ? call_builtin(op, is_left ? number : left, is_left ? right : number, out) : NULL;
    Py_XDECREF(number);
    return result;
}

static bool is_list(PyObject *object)
{
    return PyList_Check(object) || PyTuple_Check(object);
}

static PyObject *apply(operation *op, PyObject *left, PyObject *right, bool is_in_place)
{
    /* As in NumPy, `list / total` and `list == total` make arrays, but `list * n` repeats it. */
    bool has_list = op->on_numbers != PyNumber_Multiply && (is_list(left) || is_list(right));
    if (!has_list && ((scalar_check(left) && !is_device_operand(right)) ||
                      (scalar_check(right) && !is_device_operand(left))))
        return apply_to_number(op, left, right);
    if (!is_operand(left) || !is_operand(right))
        Py_RETURN_NOTIMPLEMENTED;
    /* For rank 0, `total += x` makes a new array, as it would make a new number. */
    PyObject *out = is_in_place && !scalar_check(left) ? left : NULL;
    if (is_huge_integer(left) || is_huge_integer(right))
        return apply_to_huge(op, left, right, out);
    return call_builtin(op, left, right, out);
}

#define UNARY(name)                                                                                \
    static PyObject *operator_##name(PyObject *self)                                               \
    {                                                                                              \
        static operation op = {#name};                                                             \
        return call_builtin(&op, self, NULL, NULL);                                                \
    }

#define BINARY(name, slot, on_numbers)                                                             \
    static operation name##_operation = {#name, on_numbers};                                       \
    static PyObject *operator_##name(PyObject *left, PyObject *right)                              \
    {                                                                                              \
        return apply(&name##_operation, left, right, false);                                       \
    }                                                                                              \
    static PyObject *in_place_##name(PyObject *left, PyObject *right)                              \
    {                                                                                              \
        return apply(&name##_operation, left, right, true);                                        \
    }

static PyObject *power_of_numbers(PyObject *base, PyObject *exponent)
{
    return PyNumber_Power(base, exponent, Py_None);
}

/* Each row has the builtin, the name of the slot, and the operator on Python's own values. */
#define BINARY_OPERATORS(X)                                                                        \
    X(add, add, PyNumber_Add)                                                                      \
    X(subtract, subtract, PyNumber_Subtract)                                                       \
    X(multiply, multiply, PyNumber_Multiply)                                                       \
    X(divide, true_divide, PyNumber_TrueDivide)                                                    \
    X(floor_divide, floor_divide, PyNumber_FloorDivide)                                            \
    X(remainder, remainder, PyNumber_Remainder)                                                    \
    X(matmul, matrix_multiply, PyNumber_MatrixMultiply)                                            \
    X(bitwise_and, and, PyNumber_And)                                                              \
    X(bitwise_or, or, PyNumber_Or)                                                                 \
    X(bitwise_xor, xor, PyNumber_Xor)                                                              \
    X(left_shift, lshift, PyNumber_Lshift)                                                         \
    X(right_shift, rshift, PyNumber_Rshift)

UNARY(negative)
UNARY(abs)
UNARY(invert)
BINARY_OPERATORS(BINARY)
BINARY(power, power, power_of_numbers)

/* Unlike copy(), a conversion keeps the order, as every other operator does. */
static PyObject *operator_positive(PyObject *self)
{
    return PyObject_CallMethod(self, "astype", "s", pk_type_name(array_layout(self)->type));
}

static PyObject *operator_divmod(PyObject *left, PyObject *right)
{
    PyObject *quotient = operator_floor_divide(left, right);
    if (!quotient || quotient == Py_NotImplemented)
        return quotient;
    return Py_BuildValue("NN", quotient, operator_remainder(left, right));
}

static PyObject *raise_to(PyObject *left, PyObject *right, PyObject *modulus)
{
    if (modulus == Py_None)
        return operator_power(left, right);
    if (!scalar_check(left) && !scalar_check(right) && !scalar_check(modulus))
        Py_RETURN_NOTIMPLEMENTED;
    PyObject *a = as_number(left), *b = a ? as_number(right) : NULL;
    PyObject *c = b ? as_number(modulus) : NULL, *result = c ? PyNumber_Power(a, b, c) : NULL;
    Py_XDECREF(a);
    Py_XDECREF(b);
    Py_XDECREF(c);
    return result;
}

static PyObject *raise_in_place(PyObject *left, PyObject *right, PyObject *modulus)
{
    return modulus == Py_None ? in_place_power(left, right) : Py_NewRef(Py_NotImplemented);
}

PyObject *operators_compare(PyObject *left, PyObject *right, int comparison)
{
    static operation comparisons[] = {
        [Py_LT] = {"less", NULL, Py_LT},    [Py_LE] = {"less_equal", NULL, Py_LE},
        [Py_EQ] = {"equal", NULL, Py_EQ},   [Py_NE] = {"not_equal", NULL, Py_NE},
        [Py_GT] = {"greater", NULL, Py_GT}, [Py_GE] = {"greater_equal", NULL, Py_GE}};
    return apply(&comparisons[comparison], left, right, false);
}

/* By identity, so arrays serve as keys although `==` compares elements. */
Py_hash_t operators_hash(PyObject *self)
{
    return PyBaseObject_Type.tp_hash(self);
}

#define SLOTS(name, slot, on_numbers)                                                              \
    .nb_##slot = operator_##name, .nb_inplace_##slot = in_place_##name,

// clang-format off
PyNumberMethods operators_on_arrays = {
    .nb_bool = array_truth,
    .nb_int = array_int,
    .nb_float = array_float,
    .nb_negative = operator_negative,
    .nb_positive = operator_positive,
    .nb_absolute = operator_abs,
    .nb_invert = operator_invert,
    .nb_divmod = operator_divmod,
    .nb_power = raise_to,
    .nb_inplace_power = raise_in_place,
    BINARY_OPERATORS(SLOTS)
};
// clang-format on
