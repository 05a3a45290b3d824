/* interrupt.h: stops a launch that may never end, after the host is interrupted.
 *
 * An endless kernel looks like a long one, so each launch queued before an interrupt gets a time
 * limit. Once one of them exceeds it, the rest are cancelled at once, because each might take as
 * long. */
#ifndef CPU_INTERRUPT_H
#define CPU_INTERRUPT_H

#include "core/os/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

#define INTERRUPT_LIMIT (3 * SECONDS)

/* One per device. Each interrupt starts a new epoch. Launches from before `first_kept_epoch` are
 * cancelled. */
typedef struct {
    _Atomic uint64_t epoch, first_kept_epoch;
} interrupt_log;

/* One per launch. `epoch` is the one in which it was queued. */
typedef struct {
    interrupt_log *log;
    uint64_t epoch, started_ns;
} interrupt_watch;

static inline bool interrupt_is_due(const interrupt_watch *watch)
{
    uint64_t epoch = atomic_load_explicit(&watch->log->epoch, memory_order_relaxed);
    return watch->epoch != epoch && (watch->epoch < watch->log->first_kept_epoch ||
                                     clock_now_ns() - watch->started_ns >= INTERRUPT_LIMIT);
}

/* Call this after recording the stopped launch's failure, so that it is the one reported. */
static inline void interrupt_cancel_the_rest(const interrupt_watch *watch)
{
    if (watch->epoch >= watch->log->first_kept_epoch)
        watch->log->first_kept_epoch = watch->log->epoch;
}

#endif
