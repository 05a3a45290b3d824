/* copy_threads.c: a helper joins a job under the lock, and then claims its pieces without it. */
#include "array/transfer/copy_threads.h"

#include "core/os/clock.h"
#include "core/os/thread.h"

#include <sched.h>

/* An idle helper polls for this long, since copies come in series and waking a thread is slow. */
#define POLL_TIME (200 * MICROSECONDS)
#define LOCK_SPIN (10 * MICROSECONDS)
#define SPIN_TIME (2 * MICROSECONDS)

void spin_pause(void)
{
    for (uint64_t until = clock_now_ns() + SPIN_TIME; clock_now_ns() < until;)
        continue;
    sched_yield();
}

/* Spin before blocking: all helpers wake together, and each holds the lock briefly. */
static void take_lock(copy_threads *c)
{
    for (uint64_t until = clock_now_ns() + LOCK_SPIN; clock_now_ns() < until;) {
        if (pthread_mutex_trylock(&c->lock) == 0)
            return;
    }
    pthread_mutex_lock(&c->lock);
}

/* No signal is needed while a helper is still polling for jobs. */
static void wake_one(copy_threads *c)
{
    if (!c->polling)
        pthread_cond_signal(&c->work);
}

bool copy_threads_run_one(copy_job *job)
{
    size_t piece = job->claimed;
    while (piece < job->offered) {
        if (atomic_compare_exchange_weak(&job->claimed, &piece, piece + 1)) {
            job->run(job->data, piece);
            return true;
        }
    }
    return false;
}

static bool needs_help(const copy_job *job)
{
    return job->helpers < job->most_helpers && job->claimed < job->offered;
}

static copy_job *least_helped_job(const copy_threads *c)
{
    copy_job *best = NULL;
    for (copy_job *job = c->jobs; job; job = job->next) {
        if (needs_help(job) && (!best || job->helpers < best->helpers))
            best = job;
    }
    return best;
}

/* The caller has counted itself among the job's helpers. */
static void work_on(copy_threads *c, copy_job *job)
{
    /* Each helper wakes two more, which spares the job's owner the time. */
    for (int i = 0; i < 2 && needs_help(job); i++)
        wake_one(c);
    for (uint64_t until = clock_now_ns() + POLL_TIME; job->is_open;) {
        if (copy_threads_run_one(job))
            until = clock_now_ns() + POLL_TIME;
        else if (clock_now_ns() < until)
            spin_pause();
        else
            break;
    }
}

static void leave_and_poll(copy_threads *c, copy_job *job)
{
    unsigned seen = c->offers;
    c->idle++;
    c->polling++;
    job->helpers--; /* After this, the job may be gone. */
    for (uint64_t until = clock_now_ns() + POLL_TIME; c->offers == seen && clock_now_ns() < until;)
        spin_pause();
    c->polling--;
}

static void *help(void *data)
{
    copy_threads *c = data;
    pthread_setname_np(pthread_self(), "polykern-copy");
    take_lock(c);
    while (!c->is_closing) {
        copy_job *job = least_helped_job(c);
        if (!job) {
            pthread_cond_wait(&c->work, &c->lock);
            continue;
        }
        job->helpers++;
        c->idle--;
        pthread_mutex_unlock(&c->lock);
        work_on(c, job);
        leave_and_poll(c, job);
        take_lock(c);
    }
    pthread_mutex_unlock(&c->lock);
    return NULL;
}

/* If a thread cannot be started, copies are only slower. */
static void start_helpers(copy_threads *c)
{
    size_t cores = thread_usable_cores();
    while (c->thread_count + 1 < cores && c->thread_count < COPY_THREADS_MAX_HELPERS &&
           thread_start(&c->threads[c->thread_count], help, c) == 0)
        c->thread_count++;
    c->idle = c->thread_count;
    c->is_started = true;
}

void copy_threads_offer(copy_threads *c, copy_job *job, size_t count)
{
    if (count == job->offered)
        return;
    job->offered = count;
    if (!needs_help(job) || (c->is_started && !c->idle))
        return;
    take_lock(c);
    if (!c->is_started)
        start_helpers(c);
    pthread_mutex_unlock(&c->lock);
    c->offers++;
    wake_one(c);
}

void copy_threads_begin(copy_threads *c, copy_job *job)
{
    if (!job->most_helpers)
        return;
    take_lock(c);
    job->is_open = true;
    job->next = c->jobs;
    c->jobs = job;
    pthread_mutex_unlock(&c->lock);
}

void copy_threads_end(copy_threads *c, copy_job *job)
{
    if (!job->most_helpers)
        return;
    take_lock(c);
    job->is_open = false;
    copy_job **link = &c->jobs;
    while (*link != job)
        link = &(*link)->next;
    *link = job->next;
    pthread_mutex_unlock(&c->lock);
    while (job->helpers)
        spin_pause();
}

void copy_threads_init(copy_threads *c)
{
    *c = (copy_threads){.lock = PTHREAD_MUTEX_INITIALIZER, .work = PTHREAD_COND_INITIALIZER};
}

void copy_threads_close(copy_threads *c)
{
    take_lock(c);
    c->is_closing = true;
    pthread_cond_broadcast(&c->work);
    pthread_mutex_unlock(&c->lock);
    for (size_t i = 0; i < c->thread_count; i++)
        pthread_join(c->threads[i], NULL);
    pthread_cond_destroy(&c->work);
    pthread_mutex_destroy(&c->lock);
}
