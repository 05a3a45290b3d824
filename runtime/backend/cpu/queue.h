/* queue.h: queues of work, each with a thread of its own.
 *
 * A queue counts the work submitted and completed, so a mark in it is just a
 * number. Marks may outlive their queue, whose counters therefore stay until the
 * whole set is destroyed, and carry on when it is reused. */
#ifndef CPU_QUEUE_H
#define CPU_QUEUE_H

#include "backend/cpu/pool.h"

typedef struct cpu_queue cpu_queue;

/* All zeros is a mark already reached. */
typedef struct {
    cpu_queue *queue;
    u64 count;
} queue_mark;

typedef struct {
    pthread_mutex_t lock; /* of all its queues and marks */
    cpu_queue *queues;
    cpu_pool pool;
    fault_record fault;
} queue_set;

typedef enum { WORK_COPY, WORK_ZERO, WORK_LAUNCH, WORK_WAIT } work_kind;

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
        queue_mark awaited;
    };
    _Alignas(16) unsigned char payload[];
} queue_work;

void queue_set_init(queue_set *);
void queue_set_destroy(queue_set *);

pk_status queue_open(queue_set *, cpu_queue **out);
void queue_close(cpu_queue *);

/* Takes over the work, which came from malloc. Waits while the queue is very long. */
pk_status queue_submit(cpu_queue *, queue_work *);

pk_status queue_record(cpu_queue *, queue_mark *out);
queue_mark queue_read_mark(queue_set *, const queue_mark *);
pk_status queue_await(queue_set *, const queue_mark *, u64 timeout_ns, bool *reached);

#endif
