/* repl_history.c: the history file, which only its owner can read. Each line is appended as it is
 * typed, so neither a crash nor a second session loses any. */
#include "repl.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The name carries the format's version. */
#define HISTORY_FILE "polykern/history-1"

static char *find_path(void)
{
    const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
    if (state && *state == '/')
        return formatted("%s/" HISTORY_FILE, state);
    return home && *home == '/' ? formatted("%s/.local/state/" HISTORY_FILE, home) : NULL;
}

static FILE *open_private(char *path, int flags)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    int descriptor = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0600);
    return descriptor < 0 ? NULL : checked(fdopen(descriptor, "a+"));
}

/* Returns the number of lines. If `copy` is set, it gets those after the first `skipped`. If
 * `enter` is set, it gets all others. */
static size_t read_lines(FILE *file, size_t skipped, void (*enter)(const char *), FILE *copy)
{
    char *line = NULL;
    size_t capacity = 0, count = 0;
    fseek(file, 0, SEEK_SET);
    while (getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        if (count++ >= skipped && copy)
            fprintf(copy, "%s\n", line);
        else if (enter)
            enter(line);
    }
    free(line);
    return count;
}

FILE *history_open(void (*enter)(const char *line))
{
    char *path = find_path();
    FILE *file = path ? open_private(path, 0) : NULL;
    if (path && !file)
        report(EXIT_SUCCESS, "history will not be kept: %s: %s", path, strerror(errno));
    size_t count = file ? read_lines(file, 0, enter, NULL) : 0;
    if (count > 4 * HISTORY_LINES) {
        char *draft = formatted("%s.%d", path, (int)getpid());
        FILE *shorter = open_private(draft, O_EXCL), *unused = shorter;
        if (shorter && read_lines(file, count - HISTORY_LINES, NULL, shorter) &&
            fflush(shorter) == 0 && rename(draft, path) == 0) {
            unused = file;
            file = shorter;
        }
        if (unused)
            fclose(unused);
        unlink(draft);
        free(draft);
    }
    free(path);
    return file;
}
