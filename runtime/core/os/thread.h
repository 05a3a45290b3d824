/* thread.h: the library's own threads. */
#ifndef CORE_OS_THREAD_H
#define CORE_OS_THREAD_H

#include <pthread.h>
#include <stddef.h>

/* Starts a thread with all signals blocked. Returns an errno value. */
int thread_start(pthread_t *, void *(*body)(void *), void *data);

/* The same with a far larger stack, where the address space allows: for a compiler. */
int thread_start_deep(pthread_t *, void *(*body)(void *), void *data);

/* A condition whose deadlines are in the time of clock_now_ns(). */
void thread_condition_init(pthread_cond_t *);

/* How many threads can run at once, by the affinity mask and the cgroup's quota. */
size_t thread_usable_cores(void);

#endif
