/* topology.h: a context's devices, and the links between them. None of this needs the lock. */
#ifndef SCHEDULE_DEVICES_TOPOLOGY_H
#define SCHEDULE_DEVICES_TOPOLOGY_H

#include "schedule/sched.h"

/* The row of `scheduler.links` for transfers from the host. */
enum { FROM_HOST = MAX_DEVICES };

/* How many devices the options ask for. `first` is device 0. */
unsigned topology_count(const options *, const backend *first);

/* Opens the devices after the first. Call it after sched_open(). It may block. */
pk_status topology_open(scheduler *);

/* Closes every device, whatever topology_open() returned. */
void topology_close(scheduler *);

/* The first device that has the same back end, and so the same modules and clock. */
static inline unsigned topology_owner(const scheduler *s, unsigned device)
{
    return s->devices[device] == s->backend ? 0 : device;
}

#endif
