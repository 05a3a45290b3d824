/* selection.h: the elements that index arrays pick. Private to this folder.
 *
 * Every kind of indexing is reduced to one index array along one axis. Kernels clamp each index
 * even after it was checked, since another thread may have changed it. */
#ifndef OPS_INDEX_SELECTION_H
#define OPS_INDEX_SELECTION_H

#include "ops/index/index.h"

/* In the result, the dimensions of `index` replace `axes` dimensions of `view`, from `axis` on.
 * Index i stands for the elements that lie `start + i * stride` bytes further into the view. */
typedef struct {
    const array *view;
    size_t axis, axes;
    const array *index;
    int64_t start, length, stride;
    bool is_distinct; /* it is known that no two indices pick the same element */
    bool clips;       /* a negative index means 0, and does not count from the end */
} selection;

/* ---- selection.c ---- */

/* An array of integers or booleans. A host's sequence of whole floats counts as integers. */
const array *selection_read_index(op_call *, pk_value);

/* Adds a valid index for the next axis. It is broadcast with the earlier ones. */
void selection_add(op_call *, selection *, pk_value index, bool is_distinct);

/* The same for the next `axes` together, with positions that count through those in C order. */
void selection_add_flat(op_call *, selection *, size_t axes, pk_value index, bool is_distinct);

/* Splits positions in C order, none of them negative, into an array for each dimension. */
void selection_unravel(op_call *, pk_value flat, const int64_t *shape, size_t rank, pk_value *out);

void selection_shape(op_call *, const selection *, extents *out);
pk_value selection_gather(op_call *, const selection *);

/* ---- scatter.c ---- */

/* An array of the target's type, or a number. Fails unless every value fits. */
pk_value scatter_convert(op_call *, const array *target, pk_value source);

/* A view of the array with this shape, by the rule of assignment. */
const array *scatter_broadcast(op_call *, const array *, const extents *);

/* Stores what scatter_convert() gave. Where indices repeat, the last value stays. */
void scatter_assign(op_call *, const selection *, pk_value values);

/* Applies an operation in place, once for each index and in their order. `values` is its second
 * operand, or nil. */
void scatter_apply(op_call *, const selection *, operation, pk_value values);

/* ---- subscript.c ---- */

/* Like pk_index_set(), with scatter_apply() in place of the assignment. */
void subscript_apply(op_call *, pk_value target, const pk_subscript *, size_t count, operation,
                     pk_value values);

/* ---- bounds.c ---- */

/* No element is below `low` or above `high`. */
typedef struct {
    int64_t low, high;
    bool is_distinct;
    bool is_exact; /* both occur */
} bounds;

/* The least and the greatest element of integers or booleans, which are not empty. May wait. */
bounds bounds_measure(op_call *, const array *);

/* Fails unless each index lies in [-length, length). True if they are known to be distinct. */
bool bounds_check(op_call *, const array *index, size_t axis, int64_t length);
pk_status bounds_refuse(int64_t index, size_t axis, int64_t length);

/* See view_stamp(). */
uint64_t bounds_stamp(op_call *, const array *);

/* The number of true elements in a packed mask. `total` has it on the device. Waits, unless the
 * mask is unchanged since the last time. `stamp` is the mask's, from before it was counted. */
int64_t bounds_count(op_call *, const array *mask, uint64_t stamp, pk_value total);

/* ---- mask.c ---- */

/* The elements of `values` where the given mask is true, in C order. Both have the same size. If
 * `values` is nil, this gives the flat positions of those elements. */
pk_value mask_compress(op_call *, pk_value given, pk_value values);

#endif
