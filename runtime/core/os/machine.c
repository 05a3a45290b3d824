/* machine.c: reads the limits of control groups (cgroup v1 and v2). */
#include "core/os/machine.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

long machine_read_number(const char *path, int place)
{
    char line[64] = "", *rest = line;
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    long number = 0;
    if (fgets(line, sizeof line, file)) {
        for (int i = 0; i <= place; i++)
            number = strtol(rest, &rest, 10);
    }
    fclose(file);
    return number;
}

/* Checks the group and each of its ancestors. In a container the group's path may not exist, and
 * its limit is then at the root. */
static size_t lowest_limit(const char *root, const char *controller, char *group, const char *file)
{
    size_t lowest = SIZE_MAX;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        char path[PATH_MAX];
        *end = '\0';
        snprintf(path, sizeof path, "%s%s%s/%s", root, controller, group, file);
        long limit = machine_read_number(path, 0);
        if (limit > 0 && (size_t)limit < lowest)
            lowest = (size_t)limit;
    }
    return lowest;
}

size_t machine_memory_limit(const char *membership, const char *root)
{
    char line[PATH_MAX / 2], unified[sizeof line] = "", legacy[sizeof line] = "";
    FILE *file = fopen(membership, "re");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        const char *memory = strstr(line, ":memory:");
        if (strncmp(line, "0::", strlen("0::")) == 0)
            snprintf(unified, sizeof unified, "%s", line + strlen("0::"));
        else if (memory)
            snprintf(legacy, sizeof legacy, "%s", memory + strlen(":memory:"));
    }
    if (file)
        fclose(file);
    size_t first = lowest_limit(root, "", unified, "memory.max");
    size_t second = lowest_limit(root, "/memory", legacy, "memory.limit_in_bytes");
    return first < second ? first : second;
}

size_t machine_memory_bytes(void)
{
    size_t physical = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t limit = machine_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup");
    return limit < physical ? limit : physical;
}
