/* sized.h: reads the public structs that start with their size, and may grow. */
#ifndef CORE_SIZED_H
#define CORE_SIZED_H

#include "core/error.h"

#include <string.h>

/* Copies what the caller's version of the struct has, and zeroes the rest.
 * `released` is the struct's size when it was first released. */
static inline pk_status sized_read(void *to, size_t size, const void *from, size_t released,
                                   const char *name)
{
    size_t given = 0;
    if (from)
        memcpy(&given, from, sizeof given);
    if (!from || given < released)
        return error_set(PK_ERR_VALUE, "%s.size is %zu: set it to sizeof(%s)", name, given, name);
    if (given >= size)
        memcpy(to, from, size); /* a constant size is inlined, which matters to launches */
    else
        memcpy(memset(to, 0, size), from, given);
    return PK_OK;
}

/* The size of `type` up to and including `field`. */
#define SIZE_THROUGH(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

#endif
