/* thread.c: starts threads that receive none of the host's signals, and counts the usable cores. */
#include "core/os/thread.h"

#include "core/os/machine.h"

#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum { THREAD_STACK = 8 << 20, DEEP_STACK = 256 << 20 };

static int start(pthread_t *thread, size_t stack, void *(*body)(void *), void *data)
{
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error)
        return error;
    pthread_attr_setstacksize(&attributes, stack);

    /* A thread inherits its signal mask, and a rounding mode that the caller may have changed. */
    sigset_t all, signals;
    fenv_t environment;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &signals);
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    error = pthread_create(thread, &attributes, body, data);
    fesetenv(&environment);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    pthread_attr_destroy(&attributes);
    return error;
}

int thread_start(pthread_t *thread, void *(*body)(void *), void *data)
{
    return start(thread, THREAD_STACK, body, data);
}

int thread_start_deep(pthread_t *thread, void *(*body)(void *), void *data)
{
    return start(thread, DEEP_STACK, body, data) == 0 ? 0 : thread_start(thread, body, data);
}

void thread_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

/* Returns 0 if there is no quota. It reads the root cgroup, which in a container is the container's
 * own. */
static long quota_in_cores(void)
{
    long quota = machine_read_number("/sys/fs/cgroup/cpu.max", 0);
    long period = machine_read_number("/sys/fs/cgroup/cpu.max", 1);
    if (quota <= 0) {
        quota = machine_read_number("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0);
        period = machine_read_number("/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0);
    }
    return quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
}

size_t thread_usable_cores(void)
{
    cpu_set_t set;
    long count = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set)
                                                             : sysconf(_SC_NPROCESSORS_ONLN);
    long quota = quota_in_cores();
    if (quota && quota < count)
        count = quota;
    return count > 1 ? (size_t)count : 1;
}
