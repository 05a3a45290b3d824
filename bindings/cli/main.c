/* main.c: picks the subcommand. The command fails if any of its output could not be written. */
#include "cli.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const command *const commands[] = {&repl_command,    &eval_command,    &run_command,
                                          &compile_command, &inspect_command, &cache_command,
                                          &bench_command,   &doctor_command,  NULL};

static const command *find_command(const char *name)
{
    const command *const *row = commands;
    while (*row && strcmp((*row)->name, name) != 0)
        row++;
    return *row;
}

static int dispatch(const command_line *line)
{
    const char *name = line->operands[0];
    const command *chosen = name ? find_command(name) : NULL;
    if (name && !chosen)
        return report(EXIT_USAGE, "unknown command '%s'", name);
    if (line->wants_help)
        return help_print(commands, chosen);
    if (line->wants_version) {
        printf("polykern %s\n", pk_version());
        return EXIT_SUCCESS;
    }
    if (!chosen)
        return repl_command.run(line->operands, (const char *const *)line->settings);

    size_t count = line->operand_count - 1;
    if (count < chosen->min_operands)
        return report(EXIT_USAGE, "%s needs %s", name, chosen->usage);
    if (count > chosen->max_operands)
        return report(EXIT_USAGE, "unexpected argument '%s' after '%s %s'",
                      line->operands[1 + chosen->max_operands], name, chosen->usage);
    if (chosen->run_line)
        return chosen->run_line(line);
    return chosen->run(line->operands + 1, (const char *const *)line->settings);
}

int main(int argc, char **argv)
{
    session_catch_interrupts();
    command_line line;
    int status = command_line_read(argc > 0 ? argv + 1 : argv, commands, &line);
    if (status == EXIT_SUCCESS)
        status = dispatch(&line);
    command_line_free(&line);

    bool flushed = fflush(stdout) == 0;
    if (status == EXIT_SUCCESS && (!flushed || ferror(stdout)))
        return report(EXIT_FAILURE, "cannot write to standard output%s%s", flushed ? "" : ": ",
                      flushed ? "" : strerror(errno));
    return status;
}
