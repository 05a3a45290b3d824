/* compile.c: polykern compile SOURCE... -o OUT. This file finds the sources, and the library does
 * the rest. The sources are sorted, so the bundle does not depend on the order in which a folder
 * lists them. */
#include "build_flags.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static int visit(FTS *walk, FTSENT *entry, list_draft *sources)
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
            draft_add(sources, string_of(entry->fts_path));
        else if (is_operand)
            return report(EXIT_USAGE, "%s is no folder and no .cu file", entry->fts_path);
        return EXIT_SUCCESS;
    }
}

static int find_sources(const char *operand, list_draft *sources)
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

static const char *without_dot(pk_value path)
{
    return text_of(path) + (strncmp(text_of(path), "./", 2) == 0 ? 2 : 0);
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(without_dot(*(const pk_value *)a), without_dot(*(const pk_value *)b));
}

/* The length of the folder that all the sorted sources share. Their names in the bundle omit it. */
static size_t shared_folder_length(const list_draft *sources)
{
    const char *first = without_dot(sources->items[0]);
    const char *last = without_dot(sources->items[sources->count - 1]);
    size_t length = 0;
    for (size_t i = 0; first[i] && first[i] == last[i]; i++)
        if (first[i] == '/')
            length = i + 1;
    return length;
}

/* Adds each source once. */
static void add_sources(request *to, const list_draft *sources)
{
    qsort(sources->items, sources->count, sizeof *sources->items, compare_paths);
    size_t skipped = shared_folder_length(sources);
    list_draft paths = {0}, names = {0};
    for (const pk_value *path = sources->items; path < sources->items + sources->count; path++) {
        if (path > sources->items && compare_paths(path, path - 1) == 0)
            continue;
        draft_add(&paths, pk_retain(*path));
        draft_add(&names, string_of(without_dot(*path) + skipped));
    }
    request_add(to, "paths", draft_finish(&paths));
    request_add(to, "names", draft_finish(&names));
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

static int compile(const command_line *line, list_draft *sources, long jobs)
{
    request wanted = {0};
    add_sources(&wanted, sources);
    request_add_build_flags(&wanted, line);
    request_add_string(&wanted, "output", command_line_flag(line, "output"));
    request_add_string(&wanted, "embed", command_line_flag(line, "embed"));
    request_add(&wanted, "jobs", jobs ? pk_int(jobs) : pk_nil());
    pk_value outcome;
    int status = request_send(&wanted, line, "TOOLS::compile", &outcome);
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

    list_draft sources = {0};
    int status = EXIT_SUCCESS;
    for (size_t i = 1; i < line->operand_count && status == EXIT_SUCCESS; i++)
        status = find_sources(line->operands[i], &sources);
    if (status == EXIT_SUCCESS)
        status = sources.count ? compile(line, &sources, jobs)
                               : report(EXIT_USAGE, "compile needs a source");
    pk_release(draft_finish(&sources));
    return status;
}

static const flag_def flags[] = {
    {"output", 'o', "OUT", "The bundle to write; a folder gets kernels.pkb. Required."},
    {"embed", 0, "FILE.c", "Also write the bundle as C, to link into a program."},
    {"jobs", 'j', "N", "How many compiles run at once. Default: one for each processor."},
    BUILD_FLAGS,
    {NULL},
};

const command compile_command = {
    "compile", "SOURCE...", 1, SIZE_MAX, "Compile .cu files, or folders of them, into a bundle.",
    run,       flags};
