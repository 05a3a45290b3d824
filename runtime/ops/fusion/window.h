/* window.h: array operations that have been accepted, and have not run yet.
 *
 * They wait so that they can share kernels. They run once something needs their results, the window
 * is full, or the host pauses. These functions take the lock themselves. */
#ifndef OPS_FUSION_WINDOW_H
#define OPS_FUSION_WINDOW_H

#include "ops/node.h"
#include "ops/state.h"

typedef struct window window;

/* window_close() follows sched_close(), and drops what is left. The last two accept NULL. */
pk_status window_open(ops *, window **out);
void window_close(window *);
void window_destroy(window *);

/* An operation that cannot wait runs now. */
pk_status window_submit(window *, const node_request *);

#endif
