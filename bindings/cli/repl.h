/* repl.h: what the parts of the REPL share. */
#ifndef CLI_REPL_H
#define CLI_REPL_H

#include "cli.h"

#include <stdio.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$"
#define BLANKS " \t\r\n\f\v"

/* Ends the process if memory ran out. */
void *repl_checked(void *memory);
__attribute__((format(printf, 1, 2))) char *repl_format(const char *format, ...);

/* ---- repl_complete.c ---- */

/* Calls `offer` with each way to finish the last name of `line`. */
typedef void offer_function(const char *name);
void repl_complete(pk_context *, const char *line, offer_function *offer);

/* ---- repl_editor.c: lines from standard input ---- */

typedef enum { LINE_READ, LINE_CANCELLED, LINE_END } line_outcome;

void editor_open(pk_context *);
void editor_close(void);
bool editor_is_interactive(void);

/* *line is to be freed, and has no line end. */
line_outcome editor_read(const char *prompt, char **line);

/* Whether more has arrived already, as in the middle of a paste. */
bool editor_has_input(void);

int terminal_width(void);
bool terminal_has_colour(FILE *);

/* ---- repl_history.c ---- */

enum { HISTORY_LINES = 1000 };

/* Gives the saved lines to `enter`, oldest first. Returns the file to append to, or NULL. */
FILE *history_open(void (*enter)(const char *line));

/* ---- repl_scan.c: CUDA C++, read just enough to tell declarations apart ---- */

bool scan_is_cuda(const char *source);

/* Past the first declaration; NULL if that is unfinished, and `source` if there is none. */
const char *scan_declaration_end(const char *source);

/* What a declaration defines, and a key that a replacement shares. Both are to be freed. */
void scan_identify(const char *source, char **name, char **key);

bool scan_mentions(const char *source, const char *name);

/* The name of the next kernel from *cursor on, to be freed; NULL if there is none. */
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

/* After a failure, all that was added since the last build is dropped. */
pk_status paste_build(pasted *, pk_context *);
void paste_forget(pasted *);

/* ---- repl_kernels.c ---- */

/* Builds `source`, and makes a variable of each kernel. It announces those that `new_source`
 * mentions; any other is only brought up to date, if its variable still holds a kernel. */
pk_status kernels_define(pk_context *, const char *source, const char *new_source,
                         const char *folder);

/* ---- repl_print.c ---- */

/* Prints nothing for nil, or for what a launch gives. */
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
