/* process_lock.h: guards for process-wide state, which fork() may copy in the middle of a change.
 *
 * The child has no thread that could finish the change or release the lock. So in such a child
 * these functions fail instead of waiting. */
#ifndef CORE_OS_PROCESS_LOCK_H
#define CORE_OS_PROCESS_LOCK_H

#include "core/error.h"

#include <pthread.h>
#include <stdatomic.h>

/* Something that any number of threads may do at once. */
typedef struct {
    const char *doing;      /* "loading NVRTC" */
    _Atomic uint64_t state; /* a pid, and the number of its threads in the activity */
} process_activity;

/* Fails with PK_ERR_STATE if a thread was in the activity when this process was forked. */
pk_status process_activity_begin(process_activity *);
void process_activity_end(process_activity *);

/* Whether a thread of this process, not of its parent, is in the activity. */
bool process_activity_is_under_way(const process_activity *);

/* Something that one thread does at a time. */
typedef struct {
    process_activity activity;
    pthread_mutex_t mutex;
} process_lock;

// clang-format off
#define PROCESS_LOCK(doing) {{doing}, PTHREAD_MUTEX_INITIALIZER}
// clang-format on

pk_status process_lock_take(process_lock *);
void process_lock_drop(process_lock *);

#endif
