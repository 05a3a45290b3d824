/* draft_linear.c: puts the products of linear layers, and the norm before them, into a draft.
 *
 * A kernel has up to two products, of one input. They deliver the elements of its space in C order,
 * so its other steps can read them only in that order. */
#include "ops/codegen/builder.h"

#include "ops/nn/linear.h"

/* A model's parameters are seldom written, so the kernel loads them before it waits. */
static uint8_t add_parameter(builder *b, const op_node *n, size_t input)
{
    const operand *given = &n->inputs[input];
    uint8_t slot = given->pending ? builder_add_whole(b, &given->array, false) : NO_SLOT;
    if (slot != NO_SLOT)
        b->draft->uses[slot].is_early = true;
    return slot;
}

static void describe_input(draft *d, const array *input)
{
    d->counts.linear.type = (uint8_t)input->type;
    d->counts.linear.is_staged = linear_can_stage(input);
    d->linear.terms = (uint32_t)input->shape[input->rank - 1];
    d->linear.tokens = (uint32_t)(input->element_count / d->linear.terms);
    d->linear_input = input;
}

void builder_add_norm(builder *b, const op_node *n, bool is_stored)
{
    draft *d = b->draft;
    linear_form *form = &d->counts.linear;
    if (is_stored && d->counts.members) {
        builder_refuse(b, DRAFT_NEEDS_KERNEL);
        return;
    }
    form->has_norm = true;
    form->input = builder_add_whole(b, &n->inputs[NORM_INPUT].array, false);
    form->gain = add_parameter(b, n, NORM_GAIN);
    form->normalized = is_stored ? builder_add_whole(b, &n->target.array, true) : NO_SLOT;
    d->counts.members |= UINT64_C(1) << n->index;
    d->linear.epsilon = (float)n->inputs[NORM_EPSILON].number.as.f;
    describe_input(d, &n->target.array);
}

static bool walks_in_order(const draft *d, const op_node *n, const uint8_t *axes)
{
    size_t rank = 0;
    for (size_t dimension = 0; dimension < n->rank; dimension++) {
        if (axes[dimension] != NO_DIMENSION && axes[dimension] != FORM_MAX_LOOPS + rank++)
            return false;
    }
    return rank == d->rank && !d->counts.depth;
}

/* Both are packed. */
static bool has_same_rows(const array *a, const array *b)
{
    return a->buffer == b->buffer && a->offset == b->offset && a->type == b->type &&
           a->element_count == b->element_count && a->shape[a->rank - 1] == b->shape[b->rank - 1];
}

static void add_input(builder *b, const operand *input)
{
    draft *d = b->draft;
    if (draft_is_linear(d)) {
        b->is_related = true;
        if (!has_same_rows(d->linear_input, &input->array))
            builder_refuse(b, DRAFT_NEEDS_KERNEL);
    } else if (input->source && !d->is_alone) {
        builder_add_norm(b, input->source, false);
    } else {
        d->counts.linear.input = builder_add_whole(b, &input->array, false);
        describe_input(d, &input->array);
    }
}

uint16_t builder_add_product(builder *b, const op_node *n, const uint8_t *axes)
{
    draft *d = b->draft;
    linear_form *form = &d->counts.linear;
    const array *weights = &n->inputs[LINEAR_WEIGHTS].array;
    const array *scales = n->inputs[LINEAR_SCALES].pending ? &n->inputs[LINEAR_SCALES].array : NULL;
    uint8_t nth = form->products, bits = !scales ? 0 : weights->type == PK_TYPE_INT8 ? 8 : 4;
    uint8_t scale_type = (uint8_t)(scales ? scales : weights)->type;
    uint32_t group_bits = 0;
    if (bits == 4)
        group_bits = (uint32_t)__builtin_ctzll(weights->element_count / scales->element_count / 16);
    if (nth == FORM_MAX_PRODUCTS || d->counts.reduction_count || !walks_in_order(d, n, axes) ||
        (nth && (bits != form->bits || scale_type != form->scale_type ||
                 group_bits != d->linear.group_bits)))
        return builder_refuse(b, DRAFT_NEEDS_KERNEL);
    add_input(b, &n->inputs[LINEAR_INPUT]);
    if (b->verdict != DRAFT_FITS)
        return 0;
    form->products++;
    form->bits = bits;
    form->scale_type = scale_type;
    form->uses_mma = n->inputs[LINEAR_USES_MMA].number.as.i != 0;
    form->tokens = linear_tokens_in_block(d->linear.tokens, form->uses_mma);
    form->weights[nth] = add_parameter(b, n, LINEAR_WEIGHTS);
    form->scales[nth] = add_parameter(b, n, LINEAR_SCALES);
    d->linear.rows = (uint32_t)weights->shape[0];
    d->linear.group_bits = group_bits;
    d->counts.members |= UINT64_C(1) << n->index;
    return builder_add_step(b, (step){.op = OP_linear, .type = form->type, .slot = nth});
}
