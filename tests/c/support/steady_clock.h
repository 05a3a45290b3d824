/* steady_clock.h: makes the host seem quick and never preempted, however busy the machine is.
 *
 * Link with --wrap=clock_gettime and --wrap=pthread_cond_timedwait. Start and stop it only while
 * no context is open. */
#ifndef SUPPORT_STEADY_CLOCK_H
#define SUPPORT_STEADY_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* From now on, monotonic time moves only when this thread pauses, and a little when it looks. */
void steady_clock_start(void);
void steady_clock_stop(void);
/* While it is held, looking does not move it. */
void steady_clock_hold(bool is_held);
/* It also sleeps that long, so that other threads see the time pass. */
void steady_clock_pause(uint64_t ns);

#endif
