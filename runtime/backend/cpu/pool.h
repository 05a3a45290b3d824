/* pool.h: the threads that help with long launches.
 *
 * The thread that brings a launch runs its blocks too, so a launch never waits
 * for a helper, and one that ends quickly never wakes any. */
#ifndef CPU_POOL_H
#define CPU_POOL_H

#include "backend/cpu/device/block.h"

#include <pthread.h>

typedef struct {
    pthread_mutex_t lock;
    pthread_cond_t work, left;
    struct pool_job *jobs; /* oldest first */
    pthread_t *threads;
    size_t thread_count;
    bool started, closing;
} cpu_pool;

void pool_init(cpu_pool *);
void pool_destroy(cpu_pool *);

/* Returns when every block has ended. */
void pool_run(cpu_pool *, grid_run *, block_scratch *);

#endif
