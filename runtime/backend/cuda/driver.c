/* driver.c: loads libcuda, and turns its results into statuses.
 *
 * Once loaded it stays: the driver has threads and exit handlers of its own. */
#include "backend/cuda/driver.h"

#include "backend/cuda/loader.h"
#include "core/error.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t load_lock = PTHREAD_MUTEX_INITIALIZER;
static driver_api loaded_api;
static bool is_loaded;
static atomic_int cuda_version;
static _Atomic pid_t started_in, found_none_in;

static pk_status resolve(void *library, driver_api *api)
{
    void *address; /* ISO C cannot cast this to a function pointer. */
#define X(field, symbol, params)                                                                   \
    if (!(address = dlsym(library, #symbol)))                                                      \
        return error_set(PK_ERR_DRIVER, "libcuda.so.1 lacks %s: update the driver", #symbol);      \
    memcpy(&api->field, &address, sizeof address);
    DRIVER_SYMBOLS(X)
#undef X
#define X(field, symbol, params)                                                                   \
    address = dlsym(library, #symbol);                                                             \
    memcpy(&api->field, &address, sizeof address);
    DRIVER_OPTIONAL_SYMBOLS(X)
#undef X
    /* Before CUDA 12.8 there is only the first version, which takes the same arguments. */
    if (!api->event_elapsed && (address = dlsym(library, "cuEventElapsedTime")))
        memcpy(&api->event_elapsed, &address, sizeof address);
    return PK_OK;
}

static pk_status load(bool *absent)
{
    const char *why;
    void *library = loader_open("libcuda.so.1", &why);
    if (library)
        return resolve(library, &loaded_api);
    if (why)
        return error_set(PK_ERR_DRIVER, "cannot load the NVIDIA driver, libcuda.so.1: %s", why);
    *absent = true;
    return error_set(PK_ERR_DRIVER, "no NVIDIA driver (libcuda.so.1) is installed");
}

pk_status driver_load(const driver_api **out, bool *absent)
{
    *absent = false;
    *out = &loaded_api;
    pthread_mutex_lock(&load_lock);
    pk_status status = is_loaded ? PK_OK : load(absent);
    is_loaded = status == PK_OK;
    pthread_mutex_unlock(&load_lock);
    return status;
}

int driver_cuda_version(void)
{
    return cuda_version;
}

pk_status driver_start(const driver_api *api, bool *absent)
{
    *absent = false;
    if (started_in && started_in != getpid())
        return error_set(PK_ERR_DRIVER, "CUDA cannot be used after fork() once the parent has "
                                        "used it: start the child as a new program");
    int count = 0, version = 0;
    /* A child of fork() cannot start the driver, even if its parent found no GPU. */
    CUresult result = found_none_in && found_none_in != getpid() ? DRIVER_NO_DEVICE : api->init(0);
    if (result == DRIVER_OK)
        result = api->device_count(&count);
    if (result == DRIVER_STUB_LIBRARY) {
        *absent = true;
        return error_set(PK_ERR_DRIVER, "libcuda.so.1 is the toolkit's stub, not a driver");
    }
    if (result == DRIVER_NO_DEVICE || (result == DRIVER_OK && count == 0)) {
        *absent = true;
        found_none_in = found_none_in ? found_none_in : getpid();
        return error_set(PK_ERR_DRIVER, "the NVIDIA driver sees no GPU");
    }
    if (result == DRIVER_OK)
        result = api->version(&version);
    TRY(driver_check(api, result, "start the NVIDIA driver"));
    cuda_version = version;
    started_in = getpid();
    return PK_OK;
}

/* After one of these, every later call in the process fails in the same way. */
static bool is_sticky(CUresult result)
{
    switch (result) {
    case DRIVER_ECC_UNCORRECTABLE:
    case DRIVER_NVLINK_UNCORRECTABLE:
    case DRIVER_CONTAINED:
    case DRIVER_ILLEGAL_ADDRESS:
    case DRIVER_LAUNCH_TIMEOUT:
    case DRIVER_ASSERT:
    case DRIVER_STACK_ERROR:
    case DRIVER_ILLEGAL_INSTRUCTION:
    case DRIVER_MISALIGNED_ADDRESS:
    case DRIVER_INVALID_ADDRESS_SPACE:
    case DRIVER_INVALID_PC:
    case DRIVER_LAUNCH_FAILED:
    case DRIVER_TENSOR_MEMORY_LEAK:
    case DRIVER_MPS_CLIENT_TERMINATED:
    case DRIVER_EXTERNAL_DEVICE:
        return true;
    default:
        return false;
    }
}

pk_status driver_check(const driver_api *api, CUresult result, const char *doing)
{
    if (result == DRIVER_OK)
        return PK_OK;
    const char *name = NULL, *meaning = NULL;
    if (api->error_name(result, &name) != DRIVER_OK || !name)
        name = "CUDA error";
    if (api->error_string(result, &meaning) != DRIVER_OK || !meaning)
        meaning = "unknown error";
    /* The call that meets a fault did not cause it, so the message does not name the call. */
    if (is_sticky(result))
        return error_set(PK_ERR_FAULT, "%s (%s, %u)", meaning, name, result);
    return error_set(result == DRIVER_OUT_OF_MEMORY ? PK_ERR_MEMORY : PK_ERR_DRIVER,
                     "cannot %s: %s (%s, %u)", doing, meaning, name, result);
}
