/* strides.c: views with strides that the user chooses, and whether two views overlap. */
#include "array/view.h"
#include "ops/arguments.h"
#include "ops/functions/shape.h"

#include <inttypes.h>

static pk_value sliding_window_view(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    extents window, along;
    view_axes axes = {0};
    for (size_t d = 0; d < a->rank; d++) {
        shape_add_axis(c, &axes, a->shape[d], a->strides[d]);
        along.sizes[d] = (int64_t)d;
    }
    along.rank = a->rank;
    call_shape(c, args[1], &window);
    if (args[2].tag != PK_NIL)
        (void)ATTEMPT(c, arguments_sizes(args[2], "an axis", INT64_MIN, &along));
    if (window.rank != along.rank)
        return call_fail(c, PK_ERR_VALUE, "the window needs a size for each of %zu axes, not %zu",
                         along.rank, window.rank);
    for (size_t i = 0; i < window.rank; i++) {
        size_t d = call_axis(c, pk_int(along.sizes[i]), a->rank);
        if (!call_ok(c) || window.sizes[i] > axes.shape[d])
            return call_fail(c, PK_ERR_VALUE, "the window is larger than the array");
        axes.shape[d] -= window.sizes[i] - 1;
        shape_add_axis(c, &axes, window.sizes[i], a->strides[d]);
    }
    return shape_view(c, a, 0, &axes);
}

static pk_value as_strided(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]);
    extents shape, strides = {a->rank};
    extents_of(a, &shape);
    memcpy(strides.sizes, a->strides, a->rank * sizeof *a->strides);
    if (args[1].tag != PK_NIL)
        call_shape(c, args[1], &shape);
    if (args[2].tag != PK_NIL)
        (void)ATTEMPT(c, arguments_sizes(args[2], "a stride", -INT64_MAX, &strides));
    if (!call_ok(c) || shape.rank != strides.rank)
        return call_fail(c, PK_ERR_VALUE, "there must be a stride for each of %zu axes",
                         shape.rank);
    bool is_empty = false;
    for (size_t d = 0; d < shape.rank; d++)
        is_empty |= !shape.sizes[d];
    /* The bytes to spare before the first element, and after it. */
    int64_t size = (int64_t)a->element_size, reach;
    int64_t room[] = {(int64_t)(a->offset - a->range.begin),
                      (int64_t)(a->range.end - a->offset) - size};
    bool fits = is_empty || a->element_count;
    view_axes axes = {0};
    for (size_t d = 0; d < shape.rank; d++) {
        int64_t stride = is_empty || shape.sizes[d] == 1 ? 0 : strides.sizes[d];
        if (stride % size)
            return call_fail(c, PK_ERR_VALUE, "strides must be multiples of %" PRId64 " bytes",
                             size);
        fits = fits && !__builtin_mul_overflow(imaxabs(stride), shape.sizes[d] - 1, &reach) &&
               (is_empty || (room[stride > 0] -= reach) >= 0);
        shape_add_axis(c, &axes, shape.sizes[d], stride);
    }
    if (!fits)
        return call_fail(c, PK_ERR_INDEX, "the view would reach outside the array's memory");
    return shape_view(c, a, 0, &axes);
}

/* ---- Overlap ---- */

/* Each term is a step that may be taken up to `most` times. The longest steps come first. */
typedef struct {
    size_t count;
    struct {
        int64_t step, most;
    } terms[2 * ARRAY_MAX_RANK + 2];
} steps;

static void add_steps(steps *s, int64_t step, int64_t most)
{
    size_t at = 0;
    while (at < s->count && s->terms[at].step > step)
        at++;
    if (step && (at == s->count || s->terms[at].step != step)) {
        memmove(s->terms + at + 1, s->terms + at, (s->count++ - at) * sizeof *s->terms);
        s->terms[at].step = step;
        s->terms[at].most = 0;
    }
    s->terms[at].most += step ? most : 0;
}

/* Whether steps from term `at` on add up to `distance`. All of them together make `total`.
 * The ranks bound the depth. NOLINTNEXTLINE(misc-no-recursion) */
static bool can_reach(const steps *s, size_t at, int64_t distance, int64_t total)
{
    if (at == s->count)
        return !distance;
    int64_t step = s->terms[at].step, most = s->terms[at].most, rest = total - step * most;
    for (int64_t n = distance / step < most ? distance / step : most;
         n >= 0 && distance - n * step <= rest; n--) {
        if (can_reach(s, at + 1, distance - n * step, rest))
            return true;
    }
    return false;
}

/* A byte is shared if steps up from a's lowest byte meet steps down from b's highest. */
static pk_value shares_memory(op_call *c, const pk_value *args)
{
    const array *a = value_array(args[0]), *b = value_array(args[1]);
    bool may = a && b && a->element_count && b->element_count && view_may_overlap(a, b);
    bool is_exact = c->variant;
    if (!may || !is_exact || a->buffer != b->buffer)
        return pk_bool(may);
    steps s = {0};
    for (size_t i = 0; i < 2; i++) {
        const array *view = i ? b : a;
        add_steps(&s, 1, (int64_t)view->element_size - 1);
        for (size_t d = 0; d < view->rank; d++)
            add_steps(&s, imaxabs(view->strides[d]), view->shape[d] - 1);
    }
    return pk_bool(can_reach(&s, 0, (int64_t)(b->range.end - 1 - a->range.begin),
                             (int64_t)(range_size(a->range) + range_size(b->range) - 2)));
}

const function_row strides_functions[] = {
    {"sliding_window_view", "@x, window_shape, axis=nil", "gives a view of every window of a shape",
     sliding_window_view},
    {"as_strided", "@x, shape=nil, strides=nil, *, writeable=true",
     "gives a view with any shape, and strides in bytes", as_strided},
    {"shares_memory", "a, b", "tells whether two arrays have an element in common", shares_memory,
     true},
    {"may_share_memory", "a, b", "tells whether the bounds of two arrays overlap in memory",
     shares_memory},
    {NULL},
};
