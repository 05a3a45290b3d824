/* assemble.c: gives nvJitLink its inputs and options. */
#include "compile/link/assemble.h"

#include "compile/compile_log.h"
#include "compile/compiler_options.h"
#include "compile/job.h"
#include "compile/link/device_runtime.h"
#include "compile/link/jitlink.h"
#include "compile/link/link_options.h"
#include "parser/utf8.h"

#include <stdlib.h>

static void add_target(const unit *code, text *options)
{
    gpu_target target = unit_target(code);
    target.is_ptx = false;
    text_add(options, "-arch=");
    text_push(options, target_spell(target).text);
}

/* The assembler's report leaves out what a kernel's callees need, and the cubin has no spills. */
static pk_status note_resources(const char *report, unit *self)
{
    cubin binary;
    pk_status status = cubin_read((image_bytes){self->cubin, self->cubin_size}, &binary);
    for (size_t i = 0; i < self->kernel_count && status == PK_OK; i++) {
        unit_resources *resources = &self->kernels[i].resources;
        const cubin_kernel *linked = cubin_find(&binary, self->kernels[i].symbol);
        compile_log_resources(report, self->kernels[i].symbol, resources);
        if (linked) {
            resources->registers = linked->registers;
            resources->shared_bytes = linked->shared_bytes;
            resources->stack_bytes = linked->stack_bytes;
        }
    }
    cubin_free(&binary);
    return status;
}

pk_status assemble_unit(const unit_request *request, unit *self)
{
    text options = {0}, library = {0}, binary = {0}, report = {0};
    add_target(self, &options);
    text_push(&options, "-Xptxas=-v");
    if (compiler_options_have(request, FLAG_LINES))
        text_push(&options, strstr(self->ptx, ".debug_info") ? "-g" : "-lineinfo");
    link_options_for_assembler(request, &options);
    pk_status status =
        device_runtime_is_needed(self->ptx) ? device_runtime_read(self->ptx, &library) : PK_OK;
    const jitlink_input inputs[] = {
        {JITLINK_PTX, {(const unsigned char *)self->ptx, strlen(self->ptx) + 1}},
        {JITLINK_LIBRARY, image_of_text(&library)},
    };
    jitlink_job job = {target_cuda_major(self->ptx), inputs, library.length ? 2 : 1, &options};
    if (status == PK_OK)
        status = jitlink_run(&job, &binary, &report);
    if (status == PK_OK) {
        self->cubin = binary.data;
        self->cubin_size = binary.length;
        binary = (text){0};
        status = note_resources(text_string(&report), self);
    }
    text_free(&options);
    text_free(&library);
    text_free(&binary);
    text_free(&report);
    return status;
}

/* The kernels' names are given again, since they instantiate templates. */
static pk_status compile_to_lto_ir(const unit_request *part, compile_output *out)
{
    compile_job job = {*part, "", part->kernels, part->kernel_count};
    text source = {0};
    text_add(&source, part->source);
    pk_status status = utf8_normalize(&source);
    job.request.source = text_string(&source);
    const char **options = link_options_replace(&job.request, LINK_OPTIMIZED_OPTION);
    if (status == PK_OK)
        status = options ? job_run(&job, out) : error_no_memory();
    free((void *)options);
    text_free(&source);
    return status;
}

pk_status assemble_optimized_ptx(const unit_request *parts, size_t count, const unit *merged,
                                 text *out)
{
    compile_output *compiled = calloc(count, sizeof *compiled);
    jitlink_input *inputs = calloc(count, sizeof *inputs);
    pk_status status = compiled && inputs ? PK_OK : error_no_memory();
    for (size_t i = 0; i < count && status == PK_OK; i++) {
        status = compile_to_lto_ir(&parts[i], &compiled[i]);
        inputs[i] = (jitlink_input){compiled[i].major ? JITLINK_LTO_IR : JITLINK_FATBIN,
                                    {compiled[i].cubin, compiled[i].cubin_size}};
    }
    text options = {0}, report = {0};
    add_target(merged, &options);
    text_push(&options, "-lto");
    text_push(&options, "-ptx");
    if (!parts->for_gpu || compiler_options_have(parts, FLAG_LINES))
        text_push(&options, "-lineinfo");
    jitlink_job job = {target_cuda_major(merged->ptx), inputs, count, &options, .wants_ptx = true};
    if (status == PK_OK)
        status = jitlink_run(&job, out, &report);
    for (size_t i = 0; compiled && i < count; i++)
        job_output_free(&compiled[i]);
    free(compiled);
    free(inputs);
    text_free(&options);
    text_free(&report);
    return status;
}
