/* queue.h: queues of work, each with a thread of its own.
 *
 * A queue counts the work submitted and completed, so a mark in it is just a
 * number. Marks may outlive their queue, whose counters therefore stay until the
 * whole set is destroyed, and carry on when it is reused. */
#ifndef CPU_QUEUE_H
#define CPU_QUEUE_H

#include "backend/cpu/work.h"
#include "core/options.h"

typedef struct {
    pthread_mutex_t lock; /* of all its queues and marks */
    cpu_queue *queues;
    cpu_pool pool;
    cpu_heap heap;
    interrupt_log interrupts;
    const options *options;
    const backend *device;
} queue_set;

void queue_set_init(queue_set *, const backend *, const options *);
void queue_set_destroy(queue_set *);

pk_status queue_open(queue_set *, cpu_queue **out);
void queue_close(cpu_queue *);

/* Takes over a list of work. Waits while the queue is very long. */
pk_status queue_submit(cpu_queue *, queue_work *);

pk_status queue_record(cpu_queue *, queue_mark *out);
queue_mark queue_read_mark(queue_set *, const queue_mark *);
pk_status queue_await(queue_set *, const queue_mark *, u64 timeout_ns, bool *reached);

#endif
