/* loader.c: dlopen() by name, but without the relative entries of LD_LIBRARY_PATH.
 *
 * The usual `LD_LIBRARY_PATH=/x:$LD_LIBRARY_PATH` leaves an empty entry, which the loader takes for
 * the working directory. */
#include "backend/cuda/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Searches either the absolute or the relative entries for the library, and gives its `path`. */
static bool find_on_path(const char *soname, bool absolute, char path[PATH_MAX])
{
    const char *entry = secure_getenv("LD_LIBRARY_PATH");
    if (!entry || !*entry)
        return false;
    for (;; entry++) {
        int length = (int)strcspn(entry, ":;");
        if ((*entry == '/') == absolute &&
            snprintf(path, PATH_MAX, "%.*s%s/%s", length, entry, length ? "" : ".", soname) <
                PATH_MAX &&
            access(path, F_OK) == 0)
            return true;
        entry += length;
        if (!*entry)
            return false;
    }
}

void *loader_open(const char *soname, const char **why)
{
    char path[PATH_MAX];
    const char *name = soname;
    if (find_on_path(soname, false, path)) {
        if (!find_on_path(soname, true, path)) {
            *why = "LD_LIBRARY_PATH has a relative entry that holds it, and such a copy is "
                   "never loaded: make the entry absolute, or remove it";
            return NULL;
        }
        name = path;
    }
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    *why = library ? NULL : dlerror();
    /* The message starts with the file at fault: a full path once one was found. */
    if (*why && strncmp(*why, soname, strlen(soname)) == 0)
        *why = NULL;
    return library;
}
