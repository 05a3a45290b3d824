/* rows.c: rearranges arrays for the functions of this folder, and launches their kernels. */
#include "ops/sort/rows.h"

#include "sort_texts.inc"

#include <stdio.h>

enum { THREADS = 256 };

void rows_launch(op_call *c, template_launch launch, uint64_t blocks, uint32_t threads,
                 const template_argument *args, size_t count)
{
    if (blocks > c->ops->kernels->device.max_grid[0])
        call_fail(c, PK_ERR_VALUE, "the array has too many elements for one launch");
    launch.shape = (backend_launch){.grid = {(uint32_t)blocks, 1, 1},
                                    .block = {threads, 1, 1},
                                    .shared_bytes = launch.shape.shared_bytes};
    if (blocks)
        (void)ATTEMPT(c, template_run(c->ops, &launch, args, count));
}

pk_value rows_flat(op_call *c, pk_value x)
{
    return call_array(c, x)->rank == 1 ? x : CALL(c, reshape, x, pk_int(-1));
}

pk_value rows_swap_axes(op_call *c, pk_value x, size_t first, size_t second)
{
    if (first == second)
        return x;
    const array *a = call_array(c, x);
    int64_t shape[ARRAY_MAX_RANK], strides[ARRAY_MAX_RANK];
    for (size_t d = 0; d < a->rank; d++) {
        size_t from = d == first ? second : d == second ? first : d;
        shape[d] = a->shape[from];
        strides[d] = a->strides[from];
    }
    return call_view(c, a, 0, shape, strides, a->rank);
}

static pk_value permute(op_call *c, pk_value values, pk_value positions, bool scatters)
{
    const array *from = call_array(c, call_packed(c, values, call_array(c, values)->type));
    const array *at = call_array(c, call_packed(c, positions, PK_TYPE_INT64));
    pk_value result = call_new_array(c, from->type, at->shape, at->rank);
    char definitions[32];
    snprintf(definitions, sizeof definitions, "const int SIZE = %zu;", from->element_size);
    uint64_t count = at->element_count;
    int64_t length = rows_length(at), values_length = rows_length(from);
    template_argument args[] = {{.bytes = &count},
                                {.bytes = &length},
                                {.bytes = &values_length},
                                {.bytes = &scatters},
                                {from},
                                {at},
                                {value_array(result), .overwrites = true}};
    rows_launch(c, (template_launch){rows_text, "polykern_permute", definitions},
                divide_up(count, THREADS), THREADS, args, COUNT_OF(args));
    return result;
}

pk_value rows_gather(op_call *c, pk_value values, pk_value positions)
{
    return permute(c, values, positions, false);
}

pk_value rows_scatter(op_call *c, pk_value values, pk_value positions)
{
    return permute(c, values, positions, true);
}
