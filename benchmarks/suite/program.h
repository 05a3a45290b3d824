/* program.h: finds, starts and reads the programs that the suite runs. */
#ifndef BENCH_PROGRAM_H
#define BENCH_PROGRAM_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

/* Resolves `relative` against this program's folder. False if it is missing or untrusted. */
bool program_nearby_path(const char *relative, char path[PATH_MAX]);

/* Edits PATH, so that no descendant process finds a program in the working directory. */
void program_drop_relative_folders(void);

bool program_is_on_path(const char *name);

typedef struct {
    pid_t process; /* 0 if it is not running */
    int channel;   /* our end of a socket pair */
} program;

/* The program's descriptor `channel_fd` becomes the other end of the channel. Unless that is its
 * standard output, it prints to our standard error. If `shared_fd` is not -1, it becomes the
 * program's descriptor 3. Returns an errno value. */
int program_start(program *out, const char *const *words, int channel_fd, int shared_fd);

/* Reads the channel to its end, or with `is_one_line` to the end of a line. The caller frees the
 * text. Returns NULL if the program stays silent for minutes. */
char *program_read(const program *, bool is_one_line);

/* Closes the channel, and returns how the program ended, as waitpid() tells it. */
int program_end(program *, bool kills);

#endif
