/* help.c: writes --help from the tables of subcommands and options. */
#include "cli.h"

#include <stdio.h>

static void print_flags(const flag_def *row)
{
    if (row)
        puts("\nIts own options, which follow its name:");
    for (; row && row->name; row++) {
        fputs("  ", stdout);
        if (row->letter)
            printf("-%c, ", row->letter);
        printf("--%s%s%s\n      %s\n", row->name, row->value ? "=" : "",
               row->value ? row->value : "", row->help);
    }
}

int help_print(const command *chosen)
{
    if (chosen) {
        printf("Usage: polykern %s [OPTIONS] %s\n\n%s\n", chosen->name, chosen->usage,
               chosen->summary);
        print_flags(chosen->flags);
    } else {
        puts("Usage: polykern [COMMAND] [OPTIONS]\n\n"
             "Runs CUDA kernels as plain sequential calls, on a GPU or without one.\n\n"
             "Commands:");
        for (const command *const *row = all_commands; *row; row++)
            printf("  %-7s %-13s %s\n", (*row)->name, (*row)->usage, (*row)->summary);
    }
    puts("\nOptions, as --name=value, --name value, or POLYKERN_NAME in the environment:");
    int status = option_print_help();
    puts("  -h, --help\n      Show this help.\n  --version\n      Show the version.");
    return status;
}
