/* bench.c: polykern bench [NAME...]. It runs polykern-bench, the program in benchmarks/, which is
 * built and installed in the same folder as this one. */
#include "cli.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const flag_def flags[] = {
    {"list", 0, NULL, "list the benchmarks and their contenders, and run nothing"},
    {"size", 0, "small,large", "only these sizes"},
    {"memory", 0, "host,pinned", "only with the data in ordinary, or in pinned or mapped, memory"},
    {"contender", 0, "LIST", "only these, such as polykern,driver-graph"},
    {"runs", 0, "N", "timed runs for each row, in place of as many as suit it"},
    {"json", 0, "FILE", "also write the report as JSON; - writes it in place of the table"},
    {"python", 0, "PROGRAM", "the interpreter for the contenders that are Python"},
    {NULL},
};

/* Returns `program`, each option as --name=value, "--", and the operands.
 * The options are never freed, since the process is about to be replaced or to end. */
static char **arguments_for(char *program, const command_line *line)
{
    size_t count = line->word_count + 2; /* each word gives at most one; then "--" and NULL */
    static char **arguments;             /* keeps them reachable for a leak checker */
    char **next = arguments = (char **)checked(calloc(count, sizeof *arguments));
    *next++ = program;
    for (const flag_use *use = line->flags; use->name; use++)
        *next++ = formatted("--%s=%s", use->name, use->value);
    for (const char **setting = line->settings; *setting; setting++)
        *next++ = formatted("--%s", *setting);
    *next++ = "--";
    memcpy((void *)next, (const void *)(line->operands + 1), line->operand_count * sizeof *next);
    return arguments;
}

static int run(const command_line *line)
{
    char self[PATH_MAX], program[PATH_MAX + sizeof "/polykern-bench"];
    if (!realpath("/proc/self/exe", self))
        return report(EXIT_FAILURE, "cannot find polykern-bench: /proc/self/exe: %s",
                      strerror(errno));
    snprintf(program, sizeof program, "%s/polykern-bench", dirname(self));
    execv(program, arguments_for(program, line));
    return report(EXIT_FAILURE, "cannot run the benchmark suite, %s: %s", program, strerror(errno));
}

const command bench_command = {
    .name = "bench",
    .usage = "[NAME...]",
    .max_operands = SIZE_MAX,
    .summary = "Time polykern against hand-written CUDA, CuPy, JAX and torch.",
    .flags = flags,
    .run = run,
};
