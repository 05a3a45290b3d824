/* view.h: what array operations need to know of views. None of these needs the lock. */
#ifndef ARRAY_VIEW_H
#define ARRAY_VIEW_H

#include "array/array.h"

/* Another view that starts `offset` bytes after `base`, with the order C. It must lie inside
 * `base`'s range. */
pk_status view_at(const array *base, int64_t offset, const int64_t *shape, const int64_t *strides,
                  size_t rank, pk_value *out);

/* A view of the same bytes as another type, as NumPy's `view` gives. */
pk_status view_as_type(const array *base, pk_type, pk_value *out);

/* A view of the real parts of a complex array, or of its imaginary parts. */
pk_status view_of_part(const array *base, bool is_imaginary, pk_value *out);

static inline pk_status view_new(const array *base, const int64_t *shape, const int64_t *strides,
                                 size_t rank, pk_value *out)
{
    return view_at(base, 0, shape, strides, rank, out);
}

/* Whether the first element's device address is a multiple of `bytes`, a power of two up to
 * BACKEND_ALIGNMENT. */
bool view_is_aligned(const array *, size_t bytes);

/* In elements, and 0 if the dimension is broadcast. The last dimension has `back` 1. */
static inline int64_t view_stride(const array *a, size_t back)
{
    if (back > a->rank || a->shape[a->rank - back] == 1)
        return 0;
    return a->strides[a->rank - back] >> __builtin_ctzll(a->element_size);
}

/* Whether their ranges overlap, in one buffer or in memory that another library shares. */
bool view_may_overlap(const array *, const array *);

/* Whether it is contiguous in C order, whichever order it declares. */
bool view_is_packed_by_rows(const array *);

/* Whether each index leads to the very same bytes in both. */
bool view_is_same(const array *, const array *);

/* Fails if elements may share their memory, as those of a broadcast or of sliding windows do. */
pk_status view_check_writable(const array *);

/* Gives a number that stands for the present contents of the array's buffer: after any write, and
 * for any other buffer, it is a different one. It is 0 if the bytes can change unseen, as shared
 * ones can. This launches the pending operations that write the buffer. */
pk_status view_stamp(const array *, uint64_t *out);

/* PK_ERR_VALUE, with the two shapes in place of the format's two %s. */
#define view_refuse_shapes(format, ...) (view_report_shapes(format, __VA_ARGS__), PK_ERR_VALUE)
void view_report_shapes(const char *format, const int64_t *first, size_t first_rank,
                        const int64_t *second, size_t second_rank);

/* Finds the members that a layer above adds to every array of a context. It returns PK_ERR_NAME,
 * with no message, for an unknown one. With no name, it lists all the array's members. Set it once,
 * before any array exists. */
typedef pk_status view_member_finder(void *user, pk_value array, const char *name, pk_value *out);
void view_extend_members(array_context *, view_member_finder *, void *user);

/* Stores `source`, an array or a typed number that broadcasts to `target`, by a kernel. If there is
 * no compiler, or a value may not fit, it writes nothing and sets *done to false. Set it once,
 * before any array exists. */
typedef pk_status view_assigner(void *user, pk_value target, pk_value source, bool *done);
void view_extend_assignment(array_context *, view_assigner *, void *user);
void *view_assigner_user(const array *);

#endif
