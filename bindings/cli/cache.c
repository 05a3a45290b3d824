/* cache.c: polykern cache [clear]. */
#include "cli.h"
#include "values.h"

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
    printf(" from %s\n", pk_string_text(field(removed, "folder"), NULL));
}

static int run(const char *const *operands, const char *const *settings)
{
    bool clears = operands[0] != NULL;
    if (clears && strcmp(operands[0], "clear") != 0)
        return report(EXIT_USAGE, "cache takes 'clear' or nothing, not '%s'", operands[0]);
    pk_value result;
    const char *tool = clears ? "TOOLS::clearcache" : "TOOLS::cacheinfo";
    int exit_status = session_call_tool(settings, tool, NULL, 0, &result);
    if (exit_status == EXIT_SUCCESS)
        (clears ? print_removed : print_state)(result);
    pk_release(result);
    return exit_status;
}

const command cache_command = {
    "cache", "[clear]", 0, 1, "Show the cache of compiled kernels, or empty it.", run};
