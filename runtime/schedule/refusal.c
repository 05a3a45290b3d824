/* refusal.c: a GPU does not show which bytes a kernel reads, so one that is given a spoiled array
 * counts as reading it, unless it is known to overwrite it. */
#include "schedule/refusal.h"

#include <stdio.h>

static bool runs_code(const sched_task *task)
{
    return task->operation == TASK_LAUNCH || task->operation == TASK_CALL;
}

static void spoil_outputs(scheduler *s, const sched_task *task, spoil_cause *cause)
{
    for (size_t i = 0; i < task->access_count; i++) {
        if (task->accesses[i].is_output)
            spoil_mark(&s->spoiled, access_addresses(task->accesses[i]), cause);
    }
    spoil_release(&s->spoiled, cause);
}

pk_status refusal_record(scheduler *s, const sched_task *task, pk_status status)
{
    /* The CPU fails to queue a launch only while the host is out of memory. */
    if (!task->was_held || task->operation != TASK_LAUNCH || status == PK_ERR_FAULT ||
        s->backend->info.checks_accesses)
        return status;
    char message[1024];
    snprintf(message, sizeof message, "the driver refused an earlier launch of %.400s: %.500s",
             task->kernel->name, error_is_paused() ? "its reason was not kept" : pk_last_error());
    spoil_outputs(s, task, spoil_report(&s->spoiled, message, pthread_self(), NULL));
    return PK_OK;
}

bool refusal_affects(scheduler *s, const sched_task *task)
{
    for (const sched_access *a = task->accesses; a < task->accesses + task->access_count; a++) {
        if (a->resource->address && range_size(spoil_first(&s->spoiled, access_addresses(*a))))
            return true;
    }
    return false;
}

bool refusal_skips(scheduler *s, const sched_task *task)
{
    spoil_cause *cause = NULL;
    for (size_t i = 0; runs_code(task) && !cause && i < task->access_count; i++) {
        const sched_access *a = &task->accesses[i];
        if (a->resource->address && !a->overwrites)
            cause = spoil_find(&s->spoiled, access_addresses(*a));
    }
    if (cause)
        spoil_outputs(s, task, cause);
    return cause != NULL;
}

void refusal_note_task(scheduler *s, const sched_task *task)
{
    switch (task->operation) {
    case TASK_LAUNCH:
    case TASK_CALL:
        for (size_t i = 0; i < task->access_count; i++) {
            if (task->accesses[i].overwrites)
                spoil_clear(&s->spoiled, access_addresses(task->accesses[i]));
        }
        break;
    case TASK_UPLOAD:
        spoil_copy(&s->spoiled, task->to, (uintptr_t)task->host, task->size);
        break;
    case TASK_DOWNLOAD:
        spoil_copy(&s->spoiled, (uintptr_t)task->host, task->from, task->size);
        break;
    case TASK_COPY:
    case TASK_PEER_COPY:
        spoil_copy(&s->spoiled, task->to, task->from, task->size);
        break;
    case TASK_WRITE:
    case TASK_ZERO:
        spoil_clear(&s->spoiled, range_at(task->to, task->size));
        break;
    case TASK_FENCE:
    case TASK_GRAPH:
        break;
    }
}
