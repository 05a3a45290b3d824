/* thread_pool.c: worker threads, which are started by the first launch that runs long enough. */
#include "backend/cpu/thread_pool.h"

#include "core/os/clock.h"
#include "core/os/thread.h"

#include <stdlib.h>

/* About the cost of waking a worker. A shorter launch runs on its queue's thread alone. */
#define SHARE_AFTER (30 * MICROSECONDS)

typedef struct pool_job {
    struct pool_job *next;
    thread_pool *pool;
    grid_run *run;
    u64 share_at;
    size_t workers;
    bool listed;
} pool_job;

static bool has_blocks_left(const grid_run *run)
{
    return atomic_load(&run->next_block) < run->block_count && !atomic_load(&run->has_failed);
}

static pool_job *least_served_job(const thread_pool *pool)
{
    pool_job *best = NULL;
    for (pool_job *job = pool->jobs; job; job = job->next)
        if (has_blocks_left(job->run) && (!best || job->workers < best->workers))
            best = job;
    return best;
}

static void *run_worker(void *data)
{
    thread_pool *pool = data;
    block_scratch scratch = {0};
    pthread_setname_np(pthread_self(), "polykern-pool");
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        pool_job *job = least_served_job(pool);
        if (!job) {
            pthread_cond_wait(&pool->work, &pool->lock);
            continue;
        }
        job->workers++;
        pthread_mutex_unlock(&pool->lock);
        block_run_all(job->run, &scratch, NULL, NULL);
        pthread_mutex_lock(&pool->lock);
        if (--job->workers == 0)
            pthread_cond_broadcast(&pool->job_idle);
    }
    pthread_mutex_unlock(&pool->lock);
    block_scratch_free(&scratch);
    return NULL;
}

/* Failing to start a worker is not an error: launches only run more slowly. */
static void start_workers(thread_pool *pool)
{
    size_t cores = thread_usable_cores();
    pool->started = true;
    pool->threads = calloc(cores, sizeof *pool->threads);
    while (pool->threads && pool->thread_count + 1 < cores &&
           thread_start(&pool->threads[pool->thread_count], run_worker, pool) == 0)
        pool->thread_count++;
}

static pool_job **link_to(thread_pool *pool, const pool_job *job)
{
    pool_job **link = &pool->jobs;
    while (*link != job)
        link = &(*link)->next;
    return link;
}

static bool share_when_due(void *data)
{
    pool_job *job = data;
    thread_pool *pool = job->pool;
    if (!has_blocks_left(job->run))
        return false;
    if (clock_now_ns() < job->share_at)
        return true;
    pthread_mutex_lock(&pool->lock);
    if (!pool->started)
        start_workers(pool);
    *link_to(pool, NULL) = job;
    job->listed = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->work);
    return false;
}

void thread_pool_run(thread_pool *pool, grid_run *run, block_scratch *scratch)
{
    pool_job job = {.pool = pool, .run = run, .share_at = clock_now_ns() + SHARE_AFTER};
    static _Atomic u64 launch_count;
    run->id = ++launch_count;
    block_run_all(run, scratch, share_when_due, &job);
    if (!job.listed)
        return;
    pthread_mutex_lock(&pool->lock);
    *link_to(pool, &job) = job.next;
    while (job.workers)
        pthread_cond_wait(&pool->job_idle, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

void thread_pool_init(thread_pool *pool)
{
    *pool = (thread_pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                          .work = PTHREAD_COND_INITIALIZER,
                          .job_idle = PTHREAD_COND_INITIALIZER};
}

void thread_pool_destroy(thread_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool->threads);
    pthread_cond_destroy(&pool->work);
    pthread_cond_destroy(&pool->job_idle);
    pthread_mutex_destroy(&pool->lock);
}
