/* tensor.h: the matrices that a warp holds in its registers for tensor-core instructions.
 *
 * A fragment is one lane's part of a matrix. Kernels index fragments directly, so the layouts must
 * match the hardware's. */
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
    ELEMENT_E4M3,
    ELEMENT_E5M2,
} tensor_element;

/* D = A B + C, where A is m by k, and B is k by n. */
typedef enum { ROLE_A, ROLE_B, ROLE_C, ROLE_D, ROLE_COUNT } tensor_role;

/* An instruction's modifiers, packed into one integer that the generated code passes. */
typedef union {
    u64 bits;
    struct {
        u32 m : 6, n : 6, k : 9, rounding : 2, selector : 2;
        u32 is_wmma : 1, is_sparse : 1, saturates : 1, is_xor : 1;
        u32 column_major : 2; /* a bit each for A and B */
        u32 elements : 16;    /* a tensor_element in four bits for each role */
    };
} tensor_plan;

/* In cpu_warp.fragments, each role has FRAGMENT_WORDS, and a sparse A's metadata comes last. */
enum { FRAGMENT_WORDS = 16, METADATA_WORD = ROLE_COUNT * FRAGMENT_WORDS };

typedef struct {
    u32 row, column;
} tensor_place;

tensor_element tensor_element_of(tensor_plan, tensor_role);
u32 tensor_element_bits(tensor_plan, tensor_role);
/* Returns the matrix's row and column counts. A sparse A stores only half its columns. */
tensor_place tensor_size(tensor_plan, tensor_role);
/* Returns the number of distinct elements in a fragment. */
u32 tensor_fragment_length(tensor_plan, tensor_role);
/* Whether whole tiles cover the matrix. tensor_place_of() is valid only if they do. */
bool tensor_has_layout(tensor_plan, tensor_role);
tensor_place tensor_place_of(tensor_plan, tensor_role, u32 lane, u32 index);

#endif
