/* runtime_calls.c: the cuda* functions for memory and for the device as a whole.
 *
 * There is no managed memory and no raw allocation: both are arrays of bytes. */
#include "core/element.h"
#include "library/state.h"

/* ---- The device ---- */

static pk_status synchronize_others(void *data, void *stream)
{
    backend *device = data;
    (void)stream;
    return device->ops->synchronize ? device->ops->synchronize(device) : PK_OK;
}

/* Waits for our own work first, because Ctrl-C can interrupt that wait. Then waits for other
 * libraries' work on device 0, the only device on which they share memory. */
static pk_status wait_for_device(library_context *libraries, void (*trim)(array_context *))
{
    scheduler *s = libraries->sched;
    TRY(sched_lock_if_open(s));
    pk_status status = sched_wait_all(s);
    if (status == PK_OK)
        trim(libraries->arrays);
    sched_unlock(s);
    return status == PK_OK ? sched_call_now(s, synchronize_others, s->backend) : status;
}

pk_status runtime_synchronize(const library_request *call)
{
    return wait_for_device(call->libraries, array_context_trim);
}

/* The primary context is shared with the process's other libraries, so it is never reset. */
pk_status runtime_reset(const library_request *call)
{
    return wait_for_device(call->libraries, array_context_empty_pools);
}

static pk_status start_profiler(void *data, void *stream)
{
    const driver_api *api = ((library_context *)data)->driver;
    (void)stream;
    return api ? driver_check(api, api->profiler_start(), "start the profiler") : PK_OK;
}

static pk_status stop_profiler(void *data, void *stream)
{
    const driver_api *api = ((library_context *)data)->driver;
    (void)stream;
    return api ? driver_check(api, api->profiler_stop(), "stop the profiler") : PK_OK;
}

pk_status runtime_start_profiler(const library_request *call)
{
    return sched_call_now(call->libraries->sched, start_profiler, call->libraries);
}

pk_status runtime_stop_profiler(const library_request *call)
{
    return sched_call_now(call->libraries->sched, stop_profiler, call->libraries);
}

/* The common codes, and those that only CUDA's runtime API has. The other codes mean the same to
 * the driver, which is asked for them. */
static const struct {
    int code;
    const char *meaning;
} error_strings[] = {
    {0, "no error"},
    {1, "invalid argument"},
    {2, "out of memory"},
    {3, "initialization error"},
    {9, "invalid configuration argument"},
    {21, "invalid copy direction for memcpy"},
    {35, "CUDA driver version is insufficient for CUDA runtime version"},
    {98, "invalid device function"},
    {100, "no CUDA-capable device is detected"},
    {101, "invalid device ordinal"},
    {400, "invalid resource handle"},
    {600, "device not ready"},
    {700, "an illegal memory access was encountered"},
    {710, "device-side assert triggered"},
    {719, "unspecified launch failure"},
    {999, "unknown error"},
};

pk_status runtime_error_string(const library_request *call)
{
    const driver_api *api = call->libraries->driver;
    const char *meaning = NULL;
    int64_t code = 0;
    TRY(element_integer(call->args[0], "the code", INT32_MIN, INT32_MAX, &code));
    for (size_t i = 0; i < COUNT_OF(error_strings); i++) {
        if (error_strings[i].code == code)
            meaning = error_strings[i].meaning;
    }
    if (!meaning && api && api->error_string((CUresult)code, &meaning) != DRIVER_OK)
        meaning = NULL;
    return value_string(meaning ? meaning : "unrecognized error code", call->out);
}

/* ---- Memory ---- */

static pk_status size_argument(pk_value value, int64_t max, int64_t *out)
{
    return element_integer(value, "the number of bytes", 0, max, out);
}

static pk_status check_array(const library_context *libraries, pk_value value)
{
    if (!value_array(value))
        return error_set(PK_ERR_TYPE, "needs an array, not a value of type %s", value_kind(value));
    return array_check_usable(libraries->arrays, value_array(value));
}

/* The first two arguments: an array, and a size within it. */
static pk_status read_span(const library_request *call, int64_t *bytes)
{
    TRY(check_array(call->libraries, call->args[0]));
    return size_argument(call->args[1], (int64_t)range_size(value_array(call->args[0])->range),
                         bytes);
}

/* The stream is only checked, since dependency tracking already gives the order that it would. */
static pk_status check_stream_at(const library_request *call, size_t index)
{
    sched_resource *unused = NULL;
    return index < call->count ? streams_argument(call->libraries, call->args[index], &unused)
                               : PK_OK;
}

/* *ordinal is -1 for cudaCpuDeviceId. */
static pk_status read_location(library_context *libraries, pk_value value, int *ordinal)
{
    int64_t id = 0;
    TRY(element_integer(value, "the device", -1, INT32_MAX, &id));
    *ordinal = -1;
    return id < 0 ? PK_OK : devices_argument(libraries, value, ordinal);
}

pk_status runtime_allocate(const library_request *call)
{
    int64_t bytes = 0;
    TRY(size_argument(call->args[0], INT64_MAX, &bytes));
    return array_new(call->libraries->arrays, PK_TYPE_UINT8, &bytes, 1, PK_ORDER_C, call->out);
}

pk_status runtime_free(const library_request *call)
{
    pk_value method;
    if (call->args[0].tag == PK_NIL)
        return PK_OK;
    TRY(check_array(call->libraries, call->args[0]));
    TRY(pk_member(call->args[0], "free", &method));
    pk_status status = pk_call(method, NULL, 0, call->out);
    pk_release(method);
    return status;
}

pk_status runtime_copy(const library_request *call)
{
    int64_t bytes = 0;
    TRY(size_argument(call->args[2], INT64_MAX, &bytes));
    TRY(check_stream_at(call, 3));
    return array_copy_bytes(call->libraries->arrays, call->args[0], call->args[1], bytes);
}

pk_status runtime_prefetch(const library_request *call)
{
    int64_t bytes = 0;
    int ordinal = 0;
    TRY(read_span(call, &bytes));
    TRY(read_location(call->libraries, call->args[2], &ordinal));
    TRY(check_stream_at(call, 3));
    return ordinal < 0
               ? PK_OK
               : array_prefetch(value_array(call->args[0]), (size_t)bytes, (unsigned)ordinal);
}

/* This and the next concern managed memory, so they only check their arguments. */
pk_status runtime_advise(const library_request *call)
{
    enum { LAST_ADVICE = 6 };
    int64_t bytes = 0, advice = 0;
    int ordinal = 0;
    TRY(read_span(call, &bytes));
    TRY(element_integer(call->args[2], "the advice", 1, LAST_ADVICE, &advice));
    return read_location(call->libraries, call->args[3], &ordinal);
}

pk_status runtime_attach(const library_request *call)
{
    enum { LAST_FLAG = 4 };
    int64_t flag = 0;
    if (call->count == 1)
        return check_array(call->libraries, call->args[0]);
    TRY(check_stream_at(call, 0));
    TRY(check_array(call->libraries, call->args[1]));
    return call->count < 3 ? PK_OK
                           : element_integer(call->args[2], "the flag", 1, LAST_FLAG, &flag);
}
