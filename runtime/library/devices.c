/* devices.c: the visible devices, their properties, and peer access.
 *
 * A context runs on the first few devices, but all can be queried. Devices past the last GPU are
 * logical, and so are all those of the CPU back end. */
#include "core/element.h"
#include "core/os/thread.h"
#include "library/attribute_names.h"
#include "library/state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* ---- Querying the back end ---- */

static pk_status count_gpus(const driver_api *api, int *out)
{
    return driver_check(api, api->device_count(out), "count the GPUs");
}

static pk_status count_devices(const library_context *libraries, int *out)
{
    *out = 0;
    if (libraries->driver)
        TRY(count_gpus(libraries->driver, out));
    if (*out < (int)libraries->sched->device_count)
        *out = (int)libraries->sched->device_count;
    return PK_OK;
}

static pk_status current_device(const library_context *libraries, int *out)
{
    TRY(sched_lock_if_open(libraries->sched));
    *out = (int)libraries->sched->current_device;
    sched_unlock(libraries->sched);
    return PK_OK;
}

pk_status devices_argument(library_context *libraries, pk_value value, int *ordinal)
{
    int count = 0;
    int64_t given = 0;
    TRY(count_devices(libraries, &count));
    TRY(element_integer(value, "the device", INT64_MIN, INT64_MAX, &given));
    if (given < 0 || given >= count)
        return error_set(PK_ERR_VALUE, "there is no device %" PRId64 "; the last is %d", given,
                         count - 1);
    *ordinal = (int)given;
    return PK_OK;
}

static pk_status find_gpu(const driver_api *api, int ordinal, CUdevice *out)
{
    int count = 0;
    TRY(count_gpus(api, &count));
    return driver_check(api, api->device_get(out, count ? ordinal % count : 0), "find the GPU");
}

/* An attribute that means nothing on the CPU back end is 0. */
static int cpu_attribute(const backend_info *info, int number)
{
    const struct {
        const char *name;
        size_t value;
    } known[] = {
        {"maxThreadsPerBlock", info->max_block[0]},
        {"maxBlockDimX", info->max_block[0]},
        {"maxBlockDimY", info->max_block[1]},
        {"maxBlockDimZ", info->max_block[2]},
        {"maxGridDimX", info->max_grid[0]},
        {"maxGridDimY", info->max_grid[1]},
        {"maxGridDimZ", info->max_grid[2]},
        {"maxSharedMemoryPerBlock", 48 << 10},
        {"maxSharedMemoryPerBlockOptin", info->max_shared_bytes},
        {"maxSharedMemoryPerMultiprocessor", info->max_shared_bytes},
        {"totalConstantMemory", 64 << 10},
        {"maxRegistersPerBlock", 64 << 10},
        {"maxRegistersPerMultiprocessor", 64 << 10},
        {"warpSize", 32},
        {"multiProcessorCount", thread_usable_cores()},
        {"maxThreadsPerMultiProcessor", info->max_block[0]},
        {"computeCapabilityMajor", (size_t)info->architecture / 10},
        {"computeCapabilityMinor", (size_t)info->architecture % 10},
        {"integrated", 1},
        {"canMapHostMemory", 1},
        {"concurrentKernels", 1},
        {"unifiedAddressing", 1},
        {"cooperativeLaunch", 1},
    };
    const char *name = (size_t)number < COUNT_OF(attribute_names) ? attribute_names[number] : NULL;
    for (size_t i = 0; name && i < COUNT_OF(known); i++) {
        if (strcmp(known[i].name, name) == 0)
            return (int)known[i].value;
    }
    return 0;
}

typedef struct {
    const library_context *libraries;
    int ordinal, number;
    pk_value *out;
} device_query;

static pk_status query_attribute(void *data, void *stream)
{
    const device_query *q = data;
    const driver_api *api = q->libraries->driver;
    CUdevice gpu = 0;
    int value = 0;
    (void)stream;
    if (api) {
        TRY(find_gpu(api, q->ordinal, &gpu));
        TRY(driver_check(api, api->device_attribute(&value, (CUdevice_attribute)q->number, gpu),
                         "read the attribute"));
    } else {
        value = cpu_attribute(&q->libraries->sched->backend->info, q->number);
    }
    *q->out = pk_int(value);
    return PK_OK;
}

static pk_status query_name(void *data, void *stream)
{
    const device_query *q = data;
    const driver_api *api = q->libraries->driver;
    char name[256] = "";
    CUdevice gpu = 0;
    (void)stream;
    if (!api)
        return value_string(q->libraries->sched->backend->info.name, q->out);
    TRY(find_gpu(api, q->ordinal, &gpu));
    TRY(driver_check(api, api->device_name(name, (int)sizeof name - 1, gpu), "name the GPU"));
    return value_string(name, q->out);
}

static pk_status query_total_memory(void *data, void *stream)
{
    const device_query *q = data;
    const driver_api *api = q->libraries->driver;
    size_t bytes = q->libraries->sched->backend->info.memory_bytes;
    CUdevice gpu = 0;
    (void)stream;
    if (api) {
        TRY(find_gpu(api, q->ordinal, &gpu));
        TRY(driver_check(api, api->device_memory(&bytes, gpu), "measure the GPU's memory"));
    }
    *q->out = pk_uint(bytes);
    return PK_OK;
}

/* The driver reports free memory only for the current context, so this retains the GPU's primary
 * context. Releasing that destroys it only if nobody else has retained it. */
static pk_status free_gpu_memory(const driver_api *api, int ordinal, size_t *bytes)
{
    CUdevice gpu = 0;
    CUcontext context = NULL;
    size_t total = 0;
    TRY(find_gpu(api, ordinal, &gpu));
    TRY(driver_check(api, api->primary_retain(&context, gpu), "open the GPU"));
    CUresult result = api->context_push(context);
    if (result == DRIVER_OK) {
        result = api->memory_info(bytes, &total);
        api->context_pop(&context);
    }
    api->primary_release(gpu);
    return driver_check(api, result, "measure the GPU's free memory");
}

static pk_status query_free_memory(void *data, void *stream)
{
    const device_query *q = data;
    size_t bytes = (size_t)sysconf(_SC_AVPHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    (void)stream;
    if (q->libraries->driver)
        TRY(free_gpu_memory(q->libraries->driver, q->ordinal, &bytes));
    *q->out = pk_uint(bytes);
    return PK_OK;
}

/* ---- Devices and their properties, as values ---- */

typedef struct {
    pk_object base;
    library_context *libraries;
    int ordinal;
} device;

static const struct {
    const char *name;
    backend_body *query;
} other_properties[] = {{"deviceName", query_name},
                        {"totalDeviceMemory", query_total_memory},
                        {"freeDeviceMemory", query_free_memory}};

static pk_status device_new(const object_class *class, library_context *libraries, int ordinal,
                            pk_value *out)
{
    device *self = object_new_owned(class, sizeof *self, libraries->sched->owner);
    if (!self)
        return PK_ERR_MEMORY;
    self->libraries = libraries;
    self->ordinal = ordinal;
    *out = value_of(PK_OBJECT, self);
    return PK_OK;
}

static pk_status property(pk_object *object, const char *name, pk_value *out)
{
    const device *self = (device *)object;
    device_query q = {self->libraries, self->ordinal, 0, out};
    for (size_t i = 0; i < COUNT_OF(other_properties); i++) {
        if (strcmp(other_properties[i].name, name) == 0)
            return sched_call_now(self->libraries->sched, other_properties[i].query, &q);
    }
    for (; (size_t)q.number < COUNT_OF(attribute_names); q.number++) {
        if (attribute_names[q.number] && strcmp(attribute_names[q.number], name) == 0)
            return sched_call_now(self->libraries->sched, query_attribute, &q);
    }
    return error_set(PK_ERR_NAME, "a device has no property '%s'", name);
}

static pk_status property_names(pk_object *object, pk_value *out)
{
    const char *names[COUNT_OF(other_properties) + COUNT_OF(attribute_names)];
    size_t count = 0;
    (void)object;
    for (; count < COUNT_OF(other_properties); count++)
        names[count] = other_properties[count].name;
    for (size_t i = 0; i < COUNT_OF(attribute_names); i++) {
        if (attribute_names[i])
            names[count++] = attribute_names[i];
    }
    return value_string_list(names, count, out);
}

static const object_class properties_class = {.name = "device properties",

                                              .member = property,
                                              .member_names = property_names};

static pk_status device_id(pk_object *object, pk_value *out)
{
    *out = pk_int(((device *)object)->ordinal);
    return PK_OK;
}

static pk_status device_properties(pk_object *object, pk_value *out)
{
    const device *self = (device *)object;
    return device_new(&properties_class, self->libraries, self->ordinal, out);
}

static pk_status device_is_current(pk_object *object, const pk_value *args, size_t count,
                                   pk_value *out)
{
    (void)args, (void)count;
    int current = 0;
    TRY(current_device(((device *)object)->libraries, &current));
    *out = pk_bool(((device *)object)->ordinal == current);
    return PK_OK;
}

static pk_status device_set_current(pk_object *object, const pk_value *args, size_t count,
                                    pk_value *out)
{
    const device *self = (device *)object;
    pk_value id = pk_int(self->ordinal);
    (void)args, (void)count;
    return library_invoke(devices_select,
                          &(library_request){self->libraries, "setCurrent", &id, 1, out});
}

static pk_status device_describe(pk_object *object, text *out)
{
    text_format(out, "<device %d>", ((device *)object)->ordinal);
    return PK_OK;
}

static const member_def device_members[] = {{"id", device_id},
                                            {"properties", device_properties},
                                            {"isCurrent", .call = device_is_current},
                                            {"setCurrent", .call = device_set_current},
                                            {NULL}};

static const object_class device_class = {.name = "device",

                                          .members = device_members,
                                          .describe = device_describe};

/* ---- The calls ---- */

pk_status devices_list(const library_request *call)
{
    int count = 0;
    pk_value *items = NULL;
    TRY(count_devices(call->libraries, &count));
    pk_status status = value_new_list((size_t)count, &items, call->out);
    for (int i = 0; i < count && status == PK_OK; i++)
        status = device_new(&device_class, call->libraries, i, &items[i]);
    return value_keep_if(status, call->out);
}

pk_status devices_pick(const library_request *call)
{
    int ordinal = 0;
    TRY(devices_argument(call->libraries, call->args[0], &ordinal));
    return device_new(&device_class, call->libraries, ordinal, call->out);
}

pk_status devices_current(const library_request *call)
{
    int current = 0;
    TRY(current_device(call->libraries, &current));
    *call->out = pk_int(current);
    return PK_OK;
}

pk_status devices_count(const library_request *call)
{
    int count = 0;
    TRY(count_devices(call->libraries, &count));
    *call->out = pk_int(count);
    return PK_OK;
}

/* Selecting a device that the context does not run on only warns. GrCUDA also stays on device 0,
 * unless it was told to use several. */
pk_status devices_select(const library_request *call)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    int ordinal = 0;
    TRY(devices_argument(call->libraries, call->args[0], &ordinal));
    scheduler *s = call->libraries->sched;
    TRY(sched_lock_if_open(s));
    bool is_ours = (unsigned)ordinal < s->device_count;
    s->current_device = is_ours ? (unsigned)ordinal : s->current_device;
    sched_unlock(s);
    if (!is_ours && !atomic_flag_test_and_set(&warned))
        error_warn("the context does not run on device %d: see the option `devices`, and "
                   "CUDA_VISIBLE_DEVICES",
                   ordinal);
    return PK_OK;
}

pk_status devices_attribute(const library_request *call)
{
    enum { MAX_ATTRIBUTE = 255 };
    int64_t number = 0;
    TRY(element_integer(call->args[0], "the attribute", 1, MAX_ATTRIBUTE, &number));
    device_query q = {call->libraries, 0, (int)number, call->out};
    TRY(devices_argument(call->libraries, call->args[1], &q.ordinal));
    return sched_call_now(call->libraries->sched, query_attribute, &q);
}

pk_status devices_can_access_peer(const library_request *call)
{
    const driver_api *api = call->libraries->driver;
    int ordinals[2], can = 0;
    CUdevice gpus[2] = {0};
    for (size_t i = 0; i < 2; i++)
        TRY(devices_argument(call->libraries, call->args[i], &ordinals[i]));
    for (size_t i = 0; api && i < 2; i++)
        TRY(find_gpu(api, ordinals[i], &gpus[i]));
    if (gpus[0] != gpus[1])
        TRY(driver_check(api, api->peer_possible(&can, gpus[0], gpus[1]), "ask about the peer"));
    else
        can = ordinals[0] != ordinals[1];
    *call->out = pk_int(can);
    return PK_OK;
}

/* `number` is whether to enable. The peer's context is never released, like our own. */
static pk_status change_peer_access(void *data, void *stream)
{
    const device_query *q = data;
    const driver_api *api = q->libraries->driver;
    CUdevice gpu = 0;
    CUcontext peer = NULL;
    (void)stream;
    TRY(find_gpu(api, q->ordinal, &gpu));
    TRY(driver_check(api, api->primary_retain(&peer, gpu), "open the peer"));
    return driver_check(api, q->number ? api->peer_enable(peer, 0) : api->peer_disable(peer),
                        "change the access to the peer");
}

static pk_status set_peer_access(const library_request *call, bool enables)
{
    device_query q = {call->libraries, 0, enables};
    TRY(devices_argument(call->libraries, call->args[0], &q.ordinal));
    int current = 0;
    TRY(current_device(call->libraries, &current));
    if (q.ordinal == current)
        return error_set(PK_ERR_VALUE, "device %d is the current one, and so no peer", current);
    /* The context has connected its own devices already, and relies on that. */
    if ((unsigned)q.ordinal < call->libraries->sched->device_count)
        return PK_OK;
    return sched_call_now(call->libraries->sched, change_peer_access, &q);
}

pk_status devices_enable_peer(const library_request *call)
{
    return set_peer_access(call, true);
}

pk_status devices_disable_peer(const library_request *call)
{
    return set_peer_access(call, false);
}
