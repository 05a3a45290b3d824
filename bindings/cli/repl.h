/* repl.h: what the parts of the REPL share. */
#ifndef CLI_REPL_H
#define CLI_REPL_H

#include "cli.h"

#include <stdio.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$"
#define BLANKS " \t\r\n\f\v"

/* ---- repl_complete.c ---- */

/* Calls `offer` with each name that could follow `line`. */
typedef void offer_function(const char *name);
void repl_complete(pk_context *, const char *line, offer_function *offer);

/* ---- repl_editor.c: lines from standard input ---- */

typedef enum { LINE_READ, LINE_CANCELLED, LINE_END } line_outcome;

void editor_open(pk_context *);
void editor_close(void);
bool editor_is_interactive(void);

/* *line has no line end. The caller frees it. */
line_outcome editor_read(const char *prompt, char **line);

/* Whether more input is waiting, as in the middle of a paste. */
bool editor_has_input(void);

int terminal_width(void);
bool terminal_has_colour(FILE *);

/* ---- repl_history.c ---- */

enum { HISTORY_LINES = 1000 };

/* Gives the saved lines to `enter`, oldest first. Returns the file to append to, or NULL. */
FILE *history_open(void (*enter)(const char *line));

/* ---- repl_scan.c: CUDA C++, read just enough to tell declarations apart ---- */

bool scan_is_cuda(const char *source);

/* Returns the end of the first declaration: NULL if it is unfinished, and `source` if there is
 * none. */
const char *scan_declaration_end(const char *source);

/* Finds the name that a declaration defines, and a key. A later declaration with the same key
 * replaces it. The caller frees both strings. */
void scan_identify(const char *source, char **name, char **key);

bool scan_mentions(const char *source, const char *name);

/* Returns the name of the next kernel from *cursor on, or NULL. The caller frees it. */
char *scan_next_kernel(const char **cursor, bool *is_template);

/* ---- repl_paste.c: the CUDA that was pasted, as one module ---- */

typedef struct {
    pk_value source, name, key; /* strings */
    bool is_new;
} declaration;

typedef struct {
    declaration *items;
    size_t count;
} declarations;

typedef struct {
    declarations built, draft; /* `draft` is empty unless something awaits paste_build() */
} pasted;

void paste_add(pasted *, const char *source, size_t length);

/* On failure, drops the declarations that were added since the last build. */
pk_status paste_build(pasted *, pk_context *);
void paste_forget(pasted *);

/* ---- repl_kernels.c ---- */

/* Builds `source`, and assigns each kernel to a variable of its name. The kernels that `new_source`
 * defines are announced; if it is NULL, all are. Any other kernel's variable is updated only if it
 * still holds that kernel. */
pk_status kernels_define(pk_context *, const char *source, const char *new_source,
                         const char *folder);

/* ---- repl_print.c ---- */

/* Prints nothing for nil, or for the result of a launch. */
pk_status repl_print(pk_value);
pk_status repl_print_variables(pk_context *);

/* ---- repl_commands.c ---- */

typedef struct {
    pk_context *context;
    pasted pasted;
    pk_value recording;
    bool has_failed, quits;
} repl;

/* `line` starts with its colon. */
pk_status repl_run_command(repl *, const char *line);
void repl_offer_commands(offer_function *offer);

/* Evaluates, and prints the value unless it is nil. */
pk_status repl_evaluate(repl *, const char *source);

#endif
