/* fork_delay.h: makes fork() wait for work on polykern's own threads. A program cannot know when
 * those threads work, and so cannot avoid forking then.
 *
 * If that work needs a lock that another fork handler takes, register that handler in a
 * constructor. It then runs after the wait. */
#ifndef CORE_OS_FORK_DELAY_H
#define CORE_OS_FORK_DELAY_H

#include <stdbool.h>

/* Call this before the threads start: a fork() that is under way ignores a new handler. */
void fork_delay_prepare(void);

/* Between these, fork() waits for a few seconds at most. Call the second if the first gave true. */
bool fork_delay_begin(void);
void fork_delay_end(void);

#endif
