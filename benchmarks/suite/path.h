/* path.h: finds the programs that the suite starts. */
#ifndef BENCH_PATH_H
#define BENCH_PATH_H

#include <limits.h>
#include <stdbool.h>

/* Resolves `relative` against this program's folder. False if it is missing or untrusted. */
bool path_exists_nearby(const char *relative, char path[PATH_MAX]);

/* Edits PATH, so that no descendant process finds a program in the working directory. */
void path_drop_relative_folders(void);

/* Looks in the absolute folders of PATH. */
bool path_find_program(const char *name, char path[PATH_MAX]);

#endif
