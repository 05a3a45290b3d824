/* validity.c: a sorted list of spans that covers the buffer.
 *
 * Invariant: no span is empty, and neighbours differ. */
#include "array/memory/validity.h"

#include "core/error.h"

#include <stdlib.h>
#include <string.h>

void validity_init(validity *v, size_t size)
{
    v->spans = v->inline_spans;
    v->capacity = VALIDITY_INLINE_SPANS;
    v->count = 1;
    v->spans[0] = (validity_span){size, VALID_ZERO};
}

void validity_free(validity *v)
{
    if (v->spans != v->inline_spans)
        free(v->spans);
}

static size_t span_holding(const validity *v, size_t offset)
{
    size_t low = 0, high = v->count - 1;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (v->spans[middle].end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static byte_range span_range(const validity *v, size_t i)
{
    return (byte_range){i ? v->spans[i - 1].end : 0, v->spans[i].end};
}

unsigned validity_at(const validity *v, size_t offset, byte_range *stretch)
{
    size_t i = span_holding(v, offset);
    *stretch = span_range(v, i);
    return v->spans[i].valid;
}

bool validity_next_lacking(const validity *v, byte_range *rest, unsigned wanted,
                           byte_range *stretch, unsigned *valid)
{
    for (size_t i = span_holding(v, rest->begin); rest->begin < rest->end; i++) {
        *stretch = range_intersect(span_range(v, i), *rest);
        *valid = v->spans[i].valid;
        rest->begin = stretch->end;
        if (!(*valid & wanted))
            return true;
    }
    return false;
}

bool validity_covers(const validity *v, byte_range range, unsigned wanted)
{
    if (v->count == 1 && v->spans->valid & wanted)
        return true;
    byte_range stretch;
    unsigned valid;
    return !validity_next_lacking(v, &range, wanted, &stretch, &valid);
}

bool validity_touches(const validity *v, byte_range range, unsigned wanted)
{
    size_t i = span_holding(v, range.begin);
    while (!(v->spans[i].valid & wanted) && v->spans[i].end < range.end)
        i++;
    return v->spans[i].valid & wanted;
}

pk_status validity_reserve(validity *v, size_t updates)
{
    size_t needed = v->count + 2 * updates;
    if (needed <= v->capacity)
        return PK_OK;
    validity_span *spans = malloc(2 * needed * sizeof *spans);
    if (!spans)
        return error_no_memory();
    memcpy(spans, v->spans, v->count * sizeof *spans);
    validity_free(v);
    v->spans = spans;
    v->capacity = 2 * needed;
    return PK_OK;
}

/* Makes `offset` the start of a span, and gives that span's index. */
static size_t split_at(validity *v, size_t offset)
{
    if (offset == v->spans[v->count - 1].end)
        return v->count;
    size_t i = span_holding(v, offset);
    if (span_range(v, i).begin == offset)
        return i;
    memmove(&v->spans[i + 1], &v->spans[i], (v->count++ - i) * sizeof *v->spans);
    v->spans[i].end = offset;
    return i + 1;
}

void validity_update(validity *v, byte_range range, unsigned keep, unsigned add)
{
    bool changes_nothing = v->count == 1 && ((v->spans->valid & keep) | add) == v->spans->valid;
    if (changes_nothing || range.begin == range.end)
        return;
    size_t first = split_at(v, range.begin), end = split_at(v, range.end);
    for (size_t i = first; i < end; i++)
        v->spans[i].valid = (v->spans[i].valid & keep) | add;

    /* Only the changed spans and their two neighbours can have become equal. */
    size_t last_kept = first ? first - 1 : 0, stop = end < v->count ? end + 1 : end;
    for (size_t i = last_kept + 1; i < stop; i++) {
        if (v->spans[i].valid != v->spans[last_kept].valid)
            last_kept++;
        v->spans[last_kept] = v->spans[i];
    }
    size_t after = v->count - stop;
    if (after)
        memmove(&v->spans[last_kept + 1], &v->spans[stop], after * sizeof *v->spans);
    v->count = last_kept + 1 + after;
}
