/* thread.h: the library's own threads. */
#ifndef CORE_OS_THREAD_H
#define CORE_OS_THREAD_H

#include <pthread.h>
#include <stddef.h>

/* Starts a thread with all signals blocked. Returns an errno value. */
int thread_start(pthread_t *, void *(*body)(void *), void *data);

/* The same with a stack large enough for a compiler, if the address space allows. */
int thread_start_deep(pthread_t *, void *(*body)(void *), void *data);

/* Initializes a condition variable whose deadlines use the clock of clock_now_ns(). */
void thread_condition_init(pthread_cond_t *);

/* How many threads can run at once, by the affinity mask and the cgroup's quota. */
size_t thread_usable_cores(void);

#endif
