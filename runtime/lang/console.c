/* console.c: the builtins print and input. Both can block, so they release the host's lock (such as
 * Python's GIL) around the I/O. */
#include "lang/console.h"

#include "core/hooks.h"
#include "lang/builtins/string_tools.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static pk_status write_text(const pk_hooks *hooks, const text *t)
{
    TRY(text_status(t));
    if (hooks->print)
        return hooks->print(hooks->user, text_string(t), t->length);
    /* Flush, so that the text stays in order with the output of the host and of kernels. */
    void *wait_token = hooks_before_wait(hooks);
    bool written = fwrite(text_string(t), 1, t->length, stdout) == t->length && !fflush(stdout);
    int cause = errno;
    hooks_after_wait(hooks, wait_token);
    if (!written)
        return error_set(PK_ERR_IO, "cannot write to standard output: %s", strerror(cause));
    return PK_OK;
}

pk_status console_write(lang *l, text *t)
{
    pk_status status = write_text(l->sched->hooks, t);
    text_free(t);
    return status;
}

pk_status console_print(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)out;
    text line = {0};
    TRY(strings_append(args, count, " ", &line));
    text_add(&line, "\n");
    return console_write(l, &line);
}

/* Appends one line of standard input, with its line end. Returns 0, or the errno of a failure. */
static int read_line(text *line)
{
    int c = 0;
    flockfile(stdin);
    while (c != '\n' && !line->failed && (c = getc_unlocked(stdin)) != EOF)
        text_append(line, &(char){(char)c}, 1);
    int cause = ferror(stdin) ? errno : 0;
    clearerr(stdin); /* A terminal can be read again after Ctrl-D. */
    funlockfile(stdin);
    return cause;
}

pk_status console_input(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    const pk_hooks *hooks = l->sched->hooks;
    text line = {0};
    int cause;
    do {
        void *wait_token = hooks_before_wait(hooks);
        cause = read_line(&line);
        hooks_after_wait(hooks, wait_token);
    } while (cause == EINTR && !hooks_interrupted(hooks));
    if (!cause && (line.length || line.failed)) {
        line.length -= line.length && line.data[line.length - 1] == '\n';
        line.length -= line.length && line.data[line.length - 1] == '\r';
        return value_from_text(&line, out);
    }
    text_free(&line);
    if (cause == EINTR)
        return error_set(PK_ERR_INTERRUPTED, "interrupted");
    return cause ? error_set(PK_ERR_IO, "cannot read standard input: %s", strerror(cause)) : PK_OK;
}
