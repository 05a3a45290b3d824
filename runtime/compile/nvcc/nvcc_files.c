/* nvcc_files.c: writes nvcc's inputs, and reads its outputs.
 *
 * nvcc has no name expressions. So each name initializes a variable, and the PTX shows its symbol
 * as that variable's value.
 *
 * nvcc splits its own options at commas, and passes them through a shell. So folders and macros go
 * straight to the preprocessor, in a response file. */
#include "compile/nvcc/nvcc_files.h"

#include "compile/compiler_options.h"
#include "compile/types/probe.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define NAME_VARIABLE PROBE_PREFIX "name_"

/* ---- Inputs ---- */

/* Both a #line and a response file take a string in this form. */
static void add_quoted(text *out, const char *string, size_t length)
{
    text_add(out, "\"");
    for (size_t i = 0; i < length; i++)
        text_format(out, "%s%c", strchr("\"\\", string[i]) ? "\\" : "", string[i]);
    text_add(out, "\"");
}

void nvcc_write_source(const compile_job *job, text *out)
{
    const char *name = job->request.path ? job->request.path : JOB_SOURCE_NAME;
    if (job->name_count && job->prelude)
        text_format(out, "#line 1 \"" PROBE_PREFIX "prelude.h\"\n%s", job->prelude);
    text_add(out, "#line 1 ");
    add_quoted(out, name, strlen(name));
    text_format(out, "\n%s\n\n", job->request.source);
    if (job->name_count)
        text_add(out, "#line 1 \"" JOB_NAME_FILE "\"\n");
    for (size_t i = 0; i < job->name_count; i++)
        text_format(out, "__device__ void *" NAME_VARIABLE "%zu = (void *)(%s);\n", i,
                    job->names[i]);
}

static void add_option(text *out, const char *flag, const char *value)
{
    text_format(out, "%s ", flag);
    add_quoted(out, value, strlen(value));
    text_add(out, "\n");
}

/* nvcc runs in a folder of its own, so a relative path is made absolute. */
static void add_path(text *out, const char *flag, const char *path, size_t length)
{
    char here[PATH_MAX];
    text whole = {0};
    if (*path != '/' && getcwd(here, sizeof here))
        text_format(&whole, "%s/", here);
    text_append(&whole, path, length);
    add_option(out, flag, text_string(&whole));
    out->failed |= whole.failed;
    text_free(&whole);
}

static void add_flag(text *out, compiler_flag flag)
{
    size_t length = strlen(flag.value);
    if (flag.kind == FLAG_FOLDER || flag.kind == FLAG_SYSTEM_FOLDER)
        add_path(out, flag.kind == FLAG_FOLDER ? "-I" : "-isystem", flag.value, length);
    else if (flag.kind == FLAG_DEFINE || flag.kind == FLAG_UNDEFINE)
        add_option(out, flag.kind == FLAG_DEFINE ? "-D" : "-U", flag.value);
    else if (flag.kind == FLAG_PREINCLUDE && access(flag.value, F_OK) == 0)
        add_path(out, "-include", flag.value, length);
    else if (flag.kind == FLAG_PREINCLUDE)
        add_option(out, "-include", flag.value);
}

void nvcc_write_preprocessor_options(const unit_request *request, const char *list, text *out)
{
    text_format(out, "-MD -MT target -MF %s\n", list);
    /* Packages such as torch pin the runtime's wheel, so its headers may be older than nvcc. */
    add_option(out, "-D", "CCCL_DISABLE_CTK_COMPATIBILITY_CHECK");
    if (compiler_options_have(request, FLAG_PREINCLUDE)) /* nvcc would put it after the user's */
        add_option(out, "-include", "cuda_runtime.h");
    const char *slash = request->path ? strrchr(request->path, '/') : NULL;
    if (request->path)
        add_path(out, "-iquote", slash ? request->path : ".",
                 slash ? (size_t)(slash + 1 - request->path) : 1);
    compiler_flag flag;
    for (size_t i = 0; i < request->option_count; i += flag.length) {
        flag = compiler_options_read(request->options + i, request->option_count - i);
        add_flag(out, flag);
    }
    for (size_t i = 0; i < request->include_dir_count; i++)
        add_flag(out, (compiler_flag){FLAG_FOLDER, request->include_dirs[i]});
}

/* ---- Outputs ---- */

/* The list is a rule for make. Only our own source has a relative path there. */
void nvcc_read_headers(const char *list, text *out)
{
    for (const char *at = list; *(at += strspn(at, " \n\\"));) {
        bool is_wanted = *at == '/';
        for (; *at && *at != ' ' && *at != '\n'; at++) {
            at += (*at == '\\' && at[1] && strchr(" \t#:", at[1])) || (*at == '$' && at[1] == '$');
            text_append(out, at, is_wanted);
        }
        text_append(out, "", is_wanted);
    }
}

/* __nv_static_<length>_<name>_ */
const char *nvcc_skip_static_prefix(const char *symbol)
{
    const char *digits = string_after(symbol, "__nv_static_");
    char *name = NULL;
    size_t length = digits ? strtoul(digits, &name, 10) + strlen("__") : 0;
    return length && strnlen(name, length) == length ? name + length : symbol;
}

void nvcc_drop_static_prefixes(text *ptx)
{
    size_t kept = 0;
    for (const char *at = text_string(ptx); *(at = nvcc_skip_static_prefix(at));)
        ptx->data[kept++] = *at++;
    if (ptx->data)
        ptx->data[ptx->length = kept] = '\0';
}

/* `at` is like "3 = generic(symbol);". */
static void read_symbol(const compile_job *job, const char *at, char **symbols)
{
    char *rest;
    size_t index = strtoul(at, &rest, 10);
    at = rest;
    if (!string_take(&at, " = ") || index >= job->name_count || symbols[index])
        return;
    string_take(&at, "generic(");
    symbols[index] = strndup(at, strcspn(at, ");\n"));
}

static void read_line(const compile_job *job, const char *line, size_t length, const char *folder,
                      char **symbols, text *out)
{
    bool is_ours = *line == '.' && memmem(line, length, PROBE_PREFIX, strlen(PROBE_PREFIX));
    const char *found = NULL;
    if (is_ours && string_after(line, ".b64 ")) { /* in debug information */
        text_add(out, ".b64 0\n");
    } else if (is_ours) {
        if ((found = memmem(line, length, NAME_VARIABLE, strlen(NAME_VARIABLE))))
            read_symbol(job, found + strlen(NAME_VARIABLE), symbols);
    } else if (string_after(line, "\t.file") &&
               (found = memmem(line, length, folder, strlen(folder)))) {
        size_t before = (size_t)(found - line), removed = strlen(folder) + 1;
        text_append(out, line, before);
        text_append(out, found + removed, length - before - removed);
    } else {
        text_append(out, line, length);
    }
}

pk_status nvcc_read_ptx(const compile_job *job, const char *ptx, const char *folder,
                        compile_output *out)
{
    char **symbols = out->symbols = (char **)calloc(job->name_count + 1, sizeof *symbols);
    if (!symbols)
        return error_no_memory();
    text kept = {0};
    for (size_t length; *ptx; ptx += length) {
        length = strcspn(ptx, "\n");
        length += ptx[length] == '\n';
        read_line(job, ptx, length, folder, symbols, &kept);
    }
    out->ptx = kept.data;
    pk_status status = text_status(&kept);
    for (size_t i = 0; i < job->name_count; i++) {
        if (status == PK_OK && !symbols[i])
            status =
                error_set(PK_ERR_COMPILE,
                          JOB_NAME_FILE "(1): error: it is no function\n  " JOB_NAME_QUOTE "%s\"",
                          job->names[i]);
    }
    for (size_t i = 0; i < job->name_count && status != PK_OK; i++) {
        free(symbols[i]);
        symbols[i] = NULL;
    }
    return status;
}

void nvcc_quote_names(const compile_job *job, text *log)
{
    static const char place[] = JOB_NAME_FILE "(";
    size_t end = log->length;
    for (const char *at = text_string(log); (at = strstr(at, place)) && at < log->data + end;) {
        char *rest;
        size_t line = strtoul(at + strlen(place), &rest, 10), offset = (size_t)(rest - log->data);
        if (string_after(rest, "): error") && line >= 1 && line <= job->name_count)
            text_format(log, "\n" PROBE_PREFIX JOB_NAME_QUOTE "%s\"", job->names[line - 1]);
        at = log->data + offset;
    }
}
