/* queue.h: queues of work, each with a thread of its own.
 *
 * A queue counts the items submitted and completed, so a mark in it is just a count. A mark may
 * outlive its queue. So a closed queue stays allocated until the whole set is destroyed, and its
 * counts continue if it is reused. */
#ifndef CPU_QUEUE_H
#define CPU_QUEUE_H

#include "backend/cpu/work.h"
#include "core/options.h"

typedef struct {
    pthread_mutex_t lock; /* guards all its queues and marks */
    cpu_queue *queues;
    thread_pool pool;
    cpu_heap heap;
    interrupt_log interrupts;
    const options *options;
    const backend *device;
} queue_set;

void queue_set_init(queue_set *, const backend *, const options *);
void queue_set_destroy(queue_set *);

pk_status queue_open(queue_set *, cpu_queue **out);
void queue_close(cpu_queue *);

/* Takes ownership of a list of items. Blocks while the queue is very long. */
pk_status queue_submit(cpu_queue *, queue_work *);

pk_status queue_record(cpu_queue *, queue_mark *out);
queue_mark queue_read_mark(queue_set *, const queue_mark *);
pk_status queue_await(queue_set *, const queue_mark *, u64 timeout_ns, bool *reached);

#endif
