/* stream.h: the back end's queues, and what is known of their progress. */
#ifndef SCHEDULE_STREAM_H
#define SCHEDULE_STREAM_H

#include "schedule/history.h"
#include "schedule/sched.h"

enum { STREAM_TAIL_ACCESSES = 8 };

/* An event that was recorded right after `task`. */
typedef struct marker {
    struct marker *older, *newer;
    backend_event *event;
    uint64_t task;
    unsigned device;
    unsigned users; /* its stream, plus each thread that waits on it */
} marker;

/* A sequence of tasks that run in order. A task on shared memory goes on another library's queue
 * instead of `queue`. It gets a marker at once, since that queue may be gone or capturing later.
 * The exception is a task that uses nothing of ours, on a queue that lasts. */
typedef struct {
    backend_queue *queue;
    backend_queue *unmarked; /* the foreign queue, if the last task is such an exception */
    uint64_t foreign_id;     /* of the queue that has the last task; 0 if that is `queue` */
    unsigned device;
    uint64_t submitted;
    uint64_t checked; /* the value of `submitted` when its progress was last polled */
    uint64_t follows[SCHED_MAX_STREAMS]; /* the latest task of each stream that it waited for */
    marker *oldest, *newest;
    /* What the last task touched; a count past the array means "unknown". */
    size_t tail_count;
    sched_access tail[STREAM_TAIL_ACCESSES];
} stream;

struct stream_set {
    unsigned count;
    unsigned rotations[MAX_DEVICES]; /* the next stream to share, when none is idle */
    uint32_t congested;              /* a mask of the streams that have too many tasks queued */
    uint64_t all_busy_at;            /* when a search for an idle stream last failed */
    uint32_t of_device[MAX_DEVICES]; /* masks; each device gets an equal share of the streams */
    marker *spare[MAX_DEVICES];
    /* for each stream, the latest task that is known to have ended */
    uint64_t finished[SCHED_MAX_STREAMS];
    stream streams[SCHED_MAX_STREAMS];
};

static inline backend *stream_backend(const scheduler *s, unsigned index)
{
    return s->devices[s->streams->streams[index].device];
}

/* Finds the earliest marker at or after an unfinished task, and records one now if there is
 * none. */
pk_status stream_marker(scheduler *, unsigned index, uint64_t task, marker **out);
void stream_drop_marker(scheduler *, marker *);

/* Gives the stream's last task, which is on this queue, a marker. After stream_reserve_marker(),
 * only the device can make that fail. */
pk_status stream_mark_tail(scheduler *, stream *, backend_queue *);
pk_status stream_reserve_marker(scheduler *, unsigned device);

/* Notes that a task, and so all before it, has ended. */
void stream_retire(scheduler *, unsigned index, uint64_t task);

/* Asks the device whether a task has ended. */
pk_status stream_poll(scheduler *, unsigned index, uint64_t task, bool *done);

/* The same for the last task of each of a device's streams. */
pk_status stream_poll_device(scheduler *, unsigned device);

/* Makes the stream's next task, which goes on this queue, wait until all of `needs` have ended. */
pk_status stream_follow(scheduler *, unsigned index, backend_queue *, const task_set *needs);

/* Makes it wait for the stream's last task, which is on another queue. */
pk_status stream_change_queue(scheduler *, unsigned index, backend_queue *);

/* Chooses the device's stream for a task with these needs. */
pk_status stream_choose(scheduler *, unsigned device, const task_set *needs, unsigned *index);

/* Finds a stream whose last task is on this queue of another library. */
bool stream_find_foreign(const scheduler *, const backend_foreign *, unsigned *index);

/* Gives back every queue and event. Called without the lock; blocks. */
void stream_close_all(scheduler *);

#endif
