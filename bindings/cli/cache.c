/* cache.c: polykern cache [clear]. */
#include "cli.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_size(const char *before, int64_t bytes, const char *after)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", NULL};
    const char *const *unit = units;
    double amount = (double)bytes;
    for (; amount >= 1024 && unit[1]; unit++)
        amount /= 1024;
    printf("%s%.*f %s%s", before, unit != units, amount, *unit, after);
}

static void print_state(pk_value state)
{
    const char *folder = pk_string_text(field(state, "folder"), NULL);
    const char *problem = pk_string_text(field(state, "problem"), NULL);
    printf("Folder:  %s\nEntries: %" PRId64 "\n", folder ? folder : "none",
           field(state, "entries").as.i);
    print_size("Size:    ", field(state, "bytes").as.i, "\n");
    print_size("Limit:   ", field(state, "limit").as.i, "\n");
    if (problem)
        printf("New kernels are not kept: %s\n", problem);
}

static void print_removed(pk_value removed)
{
    int64_t count = field(removed, "entries").as.i;
    printf("Removed %" PRId64 " %s", count, count == 1 ? "entry" : "entries");
    print_size(" (", field(removed, "bytes").as.i, ")");
    printf(" from %s\n", text_field(removed, "folder"));
}

static int run(const command_line *line)
{
    const char *action = line->operands[1];
    if (action && strcmp(action, "clear") != 0)
        return report(EXIT_USAGE, "cache takes 'clear' or nothing, not '%s'", action);
    pk_value result;
    const char *tool = action ? "TOOLS::clearcache" : "TOOLS::cacheinfo";
    int exit_status = session_call_tool(line->settings, tool, NULL, 0, &result);
    if (exit_status == EXIT_SUCCESS)
        (action ? print_removed : print_state)(result);
    pk_release(result);
    return exit_status;
}

const command cache_command = {
    "cache", "[clear]", 0, 1, "Show the cache of compiled kernels, or empty it.", run};
