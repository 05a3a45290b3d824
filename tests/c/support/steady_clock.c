#include "support/steady_clock.h"

#include "core/os/clock.h"

#include <pthread.h>
#include <stdatomic.h>

enum { LOOK_NS = 100 };

static _Atomic uint64_t steady_now; /* 0: real time */
static _Thread_local bool moves_time;

void steady_clock_start(void)
{
    steady_now = clock_now_ns();
    moves_time = true;
}

void steady_clock_stop(void)
{
    steady_now = 0;
    moves_time = false;
}

void steady_clock_hold(bool is_held)
{
    moves_time = !is_held;
}

void steady_clock_pause(uint64_t ns)
{
    steady_now += ns;
    struct timespec pause = clock_timespec(ns);
    nanosleep(&pause, NULL);
}

static uint64_t ns_of(const struct timespec *time)
{
    return (uint64_t)time->tv_sec * SECONDS + (uint64_t)time->tv_nsec;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(clock_gettime) __real_clock_gettime, __wrap_clock_gettime;
__typeof__(pthread_cond_timedwait) __real_pthread_cond_timedwait, __wrap_pthread_cond_timedwait;

int __wrap_clock_gettime(clockid_t which, struct timespec *out)
{
    if (which != CLOCK_MONOTONIC || !steady_now)
        return __real_clock_gettime(which, out);
    *out = clock_timespec(moves_time ? steady_now += LOOK_NS : steady_now);
    return 0;
}

/* The kernel keeps real time, so it is given a deadline that is as far off in that. */
int __wrap_pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *lock,
                                  const struct timespec *deadline)
{
    uint64_t now = steady_now, until = ns_of(deadline);
    if (!now)
        return __real_pthread_cond_timedwait(condition, lock, deadline);
    struct timespec real;
    __real_clock_gettime(CLOCK_MONOTONIC, &real);
    real = clock_timespec(ns_of(&real) + (until > now ? until - now : 0));
    return __real_pthread_cond_timedwait(condition, lock, &real);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
