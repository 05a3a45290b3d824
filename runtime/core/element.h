/* element.h: the one rule for turning a number into an element.
 *
 * A number converts by value or is refused. An integer type takes any whole
 * number in its range, 88.0 included, but no float from 2^53 up, which may already
 * have been rounded. A floating type takes any number that is exact as a double,
 * and rounds it. Only a complex type takes a complex number, whose parts it rounds.
 * Booleans count as 0 and 1; `bool` itself takes no other number. */
#ifndef CORE_ELEMENT_H
#define CORE_ELEMENT_H

#include "core/element_type.h"

#include <string.h>

/* True if element_store() to the type `to` accepts every value of the type `from`. */
bool element_always_converts(pk_type to, pk_type from);

/* The addresses need no alignment. A refused store writes nothing, and its
 * message reads "1.5 is not a whole number, as int32 needs", ready for a prefix.
 *
 * The caller owns a loaded number, since a complex one is a handle. It is nil if memory ran out. */
pk_value element_load(pk_type type, const void *from);
pk_status element_store(pk_type type, pk_value value, void *to);

/* Copies an element's bytes. A memcpy of constant size compiles to one instruction. */
static inline void element_move(void *to, const void *from, size_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else
        memcpy(to, from, size);
}

/* Loads and stores, and allocates nothing. */
pk_status element_convert(pk_type to_type, void *to, pk_type from_type, const void *from);

/* Loads any element as a real and an imaginary part, and may round. */
void element_load_parts(pk_type type, const void *from, double parts[2]);

/* Reverses the byte order of an element, or of each part of a complex one. */
void element_swap_bytes(pk_type type, void *element);

/* Loads a typed number, in the memory's own byte order. */
pk_value element_load_from(const pk_memory *, int64_t byte_offset);

/* The type that pk_typed_number() gave a number. False for any other value. */
bool element_type_of(pk_value number, pk_type *out);

/* Gives the same string, for which pk_is_type_name() is now true. */
pk_value element_mark_type_name(pk_value string);

/* Gives the typed number of an array or host buffer of rank 0, which may wait. Gives any other
 * value as it is. The caller owns *out. element_store() and element_integer() do this themselves.
 */
pk_status element_number(pk_value value, pk_value *out);

/* The same in place, for a borrowed value. So it leaves a complex element in its array. */
pk_status element_unwrap(pk_value *value);

/* Converts a size, index or count by the same rule. `what` starts the error message. `max` must
 * not be negative. */
pk_status element_integer(pk_value value, const char *what, int64_t min, int64_t max, int64_t *out);

#endif
