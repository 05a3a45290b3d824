/* machine.h: how much of the machine this process may use. A container's limits count. */
#ifndef CORE_OS_MACHINE_H
#define CORE_OS_MACHINE_H

#include <stddef.h>

/* Returns the number at index `place` in the file's first line, or 0 if there is none. */
long machine_read_number(const char *path, int place);

size_t machine_memory_bytes(void);

/* The lowest memory limit of the process's control groups and their ancestors; SIZE_MAX if there
 * is none. The arguments are the paths of /proc/self/cgroup and /sys/fs/cgroup. */
size_t machine_memory_limit(const char *membership, const char *root);

#endif
