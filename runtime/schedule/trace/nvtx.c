/* nvtx.c: the client's side of NVTX 3. NVTX has no library, only a header, which this file
 * replaces.
 *
 * A profiler names its own library in the environment. We hand that library tables of function
 * pointers, and it fills in the ones that it wants called. */
#include "schedule/trace/nvtx.h"

#include "core/error.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* As in nvtxDetail/nvtxTypes.h. */
enum { NVTX_VERSION = 3, TABLE_CALLBACKS = 1, TABLE_VERSION = 3 };
enum { MODULE_CORE = 1, MODULE_COUNT = 7, CORE_PUSH = 9, CORE_POP = 11, MOST_SLOTS = 16 };
static const unsigned slot_counts[MODULE_COUNT] = {0, 16, 9, 15, 7, 16, 7};

typedef void (*any_function)(void);

static any_function functions[MODULE_COUNT][MOST_SLOTS];
static any_function *slots[MODULE_COUNT][MOST_SLOTS + 1];
static pthread_once_t once = PTHREAD_ONCE_INIT;
static bool is_attached;

static int get_module(unsigned module, any_function ***table, unsigned *size)
{
    if (module == 0 || module >= MODULE_COUNT)
        return 0;
    for (unsigned i = 1; i < slot_counts[module]; i++)
        slots[module][i] = &functions[module][i];
    if (table)
        *table = slots[module];
    if (size)
        *size = slot_counts[module];
    return 1;
}

static void ignore_tools_version(uint32_t version)
{
    (void)version;
}

static const void *get_table(uint32_t id)
{
    static const struct {
        size_t size;
        int (*get_module)(unsigned, any_function ***, unsigned *);
    } callbacks = {sizeof callbacks, get_module};
    static const struct {
        size_t size;
        uint32_t version, reserved;
        void (*set_tools_version)(uint32_t);
    } version = {sizeof version, NVTX_VERSION, 0, ignore_tools_version};
    if (id == TABLE_CALLBACKS)
        return &callbacks;
    return id == TABLE_VERSION ? &version : NULL;
}

static void attach(void)
{
    const char *path = secure_getenv("NVTX_INJECTION64_PATH");
    if (!path || !*path)
        return;
    void *library = dlopen(path, RTLD_LAZY);
    void *address = library ? dlsym(library, "InitializeInjectionNvtx2") : NULL;
    if (!address) {
        error_warn("NVTX_INJECTION64_PATH names no NVTX tool: %s", dlerror());
        return;
    }
    int (*initialize)(const void *(*)(uint32_t)) = NULL;
    memcpy((void *)&initialize, (const void *)&address, sizeof address);
    is_attached = initialize(get_table) && functions[MODULE_CORE][CORE_PUSH] &&
                  functions[MODULE_CORE][CORE_POP];
}

bool nvtx_attach(void)
{
    pthread_once(&once, attach);
    return is_attached;
}

bool nvtx_is_under_profiler(void)
{
    return secure_getenv("NVTX_INJECTION64_PATH") || secure_getenv("CUDA_INJECTION64_PATH") ||
           secure_getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR");
}

void nvtx_push(const char *name)
{
    ((int (*)(const char *))functions[MODULE_CORE][CORE_PUSH])(name);
}

void nvtx_pop(void)
{
    ((int (*)(void))functions[MODULE_CORE][CORE_POP])();
}
