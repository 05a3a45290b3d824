/* direct_transfer.h: bulk copies that leave a buffer's host copy out. Private to this folder. */
#ifndef ARRAY_TRANSFER_DIRECT_TRANSFER_H
#define ARRAY_TRANSFER_DIRECT_TRANSFER_H

#include "array/layout.h"

/* The buffer's elements are contiguous, and every value is known to convert. If *done is
 * false afterwards, the host copy is the better way. These take the lock themselves. */
pk_status direct_transfer_write(const layout *to, const layout *from, bool *done);
pk_status direct_transfer_read(const layout *to, const layout *from, bool *done);

#endif
