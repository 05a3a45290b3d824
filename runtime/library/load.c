/* load.c: the search for each library. One that was opened is never closed. */
#include "library/load.h"

#include "backend/cuda/driver.h"
#include "compile/nvrtc/toolkit.h"
#include "core/os/process_lock.h"
#include "core/value.h"

#include <dlfcn.h>
#include <string.h>

typedef struct {
    const char *name;
    const char *package; /* a wheel if the library is CUDA's, and else a Debian package */
    toolkit_version versions[TOOLKIT_VERSIONS];
    /* A bit for each dependency. They are opened first, so that the loader need not search. */
    unsigned needs;
} library_def;

// clang-format off
#define CUDA_FILES(stem, in_13, in_12) {{13, stem ".so." #in_13}, {12, stem ".so." #in_12}}
#define SYSTEM_FILES(stem, version) {{0, stem ".so." #version}, {0, stem ".so"}}
#define NEEDS(name) (1U << LIBRARY_##name)

static const library_def libraries[] = {
    [LIBRARY_JIT_LINK] = {"nvJitLink", "nvidia-nvjitlink", CUDA_FILES("libnvJitLink", 13, 12)},
    [LIBRARY_CUBLAS_LT] = {"cuBLASLt", "nvidia-cublas", CUDA_FILES("libcublasLt", 13, 12)},
    [LIBRARY_CUBLAS] = {"cuBLAS", "nvidia-cublas", CUDA_FILES("libcublas", 13, 12),
                        NEEDS(CUBLAS_LT)},
    [LIBRARY_CUSPARSE] = {"cuSPARSE", "nvidia-cusparse", CUDA_FILES("libcusparse", 12, 12),
                          NEEDS(JIT_LINK)},
    [LIBRARY_CUSOLVER] = {"cuSOLVER", "nvidia-cusolver", CUDA_FILES("libcusolver", 12, 11),
                          NEEDS(JIT_LINK) | NEEDS(CUBLAS_LT) | NEEDS(CUBLAS) | NEEDS(CUSPARSE)},
    [LIBRARY_CUFFT] = {"cuFFT", "nvidia-cufft", CUDA_FILES("libcufft", 12, 11), NEEDS(JIT_LINK)},
    [LIBRARY_OPENBLAS] = {"OpenBLAS", "libopenblas0", SYSTEM_FILES("libopenblas", 0)},
    [LIBRARY_FFTW] = {"FFTW", "libfftw3-double3", SYSTEM_FILES("libfftw3", 3)},
    [LIBRARY_FFTW_SINGLE] = {"FFTW for float32", "libfftw3-single3", SYSTEM_FILES("libfftw3f", 3)},
    [LIBRARY_ZIP] = {"libzip", "libzip-dev", {{0, "libzip.so.5"}, {0, "libzip.so.4"}}},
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
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        if (def->needs >> i & 1)
            find(libraries[i].versions, driver_major, &tried);
    }
    text_free(&tried);
    *out = find(def->versions, driver_major, &tried);
    if (!*out) {
        bool is_cuda = def->versions[0].major != 0;
        if (is_cuda)
            text_format(&tried,
                        "\nInstall it with\n  pip install %s%s\n"
                        "or set POLYKERN_CUDA_PATH to a CUDA toolkit that has it.",
                        def->package, driver_major == 12 ? "-cu12" : "");
        else
            text_format(&tried, "\nInstall it with\n  sudo apt install %s", def->package);
        error_format("cannot find %s (%s). Tried:%s", def->name,
                     def->versions[is_cuda && driver_major == 12].soname, text_string(&tried));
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
