/* cpu.c: implements backend_ops on the CPU.
 *
 * Device memory is ordinary memory, but separate from the host's copies. So a missing transfer
 * gives a wrong result here, as it would on a GPU. */
#include "backend/backend.h"

#include "backend/cpu/device/texture.h"
#include "backend/cpu/graph.h"
#include "core/error.h"
#include "core/os/machine.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

typedef struct {
    backend base;
    options options;
    native_builder builder;
    queue_set queues;
    atomic_size_t allocated;
} cpu_device;

static queue_set *queues_of(backend *b)
{
    return &((cpu_device *)b)->queues;
}

static void device_close(backend *b)
{
    queue_set_destroy(queues_of(b));
    native_builder_destroy(&((cpu_device *)b)->builder);
    free(b);
}

static void device_free(backend *b, backend_ptr memory)
{
    size_t size = malloc_usable_size(cpu_pointer(memory));
    ((cpu_device *)b)->allocated -= size;
    /* Return huge pages to the system, because malloc would keep them. */
    if (memory % HUGE_PAGE == 0)
        madvise(cpu_pointer(memory), size / HUGE_PAGE * HUGE_PAGE, MADV_DONTNEED);
    free(cpu_pointer(memory));
}

/* Large blocks use huge pages. Otherwise a grid-stride loop would touch a new page at every
 * step. */
static void *allocate(size_t bytes)
{
    size_t alignment = bytes < HUGE_PAGE ? BACKEND_ALIGNMENT : HUGE_PAGE;
    size_t size = cpu_align(bytes + !bytes, alignment);
    void *memory = aligned_alloc(alignment, size);
    if (memory && alignment == HUGE_PAGE)
        madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

/* Counts the bytes in use, because the system overcommits and malloc would not fail. */
static pk_status device_alloc(backend *b, size_t bytes, backend_ptr *out)
{
    cpu_device *device = (cpu_device *)b;
    size_t used = device->allocated, total = b->info.memory_bytes;
    void *memory = NULL;
    if (used < total && bytes < total - used)
        memory = allocate(bytes);
    *out = (uintptr_t)memory;
    if (!memory)
        return error_set(PK_ERR_MEMORY,
                         "out of device memory: %zu bytes wanted, and %zu of %zu are in use", bytes,
                         used, total);
    device->allocated += malloc_usable_size(memory);
    return PK_OK;
}

static pk_status load_module(backend *b, const backend_image *image, backend_module **out)
{
    cpu_module *module = NULL;
    pk_status status =
        image->ptx ? cpu_module_load(image->ptx, &((cpu_device *)b)->builder, &module)
                   : error_set(PK_ERR_UNSUPPORTED, "the CPU back end needs PTX, not GPU binaries");
    *out = (backend_module *)module;
    return status;
}

static void unload_module(backend *b, backend_module *module)
{
    (void)b;
    cpu_module_free((cpu_module *)module);
}

static pk_status find_function(backend *b, backend_module *module, const char *symbol,
                               const char *name, backend_function **out,
                               backend_function_info *info)
{
    (void)b;
    cpu_kernel *kernel;
    *out = NULL;
    TRY(cpu_module_kernel((cpu_module *)module, symbol, name, &kernel));
    *out = (backend_function *)kernel;
    *info = (backend_function_info){kernel->max_threads, (u32)kernel->layout.static_shared_size};
    return PK_OK;
}

static pk_status find_variable(backend *b, backend_module *module, const char *symbol,
                               backend_ptr *out, size_t *size)
{
    (void)b;
    return cpu_module_variable((cpu_module *)module, symbol, out, size);
}

/* As on an H100. */
static pk_status cluster_limit(backend *b, backend_function *function, const uint32_t block[3],
                               uint32_t shared_bytes, uint32_t *out)
{
    (void)b, (void)function, (void)block, (void)shared_bytes;
    *out = 16;
    return PK_OK;
}

/* Allows about as many as a large GPU. Each block holds its memory for the whole launch. */
static pk_status resident_blocks(backend *b, backend_function *function, uint32_t threads,
                                 uint32_t shared_bytes, uint32_t *out)
{
    enum { MOST_BLOCKS = 1024, MOST_THREADS = 256 * 1024 };
    (void)b, (void)function, (void)shared_bytes;
    *out = MOST_THREADS / threads < MOST_BLOCKS ? MOST_THREADS / threads : MOST_BLOCKS;
    return PK_OK;
}

static pk_status create_queue(backend *b, backend_queue **out)
{
    cpu_queue *queue;
    pk_status status = queue_open(queues_of(b), &queue);
    *out = (backend_queue *)queue;
    return status;
}

static void destroy_queue(backend *b, backend_queue *queue)
{
    (void)b;
    if (queue)
        queue_close((cpu_queue *)queue);
}

static pk_status submit_bytes(backend_queue *queue, work_kind kind, void *to, const void *from,
                              size_t size, bool copies_source)
{
    if (!size)
        return PK_OK;
    queue_work *work = NULL;
    TRY(work_of_bytes(kind, to, from, size, copies_source, &work));
    return queue_submit((cpu_queue *)queue, work);
}

static pk_status upload(backend *b, backend_queue *q, backend_ptr to, const void *from, size_t size)
{
    (void)b;
    return submit_bytes(q, WORK_COPY, cpu_pointer(to), from, size, false);
}

static pk_status download(backend *b, backend_queue *q, void *to, backend_ptr from, size_t size)
{
    (void)b;
    return submit_bytes(q, WORK_COPY, to, cpu_pointer(from), size, false);
}

static pk_status copy(backend *b, backend_queue *q, backend_ptr to, backend_ptr from, size_t size)
{
    return download(b, q, cpu_pointer(to), from, size);
}

static pk_status write_bytes(backend *b, backend_queue *q, backend_ptr to, const void *from,
                             size_t size)
{
    (void)b;
    return submit_bytes(q, WORK_COPY, cpu_pointer(to), from, size, true);
}

static pk_status zero(backend *b, backend_queue *q, backend_ptr to, size_t size)
{
    (void)b;
    return submit_bytes(q, WORK_ZERO, cpu_pointer(to), NULL, size, false);
}

static pk_status launch(backend *b, backend_queue *q, const backend_launch *call)
{
    (void)b;
    queue_work *work = NULL;
    TRY(work_of_launch(call, &work));
    return queue_submit((cpu_queue *)q, work);
}

static pk_status call_library(backend *b, backend_queue *q, const backend_call *call)
{
    (void)b;
    if (!q)
        return call->body(call->data, NULL);
    queue_work *work = NULL;
    TRY(work_of_call(call, &work));
    return queue_submit((cpu_queue *)q, work);
}

static pk_status create_event(backend *b, backend_event **out)
{
    (void)b;
    queue_mark *mark = calloc(1, sizeof *mark);
    *out = (backend_event *)mark;
    return mark ? PK_OK : error_no_memory();
}

static void destroy_event(backend *b, backend_event *event)
{
    (void)b;
    free(event);
}

static pk_status record_event(backend *b, backend_event *event, backend_queue *q)
{
    (void)b;
    return queue_record((cpu_queue *)q, (queue_mark *)event);
}

static pk_status queue_wait_for_event(backend *b, backend_queue *q, backend_event *event)
{
    queue_work *work = malloc(sizeof *work);
    if (!work)
        return error_no_memory();
    work->next = NULL;
    work->kind = WORK_WAIT;
    work->awaited = queue_read_mark(queues_of(b), (queue_mark *)event);
    return queue_submit((cpu_queue *)q, work);
}

static pk_status wait_for_event(backend *b, backend_event *event, uint64_t timeout_ns, bool *done)
{
    return queue_await(queues_of(b), (queue_mark *)event, timeout_ns, done);
}

/* A timestamp is a stopwatch whose start time is 0, so stopping it reads the clock. */
static pk_status create_stamp(backend *b, backend_stamp **out)
{
    (void)b;
    *out = (backend_stamp *)stopwatch_new();
    return *out ? PK_OK : error_no_memory();
}

static void destroy_stamp(backend *b, backend_stamp *stamp)
{
    (void)b;
    stopwatch_release((stopwatch *)stamp);
}

static pk_status record_stamp(backend *b, backend_stamp *stamp, backend_queue *q)
{
    (void)b;
    queue_work *work = NULL;
    ((stopwatch *)stamp)->elapsed = 0;
    TRY(work_of_stopwatch(WORK_STOP, (stopwatch *)stamp, &work));
    return queue_submit((cpu_queue *)q, work);
}

static bool stamp_interval(backend *b, backend_stamp *from, backend_stamp *to, int64_t *ns)
{
    (void)b;
    u64 first = ((stopwatch *)from)->elapsed, second = ((stopwatch *)to)->elapsed;
    *ns = (int64_t)(second - first);
    return first && second;
}

static void note_interrupt(backend *b)
{
    queues_of(b)->interrupts.epoch++;
}

static void flush_output(backend *b)
{
    (void)b;
    fflush(stdout);
}

static const backend_ops cpu_ops = {
    .name = "cpu",
    .close = device_close,
    .alloc = device_alloc,
    .free = device_free,
    .module_load = load_module,
    .module_unload = unload_module,
    .module_function = find_function,
    .module_variable = find_variable,
    .resident_blocks = resident_blocks,
    .cluster_limit = cluster_limit,
    .queue_create = create_queue,
    .queue_destroy = destroy_queue,
    .upload = upload,
    .download = download,
    .copy = copy,
    .write = write_bytes,
    .zero = zero,
    .launch = launch,
    .call = call_library,
    .event_create = create_event,
    .event_destroy = destroy_event,
    .event_record = record_event,
    .queue_wait = queue_wait_for_event,
    .event_wait = wait_for_event,
    .stamp_create = create_stamp,
    .stamp_destroy = destroy_stamp,
    .stamp_record = record_stamp,
    .stamp_interval = stamp_interval,
    .graph_create = cpu_graph_create,
    .graph_destroy = cpu_graph_destroy,
    .graph_patch = cpu_graph_patch,
    .graph_launch = cpu_graph_launch,
    .graph_time = cpu_graph_time,
    .textures = &cpu_texture_ops,
    .note_interrupt = note_interrupt,
    .flush_output = flush_output,
};

pk_status cpu_backend_open(const options *settings, backend **out)
{
    cpu_device *device = calloc(1, sizeof *device);
    *out = (backend *)device;
    if (!device)
        return error_no_memory();
    device->base.ops = &cpu_ops;
    device->base.info = (backend_info){
        .name = "CPU",
        .architecture = 80,
        .reaches_host_memory = true,
        .is_host_memory = true,
        .checks_accesses = true,
        .memory_bytes = machine_memory_bytes(),
        .max_grid = {INT32_MAX, 65535, 65535},
        .max_block = {MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, 64},
        .max_shared_bytes = MAX_SHARED_BYTES,
    };
    device->options = *settings;
    native_builder_init(&device->builder, &device->options);
    queue_set_init(&device->queues, &device->base, &device->options);
    return PK_OK;
}
