/* tools_table.c: the members of TOOLS, which do the work of the `polykern` command. */
#include "kernel/bundle_tools.h"
#include "kernel/cache.h"
#include "lang/builtin.h"
#include "lang/survey.h"

static pk_status tool_cacheinfo(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    return cache_report(l->sched->options, false, out);
}

static pk_status tool_clearcache(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    return cache_report(l->sched->options, true, out);
}

static pk_status tool_compile(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)count;
    return bundle_tool_compile(l->kernels, args[0], out);
}

static pk_status tool_inspect(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)count;
    return bundle_tool_inspect(l->kernels, args[0], out);
}

const builtin_def tools_table[] = {
    /* name, least and most arguments, help, function, members */
    {"cacheinfo", 0, 0, "gives the disk cache's folder, entries and size", tool_cacheinfo},
    {"clearcache", 0, 0, "empties the disk cache, and tells what it removed", tool_clearcache},
    {"compile", 1, 1, "does the work of `polykern compile`", tool_compile},
    {"survey", 0, 0, "tells what `polykern doctor` finds on this machine", survey_machine},
    {"inspect", 1, 1, "does the work of `polykern inspect`", tool_inspect},
    {NULL},
};
