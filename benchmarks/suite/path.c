/* path.c: see path.h. */
#include "suite/path.h"

#include "suite/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool path_exists_nearby(const char *relative, char path[PATH_MAX])
{
    char program[PATH_MAX] = "";
    char *slash = readlink("/proc/self/exe", program, PATH_MAX - 1) > 0 ? strrchr(program, '/') : 0;
    if (slash)
        *slash = '\0';
    /* The parent folder may be /tmp, where anyone can leave a file, so check the owner. */
    struct stat own, found;
    return slash && snprintf(path, PATH_MAX, "%s/%s", program, relative) < PATH_MAX &&
           stat(program, &own) == 0 && lstat(path, &found) == 0 && access(path, F_OK) == 0 &&
           (found.st_uid == own.st_uid || found.st_uid == geteuid());
}

void path_drop_relative_folders(void)
{
    const char *rest = getenv("PATH");
    if (!rest)
        return;
    char *kept = host_alloc(strlen(rest) + 2, 1), *end = kept;
    for (; *rest; rest += *rest == ':') {
        int length = (int)strcspn(rest, ":");
        if (*rest == '/')
            end += sprintf(end, ":%.*s", length, rest);
        rest += length;
    }
    setenv("PATH", end > kept ? kept + 1 : "/dev/null", true);
    free(kept);
}

bool path_find_program(const char *name, char path[PATH_MAX])
{
    for (const char *rest = getenv("PATH"); rest && *rest; rest += *rest == ':') {
        int length = (int)strcspn(rest, ":");
        if (*rest == '/' && snprintf(path, PATH_MAX, "%.*s/%s", length, rest, name) < PATH_MAX &&
            access(path, X_OK) == 0)
            return true;
        rest += length;
    }
    return false;
}
