/* spoiled.c: looks at a strided view element by element, but only if it spans spoiled bytes. */
#include "array/spoiled.h"

static pk_status visit(spoil_map *map, byte_range addresses, bool clears)
{
    if (!clears)
        return spoil_check(map, addresses);
    spoil_clear(map, addresses);
    return PK_OK;
}

static pk_status visit_elements(const layout *l, bool clears)
{
    spoil_map *map = spoiled_map(l->buffer);
    if (spoil_is_empty(map))
        return PK_OK;
    byte_range all = host_addresses(l->buffer, layout_range(l));
    if (layout_is_contiguous(l) || !range_size(spoil_first(map, all)))
        return visit(map, all, clears);
    int64_t index[ARRAY_MAX_RANK] = {0};
    uint64_t at = l->buffer->host->address + l->offset;
    for (size_t left = layout_count(l); left; left--) {
        TRY(visit(map, range_at(at, pk_type_size(l->type)), clears));
        for (size_t d = l->rank; d--;) {
            at += (uint64_t)l->strides[d];
            if (++index[d] < l->shape[d])
                break;
            at -= (uint64_t)(l->strides[d] * l->shape[d]);
            index[d] = 0;
        }
    }
    return PK_OK;
}

pk_status spoiled_check(const layout *l)
{
    return visit_elements(l, false);
}

void spoiled_clear(const layout *l)
{
    visit_elements(l, true);
}

/* As a float or a double, it is a NaN that no arithmetic gives. */
static const unsigned char pattern[] = {0xe1, 0xc3, 0xf5, 0x7f};

/* The next spoiled stretch of *rest, which holds offsets in the buffer. */
static bool next_spoiled(const buffer *b, byte_range *rest, byte_range *stretch)
{
    byte_range found = spoil_first(spoiled_map(b), host_addresses(b, *rest));
    *stretch = range_at(found.begin - b->host->address, range_size(found));
    rest->begin = stretch->end;
    return range_size(found) > 0;
}

void spoiled_fill_with_pattern(buffer *b, byte_range rest)
{
    unsigned char *bytes = (unsigned char *)block_host(b->host);
    for (byte_range stretch; next_spoiled(b, &rest, &stretch);) {
        for (size_t at = stretch.begin; at < stretch.end; at++)
            bytes[at] = pattern[at % sizeof pattern];
    }
}

static bool has_pattern(const buffer *b, byte_range range)
{
    const unsigned char *bytes = (unsigned char *)block_host(b->host);
    for (size_t at = range.begin; at < range.end; at++) {
        if (bytes[at] != pattern[at % sizeof pattern])
            return false;
    }
    return true;
}

/* Small elements are judged a few together, since one alone may well be written with the pattern.
 */
void spoiled_clear_written(buffer *b, byte_range rest, size_t element_size)
{
    size_t step = element_size > sizeof pattern ? element_size : sizeof pattern;
    for (byte_range stretch; next_spoiled(b, &rest, &stretch);) {
        for (size_t at = stretch.begin; at < stretch.end; at += step) {
            byte_range group = range_intersect(range_at(at, step), stretch);
            if (!has_pattern(b, group))
                spoil_clear(spoiled_map(b), host_addresses(b, group));
        }
    }
}

pk_status spoiled_check_device(buffer *b, unsigned device, byte_range range)
{
    return spoil_check(spoiled_map(b),
                       access_addresses(replica_access(&b->replicas[device], range, false)));
}

byte_range spoiled_avoid(const buffer *b, byte_range range, byte_range within)
{
    return range_size(spoil_first(spoiled_map(b), host_addresses(b, within))) ? range : within;
}
