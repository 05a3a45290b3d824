/* path.h: finds the programs that the suite starts. */
#ifndef BENCH_PATH_H
#define BENCH_PATH_H

#include <limits.h>
#include <stdbool.h>

/* `relative` starts from the folder of this program. */
bool path_exists_nearby(const char *relative, char path[PATH_MAX]);

/* Keeps the programs that are started, and those that they start, out of the working directory. */
void path_drop_relative_folders(void);

/* Looks in the absolute folders of PATH. */
bool path_find_program(const char *name, char path[PATH_MAX]);

#endif
