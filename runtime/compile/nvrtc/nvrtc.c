/* nvrtc.c: loads NVRTC once for the process, and compiles with it.
 *
 * If the search for NVRTC fails, the next call searches again. Once loaded, it is never
 * unloaded. */
#include "compile/nvrtc/nvrtc.h"

#include "backend/cuda/driver.h"
#include "compile/compiler_options.h"
#include "compile/nvrtc/nvrtc_exit.h"
#include "compile/nvrtc/nvrtc_thread.h"
#include "compile/nvrtc/standard_headers.h"
#include "compile/nvrtc/toolkit.h"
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
#define SOURCE_PATH "/dev/null/" JOB_SOURCE_NAME
#define PRELUDE_NAME "__pk_prelude.h"

enum { MAX_ARCHITECTURES = 256, MAX_OWN_OPTIONS = 16 + 2 * TOOLKIT_MAX_INCLUDES };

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
    bool is_cxx14, has_implicit_headers, has_utility, defaults_to_device, has_int128;
} target;

static pk_status choose_target(const compile_job *job, target *out)
{
    char name[PATH_MAX + 32];
    snprintf(name, sizeof name, "NVRTC %d.%d in %s", nvrtc.kit.major, nvrtc.kit.minor,
             nvrtc.kit.folder);
    target_compiler compiler = {name, nvrtc.architectures, (size_t)nvrtc.architecture_count};
    *out = (target){0};
    TRY(target_resolve(&job->request, &compiler, &out->code));
    out->code.is_ptx |= job->names_only;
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

/* Adds the user's options, without those that NVRTC would refuse and does not need. */
static size_t add_user_options(const unit_request *request, const char **out)
{
    size_t kept = 0;
    for (size_t i = 0; i < request->option_count;) {
        compiler_flag flag = compiler_options_read(request->options + i, request->option_count - i);
        for (size_t end = i + flag.length; i < end; i++)
            if (flag.kind != FLAG_NVCC_ONLY && !compiler_options_is_withheld(flag))
                out[kept++] = request->options[i];
    }
    return kept;
}

/* If the compile is abandoned, sets *program to NULL. nvrtc_use_end() must then not be called. */
static pk_status run_compiler(nvrtcProgram *program, const compile_job *job, target goal)
{
    size_t most = MAX_OWN_OPTIONS + job->request.option_count + 2 * job->request.include_dir_count;
    const char **options = malloc(most * sizeof *options);
    if (!options)
        return error_no_memory();
    char architecture[32];
    snprintf(architecture, sizeof architecture, "-arch=%s", target_spell(goal.code).text);
    int count = 0;
    options[count++] = architecture;
    if (job->prelude)
        options[count++] = "--pre-include=" PRELUDE_NAME;
    if (goal.has_implicit_headers)
        options[count++] = "--pre-include=" IMPLICIT_HEADER;
    if (goal.has_utility)
        options[count++] = "--pre-include=" UTILITY_HEADER;
    if (goal.defaults_to_device)
        options[count++] = "--device-as-default-execution-space";
    if (goal.has_int128)
        options[count++] = "--device-int128";
    if (goal.is_cxx14)
        options[count++] = "--std=c++14";
    if (job->names_only && nvrtc.kit.major >= 13)
        options[count++] = "--fdevice-syntax-only";
    if (!goal.code.is_ptx)
        options[count++] = "--ptxas-options=-v";
    /* The CPU back end names source lines in its reports. */
    if (!job->request.for_gpu && !job->names_only &&
        !compiler_options_have(&job->request, FLAG_LINES))
        options[count++] = "-lineinfo";
    /* A hit in the driver's cache would skip the assembler, and we need its report. NVRTC would
     * also start the driver to reach that cache, which the CPU back end must not do. */
    if (nvrtc.kit.major > 12 || nvrtc.kit.minor >= 9)
        options[count++] = "--no-cache";
    count += (int)add_user_options(&job->request, options + count);
    for (size_t i = 0; i < job->request.include_dir_count; i++) {
        options[count++] = "-I";
        options[count++] = job->request.include_dirs[i];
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

static pk_status collect(nvrtcProgram program, const compile_job *job, target goal,
                         compile_output *out)
{
    size_t size;
    TRY(fetch(program, nvrtc.api.log_size, nvrtc.api.log, &out->log, &size));
    if (!job->names_only)
        TRY(fetch(program, nvrtc.api.ptx_size, nvrtc.api.ptx, &out->ptx, &size));
    bool is_lto_ir = compiler_options_have(&job->request, FLAG_OPTIMIZED_LINK);
    if (is_lto_ir || !goal.code.is_ptx) {
        char *cubin = NULL;
        pk_status status =
            fetch(program, is_lto_ir ? nvrtc.api.lto_ir_size : nvrtc.api.cubin_size,
                  is_lto_ir ? nvrtc.api.lto_ir : nvrtc.api.cubin, &cubin, &out->cubin_size);
        out->cubin = cubin;
        TRY(status);
    }
    if (!out->cubin_size) { /* as with --fdevice-syntax-only */
        free(out->cubin);
        out->cubin = NULL;
    }
    if (!(out->symbols = calloc(job->name_count + 1, sizeof *out->symbols)))
        return error_no_memory();
    for (size_t i = 0; i < job->name_count; i++) {
        const char *symbol;
        TRY(check(nvrtc.api.lowered_name(program, job->names[i], &symbol)));
        if (!(out->symbols[i] = strdup(symbol)))
            return error_no_memory();
    }
    out->major = nvrtc.kit.major;
    out->minor = nvrtc.kit.minor;
    return PK_OK;
}

static pk_status create_with_headers(const compile_job *job, const char *source, nvrtcProgram *out)
{
    size_t most = 1 + STANDARD_HEADERS_MAX + argz_count(job->headers, job->headers_size);
    const char **names = calloc(2 * most, sizeof *names);
    if (!names)
        return error_no_memory();
    const char **texts = names + most;
    names[0] = PRELUDE_NAME;
    texts[0] = job->prelude ? job->prelude : "";
    size_t count = 1 + standard_headers_list(&job->request, names + 1, texts + 1);
    for (size_t at = 0; at < job->headers_size; count++) {
        names[count] = job->headers + at;
        at += strlen(names[count]) + 1;
        texts[count] = job->headers + at;
        at += strlen(texts[count]) + 1;
    }
    nvrtcResult result = nvrtc.api.create(
        out, source, job->request.path ? job->request.path : SOURCE_PATH, (int)count, texts, names);
    free(names);
    return check(result);
}

static pk_status create_program(const compile_job *job, nvrtcProgram *out)
{
    text whole = {0};
    if (!job->request.path)
        text_add(&whole, "#line 1 \"" JOB_SOURCE_NAME "\"\n");
    text_add(&whole, job->request.source);
    pk_status status = text_status(&whole);
    if (status == PK_OK)
        status = create_with_headers(job, text_string(&whole), out);
    text_free(&whole);
    return status;
}

static pk_status compile(const compile_job *job, target goal, compile_output *out)
{
    TRY(nvrtc_use_begin());
    nvrtcProgram program;
    pk_status status = create_program(job, &program);
    if (status != PK_OK) {
        nvrtc_use_end();
        return status;
    }
    for (size_t i = 0; i < job->name_count && status == PK_OK; i++)
        status = check(nvrtc.api.add_name(program, job->names[i]));
    if (status == PK_OK)
        status = run_compiler(&program, job, goal);
    if (status == PK_OK)
        status = collect(program, job, goal, out);
    if (program) {
        nvrtc.api.destroy(&program);
        nvrtc_use_end();
    }
    return status;
}

/* Returns whether the setting was off until now. */
static bool turn_on_if(bool *setting, bool is_needed)
{
    bool changes = is_needed && !*setting;
    *setting |= is_needed;
    return changes;
}

/* Turns on the settings that the log of a failed compile asks for. Returns whether any changed. */
static bool adjust_for_retry(const unit_request *request, const char *log, target *goal)
{
    bool changed = turn_on_if(&goal->is_cxx14, compiler_options_need_cxx14(request, log));
    changed |= turn_on_if(&goal->has_implicit_headers, standard_headers_log_needs_implicit(log));
    changed |= turn_on_if(&goal->has_utility, standard_headers_log_needs_utility(log));
    changed |= turn_on_if(&goal->defaults_to_device, nvcc_need_log_has_unmarked_code(log));
    changed |= turn_on_if(&goal->has_int128, strstr(log, "--device-int128"));
    return changed || target_adjust_for_retry(log, request->architecture, &goal->code) ||
           target_raise_for_retry(request, log, &goal->code);
}

pk_status nvrtc_compile(const compile_job *job, compile_output *out, nvcc_need *need)
{
    *out = (compile_output){0};
    *need = NVCC_CANNOT_HELP;
    target goal;
    TRY(load_once());
    TRY(choose_target(job, &goal));
    pk_status status;
    while ((status = compile(job, goal, out)) == PK_ERR_COMPILE) {
        *need = nvcc_need_of(&job->request, pk_last_error());
        if (*need == NVCC_IS_NEEDED || !adjust_for_retry(&job->request, pk_last_error(), &goal))
            break;
    }
    if (status == PK_ERR_COMPILE && goal.defaults_to_device)
        *need = nvcc_need_of_unmarked(&job->request, pk_last_error());
    if (status != PK_OK)
        job_output_free(out);
    return status;
}
