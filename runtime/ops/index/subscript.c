/* subscript.c: NumPy's indexing, for reading and for assignment.
 *
 * Integers, slices, new axes and the ellipsis give a view. Index arrays and masks, the *picks*,
 * then choose among that view's elements. */
#include "array/layout.h"
#include "array/view.h"
#include "core/element.h"
#include "core/outgoing.h"
#include "ops/index/selection.h"

#include <inttypes.h>

enum { MAX_SUBSCRIPTS = 2 * ARRAY_MAX_RANK + 1 };

/* ---- Integers and slices ---- */

static inline int64_t clamp_bound(const pk_value *bound, int64_t otherwise, int64_t length,
                                  int64_t step)
{
    if (bound->tag == PK_NIL)
        return otherwise;
    int64_t at = bound->as.i < 0 ? bound->as.i + length : bound->as.i;
    return at < 0 ? -(step < 0) : at >= length ? length - (step < 0) : at;
}

/* Whether each part of the slice is nil or a valid integer. */
static inline bool is_plain(const pk_subscript *s)
{
    return (s->value.tag == PK_NIL || s->value.tag == PK_INT) &&
           (s->stop.tag == PK_NIL || s->stop.tag == PK_INT) &&
           (s->step.tag == PK_NIL ||
            (s->step.tag == PK_INT && s->step.as.i && s->step.as.i != INT64_MIN));
}

static inline pk_range plain_range(const pk_subscript *s, int64_t length)
{
    int64_t step = s->step.tag == PK_NIL ? 1 : s->step.as.i;
    int64_t start = clamp_bound(&s->value, step < 0 ? length - 1 : 0, length, step);
    int64_t stop = clamp_bound(&s->stop, step < 0 ? -1 : length, length, step);
    int64_t span = step < 0 ? start - stop : stop - start;
    int64_t count = span <= 0 ? 0 : imaxabs(step) == 1 ? span : (span - 1) / imaxabs(step) + 1;
    return (pk_range){count ? start : 0, count, count > 1 ? step : 1};
}

static pk_status make_plain(pk_value *part, const char *what, int64_t min)
{
    int64_t number;
    if (part->tag == PK_NIL)
        return PK_OK;
    TRY(element_integer(*part, what, min, INT64_MAX, &number));
    *part = pk_int(number);
    return PK_OK;
}

static pk_status read_slice(pk_subscript s, int64_t length, pk_range *out)
{
    TRY(make_plain(&s.value, "a slice's bound", INT64_MIN));
    TRY(make_plain(&s.stop, "a slice's bound", INT64_MIN));
    TRY(make_plain(&s.step, "a slice's step", -INT64_MAX));
    if (!is_plain(&s))
        return error_set(PK_ERR_VALUE, "a slice's step cannot be 0");
    *out = plain_range(&s, length);
    return PK_OK;
}

pk_status index_range(const pk_subscript *s, int64_t length, pk_range *out)
{
    if (s->kind == PK_SUBSCRIPT_SLICE)
        return read_slice(*s, length, out);
    int64_t index;
    TRY(element_integer(s->value, "an index", INT64_MIN, INT64_MAX, &index));
    *out = (pk_range){index < 0 && index >= -length ? index + length : index, 1};
    return value_check_index(out->start, length);
}

/* ---- Reading the subscripts ---- */

typedef struct {
    const array *index;
    size_t axis;  /* the first one that it indexes, in the user's array */
    size_t first; /* the same, in the view */
} pick;

typedef struct {
    const array *target;
    layout view;
    size_t axis; /* the target's next */
    bool has_ellipsis;
    pick picks[ARRAY_MAX_RANK];
    size_t pick_count;
    size_t place; /* of the picks' dimensions in the result */
} key;

static bool is_mask(const array *a)
{
    return a->type == PK_TYPE_BOOL;
}

/* How many dimensions of the view a pick indexes. A mask of rank 0 gets a new one. */
static size_t axes_of(const array *index)
{
    return is_mask(index) && index->rank ? index->rank : 1;
}

/* Gives nil, an integer or an array. */
static pk_value read_value(op_call *c, pk_value value)
{
    if (value.tag == PK_NIL || value.tag == PK_INT)
        return value;
    if (value.tag == PK_HOST)
        (void)ATTEMPT(c, element_unwrap(&value));
    bool is_array = value_is_rank_0(value) ? is_mask(value_array(value))
                                           : value.tag == PK_BOOL || value_has_memory(value) ||
                                                 pk_traits(value) & PK_SEQUENCE;
    return is_array ? array_value(selection_read_index(c, value))
                    : pk_int(call_integer(c, value, "an index", INT64_MIN, INT64_MAX));
}

static inline pk_status add_dimension(key *k, int64_t size, int64_t stride)
{
    if (k->view.rank == ARRAY_MAX_RANK)
        return error_set(PK_ERR_INDEX, "an array has at most %d dimensions", ARRAY_MAX_RANK);
    k->view.shape[k->view.rank] = size;
    k->view.strides[k->view.rank++] = stride;
    return PK_OK;
}

static inline pk_status add_whole_axes(key *k, size_t count)
{
    for (; count; count--, k->axis++)
        TRY(add_dimension(k, k->target->shape[k->axis], k->target->strides[k->axis]));
    return PK_OK;
}

static inline pk_status add_range(key *k, pk_range range)
{
    int64_t stride = k->target->strides[k->axis++];
    k->view.offset += (size_t)(range.start * stride);
    return add_dimension(k, range.count, stride * range.step);
}

static pk_status add_slice(key *k, const pk_subscript *s)
{
    pk_range range;
    TRY(read_slice(*s, k->target->shape[k->axis], &range));
    return add_range(k, range);
}

static inline pk_status add_integer(key *k, int64_t index)
{
    int64_t length = k->target->shape[k->axis];
    if (index < -length || index >= length)
        return k->target->rank == 1 ? value_check_index(index, length)
                                    : bounds_refuse(index, k->axis, length);
    k->view.offset +=
        (size_t)((index < 0 ? index + length : index) * k->target->strides[k->axis++]);
    return PK_OK;
}

/* As in NumPy, a mask's dimension of size 0 matches any size. */
static pk_status add_pick(key *k, const array *index)
{
    pick p = {index, k->axis, k->view.rank};
    TRY(is_mask(index) && !index->rank ? add_dimension(k, 1, 0)
                                       : add_whole_axes(k, axes_of(index)));
    k->picks[k->pick_count++] = p;
    for (size_t d = 0; is_mask(index) && d < index->rank; d++) {
        int64_t *size = &k->view.shape[p.first + d];
        if (index->shape[d] && index->shape[d] != *size)
            return error_set(PK_ERR_INDEX,
                             "a mask of length %" PRId64 " does not match length %" PRId64
                             " along axis %zu",
                             index->shape[d], *size, p.axis + d);
        *size = index->shape[d];
    }
    return PK_OK;
}

static inline const array *start_key(key *k, pk_value target)
{
    k->target = value_array(target);
    k->axis = k->pick_count = k->place = 0;
    k->has_ellipsis = false;
    layout_of_array(k->target, &k->view);
    k->view.rank = 0;
    return k->target;
}

/* The fast path, for plain integers and slices, and an ellipsis that stands for some dimension.
 * False if there is anything else, or an error. */
static inline __attribute__((always_inline)) bool
read_plain_key(pk_value target, const pk_subscript *s, size_t count, key *k)
{
    if (target.tag != PK_ARRAY || !count || count > start_key(k, target)->rank)
        return false;
    for (pk_status status; count--; s++) {
        if (s->kind == PK_SUBSCRIPT_SLICE && is_plain(s)) {
            status = add_range(k, plain_range(s, k->target->shape[k->axis]));
        } else if (s->kind == PK_SUBSCRIPT_VALUE && s->value.tag == PK_INT) {
            status = add_integer(k, s->value.as.i);
        } else if (s->kind == PK_SUBSCRIPT_ELLIPSIS && !k->has_ellipsis) {
            k->has_ellipsis = true;
            status = add_whole_axes(k, k->target->rank - k->axis - count);
        } else {
            return false;
        }
        if (status != PK_OK)
            return false;
    }
    return add_whole_axes(k, k->target->rank - k->axis) == PK_OK;
}

/* Stores each subscript's value, and gives the number of axes that they index. */
static size_t read_values(op_call *c, key *k, const pk_subscript *subscripts, size_t count,
                          pk_value *values)
{
    size_t named = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = pk_nil();
        if (subscripts[i].kind == PK_SUBSCRIPT_SLICE) {
            named++;
        } else if (subscripts[i].kind == PK_SUBSCRIPT_VALUE) {
            const array *a = value_array(values[i] = read_value(c, subscripts[i].value));
            named += a && is_mask(a) ? a->rank : values[i].tag != PK_NIL;
        } else if (subscripts[i].kind != PK_SUBSCRIPT_ELLIPSIS) {
            call_fail(c, PK_ERR_VALUE, "%d is no pk_subscript_kind", (int)subscripts[i].kind);
        } else if (k->has_ellipsis) {
            call_fail(c, PK_ERR_INDEX, "an index can have only one ellipsis");
        } else {
            k->has_ellipsis = true;
        }
    }
    return named;
}

/* NumPy's rule: if the picks and the integers stand together, the picks' dimensions go there.
 * Otherwise they go first. */
static pk_status read_key(op_call *c, pk_value target, const pk_subscript *subscripts, size_t count,
                          key *k)
{
    const array *a = start_key(k, target);
    pk_value values[MAX_SUBSCRIPTS];
    if (count > MAX_SUBSCRIPTS)
        return error_set(PK_ERR_INDEX, "%zu subscripts are too many for any array", count);
    size_t named = read_values(c, k, subscripts, count, values);
    TRY(c->status);
    if (named > a->rank)
        return error_set(PK_ERR_INDEX,
                         "%zu subscripts are too many: this array has %zu dimension%s", named,
                         a->rank, a->rank == 1 ? "" : "s");
    for (size_t i = 0, groups = 0; i < count; i++) {
        if (values[i].tag != PK_NIL && (!i || values[i - 1].tag == PK_NIL))
            k->place = groups++ ? 0 : k->view.rank;
        if (subscripts[i].kind == PK_SUBSCRIPT_SLICE)
            TRY(add_slice(k, &subscripts[i]));
        else if (subscripts[i].kind == PK_SUBSCRIPT_ELLIPSIS)
            TRY(add_whole_axes(k, a->rank - named));
        else if (values[i].tag == PK_NIL)
            TRY(add_dimension(k, 1, 0));
        else
            TRY(values[i].tag == PK_INT ? add_integer(k, values[i].as.i)
                                        : add_pick(k, value_array(values[i])));
    }
    return add_whole_axes(k, a->rank - k->axis);
}

/* ---- Picks ---- */

/* The view, with the dimensions that the picks index moved together, to their place. */
static const array *arrange(op_call *c, const key *k)
{
    uint64_t picked = 0;
    for (const pick *p = k->picks; p < k->picks + k->pick_count; p++)
        picked |= UINT64_MAX >> (ARRAY_MAX_RANK - axes_of(p->index)) << p->first;
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    size_t next_picked = k->place, next = 0;
    for (size_t d = 0; d < k->view.rank; d++) {
        next += next == k->place && !(picked >> d & 1) ? (size_t)__builtin_popcountll(picked) : 0;
        size_t to = picked >> d & 1 ? next_picked++ : next++;
        shape[to] = k->view.shape[d];
        strides[to] = k->view.strides[d];
    }
    return call_array(c, call_view(c, k->target, (int64_t)(k->view.offset - k->target->offset),
                                   shape, strides, k->view.rank));
}

/* Checks the picks, and joins them. */
static selection select_picks(op_call *c, const key *k, const array *view)
{
    selection s = {view, k->place};
    const array *indices[ARRAY_MAX_RANK];
    extents shape = {0};
    for (size_t i = 0; i < k->pick_count; i++) {
        const array *a = k->picks[i].index;
        indices[i] = a = is_mask(a) ? call_array(c, mask_compress(c, array_value(a), pk_nil())) : a;
        if (call_ok(c) && extents_broadcast(&shape, a->shape, a->rank) != PK_OK)
            c->status = error_prefix(PK_ERR_INDEX, "the index arrays' ");
    }
    bool is_empty = false;
    for (size_t d = 0; d < shape.rank; d++)
        is_empty |= !shape.sizes[d];
    for (size_t i = 0; i < k->pick_count && call_ok(c); i++) {
        const pick *p = &k->picks[i];
        bool is_distinct = is_empty || is_mask(p->index) ||
                           bounds_check(c, p->index, p->axis, k->target->shape[p->axis]);
        selection_add_flat(c, &s, axes_of(p->index), array_value(indices[i]), is_distinct);
    }
    return s;
}

static const array *lone_mask(const key *k)
{
    return k->pick_count == 1 && is_mask(k->picks[0].index) ? k->picks[0].index : NULL;
}

/* ---- Reading ---- */

static inline pk_status get_view(const key *k, pk_value *out)
{
    *out = pk_nil();
    return array_get_part(k->target, &k->view, k->target->rank && !k->has_ellipsis, out);
}

static pk_value get(op_call *c, const key *k)
{
    pk_value made = pk_nil();
    if (!k->pick_count)
        return MAKE(c, made, get_view(k, &made));
    const array *view = arrange(c, k), *mask = lone_mask(k);
    if (mask && axes_of(mask) == view->rank)
        return mask_compress(c, array_value(mask), array_value(view));
    selection s = select_picks(c, k, view);
    return call_ok(c) ? selection_gather(c, &s) : pk_nil();
}

/* ---- Assignment ---- */

/* If every picked position gets the same values, this is a `where`, which needs no count. False if
 * it is not. */
static bool assign_where(op_call *c, const key *k, const array *view, pk_value values)
{
    const array *mask = lone_mask(k), *given = value_array(values);
    if (!mask || !call_ok(c))
        return false;
    size_t after = view->rank - k->place - axes_of(mask);
    if (given && given->rank > after && given->shape[given->rank - after - 1] != 1)
        return false;
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    if (given) {
        extents result = {k->place + 1 + after};
        for (size_t d = 0; d < result.rank; d++)
            result.sizes[d] =
                d == k->place ? 1 : view->shape[d < k->place ? d : d + axes_of(mask) - 1];
        given = scatter_broadcast(c, given, &result);
        for (size_t d = 0; d < view->rank && call_ok(c); d++) {
            bool is_picked = d >= k->place && d < view->rank - after;
            strides[d] = is_picked ? 0 : given->strides[d < k->place ? d : d + 1 - axes_of(mask)];
        }
        values = call_view(c, given, 0, view->shape, strides, view->rank);
    }
    for (size_t d = 0; d < mask->rank + after; d++) {
        shape[d] = d < mask->rank ? mask->shape[d] : 1;
        strides[d] = d < mask->rank ? mask->strides[d] : 0;
    }
    CALL(c, where, call_view(c, mask, 0, shape, strides, mask->rank + after), values,
         array_value(view), NAMED(out, array_value(view)));
    return true;
}

static void set(op_call *c, const key *k, pk_value source)
{
    if (!k->pick_count) {
        c->status = array_set_part(k->target, &k->view, source);
        return;
    }
    const array *view = arrange(c, k);
    pk_value values = scatter_convert(c, k->target, source);
    if (assign_where(c, k, view, values))
        return;
    selection s = select_picks(c, k, view);
    if (call_ok(c))
        scatter_assign(c, &s, values);
}

/* With no picks, a new axis with the one index 0 stands in. */
void subscript_apply(op_call *c, pk_value target, const pk_subscript *subscripts, size_t count,
                     operation op, pk_value values)
{
    key k;
    if (!ATTEMPT(c, read_key(c, target, subscripts, count, &k)))
        return;
    selection s = select_picks(c, &k, arrange(c, &k));
    if (!k.pick_count)
        s = (selection){s.view, .index = call_array(c, pk_int(0)), .length = 1,
                        .is_distinct = true};
    if (call_ok(c))
        scatter_apply(c, &s, op, values);
}

/* ---- Entry points ---- */

static bool begin(op_call *c, pk_value target, const pk_subscript *subscripts, size_t count, key *k)
{
    array *a = value_array(target);
    call_begin(c, a ? view_assigner_user(a) : NULL);
    return ATTEMPT(c, a ? PK_OK : array_argument(target, "indexing", &a)) &&
           ATTEMPT(c, read_key(c, target, subscripts, count, k));
}

static inline __attribute__((always_inline)) pk_status
get_for(bool is_host, pk_value target, const pk_subscript *subscripts, size_t count, pk_value *out)
{
    op_call c;
    key k;
    if (read_plain_key(target, subscripts, count, &k))
        return get_view(&k, out);
    TRY(call_end(&c, begin(&c, target, subscripts, count, &k) ? get(&c, &k) : pk_nil(), out));
    return is_host ? outgoing_convert(out) : PK_OK;
}

pk_status index_get(pk_value target, const pk_subscript *subscripts, size_t count, pk_value *out)
{
    return get_for(false, target, subscripts, count, out);
}

pk_status pk_index_get(pk_value target, const pk_subscript *subscripts, size_t count, pk_value *out)
{
    return get_for(true, target, subscripts, count, out);
}

pk_status pk_index_set(pk_value target, const pk_subscript *subscripts, size_t count,
                       pk_value source)
{
    op_call c;
    key k;
    if (read_plain_key(target, subscripts, count, &k))
        return array_set_part(k.target, &k.view, source);
    if (begin(&c, target, subscripts, count, &k))
        set(&c, &k, source);
    return call_end(&c, pk_nil(), &source);
}
