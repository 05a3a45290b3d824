/* bench.c: polykern bench [NAME...]. The suite itself is in benchmarks/. */
#include "cli.h"
#include "suite/suite.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

enum { MAX_RUNS = 100000, MAX_NAMES = 40 };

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

/* Adds each name of a comma-separated list to *set. Returns an exit status. */
static int choose(const char *what, const char *list, const char *const *names, unsigned *set)
{
    for (const char *word = list; word; word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
        size_t length = strcspn(word, ","), i = 0;
        while (names[i] && (strlen(names[i]) != length || strncmp(names[i], word, length) != 0))
            i++;
        if (!names[i]) {
            char choices[512] = "";
            for (size_t k = 0, used = 0; names[k] && used < sizeof choices; k++)
                used += (size_t)snprintf(choices + used, sizeof choices - used, " %s", names[k]);
            return report(EXIT_USAGE, "unknown %s '%.*s'; there are:%s", what, (int)length, word,
                          choices);
        }
        *set |= BIT(i);
    }
    return EXIT_SUCCESS;
}

static int choose_benchmarks(const char *const *operands, unsigned *set)
{
    enum { GROUPS = EVICTION }; /* which has one benchmark, of its own name */
    const char *names[MAX_NAMES] = {NULL};
    memcpy((void *)names, (const void *)group_names, GROUPS * sizeof *names);
    for (size_t i = 0; benchmarks[i].name; i++)
        names[GROUPS + i] = benchmarks[i].name;
    unsigned chosen = 0;
    for (; *operands; operands++)
        if (choose("benchmark", *operands, names, &chosen) != EXIT_SUCCESS)
            return EXIT_USAGE;
    *set = chosen >> GROUPS | (chosen & BIT(HOST_LANGUAGES) ? BIT(LANGUAGES) : 0);
    for (size_t i = 0; benchmarks[i].name; i++)
        if (benchmarks[i].group != EVICTION && (chosen & BIT(benchmarks[i].group)))
            *set |= BIT(i);
    return EXIT_SUCCESS;
}

static int read_selection(const command_line *line, selection *out)
{
    *out = (selection){.python = command_line_flag(line, "python"),
                       .settings = (const char *const *)line->settings};
    int status = choose_benchmarks(line->operands + 1, &out->benchmarks);
    for (const flag_use *use = line->flags; status == EXIT_SUCCESS && use->name; use++) {
        if (strcmp(use->name, "size") == 0) {
            status = choose("size", use->value, size_names, &out->sizes);
        } else if (strcmp(use->name, "memory") == 0) {
            status = choose("memory", use->value, memory_names, &out->memories);
        } else if (strcmp(use->name, "contender") == 0) {
            status = choose("contender", use->value, contender_names, &out->contenders);
        } else if (strcmp(use->name, "runs") == 0) {
            char *end;
            long runs = strtol(use->value, &end, 10);
            if (*end || runs < 1 || runs > MAX_RUNS)
                return report(EXIT_USAGE, "--runs takes a number from 1 to %d, not '%s'", MAX_RUNS,
                              use->value);
            out->runs = (int)runs;
        }
    }
    return status;
}

static int list_benchmarks(void)
{
    for (const benchmark *b = benchmarks; b->name; b++) {
        printf("%-12s %s\n%12s", b->name, b->summary, "");
        for (int i = 0; i < CONTENDER_COUNT; i++)
            if (b->contenders & BIT(i))
                printf(" %s", contender_names[i]);
        putchar('\n');
    }
    printf("%-12s %s\n%12s", "languages", "A launch, an element and a bulk copy from each", "");
    for (int i = LANGUAGE_C; contender_names[i]; i++)
        printf(" %s", contender_names[i]);
    putchar('\n');
    return EXIT_SUCCESS;
}

static bool write_json(const json_t *results, FILE *file)
{
    return json_dumpf(results, file, JSON_INDENT(1) | JSON_REAL_PRECISION(6)) == 0 &&
           fputc('\n', file) != EOF;
}

static int cannot_write(const char *path)
{
    return report(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
}

static int publish(const json_t *results, const char *path)
{
    if (!json_array_size(json_object_get(results, "rows")))
        return report(EXIT_USAGE, "no benchmark has that size, memory and contender");
    int status = report_failures(results) ? EXIT_FAILURE : EXIT_SUCCESS;
    if (path && strcmp(path, "-") == 0)
        return write_json(results, stdout) ? status : EXIT_FAILURE;
    report_print(results, stdout);
    if (!path)
        return status;
    FILE *file = fopen(path, "we");
    bool is_written = file && write_json(results, file);
    return file && fclose(file) == 0 && is_written ? status : cannot_write(path);
}

/* Finds out before the long run, and leaves an earlier report as it is. */
static bool can_write(const char *path)
{
    FILE *created = fopen(path, "wxe"), *file = created ? created : fopen(path, "ae");
    if (file)
        fclose(file);
    if (created)
        remove(path);
    return file != NULL;
}

/* As in the library, a number after the dot is no extension. */
static bool has_other_extension(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return dot && dot != name && dot[strspn(dot, ".0123456789_-")] && strcasecmp(dot, ".json") != 0;
}

static int run(const command_line *line)
{
    selection chosen;
    int status = read_selection(line, &chosen);
    if (status != EXIT_SUCCESS)
        return status;
    if (command_line_flag(line, "list"))
        return list_benchmarks();
    const char *path = command_line_flag(line, "json");
    if (path && has_other_extension(path))
        return report(EXIT_USAGE, "cannot write %s: the report is saved as .json", path);
    if (path && strcmp(path, "-") != 0 && !can_write(path))
        return cannot_write(path);

    json_t *results;
    pk_status opened = suite_run(&chosen, &results);
    if (opened != PK_OK)
        return report(opened == PK_ERR_NAME || opened == PK_ERR_VALUE ? EXIT_USAGE : EXIT_FAILURE,
                      "%s", pk_last_error());
    status = publish(results, path);
    json_decref(results);
    return status;
}

const command bench_command = {
    .name = "bench",
    .usage = "[NAME...]",
    .max_operands = SIZE_MAX,
    .summary = "Time polykern against hand-written CUDA and CuPy.",
    .flags = flags,
    .run_line = run,
};
