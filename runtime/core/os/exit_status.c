/* exit_status.c: changes the exit status from an exit handler.
 *
 * Python, R and Java choose their exit status before their own exit hooks run, and the hooks cannot
 * change it. But all of them end by calling exit(), and glibc lets a handler call exit() again. The
 * other handlers still run, streams are flushed, and the last status is used. */
#include "core/os/exit_status.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* A child of fork() inherits the handler, but not the failure. */
static _Atomic pid_t failed_process;

static void replace_success(int status, void *unused)
{
    (void)unused;
    if (status == EXIT_SUCCESS && failed_process == getpid())
        exit(EXIT_FAILURE);
}

void exit_status_fail(void)
{
    if (atomic_exchange(&failed_process, getpid()) != getpid())
        on_exit(replace_success, NULL);
}
