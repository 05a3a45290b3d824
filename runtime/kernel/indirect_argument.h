/* indirect_argument.h: objects that give a kernel an array through something other than its
 * address: a texture's or a surface's handle, or a tensor map.
 *
 * Such an object can be a kernel's argument, or a field of one. The launch uses its array like any
 * other: it keeps the array alive, brings it to the chosen device and orders it. Once the address
 * is known, it asks the object for the bytes that the kernel gets.
 *
 * To make a kind of these, start its struct with an indirect_argument, and set
 * `is_indirect_argument` in its class. */
#ifndef KERNEL_INDIRECT_ARGUMENT_H
#define KERNEL_INDIRECT_ARGUMENT_H

#include "array/launch.h"

/* The object sets these once, when it is made. */
typedef struct {
    pk_object base;
    array *array; /* the object retains it; it may be a strided view */
    /* Whether a kernel can write the array through it. A launch that is proven not to still counts
     * as a read. */
    bool writes;
    /* Of its bytes. 8 fit a 64-bit integer, and any other number fits a struct of that size. */
    uint32_t size;
    array_encoder encoder; /* writes those bytes */
} indirect_argument;

/* NULL if the value is of another kind. */
static inline indirect_argument *indirect_argument_of(pk_value value)
{
    return value.tag == PK_OBJECT && value.as.object->class->is_indirect_argument
               ? (indirect_argument *)value.as.object
               : NULL;
}

/* The object that an encoder is part of. */
static inline indirect_argument *indirect_argument_around(array_encoder *encoder)
{
    return (indirect_argument *)((char *)encoder - offsetof(indirect_argument, encoder));
}

#endif
