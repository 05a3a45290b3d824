/* load.c: the search for each library. One that was opened is never closed. */
#include "library/load.h"

#include "backend/cuda/driver.h"
#include "compile/nvrtc/toolkit.h"
#include "core/os/process_lock.h"
#include "core/value.h"

#include <dlfcn.h>
#include <string.h>

typedef struct {
    const char *name, *wheel;
    toolkit_version versions[TOOLKIT_VERSIONS];
    /* A dependency. It is opened first, so that the dynamic loader need not search for it. */
    toolkit_version needs[TOOLKIT_VERSIONS];
} library_def;

// clang-format off
#define CUBLAS_LT_FILES {{13, "libcublasLt.so.13"}, {12, "libcublasLt.so.12"}}

static const library_def libraries[] = {
    [LIBRARY_CUBLAS_LT] = {"cuBLASLt", "nvidia-cublas", CUBLAS_LT_FILES},
    [LIBRARY_CUBLAS] = {"cuBLAS", "nvidia-cublas",
                        {{13, "libcublas.so.13"}, {12, "libcublas.so.12"}}, CUBLAS_LT_FILES},
    [LIBRARY_CUSPARSE] = {"cuSPARSE", "nvidia-cusparse",
                          {{13, "libcusparse.so.12"}, {12, "libcusparse.so.12"}},
                          {{13, "libnvJitLink.so.13"}, {12, "libnvJitLink.so.12"}}},
    [LIBRARY_OPENBLAS] = {"OpenBLAS", NULL, {{0, "libopenblas.so.0"}, {0, "libopenblas.so"}}},
};
// clang-format on

static process_lock lock = PROCESS_LOCK("loading a maths library");
static void *handles[COUNT_OF(libraries)];

static void *find(const toolkit_version versions[TOOLKIT_VERSIONS], int driver_major, text *tried)
{
    for (size_t v = 0; v < TOOLKIT_VERSIONS; v++) {
        bool fits = !driver_major || versions[v].major <= driver_major;
        void *loaded = fits ? dlopen(versions[v].soname, RTLD_NOW | RTLD_NOLOAD) : NULL;
        if (loaded)
            return loaded;
    }
    toolkit_search search = {.driver_major = driver_major};
    toolkit_add_usual_roots(&search);
    void *handle = toolkit_open(&search, versions, tried);
    text_free(&search.roots);
    return handle;
}

static pk_status open_library(const library_def *def, void **out)
{
    int driver_major = driver_cuda_version() / 1000;
    text tried = {0};
    if (def->needs[0].soname)
        find(def->needs, driver_major, &tried);
    text_free(&tried);
    *out = find(def->versions, driver_major, &tried);
    if (!*out) {
        if (def->wheel)
            text_format(&tried,
                        "\nInstall it with\n  pip install %s%s\n"
                        "or set POLYKERN_CUDA_PATH to a CUDA toolkit that has it.",
                        def->wheel, driver_major == 12 ? "-cu12" : "");
        error_format("cannot find %s (%s). Tried:%s", def->name,
                     def->versions[driver_major == 12].soname, text_string(&tried));
    }
    text_free(&tried);
    return *out ? PK_OK : PK_ERR_DRIVER;
}

pk_status library_load(library_id id, const library_symbol *symbols, size_t count)
{
    TRY(process_lock_take(&lock));
    pk_status status = handles[id] ? PK_OK : open_library(&libraries[id], &handles[id]);
    void *handle = handles[id];
    process_lock_drop(&lock);
    TRY(status);
    for (size_t i = 0; i < count; i++) {
        void *address = dlsym(handle, symbols[i].name);
        if (!address)
            return error_set(PK_ERR_DRIVER, "this %s lacks %s", libraries[id].name,
                             symbols[i].name);
        memcpy(symbols[i].pointer, (const void *)&address, sizeof address);
    }
    return PK_OK;
}
