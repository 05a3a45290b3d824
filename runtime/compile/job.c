/* job.c: chooses the compiler. NVRTC goes first, because it is quick and always there. */
#include "compile/job.h"

#include "compile/compiler_options.h"
#include "compile/dependent_launch.h"
#include "compile/link/link_options.h"
#include "compile/nvcc/nvcc.h"
#include "compile/nvrtc/bom_headers.h"
#include "compile/nvrtc/nvrtc.h"
#include "compile/source_limits.h"
#include "parser/utf8.h"

#include <stdlib.h>

static bool failed_for_want_of_relocation(const compile_job *job)
{
    return !link_options_read(&job->request).is_decided &&
           link_options_log_needs_relocation(pk_last_error());
}

/* A source that fails with the waits is compiled again without them, so that the log quotes the
 * user's own lines. */
static pk_status compile_with_waits(const compile_job *job, compile_output *out, nvcc_need *need)
{
    text source = {0}, prelude = {0};
    pk_status status = PK_ERR_COMPILE;
    bool is_final = false;
    *need = NVCC_CANNOT_HELP;
    if (job->request.for_gpu && !job->names_only &&
        job->request.architecture >= DEPENDENT_LAUNCH_ARCHITECTURE &&
        dependent_launch_rewrite_source(job->request.source, &source)) {
        text_add(&prelude, dependent_launch_prelude);
        text_add(&prelude, job->prelude ? job->prelude : "");
        compile_job rewritten = *job;
        rewritten.request.source = text_string(&source);
        rewritten.prelude = text_string(&prelude);
        status = source.failed || prelude.failed ? error_no_memory()
                                                 : nvrtc_compile(&rewritten, out, need);
        is_final = *need == NVCC_IS_NEEDED || failed_for_want_of_relocation(job);
    }
    text_free(&source);
    text_free(&prelude);
    return status == PK_ERR_COMPILE && !is_final ? nvrtc_compile(job, out, need) : status;
}

static pk_status run_nvrtc(compile_job job, compile_output *out, nvcc_need *need)
{
    pk_status status = compile_with_waits(&job, out, need);
    if (status != PK_ERR_COMPILE || !strstr(pk_last_error(), UTF8_BOM))
        return status;
    text headers = {0};
    status = bom_headers_collect(&job.request, &headers);
    job.headers = headers.data;
    job.headers_size = headers.length;
    if (status == PK_OK)
        status = compile_with_waits(&job, out, need);
    text_free(&headers);
    return status;
}

/* Makes a failed job relocatable if its log shows the need. The caller frees *options. */
static bool retries_relocatable(pk_status status, compile_job *job, const char ***options)
{
    return status == PK_ERR_COMPILE && failed_for_want_of_relocation(job) &&
           (*options = unit_request_add_option(&job->request, LINK_RELOCATABLE_OPTION));
}

static pk_status run_nvcc(compile_job job, compile_output *out)
{
    const char **options = NULL;
    pk_status status = nvcc_compile(&job, out);
    if (retries_relocatable(status, &job, &options))
        status = nvcc_compile(&job, out);
    free((void *)options);
    return status;
}

/* Reports one log, not both. nvcc's is the clearer one only if the source was written for it. */
static pk_status fall_back(const compile_job *job, const char *log, nvcc_need need,
                           compile_output *out)
{
    pk_status status = run_nvcc(*job, out);
    if (status == PK_ERR_COMPILE && need == NVCC_MAY_HELP)
        return error_set(status, "%s", log);
    if (status != PK_ERR_DRIVER)
        return status;
    bool is_needed = need == NVCC_IS_NEEDED;
    return error_set(PK_ERR_COMPILE,
                     "%.*s\nIf this source is for nvcc, polykern needs that too.\n%s",
                     (int)(is_needed ? nvcc_need_excerpt(log) : strlen(log)), log,
                     is_needed ? pk_last_error() : nvcc_how_to_install());
}

pk_status job_run(const compile_job *job, compile_output *out)
{
    *out = (compile_output){0};
    compiler_choice choice;
    TRY(source_limits_check(job->request.source));
    TRY(compiler_options_choice(&job->request, &choice));
    if (choice == COMPILER_NVCC)
        return run_nvcc(*job, out);
    nvcc_need need;
    compile_job again = *job;
    const char **options = NULL;
    pk_status status = run_nvrtc(*job, out, &need);
    if (need != NVCC_IS_NEEDED && retries_relocatable(status, &again, &options))
        status = run_nvrtc(again, out, &need);
    free((void *)options);
    if (status != PK_ERR_COMPILE || choice == COMPILER_NVRTC || need == NVCC_CANNOT_HELP)
        return status;
    char *log = strdup(pk_last_error());
    status = log ? fall_back(job, log, need, out) : error_no_memory();
    free(log);
    return status;
}

void job_output_free(compile_output *output)
{
    for (char **symbol = output->symbols; symbol && *symbol; symbol++)
        free(*symbol);
    free(output->symbols);
    free(output->cubin);
    free(output->ptx);
    free(output->log);
    *output = (compile_output){0};
}
