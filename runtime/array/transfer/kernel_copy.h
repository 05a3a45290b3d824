/* kernel_copy.h: copies that run as kernels, so that data on a device stays there. Private to
 * runtime/array.
 *
 * If *done is false afterwards, nothing was written: copy through the host instead. That route
 * needs no compiler, and finds the value that does not fit. These take the lock themselves. */
#ifndef ARRAY_TRANSFER_KERNEL_COPY_H
#define ARRAY_TRANSFER_KERNEL_COPY_H

#include "array/layout.h"

/* Where a layout's bytes are. The gaps between its elements count too. */
typedef enum {
    RESIDES_ON_HOST, /* no device holds any of them, or no kernel can use them */
    RESIDES_ON_BOTH,
    RESIDES_ON_DEVICE, /* the host lacks some */
    RESIDES_PENDING    /* operations on the buffer have not been launched yet */
} residence;

residence kernel_copy_residence(const layout *);

/* Between two buffers. */
pk_status kernel_copy_between(const layout *to, const layout *from, bool *done);

/* From host memory, whose values have been checked. Only its distinct elements are uploaded. */
pk_status kernel_copy_in(const layout *to, const layout *from, bool *done);

/* To host memory. Only the elements are downloaded, and not the gaps between them. */
pk_status kernel_copy_out(const layout *to, const layout *from, bool *done);

#endif
