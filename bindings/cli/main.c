/* main.c: picks the subcommand. The command fails if any of its output could not be written. */
#include "cli.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static int dispatch(const command_line *line)
{
    const char *name = line->operands[0];
    const command *chosen = command_find(name);
    if (name && !chosen)
        return report(EXIT_USAGE, "unknown command '%s'", name);
    if (line->wants_help)
        return help_print(chosen);
    if (line->wants_version) {
        printf("polykern %s\n", pk_version());
        return EXIT_SUCCESS;
    }
    if (!chosen)
        return repl_command.run(line);

    size_t count = line->operand_count - 1;
    if (count < chosen->min_operands)
        return report(EXIT_USAGE, "%s needs %s", name, chosen->usage);
    if (count > chosen->max_operands)
        return report(EXIT_USAGE, "unexpected argument '%s' after '%s %s'",
                      line->operands[1 + chosen->max_operands], name, chosen->usage);
    return chosen->run(line);
}

int main(int argc, char **argv)
{
    session_catch_interrupts();
    command_line line;
    int status = command_line_read(argc > 0 ? argv + 1 : argv, &line);
    if (status == EXIT_SUCCESS)
        status = dispatch(&line);
    command_line_free(&line);

    bool flushed = fflush(stdout) == 0;
    if (status == EXIT_SUCCESS && (!flushed || ferror(stdout)))
        return report(EXIT_FAILURE, "cannot write to standard output%s%s", flushed ? "" : ": ",
                      flushed ? "" : strerror(errno));
    return status;
}
