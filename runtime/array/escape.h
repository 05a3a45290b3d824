/* escape.h: tracks *escaped* buffers, whose device address the host or a kernel has kept. Private
 * to runtime/array.
 *
 * A launch that follows unknown pointers counts as writing every escaped buffer. It *lists* those
 * that were used lately, each with an access of its own. The others are *grouped*: only the device
 * has their contents, and one resource stands for them all, so their number costs the launch
 * nothing. Any other use of a buffer takes it out of the group first.
 *
 * Every function needs the context's lock, unless it says otherwise. */
#ifndef ARRAY_ESCAPE_H
#define ARRAY_ESCAPE_H

#include "array/memory/buffer.h"

enum { ADDRESS_BITS = 57 }; /* no address has more */

/* The buffer must be whole on device 0. It stays there until nothing has its address. */
void escape_begin(buffer *);
void escape_end_if_unneeded(buffer *);

/* For a buffer that is being freed. */
void escape_forget(buffer *);

/* The host has the address, so the buffer lives until it is freed or the context closes. */
void escape_keep(buffer *);

void escape_leave_group(buffer *);

static inline void escape_ungroup(buffer *b)
{
    if (b->is_grouped)
        escape_leave_group(b);
}

/* Whether the next launch that follows unknown pointers must write `array_context.group`. Such a
 * launch is never held for replay. */
bool escape_uses_group(const array_context *);

/* Call after submitting such a launch. */
void escape_group_the_rest(array_context *);

/* The buffer that a stored address stands for, even if the address lies a little outside it. The
 * result is not retained. */
buffer *escape_find_near(const array_context *, uint64_t address);

/* The escaped buffer that holds a device address, retained; or NULL. */
buffer *escape_find(array_context *, uint64_t address, size_t *offset);

/* The same, but it fails for an address in our device memory that is in no escaped buffer. Takes
 * the lock itself. */
pk_status escape_find_address(array_context *, uint64_t address, buffer **out, size_t *offset);

#endif
