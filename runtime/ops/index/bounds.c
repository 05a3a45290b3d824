/* bounds.c: finds the range of an index array, with no wait where that is possible.
 *
 * What a wait has found is remembered under the array's stamp, which any write changes. So a loop
 * that uses the same indices, or the same mask, waits only once. */
#include "array/pending.h"
#include "array/transfer/kernel_copy.h"
#include "array/view.h"
#include "core/digest.h"
#include "core/element.h"
#include "ops/index/kernels.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    REMEMBERED = 64,
    /* Beyond this many elements, waiting for the device is quicker than a scan on the host. */
    HOST_SCAN = 1 << 15
};

/* ---- Remembering ---- */

/* The latest findings. It needs the context's lock. */
struct bounds_memo {
    fingerprint keys[REMEMBERED];
    bounds found[REMEMBERED];
    size_t count; /* of all that were ever added */
};

uint64_t bounds_stamp(op_call *c, const array *a)
{
    uint64_t stamp = 0;
    if (ATTEMPT(c, array_check_usable(c->ops->arrays, a)))
        c->status = view_stamp(a, &stamp);
    return stamp;
}

static bool is_whole(const array *a)
{
    return a->is_contiguous && range_size(a->range) == pending_buffer_bytes(a->buffer);
}

/* Names the elements of a view, or else all those of its buffer. */
static fingerprint key_of(const array *a, uint64_t stamp, bool whole)
{
    uint64_t words[3 + 2 * ARRAY_MAX_RANK];
    memcpy(words, (uint64_t[]){stamp, a->type, a->offset}, 3 * sizeof *words);
    memcpy(words + 3, a->shape, a->rank * sizeof *words);
    memcpy(words + 3 + a->rank, a->strides, a->rank * sizeof *words);
    return fingerprint_bytes(words, (whole ? 2 : 3 + 2 * a->rank) * sizeof *words);
}

static void remember(op_call *c, const array *a, uint64_t stamp, bounds found)
{
    if (!stamp || !call_ok(c))
        return;
    fingerprint key = key_of(a, stamp, is_whole(a));
    sched_lock(array_scheduler(a));
    struct bounds_memo *memo = c->ops->bounds;
    if (memo || (memo = c->ops->bounds = calloc(1, sizeof *memo))) {
        memo->keys[memo->count % REMEMBERED] = key;
        memo->found[memo->count++ % REMEMBERED] = found;
    }
    sched_unlock(array_scheduler(a));
}

static bool recall(op_call *c, const array *a, uint64_t stamp, bool whole, bounds *out)
{
    if (!stamp || !call_ok(c))
        return false;
    fingerprint key = key_of(a, stamp, whole || is_whole(a));
    bool is_known = false;
    sched_lock(array_scheduler(a));
    const struct bounds_memo *memo = c->ops->bounds;
    for (size_t age = 1; memo && age <= memo->count && age <= REMEMBERED && !is_known; age++) {
        size_t at = (memo->count - age) % REMEMBERED;
        if ((is_known = fingerprint_equals(memo->keys[at], key)))
            *out = memo->found[at];
    }
    sched_unlock(array_scheduler(a));
    return is_known;
}

pk_value index_note_positions(op_call *c, pk_value positions, int64_t length, bool are_distinct)
{
    const array *a = call_array(c, positions);
    remember(c, a, bounds_stamp(c, a), (bounds){0, length - 1, are_distinct});
    return positions;
}

int64_t bounds_count(op_call *c, const array *mask, uint64_t stamp, pk_value total)
{
    bounds known;
    if (recall(c, mask, stamp, false, &known) && bounds_stamp(c, mask) == stamp)
        return known.high;
    int64_t count = call_integer(c, total, "a count", 0, INT64_MAX);
    remember(c, mask, stamp, (bounds){count, count});
    return count;
}

/* ---- Measuring ---- */

static bool is_on_host(const array *a)
{
    layout elements;
    layout_of_array(a, &elements);
    return kernel_copy_residence(&elements) <= RESIDES_ON_BOTH;
}

/* Both give `is_distinct` if the elements strictly increase. As in NumPy, uint64 is read as
 * int64. */
static bounds measure_on_host(op_call *c, const array *a)
{
    bounds found = {INT64_MAX, INT64_MIN, true};
    int64_t *elements = malloc(a->element_count * sizeof *elements);
    pk_type type = a->type == PK_TYPE_UINT64 ? a->type : PK_TYPE_INT64;
    pk_memory memory = {sizeof memory, elements, type, 0, a->rank, a->shape};
    if (ATTEMPT(c, elements ? pk_array_read(array_value(a), &memory) : error_no_memory())) {
        for (const int64_t *i = elements; i < elements + a->element_count; i++) {
            found.is_distinct &= *i > found.high;
            found.low = *i < found.low ? *i : found.low;
            found.high = *i > found.high ? *i : found.high;
        }
    }
    free(elements);
    return found;
}

static bounds measure_on_device(op_call *c, const array *a)
{
    uint64_t words[3] = {0};
    pk_memory memory = {sizeof memory, words, PK_TYPE_UINT64, 0, 1, &(int64_t){COUNT_OF(words)}};
    pk_value found = call_new_array(c, memory.type, memory.shape, 1);
    a = call_array(c, call_packed(c, array_value(a), a->type));
    kernels_survey(c, MEASURE, a, a, (template_argument[4]){{value_array(found)}});
    (void)ATTEMPT(c, pk_array_read(found, &memory));
    return (bounds){(int64_t)(INT64_MAX - words[0]), (int64_t)(words[1] + (uint64_t)INT64_MIN),
                    !words[2]};
}

bounds bounds_measure(op_call *c, const array *a)
{
    bounds found = {0};
    /* What is remembered of booleans is their count. */
    uint64_t stamp = a->type == PK_TYPE_BOOL ? 0 : bounds_stamp(c, a);
    if (!call_ok(c) || (recall(c, a, stamp, false, &found) && found.is_exact))
        return found;
    bool is_quick = a->element_count <= HOST_SCAN && is_on_host(a);
    found = is_quick ? measure_on_host(c, a) : measure_on_device(c, a);
    found.is_exact = true;
    remember(c, a, stamp, found);
    return found;
}

/* ---- Checking ---- */

pk_status bounds_refuse(int64_t index, size_t axis, int64_t length)
{
    return error_set(PK_ERR_INDEX,
                     "index %" PRId64 " is out of range for length %" PRId64 " along axis %zu",
                     index, length, axis);
}

static bool fits(bounds b, int64_t length)
{
    return b.low >= -length && b.high < length;
}

bool bounds_check(op_call *c, const array *index, size_t axis, int64_t length)
{
    if (!call_ok(c) || !index->element_count)
        return true;
    const element_type_info *type = &element_types[index->type];
    if (type->min >= -length && type->max < (uint64_t)length)
        return false;
    bounds b;
    if (recall(c, index, bounds_stamp(c, index), true, &b) && fits(b, length))
        b.is_distinct &= index->is_contiguous || (index->rank == 1 && index->strides[0]);
    else
        b = bounds_measure(c, index);
    if (!fits(b, length))
        (void)ATTEMPT(c, bounds_refuse(b.high >= length ? b.high : b.low, axis, length));
    /* A negative index may name the same element as a positive one. */
    return b.is_distinct && (b.low >= 0 || b.high < 0);
}

const array *index_read_integers(op_call *c, pk_value given, const char *name)
{
    const array *a = call_array(c, given);
    /* A host's sequence has no type, so whole floats will do there. */
    if (given.tag != PK_ARRAY && !value_has_memory(given) && element_is_float(a->type))
        return selection_read_index(c, given);
    if (!element_is_integer(a->type))
        call_fail(c, PK_ERR_TYPE, "'%s' must hold integers, not %s", name, pk_type_name(a->type));
    return a;
}

const array *index_read_within(op_call *c, pk_value given, const char *name, const char *what,
                               int64_t low, int64_t high)
{
    const array *a = index_read_integers(c, given, name);
    if (!call_ok(c) || given.tag == PK_ARRAY || !a->element_count)
        return a;
    bounds b = {given.as.i, given.as.i};
    if (given.tag != PK_INT) {
        if (a->element_count > HOST_SCAN || !is_on_host(a))
            return a;
        b = measure_on_host(c, a);
    }
    if (b.low < low || b.high > high)
        call_fail(c, PK_ERR_INDEX, "%s %" PRId64 " is not between %" PRId64 " and %" PRId64, what,
                  b.high > high ? b.high : b.low, low, high);
    return a;
}
