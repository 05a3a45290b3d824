/* fork_delay.c: the work holds a lock for reading, and fork() takes it for writing. */
#include "core/os/fork_delay.h"

#include <pthread.h>
#include <time.h>

/* The wait is bounded, since loading a library may need a lock that fork() holds. */
enum { FORK_TIMEOUT_SECONDS = 10 };

static pthread_rwlock_t fork_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Thread_local bool holds_fork_lock;

static void before_fork(void)
{
    struct timespec deadline = {.tv_sec = time(NULL) + FORK_TIMEOUT_SECONDS};
    holds_fork_lock = pthread_rwlock_timedwrlock(&fork_lock, &deadline) == 0;
}

static void after_fork_in_parent(void)
{
    if (holds_fork_lock)
        pthread_rwlock_unlock(&fork_lock);
}

static void after_fork_in_child(void)
{
    fork_lock = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

static void add_fork_handlers(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void fork_delay_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_fork_handlers);
}

bool fork_delay_begin(void)
{
    return pthread_rwlock_rdlock(&fork_lock) == 0;
}

void fork_delay_end(void)
{
    pthread_rwlock_unlock(&fork_lock);
}
