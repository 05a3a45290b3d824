/* link_rates.h: measures how fast bytes reach each of a context's devices. */
#ifndef SCHEDULE_DEVICES_LINK_RATES_H
#define SCHEDULE_DEVICES_LINK_RATES_H

#include "core/text.h"
#include "schedule/sched.h"

/* Appends the CSV that parser/bandwidth.h reads. Called without the lock. It uses queues and
 * memory of its own, so other work on the devices only lowers the rates. */
pk_status link_rates_measure(scheduler *, text *out);

#endif
