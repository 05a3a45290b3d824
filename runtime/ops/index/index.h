/* index.h: NumPy's indexing, as the rest of the runtime uses it. */
#ifndef OPS_INDEX_INDEX_H
#define OPS_INDEX_INDEX_H

#include "ops/functions/call.h"

/* pk_index_get() for the runtime's own use: a result of rank 0 stays an array. */
pk_status index_get(pk_value target, const pk_subscript *, size_t count, pk_value *out);

/* The positions that an integer or a slice picks among `length`. */
pk_status index_range(const pk_subscript *, int64_t length, pk_range *out);

/* Reads a subscript that came as an argument. A slice is anything with the members start, stop and
 * step that is no sequence. */
pk_subscript index_read_subscript(op_call *, pk_value);

/* Records that every element of a new array lies in [0, length), so that indexing with it, or with
 * a view of it, needs no check. Gives `positions`. */
pk_value index_note_positions(op_call *, pk_value positions, int64_t length, bool are_distinct);

/* Reads an argument that holds integers. `name` is its parameter's. */
const array *index_read_integers(op_call *, pk_value, const char *name);

/* The same for indices from `low` to `high`, of which `what` names one. They are checked now if
 * they come from the host. A kernel must check them all the same. */
const array *index_read_within(op_call *, pk_value, const char *name, const char *what, int64_t low,
                               int64_t high);

#endif
