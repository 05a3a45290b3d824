/* exit_status.c: changes the status from an exit handler.
 *
 * Python, R and Java settle their status before their own exit hooks run, and give those no way to
 * change it. All of them end in exit(). glibc lets a handler call that again: the other handlers
 * still run, streams are flushed, and the last status counts. */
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
