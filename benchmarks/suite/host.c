/* host.c: see host.h. */
#include "suite/host.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MAX_THREADS = 32, HUGE_FROM_BYTES = 4 << 20, POISON = 0xfe };

static void *checked(void *memory, size_t bytes)
{
    if (!memory) {
        fprintf(stderr, "polykern: out of memory for %zu bytes of benchmark data\n", bytes);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void *host_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count, size), count * size);
}

void *host_alloc(size_t count, size_t size)
{
    char *memory = checked(calloc(count ? count : 1, size), count * size);
    if (count * size >= HUGE_FROM_BYTES) {
        size_t to_page = -(uintptr_t)memory % (size_t)sysconf(_SC_PAGESIZE);
        madvise(memory + to_page, count * size - to_page, MADV_HUGEPAGE);
    }
    return memory;
}

int host_processors(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

double host_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

typedef struct {
    host_job *job;
    void *shared;
    size_t begin, end;
    pthread_t thread;
    bool has_thread;
} thread_part;

static void *run_part(void *argument)
{
    thread_part *part = argument;
    part->job(part->shared, part->begin, part->end);
    return NULL;
}

void host_parallel(size_t count, size_t grain, host_job *job, void *shared)
{
    size_t threads = count / (grain ? grain : 1);
    if (threads < 2) {
        job(shared, 0, count);
        return;
    }
    size_t processors = (size_t)host_processors();
    threads = threads < processors ? threads : processors;
    threads = threads < MAX_THREADS ? threads : MAX_THREADS;
    thread_part parts[MAX_THREADS];
    for (size_t i = 0; i < threads; i++) {
        thread_part *part = &parts[i];
        *part = (thread_part){job, shared, count * i / threads, count * (i + 1) / threads};
        part->has_thread = pthread_create(&part->thread, NULL, run_part, part) == 0;
    }
    for (size_t i = 0; i < threads; i++) {
        if (parts[i].has_thread)
            pthread_join(parts[i].thread, NULL);
        else
            run_part(&parts[i]);
    }
}

typedef struct {
    char *to;
    const char *from;
} copy_job;

static void copy_part(void *shared, size_t begin, size_t end)
{
    const copy_job *copy = shared;
    if (copy->from)
        memcpy(copy->to + begin, copy->from + begin, end - begin);
    else
        memset(copy->to + begin, POISON, end - begin);
}

void host_copy(void *to, const void *from, size_t bytes)
{
    host_parallel(bytes, 4 * (size_t)HOST_GRAIN, copy_part, &(copy_job){to, from});
}

static const struct {
    const char *name;
    const unsigned char *text;
} embedded[] = {
#include "bench_files.inc"
};

const char *host_embedded(const char *name)
{
    for (size_t i = 0; i < LENGTH(embedded); i++)
        if (strcmp(embedded[i].name, name) == 0)
            return (const char *)embedded[i].text;
    return "";
}
