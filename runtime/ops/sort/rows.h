/* rows.h: what the functions of this folder share. A *row* runs along an array's last axis. */
#ifndef OPS_SORT_ROWS_H
#define OPS_SORT_ROWS_H

#include "ops/codegen/template.h"
#include "ops/functions/call.h"

static inline uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t divide_up(uint64_t count, uint64_t size)
{
    return (count + size - 1) / size;
}

/* The least b for which 2^b is `count` or more. */
static inline uint32_t bits_for(uint64_t count)
{
    return count > 1 ? 64 - (uint32_t)__builtin_clzll(count - 1) : 0;
}

/* The size of the last axis, which must exist. */
static inline int64_t rows_length(const array *a)
{
    return a->shape[a->rank - 1];
}

/* Runs a kernel on a grid of one dimension. */
void rows_launch(op_call *, template_launch, uint64_t blocks, uint32_t threads,
                 const template_argument *, size_t count);

/* All the elements in C order, in one dimension. */
static inline pk_value rows_flat(op_call *c, pk_value x)
{
    return CALL(c, reshape, x, pk_int(-1));
}

/* result[..., i] is values[..., positions[..., i]]. Positions are clipped, so nothing waits. */
static inline pk_value rows_gather(op_call *c, pk_value values, pk_value positions)
{
    return CALL(c, take_along_axis, values, positions, pk_int(-1),
                NAMED(mode, call_string(c, "clip")));
}

/* Sorts each row, stably and with NaN last. Either result may be NULL. */
void rows_sort(op_call *, pk_value, bool descends, pk_value *values, pk_value *positions);

/* The positions that sort each row by several keys of one shape. The last key counts most. */
pk_value rows_sort_by(op_call *, const pk_value *keys, size_t count, bool descends);

#endif
