/* spoiled.h: the host's side of backend/spoil.h. Private to runtime/array.
 *
 * The host checks what it reads and clears what it writes, once it has waited for those bytes.
 * Every function needs the context's lock. */
#ifndef ARRAY_SPOILED_H
#define ARRAY_SPOILED_H

#include "array/layout.h"
#include "array/memory/buffer.h"

static inline spoil_map *spoiled_map(const buffer *b)
{
    return &b->arrays->sched->spoiled;
}

static inline byte_range host_addresses(const buffer *b, byte_range range)
{
    return range_at(b->host->address + range.begin, range_size(range));
}

/* For a layout in a buffer's host copy. The gaps between its elements do not count. */
pk_status spoiled_check(const layout *);
void spoiled_clear(const layout *);

/* For a mapping that writes. polykern cannot see which elements the host overwrites. So spoiled
 * ones are filled with a pattern first, and stay spoiled if the pattern is still there at the
 * end. */
void spoiled_fill_with_pattern(buffer *, byte_range, size_t element_size);
void spoiled_clear_written(buffer *, byte_range, size_t element_size);

/* For a contiguous range of a replica. */
pk_status spoiled_check_device(buffer *, unsigned device, byte_range);

/* Returns `within` if none of it is spoiled in the host copy, and otherwise `range`. */
byte_range spoiled_avoid(const buffer *, byte_range range, byte_range within);

#endif
