/* spoiled.c: checks and clears spoiled bytes in the host copy. A strided view is walked element by
 * element, but only if its range contains spoiled bytes. */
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
        at += (uint64_t)layout_step(l, index);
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

enum { GROUP = 4 }; /* bytes; real data matches this many only once in billions of times */

/* Read as a float or a double, the pattern is a NaN that no arithmetic gives. For small elements it
 * varies with the position, so that regular data matches it only by chance. */
static unsigned char pattern_at(size_t at, size_t element_size)
{
    static const unsigned char nan[GROUP] = {0xe1, 0xc3, 0xf5, 0x7f};
    uint64_t mixed = (at + 1) * 0x9e3779b97f4a7c15U;
    return element_size >= GROUP ? nan[at % GROUP]
                                 : (unsigned char)((mixed ^ mixed >> 29) * mixed >> 56);
}

/* The next spoiled stretch of *rest, which holds offsets in the buffer. */
static bool next_spoiled(const buffer *b, byte_range *rest, byte_range *stretch)
{
    byte_range found = spoil_first(spoiled_map(b), host_addresses(b, *rest));
    *stretch = range_at(found.begin - b->host->address, range_size(found));
    rest->begin = stretch->end;
    return range_size(found) > 0;
}

void spoiled_fill_with_pattern(buffer *b, byte_range rest, size_t element_size)
{
    unsigned char *bytes = (unsigned char *)block_host(b->host);
    for (byte_range stretch; next_spoiled(b, &rest, &stretch);) {
        for (size_t at = stretch.begin; at < stretch.end; at++)
            bytes[at] = pattern_at(at, element_size);
    }
}

static bool has_pattern(const buffer *b, byte_range range, size_t element_size)
{
    const unsigned char *bytes = (unsigned char *)block_host(b->host);
    for (size_t at = range.begin; at < range.end; at++) {
        if (bytes[at] != pattern_at(at, element_size))
            return false;
    }
    return true;
}

/* The host may well write the pattern's value to one small element, so those are judged in groups.
 * But if more elements of the written groups match than chance explains, the host has skipped some,
 * and each is judged alone. */
static size_t bytes_judged_at_once(const buffer *b, byte_range stretch, size_t size)
{
    size_t written = 0, matches = 0;
    for (size_t at = stretch.begin; size < GROUP && at < stretch.end; at += GROUP) {
        byte_range group = range_intersect(range_at(at, GROUP), stretch);
        if (has_pattern(b, group, size))
            continue;
        for (size_t i = group.begin; i < group.end; i += size, written++)
            matches += has_pattern(b, range_intersect(range_at(i, size), group), size);
    }
    return size >= GROUP || matches > (size == 1) + written / 16 ? size : GROUP;
}

void spoiled_clear_written(buffer *b, byte_range rest, size_t element_size)
{
    for (byte_range stretch; next_spoiled(b, &rest, &stretch);) {
        size_t step = bytes_judged_at_once(b, stretch, element_size);
        for (size_t at = stretch.begin; at < stretch.end; at += step) {
            byte_range group = range_intersect(range_at(at, step), stretch);
            if (!has_pattern(b, group, element_size))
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
