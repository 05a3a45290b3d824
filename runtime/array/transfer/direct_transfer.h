/* direct_transfer.h: bulk copies that skip a buffer's host copy. Private to runtime/array. */
#ifndef ARRAY_TRANSFER_DIRECT_TRANSFER_H
#define ARRAY_TRANSFER_DIRECT_TRANSFER_H

#include "array/layout.h"

/* The buffer's elements must be contiguous, and every value must convert. If *done is false
 * afterwards, copy through the host copy instead. These take the lock themselves. */
pk_status direct_transfer_write(const layout *to, const layout *from, bool *done);
pk_status direct_transfer_read(const layout *to, const layout *from, bool *done);

#endif
