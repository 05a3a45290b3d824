/* child.h: runs part of a test in a process of its own, for what a process can do only once. */
#ifndef SUPPORT_CHILD_H
#define SUPPORT_CHILD_H

#include "support/check.h"

typedef struct {
    int status;        /* as a shell gives it: 128 + the signal, if one ended the child */
    char errors[4096]; /* the start of what it wrote on stderr */
} child_result;

/* The child calls exit(0) after `body`. A failed assertion, or a hang, ends it with a signal. */
child_result child_run(void (*body)(void *), void *data);

/* The child must end with status 0, or with EXIT_SKIPPED to skip the test. */
child_result child_must_pass(void (*body)(void *), void *data);

/* The same, and it must write nothing on stderr. */
void child_must_pass_silently(void (*body)(void *), void *data);

#endif
