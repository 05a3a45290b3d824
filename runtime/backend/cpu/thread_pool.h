/* thread_pool.h: the worker threads that share the blocks of long launches.
 *
 * The calling thread runs blocks too. So a launch never waits for a worker to become free, and a
 * short launch wakes none. */
#ifndef CPU_THREAD_POOL_H
#define CPU_THREAD_POOL_H

#include "backend/cpu/device/block.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t work, job_idle;
    struct pool_job *jobs; /* oldest first */
    pthread_t *threads;
    size_t thread_count;
    bool started, closing;
} thread_pool;

void thread_pool_init(thread_pool *);
void thread_pool_destroy(thread_pool *);

/* Runs a launch, and returns when every block has ended. */
void thread_pool_run(thread_pool *, grid_run *, block_scratch *);

#endif
