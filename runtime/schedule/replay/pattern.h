/* pattern.h: splits the tasks into runs, and remembers which runs it has seen.
 *
 * It only guesses when holding tasks back is worthwhile. A wrong guess costs time,
 * and can never change a result. */
#ifndef SCHEDULE_REPLAY_PATTERN_H
#define SCHEDULE_REPLAY_PATTERN_H

#include "schedule/task.h"

enum {
    RUN_SHORTEST = 2,
    /* Longer graphs are no faster. Many periods divide this number, and so need no patches. */
    RUN_TARGET = 60,
    RUN_LONGEST = 240,
    PATTERN_WORDS = 8192
};

/* All zeros is one that has seen nothing. */
typedef struct {
    size_t length;       /* of the present run */
    bool is_burst;       /* a run was cut for its length, and nothing has ended one since */
    unsigned shortening; /* how many steps below RUN_TARGET its runs are cut */
    uint64_t prefixes[RUN_LONGEST];
    uint64_t fingerprints[RUN_TARGET]; /* a ring of the latest values of `fingerprint` */
    uint64_t fingerprint;
    size_t fingerprint_count;
    /* The prefixes after which an earlier run had more tasks. It is a Bloom filter and not a table,
     * in which one prefix could push out another and so keep a run from ever being replayed. */
    uint64_t continued[PATTERN_WORDS];
    size_t continued_count;
} pattern;

/* Returns true if an earlier run that began like this one had more tasks. If this run has grown
 * long enough, it ends here and the result is false. */
bool pattern_add(pattern *, const sched_task *);

/* Makes later runs well shorter than `count` tasks, as far as they can be. */
void pattern_shorten(pattern *, size_t count);

/* Makes them about twice as long, up to RUN_TARGET. */
void pattern_lengthen(pattern *);

/* Ends the run, because of a wait or a task that cannot be held. */
void pattern_break(pattern *);

#endif
