/* pool.c: helper threads, started by the first launch that is long enough. */
#include "backend/cpu/pool.h"

#include "core/os/clock.h"
#include "core/os/thread.h"

#include <stdlib.h>

/* About what waking a helper costs. */
#define ALONE_FOR (30 * MICROSECONDS)

typedef struct pool_job {
    struct pool_job *next;
    cpu_pool *pool;
    grid_run *run;
    u64 invite_at;
    size_t helpers;
    bool listed;
} pool_job;

static bool has_blocks_left(const grid_run *run)
{
    return atomic_load(&run->next_block) < run->block_count && !atomic_load(&run->has_failed);
}

static pool_job *neediest_job(const cpu_pool *pool)
{
    pool_job *best = NULL;
    for (pool_job *job = pool->jobs; job; job = job->next)
        if (has_blocks_left(job->run) && (!best || job->helpers < best->helpers))
            best = job;
    return best;
}

static void *help(void *data)
{
    cpu_pool *pool = data;
    block_scratch scratch = {0};
    pthread_setname_np(pthread_self(), "polykern-pool");
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        pool_job *job = neediest_job(pool);
        if (!job) {
            pthread_cond_wait(&pool->work, &pool->lock);
            continue;
        }
        job->helpers++;
        pthread_mutex_unlock(&pool->lock);
        block_run_all(job->run, &scratch, NULL, NULL);
        pthread_mutex_lock(&pool->lock);
        if (--job->helpers == 0)
            pthread_cond_broadcast(&pool->left);
    }
    pthread_mutex_unlock(&pool->lock);
    block_scratch_free(&scratch);
    return NULL;
}

/* With fewer helpers than hoped for, launches are only slower. */
static void start_helpers(cpu_pool *pool)
{
    size_t cores = thread_usable_cores();
    pool->started = true;
    pool->threads = calloc(cores, sizeof *pool->threads);
    while (pool->threads && pool->thread_count + 1 < cores &&
           thread_start(&pool->threads[pool->thread_count], help, pool) == 0)
        pool->thread_count++;
}

static pool_job **link_to(cpu_pool *pool, const pool_job *job)
{
    pool_job **link = &pool->jobs;
    while (*link != job)
        link = &(*link)->next;
    return link;
}

static bool invite_when_due(void *data)
{
    pool_job *job = data;
    cpu_pool *pool = job->pool;
    if (!has_blocks_left(job->run))
        return false;
    if (clock_now_ns() < job->invite_at)
        return true;
    pthread_mutex_lock(&pool->lock);
    if (!pool->started)
        start_helpers(pool);
    *link_to(pool, NULL) = job;
    job->listed = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->work);
    return false;
}

void pool_run(cpu_pool *pool, grid_run *run, block_scratch *scratch)
{
    pool_job job = {.pool = pool, .run = run, .invite_at = clock_now_ns() + ALONE_FOR};
    block_run_all(run, scratch, invite_when_due, &job);
    if (!job.listed)
        return;
    pthread_mutex_lock(&pool->lock);
    *link_to(pool, &job) = job.next;
    while (job.helpers)
        pthread_cond_wait(&pool->left, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void pool_init(cpu_pool *pool)
{
    *pool = (cpu_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                       .work = PTHREAD_COND_INITIALIZER,
                       .left = PTHREAD_COND_INITIALIZER};
}

void pool_destroy(cpu_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool->threads);
    pthread_cond_destroy(&pool->work);
    pthread_cond_destroy(&pool->left);
    pthread_mutex_destroy(&pool->lock);
}
