/* stored_number.h: the numbers in compiled files: little-endian, and up to 8 bytes wide. */
#ifndef COMPILE_STORED_NUMBER_H
#define COMPILE_STORED_NUMBER_H

#include "core/text.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a number's low bytes come first");

static inline uint64_t number_load(const void *bytes, size_t width)
{
    uint64_t number = 0;
    if (width)
        memcpy(&number, bytes, width);
    return number;
}

static inline void number_append(text *out, uint64_t number, size_t width)
{
    text_append(out, (const char *)&number, width);
}

/* Overwrites a number that was appended earlier. */
static inline void number_patch(text *out, size_t offset, uint64_t number, size_t width)
{
    if (!out->failed)
        memcpy(out->data + offset, &number, width);
}

#endif
