/* bad_index.h: lets a kernel report an index that is out of range, for a later call to raise.
 *
 * A context has one report, in host memory that its kernels can write. It is no resource, so it
 * orders no tasks, and looking at it costs the host one load. The first bad index stays there, and
 * hides later ones until it is raised. See ops/codegen/bad_index.cuh for the kernel's side. */
#ifndef SCHEDULE_BAD_INDEX_H
#define SCHEDULE_BAD_INDEX_H

#include "schedule/sched.h"

struct bad_index {
    atomic_uint is_set;
    char what[44];
    int64_t value, low, high;
};

/* Gives the report, or NULL if the device cannot write host memory. The lock must be free. */
pk_status bad_index_open(scheduler *, bad_index **out);

/* No kernel may be running. */
void bad_index_close(scheduler *);

/* Fails with PK_ERR_INDEX if there is a report, and clears it. So that it is raised only once, this
 * first waits for all queued work, unless the context is closed. Needs the lock, and may unlock. */
pk_status bad_index_raise(scheduler *);

#endif
