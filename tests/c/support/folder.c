#include "support/folder.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk)
{
    (void)about, (void)kind, (void)walk;
    return remove(path);
}

int folder_leave_and_remove(const char *path)
{
    return chdir("/") || nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}
