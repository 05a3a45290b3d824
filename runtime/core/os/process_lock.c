/* process_lock.c: detects that the process is a child of fork() by a change of its pid.
 *
 * A fork handler cannot take these locks instead. It would deadlock with a library that registers
 * its own fork handler while it is being loaded, as OpenBLAS does. */
#include "core/os/process_lock.h"

#include <unistd.h>

static uint32_t threads_of(uint64_t state)
{
    return (uint32_t)state;
}

static uint64_t state_here(uint32_t threads)
{
    return (uint64_t)getpid() << 32 | threads;
}

pk_status process_activity_begin(process_activity *a)
{
    uint64_t state = a->state;
    do {
        if (threads_of(state) && state != state_here(threads_of(state)))
            return error_set(PK_ERR_STATE,
                             "this process came from a fork() while another thread was %s, which "
                             "cannot be done here now: start the child as a new program",
                             a->doing);
    } while (!atomic_compare_exchange_weak(&a->state, &state, state_here(threads_of(state) + 1)));
    return PK_OK;
}

void process_activity_end(process_activity *a)
{
    a->state--;
}

bool process_activity_is_under_way(const process_activity *a)
{
    uint64_t state = a->state;
    return threads_of(state) && state == state_here(threads_of(state));
}

pk_status process_lock_take(process_lock *lock)
{
    TRY(process_activity_begin(&lock->activity));
    pthread_mutex_lock(&lock->mutex);
    return PK_OK;
}

void process_lock_drop(process_lock *lock)
{
    pthread_mutex_unlock(&lock->mutex);
    process_activity_end(&lock->activity);
}
