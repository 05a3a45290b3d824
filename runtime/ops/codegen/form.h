/* form.h: all that the code of a generated kernel depends on.
 *
 * A form holds no address, no number and no size, apart from the lengths of short loops. So a loop
 * whose numbers and sizes change keeps its kernels. Forms have no padding, and are compared as
 * bytes. */
#ifndef OPS_CODEGEN_FORM_H
#define OPS_CODEGEN_FORM_H

#include "ops/expression.h"

enum {
    FORM_BLOCK = 256, /* threads */
    FORM_MAX_STEPS = 360,
    FORM_MAX_SLOTS = MAX_INPUTS + 2,
    FORM_MAX_NUMBERS = 96,
    FORM_MAX_LOOPS = 2, /* one inside another */
    FORM_MAX_REDUCTIONS = 8,
    FORM_MAX_PRODUCTS = 2,
    REDUCER_STATE_BYTES = 32,
    NO_SLOT = 255
};

/* How a thread reaches the `width` adjacent elements that it works on, its *pack*. */
typedef enum {
    REACH_STRIDED,  /* one by one */
    REACH_PACKED,   /* with vector loads and stores */
    REACH_REPEATED, /* they are all one element */
    REACH_SINGLE    /* every pack is that same element */
} slot_reach;

/* One array of a kernel, with one set of strides. */
typedef struct {
    uint8_t type; /* NO_TYPE if it has no memory, and its offsets are the values of OP_index */
    uint8_t reach;
    uint8_t loops;       /* a bit for each depth of loop along which it moves */
    uint8_t packed_loop; /* the bit of one along which vector loads are possible, or 0 */
} slot_form;

/* A kernel computes its steps in order, for each element. Most are terms, and these are not:
 *
 *   OP_input, OP_index  The element of `slot`.
 *   OP_displaced        The element that lies args[0] elements after that of `slot`.
 *   OP_number           Number `slot` among the parameters.
 *   OP_linear           The element of product number `slot`.
 *   OP_store            Writes args[0] to `slot`.
 *   OP_loop             Repeats the steps up to args[0], a reduction with NO_SLOT, `slot` times.
 *   OP_phase            Ends the reductions so far, and walks the elements again. Later steps can
 *                       use the results of those reductions. */
typedef struct {
    uint16_t args[3]; /* earlier steps */
    uint8_t op, type, work;
    uint8_t slot; /* of a reduction's result */
} step;

/* What a kernel computes with the frame of nn/linear.cuh. All zeros if it has another frame. */
typedef struct {
    uint8_t is_staged, has_norm, products;
    uint8_t type, scale_type, bits; /* `bits` is 0 unless the weights are quantised */
    uint8_t uses_mma, tokens;       /* in a block */
    /* Slots, or NO_SLOT for what is left out. The norm's result is `normalized`. */
    uint8_t input, gain, normalized, weights[FORM_MAX_PRODUCTS], scales[FORM_MAX_PRODUCTS];
} linear_form;

static inline bool form_is_linear(const linear_form *form)
{
    return form->has_norm || form->products;
}

/* The dimensions that a reduction keeps come first, then those that it reduces. */
typedef struct {
    uint8_t rank, kept_rank;
    uint8_t width;     /* elements in a pack */
    uint8_t unroll;    /* packs that a thread loads before it uses the first */
    uint8_t is_ragged; /* a pack may span two rows of the last dimension */
    uint8_t is_wide;   /* some position or offset needs 64 bits */
    uint8_t slot_count, number_count;
    uint16_t step_count;
    linear_form linear;
    uint8_t unused;
    slot_form slots[FORM_MAX_SLOTS]; /* zeros after `slot_count` */
    step steps[FORM_MAX_STEPS];
} kernel_form;

static inline size_t form_size(const kernel_form *form)
{
    return offsetof(kernel_form, steps) + form->step_count * sizeof *form->steps;
}

static inline bool form_reduces(const kernel_form *form)
{
    return form->kept_rank < form->rank;
}

/* Whether the step is a reduction that several threads share. */
static inline bool step_is_long(const step *s)
{
    return operation_reduces(s->op) && s->slot != NO_SLOT;
}

#endif
