/* doctor.c: checks which drivers, libraries and tools are installed. Each check calls the code that
 * loads the component in normal use, so the report matches what a program would get. */
#include "lang/builtin.h"

#include "backend/cpu/jit/compiler.h"
#include "backend/cuda/driver.h"
#include "compile/cache/cache.h"
#include "compile/nvcc/nvcc.h"
#include "compile/nvrtc/nvrtc.h"
#include "core/hooks.h"
#include "library/load.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIX "\nInstall it with\n  "

/* Returns whether the component is usable, and appends a report to `out`. */
typedef bool probe(const options *, text *out);

static bool report_failure(text *out, const char *advice)
{
    text_format(out, "%s%s", pk_last_error(), advice);
    return false;
}

/* Returns the path of the library that defines a function. `pointer` is the address of a pointer to
 * that function. */
static const char *library_path(const void *pointer)
{
    void *address = NULL;
    memcpy((void *)&address, pointer, sizeof address);
    Dl_info about;
    return dladdr(address, &about) && about.dli_fname ? about.dli_fname : "an unknown file";
}

/* ---- The GPU ---- */

static bool probe_driver(const options *settings, text *out)
{
    (void)settings;
    const driver_api *api = NULL;
    bool absent = false;
    int version = 0;
    if (driver_load(&api, &absent) != PK_OK)
        return report_failure(out, ". Tried:\n  the loader's search path\n"
                                   "Only a GPU needs it. Install it with\n"
                                   "  sudo ubuntu-drivers install     (Ubuntu)\n"
                                   "  sudo apt install nvidia-driver  (Debian)\n"
                                   "or start the container with --gpus all.");
    if (api->version(&version) != DRIVER_OK) {
        text_format(out, "%s gives no version, as a toolkit's stub does. Try\n  %s",
                    library_path((const void *)&api->init), "unset LD_LIBRARY_PATH");
        return false;
    }
    text_format(out, "for CUDA %d.%d, in %s", version / 1000, version % 1000 / 10,
                library_path((const void *)&api->init));
    return true;
}

static pk_status describe_gpu(const driver_api *api, int ordinal, text *out)
{
    static const char doing[] = "ask about a GPU";
    CUdevice device = 0;
    char name[128] = "";
    size_t bytes = 0;
    int major = 0, minor = 0;
    TRY(driver_check(api, api->device_get(&device, ordinal), doing));
    TRY(driver_check(api, api->device_name(name, sizeof name - 1, device), doing));
    TRY(driver_check(api, api->device_memory(&bytes, device), doing));
    TRY(driver_check(api, api->device_attribute(&major, DRIVER_CAPABILITY_MAJOR, device), doing));
    TRY(driver_check(api, api->device_attribute(&minor, DRIVER_CAPABILITY_MINOR, device), doing));
    text_format(out, "%d: %s, sm_%d%d, %zu MiB", ordinal, name, major, minor, bytes >> 20);
    return PK_OK;
}

static bool probe_gpus(const options *settings, text *out)
{
    (void)settings;
    const driver_api *api = NULL;
    bool absent = false;
    int count = 0;
    if (driver_load(&api, &absent) != PK_OK) {
        text_add(out, "none can be seen without the driver");
        return false;
    }
    pk_status status = driver_start(api, &absent);
    if (status == PK_OK)
        status = driver_check(api, api->device_count(&count), "count the GPUs");
    for (int i = 0; i < count && status == PK_OK; i++) {
        text_add(out, i ? "\n" : "");
        status = describe_gpu(api, i, out);
    }
    if (status == PK_OK)
        return true;
    return report_failure(out, secure_getenv("CUDA_VISIBLE_DEVICES")
                                   ? "\nThe environment may be hiding it. Try\n"
                                     "  unset CUDA_VISIBLE_DEVICES"
                                   : "\nSee what the driver says with\n  nvidia-smi\n"
                                     "and reboot if it was updated lately.");
}

/* ---- The toolkit ---- */

static bool probe_nvrtc(const options *settings, text *out)
{
    (void)settings;
    const toolkit *kit = NULL;
    if (nvrtc_toolkit(true, &kit) != PK_OK)
        return report_failure(out, "");
    int driver = driver_cuda_version() / 1000;
    text_format(out, "%d.%d, in %s", kit->major, kit->minor, kit->folder);
    if (!driver || kit->major <= driver)
        return true;
    text_add(out, "\nThe driver is too old to run its code. Update that, or else\n"
                  "  pip install nvidia-cuda-nvrtc-cu12");
    return false;
}

static bool has_header(const toolkit *kit, const char *header)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < kit->include_count; i++) {
        if (snprintf(path, sizeof path, "%s/%s", kit->includes[i], header) < PATH_MAX &&
            access(path, R_OK) == 0)
            return true;
    }
    return false;
}

static bool probe_headers(const options *settings, text *out)
{
    static const struct {
        const char *header, *wheels[2]; /* the wheels for CUDA 13 and for CUDA 12 */
    } wanted[] = {{"cuda_fp16.h", {"nvidia-cuda-runtime", "nvidia-cuda-runtime-cu12"}},
                  {"cuda/std", {"nvidia-cuda-cccl", "nvidia-cuda-cccl-cu12"}},
                  {"crt", {"nvidia-cuda-crt", "nvidia-cuda-nvcc-cu12"}},
                  {"curand_kernel.h", {"nvidia-curand", "nvidia-curand-cu12"}}};
    (void)settings;
    const toolkit *kit = NULL;
    if (nvrtc_toolkit(true, &kit) != PK_OK) {
        text_add(out, "they are looked for beside NVRTC, and come with the command above");
        return false;
    }
    text wheels = {0};
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (has_header(kit, wanted[i].header))
            continue;
        text_format(out, "%s%s", wheels.length ? ", " : "cannot find ", wanted[i].header);
        text_format(&wheels, " %s", wanted[i].wheels[kit->major == 12]);
    }
    bool has_all = !wheels.length;
    for (size_t i = 0; has_all && i < kit->include_count; i++)
        text_format(out, "%s%s", i ? "\n" : "", kit->includes[i]);
    if (!has_all)
        text_format(out,
                    ". Tried the include folders beside %s\n"
                    "Only kernels that include them need them. Install them with\n  pip install%s",
                    kit->folder, text_string(&wheels));
    text_free(&wheels);
    return has_all;
}

static bool probe_nvcc(const options *settings, text *out)
{
    (void)settings;
    char path[PATH_MAX];
    compile_output compiled;
    compile_job job = {{"__global__ void k() {}", .architecture = 80}};
    if (nvcc_find(path) != PK_OK || nvcc_compile(&job, &compiled) != PK_OK)
        return report_failure(out, "\nOnly sources that NVRTC cannot build need it.");
    job_output_free(&compiled);
    text_add(out, path);
    return true;
}

/* ---- Libraries ---- */

/* A library, one of its functions, and what needs it. */
typedef struct {
    library_id id;
    const char *symbol, *use;
} library_probe;

static bool probe_library(const library_probe *library, text *out)
{
    void (*function)(void) = NULL;
    if (library_load(library->id, &(library_symbol){library->symbol, (void *)&function}, 1) !=
        PK_OK) {
        text_format(out, "%s\nOnly %s needs it.", pk_last_error(), library->use);
        return false;
    }
    text_add(out, library_path((const void *)&function));
    return true;
}

/* ---- The C compiler and the cache ---- */

static bool probe_compiler(const options *settings, text *out)
{
    static const atomic_bool never = false;
    compiler cc;
    text source = {0}, library = {0};
    text_add(&source, "int one(void) { return 1; }\n");
    bool works = compiler_open(settings->cc, &never, &cc) == PK_OK &&
                 compiler_build(&cc, &source, &never, &library) == PK_OK;
    const char *path = secure_getenv("PATH");
    if (works)
        text_add(out, cc.path);
    else
        text_format(out,
                    "%s. Tried:\n  %s" FIX "sudo apt install gcc libc6-dev\n"
                    "or name one with --cc. It only speeds up kernels on the CPU.",
                    pk_last_error(),
                    *settings->cc ? settings->cc
                    : path        ? path
                                  : "/usr/bin:/bin");
    text_free(&cc.identity);
    text_free(&source);
    text_free(&library);
    return works;
}

static bool probe_cache(const options *settings, text *out)
{
    pk_value state = pk_nil();
    if (cache_report(settings, false, &state) != PK_OK)
        return report_failure(out, "");
    const char *problem = pk_string_text(*value_field(state, "problem"), NULL);
    if (problem)
        text_format(out, "%s\nKernels are compiled afresh in every process. Try\n  %s", problem,
                    settings->cache == CACHE_OFF
                        ? "export POLYKERN_CACHE=on"
                        : "export POLYKERN_CACHE_DIR=$(mktemp -d)  # or any folder of your own");
    else
        text_format(out, "%s, with %" PRId64 " entries", settings->cache_dir,
                    value_field(state, "entries")->as.i);
    pk_release(state);
    return !problem;
}

/* The driver comes first, because its version decides which other libraries are chosen. */
static const struct {
    const char *name;
    probe *probe;
    library_probe library; /* in place of `probe` */
} probes[] = {
    {"driver", probe_driver},
    {"GPUs", probe_gpus},
    {"NVRTC", probe_nvrtc},
    {"headers", probe_headers},
    {"nvcc", probe_nvcc},
    {"cuBLAS", NULL, {LIBRARY_CUBLAS, "cublasCreate_v2", "linear algebra on a GPU"}},
    {"cuSPARSE", NULL, {LIBRARY_CUSPARSE, "cusparseCreate", "SPARSE on a GPU"}},
    {"cuSOLVER", NULL, {LIBRARY_CUSOLVER, "cusolverDnCreate", "linalg on a GPU"}},
    {"cuFFT", NULL, {LIBRARY_CUFFT, "cufftCreate", "fft on a GPU"}},
    {"OpenBLAS", NULL, {LIBRARY_OPENBLAS, "sgemm_", "linear algebra on the CPU"}},
    {"FFTW", NULL, {LIBRARY_FFTW, "fftw_execute", "fft of float64 on the CPU"}},
    {"FFTWf", NULL, {LIBRARY_FFTW_SINGLE, "fftwf_execute", "fft of float32 on the CPU"}},
    {"libzip", NULL, {LIBRARY_ZIP, "zip_open", "reading or writing a .npz file"}},
    {"compiler", probe_compiler},
    {"cache", probe_cache},
};

static pk_status run_probe(const scheduler *s, size_t index, pk_value *out)
{
    text report = {0};
    void *token = hooks_before_wait(s->hooks);
    bool found = probes[index].probe ? probes[index].probe(s->options, &report)
                                     : probe_library(&probes[index].library, &report);
    hooks_after_wait(s->hooks, token);
    pk_value words;
    TRY(value_from_text(&report, &words));
    record_builder row = {0};
    record_add_string(&row, "name", probes[index].name);
    record_add(&row, "found", pk_bool(found));
    record_add(&row, "report", words);
    return record_finish(&row, out);
}

/* Gives a list of records with the fields `name`, `found` and `report`. For a missing component,
 * the report says where polykern looked and how to install it. */
pk_status doctor_report(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    pk_value *rows = NULL;
    pk_status status = value_new_list(COUNT_OF(probes), &rows, out);
    for (size_t i = 0; i < COUNT_OF(probes) && status == PK_OK; i++)
        status = run_probe(l->sched, i, &rows[i]);
    return value_keep_if(status, out);
}
