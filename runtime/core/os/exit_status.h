/* exit_status.h: makes the process fail after an error that could not be reported to any caller. */
#ifndef CORE_OS_EXIT_STATUS_H
#define CORE_OS_EXIT_STATUS_H

/* From here on, exit(0) ends this process with 1. It may be called while the process exits. */
void exit_status_fail(void);

#endif
