/* staging.h: moves a buffer's contiguous elements, `inside`, to or from the user's memory, `host`,
 * in chunks on several threads. Private to runtime/array.
 *
 * The caller has a hold on the elements, and has checked that every value converts. */
#ifndef ARRAY_TRANSFER_STAGING_H
#define ARRAY_TRANSFER_STAGING_H

#include "array/layout.h"
#include "array/memory/buffer.h"

/* `memory` is where the host can address the first element. Called between
 * sched_begin_wait() and sched_end_wait(). */
void staging_copy_in_place(const layout *inside, char *memory, const layout *host, bool inward);

/* Goes through pinned memory to or from the replica. An upload may still be queued on
 * return, and one that has begun is finished before an interrupt is reported. Needs the
 * lock; may unlock. */
pk_status staging_transfer(const layout *inside, unsigned device, const layout *host, bool inward);

#endif
