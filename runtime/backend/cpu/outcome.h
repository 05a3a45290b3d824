/* outcome.h: how launches and calls spoil memory, and clear it: see backend/spoil.h.
 *
 * A task that fails spoils all that it may write, and so does one that reads a spoiled byte. A
 * kernel's accesses are seen one by one, so it clears just the bytes that it overwrites. */
#ifndef CPU_OUTCOME_H
#define CPU_OUTCOME_H

#include "backend/backend.h"

typedef struct {
    spoil_map *map;
    const backend_range *ranges; /* NULL if the task did not say, and may go anywhere */
    backend_reach reach;
    pthread_t thread;       /* that submitted it */
    spoil_cause *inherited; /* of a spoiled byte that it read */
    spoil_cause *earlier;   /* that had spoiled its outputs before it began */
} task_outcome;

/* False if the task must not run, since an input whose reads will not be seen is spoiled. */
bool outcome_begin(task_outcome *, bool sees_accesses);

/* `message` is for a task that has failed, and may be NULL. Unless it `writes_elsewhere`, the
 * heap and the arrays that it reached by address alone are spared. */
void outcome_end(task_outcome *, bool has_failed, const char *message, bool writes_elsewhere,
                 byte_range heap);

#endif
