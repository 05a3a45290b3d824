/* transforms.c: the functions of fft. Each becomes passes over up to three axes. */
#include "array/view.h"
#include "ops/arguments.h"
#include "ops/fft/plan.h"
#include "ops/functions/call.h"

#include <inttypes.h>
#include <math.h>

/* A row's variant is an fft_kind and these flags. */
enum { KIND_BITS = 3, HERMITIAN = 4, SEVERAL_AXES = 8, TWO_AXES = 16 };

typedef struct {
    fft_kind kind;
    size_t count;
    /* A real transform halves the last of these axes. */
    int64_t axes[ARRAY_MAX_RANK], sizes[ARRAY_MAX_RANK];
} transform;

/* ---- One pass ---- */

/* Puts the transform's axes first or last, and keeps the order of the others. */
static void order_axes(const transform *t, size_t rank, bool come_first, int64_t *order)
{
    uint64_t taken = 0;
    for (size_t i = 0; i < t->count; i++) {
        order[come_first ? i : rank - t->count + i] = t->axes[i];
        taken |= UINT64_C(1) << t->axes[i];
    }
    for (size_t d = 0, at = come_first ? t->count : 0; d < rank; d++) {
        if (!(taken >> d & 1))
            order[at++] = (int64_t)d;
    }
}

/* Whether the array is packed when its axes are in this order. */
static bool is_packed_as(const array *a, const int64_t *order)
{
    int64_t stride = (int64_t)a->element_size;
    for (size_t i = a->rank; i--; stride *= a->shape[order[i]]) {
        if (a->shape[order[i]] > 1 && a->strides[order[i]] != stride)
            return false;
    }
    return view_is_aligned(a, FFT_ALIGNMENT);
}

/* Gives `a`, or a new array like it, in a layout that the libraries take. */
static const array *arrange(op_call *c, const transform *t, const array *a, int64_t *is_interleaved)
{
    int64_t order[ARRAY_MAX_RANK] = {0}, shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    order_axes(t, a->rank, true, order);
    bool fits = is_packed_as(a, order);
    order_axes(t, a->rank, false, order);
    *is_interleaved = fits && !is_packed_as(a, order);
    if (fits || is_packed_as(a, order))
        return a;
    for (size_t i = 0; i < a->rank; i++)
        shape[i] = a->shape[order[i]];
    const array *packed = call_array(c, call_new_array(c, a->type, shape, a->rank));
    for (size_t i = 0; i < a->rank; i++)
        strides[order[i]] = packed->strides[i];
    return call_array(c, call_view(c, packed, 0, a->shape, strides, a->rank));
}

static pk_value run_pass(op_call *c, const transform *t, pk_value x)
{
    const array *a = call_array(c, x);
    if (!call_ok(c))
        return pk_nil();
    pk_type real = element_real_type(a->type);
    fft_problem p = {t->kind, real == PK_TYPE_FLOAT64, (int64_t)t->count,
                     (int64_t)a->element_count};
    extents shape;
    extents_of(a, &shape);
    for (size_t i = 0; i < t->count; i++) {
        p.batch /= a->shape[t->axes[i]];
        p.sizes[i] = t->sizes[i];
        bool is_half = t->kind == FFT_FROM_REAL && i + 1 == t->count;
        shape.sizes[t->axes[i]] = is_half ? t->sizes[i] / 2 + 1 : t->sizes[i];
    }
    const array *input = arrange(c, t, a, &p.is_interleaved[0]);
    if (input != a)
        call_store(c, array_value(input), x);
    pk_type type = t->kind == FFT_TO_REAL ? real : element_complex_type(real);
    const array *result = call_array(c, call_new_array(c, type, shape.sizes, shape.rank));
    const array *output = call_ok(c) ? arrange(c, t, result, &p.is_interleaved[1]) : result;
    (void)ATTEMPT(c, fft_queue(c->ops, &p, input, output));
    return array_value(output);
}

/* ---- Several passes ---- */

/* Gives a scaled copy, since the libraries destroy it. They also assume that the frequencies 0 and
 * n/2 are those of a real signal, and differ if not. NumPy ignores the rest, so it is removed. */
static pk_value prepare_half_spectrum(op_call *c, const transform *t, pk_value x, double scale)
{
    x = CALL(c, multiply, x, pk_float(scale));
    int64_t n = t->sizes[t->count - 1];
    pk_value edges = call_slice(c, x, (size_t)t->axes[t->count - 1], 0, n % 2 ? 1 : 2, n / 2);
    if (t->count == 1) {
        CALL(c, fill, CALL(c, imag, edges), pk_int(0));
        return x;
    }
    pk_value others = call_integers(c, t->axes, t->count - 1);
    pk_value mirrored = CALL(c, roll, CALL(c, flip, edges, others), pk_int(1), others);
    CALL(c, multiply, CALL(c, add, edges, CALL(c, conj, mirrored)), pk_float(0.5), edges);
    return x;
}

/* Each pass takes the last axes that are left. The real pass is the first, or else the last. */
static pk_value run_passes(op_call *c, const transform *t, pk_value x, double scale)
{
    size_t passes = (t->count + FFT_MAX_RANK - 1) / FFT_MAX_RANK, mark = c->kept_count;
    bool ends_real = t->kind == FFT_TO_REAL;
    for (size_t i = 0; i < passes; i++) {
        size_t nth = ends_real ? passes - 1 - i : i, end = t->count - nth * FFT_MAX_RANK;
        transform part;
        part.kind = nth == 0 || t->kind == FFT_BACKWARD ? t->kind
                    : ends_real                         ? FFT_BACKWARD
                                                        : FFT_FORWARD;
        part.count = end < FFT_MAX_RANK ? end : FFT_MAX_RANK;
        memcpy(part.axes, t->axes + end - part.count, part.count * sizeof *t->axes);
        memcpy(part.sizes, t->sizes + end - part.count, part.count * sizeof *t->sizes);
        if (part.kind == FFT_TO_REAL)
            x = prepare_half_spectrum(c, &part, x, scale);
        x = call_release_since(c, mark, run_pass(c, &part, x));
    }
    return ends_real || scale == 1 ? x : CALL(c, multiply, x, pk_float(scale));
}

/* Leaves out the axes of size 1, and sorts the others, so that packed arrays need no copy. */
static void simplify(transform *t)
{
    int64_t sizes[ARRAY_MAX_RANK] = {0}, halved = -1;
    for (size_t i = 0; i < t->count; i++)
        sizes[t->axes[i]] = t->sizes[i];
    if (t->kind >= FFT_FROM_REAL && t->sizes[t->count - 1] > 1)
        halved = t->axes[t->count - 1];
    else if (t->kind >= FFT_FROM_REAL)
        t->kind = t->kind == FFT_FROM_REAL ? FFT_FORWARD : FFT_BACKWARD;
    t->count = 0;
    for (int64_t d = 0; d < ARRAY_MAX_RANK; d++) {
        if (sizes[d] > 1 && d != halved)
            t->axes[t->count++] = d;
    }
    if (halved >= 0)
        t->axes[t->count++] = halved;
    for (size_t i = 0; i < t->count; i++)
        t->sizes[i] = sizes[t->axes[i]];
}

/* ---- Arguments ---- */

static void read_axes(op_call *c, const array *a, pk_value sizes, pk_value axes, transform *t)
{
    extents listed = {.rank = 0}, given = {.rank = 0};
    uint64_t named;
    if (!(c->variant & SEVERAL_AXES)) {
        listed.sizes[listed.rank++] = (int64_t)call_axis(c, axes, a->rank);
        if (sizes.tag != PK_NIL)
            given.sizes[given.rank++] = call_integer(c, sizes, "n", 1, INT64_MAX);
    } else {
        if (sizes.tag != PK_NIL)
            (void)ATTEMPT(c, arguments_sizes(sizes, "a size", -1, &given));
        listed.rank = c->variant & TWO_AXES ? 2 : sizes.tag != PK_NIL ? given.rank : a->rank;
        for (size_t i = 0; axes.tag == PK_NIL && call_ok(c) && i < listed.rank; i++)
            listed.sizes[i] =
                (int64_t)call_axis(c, pk_int((int64_t)i - (int64_t)listed.rank), a->rank);
        if (axes.tag != PK_NIL)
            (void)ATTEMPT(c, arguments_axes(axes, a->rank, &named, &listed));
    }
    if (sizes.tag != PK_NIL && given.rank != listed.rank)
        call_fail(c, PK_ERR_VALUE, "'s' has %zu sizes for %zu axes", given.rank, listed.rank);
    if (!listed.rank && t->kind >= FFT_FROM_REAL)
        call_fail(c, PK_ERR_VALUE, "a real transform needs an axis");
    for (t->count = 0; call_ok(c) && t->count < listed.rank; t->count++) {
        size_t i = t->count;
        int64_t whole = a->shape[t->axes[i] = listed.sizes[i]];
        if (sizes.tag != PK_NIL)
            t->sizes[i] = given.sizes[i] < 0 ? whole : given.sizes[i];
        else
            t->sizes[i] = t->kind == FFT_TO_REAL && i + 1 == listed.rank ? 2 * (whole - 1) : whole;
        if (t->sizes[i] < 1)
            call_fail(c, PK_ERR_VALUE, "axis %" PRId64 " would have no points", t->axes[i]);
    }
}

/* Cuts the input or pads it with zeros, and converts it. */
static pk_value resize(op_call *c, const transform *t, pk_value x, pk_type type)
{
    extents shape;
    extents_of(value_array(x), &shape);
    bool grows = false;
    for (size_t i = 0; i < t->count; i++) {
        int64_t *size = &shape.sizes[t->axes[i]], had = *size;
        *size = t->kind == FFT_TO_REAL && i + 1 == t->count ? t->sizes[i] / 2 + 1 : t->sizes[i];
        grows |= *size > had;
        if (*size < had)
            x = call_slice(c, x, (size_t)t->axes[i], 0, *size, 1);
    }
    if (!grows)
        return call_cast(c, x, type);
    pk_value padded = call_new_array(c, type, shape.sizes, shape.rank);
    const array *whole = call_array(c, padded);
    call_store(c, call_view(c, whole, 0, call_array(c, x)->shape, whole->strides, whole->rank), x);
    return padded;
}

static double scale_of(op_call *c, const transform *t, pk_value norm)
{
    enum { BACKWARD, ORTHO, FORWARD };
    int scaled = call_choice(c, norm, "norm", "backward|ortho|forward");
    bool is_inverse =
        (t->kind == FFT_BACKWARD || t->kind == FFT_TO_REAL) == !(c->variant & HERMITIAN);
    double points = 1;
    for (size_t i = 0; i < t->count; i++)
        points *= (double)t->sizes[i];
    return scaled == ORTHO ? 1 / sqrt(points) : is_inverse == (scaled == BACKWARD) ? 1 / points : 1;
}

/* A transform of no elements, or of single points. */
static pk_value copy_instead(op_call *c, const transform *t, pk_value x, pk_type type)
{
    extents shape;
    extents_of(call_array(c, x), &shape);
    if (t->kind >= FFT_FROM_REAL) {
        int64_t n = t->sizes[t->count - 1];
        shape.sizes[t->axes[t->count - 1]] = t->kind == FFT_TO_REAL ? n : n / 2 + 1;
    }
    return t->count ? call_new_array(c, type, shape.sizes, shape.rank) : CALL(c, copy, x);
}

static pk_value fft(op_call *c, const pk_value *args)
{
    enum { X, SIZES, AXES, NORM };
    const array *a = value_array(args[X]);
    transform t = {c->variant & KIND_BITS};
    if (t.kind == FFT_FROM_REAL && element_is_complex(a->type))
        return call_fail(c, PK_ERR_TYPE, "the input must be real, not %s", pk_type_name(a->type));
    read_axes(c, a, args[SIZES], args[AXES], &t);
    double scale = scale_of(c, &t, args[NORM]);
    if (!call_ok(c))
        return pk_nil();
    pk_type type = element_is_inexact(a->type) ? element_complex_type(a->type) : PK_TYPE_COMPLEX128;
    pk_type real = element_real_type(type), result = t.kind == FFT_TO_REAL ? real : type;
    bool starts_real = t.kind == FFT_FROM_REAL && t.sizes[t.count - 1] > 1;
    pk_value x = resize(c, &t, args[X], starts_real ? real : type);
    if (c->variant == (FFT_TO_REAL | HERMITIAN))
        x = CALL(c, conj, x);
    simplify(&t);
    x = t.count && call_array(c, x)->element_count ? run_passes(c, &t, x, scale)
                                                   : copy_instead(c, &t, x, result);
    if (c->variant == (FFT_FROM_REAL | HERMITIAN))
        x = CALL(c, conj, x);
    if (result == real && t.kind != FFT_TO_REAL)
        x = CALL(c, real, x);
    return call_packed(c, x, result);
}

/* ---- Frequencies ---- */

static pk_value frequencies(op_call *c, const pk_value *args)
{
    enum { N, D, DTYPE, DEVICE };
    int64_t n = call_integer(c, args[N], "n", 1, INT64_MAX - 1);
    double spacing = call_real(c, args[D], "d");
    pk_type type = call_type(c, args[DTYPE], PK_TYPE_FLOAT64);
    if (!element_is_float(type))
        return call_fail(c, PK_ERR_TYPE, "frequencies are floats, not %s", pk_type_name(type));
    if (spacing == 0)
        return call_fail(c, PK_ERR_VALUE, "the spacing cannot be 0");
    bool is_half = c->variant == FFT_FROM_REAL;
    pk_value k = CALL(c, arange, pk_int(is_half ? n / 2 + 1 : n), NAMED(device, args[DEVICE]));
    if (!is_half)
        k = FORMULA(c, "where(2 * k < n, k, k - n)", k, pk_int(n));
    return call_cast(c, CALL(c, multiply, k, pk_float(1 / ((double)n * spacing))), type);
}

static pk_value shift(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    uint64_t named = 0;
    int64_t axes[ARRAY_MAX_RANK], shifts[ARRAY_MAX_RANK];
    size_t count = 0;
    if (!ATTEMPT(c, arguments_axes(args[1], a->rank, &named, NULL)) || !named)
        return CALL(c, copy, args[0]);
    for (; named; named &= named - 1, count++) {
        axes[count] = __builtin_ctzll(named);
        shifts[count] = c->variant * (a->shape[axes[count]] / 2);
    }
    return CALL(c, roll, args[0], call_integers(c, shifts, count),
                NAMED(axis, call_integers(c, axes, count)));
}

#define ONE "@x|a, n=nil, axis=-1, norm='backward', out=nil"
#define SEVERAL "@x|a, s=nil, axes=nil, norm='backward', out=nil"
#define FREQUENCIES "n, d=1.0, *, dtype=nil, device=nil"
// clang-format off
#define FAMILY(name, kind, help)                                                                   \
    {"fft." #name, ONE, help ", along one axis", fft, kind},                                       \
    {"fft." #name "2", SEVERAL, help ", along two axes", fft, (kind) | SEVERAL_AXES | TWO_AXES},   \
    {"fft." #name "n", SEVERAL, help ", along several axes", fft, (kind) | SEVERAL_AXES}
// clang-format on

const function_row fft_functions[] = {
    {"fft", NULL, "discrete Fourier transforms"},
    FAMILY(fft, FFT_FORWARD, "gives the Fourier transform"),
    FAMILY(ifft, FFT_BACKWARD, "gives the inverse Fourier transform"),
    FAMILY(rfft, FFT_FROM_REAL, "gives half the spectrum of real numbers"),
    FAMILY(irfft, FFT_TO_REAL, "gives the real numbers with this half spectrum"),
    {"fft.hfft", ONE, "gives the real spectrum of a Hermitian signal, from half of it", fft,
     FFT_TO_REAL | HERMITIAN},
    {"fft.ihfft", ONE, "is the inverse of hfft", fft, FFT_FROM_REAL | HERMITIAN},
    {"fft.fftfreq", FREQUENCIES, "gives the frequencies of fft's result", frequencies, FFT_FORWARD},
    {"fft.rfftfreq", FREQUENCIES, "gives the frequencies of rfft's result", frequencies,
     FFT_FROM_REAL},
    {"fft.fftshift", "@x, axes=nil", "moves the frequency 0 to the centre", shift, 1},
    {"fft.ifftshift", "@x, axes=nil", "is the inverse of fftshift", shift, -1},
    {NULL},
};
