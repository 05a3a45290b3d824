/* lock.c: the only file that touches the context's mutex, so that it always knows the holder. */
#include "core/hooks.h"
#include "core/os/clock.h"
#include "core/os/thread.h"
#include "schedule/wait.h"

#define CHANGE_SLICE (50 * MILLISECONDS)

static pthread_once_t fork_once = PTHREAD_ONCE_INIT;
static int fork_handler_error;
/* It needs no lock: only a new child changes it, while that has one thread. */
static unsigned fork_generation;

static void count_fork(void)
{
    fork_generation++;
}

static void watch_forks(void)
{
    fork_handler_error = pthread_atfork(NULL, NULL, count_fork);
}

bool lock_init(context_lock *lock)
{
    pthread_once(&fork_once, watch_forks);
    if (fork_handler_error)
        return false;
    lock->fork_generation = fork_generation;
    pthread_mutex_init(&lock->mutex, NULL);
    thread_condition_init(&lock->changed);
    return true;
}

void lock_destroy(context_lock *lock)
{
    pthread_cond_destroy(&lock->changed);
    pthread_mutex_destroy(&lock->mutex);
}

bool sched_is_inherited(const scheduler *s)
{
    return s->lock.fork_generation != fork_generation;
}

static void note_locked(context_lock *lock)
{
    (void)lock;
#ifndef NDEBUG
    lock->holder = pthread_self();
#endif
}

static void note_unlocking(scheduler *s)
{
    (void)s;
#ifndef NDEBUG
    sched_assert_locked(s);
    s->lock.holder = 0;
    s->lock.unlocks++;
#endif
}

void sched_lock(scheduler *s)
{
    assert(!pthread_equal(s->lock.holder, pthread_self()));
    pthread_mutex_lock(&s->lock.mutex);
    note_locked(&s->lock);
}

bool sched_try_lock(scheduler *s, int seconds)
{
    struct timespec deadline = {.tv_sec = time(NULL) + seconds};
    if (pthread_mutex_timedlock(&s->lock.mutex, &deadline) != 0)
        return false;
    note_locked(&s->lock);
    return true;
}

void sched_unlock(scheduler *s)
{
    note_unlocking(s);
    pthread_mutex_unlock(&s->lock.mutex);
}

pk_status sched_check_usable(const scheduler *s)
{
    if (sched_is_inherited(s))
        return error_set(PK_ERR_STATE,
                         "this context was opened before fork(), and cannot be used in the child; "
                         "fork before the first use, or spawn a new process");
    return sched_check_open(s);
}

pk_status sched_lock_if_open(scheduler *s)
{
    TRY(sched_check_usable(s));
    sched_lock(s);
    pk_status status = sched_check_open(s);
    if (status != PK_OK)
        sched_unlock(s);
    return status;
}

void sched_begin_own_wait(scheduler *s)
{
    s->lock.waiting_threads++;
    sched_unlock(s);
}

void sched_end_own_wait(scheduler *s)
{
    sched_lock(s);
    if (--s->lock.waiting_threads == 0 && s->closed)
        pthread_cond_broadcast(&s->lock.changed);
}

void *sched_begin_wait(scheduler *s)
{
    sched_begin_own_wait(s);
    return hooks_before_wait(s->hooks);
}

void sched_end_wait(scheduler *s, void *token)
{
    hooks_after_wait(s->hooks, token);
    sched_end_own_wait(s);
}

void sched_await_waiting_threads(scheduler *s)
{
    pthread_mutex_lock(&s->lock.mutex);
    while (s->lock.waiting_threads)
        pthread_cond_wait(&s->lock.changed, &s->lock.mutex);
    pthread_mutex_unlock(&s->lock.mutex);
}

void sched_notify(scheduler *s)
{
    sched_assert_locked(s);
    s->lock.notifications++;
    pthread_cond_broadcast(&s->lock.changed);
}

pk_status sched_await_change(scheduler *s)
{
    TRY(sched_check_open(s));
    context_lock *lock = &s->lock;
    uint64_t seen = lock->notifications;
    struct timespec deadline = clock_timespec(clock_now_ns() + CHANGE_SLICE);
    void *token = sched_begin_wait(s);
    pthread_mutex_lock(&lock->mutex);
    bool timed_out = lock->notifications == seen &&
                     pthread_cond_timedwait(&lock->changed, &lock->mutex, &deadline) != 0;
    pthread_mutex_unlock(&lock->mutex);
    sched_end_wait(s, token);
    if (timed_out)
        TRY(wait_check_interrupt(s));
    return sched_check_open(s);
}
