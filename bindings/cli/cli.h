/* cli.h: what the files of the command share. It reaches polykern through the
 * public header alone. */
#ifndef CLI_H
#define CLI_H

#include "values.h"

enum { EXIT_USAGE = 2, EXIT_INTERRUPTED = 130 };

/* An option that only one subcommand has. */
typedef struct {
    const char *name;
    char letter;       /* 0 if it has no short form */
    const char *value; /* its name in --help; NULL if the flag takes no value */
    const char *help;
} flag_def;

typedef struct {
    const char *name, *value; /* the flag's long name, and "" if it takes no value */
} flag_use;

/* Each list ends with NULL. */
typedef struct {
    flag_use *flags;
    const char **settings; /* "name=value", for pk_open() */
    const char **operands; /* the first is the subcommand's name */
    size_t operand_count, word_count;
    bool wants_help, wants_version;
} command_line;

/* A subcommand. Each is one row of the table in command_line.c. */
typedef struct {
    const char *name;
    const char *usage; /* the operands, as --help shows them */
    size_t min_operands, max_operands;
    const char *summary;
    int (*run)(const command_line *); /* returns the exit status */
    const flag_def *flags;            /* NULL, or rows that end with a NULL name */
} command;

extern const command eval_command, run_command, compile_command, inspect_command, cache_command;
extern const command repl_command, doctor_command, bench_command;

/* ---- command_line.c ---- */

extern const command *const all_commands[]; /* ends with NULL */

/* Returns NULL if `name` is NULL, or names no subcommand. */
const command *command_find(const char *name);

/* Returns an exit status. Free *out even on failure. */
int command_line_read(char **argv, command_line *out);
void command_line_free(command_line *);

/* Returns the flag's last value, or NULL if it was not given. */
const char *command_line_flag(const command_line *, const char *name);

/* ---- option.c: the library's options, as flags ---- */

/* Dashes in `name` count as underscores. */
bool option_exists(const char *name, size_t length);

/* Lists the valid flags, and returns EXIT_USAGE. */
int option_report_unknown(const char *word, int length);

/* Returns an exit status. */
int option_print_help(void);

/* ---- help.c ---- */

/* Prints the help of one subcommand, or of all if `chosen` is NULL. Returns an exit status. */
int help_print(const command *chosen);

/* ---- report.c: each writes to stderr, and returns an exit status ---- */

__attribute__((format(printf, 2, 3))) int report(int exit_status, const char *format, ...);

/* Reports pk_last_error() as an error in the script `name`, which may be NULL. */
int report_script_error(const char *name);

/* ---- run.c ---- */

/* Reads a text file; "-" is standard input. Returns an exit status. Free *source even on failure.
 */
int run_read_file(const char *path, char **source);

/* ---- session.c ---- */

/* From here on, Ctrl-C ends the process with EXIT_INTERRUPTED. */
void session_catch_interrupts(void);

/* While this is on, Ctrl-C never ends the process: it only stops the call that is running. */
void session_survive_interrupts(bool survives);

/* Whether Ctrl-C was pressed since the last call. */
bool session_take_interrupt(void);

/* pk_open(), with the setting `forced` overriding the others. */
pk_status session_open_with(const char *const *settings, const char *forced, pk_context **out);

/* Both return an exit status. `arguments` ends with NULL, and becomes `args`. */
int session_open(const char *const *settings, const char *const *arguments, pk_context **out);
int session_close(pk_context *);

/* Evaluates the expression `function`, and calls the result. `out` may be NULL. */
pk_status session_call(pk_context *, const char *function, const pk_value *args, size_t count,
                       pk_value *out);

/* Calls a member of TOOLS in a context of its own, and returns an exit status. The context is on
 * the CPU: tools launch nothing, and must work even where the driver is broken. */
int session_call_tool(const char *const *settings, const char *tool, const pk_value *args,
                      size_t count, pk_value *out);

/* Sets a variable. */
pk_status session_assign(pk_context *, const char *name, pk_value);

/* Runs `source` in a context of its own, and waits for the work that it queued. `name` prefixes
 * errors; if it is NULL, the value is printed. `arguments` ends with NULL. Returns an exit status.
 */
int session_run(const char *const *settings, const char *name, const char *source,
                const char *const *arguments);

#endif
