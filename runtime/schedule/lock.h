/* lock.h: the one lock that guards a context's scheduler and all its buffers.
 *
 * The lock is never held while waiting for the device, calling the host or compiling. So any
 * thread, a finalizer included, can always take it.
 *
 * While it is free, another thread may undo what this one has checked. A call therefore prepares in
 * *steps*. A step that returns PK_OK has held the lock throughout. One that had to unlock returns
 * STEP_RETRY, which TRY passes up like an error, to the loop in TRY_WITH_RETRY. Only once all steps
 * have passed in one round does the call change what the program can see.
 *
 * A function that is no step says so if it "may unlock". */
#ifndef SCHEDULE_LOCK_H
#define SCHEDULE_LOCK_H

#include "core/error.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

typedef struct scheduler scheduler;

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t notifications;
    unsigned fork_generation;
    unsigned waiting_threads; /* between sched_begin_wait() and sched_end_wait() */
    /* For assertions, and kept up only where those are compiled in. */
    _Atomic pthread_t holder;
    uint64_t unlocks;
} context_lock;

/* Fails only for lack of memory. */
bool lock_init(context_lock *);
void lock_destroy(context_lock *);

#define sched_assert_locked(s) assert(pthread_equal((s)->lock.holder, pthread_self()))

/* ---- Steps ---- */

/* A pk_status, or STEP_RETRY. What a step has achieved stays, so repeating it makes progress. */
typedef pk_status step_status;

#define STEP_RETRY ((step_status)1000)

/* Turns a call that may unlock into a step. */
static inline step_status step_retry_after(pk_status status)
{
    return status == PK_OK ? STEP_RETRY : status;
}

/* For a caller that does not care whether a step has unlocked. */
static inline pk_status step_outcome(step_status status)
{
    return status == STEP_RETRY ? PK_OK : status;
}

/* Like TRY, but repeats a step until it passes without unlocking, or the context is closed. */
#define TRY_WITH_RETRY(s, step)                                                                    \
    do {                                                                                           \
        sched_assert_locked(s);                                                                    \
        uint64_t unlocks_ = (s)->lock.unlocks;                                                     \
        step_status stepped_ = (step);                                                             \
        assert(stepped_ != PK_OK || unlocks_ == (s)->lock.unlocks);                                \
        (void)unlocks_;                                                                            \
        if (stepped_ == PK_OK)                                                                     \
            break;                                                                                 \
        TRY(stepped_ == STEP_RETRY ? sched_check_open(s) : stepped_);                              \
    } while (1)

/* ---- Locking ---- */

/* Fails as sched_lock_if_open() would, but takes no lock. */
pk_status sched_check_usable(const scheduler *);

/* Takes the lock. It fails instead if the context is closed, or was inherited through fork(). */
pk_status sched_lock_if_open(scheduler *);

/* Takes the lock even if the context is closed. */
void sched_lock(scheduler *);

/* The same, but it gives up after a while. */
bool sched_try_lock(scheduler *, int seconds);

void sched_unlock(scheduler *);

/* True in a child of fork(), where neither the lock nor the device may be touched. */
bool sched_is_inherited(const scheduler *);

/* Put these around slow work. Between them the lock is free, the host knows that this thread is
 * waiting, and sched_close() does not go ahead, so the back end stays usable. */
void *sched_begin_wait(scheduler *);
void sched_end_wait(scheduler *, void *token);

/* The same for one of polykern's own threads, about which the host is told nothing. */
void sched_begin_own_wait(scheduler *);
void sched_end_own_wait(scheduler *);

/* Takes the lock itself, and returns once no thread is between such a pair. */
void sched_await_waiting_threads(scheduler *);

/* Unlocks, and sleeps until sched_notify() or for a short while. */
pk_status sched_await_change(scheduler *);
void sched_notify(scheduler *);

#endif
