/* work.h: the items that a queue runs. Each is one allocation, which includes its payload. */
#ifndef CPU_WORK_H
#define CPU_WORK_H

#include "backend/backend.h"
#include "backend/cpu/thread_pool.h"

typedef struct cpu_queue cpu_queue;

/* A position in a queue. A zeroed mark counts as reached. */
typedef struct {
    cpu_queue *queue;
    u64 count;
} queue_mark;

/* A reference-counted timer, shared by its owner and the items that start and stop it. */
typedef struct {
    atomic_uint users;
    u64 started;
    _Atomic u64 elapsed; /* 0 until it is stopped */
} stopwatch;

typedef enum {
    WORK_COPY,
    WORK_ZERO,
    WORK_LAUNCH,
    WORK_CALL,
    WORK_START,
    WORK_STOP,
    WORK_WAIT
} work_kind;

typedef struct queue_work {
    struct queue_work *next;
    work_kind kind;
    union {
        struct {
            void *to;
            const void *from;
            size_t size;
        } bytes;
        grid_run launch;
        struct {
            backend_body *body; /* the payload holds its data, and then the ranges */
            task_outcome outcome;
        } call;
        stopwatch *watch;
        queue_mark awaited;
    };
    _Alignas(16) unsigned char payload[];
} queue_work;

/* If `copies_source` is set, the item keeps a copy of the bytes at `from`. */
pk_status work_of_bytes(work_kind, void *to, const void *from, size_t size, bool copies_source,
                        queue_work **out);
pk_status work_of_launch(const backend_launch *, queue_work **out);
pk_status work_of_call(const backend_call *, queue_work **out);
pk_status work_of_stopwatch(work_kind, stopwatch *, queue_work **out);

void work_free(queue_work *);
/* Returns NULL if there is no memory. */
stopwatch *stopwatch_new(void);
void stopwatch_release(stopwatch *);

#endif
