/* element.h: element types, and the one rule for turning a number into one.
 *
 * A number converts by value or is refused. An integer type takes any whole
 * number in its range, 88.0 included, but no float from 2^53 up, which may already
 * have been rounded. A floating type takes any number that is exact as a double,
 * and rounds it. Booleans count as 0 and 1; `bool` itself takes booleans only. */
#ifndef CORE_ELEMENT_H
#define CORE_ELEMENT_H

#include "polykern.h"

enum { ELEMENT_MAX_SIZE = 8 };

/* Knows C's names as GrCUDA has them ("float", "long"), NIDL's ("sint32") and
 * NumPy's ("float32"). `name` need not end in NUL. Sets no error. */
bool element_type_named(const char *name, size_t length, pk_type *out);

/* The same, with an error that lists the names. */
pk_status element_type_parse(const char *name, pk_type *out);

bool element_is_integer(pk_type type);

/* The addresses need no alignment. A refused store writes nothing, and its
 * message reads "1.5 is not a whole number, as int32 needs", ready for a prefix. */
pk_value element_load(pk_type type, const void *from);
pk_value element_load_from(const pk_memory *, int64_t byte_offset); /* typed; in its byte order */
pk_status element_store(pk_type type, pk_value value, void *to);

/* The type that pk_typed_number() gave a number. False for any other value. */
bool element_type_of(pk_value number, pk_type *out);

/* Replaces a borrowed array or host buffer of rank 0 with its typed number, which may wait. Leaves
 * any other value as it is. element_store() and element_integer() do this themselves. */
pk_status element_unwrap(pk_value *value);

/* The same rule for a size, index or count. `what` starts the message; `max` is not
 * negative. */
pk_status element_integer(pk_value value, const char *what, int64_t min, int64_t max, int64_t *out);

#endif
