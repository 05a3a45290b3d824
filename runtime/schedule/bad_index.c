/* bad_index.c: keeps a context's report of a bad index, and raises it. */
#include "schedule/bad_index.h"

#include <inttypes.h>
#include <sys/mman.h>

/* It gets a page of its own, since pinning and fork() treat whole pages. */
static pk_status add_report(scheduler *s)
{
    backend *device = s->backend;
    bad_index *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        return error_no_memory();
    void *token = sched_begin_wait(s);
    bool is_reachable =
        device->info.reaches_host_memory &&
        (!device->ops->pin || device->ops->pin(device, report, sizeof *report) == PK_OK);
    bad_index *none = NULL;
    if (!is_reachable || !atomic_compare_exchange_strong(&s->bad_index, &none, report)) {
        if (is_reachable && device->ops->pin)
            device->ops->unpin(device, report);
        munmap(report, sizeof *report);
    }
    if (!is_reachable && !atomic_exchange(&s->lacks_bad_index, true))
        error_warn("the GPU cannot write host memory, so a bad index in a device array will give "
                   "NaN and no error");
    sched_end_wait(s, token);
    return PK_OK;
}

pk_status bad_index_open(scheduler *s, bad_index **out)
{
    if ((*out = s->bad_index) || s->lacks_bad_index)
        return PK_OK;
    TRY(sched_lock_if_open(s));
    pk_status status = sched_check_fault(s);
    if (status == PK_OK)
        status = add_report(s);
    sched_unlock(s);
    *out = s->bad_index;
    return status;
}

void bad_index_close(scheduler *s)
{
    bad_index *report = atomic_exchange(&s->bad_index, NULL);
    if (!report)
        return;
    if (s->backend->ops->pin)
        s->backend->ops->unpin(s->backend, report);
    munmap(report, sizeof *report);
}

pk_status bad_index_raise(scheduler *s)
{
    const bad_index *seen = s->bad_index;
    if (!seen || !seen->is_set || s->faulted || error_is_paused())
        return PK_OK;
    if (!s->closed)
        TRY(sched_drain(s));
    bad_index *report = s->bad_index;
    if (!report || !report->is_set) /* Another thread has raised it meanwhile. */
        return PK_OK;
    error_format("%.*s %" PRId64 ", which is not between %" PRId64 " and %" PRId64,
                 (int)sizeof report->what, report->what, report->value, report->low, report->high);
    report->is_set = false;
    return PK_ERR_INDEX;
}
