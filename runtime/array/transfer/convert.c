/* convert.c: moves elements between two layouts in host memory, a row at a time. */
#include "array/layout.h"
#include "core/element.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    int64_t count, to_stride, from_stride;
} dimension;

/* The dimensions of a copy, innermost first, and its current position. */
typedef struct {
    size_t rank;
    dimension dimensions[ARRAY_MAX_RANK];
    int64_t index[ARRAY_MAX_RANK];
    int64_t to_offset, from_offset;
} row_walk;

/* Follows the order of `to` in memory, and joins dimensions into long rows. */
static void walk_start(row_walk *walk, const layout *to, const layout *from)
{
    dimension sorted[ARRAY_MAX_RANK];
    size_t count = 0;
    for (size_t d = 0; d < to->rank; d++) {
        if (to->shape[d] == 1)
            continue;
        size_t at = count++;
        for (; at && imaxabs(sorted[at - 1].to_stride) > imaxabs(to->strides[d]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = (dimension){to->shape[d], to->strides[d], from->strides[d]};
    }
    walk->rank = 1;
    walk->dimensions[0] = count ? sorted[0] : (dimension){1, 0, 0};
    walk->to_offset = walk->from_offset = 0;
    memset(walk->index, 0, count * sizeof *walk->index);
    for (size_t i = 1; i < count; i++) {
        dimension *inner = &walk->dimensions[walk->rank - 1];
        if (sorted[i].to_stride == inner->count * inner->to_stride &&
            sorted[i].from_stride == inner->count * inner->from_stride)
            inner->count *= sorted[i].count;
        else
            walk->dimensions[walk->rank++] = sorted[i];
    }
}

static bool walk_next(row_walk *walk)
{
    for (size_t d = 1; d < walk->rank; d++) {
        const dimension *dim = &walk->dimensions[d];
        bool wraps = ++walk->index[d] == dim->count;
        int64_t steps = wraps ? 1 - dim->count : 1;
        walk->to_offset += steps * dim->to_stride;
        walk->from_offset += steps * dim->from_stride;
        if (!wraps)
            return true;
        walk->index[d] = 0;
    }
    return false;
}

/* Moves a walk that has just started to its nth row. */
static void walk_seek(row_walk *walk, int64_t nth)
{
    for (size_t d = 1; d < walk->rank; d++) {
        const dimension *dim = &walk->dimensions[d];
        walk->index[d] = nth % dim->count;
        walk->to_offset += walk->index[d] * dim->to_stride;
        walk->from_offset += walk->index[d] * dim->from_stride;
        nth /= dim->count;
    }
}

/* Stores in the host's byte order. The same type goes by bits, so that a NaN keeps its payload. */
static pk_status convert(pk_type type, char *to, const layout *from, const char *at)
{
    char native[ELEMENT_MAX_SIZE];
    if (from->is_swapped) {
        at = memcpy(native, at, pk_type_size(from->type));
        element_swap_bytes(from->type, native);
    }
    if (type != from->type)
        return element_convert(type, to, from->type, at);
    memcpy(to, at, pk_type_size(type));
    return PK_OK;
}

pk_status layout_check_values(pk_type type, const layout *from)
{
    if (element_always_converts(type, from->type) || layout_count(from) == 0)
        return PK_OK;
    row_walk walk;
    walk_start(&walk, from, from);
    dimension row = walk.dimensions[0];
    do {
        for (int64_t i = 0; i < (row.from_stride ? row.count : 1); i++) {
            char unused[ELEMENT_MAX_SIZE];
            const char *at = from->data + walk.from_offset + i * row.from_stride;
            TRY(convert(type, unused, from, at));
        }
    } while (walk_next(&walk));
    return PK_OK;
}

/* Inlined with a constant size, each memcpy is one move. */
static inline void move_each(char *to, const char *from, dimension row, size_t size)
{
    for (int64_t i = 0; i < row.count; i++)
        memcpy(to + i * row.to_stride, from + i * row.from_stride, size);
}

static void move_row(char *to, const char *from, dimension row, size_t size)
{
    if (row.to_stride == (int64_t)size && row.from_stride == (int64_t)size)
        memmove(to, from, (size_t)row.count * size);
    else if (size == 4)
        move_each(to, from, row, 4);
    else if (size == 8)
        move_each(to, from, row, 8);
    else
        move_each(to, from, row, size);
}

/* The commonest conversion by far: most hosts' numbers are doubles. */
static void narrow_row(char *to, const char *from, dimension row)
{
    for (int64_t i = 0; i < row.count; i++) {
        double wide;
        memcpy(&wide, from + i * row.from_stride, sizeof wide);
        float narrow = (float)wide;
        memcpy(to + i * row.to_stride, &narrow, sizeof narrow);
    }
}

static void copy_row(const layout *to, const layout *from, char *target, const char *source,
                     dimension row)
{
    size_t size = pk_type_size(to->type);
    if (to->type == from->type && to->is_swapped == from->is_swapped) {
        move_row(target, source, row, size);
        return;
    }
    if (to->type == PK_TYPE_FLOAT32 && from->type == PK_TYPE_FLOAT64 && !to->is_swapped &&
        !from->is_swapped) {
        narrow_row(target, source, row);
        return;
    }
    for (int64_t i = 0; i < row.count; i++) {
        char *element = target + i * row.to_stride;
        convert(to->type, element, from, source + i * row.from_stride);
        if (to->is_swapped)
            element_swap_bytes(to->type, element);
    }
}

void layout_copy_values(const layout *to, const layout *from)
{
    if (layout_count(to) == 0)
        return;
    row_walk walk;
    walk_start(&walk, to, from);
    do
        copy_row(to, from, to->data + walk.to_offset, from->data + walk.from_offset,
                 walk.dimensions[0]);
    while (walk_next(&walk));
}

void layout_copy_part(const layout *whole, layout_part part, const layout *other, bool into_part)
{
    row_walk walk;
    walk_start(&walk, whole, other);
    dimension row = walk.dimensions[0];
    if (!row.count)
        return;
    int64_t skipped = (int64_t)part.first % row.count;
    walk_seek(&walk, (int64_t)part.first / row.count);
    for (int64_t left = (int64_t)part.count; left; skipped = 0, walk_next(&walk)) {
        int64_t count = row.count - skipped < left ? row.count - skipped : left;
        char *outside = other->data + walk.from_offset + skipped * row.from_stride;
        if (into_part)
            copy_row(whole, other, part.data, outside,
                     (dimension){count, row.to_stride, row.from_stride});
        else
            copy_row(other, whole, outside, part.data,
                     (dimension){count, row.from_stride, row.to_stride});
        part.data += count * row.to_stride;
        left -= count;
    }
}
