/* history.h: which unfinished tasks touch which bytes of a resource.
 *
 * A task is known by its stream and its number there, counted from 1. Streams run
 * in order, so one number for each stream stands for any set of tasks, and
 * `finished[stream]` says which have ended. There is no graph to keep or prune. */
#ifndef SCHEDULE_HISTORY_H
#define SCHEDULE_HISTORY_H

#include "schedule/task.h"

/* For each stream whose bit is set, the latest task that is needed from it. */
typedef struct {
    uint32_t streams;
    unsigned first; /* the stream of the first launch that was added, or else of the first task */
    bool has_launch;
    uint64_t task[SCHED_MAX_STREAMS];
} task_set;

/* Cheaper than zeroing the whole struct. */
static inline void task_set_clear(task_set *set)
{
    set->streams = 0;
    set->has_launch = false;
}

static inline bool task_set_has(const task_set *set, unsigned stream)
{
    return set->streams >> stream & 1;
}

/* Removes the lowest bit of a non-empty mask of streams, and gives its index. */
static inline unsigned take_stream(uint32_t *streams)
{
    unsigned index = (unsigned)__builtin_ctz(*streams);
    *streams &= *streams - 1;
    return index;
}

enum {
    HAZARD_READ_AFTER_READ = 1,
    HAZARD_READ_AFTER_WRITE = 2,
    HAZARD_WRITE_AFTER_READ = 4,
    HAZARD_WRITE_AFTER_WRITE = 8,
    HAZARDS_REAL = HAZARD_READ_AFTER_WRITE | HAZARD_WRITE_AFTER_READ | HAZARD_WRITE_AFTER_WRITE
};

/* Adds the unfinished tasks with which `access` has one of these hazards. */
void history_collect(sched_access, unsigned hazards, const uint64_t *finished, task_set *needs);

/* See sched_widen(). */
byte_range history_widen(sched_access, const uint64_t *finished, byte_range within);

/* Makes room, so that `count` calls of history_add() cannot fail. */
pk_status history_reserve(sched_resource *, size_t count);

/* The task must have been ordered after every task that history_collect() found. */
void history_add(sched_access, unsigned stream, uint64_t task, bool is_launch,
                 const uint64_t *finished);

/* See sched_inherit(). */
void history_inherit(sched_resource *, const sched_resource *from, const uint64_t *finished);

#endif
