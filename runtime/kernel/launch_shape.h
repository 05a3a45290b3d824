/* launch_shape.h: a launch's grid, block, shared memory and cluster.
 * Messages are ready for a prefix that names the kernel. */
#ifndef KERNEL_LAUNCH_SHAPE_H
#define KERNEL_LAUNCH_SHAPE_H

#include "kernel/launch.h"

/* Checks the grid, the block and the shared memory, and sets the cluster. That is all 0 for none.
 */
pk_status shape_check(kernel *, const uint32_t cluster[3], backend_launch *);

/* Reads grid, block[, sharedBytes], and checks them. `keywords` is a record or nil. */
pk_status shape_read(kernel *, const pk_value *args, size_t count, pk_value keywords,
                     backend_launch *out);

#endif
