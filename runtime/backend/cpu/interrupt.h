/* interrupt.h: stops a launch that may never end, once the host has been interrupted.
 *
 * Nothing tells an endless kernel from a long one, so the launches queued before an interrupt get
 * a time limit. Once one has reached it, the rest are given up: they would each take as long. */
#ifndef CPU_INTERRUPT_H
#define CPU_INTERRUPT_H

#include "core/os/clock.h"

#include <stdatomic.h>
#include <stdbool.h>

#define INTERRUPT_LIMIT (3 * SECONDS)

/* A device's. Its launches are of one era from each interrupt to the next. */
typedef struct {
    _Atomic uint64_t era, first_kept_era;
} interrupt_log;

/* A launch's. */
typedef struct {
    interrupt_log *log;
    uint64_t era, started_ns;
} interrupt_watch;

static inline bool interrupt_is_due(const interrupt_watch *watch)
{
    uint64_t era = atomic_load_explicit(&watch->log->era, memory_order_relaxed);
    return watch->era != era && (watch->era < watch->log->first_kept_era ||
                                 clock_now_ns() - watch->started_ns >= INTERRUPT_LIMIT);
}

/* Call it after the stopped launch's failure is on record, so that it is the one reported. */
static inline void interrupt_give_up_the_rest(const interrupt_watch *watch)
{
    if (watch->era >= watch->log->first_kept_era)
        watch->log->first_kept_era = watch->log->era;
}

#endif
