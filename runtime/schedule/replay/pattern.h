/* pattern.h: splits the tasks into runs, and remembers which runs it has seen.
 *
 * It only guesses when holding tasks back is worthwhile. A wrong guess costs time,
 * and can never change a result. */
#ifndef SCHEDULE_REPLAY_PATTERN_H
#define SCHEDULE_REPLAY_PATTERN_H

#include "schedule/task.h"

enum {
    RUN_SHORTEST = 2,
    /* Longer graphs are no faster. Many periods divide this, and so need no patches. */
    RUN_TARGET = 60,
    RUN_LONGEST = 240,
    PATTERN_WORDS = 8192
};

/* All zeros is one that has seen nothing. */
typedef struct {
    size_t length; /* of the present run */
    bool is_burst; /* a run was cut for its length, and there has been no break since */
    uint64_t prefixes[RUN_LONGEST];
    uint64_t fingerprints[RUN_TARGET]; /* of the latest tasks, each in its context; a ring */
    uint64_t fingerprint;
    size_t fingerprint_count;
    /* The prefixes that an earlier run went on from, as a Bloom filter: one prefix that
     * pushed out another would spoil its run for good. */
    uint64_t continued[PATTERN_WORDS];
    size_t continued_count;
} pattern;

/* True if a run that began like this one had more tasks. A run that has grown long
 * enough ends here, and gives false. */
bool pattern_add(pattern *, const sched_task *);

/* Something other than such a task has happened, and ends the run. */
void pattern_break(pattern *);

#endif
