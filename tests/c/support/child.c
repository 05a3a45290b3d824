#include "support/child.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANG_SECONDS = 300 };

child_result child_run(void (*body)(void *), void *data)
{
    int errors = memfd_create("stderr", MFD_CLOEXEC), status = 0;
    assert_true(errors >= 0);
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        dup2(errors, STDERR_FILENO);
        setenv("CMOCKA_TEST_ABORT", "1", 1); /* or it would go on to the parent's next test */
        alarm(HANG_SECONDS);
        body(data);
        exit(0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    child_result result = {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status)};
    assert_true(pread(errors, result.errors, sizeof result.errors - 1, 0) >= 0);
    close(errors);
    return result;
}

child_result child_must_pass(void (*body)(void *), void *data)
{
    child_result result = child_run(body, data);
    if (result.status == EXIT_SKIPPED)
        skip();
    if (result.status != 0) {
        fprintf(stderr, "%s\n", result.errors);
        fail_msg("the child ended with status %d", result.status);
    }
    return result;
}

void child_must_pass_silently(void (*body)(void *), void *data)
{
    child_result result = child_must_pass(body, data);
    assert_string_equal(result.errors, "");
}
