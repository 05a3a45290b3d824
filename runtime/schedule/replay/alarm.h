/* alarm.h: calls a function, on a thread of its own, when a deadline has passed.
 *
 * Setting and clearing the deadline cost a store each. An alarm that has not been set
 * for a few milliseconds sleeps, and uses no CPU. */
#ifndef SCHEDULE_REPLAY_ALARM_H
#define SCHEDULE_REPLAY_ALARM_H

#include <stdbool.h>
#include <stdint.h>

typedef struct alarm_clock alarm_clock;

/* NULL if there is no memory or no thread. `ring` must clear the alarm. If the
 * process exits with the alarm set, it rings early. */
alarm_clock *alarm_open(uint64_t delay_ns, void (*ring)(void *), void *data);

/* Waits for a `ring` in progress. Accepts NULL. */
void alarm_close(alarm_clock *);

void alarm_set(alarm_clock *);
void alarm_clear(alarm_clock *);
bool alarm_is_set(const alarm_clock *);
uint64_t alarm_time_since_set(const alarm_clock *);
bool alarm_is_due(const alarm_clock *);

/* Whether the alarm is being closed, or the process is exiting. */
bool alarm_is_stopping(const alarm_clock *);

#endif
