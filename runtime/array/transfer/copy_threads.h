/* copy_threads.h: helper threads for long copies. They only run a job's pieces, and never touch the
 * context's lock, the back end or the host.
 *
 * A job's owner can run its pieces too, so it never depends on a helper. */
#ifndef ARRAY_TRANSFER_COPY_THREADS_H
#define ARRAY_TRANSFER_COPY_THREADS_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { COPY_THREADS_MAX_HELPERS = 12 };

/* Its owner sets the first three members, and zeroes the rest. */
typedef struct copy_job {
    void (*run)(void *data, size_t piece);
    void *data;
    size_t most_helpers;
    atomic_size_t offered, claimed, helpers;
    atomic_bool is_open;
    struct copy_job *next;
} copy_job;

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t work;
    copy_job *jobs;
    atomic_uint offers;
    atomic_size_t idle;    /* helpers that have no job */
    atomic_size_t polling; /* idle helpers that are still awake */
    atomic_bool is_started;
    bool is_closing;
    size_t thread_count;
    pthread_t threads[COPY_THREADS_MAX_HELPERS];
} copy_threads;

/* No job may be open at copy_threads_close(), which ends the threads. */
void copy_threads_init(copy_threads *);
void copy_threads_close(copy_threads *);

/* Helpers run pieces only between these two. A job that has ended can begin again. */
void copy_threads_begin(copy_threads *, copy_job *);
void copy_threads_end(copy_threads *, copy_job *);

/* Allows the pieces below `count` to run. They start in order. */
void copy_threads_offer(copy_threads *, copy_job *, size_t count);

/* Runs one piece on this thread, if one is on offer. */
bool copy_threads_run_one(copy_job *);

/* Spins for a few microseconds and yields, in a wait that is too short to sleep through. */
void spin_pause(void);

#endif
