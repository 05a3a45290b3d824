/* convolve.c: convolutions as sums over overlapping windows, and the windows that taper a signal.
 */
#include "ops/functions/elementwise.h"

#include <math.h>

/* Row i has the `width` elements of a vector from i on. */
static pk_value windows_of(op_call *c, pk_value vector, int64_t width)
{
    const array *a = call_array(c, vector);
    const int64_t shape[] = {a->shape[0] - width + 1, width},
                  strides[] = {a->strides[0], a->strides[0]};
    return call_view(c, a, 0, shape, strides, 2);
}

/* A vector of `total` zeros, with `middle` stored in `count` of them, from `start` on. */
static pk_value pad(op_call *c, pk_value middle, int64_t start, int64_t count, int64_t total)
{
    pk_value padded = call_new_array(c, type_of_input(middle), &total, 1);
    call_store(c, call_slice(c, padded, 0, start, count, 1), middle);
    return padded;
}

/* Slides `taps` along `signal`, from `before` places ahead of its start, for `count` results. */
static pk_value slide(op_call *c, pk_value signal, pk_value taps, int64_t before, int64_t count)
{
    int64_t length = call_array(c, signal)->shape[0], width = call_array(c, taps)->shape[0];
    int64_t total = count + width - 1;
    pk_value inputs[] = {total > length ? pad(c, signal, before, length, total) : signal, taps,
                         pk_nil(), pk_bool(false)};
    inputs[0] = windows_of(c, inputs[0], width);
    expression e = {.count = 0};
    evaluation job = {"convolve", &e, inputs, 2, .axis = pk_int(1)};
    uint8_t window = expression_input(&e, 0), tap = expression_input(&e, 1);
    /* An infinite tap must not meet the padding, since 0 times it is NaN. */
    if (total > length && element_is_inexact(type_of_input(taps))) {
        inputs[2] = windows_of(c, pad(c, pk_bool(true), before, length, total), width);
        job.input_count = COUNT_OF(inputs);
        uint8_t is_inside = expression_input(&e, 2);
        tap = TERM(&e, where, NO_TYPE, is_inside, tap, expression_input(&e, 3));
    }
    TERM(&e, dot, NO_TYPE, window, tap);
    pk_value made = pk_nil();
    return MAKE(c, made, evaluate(c->ops, &job, &made));
}

enum { CONVOLVE, CORRELATE };

/* A correlation is a convolution with the second operand reversed and conjugated. */
static pk_value convolve(op_call *c, const pk_value *args)
{
    enum { FULL, SAME, VALID };
    bool correlates = c->variant == CORRELATE;
    int mode = correlates && args[2].tag == PK_NIL
                   ? VALID
                   : call_choice(c, args[2], "mode", "full|same|valid");
    for (size_t i = 0; i < 2; i++) {
        if (value_array(args[i])->rank > 1 || !value_array(args[i])->element_count)
            return call_fail(c, PK_ERR_VALUE, "each operand must be a vector, and not empty");
    }
    int64_t n = (int64_t)value_array(args[0])->element_count,
            m = (int64_t)value_array(args[1])->element_count;
    pk_value a = CALL(c, ravel, args[0]), v = CALL(c, ravel, args[1]);
    if (correlates)
        v = CALL(c, flip, element_is_complex(type_of_input(v)) ? CALL(c, conj, v) : v);
    int64_t length = n < m ? m : n, width = n < m ? n : m;
    /* For an even width, NumPy's correlate centres the other way if it has swapped the operands. */
    int64_t centre = (width - (correlates && n < m)) / 2;
    int64_t before = mode == FULL ? width - 1 : mode == SAME ? centre : 0;
    int64_t count = mode == FULL ? length + width - 1 : mode == SAME ? length : length - width + 1;
    return slide(c, n < m ? v : a, CALL(c, flip, n < m ? a : v), before, count);
}

static pk_value cosine_window(op_call *c, const pk_value *args)
{
    static const double weights[][3] = {{0.5, 0.5, 0}, {0.54, 0.46, 0}, {0.42, 0.5, 0.08}};
    const double *w = weights[c->variant];
    int64_t count = call_integer(c, args[0], "M", -INT64_MAX / 2, INT64_MAX / 2);
    if (count <= 1)
        return CALL(c, ones, pk_int(count == 1));
    return FORMULA(c, "a + b * cos(k * step) + c * cos(2 * k * step)", pk_float(w[0]),
                   pk_float(w[1]), CALL(c, arange, pk_int(1 - count), pk_int(count), pk_int(2)),
                   pk_float(M_PI / (double)(count - 1)), pk_float(w[2]));
}

const function_row convolve_functions[] = {
    {"convolve", "@a, @v, mode='full'", "gives the convolution of two vectors", convolve, CONVOLVE},
    {"correlate", "@a, @v, mode='valid'", "gives the cross-correlation of two vectors", convolve,
     CORRELATE},
    {"hanning", "M", "makes a Hann window", cosine_window, 0},
    {"hamming", "M", "makes a Hamming window", cosine_window, 1},
    {"blackman", "M", "makes a Blackman window", cosine_window, 2},
    {NULL},
};
