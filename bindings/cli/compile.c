/* compile.c: polykern compile SOURCE... -o OUT. This file finds the sources, and the library does
 * the rest. The sources are sorted, so the bundle does not depend on the order in which a folder
 * lists them. */
#include "build_flags.h"
#include "values.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

typedef struct {
    char **paths;
    size_t count;
} source_list;

static int add_source(source_list *sources, const char *path)
{
    char **paths = (char **)reallocarray((void *)sources->paths, sources->count + 1, sizeof *paths);
    if (paths)
        sources->paths = paths;
    if (!paths || !(paths[sources->count] = strdup(path)))
        return report(EXIT_FAILURE, "out of memory");
    sources->count++;
    return EXIT_SUCCESS;
}

static int visit(FTS *walk, FTSENT *entry, source_list *sources)
{
    const char *dot = strrchr(entry->fts_name, '.');
    bool is_source = dot && strcasecmp(dot, ".cu") == 0,
         is_operand = entry->fts_level == FTS_ROOTLEVEL;
    if (!is_operand && entry->fts_name[0] == '.') {
        fts_set(walk, entry, FTS_SKIP);
        return EXIT_SUCCESS;
    }
    switch (entry->fts_info) {
    case FTS_D:
    case FTS_DP:
    case FTS_DC:
        return EXIT_SUCCESS;
    case FTS_DNR:
    case FTS_ERR:
    case FTS_NS:
        return report(EXIT_FAILURE, "cannot read %s: %s", entry->fts_path,
                      strerror(entry->fts_errno));
    default:
        if (is_source)
            return add_source(sources, entry->fts_path);
        return is_operand ? report(EXIT_USAGE, "%s is no folder and no .cu file", entry->fts_path)
                          : EXIT_SUCCESS;
    }
}

static int find_sources(const char *operand, source_list *sources)
{
    char *roots[] = {(char *)operand, NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return report(EXIT_FAILURE, "cannot read '%s': %s", operand, strerror(errno));
    size_t before = sources->count;
    int status = EXIT_SUCCESS;
    for (FTSENT *entry; status == EXIT_SUCCESS && (entry = fts_read(walk));)
        status = visit(walk, entry, sources);
    fts_close(walk);
    if (status == EXIT_SUCCESS && sources->count == before)
        return report(EXIT_FAILURE, "%s has no .cu files", operand);
    return status;
}

static const char *without_dot(const char *path)
{
    return strncmp(path, "./", 2) == 0 ? path + 2 : path;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(without_dot(*(char *const *)a), without_dot(*(char *const *)b));
}

static void sort_and_drop_repeats(source_list *sources)
{
    qsort((void *)sources->paths, sources->count, sizeof *sources->paths, compare_paths);
    size_t kept = 1;
    for (size_t i = 1; i < sources->count; i++) {
        if (compare_paths((void *)&sources->paths[i], (void *)&sources->paths[kept - 1]) == 0)
            free(sources->paths[i]);
        else
            sources->paths[kept++] = sources->paths[i];
    }
    sources->count = kept;
}

/* The length of the folder that all the sorted sources share. Their names in the bundle omit it. */
static size_t shared_folder_length(const source_list *sources)
{
    const char *first = without_dot(sources->paths[0]);
    const char *last = without_dot(sources->paths[sources->count - 1]);
    size_t length = 0;
    for (size_t i = 0; first[i] && first[i] == last[i]; i++)
        if (first[i] == '/')
            length = i + 1;
    return length;
}

static int add_sources(request *to, source_list *sources)
{
    const char **names = (const char **)calloc(sources->count + 1, sizeof *names);
    if (!names || !sources->count) {
        free((void *)names);
        return report(EXIT_FAILURE, "out of memory");
    }
    sort_and_drop_repeats(sources);
    size_t skipped = shared_folder_length(sources);
    for (size_t i = 0; i < sources->count; i++)
        names[i] = without_dot(sources->paths[i]) + skipped;
    request_add_strings(to, "paths", (const char *const *)sources->paths, sources->count);
    request_add_strings(to, "names", names, sources->count);
    free((void *)names);
    return EXIT_SUCCESS;
}

static void print_outcome(pk_value outcome)
{
    for (const char *line = text_field(outcome, "warnings"); *line;) {
        int length = (int)strcspn(line, "\n");
        report(EXIT_SUCCESS, "warning: %.*s", length, line);
        line += length + (line[length] != '\0');
    }
    int64_t kernels = field(outcome, "kernels").as.i;
    printf("%s: %" PRId64 " kernel%s; %" PRId64 " built, %" PRId64 " up to date\n",
           text_field(outcome, "output"), kernels, kernels == 1 ? "" : "s",
           field(outcome, "built").as.i, field(outcome, "reused").as.i);
}

static int compile(const command_line *line, source_list *sources, long jobs)
{
    request wanted = {0};
    int status = add_sources(&wanted, sources);
    if (status != EXIT_SUCCESS)
        return status;
    request_add_build_flags(&wanted, line);
    request_add_string(&wanted, "output", command_line_flag(line, "output"));
    request_add_string(&wanted, "embed", command_line_flag(line, "embed"));
    request_add(&wanted, "jobs", jobs ? pk_int(jobs) : pk_nil());
    pk_value outcome;
    status = request_send(&wanted, line, "TOOLS::compile", &outcome);
    if (status == EXIT_SUCCESS)
        print_outcome(outcome);
    pk_release(outcome);
    return status;
}

static int run(const command_line *line)
{
    if (!command_line_flag(line, "output"))
        return report(EXIT_USAGE, "compile needs -o OUT");
    const char *given = command_line_flag(line, "jobs");
    char *end = NULL;
    long jobs = given ? strtol(given, &end, 10) : 0;
    if (given && (*end || jobs < 1 || jobs > INT32_MAX))
        return report(EXIT_USAGE, "--jobs takes a number from 1 up, not '%s'", given);

    source_list sources = {0};
    int status = EXIT_SUCCESS;
    for (size_t i = 1; i < line->operand_count && status == EXIT_SUCCESS; i++)
        status = find_sources(line->operands[i], &sources);
    if (status == EXIT_SUCCESS)
        status = compile(line, &sources, jobs);
    while (sources.count)
        free(sources.paths[--sources.count]);
    free((void *)sources.paths);
    return status;
}

static const flag_def flags[] = {
    {"output", 'o', "OUT", "The bundle to write; a folder gets kernels.pkb. Required."},
    {"embed", 0, "FILE.c", "Also write the bundle as C, to link into a program."},
    {"jobs", 'j', "N", "How many compiles run at once. Default: one for each processor."},
    BUILD_FLAGS,
    {NULL},
};

const command compile_command = {"compile",
                                 "SOURCE...",
                                 1,
                                 SIZE_MAX,
                                 "Compile .cu files, or folders of them, into a bundle.",
                                 .flags = flags,
                                 .run_line = run};
