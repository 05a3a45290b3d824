/* tensor.h: the matrices that a warp holds in its lanes' registers.
 *
 * A lane's part of one is a fragment. Kernels index fragments, so the layouts are the hardware's.
 */
#ifndef CPU_DEVICE_TENSOR_H
#define CPU_DEVICE_TENSOR_H

#include "backend/cpu/abi.h"

#include <stdbool.h>

typedef enum {
    ELEMENT_F16,
    ELEMENT_BF16,
    ELEMENT_TF32,
    ELEMENT_F32,
    ELEMENT_F64,
    ELEMENT_S32,
    ELEMENT_S8,
    ELEMENT_U8,
    ELEMENT_S4,
    ELEMENT_U4,
    ELEMENT_B1,
} tensor_element;

/* D = A B + C, where A is m by k, and B is k by n. */
typedef enum { ROLE_A, ROLE_B, ROLE_C, ROLE_D, ROLE_COUNT } tensor_role;

/* An instruction's modifiers, as one number for the translated code to pass. */
typedef union {
    u64 bits;
    struct {
        u32 m : 6, n : 6, k : 9, rounding : 2, selector : 2;
        u32 is_wmma : 1, is_sparse : 1, saturates : 1, is_xor : 1;
        u32 column_major : 2; /* a bit each for A and B */
        u32 elements : 16;    /* four bits a role */
    };
} tensor_plan;

/* In cpu_warp.fragments, each role has FRAGMENT_WORDS, and a sparse A's metadata comes last. */
enum { FRAGMENT_WORDS = 8, METADATA_WORD = ROLE_COUNT * FRAGMENT_WORDS };

typedef struct {
    u32 row, column;
} tensor_place;

tensor_element tensor_element_of(tensor_plan, tensor_role);
u32 tensor_element_bits(tensor_plan, tensor_role);
/* The matrix's rows and columns. A sparse A has only half its columns. */
tensor_place tensor_size(tensor_plan, tensor_role);
/* How many different elements a fragment has. */
u32 tensor_fragment_length(tensor_plan, tensor_role);
/* Whether tiles cover the matrix, without which its elements have no places. */
bool tensor_has_layout(tensor_plan, tensor_role);
tensor_place tensor_place_of(tensor_plan, tensor_role, u32 lane, u32 index);

#endif
