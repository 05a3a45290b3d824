/* stamp.c: a stamp is a stopwatch that started with the clock, so stopping it gives the time. */
#include "backend/cpu/stamp.h"

#include "backend/cpu/queue.h"
#include "core/error.h"

#include <stdlib.h>

pk_status cpu_stamp_create(backend *device, backend_stamp **out)
{
    (void)device;
    stopwatch *watch = calloc(1, sizeof *watch);
    if (!watch)
        return error_no_memory();
    watch->users = 1;
    *out = (backend_stamp *)watch;
    return PK_OK;
}

void cpu_stamp_destroy(backend *device, backend_stamp *stamp)
{
    (void)device;
    stopwatch_release((stopwatch *)stamp);
}

pk_status cpu_stamp_record(backend *device, backend_stamp *stamp, backend_queue *queue)
{
    (void)device;
    queue_work *work = NULL;
    ((stopwatch *)stamp)->elapsed = 0;
    TRY(work_of_stopwatch(WORK_STOP, (stopwatch *)stamp, &work));
    return queue_submit((cpu_queue *)queue, work);
}

bool cpu_stamp_interval(backend *device, backend_stamp *from, backend_stamp *to, int64_t *ns)
{
    (void)device;
    u64 first = ((stopwatch *)from)->elapsed, second = ((stopwatch *)to)->elapsed;
    *ns = (int64_t)(second - first);
    return first && second;
}
