/* generate.h: the CUDA source for an expression.
 *
 * Its kernel takes the result; for a reduction, the partial states; each input; and then the
 * Geometry of device.cuh. A number is passed as its eight bytes. A reduction has a second
 * kernel, which takes the same parameters without the inputs. */
#ifndef OPS_GENERATE_H
#define OPS_GENERATE_H

#include "ops/plan.h"

enum { REDUCER_STATE_BYTES = 16, INPUT_IS_NUMBER = 0x80 };

/* All that the source depends on. Its bytes up to the last term are the key of its kernels. */
typedef struct {
    layout_class class;
    uint8_t stored; /* the type of the result's array */
    uint8_t input_count;
    uint8_t term_count;
    uint8_t inputs[MAX_INPUTS]; /* a pk_type, perhaps with INPUT_IS_NUMBER */
    term terms[MAX_TERMS];
} kernel_key;

static inline size_t kernel_key_size(const kernel_key *key)
{
    return offsetof(kernel_key, terms) + key->term_count * sizeof(term);
}

/* `names` has the kernels' names. */
pk_status generate_source(const kernel_key *, const char *const names[2], text *out);

#endif
