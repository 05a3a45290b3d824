/* layout.h: describes strided elements, in host memory or in a buffer. Private to runtime/array. */
#ifndef ARRAY_LAYOUT_H
#define ARRAY_LAYOUT_H

#include "array/array.h"

/* The first element is at `offset` in `buffer` if there is one, and else at `data`. */
typedef struct {
    buffer *buffer;
    size_t offset;
    char *data;
    pk_type type;
    pk_order order; /* as declared: see array.h */
    bool is_swapped, is_read_only;
    size_t rank;
    int64_t shape[ARRAY_MAX_RANK];
    int64_t strides[ARRAY_MAX_RANK];
} layout;

void layout_of_array(const array *, layout *out);

/* Checks what a host handed in. */
pk_status layout_of_memory(const pk_memory *, layout *out);
/* The layout of an array, or of a host's buffer. */
pk_status layout_of_dense(pk_value, layout *out);

/* Sets the type, order, shape and packed strides, and gives the size in bytes. Refuses
 * shapes that are negative or too large. */
pk_status layout_pack(layout *, pk_type, const int64_t *shape, size_t rank, pk_order,
                      size_t *bytes);

size_t layout_count(const layout *);
bool layout_is_packed(const layout *, pk_order);
bool layout_is_contiguous(const layout *);
bool layout_is_in_order(const layout *); /* packed in its own order */
bool layout_same_shape(const layout *, const layout *);

/* Whether a copy between these equal shapes is one plain move of bytes. */
bool layout_same_bytes(const layout *, const layout *);

/* F if the first index varies fastest, whatever order was declared. */
pk_order layout_order(const layout *);

/* Fails unless layout_is_in_order(). The message says what to pass instead. */
pk_status layout_check_in_order(const layout *);

/* The range of the buffer from the layout's lowest byte to its highest. */
byte_range layout_range(const layout *);

/* Advances `index` to the next element in C order, and returns the distance in bytes. */
static inline int64_t layout_step(const layout *l, int64_t *index)
{
    int64_t bytes = 0;
    for (size_t d = l->rank; d--;) {
        if (++index[d] < l->shape[d])
            return bytes + l->strides[d];
        bytes -= l->strides[d] * (l->shape[d] - 1);
        index[d] = 0;
    }
    return bytes;
}

/* Reshapes a layout of rank 1 to the shape of `like`, in this order. */
void layout_unflatten(layout *, const layout *like, pk_order);

/* Stretches `from` to the shape of `to`, by NumPy's rule. */
pk_status layout_broadcast(layout *from, const layout *to);

/* Whether a dimension repeats one element. The second gives each such dimension the size 1. */
bool layout_is_broadcast(const layout *);
void layout_undo_broadcast(const layout *, layout *out);

/* Fails if two elements may be the same bytes, since writes to them would race. */
pk_status layout_check_distinct(const layout *);

/* Appends "[3][4]". */
void layout_describe_shape(const int64_t *shape, size_t rank, text *out);
pk_status layout_shape_error(const layout *to, const layout *from);

/* ---- convert.c: both layouts are in host memory ---- */

/* Whether every element of `from` converts to `type`. */
pk_status layout_check_values(pk_type type, const layout *from);

/* Copies between equal shapes. The values must have been checked. */
void layout_copy_values(const layout *to, const layout *from);

/* A run of a contiguous layout's elements, in the order of its storage, kept at `data`. */
typedef struct {
    char *data;
    size_t first, count;
} layout_part;

/* As layout_copy_values(), for the elements of one part of `whole`. */
void layout_copy_part(const layout *whole, layout_part, const layout *other, bool into_part);

/* ---- copy.c: either may be in a buffer. These take the lock themselves. ---- */

/* Copies between equal shapes, which may overlap. If it refuses a value, it writes nothing. */
pk_status layout_copy(const layout *to, const layout *from);

/* Gives `out` new packed host memory, which the caller frees. */
pk_status layout_allocate(layout *out, pk_type, const int64_t *shape, size_t rank, pk_order);

/* ---- gather.c ---- */

/* Fails for a nested sequence that is too deep, or has too many items to be read one by one. */
pk_status layout_check_sequence(pk_value);

/* Finds the elements of an array, a host buffer, a number or a nested sequence. The last two are
 * converted to the target's type and set *is_owned, and the caller then calls layout_free(). Only
 * the first `limit` elements of a flat sequence are converted. */
pk_status layout_of_value(pk_value, const array *target, int64_t limit, layout *out,
                          bool *is_owned);
void layout_free(const layout *);

/* ---- address.c ---- */

/* Places a packed layout of `size` bytes at an address, which is either one that `pointer` gave or
 * in host memory. If this sets the layout's buffer, the caller releases it. */
pk_status layout_place_at(layout *, array_context *, pk_value given, size_t size);

/* ---- transfer.c: the members copyFrom and copyTo ---- */

pk_status transfer_copy_from(pk_object *self, const pk_value *args, size_t count, pk_value *out);
pk_status transfer_copy_to(pk_object *self, const pk_value *args, size_t count, pk_value *out);

/* ---- describe.c ---- */

pk_status array_describe(pk_object *self, text *out);

/* ---- array.c ---- */

/* Retains the layout's buffer. */
pk_status array_from_layout(const layout *, bool is_view, pk_value *out);

/* `part` has some of the array's elements. The first gives a view of it, or else the element if it
 * has no dimensions and `reads_element` is set. The second is pk_assign() on that view. */
pk_status array_get_part(const array *, const layout *part, bool reads_element, pk_value *out);
pk_status array_set_part(const array *, const layout *part, pk_value source);

/* The array that a public function was given. */
pk_status array_argument(pk_value, const char *function, array **out);

/* Points a host's pk_memory at the array's shape and strides. */
pk_status array_export(const array *, pk_memory *out);

#endif
