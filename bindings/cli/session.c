/* session.c: one context, from open to close, and Ctrl-C.
 *
 * While a script runs, the first Ctrl-C asks it to stop through the `interrupted`
 * hook. A second one, or one at any other time, ends the process at once. */
#include "cli.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_bool script_is_running, was_interrupted;

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    if (!script_is_running || atomic_exchange(&was_interrupted, true))
        _exit(EXIT_INTERRUPTED);
}

void session_catch_interrupts(void)
{
    /* A shell has its background jobs ignore Ctrl-C. */
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_handler = on_interrupt};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
}

static bool interrupted(void *user)
{
    (void)user;
    return was_interrupted;
}

/* As the builtin would, so that `eval X` and `print(X)` agree. */
static pk_status print_value(pk_context *context, pk_value value)
{
    pk_value print, nothing;
    pk_status status = pk_eval(context, "::print", &print);
    if (status == PK_OK)
        status = pk_call(print, &value, 1, &nothing);
    pk_release(print);
    return status;
}

static pk_status run_to_end(pk_context *context, const char *source, bool prints_value)
{
    pk_value value;
    pk_status status = pk_eval(context, source, &value);
    if (status == PK_OK)
        status = pk_synchronize(context);
    if (status == PK_OK && prints_value && value.tag != PK_NIL)
        status = print_value(context, value);
    pk_release(value);
    return status;
}

int session_run(const char *const *settings, const char *name, const char *source,
                bool prints_value)
{
    const pk_hooks hooks = {.size = sizeof hooks, .interrupted = interrupted};
    pk_context *context;
    pk_status status = pk_open(settings, &hooks, &context);
    if (status != PK_OK) {
        bool is_bad_option = status == PK_ERR_NAME || status == PK_ERR_VALUE;
        return report(is_bad_option ? EXIT_USAGE : EXIT_FAILURE, "%s", pk_last_error());
    }

    script_is_running = true;
    status = run_to_end(context, source, prints_value);
    script_is_running = false;
    if (was_interrupted) {
        /* Closing would wait for the very kernel that the user gave up on. */
        _exit(report(EXIT_INTERRUPTED, "interrupted"));
    }
    int exit_status = status == PK_OK ? EXIT_SUCCESS : report_script_error(name);
    if (pk_close(context) != PK_OK)
        exit_status = report_script_error(name);
    return exit_status;
}
