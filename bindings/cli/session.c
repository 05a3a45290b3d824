/* session.c: one context, from open to close, and Ctrl-C.
 *
 * While a script runs, the first Ctrl-C asks it to stop through the `interrupted`
 * hook. A second one, or one at any other time, ends the process at once,
 * except at the REPL. */
#include "cli.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { POLLS_IN_A_SECOND = 20 };

static atomic_bool script_is_running, was_interrupted, survives_interrupts;
static int polls_until_notice; /* until the closing wait is announced; 0 for never */

static void on_interrupt(int signal_number)
{
    (void)signal_number;
    if (survives_interrupts)
        was_interrupted = true;
    else if (!script_is_running || atomic_exchange(&was_interrupted, true))
        _exit(EXIT_INTERRUPTED);
}

void session_catch_interrupts(void)
{
    /* A shell starts background jobs with SIGINT ignored. Leave it so. */
    struct sigaction action;
    if (sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
        return;
    action = (struct sigaction){.sa_handler = on_interrupt};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
}

void session_survive_interrupts(bool survives)
{
    survives_interrupts = survives;
}

bool session_take_interrupt(void)
{
    return atomic_exchange(&was_interrupted, false);
}

static bool interrupted(void *user)
{
    (void)user;
    if (polls_until_notice > 0 && --polls_until_notice == 0)
        report(EXIT_SUCCESS, "waiting for kernels that still run; Ctrl-C leaves at once");
    return was_interrupted;
}

pk_status session_call(pk_context *context, const char *function, const pk_value *args,
                       size_t count, pk_value *out)
{
    pk_value callee, result = pk_nil();
    pk_status status = pk_eval(context, function, &callee);
    if (status == PK_OK)
        status = pk_call(callee, args, count, &result);
    pk_release(callee);
    if (out)
        *out = result;
    else
        pk_release(result);
    return status;
}

pk_status session_open_with(const char *const *settings, const char *forced, pk_context **out)
{
    size_t count = 0;
    while (settings[count])
        count++;
    const char **all = (const char **)checked(calloc(count + 2, sizeof *all));
    memcpy((void *)all, (const void *)settings, count * sizeof *all);
    all[count] = forced;
    pk_status status = pk_open(all, NULL, out);
    free((void *)all);
    return status;
}

int session_call_tool(const char *const *settings, const char *tool, const pk_value *args,
                      size_t count, pk_value *out)
{
    pk_context *context;
    *out = pk_nil();
    pk_status status = session_open_with(settings, "backend=cpu", &context);
    if (status != PK_OK)
        return report(status == PK_ERR_VALUE ? EXIT_USAGE : EXIT_FAILURE, "%s", pk_last_error());
    status = session_call(context, tool, args, count, out);
    int exit_status = status == PK_OK ? EXIT_SUCCESS : report(EXIT_FAILURE, "%s", pk_last_error());
    pk_close(context);
    return exit_status;
}

pk_status session_assign(pk_context *context, const char *name, pk_value value)
{
    pk_value args[] = {string_of(name), value};
    pk_status status = session_call(context, "::TOOLS::assign", args, 2, NULL);
    pk_release(args[0]);
    return status;
}

static pk_status define_arguments(pk_context *context, const char *const *arguments)
{
    pk_value list = list_of_strings(arguments);
    pk_status status = session_assign(context, "args", list);
    pk_release(list);
    return status;
}

static pk_status run_to_end(pk_context *context, const char *source, bool prints_value)
{
    pk_value value;
    pk_status status = pk_eval(context, source, &value);
    if (status == PK_OK)
        status = pk_synchronize(context);
    if (status == PK_OK && prints_value && value.tag != PK_NIL)
        status = session_call(context, "::print", &value, 1, NULL);
    pk_release(value);
    return status;
}

int session_open(const char *const *settings, const char *const *arguments, pk_context **out)
{
    const pk_hooks hooks = {.size = sizeof hooks, .interrupted = interrupted};
    pk_status status = pk_open(settings, &hooks, out);
    bool is_bad_option = status == PK_ERR_NAME || status == PK_ERR_VALUE;
    if (status == PK_OK && define_arguments(*out, arguments) == PK_OK)
        return EXIT_SUCCESS;
    int exit_status = report(is_bad_option ? EXIT_USAGE : EXIT_FAILURE, "%s", pk_last_error());
    pk_close(*out);
    return exit_status;
}

int session_close(pk_context *context)
{
    fflush(stdout);
    polls_until_notice = survives_interrupts ? POLLS_IN_A_SECOND : 0;
    survives_interrupts = was_interrupted = false;
    return pk_close(context) == PK_OK ? EXIT_SUCCESS : report_script_error(NULL);
}

int session_run(const char *const *settings, const char *name, const char *source,
                const char *const *arguments)
{
    pk_context *context;
    int exit_status = session_open(settings, arguments, &context);
    if (exit_status != EXIT_SUCCESS)
        return exit_status;

    script_is_running = true;
    pk_status status = run_to_end(context, source, !name);
    script_is_running = false;
    if (was_interrupted) {
        /* Closing would wait for the very kernel that the user gave up on. */
        _exit(report(EXIT_INTERRUPTED, "interrupted"));
    }
    exit_status = status == PK_OK ? EXIT_SUCCESS : report_script_error(name);
    if (pk_close(context) != PK_OK)
        exit_status = report_script_error(name);
    return exit_status;
}
