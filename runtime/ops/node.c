/* node.c: packs an operation, its terms and its layouts into one allocation. */
#include "ops/node.h"

#include <stdlib.h>
#include <string.h>

enum { SPARE_SIZE = 1024 }; /* enough for three inputs of a few dimensions */

static void copy_array(operand *to, const array *a, int64_t **space)
{
    const size_t start = offsetof(array, buffer);
    int64_t *shape = *space, *strides = shape + a->rank;
    memcpy((char *)&to->array + start, (const char *)a + start, sizeof *a - start);
    for (size_t d = 0; d < to->array.rank; d++) {
        shape[d] = a->shape[d];
        strides[d] = a->strides[d];
    }
    to->array.shape = shape;
    to->array.strides = strides;
    *space = strides + a->rank;
    to->pending = pending_of(a->buffer);
    object_retain(operand_buffer(to));
}

static void copy_sizes(op_node *n, const int64_t *sizes, int64_t *space)
{
    size_t long_axes = 0;
    int64_t reduced = 1;
    n->count = 1;
    for (size_t d = 0; d < n->rank; d++) {
        space[d] = sizes[d];
        n->count *= (uint64_t)sizes[d];
        if (n->axes >> d & 1 && sizes[d] != 1) {
            long_axes++;
            reduced = sizes[d];
        }
    }
    n->sizes = space;
    n->is_short = node_reduces(n) && long_axes <= 1 && reduced <= SHORT_AXIS;
}

pk_status node_new(spares *blocks, const node_request *request, op_node **out)
{
    const expression *e = request->expression;
    const pk_value *inputs = request->inputs;
    size_t count = request->input_count, rank = request->walked->rank;
    /* No input has more dimensions than the node walks, but for the weights of a vector. */
    size_t numbers = rank + 2 * (count * (rank + 1) + request->target->rank);
    size_t size = sizeof(op_node) + count * sizeof(operand) + numbers * sizeof(int64_t) +
                  e->count * sizeof *e->terms;
    op_node *n = *out = size <= SPARE_SIZE ? spares_take(blocks, SPARE_SIZE) : malloc(size);
    if (!n)
        return error_no_memory();
    int64_t *space = (int64_t *)(n->inputs + count);
    n->name = request->name;
    n->terms = memcpy(space + numbers, e->terms, e->count * sizeof *e->terms);
    n->term_count = (uint8_t)e->count;
    n->input_count = (uint8_t)count;
    n->is_spare_sized = size <= SPARE_SIZE;
    n->is_new = request->is_new;
    n->is_unstored = false;
    n->index = 0;
    n->rank = rank;
    n->axes = request->axes;
    copy_array(&n->target, request->target, &space);
    for (size_t i = 0; i < count; i++) {
        if (inputs[i].tag == PK_ARRAY) {
            copy_array(&n->inputs[i], value_array(inputs[i]), &space);
        } else {
            const double *parts = value_is_handle(inputs[i]) ? pk_complex_parts(inputs[i]) : NULL;
            n->inputs[i].pending = NULL;
            n->inputs[i].number = parts ? pk_float(parts[0]) : inputs[i];
            n->inputs[i].imaginary = parts ? parts[1] : 0;
        }
    }
    copy_sizes(n, request->walked->sizes, space);
    return PK_OK;
}

void node_free(spares *blocks, op_node *n)
{
    for (size_t i = 0; i < n->input_count; i++) {
        if (n->inputs[i].pending)
            pending_release(n->inputs[i].array.buffer);
    }
    if (!n->is_unstored)
        pending_release(n->target.array.buffer);
    if (n->is_spare_sized)
        spares_put(blocks, n);
    else
        free(n);
}

static size_t count_uses(const pending_state *p)
{
    return (size_t)p->reads + p->writes + p->reader_count;
}

bool operand_is_orphan(const operand *o)
{
    return o->pending->is_disowned ||
           atomic_load(&operand_buffer(o)->references) == count_uses(o->pending);
}

size_t operand_orphaned_bytes(const operand *o)
{
    const pending_state *p = o->pending;
    if (!p || !operand_is_orphan(o))
        return 0;
    if (p->producer)
        return p->producer->is_unstored ? p->producer->kept_bytes / count_uses(p) : 0;
    return pending_buffer_bytes(o->array.buffer) / count_uses(p);
}

int64_t node_target_stride(const op_node *n, size_t dimension)
{
    const array *a = &n->target.array;
    if (n->axes >> dimension & 1)
        return 0;
    if (a->rank != n->rank)
        dimension += (size_t)__builtin_popcountll(n->axes >> dimension);
    return node_input_stride(n, a, dimension);
}
