/* repl.c: polykern repl. Gathers lines into entries: statements, CUDA or a :command.
 *
 * Invariant: neither an error nor Ctrl-C ends the session or loses its definitions. */
#include "repl.h"

#include <string.h>

static void check(repl *r, pk_status status)
{
    fflush(stdout);
    if (status == PK_OK)
        return;
    r->has_failed = true;
    const char *label = terminal_has_colour(stderr) ? "\033[1;31merror:\033[0m" : "error:";
    if (status == PK_ERR_INTERRUPTED)
        fputs("\ninterrupted; kernels that were queued run on\n", stderr);
    else
        fprintf(stderr, "%s %s\n", label, pk_last_error());
}

pk_status repl_evaluate(repl *r, const char *source)
{
    pk_value value;
    pk_status status = pk_eval(r->context, source, &value);
    if (status == PK_OK)
        status = repl_print(value);
    pk_release(value);
    return status;
}

static bool is_unfinished(repl *r, const char *source)
{
    pk_value text = string_of(source), answer;
    session_call(r->context, "::TOOLS::unfinished", &text, 1, &answer);
    pk_release(text);
    return answer.as.i != 0;
}

/* Runs the complete part of `entry`, and returns the part that needs more lines. */
static const char *run_complete_part(repl *r, const char *entry)
{
    while (scan_is_cuda(entry)) {
        const char *end = scan_declaration_end(entry);
        if (!end)
            return entry;
        paste_add(&r->pasted, entry, (size_t)(end - entry));
        entry = end;
    }
    const char *start = entry + strspn(entry, BLANKS);
    bool is_command = start[0] == ':' && start[1] != ':';
    const char *script = !is_command ? entry : strncmp(start, ":time ", 6) == 0 ? start + 6 : "";
    if (is_unfinished(r, script))
        return entry;
    /* A comment or an empty line does not end a paste. */
    if (scan_declaration_end(entry) != entry)
        check(r, paste_build(&r->pasted, r->context));
    check(r, is_command ? repl_run_command(r, start) : repl_evaluate(r, entry));
    return "";
}

static void read_entries(repl *r)
{
    char *entry = formatted("%s", "");
    line_outcome outcome = LINE_READ;
    while (outcome != LINE_END && !r->quits) {
        if (!*entry && !editor_has_input())
            check(r, paste_build(&r->pasted, r->context));
        session_take_interrupt();
        char *line;
        outcome = editor_read(*entry ? "... " : "pk> ", &line);
        if (outcome == LINE_CANCELLED)
            *entry = '\0';
        if (outcome != LINE_READ)
            continue;
        char *joined = formatted("%s%s\n", entry, line);
        free(entry);
        entry = formatted("%s", run_complete_part(r, joined));
        free(joined);
        free(line);
    }
    check(r, paste_build(&r->pasted, r->context));
    if (*entry)
        check(r, pk_fail(PK_ERR_SYNTAX, "the input ends in the middle of an entry"));
    free(entry);
}

static int run(const command_line *line)
{
    repl r = {0};
    int exit_status = session_open(line->settings, (const char *[]){NULL}, &r.context);
    if (exit_status != EXIT_SUCCESS)
        return exit_status;
    check(&r, session_call(r.context, "::record", NULL, 0, &r.recording));
    editor_open(r.context);
    bool is_interactive = editor_is_interactive();
    if (is_interactive)
        printf("polykern %s. Paste a kernel, or type :help. Ctrl-D leaves.\n", pk_version());
    session_survive_interrupts(is_interactive);
    read_entries(&r);
    editor_close();
    paste_forget(&r.pasted);
    pk_release(r.recording);
    exit_status = session_close(r.context);
    return r.has_failed && !is_interactive ? EXIT_FAILURE : exit_status;
}

const command repl_command = {
    "repl", "", 0, 0, "Read statements and kernels at a prompt. The default.", run};
