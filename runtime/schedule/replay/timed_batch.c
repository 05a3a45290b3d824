/* timed_batch.c: uses the host's clock. If nobody looks before the deadline, nothing is learned,
 * and the batch is timed again in the next round. */
#include "schedule/replay/timed_batch.h"

bool timed_batch_begin(timed_batch *t, const scheduler *s, batch *b)
{
    if (t->deadline)
        return false;
    t->deadline = clock_now_ns() + b->count * SHORT_KERNEL_NS;
    t->key = b->key;
    t->count = b->count;
    for (size_t i = 0; i < b->count; i++)
        t->kernels[i] = batch_kernel(b, i);
    for (unsigned i = 0; i < SCHED_MAX_STREAMS; i++)
        t->tasks.task[i] = s->streams->streams[i].submitted;
    return true;
}

void timed_batch_end(timed_batch *t, const scheduler *s)
{
    task_set_clear(&t->tasks);
    for (unsigned i = 0; i < s->streams->count; i++) {
        if (t->tasks.task[i] != s->streams->streams[i].submitted)
            t->tasks.streams |= 1U << i;
        t->tasks.task[i] = s->streams->streams[i].submitted;
    }
}

bool timed_batch_was_short(timed_batch *t, scheduler *s, bool poll)
{
    if (t->deadline && clock_now_ns() > t->deadline)
        t->deadline = 0;
    if (!t->deadline)
        return false;
    for (uint32_t left = t->tasks.streams; left;) {
        unsigned index = take_stream(&left);
        bool done = t->tasks.task[index] <= s->streams->finished[index];
        if (!done &&
            (!poll || stream_poll(s, index, t->tasks.task[index], &done) != PK_OK || !done))
            return false;
    }
    t->deadline = 0;
    for (size_t i = 0; i < t->count; i++) {
        if (t->kernels[i].kernel)
            t->kernels[i].kernel->short_sizes |= t->kernels[i].size_bit;
    }
    return true;
}
