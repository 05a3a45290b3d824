/* nvrtc.c: loads NVRTC once for the process, and compiles with it.
 *
 * If the search for NVRTC fails, the next call searches again. Once loaded, it is never
 * unloaded. */
#include "compile/nvrtc/nvrtc.h"

#include "backend/cuda/driver.h"
#include "compile/nvrtc/host_code.h"
#include "compile/nvrtc/nvrtc_exit.h"
#include "compile/nvrtc/nvrtc_thread.h"
#include "compile/nvrtc/standard_headers.h"
#include "compile/nvrtc/toolkit.h"
#include "compile/source_limits.h"
#include "compile/target.h"
#include "core/os/process_lock.h"
#include "core/value.h"

#include <argz.h>
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NVRTC looks for "header.h" beside the source. For a bare file name, that is the working
 * directory. To prevent this, the source gets a path in a folder that cannot exist, and a #line
 * restores its name. */
#define SOURCE_PATH "/dev/null/kernel.cu"
#define SOURCE_NAME "kernel.cu"
#define PRELUDE_NAME "__pk_prelude.h"

enum { MAX_ARCHITECTURES = 256, MAX_OWN_OPTIONS = 12 + 2 * TOOLKIT_MAX_INCLUDES };

static process_lock load_lock = PROCESS_LOCK("loading NVRTC");

/* Fixed once `is_loaded` is set. */
static struct {
    bool is_loaded;
    toolkit kit;
    nvrtc_api api;
    int architectures[MAX_ARCHITECTURES]; /* ascending */
    int architecture_count;
} nvrtc;

static pk_status check(nvrtcResult result)
{
    if (result == NVRTC_OK)
        return PK_OK;
    if (result == NVRTC_NO_MEMORY)
        return error_set(PK_ERR_MEMORY, "NVRTC ran out of host memory");
    return error_set(PK_ERR_DRIVER, "NVRTC in %s failed: %s", nvrtc.kit.folder,
                     nvrtc.api.error_string(result));
}

/* ---- Loading ---- */

static pk_status resolve(void)
{
    void *address; /* ISO C cannot cast this to a function pointer. */
#define X(result, field, symbol, params)                                                           \
    if (!(address = dlsym(nvrtc.kit.library, #symbol)))                                            \
        return error_set(PK_ERR_DRIVER, "NVRTC in %s lacks %s", nvrtc.kit.folder, #symbol);        \
    memcpy(&nvrtc.api.field, &address, sizeof address);
    NVRTC_SYMBOLS(X)
#undef X
#define X(result, field, symbol, params)                                                           \
    address = dlsym(nvrtc.kit.library, #symbol);                                                   \
    memcpy(&nvrtc.api.field, &address, sizeof address);
    NVRTC_OPTIONAL_SYMBOLS(X)
#undef X
    nvrtc_thread_prepare(nvrtc.kit.library);
    TRY(check(nvrtc.api.version(&nvrtc.kit.major, &nvrtc.kit.minor)));
    TRY(check(nvrtc.api.architecture_count(&nvrtc.architecture_count)));
    if (nvrtc.architecture_count < 1 || nvrtc.architecture_count > MAX_ARCHITECTURES)
        return error_set(PK_ERR_DRIVER, "NVRTC in %s reports %d architectures", nvrtc.kit.folder,
                         nvrtc.architecture_count);
    return check(nvrtc.api.architectures(nvrtc.architectures));
}

/* NVRTC opens its builtins library by bare name, which finds a copy that is already loaded. So load
 * the one in NVRTC's folder first. If that fails, NVRTC searches, and reports any error itself. */
static void load_builtins(void)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/libnvrtc-builtins.so.%d.%d", nvrtc.kit.folder,
                 nvrtc.kit.major, nvrtc.kit.minor) < PATH_MAX)
        dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static pk_status load(void)
{
    toolkit_search search = {.driver_major = driver_cuda_version() / 1000};
    toolkit_add_usual_roots(&search);
    pk_status status = toolkit_find(&search, &nvrtc.kit);
    text_free(&search.roots);
    if (status == PK_OK)
        status = resolve();
    if (status != PK_OK) {
        toolkit_free(&nvrtc.kit);
        return status;
    }
    load_builtins();
    nvrtc_exit_prepare(nvrtc.kit.library);
    return PK_OK;
}

static pk_status load_once(void)
{
    TRY(process_lock_take(&load_lock));
    pk_status status = PK_OK;
    if (!nvrtc.is_loaded && (status = nvrtc_use_begin()) == PK_OK) {
        status = load();
        nvrtc.is_loaded = status == PK_OK;
        nvrtc_use_end();
    }
    process_lock_drop(&load_lock);
    return status;
}

/* The caller holds load_lock. There are two results, because the search depends on the driver's
 * version, and the driver may start later. */
static const toolkit *locate_once(void)
{
    static toolkit located[2];
    toolkit_search search = {.driver_major = driver_cuda_version() / 1000};
    toolkit *kit = &located[search.driver_major != 0];
    if (!kit->folder) {
        toolkit_add_usual_roots(&search);
        toolkit_locate(&search, kit);
        text_free(&search.roots);
    }
    return kit->folder ? kit : NULL;
}

pk_status nvrtc_toolkit(bool must_load, const toolkit **out)
{
    TRY(process_lock_take(&load_lock));
    *out = nvrtc.is_loaded || must_load ? NULL : locate_once();
    process_lock_drop(&load_lock);
    if (*out)
        return PK_OK;
    *out = &nvrtc.kit;
    return load_once();
}

/* ---- Compiling ---- */

typedef struct {
    gpu_target code;
    /* Turned on for a retry, when the log of a failed compile shows the need. */
    bool is_cxx14, has_implicit_headers, defaults_to_device, has_int128;
    char *device_source; /* a copy of the source, from which host code is removed */
} target;

static pk_status choose_target(const nvrtc_request *request, target *out)
{
    char name[PATH_MAX + 32];
    snprintf(name, sizeof name, "NVRTC %d.%d in %s", nvrtc.kit.major, nvrtc.kit.minor,
             nvrtc.kit.folder);
    target_compiler compiler = {name, nvrtc.architectures, (size_t)nvrtc.architecture_count};
    unit_request wanted = {.source = request->source,
                           .path = request->path,
                           .options = request->options,
                           .option_count = request->option_count,
                           .include_dirs = request->include_dirs,
                           .include_dir_count = request->include_dir_count,
                           .architecture = request->architecture,
                           .for_gpu = request->for_gpu};
    *out = (target){0};
    TRY(target_resolve(&wanted, &compiler, &out->code));
    out->code.is_ptx |= request->names_only;
    return PK_OK;
}

static pk_status fetch(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                       nvrtcResult (*get)(nvrtcProgram, char *), char **out, size_t *size)
{
    TRY(check(get_size(program, size)));
    if (!(*out = calloc(*size + 1, 1)))
        return error_no_memory();
    return check(get(program, *out));
}

static pk_status report_log(nvrtcProgram program, nvrtcResult result)
{
    char *log = NULL;
    size_t size;
    pk_status status = fetch(program, nvrtc.api.log_size, nvrtc.api.log, &log, &size);
    if (status == PK_OK) {
        for (size = strlen(log); size && log[size - 1] == '\n'; size--)
            log[size - 1] = '\0';
        if (result == NVRTC_BAD_SOURCE || result == NVRTC_BAD_OPTION) {
            status = error_if_kept(error_set(PK_ERR_COMPILE, "%s", log));
        } else {
            status = check(result);
            error_format("%s\n%s", pk_last_error(), log);
        }
    }
    free(log);
    return status;
}

bool nvrtc_asks_for_lines(const char *const *options, size_t count)
{
    static const char *const spellings[] = {"-lineinfo", "--generate-line-info", "-G",
                                            "--device-debug"};
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < COUNT_OF(spellings); k++)
            if (strcmp(options[i], spellings[k]) == 0)
                return true;
    return false;
}

/* If the compile is abandoned, sets *program to NULL. nvrtc_use_end() must then not be called. */
static pk_status run_compiler(nvrtcProgram *program, const nvrtc_request *request, target goal)
{
    size_t most = MAX_OWN_OPTIONS + request->option_count + 2 * request->include_dir_count;
    const char **options = malloc(most * sizeof *options);
    if (!options)
        return error_no_memory();
    char architecture[32];
    snprintf(architecture, sizeof architecture, "-arch=%s", target_spell(goal.code).text);
    int count = 0;
    options[count++] = architecture;
    if (request->prelude)
        options[count++] = "--pre-include=" PRELUDE_NAME;
    if (goal.has_implicit_headers)
        options[count++] = "--pre-include=" IMPLICIT_HEADER;
    if (goal.defaults_to_device)
        options[count++] = "--device-as-default-execution-space";
    if (goal.has_int128)
        options[count++] = "--device-int128";
    if (goal.is_cxx14)
        options[count++] = "--std=c++14";
    if (request->names_only && nvrtc.kit.major >= 13)
        options[count++] = "--fdevice-syntax-only";
    if (!goal.code.is_ptx)
        options[count++] = "--ptxas-options=-v";
    /* The CPU back end names source lines in its reports. */
    if (!request->for_gpu && !request->names_only &&
        !nvrtc_asks_for_lines(request->options, request->option_count))
        options[count++] = "-lineinfo";
    /* A hit in the driver's cache would skip the assembler, and we need its report. NVRTC would
     * also start the driver to reach that cache, which the CPU back end must not do. */
    if (nvrtc.kit.major > 12 || nvrtc.kit.minor >= 9)
        options[count++] = "--no-cache";
    size_t kept; /* choose_target() has checked these options. */
    (void)target_take_options(request->options, request->option_count, &(target_list){0},
                              options + count, &kept);
    count += (int)kept;
    for (size_t i = 0; i < request->include_dir_count; i++) {
        options[count++] = "-I";
        options[count++] = request->include_dirs[i];
    }
    for (size_t i = 0; i < nvrtc.kit.include_count; i++) {
        options[count++] = "-I";
        options[count++] = nvrtc.kit.includes[i];
    }
    nvrtcResult result = NVRTC_OK;
    pk_status status = nvrtc_thread_compile(&nvrtc.api, *program, count, options, &result);
    free(options);
    if (status != PK_OK)
        *program = NULL;
    return status != PK_OK || result == NVRTC_OK ? status : report_log(*program, result);
}

static pk_status collect(nvrtcProgram program, const nvrtc_request *request, target goal,
                         nvrtc_output *out)
{
    size_t size;
    TRY(fetch(program, nvrtc.api.log_size, nvrtc.api.log, &out->log, &size));
    if (!request->names_only)
        TRY(fetch(program, nvrtc.api.ptx_size, nvrtc.api.ptx, &out->ptx, &size));
    if (!goal.code.is_ptx) {
        char *cubin = NULL;
        pk_status status =
            fetch(program, nvrtc.api.cubin_size, nvrtc.api.cubin, &cubin, &out->cubin_size);
        out->cubin = cubin;
        TRY(status);
    }
    if (!out->cubin_size) { /* as with -dlto */
        free(out->cubin);
        out->cubin = NULL;
    }
    if (!(out->symbols = calloc(request->name_count + 1, sizeof *out->symbols)))
        return error_no_memory();
    for (size_t i = 0; i < request->name_count; i++) {
        const char *symbol;
        TRY(check(nvrtc.api.lowered_name(program, request->names[i], &symbol)));
        if (!(out->symbols[i] = strdup(symbol)))
            return error_no_memory();
    }
    out->major = nvrtc.kit.major;
    out->minor = nvrtc.kit.minor;
    return PK_OK;
}

static pk_status create_with_headers(const nvrtc_request *request, target goal, const char *source,
                                     nvrtcProgram *out)
{
    size_t most = 1 + STANDARD_HEADERS_MAX + argz_count(request->headers, request->headers_size);
    const char **names = calloc(2 * most, sizeof *names);
    if (!names)
        return error_no_memory();
    const char **texts = names + most;
    names[0] = PRELUDE_NAME;
    texts[0] = request->prelude ? request->prelude : "";
    size_t count =
        1 + standard_headers_list(request, goal.device_source != NULL, names + 1, texts + 1);
    for (size_t at = 0; at < request->headers_size; count++) {
        names[count] = request->headers + at;
        at += strlen(names[count]) + 1;
        texts[count] = request->headers + at;
        at += strlen(texts[count]) + 1;
    }
    nvrtcResult result = nvrtc.api.create(out, source, request->path ? request->path : SOURCE_PATH,
                                          (int)count, texts, names);
    free(names);
    return check(result);
}

static pk_status create_program(const nvrtc_request *request, target goal, nvrtcProgram *out)
{
    text whole = {0};
    if (!request->path)
        text_add(&whole, "#line 1 \"" SOURCE_NAME "\"\n");
    text_add(&whole, goal.device_source ? goal.device_source : request->source);
    pk_status status = text_status(&whole);
    if (status == PK_OK)
        status = create_with_headers(request, goal, text_string(&whole), out);
    text_free(&whole);
    return status;
}

static pk_status compile(const nvrtc_request *request, target goal, nvrtc_output *out)
{
    TRY(nvrtc_use_begin());
    nvrtcProgram program;
    pk_status status = create_program(request, goal, &program);
    if (status != PK_OK) {
        nvrtc_use_end();
        return status;
    }
    for (size_t i = 0; i < request->name_count && status == PK_OK; i++)
        status = check(nvrtc.api.add_name(program, request->names[i]));
    if (status == PK_OK)
        status = run_compiler(&program, request, goal);
    if (status == PK_OK)
        status = collect(program, request, goal, out);
    if (program) {
        nvrtc.api.destroy(&program);
        nvrtc_use_end();
    }
    return status;
}

/* Whether the log objects to something that C++17, NVRTC's default, removed. */
static bool needs_cxx14(const char *log)
{
    static const char *const messages[] = {
        "\"register\" storage class",
        "incrementing a bool",
        "dynamic exception specifications",
    };
    for (size_t i = 0; i < COUNT_OF(messages); i++)
        if (strstr(log, messages[i]))
            return true;
    return false;
}

static bool chooses_dialect(const nvrtc_request *request)
{
    for (size_t i = 0; i < request->option_count; i++) {
        const char *option = request->options[i];
        if (string_after(option + strspn(option, "-"), "std"))
            return true;
    }
    return false;
}

/* Turns on the settings that the log of a failed compile asks for. Returns whether any changed. */
static bool adjust_for_retry(const nvrtc_request *request, const char *log, target *goal)
{
    bool tries_cxx14 = !goal->is_cxx14 && needs_cxx14(log) && !chooses_dialect(request);
    bool tries_headers = !goal->has_implicit_headers && standard_headers_log_needs_implicit(log);
    bool tries_device =
        !goal->defaults_to_device && (strstr(log, "without execution space annotations") ||
                                      strstr(log, "without memory space annotations"));
    bool tries_int128 = !goal->has_int128 && strstr(log, "--device-int128");
    goal->has_int128 |= tries_int128;
    goal->defaults_to_device |= tries_device;
    goal->is_cxx14 |= tries_cxx14;
    goal->has_implicit_headers |= tries_headers;
    return tries_cxx14 || tries_headers || tries_device || tries_int128 ||
           target_adjust_for_retry(log, request->architecture, &goal->code);
}

/* Treats the source as a program for nvcc, and removes host code. This is tried last, because it
 * may hide a real error. Returns whether to compile again. */
static bool drop_host_code(const nvrtc_request *request, const char *log, target *goal)
{
    bool is_first_try = !goal->device_source;
    if (is_first_try &&
        (standard_headers_log_needs_host(log) || host_code_is_present(request->source)))
        goal->device_source = strdup(request->source);
    const char *name = request->path ? request->path : SOURCE_NAME;
    return goal->device_source && (host_code_blank(goal->device_source, name, log) || is_first_try);
}

pk_status nvrtc_compile(const nvrtc_request *request, nvrtc_output *out)
{
    *out = (nvrtc_output){0};
    target goal;
    TRY(source_limits_check(request->source));
    TRY(load_once());
    TRY(choose_target(request, &goal));
    pk_status status;
    do
        status = compile(request, goal, out);
    while (status == PK_ERR_COMPILE && (adjust_for_retry(request, pk_last_error(), &goal) ||
                                        drop_host_code(request, pk_last_error(), &goal)));
    free(goal.device_source);
    if (status != PK_OK)
        nvrtc_output_free(out);
    return status;
}

void nvrtc_output_free(nvrtc_output *output)
{
    for (char **symbol = output->symbols; symbol && *symbol; symbol++)
        free(*symbol);
    free(output->symbols);
    free(output->cubin);
    free(output->ptx);
    free(output->log);
    *output = (nvrtc_output){0};
}
