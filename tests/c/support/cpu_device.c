/* cpu_device.c: the fixture of the CPU back end's tests. */
#include "support/cpu_device.h"

#include "compile/job.h"
#include "core/options.h"
#include "core/os/clock.h"

#include <stdlib.h>

int device_setup(void **state)
{
    test_device *d = *state = calloc(1, sizeof *d);
    options settings;
    options_default(&settings);
    if (!d || cpu_backend_open(&settings, &d->base) != PK_OK)
        return -1;
    d->ops = d->base->ops;
    d->base->spoiled = &d->spoiled;
    return d->ops->queue_create(d->base, &d->queue) == PK_OK ? 0 : -1;
}

int device_teardown(void **state)
{
    test_device *d = *state;
    d->ops->queue_destroy(d->base, d->queue);
    while (d->module_count)
        d->ops->module_unload(d->base, d->modules[--d->module_count]);
    while (d->buffer_count)
        d->ops->free(d->base, d->buffers[--d->buffer_count]);
    d->ops->close(d->base);
    spoil_free(&d->spoiled);
    free(d);
    return 0;
}

pk_status device_load_ptx(test_device *d, const char *ptx, backend_function **out)
{
    assert_true(d->module_count < DEVICE_MAX_OBJECTS);
    backend_module *module;
    pk_status status = d->ops->module_load(d->base, &(backend_image){.ptx = ptx}, &module);
    if (status != PK_OK)
        return status;
    d->modules[d->module_count++] = module;
    return d->ops->module_function(d->base, module, "k", "k", out, &(backend_function_info){0});
}

backend_function *device_compile(test_device *d, const char *cuda)
{
    compile_output output;
    pk_status status =
        job_run(&(compile_job){{cuda, .architecture = d->base->info.architecture}}, &output);
    if (status == PK_ERR_DRIVER)
        skip();
    assert_ok(status);
    backend_function *kernel = NULL;
    status = device_load_ptx(d, output.ptx, &kernel);
    job_output_free(&output);
    assert_ok(status);
    return kernel;
}

pk_status device_finish(test_device *d, backend_queue *queue)
{
    backend_event *event;
    bool done = false;
    assert_ok(d->ops->event_create(d->base, &event));
    pk_status status = d->ops->event_record(d->base, event, queue);
    if (status == PK_OK)
        status = d->ops->event_wait(d->base, event, 120 * SECONDS, &done);
    d->ops->event_destroy(d->base, event);
    assert_true(done || status != PK_OK);
    return status == PK_OK ? spoil_raise_unseen(&d->spoiled, true) : status;
}

backend_ptr device_buffer(test_device *d, const void *contents, size_t size)
{
    assert_true(d->buffer_count < DEVICE_MAX_OBJECTS);
    backend_ptr buffer;
    assert_ok(d->ops->alloc(d->base, size, &buffer));
    d->buffers[d->buffer_count++] = buffer;
    assert_ok(contents ? d->ops->upload(d->base, d->queue, buffer, contents, size)
                       : d->ops->zero(d->base, d->queue, buffer, size));
    assert_ok(device_finish(d, d->queue));
    return buffer;
}

void device_read(test_device *d, void *to, backend_ptr from, size_t size)
{
    assert_ok(d->ops->download(d->base, d->queue, to, from, size));
    assert_ok(device_finish(d, d->queue));
}
