/* compile_log.c: reads a compiler's log. */
#include "compile/compile_log.h"

#include "compile/job.h"
#include "compile/source_names.h"
#include "compile/types/probe.h"

#include <stdlib.h>
#include <string.h>

static bool contains(const char *start, size_t length, const char *part)
{
    return memmem(start, length, part, strlen(part)) != NULL;
}

/* A diagnostic is a line, and the indented or empty lines after it. */
static size_t diagnostic_length(const char *start)
{
    const char *end = start;
    do {
        end += strcspn(end, "\n");
        end += *end == '\n';
    } while (*end == ' ' || *end == '\n');
    return (size_t)(end - start);
}

typedef struct {
    text about_source;
    bool source_has_errors;
    bool name_has_errors;
    text about_name; /* the first error about the kernel name that the user gave */
} sorted_log;

static void sort_log(const char *log, sorted_log *out)
{
    for (size_t length; *log; log += length) {
        length = diagnostic_length(log);
        size_t line = strcspn(log, "\n");
        const char *error = memmem(log, line, "error: ", strlen("error: "));
        if (string_after(log, JOB_NAME_FILE)) {
            out->name_has_errors |= error != NULL;
            if (error && !out->about_name.length && !contains(log, line, PROBE_PREFIX)) {
                error += strlen("error: ");
                text_append(&out->about_name, error, (size_t)(log + line - error));
            }
        } else if (!string_after(log, PROBE_PREFIX) &&
                   !contains(log, line, " detected in the compilation of ")) {
            text_append(&out->about_source, log, length);
            /* A warning may quote a name or a path that contains "error". */
            out->source_has_errors |=
                contains(log, line, "error") && !contains(log, line, ": warning");
        }
    }
    text *kept = &out->about_source;
    while (kept->length && kept->data[kept->length - 1] == '\n')
        kept->data[--kept->length] = '\0';
}

pk_status compile_log_refuse_name(const char *source, const char *name, const char *why)
{
    text kernels = {0};
    source_list_kernels(source, &kernels);
    error_format("'%s' names no single __global__ function of the source: %s%s%s", name, why,
                 kernels.length ? "\n  its kernels are: " : "", text_string(&kernels));
    text_free(&kernels);
    return PK_ERR_NAME;
}

static bool quotes(const char *log, const char *before, const char *expression, char after)
{
    for (const char *at = log; (at = strstr(at, before));) {
        const char *rest = string_after(at += strlen(before), expression);
        if (rest && *rest == after)
            return true;
    }
    return false;
}

/* NVRTC uses the second form for an expression that it can parse, such as a private member. */
bool compile_log_blames(const char *log, const char *expression)
{
    return quotes(log, JOB_NAME_QUOTE, expression, '"') ||
           quotes(log, "#pragma nv_mangled_name ", expression, '\n');
}

pk_status compile_log_explain(const unit_request *request)
{
    const char *name = request->kernel_count ? request->kernels[0] : NULL;
    for (size_t i = request->kernel_count; i--;)
        if (compile_log_blames(pk_last_error(), request->kernels[i]))
            name = request->kernels[i];
    sorted_log log = {0};
    sort_log(pk_last_error(), &log);
    const char *details = log.source_has_errors ? text_string(&log.about_source) : pk_last_error();
    pk_status status = PK_ERR_COMPILE;
    if (name && !log.source_has_errors && log.name_has_errors)
        status = compile_log_refuse_name(request->source, name,
                                         log.about_name.length ? log.about_name.data
                                                               : "it is no function");
    else if (name && request->kernel_count == 1 && !request->wants_all)
        error_format("cannot compile kernel '%s':\n%s", name, details);
    else
        error_format("cannot compile %s:\n%s", request->path ? request->path : "the module",
                     details);
    text_free(&log.about_source);
    text_free(&log.about_name);
    return status;
}

/* The number just before the first `label` in the text; 0 if there is none. */
static uint32_t number_before(const char *start, const char *end, const char *label)
{
    const char *at = memmem(start, (size_t)(end - start), label, strlen(label));
    while (at && at > start && at[-1] >= '0' && at[-1] <= '9')
        at--;
    return at ? (uint32_t)strtoul(at, NULL, 10) : 0;
}

void compile_log_resources(const char *log, const char *symbol, unit_resources *out)
{
    static const char heading[] = "Compiling entry function '";
    size_t length = strlen(symbol);
    for (const char *at = log; (at = strstr(at, heading));) {
        at += strlen(heading);
        if (strncmp(at, symbol, length) != 0 || at[length] != '\'')
            continue;
        const char *end = strstr(at, heading);
        end = end ? end : at + strlen(at);
        *out = (unit_resources){
            .registers = number_before(at, end, " registers"),
            .shared_bytes = number_before(at, end, " bytes smem"),
            .stack_bytes = number_before(at, end, " bytes stack frame"),
            .spill_store_bytes = number_before(at, end, " bytes spill stores"),
            .spill_load_bytes = number_before(at, end, " bytes spill loads"),
        };
    }
}
