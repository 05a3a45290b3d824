/* main.c: polykern-bench, the program that `polykern bench` runs.
 *
 * The command has already checked the options' names, and passes each as --name=value. An option
 * that is not the suite's own is a setting for pk_open(). */
#include "suite/suite.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { EXIT_USAGE = 2, EXIT_INTERRUPTED = 130, MAX_RUNS = 100000, MAX_NAMES = 64 };

typedef struct {
    selection chosen;
    const char *json_path; /* NULL if no JSON is wanted */
    bool wants_list;
} request;

/* Writes an error as the polykern command does, and returns `exit_status`. */
__attribute__((format(printf, 2, 3))) static int fail(int exit_status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    fputs("polykern: ", stderr);
    vfprintf(stderr, format, args);
    fputs(exit_status == EXIT_USAGE ? "\nSee 'polykern --help'.\n" : "\n", stderr);
    va_end(args);
    return exit_status;
}

/* ---- Arguments ---- */

/* Adds each name of a comma-separated list to *set. Returns an exit status. */
static int choose(const char *what, const char *list, const char *const *names, bit_set *set)
{
    for (const char *word = list; word; word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
        size_t length = strcspn(word, ","), i = 0;
        while (names[i] && (strlen(names[i]) != length || strncmp(names[i], word, length) != 0))
            i++;
        if (!names[i]) {
            char choices[1024] = "";
            for (size_t k = 0, used = 0; names[k] && used < sizeof choices; k++)
                used += (size_t)snprintf(choices + used, sizeof choices - used, " %s", names[k]);
            return fail(EXIT_USAGE, "unknown %s '%.*s'; there are:%s", what, (int)length, word,
                        choices);
        }
        *set |= BIT(i);
    }
    return EXIT_SUCCESS;
}

static int choose_benchmarks(char *const *operands, bit_set *set)
{
    enum { GROUPS = EVICTION }; /* The last group needs no entry: its one benchmark has its name. */
    const char *names[MAX_NAMES] = {NULL};
    memcpy((void *)names, (const void *)group_names, GROUPS * sizeof *names);
    for (size_t i = 0; benchmarks[i].name; i++)
        names[GROUPS + i] = benchmarks[i].name;
    bit_set chosen = 0;
    for (; *operands; operands++)
        if (choose("benchmark", *operands, names, &chosen) != EXIT_SUCCESS)
            return EXIT_USAGE;
    *set = chosen >> GROUPS | (chosen & BIT(HOST_LANGUAGES) ? BIT(LANGUAGES) : 0);
    for (size_t i = 0; benchmarks[i].name; i++)
        if (benchmarks[i].group != EVICTION && (chosen & BIT(benchmarks[i].group)))
            *set |= BIT(i);
    return EXIT_SUCCESS;
}

static int read_runs(const char *text, int *out)
{
    char *end;
    long runs = strtol(text, &end, 10);
    if (*end || runs < 1 || runs > MAX_RUNS)
        return fail(EXIT_USAGE, "--runs takes a number from 1 to %d, not '%s'", MAX_RUNS, text);
    *out = (int)runs;
    return EXIT_SUCCESS;
}

/* The value, if `option` is name=value. Otherwise NULL. */
static const char *value_of(const char *option, const char *name)
{
    size_t length = strlen(name);
    return strncmp(option, name, length) == 0 && option[length] == '=' ? option + length + 1 : NULL;
}

/* `settings` is long enough for every argument. Returns an exit status. */
static int read_arguments(char *const *word, const char **settings, request *out)
{
    selection *chosen = &out->chosen;
    int status = EXIT_SUCCESS;
    while (status == EXIT_SUCCESS && *word && strncmp(*word, "--", 2) == 0) {
        const char *option = *word++ + 2, *value;
        if (!*option)
            break;
        if (value_of(option, "list"))
            out->wants_list = true;
        else if ((value = value_of(option, "size")))
            status = choose("size", value, size_names, &chosen->sizes);
        else if ((value = value_of(option, "memory")))
            status = choose("memory", value, memory_names, &chosen->memories);
        else if ((value = value_of(option, "contender")))
            status = choose("contender", value, contender_names, &chosen->contenders);
        else if ((value = value_of(option, "runs")))
            status = read_runs(value, &chosen->runs);
        else if ((value = value_of(option, "json")))
            out->json_path = value;
        else if ((value = value_of(option, "python")))
            chosen->python = value;
        else if (strchr(option, '='))
            *settings++ = option;
        else
            status = fail(EXIT_USAGE, "run this program as 'polykern bench --%s'", option);
    }
    return status == EXIT_SUCCESS ? choose_benchmarks(word, &chosen->benchmarks) : status;
}

/* ---- Output ---- */

static int list_benchmarks(void)
{
    for (const benchmark *b = benchmarks; b->name; b++) {
        printf("%-12s %s\n%12s", b->name, b->summary, "");
        for (int i = 0; contender_names[i]; i++)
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
    return fail(EXIT_FAILURE, "cannot write %s: %s", path, strerror(errno));
}

static int publish(const json_t *results, const char *path)
{
    if (!json_array_size(json_object_get(results, "rows")))
        return fail(EXIT_USAGE, "no benchmark has that size, memory and contender");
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

/* Checked before the long run. It changes no existing file, and leaves no new one. */
static bool can_write(const char *path)
{
    FILE *created = fopen(path, "wxe"), *file = created ? created : fopen(path, "ae");
    if (file)
        fclose(file);
    if (created)
        remove(path);
    return file != NULL;
}

/* As in the library, a suffix such as ".1" does not count as an extension. */
static bool has_other_extension(const char *path)
{
    const char *name = basename(path), *dot = strrchr(name, '.');
    return dot && dot != name && dot[strspn(dot, ".0123456789_-")] && strcasecmp(dot, ".json") != 0;
}

static int run(const selection *chosen, const char *path)
{
    if (path && has_other_extension(path))
        return fail(EXIT_USAGE, "cannot write %s: the report is saved as .json", path);
    if (path && strcmp(path, "-") != 0 && !can_write(path))
        return cannot_write(path);

    json_t *results;
    pk_status opened = suite_run(chosen, &results);
    if (opened != PK_OK)
        return fail(opened == PK_ERR_NAME || opened == PK_ERR_VALUE ? EXIT_USAGE : EXIT_FAILURE,
                    "%s", pk_last_error());
    int status = publish(results, path);
    json_decref(results);
    return status;
}

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    _exit(EXIT_INTERRUPTED);
}

int main(int argc, char **argv)
{
    /* A shell has its background jobs ignore Ctrl-C, and that must last. */
    if (signal(SIGINT, SIG_IGN) != SIG_IGN)
        signal(SIGINT, on_interrupt);
    const char **settings = (const char **)host_alloc((size_t)argc, sizeof *settings);
    request asked = {.chosen.settings = settings};
    int status = read_arguments(argv + (argc > 0), settings, &asked);
    if (status == EXIT_SUCCESS)
        status = asked.wants_list ? list_benchmarks() : run(&asked.chosen, asked.json_path);
    free((void *)settings);
    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout)))
        return cannot_write("to standard output");
    return status;
}
