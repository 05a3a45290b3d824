/* repl_editor.c: reads lines, through libedit if there is a terminal and that library is installed.
 *
 * Invariant: no byte after the line is read from standard input. So poll() sees the rest of a
 * paste, and the builtin input() gets its own lines. */
#include "libedit.h"
#include "repl.h"

#include <dlfcn.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

/* Global, because libedit's callbacks take no user data and a process has one terminal. */
static struct {
    libedit_api api;
    struct editline *line;
    struct history *history;
    FILE *history_file;
    pk_context *context;
    char prompt[32];
    bool was_cancelled;
    const char *prefix; /* of the name being completed */
    char **matches;
    size_t match_count;
} editor;

int terminal_width(void)
{
    struct winsize window;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
}

static bool terminal_is_capable(FILE *stream)
{
    const char *term = getenv("TERM");
    return isatty(fileno(stream)) && term && strcmp(term, "dumb") != 0;
}

bool terminal_has_colour(FILE *stream)
{
    const char *no_colour = getenv("NO_COLOR");
    return terminal_is_capable(stream) && !(no_colour && *no_colour);
}

bool editor_is_interactive(void)
{
    return isatty(STDIN_FILENO);
}

bool editor_has_input(void)
{
    return poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
}

/* Returns EOF at the end of the input, or after Ctrl-C. SIGINT is blocked except inside ppoll(), so
 * it cannot arrive unnoticed between the check and the wait. */
static int read_byte(void)
{
    sigset_t held, usual;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    pthread_sigmask(SIG_BLOCK, &held, &usual);
    while (!(editor.was_cancelled |= session_take_interrupt()) &&
           ppoll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, NULL, &usual) < 0 &&
           errno == EINTR)
        continue;
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    unsigned char byte;
    if (!editor.was_cancelled && read(STDIN_FILENO, &byte, 1) == 1)
        return byte;
    editor.was_cancelled |= session_take_interrupt();
    return EOF;
}

static int read_character(struct editline *line, wchar_t *out)
{
    (void)line;
    mbstate_t state = {0};
    for (int byte; (byte = read_byte()) != EOF;) {
        size_t length = mbrtowc(out, &(char){(char)byte}, 1, &state);
        if (length == (size_t)-1)
            *out = 0xFFFD;
        if (length != (size_t)-2)
            return 1;
    }
    *out = L'\0';
    return 0;
}

/* ---- Completion ---- */

static void offer(const char *name)
{
    if (strncmp(name, editor.prefix, strlen(editor.prefix)) != 0)
        return;
    editor.matches = (char **)checked(
        reallocarray((void *)editor.matches, editor.match_count + 1, sizeof(char *)));
    editor.matches[editor.match_count++] = formatted("%s", name);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Inserts the matches' common prefix. If that adds nothing, lists the matches. */
static unsigned char use_matches(void)
{
    char **matches = editor.matches;
    qsort((void *)matches, editor.match_count, sizeof *matches, compare_names);
    size_t typed = strlen(editor.prefix), shared = typed;
    while (matches[0][shared] && matches[0][shared] == matches[editor.match_count - 1][shared])
        shared++;
    if (shared > typed || editor.match_count == 1) {
        matches[0][shared] = '\0';
        editor.api.el_insertstr(editor.line, matches[0] + typed);
        return LIB_CC_REFRESH;
    }
    int width = terminal_width(), column = width;
    for (size_t i = 0; i < editor.match_count; i++) {
        if (column + (int)strlen(matches[i]) + 2 >= width)
            column = putchar('\n') == EOF;
        column += printf("%s  ", matches[i]);
    }
    putchar('\n');
    return LIB_CC_REDISPLAY;
}

static unsigned char on_tab(struct editline *line, int key)
{
    (void)key;
    const libedit_line *now = (const libedit_line *)editor.api.el_line(line);
    char *typed = formatted("%.*s", (int)(now->cursor - now->buffer), now->buffer);
    unsigned char action = LIB_CC_REFRESH;
    if (editor_has_input() || !typed[strspn(typed, BLANKS)]) {
        editor.api.el_insertstr(line, "\t"); /* A pasted tab or an indent completes nothing. */
    } else {
        editor.prefix = typed + strlen(typed);
        while (editor.prefix > typed && strchr(NAME_CHARACTERS, editor.prefix[-1]))
            editor.prefix--;
        char *before = formatted("%.*s", (int)(editor.prefix - typed), typed);
        repl_complete(editor.context, before, offer);
        action = editor.match_count ? use_matches() : LIB_CC_ERROR;
        free(before);
    }
    while (editor.match_count > 0)
        free(editor.matches[--editor.match_count]);
    free(typed);
    return action;
}

/* ---- Lines ---- */

static char *give_prompt(struct editline *line)
{
    (void)line;
    return editor.prompt;
}

static void enter_line(const char *line)
{
    libedit_event event;
    editor.api.history(editor.history, (struct HistEvent *)&event, LIB_H_ENTER, line);
}

static bool load_libedit(void)
{
    void *library = dlopen("libedit.so.2", RTLD_NOW), *address;
    if (!library && !(library = dlopen("libedit.so.0", RTLD_NOW)))
        return false;
#define X(result, name, parameters)                                                                \
    if (!(address = dlsym(library, #name)))                                                        \
        return false;                                                                              \
    memcpy((void *)&editor.api.name, (void *)&address, sizeof address);
    LIBEDIT_FUNCTIONS(X)
#undef X
    return true;
}

void editor_open(pk_context *context)
{
    setvbuf(stdin, NULL, _IONBF, 0);
    editor.context = context;
    if (!editor_is_interactive() || !terminal_is_capable(stdout))
        return;
    if (!load_libedit()) {
        report(EXIT_SUCCESS, "install libedit for line editing, history and completion");
        return;
    }
    /* Scripts are UTF-8, whatever the locale. */
    if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
        setlocale(LC_CTYPE, "C.UTF-8");
    const libedit_api *api = &editor.api;
    libedit_event event;
    editor.history = checked(api->history_init());
    api->history(editor.history, (struct HistEvent *)&event, LIB_H_SETSIZE, HISTORY_LINES);
    api->history(editor.history, (struct HistEvent *)&event, LIB_H_SETUNIQUE, 1);
    editor.history_file = history_open(enter_line);
    editor.line = checked(api->el_init("polykern", stdin, stdout, stderr));
    api->el_set(editor.line, LIB_EL_EDITOR, "emacs");
    api->el_set(editor.line, LIB_EL_PROMPT_ESC, give_prompt, '\1');
    api->el_set(editor.line, LIB_EL_GETCFN, read_character);
    api->el_set(editor.line, LIB_EL_HIST, api->history, editor.history);
    api->el_set(editor.line, LIB_EL_BIND, "^R", "em-inc-search-prev", NULL);
    api->el_set(editor.line, LIB_EL_BIND, "^W", "ed-delete-prev-word", NULL);
    api->el_set(editor.line, LIB_EL_BIND, "\033[3~", "ed-delete-next-char", NULL);
    api->el_source(editor.line, NULL);
    api->el_set(editor.line, LIB_EL_ADDFN, "complete", "Complete a name", on_tab);
    api->el_set(editor.line, LIB_EL_BIND, "^I", "complete", NULL);
}

void editor_close(void)
{
    if (editor.line) {
        editor.api.el_end(editor.line);
        editor.api.history_end(editor.history);
    }
    if (editor.history_file)
        fclose(editor.history_file);
    free((void *)editor.matches);
}

static char *read_edited(const char *prompt)
{
    bool has_colour = terminal_has_colour(stdout);
    snprintf(editor.prompt, sizeof editor.prompt, "%s%.3s%s ", has_colour ? "\1\033[1;32m\1" : "",
             prompt, has_colour ? "\1\033[0m\1" : "");
    editor.api.el_resize(editor.line);
    int length;
    const char *got = editor.api.el_gets(editor.line, &length);
    if (!got || editor.was_cancelled)
        return NULL;
    char *line = formatted("%.*s", (int)strcspn(got, "\n"), got);
    if (line[strspn(line, BLANKS)]) {
        enter_line(line);
        if (editor.history_file)
            dprintf(fileno(editor.history_file), "%s\n", line);
    }
    return line;
}

static char *read_plain(const char *prompt)
{
    if (editor_is_interactive())
        fputs(prompt, stderr);
    char *line = NULL;
    size_t length = 0;
    FILE *stream = checked(open_memstream(&line, &length));
    int byte;
    while ((byte = read_byte()) != EOF && byte != '\n')
        fputc(byte ? byte : '\x1A', stream); /* A NUL would hide the rest of the line. */
    fclose(stream);
    if (!editor.was_cancelled && (byte != EOF || length > 0))
        return line;
    free(line);
    return NULL;
}

line_outcome editor_read(const char *prompt, char **line)
{
    editor.was_cancelled = false;
    *line = editor.line ? read_edited(prompt) : read_plain(prompt);
    if (!*line && editor_is_interactive())
        fputc('\n', stderr);
    return *line ? LINE_READ : editor.was_cancelled ? LINE_CANCELLED : LINE_END;
}
