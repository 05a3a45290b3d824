/* nvcc.c: finds nvcc, and runs it: once for the PTX, and once more to assemble that for a GPU.
 *
 * The host code is parsed, so that it instantiates templates, but it is never compiled or run. */
#include "compile/nvcc/nvcc.h"

#include "backend/cuda/driver.h"
#include "compile/compiler_options.h"
#include "compile/dependent_launch.h"
#include "compile/nvcc/nvcc_files.h"
#include "compile/nvrtc/toolkit.h"
#include "compile/target.h"
#include "core/hooks.h"
#include "core/os/subprocess.h"
#include "core/value.h"

#include <argz.h>
#include <stdlib.h>

/* The files in the compile's folder. */
#define SOURCE_FILE "polykern.cu"
#define PTX_FILE "polykern.ptx"
#define FINAL_PTX_FILE "kernel.ptx"
#define CUBIN_FILE "polykern.cubin"
#define OPTIONS_FILE "polykern.options"
#define HEADERS_FILE "polykern.headers"

enum { MAX_ARCHITECTURES = 256 };

/* Environment modules and conda choose the host compiler and its headers through these. */
static const char *const variables[] = {"NVCC_CCBIN", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS",
                                        "CPATH",      "CPLUS_INCLUDE_PATH", "LD_LIBRARY_PATH",
                                        NULL};

/* ---- Finding it ---- */

const char *nvcc_how_to_install(void)
{
    return driver_cuda_version() / 1000 == 12
               ? "Install g++ and a CUDA 12 toolkit, as with\n"
                 "  conda install -c conda-forge 'cuda-nvcc<13'\n"
                 "and set POLYKERN_CUDA_PATH to it."
               : "Install g++ and\n  pip install 'nvidia-cuda-nvcc==13.*' "
                 "'nvidia-cuda-cccl==13.*'\n"
                 "as the extra polykern[cu13-nvcc] does, or set POLYKERN_CUDA_PATH to a CUDA "
                 "toolkit.";
}

pk_status nvcc_find(char out[PATH_MAX])
{
    toolkit_search search = {.driver_major = driver_cuda_version() / 1000};
    toolkit_add_usual_roots(&search);
    text tried = {0};
    pk_status status = text_status(&search.roots);
    if (status == PK_OK && !toolkit_find_program(&search, "nvcc", out, &tried))
        status = error_set(PK_ERR_DRIVER, "cannot find nvcc. Tried:%s\n%s", text_string(&tried),
                           nvcc_how_to_install());
    text_free(&tried);
    text_free(&search.roots);
    return status;
}

void nvcc_identify(text *out)
{
    char path[PATH_MAX];
    if (nvcc_find(path) == PK_OK)
        toolkit_identify(out, path, "");
    if (subprocess_find("gcc", path))
        toolkit_identify(out, path, "");
    for (const char *const *name = variables; *name; name++) {
        const char *value = secure_getenv(*name);
        text_push(out, value && strcmp(*name, "LD_LIBRARY_PATH") != 0 ? value : "");
    }
}

/* ---- Running it ---- */

typedef struct {
    const compile_job *job;
    char program[PATH_MAX], folder[PATH_MAX];
    gpu_target target;
    bool is_cxx14;
    text log; /* of the last run */
} build;

static bool is_interrupted(void *unused)
{
    (void)unused;
    return hooks_watch_poll();
}

/* Frees the words, which each end in a NUL. */
static pk_status run(build *self, text *words)
{
    size_t count = argz_count(words->data, words->length);
    char **argv = words->failed ? NULL : (char **)calloc(count + 2, sizeof *argv);
    pk_status status = argv ? PK_OK : error_no_memory();
    text_free(&self->log);
    if (argv) {
        argv[0] = self->program;
        argz_extract(words->data, words->length, argv + 1);
        /* nvcc's shell commands would break on some characters of the folder's full path. */
        subprocess child = {(const char *const *)argv, self->folder, ".", variables,
                            is_interrupted};
        status = subprocess_run(&child, &self->log);
    }
    free((void *)argv);
    text_free(words);
    if (status == PK_ERR_INTERRUPTED)
        return error_set(status, "interrupted");
    return status == PK_ERR_IO ? PK_ERR_DRIVER : status;
}

static pk_status report_log(build *self)
{
    text *log = &self->log;
    while (log->length && log->data[log->length - 1] == '\n')
        log->data[--log->length] = '\0';
    if (strstr(text_string(log), "host compiler properties") ||
        strstr(text_string(log), "'cc1plus'"))
        return error_set(PK_ERR_DRIVER,
                         "cannot use %s without a C++ compiler. Install g++, or set NVCC_CCBIN to "
                         "one. nvcc says:\n%s",
                         self->program, text_string(log));
    /* As when memory runs out. A later pass ignores a compile error, and its gap would be cached.
     */
    if (!log->length || strstr(log->data, "died due to signal") ||
        strstr(log->data, "Killed signal terminated") || strcmp(log->data, "Killed") == 0)
        return error_set(PK_ERR_IO, "%s was killed\n%s", self->program, text_string(log));
    const unit_request *request = &self->job->request;
    for (size_t i = 0; i < request->option_count && string_after(text_string(log), "nvcc fatal");
         i++)
        if (strstr(request->options[i], " -"))
            text_format(log, "\nIf '%s' is several options, list each on its own.",
                        request->options[i]);
    nvcc_quote_names(self->job, log);
    return error_if_kept(error_set(PK_ERR_COMPILE, "%s", text_string(log)));
}

static int ascending(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static pk_status choose_target(build *self)
{
    text words = {0};
    text_push(&words, "--list-gpu-arch");
    pk_status status = run(self, &words);
    if (status != PK_OK)
        return status == PK_ERR_COMPILE ? error_prefix(PK_ERR_DRIVER, "cannot use nvcc: ") : status;
    int known[MAX_ARCHITECTURES];
    size_t count = 0;
    for (const char *at = text_string(&self->log);
         count < MAX_ARCHITECTURES && (at = strstr(at, "compute_"));)
        known[count++] = (int)strtol(at += strlen("compute_"), NULL, 10);
    if (!count)
        return error_set(PK_ERR_DRIVER, "cannot use %s: it lists no architecture", self->program);
    qsort(known, count, sizeof *known, ascending);
    TRY(target_resolve(&self->job->request, &(target_compiler){self->program, known, count},
                       &self->target));
    self->target.is_ptx |= self->job->names_only;
    return PK_OK;
}

/* The preprocessor's options are in the response file. */
static void add_user_option(text *words, const char *const *option, compiler_flag flag)
{
    char path[PATH_MAX];
    if (flag.kind == FLAG_OPTIONS_FILE) { /* nvcc runs in another folder. */
        text_push(words, "--options-file");
        text_push(words, realpath(flag.value, path) ? path : flag.value);
    }
    if (flag.kind != FLAG_OTHER && flag.kind != FLAG_DIALECT && flag.kind != FLAG_LINES &&
        flag.kind != FLAG_NVCC_ONLY && flag.kind != FLAG_RELOCATABLE &&
        flag.kind != FLAG_REGISTERS && flag.kind != FLAG_ASSEMBLER)
        return;
    const char *word = *option;
    size_t length = strcspn(word, "= ");
    if (word[length] == ' ') { /* as in "-Xptxas -v" */
        text_format(words, "%.*s=", (int)length, word);
        word += length + strspn(word + length, " ");
    }
    text_push(words, word);
    if (flag.length == 2)
        text_push(words, option[1]);
}

/* Runs nvcc with `own` options, which blanks separate, and then the user's. */
static pk_status run_step(build *self, const char *own, gpu_target target)
{
    const unit_request *request = &self->job->request;
    text words = {0};
    text_format(&words, "%s%s -allow-unsupported-compiler -Wno-deprecated-gpu-targets -arch=%s",
                own, self->is_cxx14 ? " -std=c++14" : "", target_spell(target).text);
    for (size_t i = 0; i < words.length; i++)
        if (words.data[i] == ' ')
            words.data[i] = '\0';
    text_push(&words, "");
    if (self->job->names_only)
        text_push(&words, "-Xcicc=-O0");
    /* The CPU back end names source lines in its reports. */
    if (!request->for_gpu && !self->job->names_only && !compiler_options_have(request, FLAG_LINES))
        text_push(&words, "-lineinfo");
    compiler_flag flag;
    for (size_t i = 0; i < request->option_count; i += flag.length) {
        flag = compiler_options_read(request->options + i, request->option_count - i);
        add_user_option(&words, request->options + i, flag);
    }
    pk_status status = run(self, &words);
    return status == PK_ERR_COMPILE ? report_log(self) : status;
}

/* Frees the contents. */
static pk_status write_file(const build *self, const char *name, text *contents)
{
    pk_status status = subprocess_write(self->folder, name, contents);
    text_free(contents);
    return status;
}

/* NVRTC always has what the first two options allow, so a kernel keeps building when host code
 * joins it. The third keeps the folder's random name out of the names of private symbols. */
#define FRONT_END_OPTIONS                                                                          \
    "--extended-lambda --expt-relaxed-constexpr -Xcicc=--orig_src_path_name," SOURCE_FILE          \
    " -Xcompiler=@" OPTIONS_FILE " " SOURCE_FILE

static pk_status make_ptx(build *self, compile_output *out)
{
    gpu_target target = {self->target.number, self->target.suffix, .is_ptx = true};
    TRY(run_step(self, FRONT_END_OPTIONS " -ptx -o " PTX_FILE, target));
    text ptx = {0};
    pk_status status = subprocess_read(self->folder, PTX_FILE, &ptx);
    if (status == PK_OK) {
        nvcc_drop_static_prefixes(&ptx);
        status = nvcc_read_ptx(self->job, text_string(&ptx), self->folder, out);
    }
    text_free(&ptx);
    return status;
}

static pk_status make_binary(build *self, const char *options, gpu_target target,
                             compile_output *out)
{
    text binary = {0};
    TRY(run_step(self, options, target));
    pk_status status = subprocess_read(self->folder, CUBIN_FILE, &binary);
    out->cubin = binary.data;
    out->cubin_size = binary.length;
    return status;
}

/* This is a run of its own anyway, so the waits go into the PTX. They then also reach the kernels
 * in headers. */
static pk_status assemble(build *self, compile_output *out)
{
    text ptx = {0};
    if (self->target.number < DEPENDENT_LAUNCH_ARCHITECTURE ||
        !dependent_launch_rewrite_ptx(out->ptx, &ptx)) {
        text_free(&ptx);
        text_add(&ptx, out->ptx);
    }
    free(out->ptx);
    out->ptx = ptx.data;
    TRY(subprocess_write(self->folder, FINAL_PTX_FILE, &ptx));
    return make_binary(self, "-Xptxas=-v -cubin " FINAL_PTX_FILE " -o " CUBIN_FILE, self->target,
                       out);
}

static pk_status generate(build *self, compile_output *out)
{
    /* An older nvcc takes -ltoir for a library, so the IR comes in a fatbin. */
    if (compiler_options_have(&self->job->request, FLAG_OPTIMIZED_LINK))
        return make_binary(self, FRONT_END_OPTIONS " -dlto -rdc=true -fatbin -o " CUBIN_FILE,
                           (gpu_target){self->target.number, self->target.suffix}, out);
    TRY(make_ptx(self, out));
    return self->target.is_ptx ? PK_OK : assemble(self, out);
}

static bool adjust_for_retry(build *self, const char *log)
{
    const unit_request *request = &self->job->request;
    if (!self->is_cxx14 && compiler_options_need_cxx14(request, log))
        return self->is_cxx14 = true;
    return target_adjust_for_retry(log, request->architecture, &self->target) ||
           target_raise_for_retry(request, log, &self->target);
}

static pk_status list_headers(const build *self, text *out)
{
    text list = {0};
    pk_status status = subprocess_read(self->folder, HEADERS_FILE, &list);
    nvcc_read_headers(text_string(&list), out);
    text_free(&list);
    return status == PK_OK ? text_status(out) : status;
}

static pk_status compile(build *self, compile_output *out)
{
    const unit_request *request = &self->job->request;
    text contents = {0};
    TRY(choose_target(self));
    nvcc_write_source(self->job, &contents);
    TRY(write_file(self, SOURCE_FILE, &contents));
    nvcc_write_preprocessor_options(request, HEADERS_FILE, &contents);
    TRY(write_file(self, OPTIONS_FILE, &contents));
    pk_status status;
    do {
        job_output_free(out);
        status = generate(self, out);
    } while (status == PK_ERR_COMPILE && adjust_for_retry(self, pk_last_error()));
    TRY(status);
    if (!(out->log = strdup(text_string(&self->log))))
        return error_no_memory();
    text *files = request->files_read;
    return files && !files->length ? list_headers(self, files) : PK_OK;
}

pk_status nvcc_compile(const compile_job *job, compile_output *out)
{
    *out = (compile_output){0};
    build self = {job};
    TRY(nvcc_find(self.program));
    TRY(subprocess_make_folder(self.folder));
    pk_status status = compile(&self, out);
    subprocess_remove_folder(self.folder);
    text_free(&self.log);
    if (status != PK_OK)
        job_output_free(out);
    return status;
}
