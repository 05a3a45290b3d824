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

typedef struct {
    backend_queue *queue;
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

/* Notes that a task, and so all before it, has ended. */
void stream_retire(scheduler *, unsigned index, uint64_t task);

/* Asks the device whether a task has ended. */
pk_status stream_poll(scheduler *, unsigned index, uint64_t task, bool *done);

/* The same for the last task of each of a device's streams. */
pk_status stream_poll_device(scheduler *, unsigned device);

/* Makes the stream's later tasks wait until all of `needs` have ended. */
pk_status stream_follow(scheduler *, unsigned index, const task_set *needs);

/* Chooses the device's stream for a task with these needs. */
pk_status stream_choose(scheduler *, unsigned device, const task_set *needs, unsigned *index);

/* Gives back every queue and event. Called without the lock; blocks. */
void stream_close_all(scheduler *);

#endif
