/* products.h: what einsum.c and products.c share. */
#ifndef OPS_MATMUL_PRODUCTS_H
#define OPS_MATMUL_PRODUCTS_H

#include "ops/functions/call.h"

/* For choosing the order of products. Storing an element takes as long as some dozens of terms. */
static inline double product_cost(double terms, double results)
{
    return terms + 32 * results;
}

#endif
