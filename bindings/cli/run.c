/* run.c: polykern run FILE, and polykern eval EXPR. A script runs only once all of it has been
 * read. */
#include "cli.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* The most that pk_eval() accepts. Without a limit, an endless pipe would fill memory. */
enum { MAX_BYTES = 64 << 20 };

/* `start` is the file's text up to its first NUL byte. */
static int report_not_text(const char *name, const char *start)
{
    size_t line = 1;
    for (const char *c = start; *c; c++)
        line += *c == '\n' || (*c == '\r' && c[1] != '\n');
    return report(EXIT_FAILURE,
                  "%s: line %zu has a NUL byte, so this is not UTF-8 text; save it as UTF-8", name,
                  line);
}

static int read_script(FILE *file, const char *name, char **source)
{
    /* Only the pages that are read into take memory. */
    size_t length =
        (*source = calloc(MAX_BYTES + 2, 1)) ? fread(*source, 1, MAX_BYTES + 1, file) : 0;
    if (!*source || ferror(file))
        return report(EXIT_FAILURE, "cannot read %s: %s", name, strerror(errno));
    if (strlen(*source) < length)
        return report_not_text(name, *source);
    if (length > MAX_BYTES)
        return report(EXIT_FAILURE, "%s is longer than %d MiB", name, MAX_BYTES >> 20);
    return EXIT_SUCCESS;
}

static const char *name_of(const char *path)
{
    return strcmp(path, "-") == 0 ? "<stdin>" : path;
}

int run_read_file(const char *path, char **source)
{
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(path, "rb");
    if (!file)
        return report(EXIT_FAILURE, "cannot read %s: %s", path, strerror(errno));
    int status = read_script(file, name_of(path), source);
    if (!is_stdin)
        fclose(file);
    return status;
}

static int run(const command_line *line)
{
    const char *path = line->operands[1];
    char *source = NULL;
    int status = run_read_file(path, &source);
    if (status == EXIT_SUCCESS)
        status = session_run(line->settings, name_of(path), source, line->operands + 2);
    free(source);
    return status;
}

const command run_command = {
    "run", "FILE [ARG...]", 1, SIZE_MAX, "Run the script in FILE; - is standard input.", run};

static int eval(const command_line *line)
{
    return session_run(line->settings, NULL, line->operands[1], line->operands + 2);
}

const command eval_command = {"eval", "EXPR", 1, 1, "Evaluate EXPR and print its value.", eval};
