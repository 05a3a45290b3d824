/* outcome.h: tracks which bytes launches and calls spoil or clear. See backend/spoil.h.
 *
 * A task spoils everything it may write if it fails, or if it reads a spoiled byte. Each access of
 * a kernel is checked, so a kernel clears exactly the bytes that it overwrites. */
#ifndef CPU_OUTCOME_H
#define CPU_OUTCOME_H

#include "backend/backend.h"

typedef struct {
    spoil_map *map;
    const backend_range *ranges; /* NULL if none were declared, and the task may access anything */
    backend_reach reach;
    pthread_t thread;       /* the thread that submitted it */
    spoil_cause *inherited; /* the cause of a spoiled byte that it read */
    spoil_cause *earlier;   /* the cause that spoiled its outputs before it began */
} task_outcome;

/* `sees_accesses` says that the task's accesses will be checked one by one. Returns false if the
 * task must not run, because an input that will not be checked is spoiled. */
bool outcome_begin(task_outcome *, bool sees_accesses);

/* `message` describes a failure, and may be NULL. The heap, and arrays that the task could reach
 * only by address, are spoiled only if `writes_elsewhere` is set. */
void outcome_end(task_outcome *, bool has_failed, const char *message, bool writes_elsewhere,
                 byte_range heap);

#endif
