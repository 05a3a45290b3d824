/* submit.c: the entry point for tasks. Each one is ordered with other libraries, held for replay,
 * or queued at once. */
#include "schedule/enqueue.h"
#include "schedule/fence.h"
#include "schedule/replay/replay.h"

#include <string.h>

static void count_task(sched_counters *counters, const sched_task *task)
{
    if (task->operation == TASK_LAUNCH)
        counters->launches++;
    else if (task->operation == TASK_DOWNLOAD)
        counters->bytes_downloaded += task->size;
    else if (task->operation == TASK_UPLOAD || task->operation == TASK_WRITE)
        counters->bytes_uploaded += task->size;
    if (task->operation == TASK_PEER_COPY ||
        (task->operation == TASK_DOWNLOAD && task->cause == CAUSE_RELAYED))
        counters->bytes_between_devices += task->size;
}

pk_status sched_submit(scheduler *s, const sched_task *task)
{
    sched_assert_locked(s);
    TRY(sched_check_fault(s));
    if (task->foreign_count || (s->partners && fence_is_needed(task))) {
        TRY(fence_submit(s, task));
    } else if (replay_accepts(s, task)) {
        TRY(replay_submit(s, task));
    } else {
        TRY(sched_flush(s));
        TRY(sched_note_status(s, enqueue_task(s, task)));
    }
    count_task(&s->counters, task);
    return PK_OK;
}

pk_status sched_flush(scheduler *s)
{
    sched_assert_locked(s);
    return s->replay ? replay_flush(s) : PK_OK;
}

void sched_forget(scheduler *s, sched_resource *resource)
{
    error_pause();
    if (resource->held && sched_flush(s) != PK_OK) {
        /* The held tasks cannot be tried again, since this resource's history ordered them. */
        if (!s->faulted)
            s->fault = strdup("a launch that had been accepted could not be queued");
        s->faulted = true;
        replay_forget_resource(s, resource);
    }
    error_resume();
    sched_resource_free(resource);
}
