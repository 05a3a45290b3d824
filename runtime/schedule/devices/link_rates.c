/* link_rates.c: times copies on the devices' own clocks, and keeps the fastest of each kind. */
#include "schedule/devices/link_rates.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { GPU_COPY_BYTES = 64 << 20, CPU_COPY_BYTES = 4 << 20, COPIES = 5, PATIENCE_NS = 50000000 };
enum { UPLOAD = -1, DOWNLOAD = -2 }; /* in place of the device that a copy is from */

typedef struct {
    backend *device;
    backend_ptr memory;
    backend_queue *queue;
    backend_event *done;
    backend_stamp *stamps[COPIES + 1];
    int64_t upload_ns, download_ns;
} probe;

typedef struct {
    const scheduler *sched;
    size_t bytes;
    void *host;
    probe probes[MAX_DEVICES];
} measurement;

static pk_status probe_open(probe *p, backend *device, size_t bytes)
{
    const backend_ops *ops = device->ops;
    p->device = device;
    TRY(ops->alloc(device, bytes, &p->memory));
    TRY(ops->queue_create(device, &p->queue));
    TRY(ops->event_create(device, &p->done));
    for (size_t i = 0; i <= COPIES; i++)
        TRY(ops->stamp_create(device, &p->stamps[i]));
    return PK_OK;
}

/* All queues drain first, since one may be reading another device's memory. */
static void close_probes(measurement *r)
{
    probe *end = r->probes + r->sched->device_count;
    for (probe *p = r->probes; p < end; p++)
        if (p->queue)
            p->device->ops->queue_destroy(p->device, p->queue);
    for (probe *p = r->probes; p < end; p++) {
        for (size_t i = 0; i <= COPIES && p->stamps[i]; i++)
            p->device->ops->stamp_destroy(p->device, p->stamps[i]);
        if (p->done)
            p->device->ops->event_destroy(p->device, p->done);
        if (p->memory)
            p->device->ops->free(p->device, p->memory);
    }
}

static pk_status queue_copy(const measurement *r, const probe *p, int from)
{
    const backend_ops *ops = p->device->ops;
    if (from == UPLOAD)
        return ops->upload(p->device, p->queue, p->memory, r->host, r->bytes);
    if (from == DOWNLOAD)
        return ops->download(p->device, p->queue, r->host, p->memory, r->bytes);
    const probe *source = &r->probes[from];
    if (source->device == p->device)
        return ops->copy(p->device, p->queue, p->memory, source->memory, r->bytes);
    return ops->copy_from_peer(p->device, p->queue, p->memory, source->device, source->memory,
                               r->bytes);
}

/* One more copy than is timed comes first, to warm up. */
static pk_status time_copy(const measurement *r, const probe *p, int from, int64_t *ns)
{
    const backend_ops *ops = p->device->ops;
    for (size_t i = 0; i <= COPIES; i++) {
        TRY(queue_copy(r, p, from));
        TRY(ops->stamp_record(p->device, p->stamps[i], p->queue));
    }
    TRY(ops->event_record(p->device, p->done, p->queue));
    for (bool is_done = false; !is_done;)
        TRY(ops->event_wait(p->device, p->done, PATIENCE_NS, &is_done));
    *ns = INT64_MAX;
    for (size_t i = 0; i < COPIES; i++) {
        int64_t taken = 0;
        if (!ops->stamp_interval(p->device, p->stamps[i], p->stamps[i + 1], &taken) || taken <= 0)
            return error_set(PK_ERR_DRIVER, "the device gave no time for a copy");
        *ns = taken < *ns ? taken : *ns;
    }
    return PK_OK;
}

/* In integers, since the host may have set a locale with a decimal comma. */
static void add_row(const measurement *r, int from, int to, int64_t ns, text *out)
{
    int64_t megabytes_a_second = 1000 * (int64_t)r->bytes / ns;
    text_format(out, "%d,%d,%" PRId64 ".%03" PRId64 "\n", from, to, megabytes_a_second / 1000,
                megabytes_a_second % 1000);
}

static pk_status time_links(measurement *r, text *out)
{
    const scheduler *s = r->sched;
    int count = (int)s->device_count;
    text_add(out, "From,To,Bandwidth\n");
    for (int to = 0; to < count; to++) {
        probe *p = &r->probes[to];
        TRY(probe_open(p, s->devices[to], r->bytes));
        TRY(time_copy(r, p, UPLOAD, &p->upload_ns));
        TRY(time_copy(r, p, DOWNLOAD, &p->download_ns));
        add_row(r, -1, to, p->upload_ns, out);
    }
    for (int from = 0; from < count; from++) {
        for (int to = 0; to < count; to++) {
            if (from == to)
                continue;
            int64_t ns = r->probes[from].download_ns + r->probes[to].upload_ns;
            if (s->links[from][to])
                TRY(time_copy(r, &r->probes[to], from, &ns));
            add_row(r, from, to, ns, out);
        }
    }
    return text_status(out);
}

static pk_status measure(const scheduler *s, text *out)
{
    backend *first = s->backend;
    measurement r = {s, first->info.is_host_memory ? CPU_COPY_BYTES : GPU_COPY_BYTES};
    r.host = aligned_alloc((size_t)sysconf(_SC_PAGESIZE), r.bytes);
    if (!r.host)
        return error_no_memory();
    memset(r.host, 1, r.bytes);
    pk_status status = first->ops->pin ? first->ops->pin(first, r.host, r.bytes) : PK_OK;
    if (status == PK_OK) {
        status = time_links(&r, out);
        close_probes(&r);
        if (first->ops->pin)
            first->ops->unpin(first, r.host);
    }
    free(r.host);
    return status;
}

typedef struct {
    const scheduler *sched;
    text *out;
} request;

static pk_status answer(void *data, void *stream)
{
    (void)stream;
    const request *asked = data;
    return measure(asked->sched, asked->out);
}

pk_status link_rates_measure(scheduler *s, text *out)
{
    return sched_call_now(s, answer, &(request){s, out});
}
