/* node.c: packs an operation, its terms and its layouts into one allocation. */
#include "ops/node.h"

#include <stdlib.h>
#include <string.h>

static int64_t *copy_numbers(int64_t **space, const int64_t *numbers, size_t count)
{
    int64_t *copy = *space;
    for (size_t i = 0; i < count; i++)
        copy[i] = numbers[i];
    *space += count;
    return copy;
}

static void copy_array(operand *to, const array *a, int64_t **space)
{
    const size_t start = offsetof(array, buffer);
    memcpy((char *)&to->array + start, (const char *)a + start, sizeof *a - start);
    to->array.shape = copy_numbers(space, a->shape, a->rank);
    to->array.strides = copy_numbers(space, a->strides, a->rank);
    to->pending = pending_of(a->buffer);
    object_retain(operand_buffer(to));
}

static void measure(node *n)
{
    size_t long_axes = 0;
    int64_t reduced = 1;
    n->count = 1;
    for (size_t d = 0; d < n->rank; d++) {
        n->count *= (uint64_t)n->sizes[d];
        if (n->axes >> d & 1 && n->sizes[d] != 1) {
            long_axes++;
            reduced = n->sizes[d];
        }
    }
    n->is_short = node_reduces(n) && long_axes <= 1 && reduced <= SHORT_AXIS;
}

pk_status node_new(const char *name, const expression *e, const pk_value *inputs,
                   size_t input_count, const extents *walked, uint64_t axes, const array *target,
                   node **out)
{
    size_t numbers = walked->rank + 2 * target->rank;
    for (size_t i = 0; i < input_count; i++)
        numbers += inputs[i].tag == PK_ARRAY ? 2 * value_array(inputs[i])->rank : 0;
    node *n = *out = malloc(sizeof *n + input_count * sizeof *n->inputs +
                            numbers * sizeof(int64_t) + e->count * sizeof *e->terms);
    if (!n)
        return error_no_memory();
    int64_t *space = (int64_t *)(n->inputs + input_count);
    n->name = name;
    n->term_count = (uint8_t)e->count;
    n->input_count = (uint8_t)input_count;
    n->is_new = n->is_unstored = false;
    n->is_stored = true;
    n->index = 0;
    n->rank = walked->rank;
    n->sizes = copy_numbers(&space, walked->sizes, walked->rank);
    n->axes = axes;
    copy_array(&n->target, target, &space);
    for (size_t i = 0; i < input_count; i++) {
        operand *input = &n->inputs[i];
        input->source = NULL;
        if (inputs[i].tag == PK_ARRAY) {
            copy_array(input, value_array(inputs[i]), &space);
        } else {
            input->pending = NULL;
            input->number = inputs[i];
        }
    }
    n->terms = memcpy(space, e->terms, e->count * sizeof *e->terms);
    measure(n);
    return PK_OK;
}

void node_free(node *n)
{
    for (size_t i = 0; i < n->input_count; i++) {
        if (n->inputs[i].pending)
            object_release(operand_buffer(&n->inputs[i]));
    }
    if (!n->is_unstored)
        object_release(operand_buffer(&n->target));
    free(n);
}

int64_t node_target_stride(const node *n, size_t dimension)
{
    const array *a = &n->target.array;
    if (n->axes >> dimension & 1)
        return 0;
    if (a->rank != n->rank)
        dimension += (size_t)__builtin_popcountll(n->axes >> dimension);
    return node_input_stride(n, a, dimension);
}
