/* alarm.c: while the alarm is in use, its thread never sleeps longer than the delay. So a new
 * deadline always lies after the thread's next wake-up, and setting it needs no signal. */
#include "schedule/replay/alarm.h"

#include "core/os/clock.h"
#include "core/os/thread.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { IDLE_WAKINGS = 16 };

struct alarm_clock {
    alarm_clock *next;
    uint64_t delay_ns;
    void (*ring)(void *);
    void *data;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    _Atomic uint64_t deadline; /* 0: not set */
    atomic_bool was_set, is_asleep, is_stopping;
};

/* The alarms whose threads must end before the driver's own exit handlers run. */
static pthread_mutex_t running_lock = PTHREAD_MUTEX_INITIALIZER;
static alarm_clock *running;
static pthread_once_t handlers_once = PTHREAD_ONCE_INIT;

static void wake(alarm_clock *a)
{
    pthread_mutex_lock(&a->lock);
    pthread_cond_signal(&a->woken);
    pthread_mutex_unlock(&a->lock);
}

void alarm_set(alarm_clock *a)
{
    atomic_store_explicit(&a->was_set, true, memory_order_relaxed);
    a->deadline = clock_now_ns() + a->delay_ns;
    if (a->is_asleep)
        wake(a);
}

void alarm_clear(alarm_clock *a)
{
    atomic_store_explicit(&a->deadline, 0, memory_order_relaxed);
}

bool alarm_is_set(const alarm_clock *a)
{
    return atomic_load_explicit(&a->deadline, memory_order_relaxed) != 0;
}

uint64_t alarm_time_since_set(const alarm_clock *a)
{
    return clock_now_ns() + a->delay_ns - a->deadline;
}

bool alarm_is_due(const alarm_clock *a)
{
    uint64_t deadline = a->deadline;
    return deadline && (a->is_stopping || clock_now_ns() >= deadline);
}

bool alarm_is_stopping(const alarm_clock *a)
{
    return a->is_stopping;
}

static void doze(alarm_clock *a, bool deeply)
{
    pthread_mutex_lock(&a->lock);
    a->is_asleep = deeply;
    uint64_t deadline = a->deadline;
    struct timespec until = clock_timespec(deadline ? deadline : clock_now_ns() + a->delay_ns);
    if (!a->is_stopping && deeply && !deadline)
        pthread_cond_wait(&a->woken, &a->lock);
    else if (!a->is_stopping)
        pthread_cond_timedwait(&a->woken, &a->lock, &until);
    a->is_asleep = false;
    pthread_mutex_unlock(&a->lock);
}

static void *keep_time(void *data)
{
    alarm_clock *a = data;
    pthread_setname_np(pthread_self(), "polykern-alarm");
    unsigned idle = 0;
    for (bool is_last = false; !is_last;) {
        idle = atomic_exchange(&a->was_set, false) ? 0 : idle + 1;
        doze(a, idle >= IDLE_WAKINGS);
        is_last = a->is_stopping;
        if (alarm_is_due(a))
            a->ring(a->data);
    }
    return NULL;
}

static void stop_all(void)
{
    pthread_mutex_lock(&running_lock);
    for (alarm_clock *a; (a = running); running = a->next) {
        a->is_stopping = true;
        wake(a);
        /* Do not wait for ever: exit() may come from a signal handler, in a thread that holds a
         * lock which `ring` needs. */
        struct timespec deadline = {.tv_sec = time(NULL) + 2};
        pthread_timedjoin_np(a->thread, NULL, &deadline);
    }
    pthread_mutex_unlock(&running_lock);
}

static void forget_all(void)
{
    pthread_mutex_init(&running_lock, NULL);
    running = NULL;
}

static void add_handlers(void)
{
    if (pthread_atfork(NULL, NULL, forget_all) == 0)
        atexit(stop_all);
}

alarm_clock *alarm_open(uint64_t delay_ns, void (*ring)(void *), void *data)
{
    pthread_once(&handlers_once, add_handlers);
    alarm_clock *a = malloc(sizeof *a);
    if (!a)
        return NULL;
    *a = (alarm_clock){
        .delay_ns = delay_ns, .ring = ring, .data = data, .lock = PTHREAD_MUTEX_INITIALIZER};
    thread_condition_init(&a->woken);
    if (thread_start(&a->thread, keep_time, a) != 0) {
        pthread_cond_destroy(&a->woken);
        free(a);
        return NULL;
    }
    pthread_mutex_lock(&running_lock);
    a->next = running;
    running = a;
    pthread_mutex_unlock(&running_lock);
    return a;
}

void alarm_close(alarm_clock *a)
{
    if (!a)
        return;
    pthread_mutex_lock(&running_lock);
    alarm_clock **link = &running;
    while (*link && *link != a)
        link = &(*link)->next;
    bool is_running = *link != NULL;
    if (is_running)
        *link = a->next;
    pthread_mutex_unlock(&running_lock);
    if (is_running) {
        a->is_stopping = true;
        wake(a);
        pthread_join(a->thread, NULL);
    }
    pthread_cond_destroy(&a->woken);
    pthread_mutex_destroy(&a->lock);
    free(a);
}
