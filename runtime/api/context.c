/* context.c: builds a context from the layers, and closes it.
 *
 * pk_close() gives back everything on the device. The structs stay until the last value is
 * released, so that using such a value fails cleanly. */
#include "api/context.h"

#include "core/hooks.h"
#include "core/os/exit_status.h"
#include "core/sized.h"
#include "lang/lang.h"
#include "schedule/bad_index.h"
#include "schedule/devices/topology.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct pk_context {
    pk_object base;
    options options;
    pk_hooks hooks;
    scheduler sched;
    array_context *arrays;
    kernel_context *kernels;
    library_context *libraries;
    lang *lang;
    bool keeps_backend; /* after pk_close(), because other libraries still hold memory */
};

#define QUOTE(token) #token
#define VERSION(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *pk_version(void)
{
    return VERSION(PK_VERSION_MAJOR, PK_VERSION_MINOR, PK_VERSION_PATCH);
}

static void context_destroy(pk_object *object)
{
    pk_context *context = (pk_context *)object;
    lang_destroy(context->lang);
    library_context_destroy(context->libraries);
    kernel_context_destroy(context->kernels);
    array_context_destroy(context->arrays);
    if (context->keeps_backend)
        topology_close(&context->sched);
    sched_destroy(&context->sched);
    free(context);
}

static const object_class context_class = {.name = "context", .destroy = context_destroy};

/* Also replaces `auto` in the options with the back end that it chose. */
static pk_status open_backend(options *settings, backend **out)
{
    static atomic_flag announced = ATOMIC_FLAG_INIT;
    if (settings->backend != BACKEND_CPU) {
        bool absent = false;
        pk_status status = cuda_backend_open(out, &absent);
        if (status == PK_OK || !absent || settings->backend == BACKEND_CUDA) {
            settings->backend = BACKEND_CUDA;
            return status;
        }
        if (!atomic_flag_test_and_set(&announced))
            error_warn("no GPU was found, so kernels run on the CPU (backend=cpu silences this)");
    }
    settings->backend = BACKEND_CPU;
    return cpu_backend_open(settings, out);
}

static pk_status configure(pk_context *context, const char *const *settings, const pk_hooks *hooks)
{
    if (hooks)
        TRY(sized_read(&context->hooks, sizeof context->hooks, hooks, SIZE_THROUGH(pk_hooks, print),
                       "pk_hooks"));
    return options_read(settings, &context->options);
}

static pk_status open_layers(pk_context *context)
{
    context->options.devices = (int)topology_count(&context->options, context->sched.backend);
    void *token = hooks_before_wait(&context->hooks);
    pk_status status = topology_open(&context->sched);
    hooks_after_wait(&context->hooks, token);
    TRY(status);
    TRY(trace_open(&context->sched));
    TRY(array_context_open(&context->sched, &context->arrays));
    TRY(kernel_context_open(&context->sched, context->arrays, &context->kernels));
    TRY(library_context_open(&context->sched, context->arrays, &context->libraries));
    return lang_open(&context->sched, context->arrays, context->kernels, context->libraries,
                     &context->lang);
}

pk_status context_open_on(backend *device, const char *const *settings, const pk_hooks *hooks,
                          pk_context **out)
{
    *out = NULL;
    pk_context *context = object_new(&context_class, sizeof *context);
    pk_status status = context ? configure(context, settings, hooks) : PK_ERR_MEMORY;
    if (status == PK_OK && !device) {
        void *token = hooks_before_wait(&context->hooks);
        status = open_backend(&context->options, &device);
        hooks_after_wait(&context->hooks, token);
        if (status != PK_OK)
            device = NULL;
    }
    if (status == PK_OK)
        status =
            sched_open(&context->sched, &context->base, device, &context->options, &context->hooks);
    if (status != PK_OK) {
        if (device)
            device->ops->close(device);
        free(context);
        return status;
    }
    status = open_layers(context);
    if (status == PK_OK) {
        *out = context;
        return PK_OK;
    }
    error_pause();
    pk_close(context);
    error_resume();
    return status;
}

array_context *context_arrays(pk_context *context)
{
    return context->arrays;
}

pk_status pk_open(const char *const *settings, const pk_hooks *hooks, pk_context **out)
{
    return context_open_on(NULL, settings, hooks, out);
}

/* Needs the lock. Operations that fail stay pending, for the call that needs them to report. */
static pk_status run_pending_quietly(scheduler *s)
{
    error_pause();
    pk_status status = sched_run_pending(s);
    error_resume();
    return status == PK_ERR_INTERRUPTED ? error_set(status, "interrupted") : PK_OK;
}

pk_status pk_close(pk_context *context)
{
    /* An inherited context belongs to the parent, whose threads and device it names. */
    if (!context || sched_is_inherited(&context->sched))
        return PK_OK;
    /* Nobody can read pending results any more, but a recording would lack their kernels. */
    pk_status ran = PK_OK;
    if (context->sched.tracer && sched_lock_if_open(&context->sched) == PK_OK) {
        ran = run_pending_quietly(&context->sched);
        sched_unlock(&context->sched);
    }
    pk_status status = sched_close(&context->sched);
    if (status == PK_ERR_INTERRUPTED)
        return status; /* Running kernels still use the memory, so all of it stays. */
    error_pause();
    lang_close(context->lang);
    library_context_close(context->libraries);
    kernel_context_close(context->kernels);
    array_context_close(context->arrays);
    context->keeps_backend = array_context_has_exports(context->arrays);
    void *token = hooks_before_wait(&context->hooks);
    if (!context->keeps_backend)
        topology_close(&context->sched);
    hooks_after_wait(&context->hooks, token);
    error_resume();
    object_release(&context->base);
    return status == PK_OK ? ran : status;
}

/* Retains the context for a call, during which a callback or another thread may close it. */
static pk_status borrow(pk_context *context)
{
    if (!context)
        return error_set(PK_ERR_VALUE, "the context is NULL");
    object_retain(&context->base);
    return PK_OK;
}

static pk_status give_back(pk_context *context, pk_status status)
{
    object_release(&context->base);
    return status;
}

pk_status pk_eval(pk_context *context, const char *source, pk_value *out)
{
    *out = pk_nil();
    if (!source)
        return error_set(PK_ERR_VALUE, "the source is NULL");
    TRY(borrow(context));
    return give_back(context, lang_eval(context->lang, source, out));
}

static pk_status synchronize(pk_context *context)
{
    TRY(sched_lock_if_open(&context->sched));
    pk_status status = sched_wait_all(&context->sched);
    /* Freeing memory waits for the device, so it costs least now. */
    if (status == PK_OK) {
        kernel_context_trim(context->kernels);
        array_context_trim(context->arrays);
    }
    sched_unlock(&context->sched);
    return status;
}

pk_status pk_synchronize(pk_context *context)
{
    TRY(borrow(context));
    return give_back(context, synchronize(context));
}

static pk_status finish(scheduler *s)
{
    if (sched_is_inherited(s))
        return PK_OK;
    TRY(sched_lock_if_open(s));
    /* A lost device fails every call, whether or not its fault has been seen. */
    pk_status status = s->faulted ? PK_OK : sched_run_pending(s);
    if (status == PK_OK && !(s->faulted && s->fault_was_seen))
        status = sched_drain(s);
    if (status == PK_OK)
        status = spoil_raise_unseen(&s->spoiled, true);
    if (status == PK_OK)
        status = bad_index_raise(s);
    /* Set the exit status under the lock. Otherwise another thread could find no unseen fault, and
     * exit first. */
    if (status != PK_OK && status != PK_ERR_INTERRUPTED && !s->closed) {
        error_warn("%s", pk_last_error());
        /* The host has seen the interrupt that stopped a kernel. */
        if (strstr(pk_last_error(), BACKEND_STOPPED))
            status = PK_ERR_INTERRUPTED;
        else
            exit_status_fail();
    }
    sched_unlock(s);
    return status;
}

pk_status pk_finish(pk_context *context)
{
    TRY(borrow(context));
    return give_back(context, finish(&context->sched));
}

static pk_status stats(scheduler *s, pk_value *out)
{
    TRY(sched_lock_if_open(s));
    pk_status ran = run_pending_quietly(s);
    sched_counters counters = s->counters;
    sched_unlock(s);
    TRY(ran);
    const struct {
        const char *name;
        uint64_t value;
    } totals[] = {{"launches", counters.launches},
                  {"replayed", counters.replayed},
                  {"compiles", counters.compiles},
                  {"bytes_uploaded", counters.bytes_uploaded},
                  {"bytes_downloaded", counters.bytes_downloaded},
                  {"streams", counters.streams},
                  {"events", counters.events},
                  {"bytes_between_devices", counters.bytes_between_devices},
                  {"bytes_evicted", counters.bytes_evicted},
                  {"compiling", counters.compiling}};
    enum { MOST = COUNT_OF(totals) + (size_t)2 * MAX_DEVICES };
    const char *names[MOST];
    char spelled[MOST][32];
    pk_value values[MOST];
    size_t count = 0;
    for (; count < COUNT_OF(totals); count++) {
        names[count] = totals[count].name;
        values[count] = pk_uint(totals[count].value);
    }
    for (unsigned i = 0; s->device_count > 1 && i < 2 * s->device_count; i++, count++) {
        snprintf(spelled[count], sizeof *spelled, "device%u_%s", i / 2,
                 i % 2 ? "bytes" : "launches");
        names[count] = spelled[count];
        values[count] =
            pk_uint(i % 2 ? counters.loads[i / 2].bytes : counters.loads[i / 2].launches);
    }
    return pk_record(names, values, count, out);
}

pk_status pk_stats(pk_context *context, pk_value *out)
{
    *out = pk_nil();
    TRY(borrow(context));
    return give_back(context, stats(&context->sched, out));
}

pk_status pk_options(pk_context *context, pk_value *out)
{
    if (context)
        return options_list(&context->options, out);
    options defaults;
    options_default(&defaults);
    return options_list(&defaults, out);
}

pk_status pk_array_new(pk_context *context, pk_type type, const int64_t *shape, size_t rank,
                       pk_order order, pk_value *out)
{
    *out = pk_nil();
    TRY(borrow(context));
    return give_back(context, array_new(context->arrays, type, shape, rank, order, out));
}

pk_status pk_array_from_dlpack(pk_context *context, struct DLManagedTensorVersioned *tensor,
                               void *stream, pk_value *out)
{
    *out = pk_nil();
    TRY(borrow(context));
    return give_back(context, array_from_dlpack(context->arrays, tensor, stream, out));
}
