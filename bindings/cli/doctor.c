/* doctor.c: polykern doctor. The exit status depends only on whether the test kernel runs. */
#include "cli.h"

#include <stdio.h>
#include <string.h>

enum { NAME_WIDTH = 10, STATE_WIDTH = 9, THREADS = 64 };

static const char test_script[] =
    "source = \"__global__ void square(int *x) { x[threadIdx.x] = threadIdx.x * threadIdx.x; }\"\n"
    "x = int[64]\n"
    "buildkernel(source, \"square\")(1, len(x))(x)\n"
    "x\n";

static const flag_def flags[] = {
    {"bandwidth", 0, NULL,
     "only measure the devices' links, and print the CSV or write it to FILE"},
    {NULL},
};

static void print_row(const char *name, const char *state, const char *lines)
{
    printf("%-*s%-*s", NAME_WIDTH, name, STATE_WIDTH, state);
    for (; *lines; lines++) {
        putchar(*lines);
        if (*lines == '\n')
            printf("%*s", NAME_WIDTH + STATE_WIDTH, "");
    }
    putchar('\n');
    fflush(stdout); /* A broken driver may hang the next step. */
}

static int print_report(const char *const *settings)
{
    pk_value rows;
    int exit_status = session_call_tool(settings, "TOOLS::survey", NULL, 0, &rows);
    if (exit_status == EXIT_SUCCESS)
        printf("polykern %s\n\n", pk_version());
    for (int64_t i = 0; i < length_of(rows); i++) {
        pk_value row = item(rows, i);
        print_row(text_field(row, "name"), field(row, "found").as.i ? "ok" : "missing",
                  text_field(row, "report"));
    }
    pk_release(rows);
    return exit_status;
}

/* Returns the error message, or NULL on success. */
static const char *run_test_kernel(pk_context *context)
{
    pk_value squares, square;
    const char *problem = pk_eval(context, test_script, &squares) == PK_OK ? NULL : pk_last_error();
    for (int64_t i = 0; i < THREADS && !problem; i++) {
        if (pk_get(squares, i, &square) != PK_OK)
            problem = pk_last_error();
        else if (square.as.i != i * i)
            problem = "it ran, and gave a wrong result";
    }
    pk_release(squares);
    return problem;
}

static bool is_on_gpu(pk_context *context)
{
    pk_value rows;
    bool found = false;
    pk_options(context, &rows);
    for (int64_t i = 0; i < length_of(rows); i++)
        found |= strcmp(text_field(item(rows, i), "name"), "backend") == 0 &&
                 strcmp(text_field(item(rows, i), "value"), "cuda") == 0;
    pk_release(rows);
    return found;
}

static int check_machine(const char *const *settings)
{
    int exit_status = print_report(settings);
    if (exit_status != EXIT_SUCCESS)
        return exit_status;
    /* A cached kernel would prove nothing about NVRTC. */
    pk_context *context = NULL;
    const char *problem = session_open_with(settings, "cache=off", &context) == PK_OK
                              ? run_test_kernel(context)
                              : pk_last_error();
    if (problem)
        print_row("kernel", "FAILED", problem);
    else
        print_row("kernel", "ok",
                  is_on_gpu(context) ? "compiled, and ran on the GPU"
                                     : "compiled, and ran on the CPU");
    pk_close(context);
    return problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* Writes to standard output if `path` is NULL. */
static pk_status write_bandwidth(pk_context *context, const char *path)
{
    pk_value file = path ? string_of(path) : pk_nil(), rates;
    pk_status status = session_call(context, "TOOLS::bandwidth", &file, path != NULL, &rates);
    if (status == PK_OK && !path)
        fputs(text_of(rates), stdout);
    pk_release(rates);
    pk_release(file);
    return status;
}

static int measure_bandwidth(const char *const *settings, const char *path)
{
    /* Default to all devices. The environment and the command line both override this. */
    const char *devices = getenv("POLYKERN_DEVICES");
    setenv("POLYKERN_DEVICES", "all", !devices || !*devices);
    /* Do not load the old file of rates: it may be missing or damaged. */
    unsetenv("POLYKERN_BANDWIDTH_MATRIX");
    pk_context *context;
    pk_status status = pk_open(settings, NULL, &context);
    if (status != PK_OK)
        return report(status == PK_ERR_VALUE ? EXIT_USAGE : EXIT_FAILURE, "%s", pk_last_error());
    int exit_status = EXIT_SUCCESS;
    if (write_bandwidth(context, path && strcmp(path, "-") != 0 ? path : NULL) != PK_OK)
        exit_status = report(EXIT_FAILURE, "%s", pk_last_error());
    pk_close(context);
    return exit_status;
}

static int run(const command_line *line)
{
    const char *path = line->operands[1];
    if (command_line_flag(line, "bandwidth"))
        return measure_bandwidth(line->settings, path);
    if (path)
        return report(EXIT_USAGE, "unexpected argument '%s': only --bandwidth takes a file", path);
    return check_machine(line->settings);
}

const command doctor_command = {
    .name = "doctor",
    .usage = "[FILE]",
    .max_operands = 1,
    .summary = "Check the driver, NVRTC and the rest, then run a kernel.",
    .flags = flags,
    .run = run,
};
