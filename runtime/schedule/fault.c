/* fault.c: reports a device fault once, and points to that report from then on.
 *
 * A GPU does not say which launch failed, so the report lists every kernel that
 * was not known to have finished. */
#include "schedule/stream.h"

#include <string.h>

static bool is_unfinished(const scheduler *s, const sched_kernel *kernel)
{
    for (unsigned i = 0; i < s->streams->count; i++) {
        if (kernel->last_launch[i] > s->streams->finished[i])
            return true;
    }
    return false;
}

pk_status sched_note_status(scheduler *s, pk_status status)
{
    if (status != PK_ERR_FAULT)
        return status;
    if (s->faulted)
        return sched_check_fault(s);
    text suspects = {0};
    size_t count = 0;
    for (const sched_kernel *kernel = s->kernels; kernel; kernel = kernel->next) {
        if (is_unfinished(s, kernel))
            text_format(&suspects, "%s%s", count++ ? ", " : "", kernel->name);
    }
    if (count == 1)
        error_format("%s. The unfinished kernel was %s", pk_last_error(), text_string(&suspects));
    else if (count)
        error_format("%s. The unfinished kernels were %s; execution=sync finds the one",
                     pk_last_error(), text_string(&suspects));
    text_free(&suspects);
    s->faulted = true;
    s->fault_was_seen = !error_is_paused();
    s->fault = strdup(pk_last_error());
    return PK_ERR_FAULT;
}

pk_status sched_require(scheduler *s, pk_status status)
{
    if (status == PK_OK || status == PK_ERR_FAULT || s->faulted)
        return status;
    s->faulted = true;
    s->fault = strdup(pk_last_error());
    return sched_check_fault(s);
}

pk_status sched_check_fault(scheduler *s)
{
    if (!s->faulted)
        return PK_OK;
    s->fault_was_seen |= !error_is_paused();
    return error_set(PK_ERR_FAULT,
                     "the device and the data on it were lost to an earlier fault: %s",
                     s->fault ? s->fault : "(no memory was left for its report)");
}
